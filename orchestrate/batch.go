package orchestrate

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/minions"
)

// Fleet is the master's way to its minions.
type Fleet struct {
	Jobs    *jobs.Service
	Minions *minions.Index
}

func (f Fleet) away(id string) bool {
	_, connected := f.Minions.Connection(id)
	return !connected
}

// Subset picks some minions at random, connected ones first. A count of 0 is all.
func (f Fleet) Subset(all minions.Selection, count int) minions.Selection {
	if count <= 0 {
		return all
	}
	var up, down []string
	for _, i := range rand.Perm(len(all.IDs)) {
		if f.away(all.IDs[i]) {
			down = append(down, all.IDs[i])
		} else {
			up = append(up, all.IDs[i])
		}
	}
	return minions.Selection{IDs: slices.Sorted(slices.Values(append(up, down...)[:min(count, len(all.IDs))]))}
}

// Batch runs one function on a sliding window of minions, in order of id.
type Batch struct {
	// Request has its Selection set.
	Request jobs.Request
	// Width is how many minions may be at work at once. With 0 there is one job, with the request's own target.
	Width int
	// Wait is how long the place of a minion that has ended stays empty.
	Wait time.Duration
	// Admit is asked before each job, and may wait. After false, no further minion starts.
	Admit func(ctx context.Context) (bool, error)
	// Run runs one job, as [jobs.Service.Run] does. Several run at once.
	Run func(ctx context.Context, req jobs.Request, handle func(jobs.Ending) error) error
	// Ended is told of each minion that was not skipped, one at a time, before its place is filled.
	Ended func(jobs.Ending) error

	underWay [][]string
}

// Batch returns when every minion that was started has ended. If ctx ends first, no further one starts.
func (f Fleet) Batch(ctx context.Context, b Batch) error {
	for _, id := range b.Request.Selection.Missing {
		if err := b.Ended(neverReceived(id)); err != nil {
			return err
		}
	}
	ids := b.Request.Selection.IDs
	patience := f.patience(ids, cmp.Or(b.Request.Timeout, f.Jobs.Timeout))
	var ending sync.Mutex
	return schedule{
		waves: [][]string{ids}, width: b.Width, rest: b.Wait, underWay: b.underWay,
		admit: func(ctx context.Context, _ int) (bool, error) { return b.Admit(ctx) },
		work: func(ctx context.Context, ids []string, ended func()) error {
			req := b.Request
			if req.Selection = (&minions.Selection{IDs: ids}); b.Width > 0 {
				req.Target, req.Timeout = listOf(ids), patience(ids)
			}
			return b.Run(ctx, req, func(e jobs.Ending) error {
				ending.Lock()
				defer ending.Unlock()
				err := b.Ended(e)
				if err == nil {
					ended()
				}
				return err
			})
		},
	}.run(ctx)
}

// patience says how long a group's job is offered. Native minions that have been away since the batch began share one
// timeout, or a hundred of them would hold it up a hundred times.
func (f Fleet) patience(all []string, timeout time.Duration) func(ids []string) time.Duration {
	deadline, awayAtStart := time.Now().Add(timeout), map[string]bool{}
	for _, id := range all {
		awayAtStart[id] = f.away(id) && f.Minions.Kind(id) == minions.Native // the presence of others is a guess
	}
	return func(ids []string) time.Duration {
		if slices.ContainsFunc(ids, func(id string) bool { return !awayAtStart[id] || !f.away(id) }) {
			return timeout
		}
		return max(time.Until(deadline), time.Millisecond)
	}
}

func listOf(ids []string) minions.Target {
	return minions.Target{Expr: value.ListOf(ids), Type: "list"}
}

func neverReceived(id string) jobs.Ending {
	return jobs.Ending{Minion: id, Fate: jobs.NeverReceived, Retcode: 1}
}
