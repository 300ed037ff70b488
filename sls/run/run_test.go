package run_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
	"natron/sls/run"
	"natron/sls/state"
)

// world has one state, step.do, and notes the order in which steps are applied.
type world struct {
	mu      sync.Mutex
	applied []string
	during  func(name string)
	events  []string
}

type stepArgs struct {
	Name   string `arg:"name"`
	Fail   bool   `arg:"fail"`
	Same   bool   `arg:"same"`
	Panics bool   `arg:"panics"`
}

func (w *world) step(_ context.Context, _ *host.View, a stepArgs) (state.Plan, error) {
	if a.Same {
		return state.Plan{}, nil
	}
	return state.Plan{Preview: value.NewDict("would", true), Apply: func(ctx context.Context, _ *host.Host) (state.Outcome, error) {
		w.mu.Lock()
		w.applied = append(w.applied, a.Name)
		w.mu.Unlock()
		if w.during != nil {
			w.during(a.Name)
		}
		switch {
		case a.Panics:
			panic("oops")
		case a.Fail:
			return state.Outcome{}, errors.New("failed")
		}
		return state.Changed("done").With("did", true), ctx.Err()
	}}, nil
}

func (w *world) Send(_ context.Context, tag string, _ any) error {
	w.events = append(w.events, tag)
	return nil
}

func (*world) Request(context.Context, string, *value.Dict) (any, error) {
	return nil, host.ErrNoMaster
}

func (w *world) host() *host.Host {
	m := &host.Machine{
		Config: &config.Config{ID: "box"}, Log: slog.New(slog.DiscardHandler), Link: host.Link{Master: w},
		Functions: module.NewRegistry(module.New("step", state.Func("do", w.step, "A step."))),
	}
	return m.NewHost(host.Job{JID: "1"})
}

func step(id string, args *value.Dict) compile.Chunk {
	return compile.Chunk{Module: "step", Function: "do", ID: id, Name: id, SLS: "s", Args: args}
}

// steps reads "a: {require: [b]}" lines.
func steps(t *testing.T, text string) []compile.Chunk {
	t.Helper()
	data, err := value.ParseYAML("steps", text, true)
	if err != nil {
		t.Fatal(err)
	}
	var chunks []compile.Chunk
	for id, args := range data.(*value.Dict).All() {
		chunks = append(chunks, step(id, args.(*value.Dict)))
	}
	return chunks
}

// brief gives "a b! c-": in order, with ! for a failure, ? for None and - for no change.
func brief(result run.Result) string {
	var words []string
	for _, e := range result.States.Entries() {
		record := e.Value.(*value.Dict)
		mark := map[any]string{false: "!", nil: "?"}[record.Get("result")]
		if mark == "" && record.Dict("changes").Len() == 0 {
			mark = "-"
		}
		words = append(words, record.Text("__id__")+mark)
	}
	return strings.Join(words, " ")
}

func TestRequisites(t *testing.T) {
	for name, c := range map[string]struct{ steps, want string }{
		"a panic fails one state":    {"{a: {panics: true}, b: {}}", "a! b"},
		"so does a bad argument":     {"{a: {fail: [1]}, b: {retry: {attempts: x}}, c: {}}", "a! b! c"},
		"a long cycle":               {"{a: {require: [b]}, b: {require: [c]}, c: {require: [a]}, d: {}}", "c! b! a! d"},
		"brackets match themselves":  {"{a: {require: [{step: 'x[1]'}]}, 'x[1]': {}}", "x[1] a"},
		"onfail_all runs its target": {"{a: {onfail_all: [b, c]}, b: {fail: true}, c: {fail: true}}", "b! c! a"},
		"a skip is no success":       {"{s: {same: true}, k: {onchanges: [s]}, f: {fail: true}, a: {require_any: [k, f]}}", "s- k- f! a!"},
		"prereq by glob":             {"{b1: {}, a: {prereq: ['b*']}}", "a b1"},
		"a failed prereq":            {"{a: {prereq: [b], fail: true}, b: {}}", "a! b!"},
		"prereq in a chain":          {"{c: {}, b: {prereq: [c]}, a: {prereq: [b]}}", "a b c"},
		"prereq in a quiet chain":    {"{c: {same: true}, b: {prereq: [c]}, a: {prereq: [b]}}", "a- b- c-"},
		"prereq of linked targets":   {"{a: {prereq: [b, c]}, c: {require: [b]}, b: {same: true}}", "a b- c"},
		"the same, target first":     {"{b: {same: true}, c: {require: [b]}, a: {prereq: [b, c]}}", "a b- c"},
		"a trial runs what it needs": {"{a: {prereq: [b]}, b: {require: [x]}, x: {}}", "x a b"},
		"a trial heeds onchanges":    {"{a: {prereq: [b]}, b: {onchanges: [x]}, x: {same: true}}", "x- a- b-"},
		"failhard in a requisite":    {"{a: {require: [b]}, b: {fail: true, failhard: true}, c: {}}", "b!"},
		"failhard awaits parallels":  {"{a: {parallel: true}, b: {fail: true, failhard: true}, c: {}}", "a b!"},
		"nothing to listen with":     {"{a: {listen: [b]}, b: {}}", "a b listener_a!"},
		"nothing to listen to":       {"{a: {listen: [{step: b}]}}", "a listen_b!"},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := run.Chunks(t.Context(), new(world).host(), steps(t, c.steps), run.Options{})
			if got := brief(result); err != nil || got != c.want {
				t.Errorf("got %q, %v; want %q", got, err, c.want)
			}
			if failed := strings.Contains(c.want, "!"); failed != (result.Retcode == run.RetcodeFailed) {
				t.Errorf("retcode %d", result.Retcode)
			}
		})
	}
}

func TestHandledFailure(t *testing.T) {
	for handler, want := range map[string]int{"fail: false": 0, "fail: true": run.RetcodeFailed} {
		chunks := steps(t, "{a: {fail: true}, b: {onfail: [a], onfail_stop: false, "+handler+"}}")
		if result, _ := run.Chunks(t.Context(), new(world).host(), chunks, run.Options{}); result.Retcode != want {
			t.Errorf("with %s the retcode is %d, not %d", handler, result.Retcode, want)
		}
	}
}

func TestEvents(t *testing.T) {
	w := new(world)
	_, err := run.Chunks(t.Context(), w.host(), steps(t, "{a: {}, b: {fire_event: true}, c: {fire_event: x/y}}"), run.Options{Events: true})
	want := []string{"salt/job/1/prog/box/0", "salt/state_result/1/box/b", "salt/state_result/1/box/x/y"}
	if err != nil || !slices.Equal(w.events, want) {
		t.Errorf("got %q, %v", w.events, err)
	}
}

// journal stores results, and fails at its nth Begin.
type journal struct {
	done   *value.Dict
	failAt int
}

var errDisk = errors.New("disk full")

func (j *journal) Begin(context.Context, *compile.Chunk) error {
	if j.failAt--; j.failAt == 0 {
		return errDisk
	}
	return nil
}

func (j *journal) End(_ context.Context, c *compile.Chunk, result *value.Dict) error {
	j.done.Put(c.Tag(), value.Clone(result))
	return nil
}

func TestCancelledStateIsNotStored(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w := &world{during: func(name string) {
		if name == "b" {
			cancel()
		}
	}}
	j := &journal{done: value.NewDict()}
	result, err := run.Chunks(ctx, w.host(), steps(t, "{a: {}, b: {}, c: {}}"), run.Options{Journal: j})
	if !errors.Is(err, context.Canceled) || brief(result) != "a b!" || j.done.Len() != 1 {
		t.Errorf("got %q, %v, and stored %q", brief(result), err, j.done.Keys())
	}
}

// drawSteps draws states whose requisites have no cycle, in an order that has nothing to do with them.
func drawSteps(t *rapid.T) []compile.Chunk {
	kinds := []string{"require", "require_any", "watch", "onchanges", "onchanges_any", "onfail", "onfail_all"}
	chunks := make([]compile.Chunk, rapid.IntRange(1, 12).Draw(t, "count"))
	for i := range chunks {
		args := value.NewDict(rapid.SampledFrom([]string{"fail", "same", "parallel", "unknown"}).Draw(t, "trait"), true)
		for range min(i, rapid.IntRange(0, 3).Draw(t, "requisites")) {
			kind := rapid.SampledFrom(kinds).Draw(t, "kind")
			args.Set(kind, append(value.Strings(args.Get(kind)), fmt.Sprint("s", rapid.IntRange(0, i-1).Draw(t, "target"))))
		}
		chunks[i] = step(fmt.Sprint("s", i), args)
	}
	return rapid.Permutation(chunks).Draw(t, "order")
}

func TestOrderProperty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chunks, w := drawSteps(t), new(world)
		result, err := run.Chunks(t.Context(), w.host(), chunks, run.Options{})
		if err != nil || result.States.Len() != len(chunks) {
			t.Fatalf("%d of %d states ran: %v", result.States.Len(), len(chunks), err)
		}
		recordOf := func(id string) *value.Dict { return result.States.Dict(new(step(id, nil)).Tag()) }
		wanted := map[string]bool{}
		for _, c := range chunks {
			for kind, targets := range c.Args.All() {
				if targets == true {
					continue
				}
				for _, id := range value.Strings(targets) {
					wanted[id] = true
					if recordOf(id).Int("__run_num__") >= recordOf(c.ID).Int("__run_num__") {
						t.Fatalf("%s ran before %s, which it names under %s", c.ID, id, kind)
					}
					if kind == "require" && recordOf(id).Get("result") == false && slices.Contains(w.applied, c.ID) {
						t.Fatalf("%s was applied though %s failed", c.ID, id)
					}
				}
			}
		}
		free := slices.DeleteFunc(slices.Clone(chunks), func(c compile.Chunk) bool { return wanted[c.ID] })
		if !slices.IsSortedFunc(free, func(a, b compile.Chunk) int {
			return recordOf(a.ID).Int("__run_num__") - recordOf(b.ID).Int("__run_num__")
		}) {
			t.Fatalf("states that nothing requires left their order: %s", brief(result))
		}
	})
}

func TestResumeProperty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		chunks, whole, broken := drawSteps(t), new(world), new(world)
		for _, c := range chunks {
			c.Args.Delete("parallel") // one that is under way when the journal fails is rightly not stored
		}
		want, _ := run.Chunks(t.Context(), whole.host(), chunks, run.Options{})
		j := &journal{done: value.NewDict(), failAt: rapid.IntRange(1, len(chunks)).Draw(t, "crash")}
		if _, err := run.Chunks(t.Context(), broken.host(), chunks, run.Options{Journal: j}); !errors.Is(err, errDisk) {
			t.Fatalf("the journal's failure gave %v", err)
		}
		stored, err := compile.ChunksOf(value.From(chunks))
		if err != nil {
			t.Fatal(err)
		}
		got, err := run.Chunks(t.Context(), broken.host(), stored, run.Options{Journal: j, Done: j.done.Copy()})
		if err != nil || brief(got) != brief(want) || !slices.Equal(broken.applied, whole.applied) {
			t.Fatalf("resumed: %q, %v, applied %q; whole: %q, applied %q", brief(got), err, broken.applied, brief(want), whole.applied)
		}
	})
}

// BenchmarkRequisites compiles and runs states that use each way to name a target. The time for each state is to
// stay level as their number grows.
func BenchmarkRequisites(b *testing.B) {
	for _, count := range []int{500, 5000, 50000} {
		ids := value.NewDict()
		for i := range count {
			sls, requisites := "first", value.NewDict("require_in", []any{value.NewDict("step", "/name/0")})
			if i == 0 {
				requisites = value.NewDict()
			} else if i >= count/2 {
				sls, requisites = "second", value.NewDict(
					"require", []any{value.NewDict("sls", "first"), fmt.Sprintf("id-%d-end", (i+1)%count)},
					"onchanges", []any{value.NewDict("step", fmt.Sprintf("id-%d-*", i-count/2))})
			}
			items := value.NewList("do", value.NewDict("name", fmt.Sprint("/name/", i)), value.NewDict("order", i), requisites)
			ids.Put(fmt.Sprintf("id-%d-end", i), value.NewDict("step", items, "__sls__", sls))
		}
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				high, _ := compile.HighOf(ids)
				chunks, err := high.Chunks()
				if err != nil {
					b.Fatal(err)
				}
				w := new(world)
				if _, err := run.Chunks(b.Context(), w.host(), chunks, run.Options{}); err != nil || len(w.applied) != count {
					b.Fatalf("%d states were applied: %v", len(w.applied), err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/state")
		})
	}
}
