package orchestrate

import (
	"context"
	"fmt"
	"sync"

	"natron/bus"
	"natron/internal/expression"
	"natron/internal/pattern"
	"natron/internal/value"
)

// tripwires stops a rollout on the events of its abort_on. A nil one watches nothing.
type tripwires struct {
	rollout *rollout

	mu      sync.Mutex
	read    uint64 // no event up to here is still to be judged
	trouble string // of the first condition that could not be worked out
}

// watchTripwires reads the log from where the step began, until unwatch is called.
func (r *rollout) watchTripwires(ctx context.Context) (unwatch func(), err error) {
	if len(r.args.AbortOn) == 0 {
		return func() {}, nil
	}
	end, err := r.endOfLog(ctx)
	if err != nil {
		return nil, err
	}
	began, _ := r.journal.first(r.key+"began", end)
	r.wires = &tripwires{rollout: r, read: uint64(began.(int))}
	watching, cancel := context.WithCancel(r.going)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		// It ends only with the watching; catchUp has the last word.
		_ = persist(watching, r.Log, func() error { return r.wires.readWith(ctx, watching, r.Store.Follow) })
	})
	return func() {
		cancel()
		watcher.Wait()
	}, nil
}

// catchUp judges every event that is stored, so that no wave starts after one that should have stopped it.
func (t *tripwires) catchUp(ctx context.Context) error {
	if t == nil {
		return nil
	}
	r := t.rollout
	end, err := r.endOfLog(ctx)
	if err == nil {
		err = persist(ctx, r.Log, func() error { return t.readWith(ctx, ctx, r.Store.Scan) })
	}
	if err == nil {
		t.passed(uint64(end))
	}
	return err
}

func (t *tripwires) readWith(ctx, reading context.Context, read func(context.Context, bus.Query, func(bus.Event) error) error) error {
	t.mu.Lock()
	q := bus.Query{After: t.read}
	t.mu.Unlock()
	for _, wire := range t.rollout.args.AbortOn {
		q.Globs = append(q.Globs, wire.Tag)
	}
	return read(reading, q, func(e bus.Event) error {
		if t.tripped(e) {
			t.rollout.stop(ctx, "the event "+e.Tag+" matched abort_on")
			return bus.ErrStop
		}
		t.passed(e.Seq)
		return nil
	})
}

func (t *tripwires) passed(seq uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.read = max(t.read, seq)
}

func (t *tripwires) tripped(e bus.Event) bool {
	sender := e.From.Minion()
	names := value.NewDict("tag", e.Tag, "data", e.Data, "minion", sender, "grains", t.rollout.Minions.Grains(sender))
	for _, wire := range t.rollout.args.AbortOn {
		if !pattern.Glob(wire.Tag, e.Tag) {
			continue
		}
		if wire.When.Expr == nil {
			return true
		}
		holds, err := wire.When.Test(expression.From(names))
		if holds && err == nil {
			return true
		}
		if t.mu.Lock(); err != nil && t.trouble == "" {
			t.trouble = fmt.Sprintf("abort_on passed over the event %s, since its condition failed: %s", e.Tag, brief(err.Error()))
		}
		t.mu.Unlock()
	}
	return false
}

func (t *tripwires) warnings() []string {
	if t == nil || t.trouble == "" {
		return nil
	}
	return []string{t.trouble}
}
