package rules_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"natron/bus"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/reactor/rules"
)

type failer interface{ Fatalf(string, ...any) }

func parse(text string) (*rules.Set, error) {
	data, err := value.ParseYAML("rules", text, false)
	if err != nil {
		return nil, err
	}
	return rules.Parse(value.OneOrMany(data), func(err error, entry int, keys ...any) error {
		return &value.SourceError{File: "rules", Line: value.YAMLLine(text, append([]any{entry}, keys...)...), Err: err}
	})
}

// rig is an engine with a record of what it did. Times are seconds.
type rig struct {
	*rules.Engine
	t       failer
	set     *rules.Set
	memory  int
	seq     uint64
	fired   []string
	reports []string
}

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return epoch.Add(time.Duration(seconds) * time.Second) }

func rackOf(minion string) *value.Dict { return value.NewDict("rack", minion[:1]) }

func newRig(t failer, text string, memory int) *rig {
	r := &rig{t: t, memory: memory}
	r.Engine = rules.NewEngine(r, rackOf, memory)
	r.use(text)
	return r
}

func (r *rig) use(text string) {
	var err error
	if r.set, err = parse(text); err != nil {
		r.t.Fatalf("%v", err)
	}
	r.Use(r.set, r.seq)
}

func (r *rig) restart() {
	saved, err := r.Save()
	r.Engine = rules.NewEngine(r, rackOf, r.memory)
	if err == nil {
		err = r.Load(saved, r.set, r.seq)
	}
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) send(seconds int, tag, minion string, data ...any) {
	r.seq++
	from := bus.Sender{Kind: bus.FromMinion, Name: minion}
	r.Take(&bus.Event{Seq: r.seq, Tag: tag, From: from, Data: value.NewDict(data...), Time: at(seconds), Made: at(seconds)})
}

func (r *rig) Fire(f *rules.Firing) {
	var seqs []uint64
	for _, e := range f.Events {
		seqs = append(seqs, e.Seq)
	}
	r.fired = append(r.fired, fmt.Sprintf("%s%v@%v", f.Rule, seqs, f.At.Sub(epoch).Seconds()))
}

func (r *rig) Decide(rules.Decision) {}

func (r *rig) Report(report rules.Report) { r.reports = append(r.reports, report.Kind) }

func TestDecisions(t *testing.T) {
	// An event is TIME:TAG:MINION, and its number is its place in the list.
	for _, c := range []struct{ settings, events, want string }{
		{"when: minion != 'b1'", "0:x:a1 0:x:b1 0:y:a1", "x[1]@0"},
		{"throttle: 10", "0:x:a1 9:x:a1 9:x:b1 10:x:a1", "x[1]@0 x[3]@9 x[4]@10"},
		{"throttle: 2/10s", "0:x:a1 6:x:a1 9:x:a1 10:x:a1 15:x:a1 16:x:a1", "x[1]@0 x[2]@6 x[4]@10 x[6]@16"},
		{"throttle: once, per: grains.rack", "0:x:a1 9999999:x:a2 9999999:x:b1", "x[1]@0 x[3]@9.999999e+06"},
		{"throttle: 10, per: ~", "0:x:a1 1:x:b1", "x[1]@0"},
		{"debounce: 5", "0:x:a1 4:x:a1 5:x:b1 9:x:a1", "x[1 2]@9 x[3]@10 x[4]@14"},
		{"debounce: 5, throttle: 20", "0:x:a1 10:x:a1 20:x:a1", "x[1]@5 x[3]@25"},
		{"threshold: 2/5s", "0:x:a1 5:x:a1 6:x:a1 7:x:a1", "x[2 3]@6"},
		{"threshold: 1/5s", "0:x:a1 1:x:a1", "x[1]@0 x[2]@1"},
		{"breaker: 2/10s", "0:x:a1 5:x:b1 10:x:c1 11:x:d1 99:x:a1", "x[1]@0 x[2]@5 x[3]@10"},
		{"followed_by: {tag: 'y', within: 5}", "0:y:a1 0:x:a1 3:x:a1 4:y:b1 6:y:a1 7:y:a1", "x[3 5]@6"},
		{"followed_by: {tag: x, within: 5}", "0:x:a1 1:x:a1 9:x:a1", "x[1 2]@1"},
		{"followed_by: {tag: 'y', within: 5}, threshold: 2/1h", "0:x:a1 1:y:a1 2:x:a1 3:y:a1", "x[1 2 3 4]@3"},
		{"not_followed_by: {tag: 'y', within: 5}", "0:x:a1 0:x:b1 2:x:b1 4:y:a1 5:y:b1", "x[2 3]@5"},
		{"not_followed_by: {tag: x, within: 5}", "0:x:a1 4:x:a1 8:x:a1", "x[3]@13"},
		{"not_followed_by: {tag: 'y', per: '\"a1\"', within: 5}", "0:x:a1 1:y:b1", ""},
		{"not_followed_by: {tag: 'y', within: 5}, debounce: 3", "0:x:a1", "x[1]@8"},
	} {
		r := newRig(t, "- x: {sls: [f], "+c.settings+"}", 1<<20)
		for _, event := range strings.Fields(c.events) {
			var seconds int
			var tag, minion string
			if _, err := fmt.Sscan(strings.ReplaceAll(event, ":", " "), &seconds, &tag, &minion); err != nil {
				t.Fatal(err)
			}
			r.send(seconds, tag, minion)
		}
		r.Advance(at(1 << 30))
		if got := strings.Join(r.fired, " "); got != c.want {
			t.Errorf("%s: %s gave %s; want %s", c.settings, c.events, got, c.want)
		}
	}
}

func TestReloadKeepsWindowsByName(t *testing.T) {
	r := newRig(t, "- x: {name: kept, sls: [f], debounce: 10}\n- x: {name: gone, sls: [f], debounce: 10}", 1<<20)
	r.send(0, "x", "a1")
	r.use("- x: {name: new, sls: [f], debounce: 10}\n- 'x*': {name: kept, sls: [f], debounce: 20}")
	r.Advance(at(99))
	if want := []string{"kept[1]@20"}; !slices.Equal(r.fired, want) {
		t.Errorf("got %v; want %v", r.fired, want)
	}
}

func TestWindowsAreBoundedAndExpire(t *testing.T) {
	r := newRig(t, "- x: {sls: [f], per: data.n, throttle: 1h}", 10_000)
	size := func() int {
		saved, err := r.Save()
		if err != nil {
			t.Fatal(err)
		}
		return len(saved)
	}
	for n := range 1000 {
		r.send(0, "x", "a1", "n", strings.Repeat("k", 10*n))
		r.send(0, "x", "a1", "n", "busy")
	}
	if len(r.fired) != 1001 || size() > 10_000 || !slices.Equal(r.reports, []string{rules.ReportError}) {
		t.Errorf("%d firings, %d bytes, reports %v", len(r.fired), size(), r.reports)
	}
	r.Advance(at(3600))
	if _, waits := r.Due(); waits || size() > 200 {
		t.Errorf("%d bytes are left after the windows' end", size())
	}
}

const mixed = `
- 'a/*': {name: throttle, sls: [f], throttle: 2/7s, when: data.n != 2}
- 'a/*': {name: once, sls: [f], throttle: once, per: data.n}
- '*/1': {name: debounce, sls: [f], debounce: 3, per: grains.rack, throttle: 8}
- 'b/*': {name: threshold, sls: [f], threshold: 3/9s, per: data.n % 2, breaker: 3/20s}
- 'a/2': {name: pair, sls: [f], followed_by: {tag: 'b/*', within: 4}, debounce: 2}
- 'b/2': {name: lone, sls: [f], not_followed_by: {tag: '*/1', within: 4}, threshold: 2/30s}
`

// Neither a restart nor a look at the clock between two events changes what is decided.
func TestOnlyEventsDecide(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		memory := rapid.SampledFrom([]int{1000, 1 << 20}).Draw(t, "memory")
		calm, disturbed := newRig(t, mixed, memory), newRig(t, mixed, memory)
		now := 0
		for range rapid.IntRange(1, 150).Draw(t, "events") {
			pause := rapid.IntRange(0, 3).Draw(t, "pause")
			disturbed.Advance(at(now + rapid.IntRange(0, pause).Draw(t, "tick")))
			if now += pause; rapid.Bool().Draw(t, "restart") {
				disturbed.restart()
			}
			tag := rapid.SampledFrom([]string{"a/1", "a/2", "b/1", "b/2"}).Draw(t, "tag")
			minion, n := rapid.SampledFrom([]string{"a1", "a2", "b1"}).Draw(t, "minion"), rapid.IntRange(0, 5).Draw(t, "n")
			calm.send(now, tag, minion, "n", n)
			disturbed.send(now, tag, minion, "n", n)
		}
		calm.Advance(at(now + 99))
		disturbed.Advance(at(now + 99))
		if !slices.Equal(calm.fired, disturbed.fired) || !slices.Equal(calm.reports, disturbed.reports) {
			t.Fatalf("calm: %v\ndisturbed: %v", calm.fired, disturbed.fired)
		}
	})
}

func TestIndexFindsWhatGlobsMatch(t *testing.T) {
	text := func(pieces ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6), func(s []string) string { return strings.Join(s, "") })
	}
	rapid.Check(t, func(t *rapid.T) {
		tag, config := text("a", "b", "/", "/", "[").Draw(t, "tag"), ""
		var want []string
		for i, glob := range rapid.SliceOfN(text("a", "b", "/", "/", "*", "?", "[", "]"), 1, 30).Draw(t, "globs") {
			if config += fmt.Sprintf("- '%s': {name: r%d, sls: f}\n", glob, i); pattern.Glob(glob, tag) {
				want = append(want, fmt.Sprintf("r%d[1]@0", i))
			}
		}
		r := newRig(t, config, 0)
		if r.send(0, tag, "a1"); !slices.Equal(r.fired, want) {
			t.Fatalf("got %v; want %v", r.fired, want)
		}
	})
}

func TestBadRules(t *testing.T) {
	for body, want := range map[string]string{
		"throtle: 5m":                     "line 3: in the reactor rule for 'x': unknown key 'throtle'",
		"throttle: yes":                   "line 3: in the reactor rule for 'x': 'throttle' must be a duration",
		"throttle: 0":                     "'throttle' must be a duration",
		"when:":                           "'when' has no value",
		"when: data.n >":                  "'when' is not an expression over tag, data, minion, grains",
		"debounce: soon":                  "'debounce' must be seconds",
		"threshold: 3":                    "'threshold' must be a count within a duration",
		"concurrency: 0":                  "'concurrency' must be 1 or more",
		"retry: {attempts: 0}":            "'retry' needs 1 or more",
		"retry: {until: 1}":               "unknown argument 'until'",
		"followed_by: {tag: y}":           "'within' is required",
		"debounce: 1\n    threshold: 2/5": "'debounce' cannot stand with 'threshold'",
		"name: n\n- y: {name: n, sls: f}": "line 4: two rules are named 'n'",
		"name: n\n- y:\n  sls: f":         "line 4: a reactor rule is one tag",
		"name: n\n- y: {throttle: 1}":     "'sls' is required",
	} {
		if _, err := parse("- x:\n    sls: [f]\n    " + body); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v; want %s", body, err, want)
		}
	}
}

func FuzzRules(f *testing.F) {
	f.Add(mixed)
	f.Add("- '*': [a, b]\n- '*': c")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(text); err != nil {
			return
		}
		r := newRig(t, text, 1<<10)
		for n := range 8 {
			r.send(n, "a/1", "a1", "n", n)
		}
		r.restart()
		r.Advance(epoch.AddDate(1000, 0, 0))
		if due, waits := r.Due(); waits {
			t.Errorf("a timer is still set, for %v", due)
		}
	})
}

type quiet struct{}

func (quiet) Fire(*rules.Firing)    {}
func (quiet) Decide(rules.Decision) {}
func (quiet) Report(rules.Report)   {}

// Each event matches one of 1,000 rules that share a prefix, and passes its guard to a throttle with 100 keys.
func BenchmarkThousandRules(b *testing.B) {
	var config strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&config, "- 'salt/beacon/*/service/app%d': {sls: [f], when: not data.service.running and data.load > 1, throttle: 3/1h}\n", i)
	}
	set, err := parse(config.String())
	if err != nil {
		b.Fatal(err)
	}
	engine := rules.NewEngine(quiet{}, rackOf, 64<<20)
	engine.Use(set, 0)
	events := make([]bus.Event, 100_000)
	for i := range events {
		minion := fmt.Sprint("web", i/1000)
		events[i] = bus.Event{
			Tag: fmt.Sprintf("salt/beacon/%s/service/app%d", minion, i%1000), From: bus.Sender{Kind: bus.FromMinion, Name: minion},
			Data: value.NewDict("id", minion, "load", 2.5, "service", value.NewDict("running", false)), Time: epoch,
		}
	}
	for i := 0; b.Loop(); i++ {
		e := &events[i%len(events)]
		e.Seq = uint64(i + 1)
		engine.Take(e)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
}
