package state

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

const disabledGrain = "state_runs_disabled"

type runningArgs struct {
	Concurrent bool `arg:"concurrent" doc:"report none"`
}

func running(_ context.Context, h *host.Host, a runningArgs) ([]string, error) {
	if a.Concurrent {
		return nil, nil
	}
	return h.RunningStates(), nil
}

func clearCache(context.Context, *host.Host, module.NoArgs) ([]string, error) { return nil, nil }

func listDisabled(_ context.Context, h *host.Host, _ module.NoArgs) ([]string, error) {
	grains, err := h.SharedGrains()
	return value.Strings(grains.Get(disabledGrain)), err
}

// refuseDisabled fails if one of the SLS names is disabled, by itself or by "formula.*".
func (s *session) refuseDisabled(names ...string) error {
	for _, disabled := range s.engine.Disabled {
		folder, _, _ := strings.Cut(disabled, ".")
		for _, name := range names {
			if name == disabled || strings.Contains(disabled, ".*") && strings.HasPrefix(name, folder+".") {
				return fmt.Errorf("'%s' is disabled; to undo that, run state.enable '%s'", name, disabled)
			}
		}
	}
	return nil
}

type switchArgs struct {
	States []string `arg:"states,required,commas" doc:"SLS names, globs of state functions, or highstate"`
}

type switched struct {
	Done    bool   `value:"res"`
	Message string `value:"msg"`
}

func disable(ctx context.Context, h *host.Host, a switchArgs) (switched, error) {
	return setDisabled(ctx, h, a.States, a.States, "disabled")
}

func enable(ctx context.Context, h *host.Host, a switchArgs) (switched, error) {
	return setDisabled(ctx, h, a.States, nil, "enabled")
}

func setDisabled(ctx context.Context, h *host.Host, remove, add []string, now string) (switched, error) {
	disabled, err := listDisabled(ctx, h, module.NoArgs{})
	if err != nil {
		return switched{}, err
	}
	disabled = append(slices.DeleteFunc(disabled, func(name string) bool { return slices.Contains(remove, name) }), add...)
	_, err = h.Call(ctx, "grains.setval", module.Positional(disabledGrain, disabled))
	return switched{true, "Now " + now + ": " + strings.Join(remove, ", ")}, err
}
