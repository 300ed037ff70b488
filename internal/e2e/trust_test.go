package e2e

import (
	"bufio"
	"context"
	"crypto/rsa"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"natron/bus"
	"natron/bus/pki"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
	"natron/master/keys"
)

func identity(t *testing.T, id string, key *rsa.PrivateKey) *tls.Config {
	config, err := pki.MinionTLS(id, key, func(*rsa.PublicKey) error { return nil })
	must(t, err)
	return config
}

// rawMinion speaks NATS's text protocol itself, and so can say what the real client never would.
type rawMinion struct {
	bus.Welcome
	t     *testing.T
	conn  net.Conn
	lines *bufio.Reader
}

func dialRaw(t *testing.T, f *fleettest.Fleet, id string, key *rsa.PrivateKey) *rawMinion {
	conn, err := tls.Dial("tcp", f.Address, identity(t, id, key))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	m := &rawMinion{t: t, conn: conn, lines: bufio.NewReader(conn)}
	must(t, bus.WriteGreeting(conn, bus.Hello{Instance: "raw"}))
	must(t, bus.ReadGreeting(m.lines, &m.Welcome))
	return m
}

// say sends protocol text, and returns all that the server says until it has handled it.
func (m *rawMinion) say(text string) (said string, err error) {
	_, err = fmt.Fprint(m.conn, text+"PING\r\n")
	for err == nil {
		var line string
		if line, err = m.lines.ReadString('\n'); line == "PONG\r\n" {
			break
		}
		said += line
	}
	return said, err
}

const connect = `CONNECT {"verbose":false,"user":"master","headers":true}` + "\r\n"

func publication(subject, reply string, body []byte) string {
	return fmt.Sprintf("PUB %s %s %d\r\n%s\r\n", subject, reply, len(body), body)
}

func TestPendingKeyCanDoNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "", "web1")
	m := dialRaw(t, f, "new", f.Key("other"))
	if m.Status != bus.Pending || m.Calls != "" {
		t.Fatalf("a new key got %+v", m.Welcome)
	}
	if _, targeted := f.Salt("*", "test.ping")["new"]; targeted {
		t.Error("a pending minion is a target")
	}
	if said, err := m.say(connect + "SUB > 1\r\n"); said != "" || err == nil {
		t.Errorf("a pending minion was told %q, and left connected (%v)", said, err)
	}
	_, err := bus.Dial(t.Context(), f.Address, identity(t, "new", f.Key("other")), bus.Hello{}, nil)
	if !errors.Is(err, bus.NotAccepted{Status: bus.Pending}) {
		t.Errorf("salt-call with a pending key got %v", err)
	}
}

func TestOnlyTheAcceptedKeyGetsAnID(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "auto_accept: True", "web1")
	if m := dialRaw(t, f, "web1", f.Key("other")); m.Status != bus.Denied {
		t.Errorf("another key for an accepted id is %s", m.Status)
	}
	if m := dialRaw(t, f, "web1", f.Key("minion")); m.Status != bus.Duplicate {
		t.Errorf("a second daemon with a connected id is %s", m.Status)
	}
	copied := identity(t, "web1", f.Key("minion"))
	copied.Certificates[0].PrivateKey = f.Key("other")
	if _, err := bus.Dial(t.Context(), f.Address, copied, bus.Hello{}, nil); err == nil {
		t.Error("a copied certificate got in without its key")
	}
	for _, id := range []string{"", ".", "..", "../web1", "a/b", `a\b`, "*", "web?", "[a]", "a,b", "a b", "a\nb", strings.Repeat("x", 256)} {
		if m := dialRaw(t, f, id, f.Key("other")); m.Status != bus.Invalid {
			t.Errorf("the id %q is %s", id, m.Status)
		}
	}
	if ending := f.Salt("*", "test.ping"); len(ending) != 1 || ending["web1"].Return != true {
		t.Errorf("afterwards the fleet answers %v", ending)
	}
}

func TestMinionCannotReachAnothersSubjects(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "", "web1")
	f.Accept("db1", f.Key("other"))
	m := dialRaw(t, f, "db1", f.Key("other"))
	_, err := m.say(connect + "SUB " + m.Inbox + ".> 1\r\n")
	must(t, err)
	for _, subject := range []string{">", "dn.>", "dn.*.job", "dn.web1.job", "dn.web1.r.>", "up.>", "up.master.web1.req", "ev.>", "lo.>", "_INBOX.>", "$JS.>", "$SYS.>", "$KV.>"} {
		for _, text := range []string{"SUB " + subject + " 2\r\n", "SUB " + subject + " queue 3\r\n"} {
			if said, _ := m.say(text); !strings.Contains(said, "Permissions Violation") {
				t.Errorf("%q was answered with %q", text, said)
			}
		}
	}
	for _, subject := range []string{"dn.web1.job", "dn.db1.job", "up.master.web1.req", "lo.master.0.req", "ev.salt.key", "$JS.API.STREAM.PURGE.EVENTS", "$KV.minions.web1"} {
		if said, _ := m.say(publication(subject, m.Inbox+".x", nil)); !strings.Contains(said, "Permissions Violation") {
			t.Errorf("publishing to %s was answered with %q", subject, said)
		}
	}
	// A reply subject is not covered by permissions, so the master itself must refuse one that is not the caller's.
	load, err := bus.Encode(bus.Entry{Kind: bus.EntryEvent, Tag: "aimed", Data: value.NewDict()})
	must(t, err)
	call := func(number byte) []byte {
		return bus.AppendPart(append(bus.AppendPart([]byte{bus.FrameCall, number}, []byte(bus.VerbOutbox)), 0), load)
	}
	for n, reply := range []string{"dn.web1.job", "dn.web1.r.1.x", "dn.web1.r.2.x", "dn.web1.r.3.x", m.Inbox + ".x"} {
		_, err := m.say(publication(m.Calls, reply, call(byte(n))))
		must(t, err)
	}
	f.Await(0, "aimed", func(bus.Event) bool { return true })
	f.Salt("web1", "test.ping")
	if events := f.Events("aimed"); len(events) != 1 {
		t.Errorf("%d calls were served, of which one had the caller's own inbox", len(events))
	}
	if said, _ := m.say(""); strings.Contains(said, "test.ping") {
		t.Errorf("db1 saw web1's job: %q", said)
	}
}

func post(ctx context.Context, client *bus.Client, entries ...bus.Entry) error {
	message := []byte{0}
	for _, entry := range entries {
		encoded, err := bus.Encode(entry)
		if err != nil {
			return err
		}
		message = bus.AppendPart(message, encoded)
	}
	return client.Call(ctx, bus.VerbOutbox, bus.Raw(message), nil)
}

func TestMinionCannotSpeakForAnother(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "")
	f.Write("pillar/top.sls", "base: {web1: [secret], 'id:web1': [{match: grain}, secret]}")
	f.Write("pillar/secret.sls", "password: hunter2")
	f.StartMaster()
	f.StartMinions("web1")
	f.Salt("web1", "test.echo", "mine")
	jid := f.Events("salt/job/*/new")[0].Data.Text("jid")
	f.Accept("db1", f.Key("other"))
	db1, err := bus.Dial(t.Context(), f.Address, identity(t, "db1", f.Key("other")), bus.Hello{Instance: "x"}, nil)
	must(t, err)
	defer db1.Close()

	claim := func() *value.Dict { return value.NewDict("id", "web1", "jid", jid, "return", "forged") }
	entries := []bus.Entry{{Kind: bus.EntryReturn, JID: jid, Data: claim()}, {Kind: bus.EntryReturn, JID: "*", Data: claim()}}
	for _, tag := range []string{
		"salt/job/" + jid + "/ret/web1", "salt/job/" + jid + "/ret/db1", "salt/job/" + jid + "/new/x", "salt/job/1/prog/web1/0",
		"salt/minion/web1/start", "salt/beacon/web1/load/", "minion/refresh/web1", "salt/auth", "salt/key", "salt/run/1/ret",
		"salt/presence/present", "salt/netapi/hook", "natron/reactor/dead", "allowed",
	} {
		entries = append(entries, bus.Entry{Kind: bus.EntryEvent, Tag: tag, Data: claim()})
	}
	must(t, post(t.Context(), db1, entries...))
	var stored []string
	for _, e := range f.Events("*") {
		if e.From.Name == "db1" {
			stored = append(stored, e.Tag+" "+e.Data.Text("id"))
		}
	}
	if fmt.Sprint(stored) != "[allowed db1]" {
		t.Errorf("the log took %q", stored)
	}

	var pillar *value.Dict
	must(t, db1.Call(t.Context(), bus.VerbPillar, value.NewDict("id", "web1", "grains", value.NewDict("id", "web1")), &pillar))
	if pillar.Has("password") {
		t.Error("db1 got web1's pillar")
	}
	if err := db1.Call(t.Context(), bus.VerbJob, bus.Beat{JIDs: []string{jid}}, nil); !errors.Is(err, bus.ErrNotFound) {
		t.Errorf("asking for web1's job gave %v", err)
	}
	if _, err := db1.Log(); !errors.Is(err, bus.ErrRefused) {
		t.Errorf("asking for the log gave %v", err)
	}
	f.Write("salt/ok", "served")
	for _, path := range []string{"../pillar/secret.sls", filepath.Join(f.Dir, "pillar/secret.sls"), "a/../../pillar/secret.sls", "ok\x00", "..", ""} {
		for _, request := range []bus.FileRequest{{Env: "base", Path: path}, {Env: path, Path: "secret.sls"}} {
			for _, verb := range []string{bus.VerbFileOpen, bus.VerbFileStat, bus.VerbFileList} {
				if answer, err := db1.Open(t.Context(), verb, request); err == nil {
					if text, _ := io.ReadAll(answer); strings.Contains(string(text), "secret") || verb != bus.VerbFileList {
						t.Errorf("%s of %+v gave %q", verb, request, text)
					}
				}
			}
		}
	}
}

func TestRemovingAKeyCutsTheMinionOff(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	for name, remove := range map[string]func(id string){
		"by-hand":  func(id string) { must(t, os.Remove(filepath.Join(f.Config.PKIDir, "minions", id))) },
		"replaced": func(id string) { f.Accept(id, f.Key("minion")) },
		"salt-key": func(id string) {
			changes, err := keys.NewStore(f.Config).Apply(keys.Delete, []keys.Key{{State: keys.Accepted, ID: id}})
			must(t, err)
			must(t, f.Client().Call(t.Context(), bus.VerbKeysChanged, value.NewDict("changes", changes), nil))
		},
	} {
		f.Accept(name, f.Key("other"))
		client, err := bus.Dial(t.Context(), f.Address, identity(t, name, f.Key("other")), bus.Hello{Instance: "x"}, nil)
		must(t, err)
		remove(name)
		select {
		case <-client.Closed():
		case <-time.After(20 * time.Second):
			t.Errorf("%s: the minion is still connected", name)
		}
	}
}

func TestMinionRefusesAnotherMaster(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "auto_accept: True")
	f.Write("minions/web1/etc/salt/pki/minion/minion_master.pub", string(pki.PublicPEM(&f.Key("other").PublicKey)))
	f.Launch("web1")
	f.MinionOptions = value.NewDict("master_finger", "00:11")
	f.Launch("web2")
	f.MinionOptions = nil
	f.StartMinions("web3")
	if endings := f.Salt("*", "test.ping"); len(endings) != 1 {
		t.Errorf("minions that pinned another key offered theirs: %v", endings)
	}
}
