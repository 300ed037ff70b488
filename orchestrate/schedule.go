package orchestrate

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"natron/internal/module"
)

// schedule is the one scheduler of batches and rollouts. It wakes when a minion ends, and polls nothing.
type schedule struct {
	// waves are worked through in order, each when the one before has ended.
	waves [][]string
	// width is how many minions of a wave may be at work at once; 0 is all.
	width int
	// rest is how long the place of a minion that has ended stays empty.
	rest time.Duration
	// underWay are groups of the first wave, not listed there, that were started before a restart.
	underWay [][]string
	// admit is asked before each start, and may wait. After false, no further minion starts.
	admit func(ctx context.Context, wave int) (bool, error)
	// work sees a group through, and calls ended once for each of its minions.
	work func(ctx context.Context, ids []string, ended func()) error
}

// run returns when all work that it began has ended.
func (s schedule) run(ctx context.Context) error {
	total := 0
	for _, ids := range append(s.waves[:len(s.waves):len(s.waves)], s.underWay...) {
		total += len(ids)
	}
	group, ctx := errgroup.WithContext(ctx)
	w := &window{schedule: s, group: group, freed: make(chan struct{}, total)}
	group.Go(func() error { return w.feed(ctx) })
	return group.Wait()
}

// window counts the places that are taken.
type window struct {
	schedule
	group *errgroup.Group
	freed chan struct{}
	taken int
}

func (w *window) feed(ctx context.Context) (err error) {
	defer module.Recover("the scheduler", &err)
	for _, ids := range w.underWay {
		w.start(ctx, ids)
	}
	for wave, left := range w.waves {
		width := cmp.Or(w.width, len(left))
		room := width - 1
		if wave > 0 {
			room = 0
		}
		for ; len(left) > 0; room = width - 1 {
			if err := w.awaitAtMost(ctx, room); err != nil {
				return err
			}
			if admitted, err := w.admit(ctx, wave); !admitted || err != nil {
				return err
			}
			n := min(len(left), width-w.taken)
			w.start(ctx, left[:n])
			left = left[n:]
		}
	}
	return nil
}

// awaitAtMost also counts every place that has been freed meanwhile, so that they are filled by one job.
func (w *window) awaitAtMost(ctx context.Context, taken int) error {
	for ; w.taken > taken || len(w.freed) > 0; w.taken-- {
		select {
		case <-w.freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return context.Cause(ctx)
}

func (w *window) start(ctx context.Context, ids []string) {
	w.taken += len(ids)
	free := func() { w.freed <- struct{}{} }
	ended := free
	if w.rest > 0 {
		ended = func() { time.AfterFunc(w.rest, free) }
	}
	w.group.Go(func() (err error) {
		defer module.Recover("a minion's turn", &err)
		return w.work(ctx, ids, ended)
	})
}
