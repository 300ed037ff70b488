package mine

import (
	"context"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
)

// The calls that a minion makes, with a [Query] and a [Change].
const (
	VerbGet    = "mine.get"
	VerbChange = "mine.change"
)

// The keys by which Salt wraps an entry that not all may read.
const (
	wrapperKey = "__saltmine_acl__"
	dataKey    = "__data__"
)

// Access limits who may read an entry.
type Access struct {
	Target any    `arg:"allow_tgt" doc:"the minions that may read it; all unless given"`
	Type   string `arg:"allow_tgt_type" doc:"how to read allow_tgt; glob unless given"`
}

// Wrap makes the entry for some data.
func (a Access) Wrap(data any) any {
	if !value.Truth(a.Target) {
		return data
	}
	entry := value.NewDict(dataKey, data, wrapperKey, 1, "allow_tgt", a.Target)
	if a.Type != "" {
		entry.Put("allow_tgt_type", a.Type)
	}
	return entry
}

// Change is what a minion does to its own entries.
type Change struct {
	Clear  bool        `arg:"clear"`  // first drop them all
	Delete []string    `arg:"delete"` // or these
	Data   *value.Dict `arg:"data"`
}

// Apply returns the entries after the change.
func (c Change) Apply(entries *value.Dict) *value.Dict {
	if c.Clear {
		entries = nil
	}
	entries = entries.Copy()
	for _, function := range c.Delete {
		entries.Delete(function)
	}
	return entries.Update(c.Data)
}

// Query asks for entries.
type Query struct {
	Target    any    `arg:"tgt,required" doc:"the minions whose values to return"`
	Functions any    `arg:"fun,required" doc:"a mine function; or several, to get a dict by function"`
	Type      string `arg:"tgt_type" alias:"expr_form" default:"glob" doc:"how to read tgt"`
}

// Answer has copies of the readable entries of some minions: by id, or if several functions were asked for, by
// function and then id.
func (q Query) Answer(ids []string, entriesOf func(id string) *value.Dict, readable func(function string, access Access) bool) *value.Dict {
	functions, several := value.Strings(q.Functions), true
	if text, ok := q.Functions.(string); ok {
		functions = slices.Compact(slices.Sorted(slices.Values(module.SplitCommas(text))))
		several = len(functions) > 1
	}
	answer := value.NewDict()
	for _, function := range functions {
		byID := value.NewDict()
		for _, id := range ids {
			entry, found := entriesOf(id).Lookup(function)
			if data, access := accessOf(entry); found && readable(function, access) {
				byID.Put(id, value.Clone(data))
			}
		}
		if !several {
			return byID
		} else if byID.Len() > 0 {
			answer.Put(function, byID)
		}
	}
	return answer
}

// Direct is the part of a machine within the master, by which its templates read the mine.
type Direct struct {
	Get func(ctx context.Context, reader string, q Query) (*value.Dict, error)
}
