package classic_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"natron/bus"
	"natron/bus/classic"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
	"natron/master/jobs"
)

// quick gives up on silence soon. Tests that use it expect silence, so a slow machine cannot fail them.
const quick = "timeout: 0.05\ngather_job_timeout: 0.2\njob_heartbeat: 1"

func anyEvent(bus.Event) bool { return true }

// begin runs a job while the test plays its minions.
func begin(f *fleettest.Fleet, target, fun string, words ...string) (endings func() map[string]jobs.Ending) {
	ended := make(chan map[string]jobs.Ending, 1)
	go func() {
		defer close(ended)
		ended <- f.Salt(target, fun, words...)
	}()
	return func() map[string]jobs.Ending { return <-ended }
}

func launch(t testing.TB, f *fleettest.Fleet, p bus.Publish) (jid string) {
	t.Helper()
	p.Async = true
	for news, err := range bus.Watch[bus.Progress](context.Background(), f.Client(), bus.VerbPublish, p) {
		must(t, err)
		jid = news.JID
	}
	return jid
}

func run(t *testing.T, f *fleettest.Fleet, fun string, words ...string) any {
	t.Helper()
	result, err := f.Run(fun, words...)
	must(t, err)
	return result.Value
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func at(c *client, last byte) *client {
	c.from = &net.TCPAddr{IP: net.IPv4(127, 0, 0, last)}
	return c
}

func TestOneJobCoversBothKinds(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "timeout: 60", "db1")
	web := newClient(t, f, "web1").join()
	feed := web.subscribe("")
	f.Salt("db1", "test.echo", "for native minions alone")
	for target, sent := range map[string]string{"*": "['web1']", "web*": "'web*'", "web1": "'web1'", "web1,db1": "['web1']"} {
		endings := begin(f, target, "test.ping")
		job := web.job(feed)
		want(t, target, job.Pick("fun", "tgt"), "{'fun': 'test.ping', 'tgt': "+sent+"}")
		must(t, web.answer(job, "first"))
		must(t, web.answer(job, "a retry"))
		want(t, target, endings()["web1"].Return, "'first'")
		want(t, "stored returns", len(f.Events("salt/job/"+job.Text("jid")+"/ret/web1")), "1")
	}
	web.serve(feed, "3006.16")
	want(t, "versions", run(t, f, "manage.versions"),
		"{'Classic': {'web1': '3006.16'}, 'Minion requires update': {'web1': '3006.16'}, 'Up to date': {'db1': '3007.8'}, 'Master': '3007.8'}")
}

func TestFilteringSubscribersGetOnlyTheirJobs(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	web, _ := newClient(t, f, "web1").join(), newClient(t, f, "db1").join()
	feed := web.subscribe("broadcast", classic.Topic("web1"))
	launch(t, f, bus.Publish{Target: "db1", Fun: "test.ping"})
	jid := launch(t, f, bus.Publish{Target: "*", Fun: "test.ping"})
	job, frames, err := web.nextJob(feed)
	if must(t, err); frames != 2 || job.Text("jid") != jid {
		t.Errorf("%d frames with %s", frames, value.Repr(job))
	}
}

func TestSilenceIsProbedAndTheProbesAreNotStored(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "timeout: 0.05\ngather_job_timeout: 2")
	web := newClient(t, f, "web1").join()
	feed := web.subscribe("")
	endings := begin(f, "web1", "test.sleep", "60")
	job := web.job(feed)
	for range 2 { // the second comes when a minion that had not answered would be given up
		probe := web.job(feed)
		want(t, "the probe", probe.Pick("fun", "arg"), "{'fun': 'saltutil.find_job', 'arg': ['"+job.Text("jid")+"']}")
		must(t, web.answer(probe, value.NewDict("jid", job.Get("jid"))))
	}
	must(t, web.answer(job, true))
	want(t, "the return", endings()["web1"].Return, "True")
	want(t, "jobs and returns in the log", len(f.Events("salt/job/*/new"))+len(f.Events("salt/job/*/ret/*")), "2")
}

func TestTheFatesOfSilentMinions(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, quick)
	fates := func() string {
		endings := f.Salt("*", "test.ping")
		return string(endings["web1"].Fate + ", " + endings["web2"].Fate + ", " + endings["unheard"].Fate)
	}
	f.Accept("unheard", f.Key("minion"))
	web1, _ := at(newClient(t, f, "web1"), 2).join(), at(newClient(t, f, "web2"), 3).join()
	want(t, "with nobody listening", fates(), "'never received, never received, never received'")
	feed := web1.subscribe("")
	want(t, "with web1 listening", fates(), "'lost contact, never received, never received'")
	want(t, "present", run(t, f, "manage.present", "show_ip=True"), "{'web1': '127.0.0.2'}")
	at(newClient(t, f, ""), 4).subscribe("")
	want(t, "with a stranger listening", fates(), "'lost contact, lost contact, lost contact'")
	must(t, feed.Close())
	eventually(t, "web1 to be absent", func() bool { return !value.Truth(run(t, f, "manage.present")) })
}

func TestARestartKeepsKeysAndKinds(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, quick, "db1")
	web := newClient(t, f, "web1").join()
	fleetKey := web.fleetKey
	f.Stop("db1")
	f.Stop("master")
	f.StartMaster()
	// These wait for web1 to dial again.
	launch(t, f, bus.Publish{Target: "db1", Fun: "test.echo", Timeout: time.Minute})
	jid := launch(t, f, bus.Publish{Target: "*", Fun: "test.ping", Timeout: time.Minute})
	web.requests = nil
	feed := web.dial(fleettest.Port-1, "SUB")
	must(t, feed.Send([]byte{0, 1, 1}))
	job := web.job(feed)
	want(t, "the job", job.Pick("jid", "tgt"), "{'jid': '"+jid+"', 'tgt': ['web1']}")
	if must(t, web.answer(job, true)); web.fleetKey != fleetKey {
		t.Error("the minion had to sign in again")
	}
}

func TestANativeMinionDoesNotRepeatItsPredecessorsJob(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "timeout: 60")
	web := newClient(t, f, "web1").join()
	feed := web.subscribe("")
	taken := launch(t, f, bus.Publish{Target: "web1", Fun: "test.echo", Arg: []any{"once"}})
	web.job(feed)
	f.StartMinions("web1")
	web.start() // as when both daemons run
	want(t, "the native minion", f.Salt("web1", "test.ping")["web1"].Return, "True")
	want(t, "returns of the earlier job", len(f.Events("salt/job/"+taken+"/ret/*")), "0")

	f.Stop("web1")
	web.serve(feed, "from Salt")
	eventually(t, "the way back", func() bool {
		return value.Repr(run(t, f, "manage.up", "timeout=0.1")) == "['web1']"
	})
	want(t, "the Salt minion", f.Salt("web1", "test.ping")["web1"].Return, "'from Salt'")
}

func TestAReactionsStateRunQueuesAndIsPublishedOnce(t *testing.T) {
	t.Parallel()
	f := fleettest.New(t, "reactor: [{app/up: [@DIR@/fix.sls]}]")
	f.Write("fix.sls", "fix: {local.state.apply: [tgt: web1, args: [mods: app]]}\nnow: {local.state.apply: [tgt: web1, args: [mods: now, queue: False]]}")
	f.StartMaster()
	web := newClient(t, f, "web1").join()
	feed := web.subscribe("")
	web.must("_minion_event", "tag", "app/up", "data", value.NewDict())
	queues := map[string]any{}
	for range 2 {
		args := value.OneOrMany(web.job(feed).Get("arg"))[0].(*value.Dict)
		queues[args.Text("mods")] = args.Get("queue")
	}
	want(t, "queue", queues, "{'app': True, 'now': False}")

	f.Stop("master")
	f.StartMaster()
	feed = web.subscribe("")
	jid := launch(t, f, bus.Publish{Target: "web1", Fun: "test.ping"})
	want(t, "the first job after a restart", web.job(feed).Text("jid"), "'"+jid+"'")
}

func TestDeletingAKeyLocksItsHolderOut(t *testing.T) {
	t.Parallel()
	for name, down := range map[string]bool{"while the master runs": false, "while it is down": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fleettest.Start(t, "")
			web, gone := newClient(t, f, "web1").join(), newClient(t, f, "gone").join()
			if down {
				f.Stop("master")
				must(t, os.Remove(filepath.Join(f.Config.PKIDir, "minions/gone")))
				f.StartMaster()
				web.requests, gone.requests = nil, nil
			} else {
				want(t, "revoking", gone.must("revoke_auth"), "True")
			}
			if _, err := gone.call("_file_envs"); !errors.Is(err, errBadLoad) {
				t.Errorf("its request got %v", err)
			}
			feed, overheard := web.subscribe(""), gone.subscribe("")
			launch(t, f, bus.Publish{Target: "*", Fun: "test.ping"})
			want(t, "the job", web.job(feed).Get("fun"), "'test.ping'")
			if job, _, err := gone.nextJob(overheard); err == nil {
				t.Errorf("it read %s", value.Repr(job))
			}
		})
	}
}

func TestAStalledSubscriberHoldsUpNobody(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	web := newClient(t, f, "web1").join()
	web.subscribe("")
	feed := web.subscribe("")
	for range 40 { // far more than the sockets hold
		jid := launch(t, f, bus.Publish{Target: "web1", Fun: "test.echo", Arg: []any{strings.Repeat("x", 256<<10)}})
		want(t, "the job", web.job(feed).Text("jid"), "'"+jid+"'")
	}
}

// BenchmarkFleetPing times a job until every return is stored. The minions run in the master's process, and one
// more subscriber has stopped reading.
func BenchmarkFleetPing(b *testing.B) {
	const count = 2000
	ping := func(b *testing.B, f *fleettest.Fleet) {
		f.Salt("*", "test.ping") // a minion's first job costs more
		for b.Loop() {
			for id, ending := range f.Salt("*", "test.ping") {
				if ending.Return != true {
					b.Fatalf("%s: %s", id, ending.Fate)
				}
			}
		}
	}
	b.Run("native", func(b *testing.B) { ping(b, fleettest.Start(b, "timeout: 60", fleettest.IDs(count)...)) })
	b.Run("classic", func(b *testing.B) {
		f := fleettest.Start(b, "timeout: 60")
		clients := make([]*client, count)
		var joining errgroup.Group
		joining.SetLimit(100)
		for i, id := range fleettest.IDs(count) {
			clients[i] = newClient(b, f, id)
			f.Accept(id, clients[i].key)
			joining.Go(func() error {
				_, err := clients[i].trySignIn()
				return err
			})
		}
		must(b, joining.Wait())
		clients[0].subscribe("")
		for range 16 { // fills the sockets of the one that has stopped
			filler := bus.Publish{Target: clients[0].id, Fun: "test.echo", Arg: []any{strings.Repeat("x", 1<<20)}}
			launch(b, f, filler)
		}
		feed := clients[0].subscribe("")
		last := launch(b, f, bus.Publish{Target: clients[0].id, Fun: "test.ping"})
		for clients[0].job(feed).Text("jid") != last {
		}
		must(b, feed.Close())
		for _, c := range clients {
			c.serve(c.subscribe(""), true)
		}
		ping(b, f)
	})
}
