package orchestrate

import (
	"context"
	"errors"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/minion/host"
	"natron/sls/state"
)

// Masterless lists what a minion has of orchestration: a state run whose salt.state steps apply to the minion itself.
// It is not stored, and does not go on after a crash.
func Masterless() []module.Module {
	return []module.Module{
		module.New("state", module.Func("orchestrate", orchestrateHere, "Run an orchestration on a masterless minion. Its salt.state steps apply to that minion.",
			"salt-call --local state.orchestrate orch.web").Output("highstate")),
		module.New("salt", sending(state.Func("state", planStateHere, "Apply states on this masterless minion, whatever the target."))),
	}
}

var errNotMasterless = errors.New("on a minion this works only without a master; otherwise use salt-run state.orchestrate on the master")

type hereArgs struct {
	Mods    any         `arg:"mods,required" doc:"SLS names or globs"`
	SaltEnv string      `arg:"saltenv" doc:"the environment of the files"`
	Rest    *value.Dict `arg:",rest"`
}

func orchestrateHere(ctx context.Context, h *host.Host, a hereArgs) (module.Result, error) {
	if h.Master != nil {
		return module.Result{}, errNotMasterless
	}
	result, err := h.Call(ctx, "state.sls", module.Args{Named: a.Rest.Set("mods", a.Mods).Set("saltenv", a.SaltEnv)})
	retcode := min(result.Retcode, 1)
	return module.Result{Value: value.NewDict("data", value.NewDict(h.Config.ID, result.Value), "outputter", "highstate", "retcode", retcode), Retcode: retcode}, err
}

func planStateHere(_ context.Context, v *host.View, a stateArgs) (state.Plan, error) {
	switch {
	case v.Master != nil:
		return state.Plan{}, errNotMasterless
	case !a.given():
		return state.Plan{}, errNoStates
	}
	apply := func(ctx context.Context, test *bool) (state.Outcome, error) {
		act, id := a.action(test, false), v.Config.ID
		result, err := v.Call(ctx, act.fun, act.args)
		if err != nil {
			return state.Outcome{}, err
		}
		t := newTally([]string{id}, a.AllowFail)
		e := jobs.Ending{Minion: id, Fate: jobs.Returned, Return: result.Value, Retcode: result.Retcode}
		t.add(e, act.failure(e), slices.Contains(a.FailMinions, id))
		return concludeStates(t, a)
	}
	return state.Plan{
		Apply:    func(ctx context.Context, _ *host.Host) (state.Outcome, error) { return apply(ctx, a.Test) },
		Rehearse: func(ctx context.Context) (state.Outcome, error) { return apply(ctx, new(true)) },
	}, nil
}
