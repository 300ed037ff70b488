package classic_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"natron/bus"
	"natron/bus/classic/zmtp"
	"natron/internal/config"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
	"natron/master"
)

func refused(t *testing.T, what string, c *client, cmd string, pairs ...any) {
	t.Helper()
	if got, err := c.call(cmd, pairs...); !errors.Is(err, errBadLoad) {
		t.Errorf("%s: got %s, %v", what, value.Repr(got), err)
	}
}

func TestAMinionCannotPassForAnother(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "request_server_ttl: 600")
	f.Write("pillar/top.sls", "base: {db1: [db], '*': [own]}")
	f.Write("pillar/db.sls", "password: secret")
	f.Write("pillar/own.sls", "me: {{ grains.id }}")
	db, liar := newClient(t, f, "db1").join(), newClient(t, f, "liar").withKey("other").join()
	want(t, "the true pillar", db.must("_pillar", "grains", value.NewDict()), "{'password': 'secret', 'me': 'db1'}")
	want(t, "pillar by false grains", liar.must("_pillar", "grains", value.NewDict("id", "db1")), "{'me': 'liar'}")
	want(t, "pillar from a source of its own", liar.must("_pillar", "ext", value.NewDict("cmd_yaml", "id")).(*value.Dict).Keys(), "['_errors']")
	jid := launch(t, f, bus.Publish{Target: "db1", Fun: "test.ping"})

	refused(t, "pillar under another id", liar, "_pillar", "id", "db1")
	refused(t, "a return under another id, with its token", liar, "_return", "id", "db1", "jid", jid, "tok", string(db.token))
	refused(t, "another's token", liar, "_file_envs", "tok", string(db.token))
	refused(t, "no token", liar, "_file_envs", "tok", nil)
	refused(t, "an old request", liar, "_file_envs", "ts", int(time.Now().Unix())-700)
	disguised := *liar
	disguised.id, disguised.token = "db1", db.token
	refused(t, "its own session key under another id", &disguised, "_pillar")
	disguised.session = liar.fleetKey
	refused(t, "the fleet key under another id", &disguised, "_pillar")
	disguised.version = 2
	refused(t, "the older protocol", &disguised, "_return", "jid", jid)

	liar.must("_return", "jid", jid, "return", "not its job")
	liar.must("_return", "jid", "../../auth", "return", "no jid")
	liar.must("_syndic_return", "load", []any{value.NewDict("jid", jid, "return", value.NewDict("db1", value.NewDict("return", true)))})
	before := len(f.Events("*"))
	for _, tag := range []string{"salt/minion/db1/start", "salt/beacon/db1/load/", "salt/job/" + jid + "/ret/db1", "salt/auth", "natron/x"} {
		liar.must("_minion_event", "tag", tag, "data", value.NewDict())
		liar.must("_minion_event", "events", []any{value.NewDict("tag", tag, "data", value.NewDict()), "no event"})
	}
	liar.must("_minion_event", "pretag", "salt/minion", "events", []any{value.NewDict("tag", "db1/start", "data", value.NewDict())})
	events := f.Events("*")
	if len(events) != before+1 || events[before].Tag != "db1/start" || len(f.Events("salt/job/*/ret/*")) > 0 {
		t.Errorf("the log took %v", events[before:])
	}
	for _, event := range events {
		if event.Data.Has("tok") || event.Data.Has("nonce") {
			t.Errorf("%s holds a credential", event.Tag)
		}
	}
}

// runLogged runs the master of a fleet that has been stopped, until during has returned.
func runLogged(t *testing.T, f *fleettest.Fleet, during func()) (string, error) {
	cfg, err := config.Load(filepath.Join(f.Dir, "etc"), config.Master, nil)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var log strings.Builder
	err = master.Run(ctx, cfg, slog.New(slog.NewTextHandler(&log, nil)), func() {
		defer cancel()
		during()
	})
	return log.String(), err
}

func TestProtocol2IsRefusedByName(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "auto_accept: True")
	f.Stop("master")
	old := newClient(t, f, "old")
	old.version = 2
	log, err := runLogged(t, f, func() { want(t, "the answer, which must not end the minion", old.signIn().Get("ret"), "True") })
	if must(t, err); !strings.Contains(log, "minimum_auth_version") || !strings.Contains(log, "minion=old") {
		t.Errorf("the log says %s", log)
	}
}

func TestProtocol2WorksWhenAllowed(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "minimum_auth_version: 2\ntimeout: 60", "native")
	modern, old := newClient(t, f, "modern").join(), newClient(t, f, "old").withKey("other")
	old.version = 2
	old.join()
	want(t, "files", old.must("_file_envs", "id", nil, "tok", nil), "['base']")
	want(t, "pillar", old.must("_pillar", "tok", nil), "{}")
	refused(t, "an event with no token", old, "_minion_event", "tag", "a", "tok", nil)
	for _, id := range []string{modern.id, "native", "unaccepted"} {
		refused(t, "a return as "+id, old, "_return", "id", id, "jid", "req")
	}
	old.serve(old.subscribe(""), true)
	want(t, "a job", f.Salt("old", "test.ping")["old"].Return, "True")
}

func TestPublishPortInUseOrOff(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "classic_minions: False")
	taken, err := net.Listen("tcp", strings.Replace(f.Address, "14506", "14505", 1))
	must(t, err)
	defer taken.Close()
	if _, err := zmtp.Open(newClient(t, f, "web1").dialTCP(fleettest.Port), zmtp.Req); err == nil {
		t.Error("ZeroMQ was served with the bridge off")
	}
	f.Stop("master")
	f.Write("etc/master.d/test.conf", "")
	if _, err = runLogged(t, f, func() {}); err == nil || !strings.Contains(err.Error(), "publish_port") || strings.Contains(err.Error(), "\n") {
		t.Errorf("got %v", err)
	}
}

func TestBadInputHoldsUpNobody(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "timeout: 60\nclassic_max_message_size: 1000000\nclassic_max_connections: 40")
	web, bad := at(newClient(t, f, "web1"), 2).join(), at(newClient(t, f, "bad"), 3).join()
	for _, body := range []string{"", "\xdd\xff\xff\xff\xff", strings.Repeat("\x91", 900_000), "\xdc\xff\xff" + strings.Repeat("\x80", 65535), "\x81\xa3enc\xa3aes"} {
		if got, err := bad.exchangeBytes([]byte(body)); !errors.Is(err, errBadLoad) {
			t.Errorf("%.10q got %v, %v", body, got, err)
		}
	}
	for _, cmd := range []string{"_pillar", "_file_list", "_serve_file", "_file_recv", "_return", "_minion_event", "_mine", "_mine_get", "minion_pub", "minion_runner", "pub_ret"} {
		for _, odd := range []any{nil, -1, "\x00/..", []any{nil, 1}, value.NewDict("a", nil)} {
			var pairs []any
			for _, field := range strings.Fields("grains saltenv prefix path loc data size jid tag events pretag fun arg tgt tgt_type metadata return") {
				pairs = append(pairs, field, odd)
			}
			if _, err := bad.call(cmd, pairs...); err != nil && !errors.Is(err, errBadLoad) {
				t.Fatalf("%s with %v: %v", cmd, odd, err)
			}
		}
	}
	if _, err := bad.exchangeBytes(make([]byte, 1_000_001)); err == nil || errors.Is(err, errBadLoad) {
		t.Errorf("a request past the limit got %v", err)
	}
	// It takes all the room, and all the connections, that one address may have.
	bad.dialTCP(fleettest.Port - 1)
	for i := 0; ; i++ {
		conn, err := zmtp.Open(bad.dialTCP(fleettest.Port), zmtp.Req)
		if err != nil {
			break
		}
		if must(t, conn.Send(zmtp.Message(nil, make([]byte, 1_000_000))[:100])); i > 10 {
			t.Fatal("classic_max_connections does not hold")
		}
	}
	large := strings.Repeat("x", 900_000)
	web.serve(web.subscribe(""), large)
	if ending := f.Salt("web1", "test.echo")["web1"]; ending.Return != large {
		t.Errorf("web1: %s", ending.Fate)
	}
}

func TestLibzmqTalksToBothPorts(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.Command(python, "-c", "import zmq").Run() != nil {
		t.Skip("this needs Debian's python3-zmq")
	}
	f := fleettest.Start(t, "")
	web := newClient(t, f, "web1").join()
	host, _, _ := net.SplitHostPort(f.Address)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var out bytes.Buffer
	peer := exec.CommandContext(ctx, python, "testdata/libzmq_peer.py", host, "14506", "14505")
	peer.Stdout, peer.Stderr = &out, t.Output()
	must(t, peer.Start())
	eventually(t, "the subscriber", func() bool { return value.Truth(run(t, f, "manage.present")) || ctx.Err() != nil })
	jid := launch(t, f, bus.Publish{Target: "web1", Fun: "test.echo", Arg: []any{strings.Repeat("x", 100_000)}})
	must(t, peer.Wait())
	body, err := value.UnpackDict(out.Bytes())
	must(t, err)
	job, err := openDict(web.fleetKey, body.Get("load"))
	must(t, err)
	want(t, "the job", job.Text("jid"), "'"+jid+"'")
}
