package steps

import (
	"context"
	"errors"
	"os/exec"

	"natron/internal/module"
	"natron/minion/host"
	"natron/sls/state"
)

// State makes a state that needs something which an earlier state may provide: a program, an account, a server.
// If planning fails for the lack of that, a preview says so and passes, and a real run fails.
func State[A any](name string, plan func(context.Context, *host.View, A) (state.Plan, error), doc string) *module.Function {
	return state.Func(name, func(ctx context.Context, v *host.View, a A) (state.Plan, error) {
		p, err := plan(ctx, v, a)
		if _, lacking := errors.AsType[Lacking](err); !lacking && !errors.Is(err, exec.ErrNotFound) {
			return p, err
		}
		return state.Plan{
			Comment: "This would be done if an earlier state provides what it needs: " + err.Error(),
			Apply:   func(context.Context, *host.Host) (state.Outcome, error) { return state.Outcome{}, err },
		}, nil
	}, doc)
}

// Lacking marks an error of planning for [State]. That of a program which is not installed needs no mark.
type Lacking struct{ Err error }

func (l Lacking) Error() string { return l.Err.Error() }
func (l Lacking) Unwrap() error { return l.Err }

// User finds an account for a state made by [State].
func User(ctx context.Context, v *host.View, name string) (host.User, error) {
	u, err := v.User(ctx, name)
	if errors.Is(err, host.ErrNotFound) {
		err = Lacking{err}
	}
	return u, err
}

// Carry applies a plan for an execution function that does what a state does. Err is the error of planning.
func Carry(ctx context.Context, h *host.Host, plan state.Plan, err error) (state.Outcome, error) {
	if err != nil || plan.Apply == nil {
		return state.Outcome{Comment: plan.Comment}, err
	}
	return plan.Apply(ctx, h)
}

// Option reads a setting from the minion's options, its grains or its pillar. It is "" if none has it.
func Option(ctx context.Context, v *host.View, key string) (any, error) {
	result, err := v.Call(ctx, "config.option", module.Positional(key))
	return result.Value, err
}
