package server

import (
	"bufio"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"natron/bus"
	"natron/bus/pki"
)

const (
	signInTimeout = 30 * time.Second
	// maxSigningIn bounds the memory that peers without a key can take. A connection that has said nothing does not count.
	maxSigningIn   = 1024
	crowdedTimeout = 3 * time.Second
	maxWaiting     = 20_000
	probeTimeout   = 3 * time.Second

	firstByteTLS    = 0x16
	firstByteZeroMQ = 0xff
)

// Claim is a minion's request to be let in.
type Claim struct {
	ID             string
	Key            *rsa.PublicKey
	AutosignGrains map[string]string
	// Again says that the minion was accepted when it last connected.
	Again bool
	// Connected is the number of other minions that are.
	Connected int
}

// Keys decides who may connect.
type Keys interface {
	// Decide files the key where it belongs, and reports the attempt.
	Decide(ctx context.Context, claim Claim) (bus.Status, error)
	// Status only looks.
	Status(id string, key *rsa.PublicKey) bus.Status
}

type gate struct {
	*Server
	Gate
	signingIn chan struct{}
	waiting   atomic.Int64
}

func newGate(s *Server, g Gate) *gate {
	return &gate{Server: s, Gate: g, signingIn: make(chan struct{}, maxSigningIn)}
}

func (g *gate) serve(ctx context.Context, raw net.Conn) error {
	first := make([]byte, 1)
	if err := raw.SetDeadline(time.Now().Add(signInTimeout)); err != nil {
		return err
	}
	if _, err := io.ReadFull(raw, first); err != nil {
		return err
	}
	switch conn := (&replayConn{raw, first}); {
	case first[0] == firstByteTLS:
		return g.serveMinion(ctx, conn)
	case first[0] == firstByteZeroMQ && g.Classic != nil:
		g.Classic(ctx, conn)
		return nil
	}
	return errors.New("the peer speaks no protocol that is served here")
}

// meteredConn fails once a peer that has not signed in has sent too much.
type meteredConn struct {
	net.Conn
	allowance int // negative for no limit
}

func (c *meteredConn) Read(p []byte) (int, error) {
	if c.allowance < 0 {
		return c.Conn.Read(p)
	}
	if c.allowance == 0 {
		return 0, errors.New("the peer sent more than 64 KiB before signing in")
	}
	n, err := c.Conn.Read(p[:min(len(p), c.allowance)])
	c.allowance -= n
	return n, err
}

// signIn is a minion's connection once it has proved a key.
type signIn struct {
	conn    *tls.Conn
	records *corkedConn // under conn
	reader  *bufio.Reader
	hello   bus.Hello
	claim   Claim
}

func (g *gate) shakeHands(ctx context.Context, raw net.Conn) (in signIn, err error) {
	select {
	case g.signingIn <- struct{}{}:
		defer func() { <-g.signingIn }()
	case <-ctx.Done():
		return in, ctx.Err()
	}
	defer g.hurry(raw)()
	metered := &meteredConn{raw, bus.MaxGreeting}
	in.records = &corkedConn{Conn: metered}
	in.conn = tls.Server(in.records, g.TLS)
	if err := in.conn.Handshake(); err != nil {
		return in, err
	}
	if in.claim.ID, in.claim.Key, err = pki.MinionOf(in.conn.ConnectionState()); err != nil {
		return in, err
	}
	in.reader = bufio.NewReaderSize(in.conn, 128)
	err = bus.ReadGreeting(in.reader, &in.hello)
	in.claim.AutosignGrains, in.claim.Again = in.hello.AutosignGrains, in.hello.Again
	metered.allowance = -1
	return in, err
}

// hurry cuts off a handshake that is slow while others wait for its place, so that silent peers cannot shut the gate.
func (g *gate) hurry(conn net.Conn) (done func()) {
	finished := make(chan struct{})
	late := time.AfterFunc(crowdedTimeout, func() {
		for len(g.signingIn) < maxSigningIn {
			select {
			case <-finished:
				return
			case <-time.After(crowdedTimeout / 10):
			}
		}
		_ = conn.Close()
	})
	return func() {
		late.Stop()
		close(finished)
	}
}

func (g *gate) serveMinion(ctx context.Context, raw net.Conn) error {
	in, err := g.shakeHands(ctx, raw)
	if err != nil {
		return err
	}
	id, key, role := in.claim.ID, in.claim.Key, Caller
	if in.hello.Instance != "" {
		role = Daemon
	}
	p := g.peers.add(ctx, bus.Sender{Kind: bus.FromMinion, Name: id}, role)
	defer g.peers.remove(p)
	p.Address, _, _ = net.SplitHostPort(raw.RemoteAddr().String())
	p.instance, p.account = in.hello.Instance, &g.edge
	p.calls, p.inbox = bus.MinionSubjects(g.Node, id, p.number)
	status, from, err := g.decide(p, in)
	if err != nil {
		return err
	}
	if status == bus.Accepted && !g.takePlace(p) {
		g.Log.Warn("A second minion with a connected id was refused", "minion", id, "address", p.Address)
		status = bus.Duplicate
	}
	if status != bus.Accepted {
		return bus.WriteGreeting(in.conn, bus.Welcome{Status: status})
	}
	reads := []string{p.inbox + ".>"}
	if role == Daemon {
		reads = append(reads, bus.JobSubject(id))
	}
	return g.splice(p, bulkConn{in.conn, in.records}, from, confined(g.edge.Account, id, p.calls, reads...),
		func() bool { return g.Keys.Status(id, key) == bus.Accepted })
}

// decide holds a daemon's connection for as long as its key is pending. It returns what to read the connection by.
func (g *gate) decide(p *Peer, in signIn) (bus.Status, io.Reader, error) {
	ask := func() (bus.Status, error) {
		in.claim.Connected = g.peers.othersConnected(p.Name)
		status, err := g.Keys.Decide(p.ctx, in.claim)
		if err != nil {
			g.Log.Error("A minion's key could not be checked", "minion", p.Name, "error", err)
		}
		return status, err
	}
	status, err := ask()
	if err != nil || status != bus.Pending || p.Role != Daemon {
		return status, in.reader, err
	}
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > maxWaiting {
		return bus.Full, nil, nil
	}
	if err := errors.Join(bus.WriteGreeting(in.conn, bus.Welcome{Status: status}), in.conn.SetDeadline(time.Time{})); err != nil {
		return status, nil, err
	}
	// A waiting minion says nothing, so this returns when it hangs up, or has been let in.
	spoke := make(chan struct{})
	go func() {
		defer close(spoke)
		_, _ = in.reader.Peek(1)
	}()
	for status == bus.Pending && err == nil {
		select {
		case <-spoke:
			return status, nil, fmt.Errorf("pending minion %q hung up", p.Name)
		case <-p.recheck:
			if status = g.Keys.Status(p.Name, in.claim.Key); status == bus.Pending || status == bus.Deleted {
				continue
			}
		// With many waiting, each is reported less often: a hundred a second in all.
		case <-time.After(max(in.hello.Retry, time.Second, time.Duration(g.waiting.Load())*10*time.Millisecond)):
		}
		status, err = ask()
	}
	return status, readAfter{spoke, in.reader}, err
}

// readAfter keeps a second goroutine from a reader until the first has left it.
type readAfter struct {
	free   <-chan struct{}
	reader io.Reader
}

func (r readAfter) Read(p []byte) (int, error) {
	<-r.free
	return r.reader.Read(p)
}

// takePlace admits a peer, unless it is a daemon whose id a live one has. A host that lost power leaves a
// connection that only looks alive, so the other is asked.
func (g *gate) takePlace(p *Peer) bool {
	for {
		other := g.peers.admit(p)
		if other == nil {
			return true
		}
		if other.instance != p.instance && g.answers(other) {
			return false
		}
		other.cut()
	}
}

func (g *gate) answers(p *Peer) bool {
	select {
	case <-p.spoke:
	default:
	}
	g.Offer(p.Name, nil)
	select {
	case <-p.spoke:
		return true
	case <-p.ctx.Done():
	case <-time.After(probeTimeout):
	}
	return false
}
