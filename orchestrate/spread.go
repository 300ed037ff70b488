package orchestrate

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/minions"
	"natron/sls/state"
)

// BatchArgs set the pace of salt.state and salt.function.
type BatchArgs struct {
	Batch     Size          `arg:"batch" doc:"how many minions may be at work at once: a number, or a share such as 10%"`
	BatchWait time.Duration `arg:"batch_wait" doc:"how long to wait before a minion's place goes to the next"`
	Failhard  *bool         `arg:"failhard" doc:"once the step is bound to fail, start no further minion, and no further step"`
}

// spread is one action on all the minions of a step: what salt.state and salt.function share.
type spread struct {
	TargetArgs
	BatchArgs
	kind      string
	action    action
	expect    bool // a minion that is not connected has failed
	allowFail Amount
	// judge says why a minion has failed, or "", and whether fail_minions may excuse that.
	judge func(context.Context, jobs.Ending) (failure string, excusable bool)
}

// tally is how a [spread] ended.
type tally struct {
	targets  []string
	allowed  int
	jid      string // of the one job, if there was no batch
	mu       sync.Mutex
	endings  map[string]jobs.Ending // without the skipped and the absent
	failures map[string]string
	counted  []string // the failures that are not excused
	absent   []string // not connected, and not expected
}

func newTally(targets []string, allowFail Amount) *tally {
	return &tally{targets: targets, allowed: allowFail.of(len(targets), math.Floor), endings: map[string]jobs.Ending{}, failures: map[string]string{}}
}

func (t *tally) add(e jobs.Ending, failure string, excused bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.endings[e.Minion], t.failures[e.Minion] = e, failure; failure != "" && !excused {
		t.counted = append(t.counted, e.Minion)
	}
}

func (t *tally) tooMany() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.counted) > t.allowed
}

func (t *tally) skipped() []string {
	return slices.DeleteFunc(slices.Clone(t.targets), func(id string) bool {
		_, ended := t.endings[id]
		_, absent := slices.BinarySearch(t.absent, id)
		return ended || absent
	})
}

// outcome has what every result of a spread holds.
func (t *tally) outcome() state.Outcome {
	o := state.Outcome{Extra: value.NewDict()}
	if t.jid != "" {
		o.Extra.Set("__jid__", t.jid)
	}
	return o
}

const spreadJob = "job"

func (s *step) spread(ctx context.Context, p spread) (*tally, error) {
	target := s.target(p.Target, p.Type)
	selection, err := s.resolve(ctx, spreadJob, target, p.Subset)
	if err != nil {
		return nil, err
	}
	t := newTally(everyone(selection), p.allowFail)
	s.announceArgs(ctx, p.kind, p.Name, p.Target, value.NewDict("arg", p.action.args.Positional, "kwarg", p.action.args.Named,
		"ret", p.Returner, "timeout", p.Timeout, "tgt_type", p.Type, "ssh", false, "expect_minions", p.expect))
	s.announceMinions(ctx, "", StagePending, "", t.targets...)
	b := Batch{
		Width: p.Batch.Width(len(selection.IDs)), Wait: p.BatchWait,
		Ended: func(e jobs.Ending) error { s.count(ctx, p, t, e); return nil },
		Admit: func(ctx context.Context) (bool, error) { return s.admitBatch(ctx, p, t) },
		Run: func(ctx context.Context, req jobs.Request, handle func(jobs.Ending) error) error {
			s.announceMinions(ctx, "", StageChange, "", req.Selection.IDs...)
			return s.job(ctx, spreadJob, req, handle)
		},
	}
	var left []string
	left, b.underWay = s.replayBatch(ctx, p, t, selection.IDs)
	b.Request = s.request(p.TargetArgs, p.action, target, minions.Selection{IDs: left, Missing: selection.Missing})
	if err := s.Batch(ctx, b); err != nil {
		return nil, err
	}
	if b.Width == 0 && len(selection.IDs) > 0 {
		t.jid = s.jidOf(spreadJob, selection.IDs[0])
	}
	slices.Sort(t.counted)
	slices.Sort(t.absent)
	return t, nil
}

// replayBatch counts the minions that ended before a restart, and sorts the rest into those yet to start and the
// groups that are under way.
func (s *step) replayBatch(ctx context.Context, p spread, t *tally, ids []string) (left []string, underWay [][]string) {
	groups := map[string][]string{}
	for _, id := range ids {
		if e, ended := s.endingOf(spreadJob, id); ended {
			s.count(ctx, p, t, e)
		} else if jid := s.jidOf(spreadJob, id); jid != "" {
			groups[jid] = append(groups[jid], id)
		} else {
			left = append(left, id)
		}
	}
	return left, slices.Collect(maps.Values(groups))
}

func (s *step) admitBatch(ctx context.Context, p spread, t *tally) (bool, error) {
	if err := s.awaitUnpaused(ctx); err != nil {
		return false, err
	}
	failhard := s.session.Engine.Failhard
	if p.Failhard != nil {
		failhard = *p.Failhard
	}
	batched := p.Batch != Size{}
	return s.aborted.Err() == nil && (!batched || !failhard || !t.tooMany()), nil
}

// count is called for one minion at a time.
func (s *step) count(ctx context.Context, p spread, t *tally, e jobs.Ending) {
	failure, excusable := p.judge(ctx, e)
	stage := StageSucceeded
	if failure != "" {
		stage = StageFailed
	}
	if e.Fate == jobs.NeverReceived && !p.expect {
		stage, t.absent = StageUnreachable, append(t.absent, e.Minion)
	} else {
		t.add(e, failure, excusable && slices.Contains(p.FailMinions, e.Minion))
	}
	s.announceMinions(ctx, "", stage, failure, e.Minion)
}
