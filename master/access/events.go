package access

import (
	"context"
	"slices"
	"strings"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
)

// anyFunction is no function's name, so only a pattern that is meant for all of them matches it.
const anyFunction = "?.?"

// View decides which events one grant shows.
type View struct {
	Grant Grant
	Fleet Fleet
	// Job finds a stored job.
	Job func(ctx context.Context, jid string) (jobs.Record, error)
}

func (v View) mayCall(kind module.Kind, fun string) bool {
	return slices.ContainsFunc(v.Grant, func(p permit) bool { return p.covers(kind, fun, module.Args{}) })
}

// ShowsAll reports whether the grant covers the runner state.event, which would print the whole log.
func (v View) ShowsAll() bool { return v.mayCall(module.Runner, "state.event") }

// Shows reports whether the user could have caused an event, or could ask for what it tells.
func (v View) Shows(ctx context.Context, e bus.Event) bool {
	under := func(prefix string) bool { return strings.HasPrefix(e.Tag, prefix) }
	if jid, minion, isJob := jobOf(e); isJob {
		return v.mayCall(module.Runner, "jobs.list_job") || v.showsJob(ctx, jid, minion)
	}
	switch {
	case e.From.Minion() != "":
		return v.Grant.AllowJobs(v.Fleet)(ctx, jobs.Request{Fun: anyFunction}, []string{e.From.Minion()}) == nil
	case under("salt/run/"):
		return v.showsCall(module.Runner, strings.TrimPrefix(e.Data.Text("fun"), "runner."), e.Data.Get("fun_args"))
	case under("salt/wheel/"):
		return v.showsCall(module.Wheel, strings.TrimPrefix(e.Data.Text("fun"), "wheel."), e.Data.Get("fun_args"))
	case under("natron/rollout/"), under("natron/orchestration/"):
		return v.mayCall(module.Runner, "rollout.status")
	case under("natron/reactor/"):
		return v.mayCall(module.Runner, "reactor.dead")
	case (e.Tag == "salt/key" || e.Tag == "salt/auth") && v.mayCall(module.Wheel, "key.list_all"):
		return true
	}
	return slices.ContainsFunc(v.Grant, func(p permit) bool {
		return p.minions == nil && p.covers(module.Execution, anyFunction, module.Args{})
	})
}

// jobOf gives no minion for an event about the whole job.
func jobOf(e bus.Event) (jid, minion string, isJob bool) {
	jid, rest, _ := strings.Cut(strings.TrimPrefix(e.Tag, "salt/job/"), "/")
	_, err := bus.ParseJID(jid)
	if id, isReturn := strings.CutPrefix(rest, "ret/"); isReturn {
		return jid, id, true
	}
	return jid, e.From.Minion(), err == nil
}

func (v View) showsJob(ctx context.Context, jid, minion string) bool {
	job, err := v.Job(ctx, jid)
	if err != nil {
		return false
	}
	if minion != "" {
		job.IDs = []string{minion}
	}
	req := jobs.Request{Fun: job.Load.Get("fun"), Arg: value.NewList(value.OneOrMany(job.Load.Get("arg"))...)}
	return v.Grant.AllowJobs(v.Fleet)(ctx, req, job.IDs) == nil
}

func (v View) showsCall(kind module.Kind, fun string, recorded any) bool {
	args := module.Args{Positional: value.OneOrMany(recorded)}
	if last := len(args.Positional) - 1; last >= 0 {
		if named, ok := args.Positional[last].(*value.Dict); ok {
			args = module.Args{Positional: args.Positional[:last], Named: named}
		}
	}
	return v.Grant.AllowCall(kind, fun, args) == nil
}
