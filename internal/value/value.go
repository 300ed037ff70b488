// Package value is the one data model of config, grains, pillar, templates, arguments, returns and events.
//
// A value is an `any` that holds one of: nil, bool, int, *big.Int (only past the range of int), float64, string,
// [Bytes], [Tuple], *[List] or *[Dict]. It behaves as the Python value of the same name does. Lists and dicts are
// shared by reference and are not safe for concurrent writes: [Clone] one before handing it to another goroutine
// that may change it.
//
// Templates can build values that contain themselves. Functions here that return no error therefore panic with
// [ErrTooDeep] or [ErrTooLarge] instead of exhausting the stack or memory, which no caller could recover from.
package value

import (
	"errors"
	"math/big"
)

// Limits on any one value.
const (
	MaxDepth = 1000
	MaxText  = 128 << 20
)

// Errors for values past the limits.
var (
	ErrTooDeep  = errors.New("data is nested more than 1000 levels deep, or contains itself")
	ErrTooLarge = errors.New("a value is larger than 128 MiB")
)

// Bytes is binary data. It is a string underneath so that it is immutable and can be a key.
type Bytes string

// Tuple is an immutable sequence.
type Tuple []any

// List is a mutable sequence.
type List struct{ Items []any }

// NewList wraps items without copying them.
func NewList(items ...any) *List { return &List{Items: items} }

// ListOf makes a list from a slice of Go values, converting each with [From].
func ListOf[T any](items []T) *List {
	list := &List{Items: make([]any, len(items))}
	for i, item := range items {
		list.Items[i] = From(item)
	}
	return list
}

// Append adds items at the end.
func (l *List) Append(items ...any) { l.Items = append(l.Items, items...) }

// Items returns the elements of a list or tuple, and whether v is one.
func Items(v any) ([]any, bool) {
	switch v := v.(type) {
	case *List:
		return v.Items, true
	case Tuple:
		return v, true
	}
	return nil, false
}

// OneOrMany returns the elements of a list or tuple, nothing for None, and any other value as the only element.
func OneOrMany(v any) []any {
	if items, ok := Items(v); ok || v == nil {
		return items
	}
	return []any{v}
}

// Strings is [OneOrMany] with each element printed by [Str].
func Strings(v any) []string {
	items := OneOrMany(v)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = Str(item)
	}
	return texts
}

// Truth is Python's bool(v).
func Truth(v any) bool {
	switch v := v.(type) {
	case nil:
		return false
	case bool:
		return v
	case int:
		return v != 0
	case float64:
		return v != 0
	case string:
		return v != ""
	case Bytes:
		return v != ""
	case Tuple:
		return len(v) > 0
	case *List:
		return len(v.Items) > 0
	case *Dict:
		return v.Len() > 0
	}
	return true
}

// TypeName is the name of v's type in Python, for messages.
func TypeName(v any) string {
	switch v.(type) {
	case nil:
		return "NoneType"
	case bool:
		return "bool"
	case int, *big.Int:
		return "int"
	case float64:
		return "float"
	case string:
		return "str"
	case Bytes:
		return "bytes"
	case Tuple:
		return "tuple"
	case *List:
		return "list"
	case *Dict:
		return "dict"
	}
	return "object"
}

// Float returns a bool, int or float as a float64, and whether v is one of those.
func Float(v any) (float64, bool) {
	switch v := v.(type) {
	case bool:
		if v {
			return 1, true
		}
		return 0, true
	case int:
		return float64(v), true
	case *big.Int:
		f, _ := v.Float64()
		return f, true
	case float64:
		return v, true
	}
	return 0, false
}

// Integer returns n as an int where it fits, which is the only form that small integers may have.
func Integer(n *big.Int) any {
	if n.IsInt64() {
		return int(n.Int64())
	}
	return n
}

// Clone copies v and all lists and dicts in it.
func Clone[T any](v T) T {
	copied, _ := clone(v, 0).(T) // fails only for None, whose copy is the zero value
	return copied
}

func clone(v any, depth int) any {
	switch v := v.(type) {
	case Tuple:
		return Tuple(cloneItems(v, descend(depth)))
	case *List:
		return &List{Items: cloneItems(v.Items, descend(depth))}
	case *Dict:
		depth = descend(depth)
		copied := v.Copy()
		for i := range copied.entries {
			copied.entries[i].Value = clone(copied.entries[i].Value, depth)
		}
		return copied
	}
	return v
}

func cloneItems(items []any, depth int) []any {
	copied := make([]any, len(items))
	for i, item := range items {
		copied[i] = clone(item, depth)
	}
	return copied
}

func descend(depth int) int {
	if depth >= MaxDepth {
		panic(ErrTooDeep)
	}
	return depth + 1
}
