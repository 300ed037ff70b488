// Package match tells whether a target would select this minion. As in Salt, a malformed target selects nothing,
// and is logged.
package match

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"natron/internal/module"
	"natron/internal/target"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lookup"
)

// Module lists what package match offers.
var Module = module.New("match",
	byID("compound", "'web* and G@os:Debian'"),
	byID("glob", "'web*'"),
	byID("list", "web1,web2"),
	byID("pcre", "'web.*'"),
	byID("ipcidr", "10.0.0.0/8"),
	byData("grain", "os:Debian"),
	byData("grain_pcre", "'os:Deb.*'"),
	byData("pillar", "role:db"),
	byData("pillar_pcre", "'role:d.*'"),
	module.Func("filter_by", filterBy, "Pick the first entry of a table whose key, as a target, selects this minion.", "salt '*' match.filter_by '{web*: 80, db*: 5432}'").Harmless(),
	module.Func("search_by", searchBy, "List the keys of a table that have a target which selects this minion.", "salt '*' match.search_by '{front: [web*], store: [db*]}'").Harmless(),
	module.Func("ifelse", ifElse, "Return the value after the first target that selects this minion, or else the last argument.", "salt '*' match.ifelse 'web*' 80 8080").Harmless(),
)

type targetArgs struct {
	Target any `arg:"tgt,required" doc:"the target"`
}

type idArgs struct {
	ID string `arg:"minion_id" doc:"an id to test in place of this minion's"`
}

type question struct {
	Kind string `arg:"tgt_type" default:"compound" doc:"how to read the targets"`
	idArgs
	delimiter string
}

func (q question) selects(ctx context.Context, h *host.Host, expr any) (bool, error) {
	options := target.OptionsFrom(h.Config.Options)
	options.Delimiter = q.delimiter
	matcher, err := target.Compile(expr, q.Kind, options)
	if errors.Is(err, target.ErrUnanswerable) {
		return false, err
	}
	if err != nil {
		h.Log.Warn("a malformed target selects nothing", "function", "match."+q.Kind)
		return false, nil
	}
	minion := target.Minion{ID: cmp.Or(q.ID, h.Config.ID)}
	if matcher.NeedsGrains() {
		minion.Grains, err = h.Grains()
	}
	if err == nil && matcher.NeedsPillar() {
		minion.Pillar, err = h.Pillar(ctx)
	}
	return matcher.Match(minion), err
}

func define[A any](kind, example string, test func(context.Context, *host.Host, A) (bool, error)) *module.Function {
	return module.Func(kind, test, "Tell whether a target of the type "+kind+" selects this minion.", "salt '*' match."+kind+" "+example).Harmless()
}

func byID(kind, example string) *module.Function {
	return define(kind, example, func(ctx context.Context, h *host.Host, a struct {
		targetArgs
		idArgs
	}) (bool, error) {
		return question{Kind: kind, idArgs: a.idArgs}.selects(ctx, h, a.Target)
	})
}

type dataArgs struct {
	targetArgs
	Delimiter string `arg:"delimiter" default:":" doc:"what separates the keys and the value"`
}

func byData(kind, example string) *module.Function {
	return define(kind, example, func(ctx context.Context, h *host.Host, a dataArgs) (bool, error) {
		return question{Kind: kind, delimiter: a.Delimiter}.selects(ctx, h, a.Target)
	})
}

type choice struct {
	question
	Merge      any  `arg:"merge" doc:"a dict to merge over the entry that matches"`
	MergeLists bool `arg:"merge_lists" doc:"join lists instead of replacing them"`
}

func (c choice) pick(ctx context.Context, h *host.Host, entries []value.Entry, fallback any) (any, error) {
	for _, e := range entries {
		selected, isVerdict := e.Key.(bool)
		if !isVerdict {
			var err error
			if selected, err = c.selects(ctx, h, e.Key); err != nil {
				return nil, err
			}
		}
		if selected {
			return lookup.MergeOver(e.Value, c.Merge, c.MergeLists)
		}
	}
	return fallback, nil
}

type filterArgs struct {
	Table *value.Dict `arg:"lookup,required" doc:"entries by target"`
	choice
	Default string `arg:"default" default:"default" doc:"the key to take if none matches"`
}

func filterBy(ctx context.Context, h *host.Host, a filterArgs) (any, error) {
	return a.pick(ctx, h, a.Table.Entries(), a.Table.Get(a.Default))
}

type searchArgs struct {
	Table *value.Dict `arg:"lookup,required" doc:"lists of targets, by name"`
	question
}

func searchBy(ctx context.Context, h *host.Host, a searchArgs) (any, error) {
	var names []any
	for _, e := range a.Table.Entries() {
		for _, expr := range value.OneOrMany(e.Value) {
			selected, err := a.selects(ctx, h, expr)
			if err != nil {
				return nil, err
			}
			if selected {
				names = append(names, e.Key)
			}
		}
	}
	if names == nil {
		return nil, nil
	}
	return names, nil
}

type ifElseArgs struct {
	Items []any `arg:"args,variadic" doc:"pairs of a target, or True or False, and a value; then the value for no match"`
	choice
}

func ifElse(ctx context.Context, h *host.Host, a ifElseArgs) (any, error) {
	last := len(a.Items) - 1
	if last%2 != 0 {
		return nil, fmt.Errorf("it takes an odd number of arguments, not %d", len(a.Items))
	}
	var entries []value.Entry
	for pair := range slices.Chunk(a.Items[:last], 2) {
		entries = append(entries, value.Entry{Key: pair[0], Value: pair[1]})
	}
	return a.pick(ctx, h, entries, a.Items[last])
}
