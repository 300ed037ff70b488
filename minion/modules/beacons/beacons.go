// Package beacons manages the beacons of the running minion.
package beacons

import (
	"context"
	"fmt"

	"natron/beacons"
	"natron/internal/diff"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/entries"
)

var table = entries.Table{Option: beacons.Option, File: "beacons.conf"}

// Module lists the execution functions.
var Module = module.New(beacons.Option,
	managing("list", list, "List the configured beacons.", "salt '*' beacons.list").Harmless(),
	managing("list_available", listAvailable, "List the beacons that can be configured.", "salt '*' beacons.list_available").Harmless(),
	managing("add", add, "Start a beacon.", `salt '*' beacons.add ps '[{"processes": {"nginx": "stopped"}}]'`),
	managing("modify", modify, "Replace a beacon's settings.", `salt '*' beacons.modify memusage '[{"percent": 90}]'`),
	managing("delete", remove, "Stop a beacon, and forget it.", "salt '*' beacons.delete ps"),
	managing("save", save, "Write the minion's own beacons to minion.d/beacons.conf.", "salt '*' beacons.save"),
	managing("reset", reset, "Stop and forget every beacon that is not from the pillar.", "salt '*' beacons.reset"),
	managing("enable", switchAll(true), "Turn beacons on.", "salt '*' beacons.enable"),
	managing("disable", switchAll(false), "Turn beacons off.", "salt '*' beacons.disable"),
	managing("enable_beacon", switchOne(true), "Turn one beacon on.", "salt '*' beacons.enable_beacon ps"),
	managing("disable_beacon", switchOne(false), "Turn one beacon off.", "salt '*' beacons.disable_beacon ps"),
)

func managing[A, R any](name string, fn func(context.Context, *host.Host, A) (R, error), doc, example string) *module.Function {
	return module.Func(name, fn, doc, example).DaemonOnly().Ignoring("timeout")
}

type formatArgs struct {
	YAML bool `arg:"return_yaml" default:"true" doc:"return YAML text"`
}

type listArgs struct {
	formatArgs
	Pillar bool `arg:"include_pillar" default:"true" doc:"list those from the pillar"`
	Own    bool `arg:"include_opts" default:"true" doc:"list those from the config and from commands"`
}

func list(ctx context.Context, h *host.Host, a listArgs) (any, error) {
	e, err := h.CurrentEntries(ctx, table.Option)
	if err != nil {
		return nil, err
	}
	return table.Show(e.List(a.Pillar, a.Own), a.YAML)
}

func listAvailable(_ context.Context, h *host.Host, a formatArgs) (any, error) {
	return table.Show(value.ListOf(beacons.Available(h.Functions)), a.YAML)
}

type mode struct {
	Test bool `arg:"test" doc:"only say whether it would work"`
	Save bool `arg:"save" doc:"also write minion.d/beacons.conf"`
}

func (m mode) edit(ctx context.Context, h *host.Host, edit entries.EditFunc) (*value.Dict, error) {
	return table.Edit(ctx, h, entries.Mode(m), edit)
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"the beacon"`
	mode
}

type dataArgs struct {
	Name string `arg:"name,required" doc:"the beacon, or any name if the settings have a beacon_module"`
	Data any    `arg:"beacon_data,required" doc:"its settings, a list of mappings"`
	mode
}

func (a dataArgs) put(ctx context.Context, h *host.Host, own *value.Dict) error {
	if _, err := beacons.Check(ctx, h.Functions, a.Name, beacons.Switched(a.Data, true)); err != nil {
		return fmt.Errorf("beacon %s is not valid: %w", a.Name, err)
	}
	own.Put(a.Name, a.Data)
	return nil
}

func add(ctx context.Context, h *host.Host, a dataArgs) (*value.Dict, error) {
	return a.edit(ctx, h, func(own, pillar *value.Dict) (*value.Dict, error) {
		if own.Has(a.Name) || pillar.Has(a.Name) {
			return entries.Done("Beacon %s is already configured.", a.Name), nil
		}
		return entries.Done("Added beacon: %s.", a.Name), a.put(ctx, h, own)
	})
}

func modify(ctx context.Context, h *host.Host, a dataArgs) (*value.Dict, error) {
	return a.edit(ctx, h, func(own, pillar *value.Dict) (*value.Dict, error) {
		if !own.Has(a.Name) && !pillar.Has(a.Name) {
			return entries.Done("Beacon %s is not configured.", a.Name), nil
		}
		current, err := entries.Own(own, pillar, a.Name)
		if err != nil || value.Equal(current, a.Data) {
			return entries.Done("Beacon %s has these settings already.", a.Name), err
		}
		return entries.Done("Modified beacon: %s.", a.Name).Set("changes", difference(current, a.Data)), a.put(ctx, h, own)
	})
}

func difference(before, after any) *value.Dict {
	lines := func(settings any) (text string) {
		for key, v := range joined(settings).All() {
			text += key + ":" + value.Str(v) + "\n"
		}
		return text
	}
	return value.NewDict("diff", diff.Unified(lines(before), lines(after)))
}

// joined is a beacon's settings as one dict, which is empty if they are malformed.
func joined(settings any) (fields *value.Dict) {
	_ = module.Convert(&fields, settings)
	return fields
}

func remove(ctx context.Context, h *host.Host, a nameArgs) (*value.Dict, error) {
	return a.edit(ctx, h, func(own, pillar *value.Dict) (answer *value.Dict, err error) {
		if pillar.Has(a.Name) {
			_, err = entries.Own(own, pillar, a.Name)
		}
		own.Delete(a.Name)
		return entries.Done("Deleted beacon: %s.", a.Name), err
	})
}

func save(ctx context.Context, h *host.Host, a mode) (*value.Dict, error) {
	path := h.Entries(table.Option).Path(table.File)
	return mode{a.Test, true}.edit(ctx, h, func(_, _ *value.Dict) (*value.Dict, error) {
		return entries.Done("Beacons saved to %s.", path), nil
	})
}

func reset(ctx context.Context, h *host.Host, a mode) (*value.Dict, error) {
	return a.edit(ctx, h, func(own, _ *value.Dict) (*value.Dict, error) {
		own.Clear()
		return entries.Done("Beacon configuration reset."), nil
	})
}

type switchArgs struct {
	Name string `arg:"name" doc:"only this beacon"`
	mode
}

func switchAll(on bool) func(context.Context, *host.Host, switchArgs) (*value.Dict, error) {
	return func(ctx context.Context, h *host.Host, a switchArgs) (*value.Dict, error) {
		if a.Name != "" {
			return switchOne(on)(ctx, h, nameArgs(a))
		}
		return a.edit(ctx, h, func(own, _ *value.Dict) (*value.Dict, error) {
			own.Put(beacons.Switch, on)
			return entries.Done("Beacons are %s.", entries.Switched(on)), nil
		})
	}
}

func switchOne(on bool) func(context.Context, *host.Host, nameArgs) (*value.Dict, error) {
	return func(ctx context.Context, h *host.Host, a nameArgs) (*value.Dict, error) {
		return a.edit(ctx, h, func(own, pillar *value.Dict) (*value.Dict, error) {
			settings, err := entries.Own(own, pillar, a.Name)
			own.Put(a.Name, beacons.Switched(settings, on))
			return entries.Done("Beacon %s is %s.", a.Name, entries.Switched(on)), err
		})
	}
}
