package beacons

import (
	"context"

	"natron/beacons"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/entries"
	"natron/sls/state"
)

// States lists the states.
var States = module.New("beacon",
	state.Func("present", present, "Make sure that a beacon runs with these settings."),
	state.Func("absent", absent, "Make sure that a beacon is not configured."),
	state.Func("enabled", turned(true, "enable_beacon"), "Make sure that a configured beacon is on."),
	state.Func("disabled", turned(false, "disable_beacon"), "Make sure that a configured beacon is off."),
)

type stateArgs struct {
	Name string `arg:"name,required" doc:"the beacon"`
	Save bool   `arg:"save" doc:"also write minion.d/beacons.conf, so that it outlasts a restart"`
}

func (a stateArgs) current(ctx context.Context, v *host.View) (settings any, found bool, err error) {
	all, err := table.Ask(ctx, v, "list", value.NewDict("return_yaml", false))
	settings, found = all.Lookup(a.Name)
	return settings, found, err
}

func (a stateArgs) named() *value.Dict { return value.NewDict("name", a.Name, "save", a.Save) }

// settled is the plan when the running minion is right, which the saved file may not be.
func (a stateArgs) settled(ctx context.Context, v *host.View, comment string) (state.Plan, error) {
	plan := state.Unchanged("Beacon %s %s", a.Name, comment)
	if !a.Save {
		return plan, nil
	}
	own, err := table.Ask(ctx, v, "list", value.NewDict("return_yaml", false, "include_pillar", false))
	if err != nil {
		return plan, err
	}
	saved, err := table.Saved(v)
	if err != nil || value.Equal(saved.Get(a.Name), own.Get(a.Name)) {
		return plan, err
	}
	plan.Comment += ", and would be saved"
	plan.Apply = func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		if _, err := table.Ask(ctx, h.View, "save", nil); err != nil {
			return state.Outcome{}, err
		}
		return state.Changed("Beacon %s saved", a.Name).With(a.Name, "saved"), nil
	}
	return plan, nil
}

type presentArgs struct {
	stateArgs
	Enable   *bool       `arg:"enable" doc:"another spelling of the setting 'enabled'"`
	Settings *value.Dict `arg:",rest" doc:"the beacon's settings"`
}

func present(ctx context.Context, v *host.View, a presentArgs) (state.Plan, error) {
	if a.Enable != nil && !*a.Enable {
		a.Settings.Put(beacons.Switch, false)
	}
	wanted := value.NewList()
	for key, setting := range a.Settings.All() {
		wanted.Append(value.NewDict(key, setting))
	}
	switch current, found, err := a.current(ctx, v); {
	case err != nil:
		return state.Plan{}, err
	case !found:
		return table.Plan(ctx, v, "add", a.named().Set("beacon_data", wanted), "added", value.NewDict(a.Name, "added"))
	case current == nil || !value.Equal(inEffect(current), inEffect(wanted)):
		return table.Plan(ctx, v, "modify", a.named().Set("beacon_data", wanted), "modified", difference(current, wanted))
	}
	return a.settled(ctx, v, "has these settings")
}

func inEffect(settings any) *value.Dict {
	return joined(beacons.Switched(settings, beacons.IsOn(settings)))
}

func absent(ctx context.Context, v *host.View, a stateArgs) (state.Plan, error) {
	_, found, err := a.current(ctx, v)
	if err != nil {
		return state.Plan{}, err
	} else if !found {
		return a.settled(ctx, v, "is not configured")
	}
	return table.Plan(ctx, v, "delete", a.named(), "removed", value.NewDict(a.Name, "removed"))
}

func turned(on bool, function string) func(context.Context, *host.View, stateArgs) (state.Plan, error) {
	return func(ctx context.Context, v *host.View, a stateArgs) (state.Plan, error) {
		switch current, found, err := a.current(ctx, v); {
		case err != nil || !found:
			return state.Unchanged("Beacon %s is not configured", a.Name), err
		case beacons.IsOn(current) == on:
			return a.settled(ctx, v, "is "+entries.Switched(on))
		}
		return table.Plan(ctx, v, function, a.named(), entries.Switched(on), value.NewDict(a.Name, entries.Switched(on)))
	}
}
