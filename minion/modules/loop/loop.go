// Package loop has the states that call an execution function until its result is as wanted.
package loop

import (
	"context"
	"fmt"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/minion/host"
	"natron/minion/modules/internal/retry"
	"natron/sls/render"
	"natron/sls/state"
)

// Module lists what package loop offers.
var Module = module.New("loop",
	state.Func("until", until, "Call a function until a condition on its result holds.").Lenient(false),
	state.Func("until_no_eval", untilExpected, "Call a function until its result compares as wanted with a value.").Lenient(false),
)

type waiting struct {
	Name    string        `arg:"name,required" doc:"the execution function"`
	Period  time.Duration `arg:"period" default:"1" doc:"seconds between calls"`
	Timeout time.Duration `arg:"timeout" default:"60" doc:"seconds to keep trying"`
}

type test func(ctx context.Context, v *host.View, result any) (bool, error)

func (w waiting) plan(v *host.View, args module.Args, delay time.Duration, passes test) (state.Plan, error) {
	_, err := v.Functions.Lookup(module.Execution, w.Name)
	return state.Plan{Comment: "Would wait for " + w.Name, Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		if err := work.Sleep(ctx, delay); err != nil {
			return state.Outcome{}, err
		}
		calls := 0
		passed, err := retry.Until(ctx, w.Timeout, w.Period, func() (bool, error) {
			calls++
			result, err := h.Call(ctx, w.Name, args)
			if err != nil {
				return false, err
			}
			return passes(ctx, h.View, result.Value)
		})
		if err == nil && !passed {
			err = fmt.Errorf("%s did not give the wanted result in %d calls", w.Name, calls)
		}
		if err != nil {
			return state.Outcome{}, err
		}
		return state.Outcome{Comment: fmt.Sprintf("%s gave the wanted result at call %d", w.Name, calls)}, nil
	}}, err
}

// holds evaluates a Jinja expression, which for comparisons and indexing reads as Python does.
func holds(ctx context.Context, v *host.View, expr string, vars *value.Dict) (bool, error) {
	text, err := render.Text(ctx, v, "jinja", render.Source{Name: "the condition", Text: "{% if " + expr + " %}1{% endif %}", Vars: vars})
	return text != "", err
}

type untilArgs struct {
	waiting
	Args      []any       `arg:"m_args" doc:"the function's positional arguments"`
	Named     *value.Dict `arg:"m_kwargs" doc:"its keywords"`
	Condition string      `arg:"condition,required" doc:"a Jinja expression in which m_ret is the result"`
}

func until(_ context.Context, v *host.View, a untilArgs) (state.Plan, error) {
	return a.plan(v, module.Args{Positional: a.Args, Named: a.Named}, 0, func(ctx context.Context, v *host.View, result any) (bool, error) {
		return holds(ctx, v, a.Condition, value.NewDict("m_ret", result))
	})
}

type expectedArgs struct {
	waiting
	Expected any           `arg:"expected,required" doc:"what to compare the result with"`
	Operator string        `arg:"compare_operator" default:"eq" doc:"eq, ne, lt, le, gt, ge, contains, or an execution function of the two values"`
	Delay    time.Duration `arg:"init_wait" doc:"seconds before the first call"`
	Args     []any         `arg:"args" doc:"the function's positional arguments"`
	Named    *value.Dict   `arg:"kwargs" doc:"its keywords"`
}

func untilExpected(_ context.Context, v *host.View, a expectedArgs) (state.Plan, error) {
	expr := map[string]string{
		"eq": "a == b", "ne": "a != b", "lt": "a < b", "le": "a <= b", "gt": "a > b", "ge": "a >= b", "contains": "b in a",
	}[strings.Trim(a.Operator, "_")]
	if expr == "" && v.Functions.Find(module.Execution, a.Operator) == nil {
		return state.Plan{}, fmt.Errorf("natron does not support the compare_operator '%s'", a.Operator)
	}
	return a.plan(v, module.Args{Positional: a.Args, Named: a.Named}, a.Delay, func(ctx context.Context, v *host.View, result any) (bool, error) {
		if expr != "" {
			return holds(ctx, v, expr, value.NewDict("a", result, "b", a.Expected))
		}
		verdict, err := v.Call(ctx, a.Operator, module.Positional(result, a.Expected))
		return value.Truth(verdict.Value), err
	})
}
