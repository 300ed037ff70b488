package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/minion/host"
	"natron/sls/state"
)

// Module lists the salt.* states. They are strict about arguments: a misspelt batch must not release to everyone.
var Module = module.New("salt",
	sending(state.Func("state", planState, "Apply states on minions.")),
	sending(state.Func("function", planFunction, "Run an execution function on minions.")),
	sending(state.Func("rollout", planRollout, "Change minions wave by wave, with health gates, approvals and rollback.")),
	state.Func("approval", planApproval, "Wait until an operator runs rollout.approve.").Lenient(false),
	state.Func("runner", planRunner, "Call a runner on the master.").Ignoring("full_return"),
	state.Func("wheel", planWheel, "Call a wheel function on the master."),
	state.Func("parallel_runners", planParallel, "Call several runners at the same time."),
	state.Func("wait_for_event", planWait, "Wait for an event from each of some minions, counting from the start of the step before.").Lenient(false),
)

func sending(f *module.Function) *module.Function {
	return f.Lenient(false).Refusing("ssh", "roster").Ignoring("orchestration_jid")
}

// ToleranceArgs say how much of a state run may go wrong.
type ToleranceArgs struct {
	Test      *bool  `arg:"test" doc:"have the minions only show what would change"`
	Expect    bool   `arg:"expect_minions" default:"true" doc:"fail if no minion matches, and count one that is not connected as failed"`
	AllowFail Amount `arg:"allow_fail" doc:"how many minions may fail: a number, or a share that is rounded down"`
}

type stateArgs struct {
	TargetArgs
	StateArgs
	ToleranceArgs
	BatchArgs
}

// testing says what the minions get as test. As in Salt, a step's own False beats the orchestration's True.
func (s *step) testing(own *bool) *bool {
	if trial := s.rehearsal && !s.session.Engine.Test; trial || s.rehearsal && own == nil {
		return new(true)
	}
	return own
}

func planState(_ context.Context, _ *host.View, a stateArgs) (state.Plan, error) {
	if !a.given() {
		return state.Plan{}, errNoStates
	}
	return rehearsedPlanOf(func(ctx context.Context, s *step) (state.Outcome, error) {
		act := a.action(s.testing(a.Test), s.reacting())
		t, err := s.spread(ctx, spread{
			TargetArgs: a.TargetArgs, BatchArgs: a.BatchArgs, kind: "state", action: act, expect: a.Expect, allowFail: a.AllowFail,
			judge: func(_ context.Context, e jobs.Ending) (string, bool) { return act.failure(e), true },
		})
		if err != nil {
			return state.Outcome{}, err
		}
		return concludeStates(t, a)
	}), nil
}

// concludeStates words its comments as Salt does, since people's scripts look for minions in them.
func concludeStates(t *tally, a stateArgs) (state.Outcome, error) {
	o, returns := t.outcome(), value.NewDict()
	var unchanged []string
	for _, id := range t.targets {
		if e, ended := t.endings[id]; t.failures[id] != "" || changedAnything(e.Return) {
			returns.Put(id, returnOf(e))
		} else if ended {
			unchanged = append(unchanged, id)
		}
	}
	if returns.Len() > 0 {
		o.Changes = value.NewDict("out", "highstate", "ret", returns)
	}
	switch {
	case len(t.targets) == 0 && a.Expect:
		return o, errors.New("No minions returned") //nolint:staticcheck // Salt's words
	case t.tooMany():
		return o, errors.New("Run failed on minions: " + strings.Join(t.counted, ", ") + t.remarks("."))
	case len(t.skipped()) > 0:
		return o, errors.New("The run was aborted." + t.remarks(""))
	}
	o.Comment = "States ran successfully." + sentence("Updating", returns.Keys()) + sentence("No changes made to", unchanged) + t.remarks("")
	if a.Test != nil && *a.Test && returns.Len() > 0 {
		o.Extra.Put("result", nil)
	}
	return o, nil
}

func sentence(opening string, ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	return " " + opening + " " + strings.Join(ids, ", ") + "."
}

// remarks accounts for the minions that a step's changes leave out or cannot explain. If there are any, it begins
// with stop.
func (t *tally) remarks(stop string) string {
	var lost []string
	for _, id := range t.targets {
		if unknown(t.endings[id]) {
			lost = append(lost, id)
		}
	}
	text := sentence("The outcome is unknown on", lost) + sentence("Not connected, and passed over:", t.absent) + sentence("Not started on", t.skipped())
	if text == "" {
		return ""
	}
	return stop + text
}

type functionArgs struct {
	TargetArgs
	CallArgs
	BatchArgs
	Expect       bool   `arg:"expect_minions" doc:"count a minion that is not connected as failed"`
	FailFunction string `arg:"fail_function" doc:"an execution function, called on the master with each return; the minion has failed unless it gives a true value"`
}

func planFunction(_ context.Context, v *host.View, a functionArgs) (state.Plan, error) {
	if a.FailFunction != "" {
		if _, err := v.Functions.Lookup(module.Execution, a.FailFunction); err != nil {
			return state.Plan{}, fmt.Errorf("fail_function: %w", err)
		}
	}
	preview := fmt.Sprintf("Function %s would be executed on target %s", a.Name, value.Str(a.Target))
	return planOf(preview, func(ctx context.Context, s *step) (state.Outcome, error) {
		act := s.functionAction(a.Name, a.CallArgs)
		t, err := s.spread(ctx, spread{
			TargetArgs: a.TargetArgs, BatchArgs: a.BatchArgs, kind: "function", action: act, expect: a.Expect,
			judge: func(ctx context.Context, e jobs.Ending) (string, bool) {
				if failure := act.failure(e); failure != "" || a.FailFunction == "" {
					// As in Salt, fail_minions does not excuse an exit status.
					return failure, e.Fate != jobs.Returned || e.Interrupted || !e.Failed()
				}
				return askFailFunction(ctx, v, a.FailFunction, e.Return), true
			},
		})
		if err != nil {
			return state.Outcome{}, err
		}
		return concludeFunction(t, a.Name)
	}), nil
}

func askFailFunction(ctx context.Context, v *host.View, fun string, returned any) string {
	verdict, err := v.Call(ctx, fun, module.Positional(value.Clone(returned)))
	switch {
	case err != nil:
		return brief(err.Error())
	case !value.Truth(verdict.Value):
		return fun + " did not accept its return"
	}
	return ""
}

func concludeFunction(t *tally, fun string) (state.Outcome, error) {
	o, returns := t.outcome(), value.NewDict()
	for _, id := range t.targets {
		if e, ended := t.endings[id]; ended {
			returns.Put(id, returnOf(e))
		}
	}
	if returns.Len() > 0 {
		o.Changes = value.NewDict("ret", returns)
	}
	ran := sentence("Function "+fun+" ran on", returns.Keys()) + t.remarks("")
	switch {
	case t.tooMany():
		return o, errors.New("Running function " + fun + " failed on minions: " + strings.Join(t.counted, ", ") + ran)
	case len(t.skipped()) > 0:
		return o, errors.New("The run was aborted." + ran)
	case returns.Len() == 0:
		return o, errors.New("No minions responded" + t.remarks("."))
	}
	o.Comment = "Function ran successfully." + ran
	return o, nil
}
