package orchestrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/minions"
)

// turn is how one minion came through a pass.
type turn struct {
	Started bool   `arg:"started"` // the change reached it, or may have
	Failure string `arg:"failure"` // the stage, and why
}

// setback is a minion's failure in a stage, as opposed to the master's own trouble.
type setback struct {
	reason  string
	unknown bool
}

func (s *setback) Error() string { return s.reason }

func each(ctx context.Context, ids []string, work func(context.Context, string) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, id := range ids {
		group.Go(func() (err error) {
			defer module.Recover("the turn of "+id, &err)
			return work(ctx, id)
		})
	}
	return group.Wait()
}

func (r *rollout) takeTurn(ctx context.Context, p *pass, id string) (err error) {
	var t turn
	if key := r.key + p.name + "turn/" + id; !r.journal.read(key, &t) {
		if t, err = r.runStages(ctx, p, id); err != nil {
			return err
		}
		r.journal.note(key, t)
	}
	good, bad := StageSucceeded, StageFailed
	if p.name == backward {
		good, bad = StageRolledBack, StageRollbackFailed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.turns[id] = t; t.Failure == "" {
		r.announceMinions(ctx, p.name, good, "", id)
		return nil
	}
	r.announceMinions(ctx, p.name, bad, t.Failure, id)
	if !slices.Contains(r.args.FailMinions, id) {
		p.failed = append(p.failed, id)
	}
	return nil
}

// runStages ends a minion's turn at the first stage that fails.
func (r *rollout) runStages(ctx context.Context, p *pass, id string) (t turn, err error) {
	a := r.args
	for _, stage := range []struct {
		name  Stage
		given bool
		run   func(key string) error
	}{
		{StageBefore, a.Before != nil, func(key string) error { return r.runHook(ctx, key, a.Before, id) }},
		{StageChange, true, func(key string) error { return r.runChange(ctx, key, p.action, id, &t) }},
		{StageHealth, a.Health != nil, func(key string) error { return r.awaitHealth(ctx, key, id) }},
		{StageAfter, a.After != nil, func(key string) error { return r.runHook(ctx, key, a.After, id) }},
	} {
		if !stage.given {
			continue
		}
		if p.name == backward {
			r.announceMinions(ctx, p.name, StageRollingBack, "", id)
		} else {
			r.announceMinions(ctx, p.name, stage.name, "", id)
		}
		key := p.name + string(stage.name) + "/" + id
		err := stage.run(key)
		failure, isSetback := errors.AsType[*setback](err)
		if err == nil {
			continue
		} else if !isSetback || ctx.Err() != nil {
			return t, cmp.Or(context.Cause(ctx), err)
		}
		if t.Failure = string(stage.name) + ": " + failure.reason; !failure.unknown {
			return t, nil
		}
		r.announceMinions(ctx, p.name, StageUnknown, t.Failure, id)
		return t, r.holdForUnknown(ctx, r.key+key, fmt.Sprintf("The outcome of %s on %s is unknown", stage.name, id))
	}
	return t, nil
}

// own selects the minion itself. An id that has no accepted key is not connected.
func (r *rollout) own(id string) minions.Selection {
	if slices.Contains(r.selection.Missing, id) {
		return minions.Selection{Missing: []string{id}}
	}
	return minions.Selection{IDs: []string{id}}
}

func (r *rollout) runChange(ctx context.Context, key string, act action, id string, t *turn) error {
	err := r.runJudged(ctx, key, act, id, r.request(r.args.TargetArgs, act, listOf([]string{id}), r.own(id)))
	e, ended := r.endingOf(key, id)
	t.Started = ended && e.Fate != jobs.NeverReceived
	return err
}

func (r *rollout) runHook(ctx context.Context, key string, h *hook, id string) error {
	act, req, err := r.hookRequest(ctx, key, h, id)
	if err != nil {
		return err
	}
	return r.runJudged(ctx, key, act, id, req)
}

// runJudged runs a job for a minion, and returns a [*setback] if it failed anywhere.
func (r *rollout) runJudged(ctx context.Context, key string, act action, id string, req jobs.Request) error {
	var failure *setback
	judge := func(e jobs.Ending) error {
		if reason := act.failure(e); reason != "" && (failure == nil || unknown(e)) {
			failure = &setback{elsewhere(e.Minion, id) + reason, unknown(e)}
		}
		return nil
	}
	if missing := req.Selection.Missing; len(missing) > 0 {
		_ = judge(neverReceived(missing[0])) // never fails
	} else if err := r.job(ctx, key, req, judge); err != nil {
		return err
	}
	if failure == nil {
		return nil
	}
	return failure
}

func elsewhere(ran, id string) string {
	if ran == id {
		return ""
	}
	return "on " + ran + ": "
}

func (r *rollout) hookRequest(ctx context.Context, key string, h *hook, id string) (act action, req jobs.Request, err error) {
	act = r.functionAction(h.Fun, h.CallArgs)
	filled := fillIn(act.args.Pack(), id)
	if !plainID(id) && !value.Equal(filled, act.args.Pack()) {
		return act, req, &setback{reason: "a shell would act on its id, so that is not put in place of " + placeholder}
	}
	act.args = module.Unpack(value.OneOrMany(filled))
	target, to := listOf([]string{id}), r.own(id)
	if h.Target != nil {
		target = r.target(h.Target, h.Type)
		if to, err = r.resolve(ctx, key, target, 0); err != nil {
			return act, req, &setback{reason: err.Error()}
		}
		if len(everyone(to)) == 0 {
			return act, req, &setback{reason: "no minions matched its tgt"}
		}
	}
	return act, r.request(TargetArgs{Timeout: r.args.Timeout}, act, target, to), nil
}

const placeholder = "{minion}"

func fillIn(v any, id string) any {
	switch v := v.(type) {
	case string:
		return strings.ReplaceAll(v, placeholder, id)
	case *value.Dict:
		filled := value.DictWithRoom(v.Len())
		for _, e := range v.Entries() {
			filled.Put(fillIn(e.Key, id), fillIn(e.Value, id))
		}
		return filled
	case *value.List:
		filled := value.NewList()
		for _, item := range v.Items {
			filled.Append(fillIn(item, id))
		}
		return filled
	}
	return v
}

// plainID reports whether an id is one word to a shell, and no option to a program.
func plainID(id string) bool {
	return !strings.HasPrefix(id, "-") && !strings.ContainsFunc(id, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-@:+", r)
	})
}
