package classic_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"natron/bus/classic"
	"natron/bus/classic/crypt"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
)

func want(t *testing.T, what string, got any, repr string) {
	t.Helper()
	if text := value.Repr(value.From(got)); text != repr {
		t.Errorf("%s: got %.300s, want %s", what, text, repr)
	}
}

func TestSignInFollowsTheKeyFolders(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	web := newClient(t, f, "web1")
	want(t, "a new key", web.signIn().Get("ret"), "True")
	want(t, "another key for a pending id", newClient(t, f, "web1").withKey("other").signIn().Get("ret"), "False")
	want(t, "an id that is a path", newClient(t, f, "../web1").signIn().Get("ret"), "False")
	f.Accept("web1", web.key)
	for _, web.hash = range []string{"SHA1", "SHA224"} {
		want(t, "the port", web.signIn().Get("publish_port"), "14505")
		want(t, "pillar", web.must("_pillar"), "{}")
	}
	want(t, "an unknown command", web.must("verify_minion"), "{}")
	run(t, f, "test.arg") // the events before its own are then stored
	var acts []string
	for _, event := range f.Events("salt/auth") {
		acts = append(acts, event.Data.Text("act"))
	}
	want(t, "events", acts, "['pend', 'denied', 'accept', 'accept']")

	for load, reply := range map[*value.Dict]string{
		value.NewDict("cmd", "ping"):                          "{'cmd': 'ping'}",
		value.NewDict("cmd", "publish", "fun", "test.ping"):   "{}",
		value.NewDict("cmd", "_auth", "enc_algo", "OAEP-MD5"): "{'enc': 'clear', 'load': {'ret': 'bad enc algo'}}",
	} {
		got, err := web.exchangeBytes(pack(value.NewDict("enc", "clear", "version", 3, "load", load)))
		must(t, err)
		want(t, load.Text("cmd"), got, reply)
	}
}

func TestASecondKeyVouchesForTheMasters(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "master_sign_pubkey: True\nmaster_sign_key_name: master")
	f.StartMaster()
	web := newClient(t, f, "web1").join()
	welcome := web.signIn()
	signature, err := base64.StdEncoding.DecodeString(welcome.Text("pub_sig"))
	must(t, err)
	signer, _ := crypt.SignerNamed("")
	must(t, signer.Verify(web.master, []byte(welcome.Text("pub_key")), signature))
}

func TestFilesAreServedAsSaltServesThem(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "file_recv: True")
	large := strings.Repeat("\xff0123456789", 150_000)
	for name, text := range map[string]string{"web/init.sls": "a", "webapp.sls": "", "large": large} {
		f.Write("salt/"+name, text)
	}
	must(t, os.Mkdir(filepath.Join(f.Dir, "salt/web/empty"), 0o755))
	must(t, os.Symlink("init.sls", filepath.Join(f.Dir, "salt/web/link")))
	must(t, os.Symlink("../etc/master", filepath.Join(f.Dir, "salt/outside")))
	web := newClient(t, f, "web1").join()
	for _, c := range []struct{ cmd, field, arg, want string }{
		{"_file_envs", "", "", "['base']"},
		{"_file_list", "prefix", "/web", "['web/init.sls', 'web/link', 'webapp.sls']"},
		{"_file_list", "prefix", "web/in", "['web/init.sls']"},
		{"_file_list", "prefix", "../etc/m", "[]"},
		{"_file_list", "saltenv", "../etc", "[]"},
		{"_dir_list", "prefix", "", "['web', 'web/empty']"},
		{"_file_list_emptydirs", "prefix", "", "['web/empty']"},
		{"_symlink_list", "prefix", "", "{'web/link': 'init.sls'}"},
		{"_file_hash", "path", "web/init.sls", "{'hsum': 'ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb', 'hash_type': 'sha256'}"},
		{"_file_hash", "path", "web/init.sls?saltenv=dev", "''"},
		{"_file_hash", "path", "../etc/master", "''"},
		{"_file_find", "path", "|web/init.sls", "{'path': 'web/init.sls', 'rel': 'web/init.sls', 'back': 'roots', 'stat': [33152, 0, 0, 1, 0, 0, 1, 0, 0, 0]}"},
		{"_file_find", "path", "web", "{'path': '', 'rel': ''}"},
		{"_serve_file", "path", "webapp.sls", "{'data': b'', 'dest': 'webapp.sls'}"},
		{"_serve_file", "path", filepath.Join(f.Dir, "etc/master"), "{'data': '', 'dest': ''}"},
	} {
		want(t, c.cmd+" "+c.arg, web.must(c.cmd, "saltenv", "base", c.field, c.arg), c.want)
	}
	want(t, "state options", web.must("_master_opts").(*value.Dict).Pick("renderer", "state_top", "file_roots"),
		"{'renderer': 'jinja|yaml', 'state_top': 'top.sls', 'file_roots': {'base': []}}")

	first := web.must("_serve_file", "saltenv", "base", "path", "large", "loc", 0, "gzip", nil).(*value.Dict).Get("data")
	second := web.must("_serve_file", "saltenv", "base", "path", "large", "loc", 1<<20, "gzip", 5).(*value.Dict).Get("data")
	unzipped, err := gzip.NewReader(bytes.NewReader(classic.Raw(second)))
	must(t, err)
	rest, err := io.ReadAll(unzipped)
	if must(t, err); string(classic.Raw(first))+string(rest) != large {
		t.Error("the pieces do not make the file")
	}

	want(t, "a push out of the folder", web.must("_file_recv", "path", []string{"..", "..", "x"}, "loc", 0, "data", "x", "size", 1), "False")
	for offset, piece := range []string{"\xff", "b"} {
		want(t, "a push", web.must("_file_recv", "path", []string{"etc", "x"}, "loc", offset, "data", piece, "size", 2), "True")
	}
	pushed, err := os.ReadFile(filepath.Join(f.Config.CacheDir, "minions/web1/files/etc/x"))
	if must(t, err); string(pushed) != "\xffb" {
		t.Errorf("the master holds %q", pushed)
	}
}

func TestEventsAndOwnJobsLandInTheLog(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	web := newClient(t, f, "web1").join()
	web.must("_minion_event", "tag", "app/up", "data", value.NewDict("n", 1), "pretag", nil)
	web.must("_minion_event", "pretag", "site", "events", []any{value.NewDict("tag", "salt/beacon/web1/load/", "data", value.NewDict("id", "db1", "1m", 2))})
	web.must("_return", "jid", "req", "fun", "test.ping", "return", true)
	for glob, data := range map[string]string{
		"app/up":             "{'cmd': '_minion_event', 'id': 'web1', 'tag': 'app/up', 'data': {'n': 1}, 'pretag': None}",
		"salt/beacon/*":      "{'id': 'web1', '1m': 2}",
		"site/salt/beacon/*": "{'id': 'web1', '1m': 2}",
		"salt/job/*/ret/*":   "{'cmd': '_return', 'id': 'web1', 'fun': 'test.ping', 'return': True}",
	} {
		events := f.Events(glob)
		if len(events) != 1 || events[0].From.Kind != "classic" {
			t.Fatalf("%s: %v", glob, events)
		}
		events[0].Data.Delete("_stamp")
		events[0].Data.Delete("jid")
		want(t, glob, events[0].Data, data)
	}
}

func TestTheMineAndPeersServeBothKinds(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "peer: {web1: [test.echo]}\npeer_run: {web1: [test.arg]}", "db1")
	web, other := newClient(t, f, "web1").join(), newClient(t, f, "web2").join()
	web.must("_mine", "data", value.NewDict("a", 1, "b", 2), "clear", false)
	web.must("_mine_delete", "fun", "b")
	want(t, "the mine, to a native minion", f.Salt("db1", "mine.get", "*", "a,b")["db1"].Return, "{'a': {'web1': 1}}")
	other.must("_mine_flush")
	want(t, "the mine", other.must("_mine_get", "tgt", "*", "tgt_type", "glob", "fun", "a"), "{'web1': 1}")
	web.must("_mine_flush")
	want(t, "a flushed mine", other.must("_mine_get", "tgt", "*", "tgt_type", "glob", "fun", "a"), "{}")

	want(t, "a runner", web.must("minion_runner", "fun", "test.arg", "arg", []string{"n=1"}).(*value.Dict).Get("kwargs"), "{'n': 1}")
	want(t, "a runner with no grant", other.must("minion_runner", "fun", "test.arg", "arg", []string{}), "{}")
	request := []any{"fun", "test.echo", "arg", []string{"hi"}, "tgt", "db1", "tgt_type", "glob", "tmo", 60}
	want(t, "a job with no grant", other.must("minion_pub", request...), "{}")
	jid := web.must("minion_pub", request...).(*value.Dict).Text("jid")
	f.Await(0, "salt/job/"+jid+"/ret/db1", anyEvent)
	want(t, "its returns", web.must("pub_ret", "jid", jid), "{'db1': {'ret': 'hi'}}")
	want(t, "its returns, to another", other.must("pub_ret", "jid", jid), "{}")
}

func TestTargetsUseWhatSaltHadCached(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "timeout: 0.01")
	f.Write("pillar/top.sls", "base: {'G@role:db': [db]}")
	f.Write("pillar/db.sls", "tier: data")
	for id, role := range map[string]string{"db1": "db", "web1": "web"} {
		f.Accept(id, f.Key("minion"))
		f.Write("var/cache/salt/master/minions/"+id+"/data.p", string(pack(value.NewDict("grains", value.NewDict("role", role), "pillar", value.NewDict()))))
	}
	f.Write("var/cache/salt/master/minions/db1/mine.p", string(pack(value.NewDict("ip", "10.0.0.1"))))
	f.StartMaster()
	f.Stop("master")
	must(t, os.RemoveAll(f.Config.CacheDir))
	f.StartMaster()
	web := newClient(t, f, "web1").start()
	for _, target := range []string{"G@role:db", "I@tier:data"} {
		want(t, target, web.must("_mine_get", "tgt", target, "tgt_type", "compound", "fun", "ip"), "{'db1': '10.0.0.1'}")
	}
}
