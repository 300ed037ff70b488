package compile

import (
	"cmp"
	"context"
	"slices"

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
	LockEnv            bool         `arg:"lock_saltenv" doc:"refuse any saltenv but the configured one"`
}

// MasterOptionsVerb is the request by which a minion asks its master for [MasterOptions].
const MasterOptionsVerb = "master_opts"

// MasterOptions picks those of a master's options that, as in Salt, replace its minions' own in a state run.
func MasterOptions(options *value.Dict) *value.Dict {
	picked := value.NewDict()
	for _, key := range [...]string{
		"renderer", "failhard", "state_top", "state_top_saltenv", "nodegroups", "state_auto_order", "state_events",
		"top_file_merging_strategy", "env_order", "default_top",
		"jinja_env", "jinja_sls_env", "jinja_lstrip_blocks", "jinja_trim_blocks",
	} {
		// Either side may turn state_events on.
		if v, set := options.Lookup(key); set && (key != "state_events" || value.Truth(v)) {
			picked.Put(key, v)
		}
	}
	return picked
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
	return top.Select(entries, env, top.Matcher(minion, target.OptionsFrom(c.view.Config.Options), c.view.Log, noted))
}
