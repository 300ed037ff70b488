package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"natron/bus"
	"natron/internal/e2e/fleettest"
	"natron/internal/module"
	"natron/internal/value"
	"natron/reactor/rules"
)

const (
	stormEvents = 10_000
	stormSeed   = 7
)

// The rules whose names begin with "timed" depend on when events were stored, which differs from run to run.
const mixedRules = `
reactor:
  - 'load/a': {name: plain, sls: '@DIR@/plain.sls', when: data.data.n % 4 == 0}
  - 'load/*': {name: throttle, sls: '@DIR@/throttle.sls', per: '[minion, data.data.key]', throttle: 2/1h}
  - 'load/b': {name: threshold, sls: '@DIR@/threshold.sls', threshold: 9/1h}
  - 'load/c': {name: pair, sls: '@DIR@/pair.sls', per: '[minion, data.data.key]', followed_by: {tag: load/d, within: 1h}, concurrency: 8}
  - 'load/d': {name: breaker, sls: '@DIR@/breaker.sls', when: minion == 'web1', breaker: 150/1h}
  - 'load/a': {name: timed-quiet, sls: '@DIR@/timed-quiet.sls', per: data.data.key, debounce: 300ms}
  - 'load/b': {name: timed-alone, sls: '@DIR@/timed-alone.sls', per: data.data.key, not_followed_by: {tag: load/c, within: 200ms}}
`

// The minion sends an event for each time that it runs the job.
const echoReaction = `
act:
  local.event.send:
    - tgt: {{ data.id }}
    - args: [tag: did, data: {what: "RULE{% for e in events %} {{ e.data.data.n }}{% endfor %}"}]
`

const stormState = `
{% for tag, n, key in pillar.events %}
{% do salt['event.send']('load/' ~ tag, {'n': n, 'key': key}) %}
{% if loop.index is divisibleby 10 %}{% do salt['test.sleep'](0.005) %}{% endif %}
{% endfor %}
`

// killable is a master in a process of its own.
type killable struct {
	*fleettest.Fleet
	t       *testing.T
	process *exec.Cmd
}

func (k *killable) start() {
	k.process = exec.Command("salt-master", "-c", filepath.Join(k.Dir, "etc"), "-l", "error")
	k.process.Stderr = k.t.Output()
	must(k.t, k.process.Start())
	k.until("the master to start", func() bool {
		client, err := bus.DialLocal(context.Background(), k.Config.SockDir)
		if err == nil {
			client.Close()
		}
		return err == nil
	})
}

func (k *killable) kill() {
	client := k.Client()
	must(k.t, k.process.Process.Kill())
	_ = k.process.Wait() // it was killed
	client.Close()
}

func (k *killable) until(what string, done func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			k.t.Fatal("gave up waiting for " + what)
		}
	}
}

// awaitNumber waits until the log has a minion's event with a number of n or more.
func (k *killable) awaitNumber(after uint64, n int) (seq uint64) {
	k.Await(after, "load/*", func(e bus.Event) bool {
		seq = e.Seq
		return e.Data.Dict("data").Int("n") >= n
	})
	return seq
}

// weatherStorm returns the actions that the minions ran, once it has checked them against the log.
func weatherStorm(t *testing.T, kills int) []string {
	f := fleettest.Start(t, mixedRules, "web1", "web2")
	f.Stop("master")
	k := &killable{Fleet: f, t: t}
	k.start()
	defer k.kill()
	set, err := rules.Parse(value.OneOrMany(f.Config.Options.Get("reactor")), nil)
	must(t, err)
	for _, rule := range set.Rules {
		f.Write(rule.Name+".sls", strings.Replace(echoReaction, "RULE", rule.Name, 1))
	}
	f.Write("salt/storm.sls", stormState)
	random := rand.New(rand.NewPCG(stormSeed, 0))
	for i, id := range []string{"web1", "web2"} {
		events := value.NewList()
		for n := i; n < stormEvents; n += 2 {
			events.Append(value.NewList(string(rune('a'+random.IntN(4))), n, random.IntN(100)))
		}
		args := module.Args{Positional: []any{"storm"}, Named: value.NewDict("pillar", value.NewDict("events", events))}
		f.Salt(id, "test.ping")
		for _, err := range bus.Watch[bus.Progress](t.Context(), f.Client(), bus.VerbPublish, bus.Publish{Target: id, Fun: "state.apply", Arg: args.Pack().Items, Async: true}) {
			must(t, err)
		}
	}
	var seen uint64
	for i := range kills {
		seen = k.awaitNumber(seen, (i*stormEvents+random.IntN(stormEvents))/kills-2) - 1
		time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
		k.kill()
		k.start()
	}
	k.until("all events", func() bool { return len(f.Events("load/*")) >= stormEvents })
	want := decideCalmly(set, f.Events("load/*"))
	k.until("all actions", func() bool { return len(f.Events("did")) >= len(want) })
	f.Salt("*", "test.ping") // whose returns follow any action that was repeated
	var got []string
	for _, e := range f.Events("did") {
		got = append(got, e.Data.Dict("data").Text("what"))
	}
	if slices.Sort(got); !slices.Equal(got, want) || len(f.Events("load/*")) != stormEvents {
		t.Fatalf("with %d kills the minions ran %d actions, where the log calls for %d", kills, len(got), len(want))
	}
	checkCounts(t, f, got)
	return got
}

func checkCounts(t *testing.T, f *fleettest.Fleet, actions []string) {
	status, err := f.Run("reactor.status")
	must(t, err)
	for name, line := range status.Value.(*value.Dict).All() {
		ran := len(slices.DeleteFunc(slices.Clone(actions), func(a string) bool { return !strings.HasPrefix(a, name+" ") }))
		if counts := line.(*value.Dict); ran == 0 || counts.Int("fired") != ran || counts.Int("failed") != 0 {
			t.Errorf("%s ran %d times, and has the status %s", name, ran, value.Repr(line))
		}
	}
}

type calmSink struct {
	numbers map[uint64]int
	actions []string
}

func (s *calmSink) Decide(rules.Decision) {}
func (s *calmSink) Report(rules.Report)   {}

func (s *calmSink) Fire(f *rules.Firing) {
	action := f.Rule
	for _, e := range f.Events {
		action += fmt.Sprint(" ", s.numbers[e.Seq])
	}
	s.actions = append(s.actions, action)
}

func decideCalmly(set *rules.Set, events []bus.Event) []string {
	sink := &calmSink{numbers: map[uint64]int{}}
	engine := rules.NewEngine(sink, nil, 1<<30)
	engine.Use(set, 0)
	for _, e := range events {
		sink.numbers[e.Seq] = e.Data.Dict("data").Int("n")
		engine.Take(&e)
	}
	engine.Advance(time.Now().Add(time.Minute))
	return slices.Sorted(slices.Values(sink.actions))
}

func TestKillsChangeNoAction(t *testing.T) {
	if testing.Short() {
		t.Skip("it sends 20,000 events")
	}
	t.Parallel()
	timed := func(action string) bool { return strings.HasPrefix(action, "timed") }
	calm, killed := slices.DeleteFunc(weatherStorm(t, 0), timed), slices.DeleteFunc(weatherStorm(t, 8), timed)
	if !slices.Equal(calm, killed) {
		t.Errorf("the undisturbed run has %d actions, and they differ from the other's %d", len(calm), len(killed))
	}
	t.Log(len(calm), "actions in each run, and those of the timed rules")
}

// One minion's events are each answered by a job on it. Master and minion share the process, and so a profile.
func BenchmarkReactions(b *testing.B) {
	const events = 2000
	f := fleettest.Start(b, "minion_event_rate: 1000000\nreactor: ['load/*': '@DIR@/echo.sls']", "web1")
	f.Write("echo.sls", "echo:\n  local.file.touch:\n    - tgt: {{ data.id }}\n    - arg: ['@DIR@/touched']")
	f.Write("salt/storm.sls", fmt.Sprintf("{%% for n in range(%d) %%}{%% do salt['event.send']('load/' ~ n) %%}{%% endfor %%}", events))
	var after uint64
	for b.Loop() {
		f.Salt("web1", "state.apply", "storm")
		left := events
		f.Await(after, "salt/job/*/ret/*", func(e bus.Event) bool {
			if after = e.Seq; e.Cause.Seq != 0 {
				left--
			}
			return left == 0
		})
	}
	b.ReportMetric(float64(b.N)*events/b.Elapsed().Seconds(), "reactions/s")
}
