package schedule

import (
	"context"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/entries"
	"natron/sls/state"
)

// States lists the states.
var States = module.New(table.Option,
	state.Func("present", present, "Make sure that a job is scheduled with these settings.").Ignoring("offline"),
	state.Func("absent", absent, "Make sure that a job is not scheduled.").Ignoring("offline"),
	state.Func("enabled", turned(true, "enable_job"), "Make sure that a scheduled job is on.").Ignoring("offline"),
	state.Func("disabled", turned(false, "disable_job"), "Make sure that a scheduled job is off.").Ignoring("offline"),
)

type stateArgs struct {
	jobName
	Persist bool `arg:"persist" default:"true" doc:"also write minion.d/_schedule.conf"`
}

// current returns nil for a job that there is not.
func (a stateArgs) current(ctx context.Context, v *host.View) (*value.Dict, error) {
	all, err := table.Ask(ctx, v, "list", value.NewDict("show_all", true, "return_yaml", false))
	return all.Dict(a.Name), err
}

func (a stateArgs) named() *value.Dict { return value.NewDict("name", a.Name, "persist", a.Persist) }

type presentArgs struct {
	stateArgs
	Settings *value.Dict `arg:",rest" doc:"function, job_args, job_kwargs, seconds, cron, when and the other settings of a job"`
}

func present(ctx context.Context, v *host.View, a presentArgs) (state.Plan, error) {
	args := a.named().Update(a.Settings)
	current, err := a.current(ctx, v)
	if err != nil {
		return state.Plan{}, err
	} else if current == nil {
		return table.Plan(ctx, v, "add", args, "added", value.NewDict(a.Name, "added"))
	}
	wanted, err := table.Ask(ctx, v, "build_schedule_item", args)
	if err != nil || value.Equal(wanted, current) {
		return state.Unchanged("Job %s has these settings", a.Name), err
	}
	return table.Plan(ctx, v, "modify", args, "modified", value.NewDict(a.Name, value.NewDict("old", current, "new", wanted)))
}

func absent(ctx context.Context, v *host.View, a stateArgs) (state.Plan, error) {
	if current, err := a.current(ctx, v); err != nil || current == nil {
		return state.Unchanged("Job %s is not scheduled", a.Name), err
	}
	return table.Plan(ctx, v, "delete", a.named(), "removed", value.NewDict(a.Name, "removed"))
}

func turned(on bool, function string) func(context.Context, *host.View, stateArgs) (state.Plan, error) {
	return func(ctx context.Context, v *host.View, a stateArgs) (state.Plan, error) {
		word := entries.Switched(on)
		switch current, err := a.current(ctx, v); {
		case err != nil || current == nil:
			return state.Unchanged("Job %s is not scheduled", a.Name), err
		case isOn(current) == on:
			return state.Unchanged("Job %s is %s", a.Name, word), nil
		}
		return table.Plan(ctx, v, function, a.named(), word, value.NewDict(a.Name, word))
	}
}
