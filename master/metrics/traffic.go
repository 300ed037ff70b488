package metrics

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"natron/bus"
	"natron/master/jobs"
)

// latencyBounds are in seconds, from a ping to a long state run.
func latencyBounds() []float64 {
	return []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800}
}

// Traffic counts what passes through the log. It is a reader like any other, and so delays nothing.
type Traffic struct {
	mu                sync.Mutex
	events            map[bus.SenderKind]int
	jobs              int
	succeeded, failed int
	within            map[float64]int // returns, by the lowest bound that holds them
	seconds           float64
}

// Follow counts the events after a sequence number, until ctx ends.
func (t *Traffic) Follow(ctx context.Context, log *bus.Log, after uint64) error {
	return log.Follow(ctx, bus.Query{After: after}, func(e bus.Event) error {
		t.count(e)
		return nil
	})
}

func (t *Traffic) count(e bus.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.events == nil {
		t.events, t.within = map[bus.SenderKind]int{}, map[float64]int{}
	}
	t.events[e.From.Kind]++
	rest, isJob := strings.CutPrefix(e.Tag, "salt/job/")
	jid, what, _ := strings.Cut(rest, "/")
	published, err := bus.ParseJID(jid)
	switch {
	case !isJob || err != nil:
	case what == "new":
		t.jobs++
	case strings.HasPrefix(what, "ret/"):
		if jobs.EndingOf(e).Failed() {
			t.failed++
		} else {
			t.succeeded++
		}
		took, bounds := max(e.Time.Sub(published).Seconds(), 0), latencyBounds()
		if i, _ := slices.BinarySearch(bounds, took); i < len(bounds) {
			t.within[bounds[i]]++
		}
		t.seconds += took
	}
}

// Report is a source for [Server].
func (t *Traffic) Report(_ context.Context, p *Page) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	p.Family("events_total", "counter", "Events stored, by the kind of their sender.")
	for _, kind := range []bus.SenderKind{bus.FromMaster, bus.FromMinion, bus.FromClassic, bus.FromUser} {
		p.Sample(t.events[kind], "from", string(kind))
	}
	p.Family("jobs_total", "counter", "Jobs published.").Sample(t.jobs)
	p.Family("job_returns_total", "counter", "Returns from minions.").Sample(t.succeeded, "outcome", "succeeded").Sample(t.failed, "outcome", "failed")
	p.Family("job_return_seconds", "histogram", "Time from a job's start until a minion's return is stored.")
	count, all := 0, t.succeeded+t.failed
	for _, bound := range latencyBounds() {
		count += t.within[bound]
		p.sample("_bucket", count, "le", fmt.Sprint(bound))
	}
	p.sample("_bucket", all, "le", "+Inf").sample("_sum", t.seconds).sample("_count", all)
	return nil
}
