package compile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"natron/internal/module"
	"natron/internal/target"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/top"
)

// Settings are the options that compiling and running states depend on.
type Settings struct {
	Top                string       `arg:"state_top" default:"top.sls" doc:"the top file's path in each environment"`
	TopEnv             string       `arg:"state_top_saltenv" doc:"read only this environment's top file"`
	Strategy           top.Strategy `arg:"top_file_merging_strategy" default:"merge" doc:"merge, same or merge_all"`
	EnvOrder           []string     `arg:"env_order" doc:"the environments whose top files are read, in order"`
	DefaultTop         string       `arg:"default_top" default:"base" doc:"under same, the top file of environments that have none"`
	AutoOrder          bool         `arg:"state_auto_order" default:"true" doc:"run states in the order written"`
	DisabledRequisites []string     `arg:"disabled_requisites" doc:"requisites to pass over"`
	Failhard           bool         `arg:"failhard" doc:"end a run at its first failure"`
	Events             bool         `arg:"state_events" doc:"send an event after each state"`
	Renderer           string       `arg:"renderer" doc:"the pipe of files that have no #! line"`
	// Options holds the other options, from which targets take their nodegroups.
	Options *value.Dict `arg:",rest"`
}

// SettingsOf reads the settings from a master's or a minion's options.
func SettingsOf(options *value.Dict) (Settings, error) {
	var s Settings
	if err := module.Bind(&s, options); err != nil {
		return s, fmt.Errorf("the option %w", err)
	}
	return s, nil
}

// Envs lists the environments whose top files count, in order.
func (c *Compiler) Envs(ctx context.Context) ([]string, error) {
	served, err := c.Files.Envs(ctx)
	if err != nil {
		return nil, err
	}
	if order := c.Settings.EnvOrder; len(order) > 0 {
		return slices.DeleteFunc(slices.Clone(order), func(env string) bool { return !slices.Contains(served, env) }), nil
	}
	others := slices.DeleteFunc(slices.Clone(served), func(env string) bool { return env == "base" })
	return append([]string{"base"}, others...), nil
}

// Top returns what the top files give this minion. With env set, only that environment counts.
func (c *Compiler) Top(ctx context.Context, env string) ([]top.Match, error) {
	o := top.Options{Path: c.Settings.Top, Strategy: c.Settings.Strategy, DefaultTop: c.Settings.DefaultTop}
	var err error
	if only := cmp.Or(env, c.Settings.TopEnv); only != "" {
		o.Envs = []string{only}
	} else if o.Envs, err = c.Envs(ctx); err != nil {
		return nil, err
	}
	entries, err := c.Load(ctx, o)
	if err != nil {
		return nil, err
	}
	minion := target.Minion{ID: c.view.Config.ID}
	if minion.Grains, err = c.view.Grains(); err != nil {
		return nil, err
	}
	if minion.Pillar, err = c.view.Pillar(ctx); err != nil {
		return nil, err
	}
	noted := host.Part[top.Noted](c.view.Machine)
	return top.Select(entries, env, top.Matcher(minion, target.OptionsFrom(c.Settings.Options), c.view.Log, noted))
}
