package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"natron/internal/expression"
	"natron/internal/value"
	"natron/internal/work"
	"natron/master/jobs"
)

// awaitHealth notes only its verdict: probes are harmless, so a restart just begins the hold and the timeout anew.
func (r *rollout) awaitHealth(ctx context.Context, key, id string) error {
	verdictKey := r.key + "verdict/" + key
	if r.journal.get(verdictKey) == nil {
		err := r.probeUntilHeld(ctx, key, id)
		if _, isSetback := errors.AsType[*setback](err); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err == nil {
			r.journal.note(verdictKey, "")
		} else if isSetback {
			r.journal.note(verdictKey, err.Error())
		} else {
			return err
		}
	}
	if reason := value.Str(r.journal.get(verdictKey)); reason != "" {
		return &setback{reason: reason}
	}
	return nil
}

func (r *rollout) probeUntilHeld(ctx context.Context, key, id string) error {
	gate := r.args.Health
	act, req, err := r.hookRequest(ctx, key, &gate.hook, id)
	if err != nil {
		return err
	}
	if missing := req.Selection.Missing; len(missing) > 0 {
		return &setback{reason: elsewhere(missing[0], id) + act.failure(neverReceived(missing[0]))}
	}
	ctx, cancel := context.WithTimeout(ctx, gate.Timeout)
	defer cancel()
	var goodSince time.Time
	for last := "no answer came"; ; {
		asked := time.Now()
		complaint, err := r.probe(ctx, act, req, id)
		switch {
		case ctx.Err() != nil:
			return &setback{reason: fmt.Sprintf("not healthy within %s: %s", gate.Timeout, last)}
		case err != nil:
			return err
		case complaint != "":
			goodSince, last = time.Time{}, complaint
		case gate.Hold == 0 || !goodSince.IsZero() && asked.Sub(goodSince) >= gate.Hold:
			return nil
		case goodSince.IsZero():
			goodSince, last = time.Now(), fmt.Sprintf("it had not yet been healthy for %s", gate.Hold)
		}
		pause := gate.Interval
		if !goodSince.IsZero() {
			pause = min(pause, gate.Hold-time.Since(goodSince))
		}
		_ = work.Sleep(ctx, pause) // the next probe sees why it ended early
	}
}

// probe returns what is wrong with the answers, or a [*setback] if one of the minions cannot be reached.
func (r *rollout) probe(ctx context.Context, act action, req jobs.Request, id string) (complaint string, err error) {
	var job *jobs.Job
	if err := persist(ctx, r.Log, func() (err error) { job, err = r.Jobs.Publish(ctx, req); return err }); err != nil {
		return "", err
	}
	err = job.Wait(ctx, func(e jobs.Ending) error {
		if e.Fate != jobs.Returned {
			return &setback{reason: elsewhere(e.Minion, id) + act.failure(e)}
		}
		if reason := r.unhealthy(act, e, id); reason != "" {
			complaint = elsewhere(e.Minion, id) + reason
		}
		return nil
	})
	return complaint, err
}

func (r *rollout) unhealthy(act action, e jobs.Ending, id string) string {
	until := r.args.Health.Until.Expr
	if until == nil || e.Interrupted {
		return act.failure(e)
	}
	good, err := until.Test(expression.From(value.NewDict("ret", e.Return, "retcode", e.Retcode, "minion", id, "grains", r.Minions.Grains(id))))
	switch {
	case err != nil:
		return "until: " + brief(err.Error())
	case !good:
		return fmt.Sprintf("%s is false for: %s", until, brief(e.Return))
	}
	return ""
}
