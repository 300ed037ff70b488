// Package defaults merges a formula's default settings with a user's.
package defaults

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Module lists what package defaults offers.
var Module = module.New("defaults",
	module.Func("get", get, "Return a value from a formula's defaults.yaml or defaults.json.", "salt '*' defaults.get nginx:port").Harmless(),
	module.Func("merge", merge, "Merge one dict into another, in depth.", "salt '*' defaults.merge '{a: 1}' '{b: 2}'").Harmless(),
	module.Func("update", update, "Give each entry of a dict the defaults that it lacks.", "salt '*' defaults.update '{web: {port: 81}}' '{port: 80}'").Harmless(),
	module.Func("deepcopy", deepCopy, "Copy a value with all that it holds.", "salt '*' defaults.deepcopy '{a: [1]}'").Harmless(),
)

type getArgs struct {
	Key     string          `arg:"key,required" doc:"the formula's folder, then a path: nginx:port"`
	Default module.Optional `arg:"default" doc:"what to return if it is missing; empty text unless given"`
}

func get(ctx context.Context, h *host.Host, a getArgs) (any, error) {
	formula, path, _ := strings.Cut(a.Key, ":")
	data, err := load(ctx, h, formula)
	if err != nil || path == "" {
		return data, err
	}
	if found, ok := value.Traverse(data, path, ":"); ok {
		return found, nil
	}
	return a.Default.Or(""), nil
}

func load(ctx context.Context, h *host.Host, formula string) (any, error) {
	for _, format := range []string{"yaml", "json"} {
		path := formula + "/defaults." + format
		text, err := host.ReadServed(ctx, h.Files, "base", path)
		switch {
		case errors.Is(err, host.ErrNotFound):
		case err != nil:
			return nil, err
		case format == "json":
			return value.ParseJSON(path, string(text))
		default:
			return value.ParseYAML(path, string(text), false)
		}
	}
	return nil, nil
}

type placement struct {
	InPlace     bool `arg:"in_place" default:"True" doc:"change dest itself"`
	ConvertNone bool `arg:"convert_none" default:"True" doc:"take None for an empty dict"`
}

// prepare returns the dict to change.
func (p placement) prepare(dest, other *value.Dict) (*value.Dict, error) {
	switch {
	case dest == nil && p.InPlace:
		return nil, errors.New("dest is None, which cannot be changed in place")
	case (dest == nil || other == nil) && !p.ConvertNone:
		return nil, errors.New("an argument is None, and convert_none is off")
	case p.InPlace:
		return dest, nil
	}
	return value.Clone(dest), nil
}

type mergeArgs struct {
	Dest       *value.Dict `arg:"dest" doc:"the dict to merge into"`
	Source     *value.Dict `arg:"src" doc:"the dict that wins"`
	MergeLists bool        `arg:"merge_lists" doc:"join lists instead of replacing them"`
	placement
}

func merge(_ context.Context, _ *host.Host, a mergeArgs) (*value.Dict, error) {
	dest, err := a.prepare(a.Dest, a.Source)
	if err != nil {
		return nil, err
	}
	return value.MergeInto(dest, a.Source, a.MergeLists), nil
}

type updateArgs struct {
	Dest       *value.Dict `arg:"dest" doc:"a dict of dicts"`
	Defaults   *value.Dict `arg:"defaults" doc:"what each of them starts from"`
	MergeLists bool        `arg:"merge_lists" default:"True" doc:"join lists instead of replacing them"`
	placement
}

func update(_ context.Context, _ *host.Host, a updateArgs) (*value.Dict, error) {
	dest, err := a.prepare(a.Dest, a.Defaults)
	if err != nil {
		return nil, err
	}
	for _, e := range dest.Entries() {
		own, ok := e.Value.(*value.Dict)
		if !ok && (e.Value != nil || !a.ConvertNone) {
			return nil, fmt.Errorf("the entry '%s' %w", value.Str(e.Key), module.WrongType("a mapping", e.Value))
		}
		dest.Put(e.Key, value.MergeInto(value.Clone(a.Defaults), own, a.MergeLists))
	}
	return dest, nil
}

type copyArgs struct {
	Source any `arg:"source,required" doc:"the value"`
}

func deepCopy(_ context.Context, _ *host.Host, a copyArgs) (any, error) {
	return value.Clone(a.Source), nil
}
