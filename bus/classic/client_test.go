package classic_test

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"natron/bus/classic"
	"natron/bus/classic/crypt"
	"natron/bus/classic/zmtp"
	"natron/bus/pki"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
)

var errBadLoad = errors.New("bad load")

// client is a Salt minion, as far as the protocol goes. It checks all that a real one checks.
type client struct {
	t       testing.TB
	fleet   *fleettest.Fleet
	id      string
	key     *rsa.PrivateKey
	master  *rsa.PublicKey
	version int
	hash    string
	from    net.Addr // nil for any

	token    []byte
	requests *zmtp.Conn
	fleetKey *crypt.Key
	session  *crypt.Key
	serial   int
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var tokens sync.Map // by key, since signing is slow

func newClient(t testing.TB, f *fleettest.Fleet, id string) *client {
	return (&client{t: t, fleet: f, id: id, master: &f.Key("master").PublicKey, version: 3, hash: "SHA1"}).withKey("minion")
}

func (c *client) withKey(name string) *client {
	c.key = c.fleet.Key(name)
	token, found := tokens.Load(c.key)
	if !found {
		token, _ = tokens.LoadOrStore(c.key, crypt.SignX931(c.key, "salt"))
	}
	c.token = token.([]byte)
	return c
}

// join accepts the minion's key, signs in, and fires the start event.
func (c *client) join() *client {
	c.t.Helper()
	c.fleet.Accept(c.id, c.key)
	return c.start()
}

func (c *client) start() *client {
	c.t.Helper()
	if refusal := c.signIn().Get("ret"); refusal != nil {
		c.t.Fatalf("%s was told %v", c.id, refusal)
	}
	c.must("_minion_event", "tag", "salt/minion/"+c.id+"/start", "data", "started")
	return c
}

func (c *client) algorithms() (crypt.Cipher, crypt.Signer) {
	cipher, _ := crypt.CipherNamed("OAEP-" + c.hash)
	signer, _ := crypt.SignerNamed("PKCS1v15-" + c.hash)
	return cipher, signer
}

func (c *client) named() *value.Dict {
	return value.NewDict("enc_algo", "OAEP-"+c.hash, "sig_algo", "PKCS1v15-"+c.hash)
}

func (c *client) dialTCP(port int) net.Conn {
	c.t.Helper()
	host, _, _ := net.SplitHostPort(c.fleet.Address)
	raw, err := (&net.Dialer{LocalAddr: c.from}).Dial("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	must(c.t, err)
	c.t.Cleanup(func() { _ = raw.Close() })
	return raw
}

func (c *client) dial(port int, role zmtp.Role) *zmtp.Conn {
	c.t.Helper()
	conn, err := zmtp.Open(c.dialTCP(port), role)
	must(c.t, err)
	return conn
}

func (c *client) exchangeBytes(body []byte) (any, error) {
	if c.requests == nil {
		c.requests = c.dial(fleettest.Port, zmtp.Req)
	}
	if err := c.requests.Send(zmtp.Message(nil, body)); err != nil {
		return nil, err
	}
	frames, err := c.requests.Receive(value.MaxPacked, nil)
	if err != nil {
		return nil, err
	}
	reply, err := value.Unpack(frames[len(frames)-1])
	if reply == "bad load" {
		return nil, errBadLoad
	}
	return reply, err
}

func pack(v any) []byte {
	packed, _ := value.Pack(v) // tests pack nothing that cannot be
	return packed
}

// signIn returns the master's answer, and takes the keys if they are in it.
func (c *client) signIn() *value.Dict {
	c.t.Helper()
	inner, err := c.trySignIn()
	must(c.t, err)
	return inner
}

func (c *client) trySignIn() (*value.Dict, error) {
	cipher, signer := c.algorithms()
	nonce, challenge := rand.Text(), rand.Text()
	token, _ := cipher.Wrap(c.master, []byte(challenge))
	load := c.named().Update(value.NewDict("cmd", "_auth", "id", c.id, "nonce", nonce, "pub", string(pki.PublicPEM(&c.key.PublicKey)), "token", string(token)))
	reply, err := c.exchangeBytes(pack(value.NewDict("enc", "clear", "version", c.version, "load", load)))
	outer, _ := reply.(*value.Dict)
	if err := cmp.Or(err, signer.Verify(c.master, classic.Raw(outer.Get("load")), classic.Raw(outer.Get("sig")))); err != nil {
		return nil, err
	}
	inner, err := value.UnpackDict(classic.Raw(outer.Get("load")))
	if err != nil || inner.Text("nonce") != nonce {
		return nil, fmt.Errorf("another nonce, or %w", err)
	}
	if inner.Has("ret") {
		return inner, nil
	}
	unwrap := func(field string) string {
		secret, _ := cipher.Unwrap(c.key, classic.Raw(inner.Get(field))) // what is missing fails below
		return string(secret)
	}
	fleetKey, err := crypt.ParseKey(unwrap("aes"))
	session, err2 := crypt.ParseKey(unwrap("session"))
	if err := cmp.Or(err, err2); err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(fleetKey.Text))
	if !crypt.VerifyX931(c.master, hex.EncodeToString(digest[:]), classic.Raw(inner.Get("sig"))) || unwrap("token") != challenge ||
		inner.Text("pub_key")+"\n" != string(pki.PublicPEM(c.master)) {
		return nil, errors.New("the master did not prove itself")
	}
	if c.fleetKey == nil || c.fleetKey.Text != fleetKey.Text {
		c.serial = 0
	}
	c.fleetKey, c.session = fleetKey, session
	return inner, nil
}

// call makes a sealed request. The pairs may replace the fields that prove it.
func (c *client) call(cmd string, pairs ...any) (any, error) {
	nonce, key := rand.Text(), c.session
	envelope := c.named().Update(value.NewDict("enc", "aes", "version", c.version, "id", c.id))
	if c.version < 3 {
		envelope, key = value.NewDict("enc", "aes", "version", c.version), c.fleetKey
	}
	load := value.NewDict("cmd", cmd, "id", c.id, "nonce", nonce, "ts", int(time.Now().Unix()), "tok", string(c.token)).Update(value.NewDict(pairs...))
	reply, err := c.exchangeBytes(pack(envelope.Set("load", string(key.Seal("", pack(load))))))
	if err != nil {
		return nil, err
	}
	if cmd == "_pillar" {
		return c.openPillar(reply, nonce)
	}
	plain, err := key.Open(nonce, classic.Raw(reply))
	if err != nil {
		return nil, err
	}
	return value.Unpack(plain)
}

func (c *client) must(cmd string, pairs ...any) any {
	c.t.Helper()
	result, err := c.call(cmd, pairs...)
	if err != nil {
		c.t.Fatalf("%s %v: %v", cmd, pairs, err)
	}
	return result
}

func (c *client) openPillar(reply any, nonce string) (any, error) {
	cipher, signer := c.algorithms()
	outer, _ := reply.(*value.Dict)
	text, err := cipher.Unwrap(c.key, classic.Raw(outer.Get("key")))
	if err != nil {
		return nil, err
	}
	key, err := crypt.ParseKey(string(text))
	if err != nil {
		return nil, err
	}
	signed, err := openDict(key, outer.Get("pillar"))
	if err := cmp.Or(err, signer.Verify(c.master, classic.Raw(signed.Get("data")), classic.Raw(signed.Get("sig")))); err != nil {
		return nil, err
	}
	data, err := value.UnpackDict(classic.Raw(signed.Get("data")))
	if err == nil && (data.Text("nonce") != nonce || !value.Equal(data.Get("key"), outer.Get("key"))) {
		err = errors.New("the pillar answers another request")
	}
	return data.Dict("pillar"), err
}

func openDict(key *crypt.Key, sealed any) (*value.Dict, error) {
	plain, err := key.Open("", classic.Raw(sealed))
	if err != nil {
		return nil, err
	}
	return value.UnpackDict(plain)
}

// subscribe returns once the master has taken the topics, which its answer to a PING shows.
func (c *client) subscribe(topics ...string) *zmtp.Conn {
	c.t.Helper()
	conn := c.dial(fleettest.Port-1, zmtp.Sub)
	for _, topic := range topics {
		must(c.t, conn.Send(zmtp.Message([]byte("\x01"+topic))))
	}
	must(c.t, conn.Send([]byte("\x04\x07\x04PING\x00\x00")))
	_, err := conn.Read(make([]byte, 7))
	must(c.t, err)
	return conn
}

// nextJob opens the next publication, and signs in again if the key has changed.
func (c *client) nextJob(from *zmtp.Conn) (job *value.Dict, frames int, err error) {
	message, err := from.Receive(value.MaxPacked, nil)
	if err != nil {
		return nil, 0, err
	}
	body, err := value.UnpackDict(message[len(message)-1])
	signer, _ := crypt.SignerNamed(body.Text("sig_algo"))
	if err := cmp.Or(err, signer.Verify(c.master, classic.Raw(body.Get("load")), classic.Raw(body.Get("sig")))); err != nil {
		return nil, 0, err
	}
	if job, err = openDict(c.fleetKey, body.Get("load")); err != nil {
		if _, err = c.trySignIn(); err == nil {
			job, err = openDict(c.fleetKey, body.Get("load"))
		}
	}
	if err == nil && job.Int("serial") <= c.serial {
		err = errors.New("the serial did not rise")
	}
	c.serial = job.Int("serial")
	return job, len(message), err
}

func (c *client) job(from *zmtp.Conn) *value.Dict {
	c.t.Helper()
	job, _, err := c.nextJob(from)
	must(c.t, err)
	return job
}

// answer signs in again if it must, as when its session key's time is up.
func (c *client) answer(job *value.Dict, result any) error {
	load := []any{"jid", job.Get("jid"), "fun", job.Get("fun"), "fun_args", job.Get("arg"), "metadata", job.Get("metadata"),
		"return", result, "retcode", 0, "success", true}
	_, err := c.call("_return", load...)
	if errors.Is(err, errBadLoad) {
		if _, err = c.trySignIn(); err == nil {
			_, err = c.call("_return", load...)
		}
	}
	return err
}

// serve answers every job with result, until the connection ends.
func (c *client) serve(from *zmtp.Conn, result any) {
	var serving sync.WaitGroup
	serving.Go(func() {
		for job, _, err := c.nextJob(from); err == nil && c.answer(job, result) == nil; {
			job, _, err = c.nextJob(from)
		}
	})
	c.t.Cleanup(func() {
		_ = from.Close()
		serving.Wait()
	})
}
