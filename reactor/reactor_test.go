package reactor

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/minion/host"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start runs a reactor on a real log, with no minions. Each call that it starts fires the event "done".
// FILE in the rules stands for a file with the text given.
func start(t testing.TB, rules, file string) *Reactor {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	path := filepath.Join(dir, "reaction.sls")
	must(t, os.WriteFile(path, []byte(file), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "master"), []byte("id: m\nreactor:\n"+strings.ReplaceAll(rules, "FILE", path)), 0o600))
	cfg, err := config.Load(dir, config.Master, value.NewDict("root_dir", dir))
	must(t, err)
	srv, err := server.Start(context.Background(), server.Options{Node: "master", DataDir: cfg.DataDir(), MaxAge: time.Hour, Log: log})
	must(t, err)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	t.Cleanup(func() { stop(); running.Wait(); srv.Close() })
	service, err := jobs.New(ctx, cfg, srv.Store, nil, nil, log)
	must(t, err)
	r, err := New(ctx, Parts{
		Config: cfg, Log: log, Store: srv.Store, Jobs: service, Grains: func(string) *value.Dict { return nil },
		Machine: &host.Machine{Config: cfg, Log: log, Functions: module.NewRegistry()},
		Begin: func(context.Context, module.Kind, string, module.Args) (func(context.Context) (module.Result, error), error) {
			return func(ctx context.Context) (module.Result, error) {
				_, err := srv.Store.Fire(ctx, "done", nil)
				return module.Result{}, err
			}, nil
		},
	})
	must(t, err)
	running.Go(func() { _ = r.Run(ctx) })
	return r
}

func TestReactionsAsWritten(t *testing.T) {
	data := value.NewDict("id", "web1", "word", "runas=root", "text", "a: b, [c] #d", "pin", "0042", "list", []string{"test=True"},
		"keywords", value.NewDict("__kwarg__", true, "runas", "root"), "compound", "G@role:db")
	const job = "'fun': 'local.test.arg', 'tgt': 'web1', 'tgt_type': 'glob', "
	cases := map[string]string{
		"arg: [a, n=1, 'm={x: [y]}', '2']":           job + "'arg': ['a', '2'], 'kwarg': {'n': 1, 'm': {'x': ['y']}}",
		"arg: [{{ data.word }}, 'runas=root']":       job + "'arg': ['runas=root'], 'kwarg': {'runas': 'root'}",
		"arg: ['{{ data.id }}=1']":                   job + "'arg': ['web1=1'], 'kwarg': {}",
		"arg: {{ data.list }}":                       job + "'arg': ['test=True'], 'kwarg': {}",
		"arg: {{ data.list | json }}":                job + "'arg': ['test=True'], 'kwarg': {}",
		"arg: ['t={{ data.text }}', p={{data.pin}}]": job + "'arg': [], 'kwarg': {'t': 'a: b, [c] #d', 'p': '0042'}",
		`arg: ['pillar={"t": "{{ data.text }}"}']`:   job + "'arg': [], 'kwarg': {'pillar': {'t': 'a: b, [c] #d'}}",
		"arg: ['t=error: {{ data.id }}']":            job + "'arg': [], 'kwarg': {'t': 'error: web1'}",
		"arg: one":                                   job + "'arg': ['one'], 'kwarg': {}",
		"arg: [ignored]\n    - args: [k: v]":         job + "'arg': [], 'kwarg': {'k': 'v'}",
		"arg: [{{ data.keywords }}]":                 "line 2: 'id' (local.test.arg): keywords go under `kwarg`",
		"args: [positional]":                         "'args' must be a list of `- key: value`",
		"throttle: 5m":                               "'throttle' belongs to the rule",
		"names: [a]":                                 "does not support 'names'",
		"order: soon":                                "'order' must be a whole number",
	}
	r := start(t, "- x: FILE", "")
	for items, want := range cases {
		must(t, os.WriteFile(r.set.Load().Rules[0].Files[0], []byte("id:\n  local.test.arg:\n    - tgt: {{ data.id }}\n    - "+items), 0o600))
		result, err := r.Rehearse(t.Context(), Rehearsal{Event: &bus.Event{Tag: "x", Data: data}})
		must(t, err)
		if got := value.Repr(value.From(result.Firings[0].Reactions)) + fmt.Sprint(result.Firings[0].Errors); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", items, got, want)
		}
	}
}

// storm stores events from 100 minions, in batches as their outboxes would, and returns the last one's number.
func storm(t testing.TB, store *bus.Store, count int) (last uint64) {
	const batch = 500
	inFlight := make(chan struct{}, 4)
	for sent := 0; sent < count; sent += batch {
		events := make([]bus.Event, min(batch, count-sent))
		for i := range events {
			minion := fmt.Sprint("web", i%100)
			events[i] = bus.Event{
				Tag: "salt/beacon/" + minion + "/service/nginx", From: bus.Sender{Kind: bus.FromMinion, Name: minion},
				Data: value.NewDict("id", minion, "service_name", "nginx", "nginx", value.NewDict("running", false)),
			}
		}
		inFlight <- struct{}{}
		store.Enqueue(t.Context(), events, func(receipts []bus.Receipt, err error) {
			if err != nil {
				t.Error(err)
			} else {
				last = receipts[len(receipts)-1].Seq
			}
			<-inFlight
		})
	}
	for range cap(inFlight) {
		inFlight <- struct{}{}
	}
	return last
}

const (
	guardedRule = "- 'salt/beacon/*/service/nginx': {sls: FILE, when: not data.nginx.running, throttle: 3/1h}"
	oneCall     = "restart:\n  caller.service.restart:\n    - args: [name: {{ data.service_name }}]"
)

// settle waits until all is decided, every firing has ended, and that is stored.
func settle(t testing.TB, r *Reactor) {
	for busy := true; busy; {
		s, err := r.current(t.Context())
		must(t, err)
		s.mu.Lock()
		busy = len(s.pending) > 0
		s.mu.Unlock()
		if !busy {
			_, err = s.catchUp(t.Context())
			must(t, err)
			must(t, s.flush(t.Context()))
		}
	}
}

func TestOnlyChangesAreStored(t *testing.T) {
	r := start(t, "- other: FILE", oneCall)
	settle(t, r)
	b, err := r.buckets()
	must(t, err)
	revision := func() uint64 {
		_, revision, err := b.state.Get(t.Context(), checkpointKey)
		must(t, err)
		return revision
	}
	before := revision()
	storm(t, r.Store, 1000)
	if settle(t, r); revision() != before {
		t.Error("events that no rule wants caused a checkpoint")
	}
	_, err = r.Store.Fire(t.Context(), "other", nil)
	must(t, err)
	if settle(t, r); revision() == before {
		t.Error("a firing caused no checkpoint")
	}
}

// Events are stored, read back, guarded, throttled and noted for traces. The bare log is the same with no rule.
func BenchmarkEndToEnd(b *testing.B) {
	for _, c := range [][2]string{{"bare log", ""}, {"no match", "- other: FILE"}, {"guarded", guardedRule}} {
		b.Run(c[0], func(b *testing.B) {
			const events = 100_000
			r := start(b, c[1], oneCall)
			for b.Loop() {
				storm(b, r.Store, events)
				settle(b, r)
			}
			b.ReportMetric(float64(b.N)*events/b.Elapsed().Seconds(), "events/s")
		})
	}
}

// The traced event is in the middle of the log. It fired one rule, whose call sent an event, and failed the guard of another.
func BenchmarkTrace(b *testing.B) {
	for _, size := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			r := start(b, guardedRule+"\n- traced: FILE\n- traced: {sls: FILE, when: data.service_name == 'db'}", oneCall)
			storm(b, r.Store, size/2)
			seq, err := r.Store.Fire(b.Context(), "traced", value.NewDict("service_name", "nginx"))
			must(b, err)
			storm(b, r.Store, size/2)
			settle(b, r)
			for b.Loop() {
				if node, err := r.Trace(b.Context(), fmt.Sprint(seq)); err != nil || len(node.Below) != 2 || len(node.Below[0].Below) != 1 {
					b.Fatal(value.Repr(value.From(node)), err)
				}
			}
		})
	}
}
