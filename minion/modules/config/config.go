// Package config looks a setting up in the minion's options, then its grains, then its pillar.
package config

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lookup"
)

// Module lists what package config offers.
var Module = module.New("config",
	module.Func("get", get, "Return a value from the options, the grains, the pillar or the master's options, whichever has it first.", "salt '*' config.get nginx:port 80").Harmless(),
	module.Func("option", option, "As config.get, for a top-level key or a glob of them.", "salt '*' config.option master").Harmless(),
	module.Func("merge", merge, "Join the lists or dicts that the options and the pillar have under a key.", "salt '*' config.merge schedule").Harmless(),
	module.Func("dot_vals", dotVals, "Return the options whose names begin with a prefix and a dot.", "salt '*' config.dot_vals mysql").Harmless(),
	module.Func("items", items, "Return the minion's options.", "salt '*' config.items").Harmless(),
	module.Func("backup_mode", backupMode, "Return the given backup mode, or else the backup_mode option.", "salt '*' config.backup_mode").Harmless(),
	module.Func("manage_mode", manageMode, "Write a file mode with four digits.", "salt '*' config.manage_mode 644").Harmless(),
)

type source int

const (
	options source = iota
	grains
	pillar
	master
)

// read loads one source, so that a key found in the options costs no pillar.
func (s source) read(ctx context.Context, h *host.Host) (*value.Dict, error) {
	switch s {
	case options:
		return h.Config.Options, nil
	case grains:
		return h.Grains()
	case pillar:
		return h.Pillar(ctx)
	}
	data, err := h.Pillar(ctx)
	return data.Dict("master"), err
}

type omissions struct {
	Options bool `arg:"omit_opts" doc:"skip the minion's options"`
	Grains  bool `arg:"omit_grains" doc:"skip the grains"`
	Pillar  bool `arg:"omit_pillar" doc:"skip the pillar"`
	Master  bool `arg:"omit_master" doc:"skip the master's options, which pillar_opts puts in the pillar"`
}

func (o omissions) from(order ...source) []source {
	return slices.DeleteFunc(order, func(s source) bool { return [...]bool{o.Options, o.Grains, o.Pillar, o.Master}[s] })
}

// each passes what each source has to visit, until that returns false. Options are shared by all jobs, so what
// comes from them is a copy.
func each(ctx context.Context, h *host.Host, sources []source, find func(*value.Dict) (any, bool), visit func(any) bool) error {
	for _, s := range sources {
		data, err := s.read(ctx, h)
		if err != nil {
			return err
		}
		found, ok := find(data)
		if s == options {
			found = value.Clone(found)
		}
		if ok && !visit(found) {
			break
		}
	}
	return nil
}

func first(ctx context.Context, h *host.Host, o omissions, fallback any, find func(*value.Dict) (any, bool)) (any, error) {
	err := each(ctx, h, o.from(options, grains, pillar, master), find, func(found any) bool {
		fallback = found
		return false
	})
	return fallback, err
}

type getArgs struct {
	Key       lookup.Key      `arg:"key,required" doc:"a path such as nginx:port"`
	Default   module.Optional `arg:"default" doc:"what to return if it is missing; empty text unless given"`
	Delimiter string          `arg:"delimiter" default:":" doc:"what separates the steps of a key"`
	Merge     string          `arg:"merge" doc:"recurse or overwrite: merge all sources, the first winning"`
	omissions
}

func get(ctx context.Context, h *host.Host, a getArgs) (found any, err error) {
	if a.Merge == "" {
		found, err = first(ctx, h, a.omissions, a.Default.Or(""), func(data *value.Dict) (any, bool) { return a.Key.In(data, a.Delimiter) })
	} else {
		found, err = a.merged(ctx, h)
	}
	if text, ok := found.(string); ok && strings.HasPrefix(text, "sdb://") {
		return nil, fmt.Errorf("'%s' is an sdb:// address, which natron does not support", a.Key)
	}
	return found, err
}

func (a getArgs) merged(ctx context.Context, h *host.Host) (any, error) {
	// Only the top-level key that the path begins with is worth merging.
	start, _, _ := strings.Cut(value.Strings(value.Tuple(append(value.OneOrMany(a.Key.Given), "")))[0], a.Delimiter)
	strategy, all := "recurse", value.NewDict()
	if a.Merge == "overwrite" {
		strategy = a.Merge
	}
	var failure error
	err := each(ctx, h, a.from(master, pillar, grains, options), func(data *value.Dict) (any, bool) { return data.Lookup(start) }, func(found any) bool {
		failure = value.MergeBy(strategy, all, value.NewDict(start, found), value.Truth(h.Config.Options.Get("pillar_merge_lists")))
		return failure == nil
	})
	return a.Key.Or(all, a.Delimiter, a.Default.Or("")), errors.Join(err, failure)
}

type nameArgs struct {
	Name string `arg:"value,required" doc:"the key"`
}

func (a nameArgs) in(data *value.Dict) (any, bool) { return data.Lookup(a.Name) }

type optionArgs struct {
	nameArgs
	Default any `arg:"default" doc:"what to return if it is missing"`
	omissions
	OmitAll  bool `arg:"omit_all" doc:"skip every source"`
	Wildcard bool `arg:"wildcard" doc:"the key is a glob; return all that match, by name"`
}

func option(ctx context.Context, h *host.Host, a optionArgs) (any, error) {
	if a.OmitAll {
		a.omissions = omissions{true, true, true, true}
	}
	if !a.Wildcard {
		if a.Default == nil {
			a.Default = ""
		}
		return first(ctx, h, a.omissions, a.Default, a.in)
	}
	found, err := gather(ctx, h, a.from(master, pillar, grains, options), func(name string) bool { return pattern.Glob(a.Name, name) })
	if found.Len() == 0 && a.Default != nil {
		return a.Default, err
	}
	return found, err
}

// gather collects the wanted keys of each source. Later sources win.
func gather(ctx context.Context, h *host.Host, sources []source, wanted func(string) bool) (*value.Dict, error) {
	found := value.NewDict()
	for _, s := range sources {
		data, err := s.read(ctx, h)
		if err != nil {
			return nil, err
		}
		for name, v := range data.All() {
			if wanted(name) {
				found.Put(name, value.Clone(v))
			}
		}
	}
	return found, nil
}

type mergeArgs struct {
	nameArgs
	Default module.Optional `arg:"default" doc:"what to return if it is missing; empty text unless given"`
	omissions
}

func merge(ctx context.Context, h *host.Host, a mergeArgs) (any, error) {
	var joined any
	err := each(ctx, h, a.from(options, master, pillar), a.in, func(found any) bool {
		switch earlier := joined.(type) {
		case nil:
			joined = found
		case *value.Dict:
			if later, ok := found.(*value.Dict); ok {
				joined = later.Copy().Update(earlier)
			}
		case *value.List:
			if later, ok := value.Items(found); ok {
				joined = value.NewList(slices.Concat(earlier.Items, later)...)
			}
		}
		return true
	})
	if joined == nil {
		return a.Default.Or(""), err
	}
	return joined, err
}

func dotVals(ctx context.Context, h *host.Host, a nameArgs) (*value.Dict, error) {
	return gather(ctx, h, []source{master, options}, func(name string) bool { return strings.HasPrefix(name, a.Name+".") })
}

func items(_ context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	return value.Clone(h.Config.Options), nil
}

type backupArgs struct {
	Backup string `arg:"backup" doc:"the mode that a state was given"`
}

func backupMode(ctx context.Context, h *host.Host, a backupArgs) (any, error) {
	if a.Backup != "" {
		return a.Backup, nil
	}
	return first(ctx, h, omissions{}, "", nameArgs{"backup_mode"}.in)
}

type modeArgs struct {
	Mode host.Mode `arg:"mode" doc:"such as 644"`
}

func manageMode(_ context.Context, _ *host.Host, a modeArgs) (any, error) {
	if !a.Mode.Given {
		return nil, nil
	}
	return host.ModeText(a.Mode.Perm), nil
}
