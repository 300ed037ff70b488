package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"natron/bus"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/minions"
	"natron/minion/host"
	"natron/sls/state"
)

// The ways in which the engine calls a step.
const (
	applying   = "a"
	rehearsing = "r"
)

// step is one call of a salt.* state. Its notes are its own: a retry, or a prereq's trial, is another step.
type step struct {
	*run
	key       string
	number    int
	id        string
	rehearsal bool
}

type stepWork func(ctx context.Context, s *step) (state.Outcome, error)

// planOf is the plan of a step that does nothing under test=True.
func planOf(preview string, work stepWork) state.Plan {
	return state.Plan{Comment: preview, Apply: func(ctx context.Context, _ *host.Host) (state.Outcome, error) {
		return runStep(ctx, applying, work)
	}}
}

// rehearsedPlanOf is the plan of a step that makes its own preview.
func rehearsedPlanOf(work stepWork) state.Plan {
	plan := planOf("", work)
	plan.Rehearse = func(ctx context.Context) (state.Outcome, error) { return runStep(ctx, rehearsing, work) }
	return plan
}

func runStep(ctx context.Context, mode string, work stepWork) (state.Outcome, error) {
	r, turn := runOf(ctx), state.Current(ctx)
	if r == nil {
		return state.Outcome{}, errNoOrchestration
	}
	number, listed := r.numbers[turn.Tag]
	if !listed {
		return state.Outcome{}, errNoOrchestration
	}
	calls, _ := r.attempts.LoadOrStore(mode+turn.Tag, new(atomic.Int64))
	s := &step{r, r.stepKey(turn.Tag, mode, int(calls.(*atomic.Int64).Add(1))), number, turn.ID, mode == rehearsing}
	if _, fresh := r.journal.first(s.key, true); fresh && r.aborted.Err() != nil {
		return state.Outcome{}, fmt.Errorf("it was not tried, since %w", context.Cause(r.aborted))
	}
	return work(ctx, s)
}

func (r *run) stepKey(tag, mode string, attempt int) string {
	return fmt.Sprintf("%d%s%d/", r.numbers[tag], mode, attempt)
}

// announceMinions says that minions have reached a stage. A pass tells a rollback's stages from the rollout's.
func (s *step) announceMinions(ctx context.Context, pass string, stage Stage, reason string, ids ...string) {
	if len(ids) == 0 {
		return
	}
	data := value.NewDict("step", s.number, "id", s.id, "stage", stage, "minions", ids)
	if reason != "" {
		data.Set("reason", reason)
	}
	s.announce(ctx, s.key+pass+string(stage)+"/"+ids[0], kindMinion, data)
}

// announceArgs fires Salt's event for a step that sends jobs.
func (s *step) announceArgs(ctx context.Context, kind, name string, target any, args *value.Dict) {
	if _, fresh := s.journal.first(s.key+"args", true); fresh {
		data := value.NewDict("type", kind, "tgt", target, "name", name, "args", args)
		s.send(ctx, bus.Event{Tag: "salt/run/" + s.JID + "/args", Data: data, ID: s.JID + "/" + s.key + "args"})
	}
}

func (s *step) target(expr any, kind string) minions.Target {
	text, isText := expr.(string)
	return minions.Target{Expr: expr, Type: kind, Literal: isText && !s.authored(text)}
}

// storedSelection is a [minions.Selection] as a note.
type storedSelection struct {
	IDs     []string `arg:"ids"`
	Missing []string `arg:"missing"`
}

// resolve selects minions once: whoever comes later is not part of the step.
func (s *step) resolve(ctx context.Context, key string, target minions.Target, subset int) (minions.Selection, error) {
	var stored storedSelection
	if key = s.key + "targets/" + key; s.journal.read(key, &stored) {
		return minions.Selection(stored), nil
	}
	selection, err := s.Minions.Resolve(ctx, target)
	if err != nil {
		return selection, err
	}
	selection = s.Subset(selection, subset)
	s.journal.note(key, storedSelection(selection))
	return selection, nil
}

func everyone(s minions.Selection) []string {
	return slices.Sorted(slices.Values(slices.Concat(s.IDs, s.Missing)))
}

// jidOf returns the job that a minion was given under a key, or "".
func (s *step) jidOf(key, id string) string {
	jid, _ := s.journal.get(s.key + "jid/" + key + "/" + id).(string)
	return jid
}

func (s *step) endingKey(key, id string) string { return s.key + "end/" + key + "/" + id }

func (s *step) endingOf(key, id string) (e jobs.Ending, found bool) {
	found = s.journal.read(s.endingKey(key, id), &e)
	return e, found
}

// job runs a job at most once for a key, however often the step is replayed, and passes each ending to handle.
func (s *step) job(ctx context.Context, key string, req jobs.Request, handle func(jobs.Ending) error) error {
	open := map[string]bool{}
	for _, id := range req.Selection.IDs {
		if e, found := s.endingOf(key, id); !found {
			open[id] = true
		} else if err := handle(e); err != nil {
			return err
		}
	}
	if len(open) == 0 {
		return nil
	}
	end := func(e jobs.Ending) error {
		if !open[e.Minion] {
			return nil
		}
		s.journal.note(s.endingKey(key, e.Minion), e)
		return handle(e)
	}
	job, err := s.offer(ctx, key, req)
	if err != nil {
		return err
	}
	if job != nil {
		return job.Wait(ctx, end)
	}
	for _, id := range req.Selection.IDs {
		if err := end(jobs.Ending{Minion: id, Fate: jobs.LostContact, Retcode: 1}); err != nil {
			return err
		}
	}
	return nil
}

// offer stores a jid and publishes its job, or takes up the one that is stored. It returns nil if the log may have
// dropped that, so that nobody can tell whether it ran.
func (s *step) offer(ctx context.Context, key string, req jobs.Request) (job *jobs.Job, err error) {
	req.JID = s.jidOf(key, req.Selection.IDs[0])
	mayExist := req.JID != ""
	if !mayExist {
		req.JID = s.Jobs.JIDs.Next()
	}
	for _, id := range req.Selection.IDs {
		s.journal.first(s.key+"jid/"+key+"/"+id, req.JID)
	}
	if err := s.journal.sync(ctx); err != nil {
		return nil, err
	}
	err = persist(ctx, s.Log, func() (err error) {
		if mayExist {
			if job, err = s.Jobs.Resume(ctx, req); job != nil || !errors.Is(err, bus.ErrNotFound) {
				return err
			}
			if dropped, err := s.mayBeDropped(ctx, req.JID); dropped || err != nil {
				return err
			}
		}
		mayExist = true
		job, err = s.Jobs.Publish(ctx, req)
		return err
	})
	return job, err
}

// mayBeDropped reports whether retention has reached the time of a jid.
func (s *step) mayBeDropped(ctx context.Context, jid string) (bool, error) {
	made, err := bus.ParseJID(jid)
	if err != nil {
		return false, err
	}
	span, err := s.Store.Span(ctx)
	if err != nil || span.First == 1 {
		return false, err
	}
	dropped := true
	err = s.Store.Scan(ctx, bus.Query{}, func(oldest bus.Event) error {
		dropped = oldest.Time.After(made)
		return bus.ErrStop
	})
	return dropped, err
}
