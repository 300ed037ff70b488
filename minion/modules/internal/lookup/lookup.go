// Package lookup holds the ways to pick from data that grains, pillar, config and defaults share.
package lookup

import (
	"errors"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
)

// Key is a path into data: text with delimiters, or a list of its steps.
type Key struct{ Given any }

// ParseArg implements [module.Parser].
func (k *Key) ParseArg(v any) error {
	if _, isDict := v.(*value.Dict); isDict {
		return module.WrongType("a key", v)
	}
	k.Given = v
	return nil
}

func (k Key) String() string { return value.Str(k.Given) }

// In follows the path through data.
func (k Key) In(data any, delimiter string) (any, bool) {
	if steps, ok := value.Items(k.Given); ok {
		return value.Traverse(data, strings.Join(value.Strings(value.Tuple(steps)), "\x00"), "\x00")
	}
	return value.Traverse(data, k.String(), delimiter)
}

// Or is [Key.In], with a value for what is not there.
func (k Key) Or(data any, delimiter string, fallback any) any {
	if found, ok := k.In(data, delimiter); ok {
		return found
	}
	return fallback
}

// Each maps each key to what it leads to.
func Each(keys []Key, data any, delimiter string, fallback any) *value.Dict {
	found := value.NewDict()
	for _, key := range keys {
		found.Put(key.String(), key.Or(data, delimiter, fallback))
	}
	return found
}

// Filter holds the arguments of filter_by that follow the table and the key.
type Filter struct {
	Merge   any             `arg:"merge" doc:"a dict to merge over the result"`
	Default module.Optional `arg:"default" doc:"the key to take if none matches; 'default' unless given"`
	Base    any             `arg:"base" doc:"the key of a dict that the result is merged over"`
}

// Pick returns the entry of table whose key, as a glob, matches what path leads to in data. As in Salt, merge
// changes that entry in place.
func (f Filter) Pick(table, data *value.Dict, path Key) (any, error) {
	var picked any
	if have, ok := path.In(data, ":"); ok {
		picked = firstMatch(table, have)
	}
	if picked == nil {
		picked, _ = table.LookupKey(f.Default.Or("default"))
	}
	if base, ok := table.LookupKey(f.Base); ok && value.Truth(f.Base) {
		if picked == nil {
			picked = base
		} else if common, ok := base.(*value.Dict); ok {
			own, ok := picked.(*value.Dict)
			if !ok {
				return nil, errors.New("with a dict under 'base', the entry that matches must be a dict too")
			}
			picked = value.MergeInto(value.Clone(common), own, false)
		}
	}
	return MergeOver(picked, f.Merge, false)
}

func firstMatch(table *value.Dict, have any) any {
	candidates := []any{have}
	if list, ok := have.(*value.List); ok {
		candidates = list.Items
	}
	for _, candidate := range candidates {
		for glob, entry := range table.All() {
			if pattern.Glob(glob, value.Str(candidate)) {
				if entry != nil {
					return entry
				}
				break
			}
		}
	}
	return nil
}

// MergeOver applies the merge argument of a filter_by to the entry that it picked.
func MergeOver(picked, merge any, joinLists bool) (any, error) {
	if !value.Truth(merge) {
		return picked, nil
	}
	overrides, ok := merge.(*value.Dict)
	if !ok {
		return nil, &module.FieldError{Name: "merge", Err: module.WrongType("a mapping", merge)}
	}
	if picked == nil {
		return overrides, nil
	}
	entry, ok := picked.(*value.Dict)
	if !ok {
		return nil, errors.New("with 'merge', the entry that matches must be a dict")
	}
	return value.MergeInto(entry, value.Clone(overrides), joinLists), nil
}
