package cli

import (
	"context"
	"fmt"

	"natron/beacons"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/schedule"
	"natron/internal/value"
	schedules "natron/minion/modules/schedule"
	"natron/sls/check"
)

// entryChecker judges one entry of the beacons or the schedule of a master or a minion.
type entryChecker func(role, name string, all *value.Dict) (warnings []string, err error)

// checkEntries checks an option in each config, and in the pillar of the minion that files are rendered for.
func checkEntries(ctx context.Context, site *check.Site, option string, judge entryChecker) {
	each := func(role string, options *value.Dict, place func(err error, path ...any) error) {
		all := options.Dict(option)
		if all == nil && value.Truth(options.Get(option)) {
			site.Report(check.Error, place(fmt.Errorf("'%s' must be a mapping from names to settings", option)))
		}
		for _, name := range all.Keys() {
			warnings, err := judge(role, name, all)
			if err != nil {
				site.Report(check.Error, place(fmt.Errorf("%s, '%s': %w", option, name, err), name))
			}
			for _, warning := range warnings {
				site.Report(check.Warning, place(fmt.Errorf("%s, '%s': %s", option, name, warning), name))
			}
		}
	}
	for _, cfg := range site.Configs {
		each(cfg.Role, cfg.Options, func(err error, path ...any) error { return cfg.ErrorAt(err, option, path...) })
	}
	pillar, _ := site.View.Pillar(ctx) // that it does not compile is reported elsewhere
	each(config.Minion, pillar, func(err error, _ ...any) error {
		return fmt.Errorf("in the pillar of %s: %w", site.View.Config.ID, err)
	})
}

func checkBeacons(ctx context.Context, site *check.Site) {
	checkEntries(ctx, site, beacons.Option, func(_, name string, all *value.Dict) ([]string, error) {
		if name == beacons.Switch {
			return nil, nil
		}
		return beacons.Check(ctx, site.Functions, name, all.Get(name))
	})
}

func checkSchedule(ctx context.Context, site *check.Site) {
	checkEntries(ctx, site, schedule.Option, func(role, name string, all *value.Dict) (warnings []string, err error) {
		if schedule.IsSetting(name) || schedule.IsInternal(name) {
			return nil, nil
		}
		job, err := schedule.Parse(name, all, schedules.Whens(site.View.Machine))
		if err != nil {
			return nil, err
		}
		for _, key := range job.Unknown.Keys() {
			warnings = append(warnings, fmt.Sprintf("'%s' is not a setting of a job, and was ignored", key))
		}
		if role == config.Minion {
			_, err = site.Functions.Lookup(module.Execution, job.Function)
		}
		return warnings, err
	})
}
