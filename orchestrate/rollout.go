package orchestrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/minions"
	"natron/minion/host"
	"natron/sls/state"
)

// rollout is one salt.rollout step.
type rollout struct {
	*step
	args      rolloutArgs
	selection minions.Selection
	targets   []string
	waves     [][]string
	// going ends, with the reason as its cause, when no further minion may start.
	going  context.Context
	cancel context.CancelCauseFunc
	wires  *tripwires

	mu sync.Mutex // for the turns of the passes
}

func planRollout(_ context.Context, _ *host.View, a rolloutArgs) (state.Plan, error) {
	return rehearsedPlanOf(func(ctx context.Context, s *step) (o state.Outcome, err error) {
		r := &rollout{step: s, args: a}
		if r.selection, err = s.resolve(ctx, spreadJob, s.target(a.Target, a.Type), a.Subset); err != nil {
			return o, err
		}
		r.targets = everyone(r.selection)
		r.waves = divide(r.targets, a.Waves)
		switch {
		case len(r.targets) == 0 && a.Expect:
			return o, errors.New("no minions matched the target")
		case s.rehearsal || a.Test != nil && *a.Test:
			return r.preview(ctx)
		}
		return r.roll(ctx)
	}), a.check()
}

func (r *rollout) actionOf(c ChangeArgs, test *bool) action {
	if c.Fun != "" {
		return r.functionAction(c.Fun, c.CallArgs)
	}
	return c.action(test, r.reacting())
}

func (r *rollout) allowed() int { return r.args.AllowFail.of(len(r.targets), math.Floor) }

func (r *rollout) preview(ctx context.Context) (state.Outcome, error) {
	act, previews := r.actionOf(r.args.ChangeArgs, new(true)), value.NewDict()
	o := state.Changed("The rollout would change %s in %s.", plural(len(r.targets), "minion"), plural(len(r.waves), "wave")).With("waves", r.waves).With("ret", previews)
	if !act.states {
		for _, id := range r.targets {
			previews.Put(id, "Function "+act.fun+" would be executed")
		}
		o.Extra = value.NewDict("result", nil)
		return o, nil
	}
	t, err := r.spread(ctx, spread{
		TargetArgs: r.args.TargetArgs, kind: "state", action: act, expect: true, allowFail: r.args.AllowFail,
		judge: func(_ context.Context, e jobs.Ending) (string, bool) { return act.failure(e), true },
	})
	if err != nil {
		return o, err
	}
	for _, id := range r.targets {
		previews.Put(id, returnOf(t.endings[id]))
	}
	if t.tooMany() {
		return o, errors.New("The preview failed on " + strings.Join(t.counted, ", "))
	}
	o.Extra = value.NewDict("result", nil)
	return o, nil
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func (r *rollout) roll(ctx context.Context) (o state.Outcome, err error) {
	r.going, r.cancel = r.abortable(ctx)
	defer r.cancel(nil)
	if reason := r.stopped(); reason != "" {
		r.cancel(errors.New(reason))
	}
	r.announceMinions(ctx, forward, StagePending, "", r.targets...)
	change := &pass{name: forward, action: r.actionOf(r.args.ChangeArgs, r.args.Test), waves: r.waves, turns: map[string]turn{}}
	undo := &pass{name: backward, turns: map[string]turn{}}
	if err := r.advance(ctx, change); err != nil {
		return o, err
	}
	if r.stopped() != "" && r.args.Rollback != nil {
		if err := r.retreat(ctx, change, undo); err != nil {
			return o, err
		}
	}
	return r.conclude(change, undo)
}

// stopped says why the rollout has stopped, or "".
func (r *rollout) stopped() string {
	reason, _ := r.journal.get(r.key + "stop").(string)
	return reason
}

// stop lets no further minion start. The first reason stands.
func (r *rollout) stop(ctx context.Context, reason string) {
	if _, fresh := r.journal.first(r.key+"stop", reason); fresh {
		r.announce(ctx, r.key+"stop", kindStop, value.NewDict("step", r.number, "id", r.id, "reason", reason))
	}
	r.cancel(errors.New(reason))
}

// goesOn reports whether the rollout has not stopped, and fails if the master is stopping.
func (r *rollout) goesOn(ctx context.Context) (bool, error) {
	if cause := cmp.Or(context.Cause(r.aborted), context.Cause(r.going)); cause != nil && ctx.Err() == nil {
		r.stop(ctx, cause.Error())
	}
	return r.going.Err() == nil, context.Cause(ctx)
}

func (r *rollout) advance(ctx context.Context, p *pass) error {
	unwatch, err := r.watchTripwires(ctx)
	if err != nil {
		return err
	}
	defer unwatch()
	p.going, p.may = r.going, func(ctx context.Context, done int) (bool, error) { return r.review(ctx, p, done) }
	if err = r.runPass(ctx, p); err == nil && r.stopped() == "" {
		_, err = r.review(ctx, p, len(p.waves))
	}
	return err
}

// review decides whether the rollout goes on after some waves, and waits for an approval if one is due.
func (r *rollout) review(ctx context.Context, p *pass, done int) (bool, error) {
	switch slices.Sort(p.failed); {
	case done == 1 && len(p.failed) > 0:
		r.stop(ctx, "the first wave failed on "+strings.Join(p.failed, ", "))
	case len(p.failed) > r.allowed():
		r.stop(ctx, fmt.Sprintf("%s failed, and allow_fail is %d", plural(len(p.failed), "minion"), r.allowed()))
	}
	if err := r.wires.catchUp(ctx); err != nil {
		return false, err
	}
	if a := r.args.Approve; a != nil && slices.Contains(a.After, done) {
		what := fmt.Sprintf("%s needs approval after wave %d of %d", r.id, done, len(p.waves))
		if _, err := r.awaitApproval(r.going, r.key+"approved/"+strconv.Itoa(done), what, a.Timeout); err != nil && r.going.Err() == nil {
			r.stop(ctx, fmt.Sprintf("after wave %d, %v", done, err))
		}
	}
	return r.goesOn(ctx)
}

// retreat undoes each change that was started, newest wave first.
func (r *rollout) retreat(ctx context.Context, change, undo *pass) error {
	rollback := *r.args.Rollback
	rollback.SaltEnv, rollback.PillarEnv = cmp.Or(rollback.SaltEnv, r.args.SaltEnv), cmp.Or(rollback.PillarEnv, r.args.PillarEnv)
	rollback.Queue = cmp.Or(rollback.Queue, r.args.Queue)
	undo.action = r.actionOf(rollback, r.args.Test)
	for _, wave := range slices.Backward(change.waves) {
		if ids := slices.DeleteFunc(slices.Clone(wave), func(id string) bool { return !change.turns[id].Started }); len(ids) > 0 {
			undo.waves = append(undo.waves, ids)
		}
	}
	undo.going, undo.may = ctx, func(context.Context, int) (bool, error) {
		brokeOne := slices.ContainsFunc(undo.failed, func(id string) bool { return change.turns[id].Failure == "" })
		return !brokeOne && !r.controls().NoRollback, nil
	}
	return r.runPass(ctx, undo)
}

func (r *rollout) conclude(change, undo *pass) (state.Outcome, error) {
	var succeeded, failed, skipped, rolledBack, stuck, lines []string
	returns := value.NewDict()
	for _, id := range r.targets {
		t, taken := change.turns[id]
		switch {
		case !taken:
			skipped = append(skipped, id)
		case t.Failure != "":
			failed, lines = append(failed, id), append(lines, id+" failed in "+t.Failure)
		default:
			succeeded = append(succeeded, id)
		}
		if e, ended := r.endingOf(forward+string(StageChange)+"/"+id, id); ended {
			returns.Put(id, returnOf(e))
		}
		switch back, taken := undo.turns[id]; {
		case taken && back.Failure == "":
			rolledBack = append(rolledBack, id)
		case taken:
			stuck, lines = append(stuck, id), append(lines, id+" failed its rollback in "+back.Failure)
		case t.Started:
			stuck = append(stuck, id)
		}
	}
	o := state.Outcome{Changes: value.NewDict("succeeded", succeeded, "failed", failed, "skipped", skipped, "rolled_back", rolledBack, "waves", r.waves, "ret", returns)}
	if warnings := r.wires.warnings(); len(warnings) > 0 {
		o.Extra = value.NewDict("warnings", warnings)
	}
	counts := fmt.Sprintf("%d succeeded, %d failed, %d skipped", len(succeeded), len(failed), len(skipped))
	if r.stopped() == "" {
		o.Comment = strings.Join(append([]string{fmt.Sprintf("The rollout ended after %s: %s.", plural(len(r.waves), "wave"), counts)}, lines...), "\n")
		return o, nil
	}
	summary := fmt.Sprintf("The rollout stopped: %s. %s, %d rolled back.%s", r.stopped(), counts, len(rolledBack), sentence("Not rolled back:", stuck))
	return o, errors.New(strings.Join(append([]string{summary}, lines...), "\n"))
}
