package minions

import (
	"cmp"
	"context"
	"slices"

	"natron/internal/pattern"
	"natron/internal/target"
)

// Target is an expression that selects minions.
type Target struct {
	Expr      any    `arg:"tgt"`
	Type      string `arg:"tgt_type"` // glob if empty
	Delimiter string `arg:"delimiter"`
	// Literal says that the expression came from an event's data; see [target.Options].
	Literal bool
	// ExactPillar compares pillar values whole. One who may not read them could guess them bit by bit with globs.
	ExactPillar bool
}

// Selection is the minions that a target selects, in order.
type Selection struct {
	IDs []string
	// Missing holds the ids in a list target that have no accepted key.
	Missing []string
}

// Resolve selects among the accepted minions. Where the target needs data that the master lacks for a minion, that
// minion is left out: `not G@role:db` must not reach a database that has yet to report.
func (x *Index) Resolve(ctx context.Context, t Target) (Selection, error) {
	options := target.OptionsFrom(x.config.Options)
	options.Delimiter, options.Literal = t.Delimiter, t.Literal
	kind := t.Type
	if t.ExactPillar {
		// No tutorial's form may turn a glob into a pillar target either.
		options.Literal = true
		kind = cmp.Or(map[string]string{"pillar": "pillar_exact", "pillar_pcre": "pillar_exact", "compound": "compound_pillar_exact"}[kind], kind)
	}
	matcher, err := target.Compile(t.Expr, kind, options)
	if err != nil {
		return Selection{}, err
	}
	accepted, err := x.keys.Accepted()
	if err != nil {
		return Selection{}, err
	}
	var selection Selection
	if ids, ok := matcher.Literal(); ok {
		for _, id := range slices.Sorted(slices.Values(ids)) {
			if _, found := slices.BinarySearch(accepted, id); found {
				selection.IDs = append(selection.IDs, id)
			} else if t.Type == "list" {
				selection.Missing = append(selection.Missing, id)
			}
		}
		return selection, nil
	}
	for _, id := range accepted {
		if x.Matches(ctx, matcher, id) {
			selection.IDs = append(selection.IDs, id)
		}
	}
	return selection, ctx.Err()
}

// Matches tests one minion, by the rule of [Index.Resolve].
func (x *Index) Matches(ctx context.Context, matcher *target.Matcher, id string) bool {
	minion := target.Minion{ID: id}
	if matcher.NeedsGrains() {
		if minion.Grains = x.Grains(id); minion.Grains == nil {
			return false
		}
	}
	if matcher.NeedsPillar() {
		var err error
		if minion.Pillar, err = x.Pillar(ctx, id); err != nil && ctx.Err() == nil {
			x.log.Warn("A minion was left out of a pillar target, as its pillar does not compile", "minion", id)
		}
		if minion.Pillar == nil {
			return false
		}
	}
	return matcher.Match(minion)
}

// GlobSelects reports whether a glob, read as Salt reads it, matches these accepted ids and no others.
func (x *Index) GlobSelects(glob string, ids []string) bool {
	if !pattern.IsGlob(glob) {
		return slices.Equal(ids, []string{glob})
	}
	accepted, err := x.keys.Accepted()
	return err == nil && slices.Equal(ids, slices.DeleteFunc(slices.Clone(accepted), func(id string) bool { return !pattern.Glob(glob, id) }))
}
