package beacons

import (
	"context"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
)

// Foreign makes a beacon of a user's own. It gets its settings as they were written, less those that the loop acts on.
func Foreign(name, doc string, validate func(context.Context, any) error, watch func(context.Context, *Run, any) error) *module.Function {
	return module.Foreign(module.Beacon, name, doc, module.Signature{}, func(ctx context.Context, env any, _ module.Args) (any, error) {
		settings := withoutLoopOptions(value.Clone(env.(*definition).written))
		return watchFunc(func(ctx context.Context, r *Run) error {
			r.OnChangeOnly = false // in Salt that is up to each beacon
			return watch(ctx, r, settings)
		}), validate(ctx, settings)
	})
}

func withoutLoopOptions(settings any) any {
	emptied := func(item any) bool {
		fields := item.(*value.Dict) // define has checked that
		for _, key := range []string{Switch, "interval", "disable_during_state_run"} {
			fields.Delete(key)
		}
		return fields.Len() == 0
	}
	if items, isList := value.Items(settings); isList {
		return value.NewList(slices.DeleteFunc(items, emptied)...)
	}
	emptied(settings)
	return settings
}
