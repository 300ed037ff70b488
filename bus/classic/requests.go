package classic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"natron/bus"
	"natron/bus/classic/crypt"
	"natron/bus/classic/zmtp"
	"natron/internal/value"
)

const (
	oldestVersion = 2
	// provenVersion is the first protocol in which each minion has a key of its own.
	provenVersion = 3

	// Limits on a request before it has proved anything, and after.
	maxClear        = 64 << 10
	maxClearValues  = 2000
	maxSealedValues = 5_000_000
	maxNonce        = 64
	roomTimeout     = 30 * time.Second

	// badLoad makes a minion sign in again and repeat its request.
	badLoad = "bad load"
)

// ServeRequests answers the requests on one connection to ret_port, until it fails or is closed.
func (b *Bridge) ServeRequests(ctx context.Context, raw net.Conn) {
	err := b.serve(raw, zmtp.Router, func(conn *zmtp.Conn, from *address) (err error) {
		for err == nil {
			err = (&exchange{Bridge: b, from: from}).run(ctx, conn)
		}
		return err
	})
	if errors.Is(err, zmtp.ErrTooLarge) {
		b.warn("A Salt minion's request was refused, as it is larger than classic_max_message_size", "", ipOf(raw))
	}
}

func (b *Bridge) serve(raw net.Conn, role zmtp.Role, talk func(*zmtp.Conn, *address) error) error {
	from, err := b.addresses.admit(ipOf(raw))
	if err != nil {
		b.warn("A ZeroMQ connection was refused", "", ipOf(raw), "reason", err)
		return err
	}
	defer b.addresses.leave(from)
	conn, err := zmtp.Open(raw, role)
	if err != nil {
		return err
	}
	return talk(conn, from)
}

// exchange is one request and its reply.
type exchange struct {
	*Bridge
	from *address
	// held is what it has taken of the limits, until the reply has been read.
	held []func()
}

func (x *exchange) run(ctx context.Context, conn *zmtp.Conn) error {
	defer func() {
		for _, release := range x.held {
			release()
		}
	}()
	frames, err := conn.Receive(x.MaxMessage, func(size int) error { return x.reserve(ctx, size) })
	if err != nil {
		return err
	}
	body := &frames[len(frames)-1]
	if *body, err = value.Pack(x.answer(ctx, *body)); err != nil {
		return err
	}
	return conn.Send(zmtp.Message(frames...))
}

func (x *exchange) reserve(ctx context.Context, size int) error {
	if size <= smallMessage {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, roomTimeout)
	defer cancel()
	release, err := x.addresses.reserve(ctx, x.from, int64(size))
	if err == nil {
		x.held = append(x.held, release)
	}
	return err
}

func (x *exchange) answer(ctx context.Context, body []byte) any {
	envelope, err := value.UnpackDictAtMost(body, maxClearValues)
	var reply any
	switch {
	case err != nil:
	case envelope.Text("enc") == "aes":
		reply, err = x.answerSealed(ctx, envelope)
	case envelope.Text("enc") == "clear" && len(body) <= maxClear:
		reply, err = x.answerClear(ctx, envelope)
	default:
		err = errors.New("it is neither sealed nor a small request in the clear")
	}
	if err == nil {
		return reply
	}
	// A key that has changed is how every minion of a fleet that has just moved begins.
	if !errors.Is(err, crypt.ErrNotAuthentic) && ctx.Err() == nil {
		x.warn("A Salt minion's request failed", envelope.Text("id"), x.from.ip, "reason", fmt.Sprintf("%.300s", err))
	}
	return badLoad
}

// answerClear serves none of what Salt's own command-line tools ask on this port.
func (x *exchange) answerClear(ctx context.Context, envelope *value.Dict) (any, error) {
	switch load := envelope.Dict("load"); load.Text("cmd") {
	case "_auth":
		return x.signIn(ctx, x.from, envelope.Int("version"), load)
	case "ping":
		return load, nil
	}
	return value.NewDict(), nil
}

// opened is a sealed request that has passed every check.
type opened struct {
	Request
	command Command
	sender  *minion // nil if anonymous
	key     *crypt.Key
	nonce   string
}

func (x *exchange) answerSealed(ctx context.Context, envelope *value.Dict) (any, error) {
	req, err := x.open(ctx, envelope)
	if err != nil {
		return nil, err
	}
	if req.sender != nil {
		if err := req.sender.requests.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		x.held = append(x.held, func() { req.sender.requests.Release(1) })
	}
	var result any = value.NewDict()
	if req.command.Handle != nil {
		if result, err = req.command.Handle(ctx, req.Request); err != nil {
			return nil, fmt.Errorf("%s: %w", req.command.Name, err)
		}
	}
	if pillar, ok := result.(Pillar); ok {
		return x.sealPillar(req, envelope, pillar.Data)
	}
	result = value.From(result)
	if fields, ok := result.(*value.Dict); ok && fields.Has("serial") {
		x.warn("The key 'serial' was left out of an answer, as a Salt minion would take it for a sequence number", req.From.Name, x.from.ip)
		fields = fields.Copy()
		fields.Delete("serial")
		result = fields
	}
	packed, err := value.Pack(result)
	return value.Bytes(req.key.Seal(req.nonce, packed)), err
}

func (x *exchange) open(ctx context.Context, envelope *value.Dict) (req opened, err error) {
	version := envelope.Int("version")
	modern := version >= provenVersion
	if err := x.checkVersion("", version); err != nil {
		return req, err
	}
	if !modern {
		// Here the fleet key is a credential, which a removed minion must not keep until the next job.
		req.key, err = x.roster.freshKey(ctx)
	} else if req.sender, err = x.accepted(envelope.Text("id")); err == nil {
		req.key = req.sender.sessionKey(x.roster.Secret, x.KeyLife)
	}
	if err != nil {
		return req, err
	}
	plain, err := req.key.Open("", Raw(envelope.Get("load")))
	if err != nil {
		return req, err
	}
	if req.Load, err = value.UnpackDictAtMost(plain, maxSealedValues); err != nil {
		return req, err
	}
	req.Size, req.nonce, req.command = len(plain), req.Load.Text("nonce"), x.commands[req.Load.Text("cmd")]
	if modern {
		err = x.proveModern(&req)
	} else {
		err = x.proveOld(&req)
	}
	if len(req.nonce) > maxNonce {
		err = errors.New("its nonce is too long")
	}
	if req.sender != nil {
		req.From = bus.Sender{Kind: bus.FromClassic, Name: req.sender.id}
	}
	for _, field := range [...]string{"tok", "nonce", "ts", "sig"} {
		req.Load.Delete(field)
	}
	return req, err
}

func (x *exchange) accepted(id string) (*minion, error) {
	m, err := x.roster.lookup(id)
	if m == nil && err == nil {
		err = errors.New("its key is not accepted")
	}
	return m, err
}

func (x *exchange) proveModern(req *opened) error {
	sent, _ := value.Float(req.Load.Get("ts"))
	switch {
	case req.Load.Get("id") != req.sender.id:
		return errors.New("it names another minion")
	case x.RequestTTL > 0 && float64(time.Now().Unix())-sent > x.RequestTTL.Seconds():
		return errors.New("it is older than request_server_ttl")
	}
	return x.checkToken(req, true)
}

func (x *exchange) proveOld(req *opened) (err error) {
	if req.command.Proof == Anonymous || req.command.Handle == nil {
		return nil
	}
	id := req.Load.Text("id")
	req.sender, err = x.accepted(id)
	if err := cmp.Or(err, x.checkVersion(id, oldestVersion)); err != nil || req.command.Proof == Named {
		return err
	}
	return x.checkToken(req, false)
}

func (x *exchange) checkToken(req *opened, modern bool) error {
	if !req.sender.signed(Raw(req.Load.Get("tok"))) {
		return errors.New("it is not signed by the minion that it names")
	}
	x.roster.heard(req.sender, x.from.ip, modern)
	return nil
}

func (x *exchange) sealPillar(req opened, envelope, pillar *value.Dict) (any, error) {
	named, complaint := algorithmsOf(envelope)
	if complaint != "" {
		return nil, errors.New(complaint)
	}
	key := crypt.NewKey()
	wrapped, err := named.cipher.Wrap(req.sender.key, []byte(key.Text))
	if err != nil {
		return nil, err
	}
	data, err := value.Pack(value.NewDict("key", value.Bytes(wrapped), "pillar", pillar, "nonce", req.nonce))
	if err != nil {
		return nil, err
	}
	signature, err := named.signer.Sign(x.identity.key, data)
	if err != nil {
		return nil, err
	}
	signed, err := value.Pack(value.NewDict("data", value.Bytes(data), "sig", value.Bytes(signature)))
	return value.NewDict("key", value.Bytes(wrapped), "pillar", value.Bytes(key.Seal("", signed))), err
}
