// Package py is Python's behaviour for the values of a template: operators, iteration, methods and formatting.
//
// Besides those of package value, a value here may be an [*Undefined], [*Iterator], [View], [Range] or [Object].
// Functions raise as Python does, by panicking with an error; whoever renders the template recovers it.
package py

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"natron/internal/value"
)

// MaxItems bounds a list to the size of any other value.
const MaxItems = value.MaxText / 16

// Raise fails the render.
func Raise(format string, args ...any) { panic(fmt.Errorf(format, args...)) }

// Must raises err, if there is one.
func Must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// CheckSize raises if count pieces of size bytes would pass the limit on a value.
func CheckSize(count, size int) {
	if size > 0 && count > value.MaxText/size {
		panic(value.ErrTooLarge)
	}
}

// Object is a value from outside the data model.
type Object interface {
	fmt.Stringer
	Attr(name string) (any, bool)
}

// Callable is a value that can be called.
type Callable interface{ Call(Args) any }

// Function is a Go function as a value.
type Function func(Args) any

// Call calls f.
func (f Function) Call(a Args) any { return f(a) }
func (Function) String() string    { return "<function>" }

// Undefined is what a missing name, key or attribute gives. It may be stored, passed and tested, but not used.
type Undefined struct {
	Lax   bool   // it prints as nothing, is false, and is an empty sequence
	Name  any    // what was asked for
	Owner string // the type that was asked; empty for a variable
	Hint  string // the whole message, if set
}

func (*Undefined) String() string { return "Undefined" }

// Fail raises the error for using u.
func (u *Undefined) Fail() {
	switch {
	case u.Hint != "":
		Raise("%s", u.Hint)
	case u.Owner == "":
		Raise("Jinja variable %s is undefined", value.Repr(u.Name))
	}
	Raise("Jinja variable '%s object' has no attribute %s", u.Owner, value.Repr(u.Name))
}

// Defined raises if v is undefined, however lax.
func Defined(v any) any {
	if u, ok := v.(*Undefined); ok {
		u.Fail()
	}
	return v
}

// isLax reports whether v is a lax undefined, and raises if it is a strict one.
func isLax(v any) bool {
	u, ok := v.(*Undefined)
	if ok && !u.Lax {
		u.Fail()
	}
	return ok
}

// Iterator gives its items once, and is always true.
type Iterator struct{ Items []any }

func (*Iterator) String() string { return "<generator object>" }

// View is the keys, values or items of a dict.
type View struct {
	Dict *value.Dict
	Of   string
}

func (v View) String() string {
	return TypeName(v) + "(" + Repr(v) + ")"
}

// Range is Python's range.
type Range struct{ Start, Stop, Step int }

// Len is the number of items.
func (r Range) Len() int {
	if r.Step > 0 && r.Start < r.Stop {
		return int(min((uint(r.Stop-r.Start)-1)/uint(r.Step), MaxItems)) + 1
	}
	if r.Step < 0 && r.Start > r.Stop {
		return int(min((uint(r.Start-r.Stop)-1)/uint(-r.Step), MaxItems)) + 1
	}
	return 0
}

func (r Range) String() string {
	if r.Step == 1 {
		return fmt.Sprintf("range(%d, %d)", r.Start, r.Stop)
	}
	return fmt.Sprintf("range(%d, %d, %d)", r.Start, r.Stop, r.Step)
}

// TypeName names v's type, for messages.
func TypeName(v any) string {
	switch v := v.(type) {
	case *Iterator:
		return "generator"
	case Range:
		return "range"
	case View:
		if v.Dict.Ordered {
			return "odict_" + v.Of
		}
		return "dict_" + v.Of
	}
	return value.TypeName(v)
}

// Str is str(v).
func Str(v any) string {
	if text, ok := v.(string); ok {
		return text
	}
	if isLax(v) {
		return ""
	}
	return value.Str(v)
}

// Repr prints what an object holds. Unlike [value.Repr], it ends even if that is the object itself.
func Repr(v any) string { return value.Repr(Data(v, func(u *Undefined) any { return u })) }

// Truth is bool(v).
func Truth(v any) bool {
	switch v := v.(type) {
	case bool:
		return v
	case View, Range, *Undefined:
		return Len(v) > 0
	}
	return value.Truth(v)
}

// Len is len(v).
func Len(v any) int {
	n, ok := Sized(v)
	if !ok {
		Raise("object of type '%s' has no len()", TypeName(v))
	}
	return n
}

// Sized is len(v), and whether v has one.
func Sized(v any) (int, bool) {
	switch v := v.(type) {
	case string:
		return utf8.RuneCountInString(v), true
	case value.Bytes:
		return len(v), true
	case *value.Dict:
		return v.Len(), true
	case View:
		return v.Dict.Len(), true
	case Range:
		return v.Len(), true
	}
	items, ok := value.Items(v)
	return len(items), ok || isLax(v)
}

// Iterable reports whether [Items] takes v.
func Iterable(v any) bool {
	_, once := v.(*Iterator)
	_, sized := Sized(v)
	return once || sized
}

// Items is what iterating over v gives. It uses up an iterator. The caller must not change the slice.
func Items(v any) []any {
	switch v := v.(type) {
	case *value.List:
		return v.Items
	case value.Tuple:
		return v
	case *value.Dict:
		return Items(View{v, "keys"})
	case View:
		return Map(v.Dict.Entries(), v.Item)
	case *Iterator:
		items := v.Items
		v.Items = nil
		return items
	case string:
		CheckSize(len(v), 16)
		return Map(strings.Split(v, ""), func(c string) any { return c })
	case value.Bytes:
		CheckSize(len(v), 16)
		return Map([]byte(v), func(b byte) any { return int(b) })
	case Range:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = v.Start + i*v.Step
		}
		return items
	}
	if !isLax(v) {
		Raise("'%s' object is not iterable", TypeName(v))
	}
	return nil
}

// Item is what the view shows of an entry.
func (v View) Item(e value.Entry) any {
	switch v.Of {
	case "keys":
		return e.Key
	case "values":
		return e.Value
	}
	return value.Tuple{e.Key, e.Value}
}

// Map applies f to each item.
func Map[T, R any](items []T, f func(T) R) []R {
	out := make([]R, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

// Keep returns the items that pass, in a new slice.
func Keep(items []any, pass func(any) bool) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return !pass(item) })
}

// List is list(v).
func List(v any) *value.List { return value.NewList(slices.Clone(Items(v))...) }

// Key raises unless v can be a dict's key.
func Key(v any) any {
	if !value.Hashable(Defined(v)) {
		Raise("unhashable type: '%s'", TypeName(v))
	}
	return v
}

// Unique returns the first of each set of items whose keys are equal.
func Unique(items []any, key func(any) any) []any {
	var seen value.Dict
	var others []any
	return Keep(items, func(item any) bool {
		k := key(item)
		if value.Hashable(k) {
			before := seen.Len()
			seen.Put(k, nil)
			return seen.Len() > before
		}
		fresh := !Contains(value.Tuple(others), k)
		if fresh {
			others = append(others, k)
		}
		return fresh
	})
}

// Self is the key of an item that is its own key.
func Self(v any) any { return v }

// Sorted is Python's sorted, which is stable in both directions.
func Sorted(items []any, key func(any) any, reverse bool) []any {
	keyed := Map(items, func(item any) value.Entry { return value.Entry{Key: key(item), Value: item} })
	slices.SortStableFunc(keyed, func(a, b value.Entry) int {
		if reverse {
			a, b = b, a
		}
		return Order(a.Key, b.Key)
	})
	return Map(keyed, func(e value.Entry) any { return e.Value })
}

// Join is separator.join(parts), within the limit on size.
func Join(parts []string, separator string) string {
	size := len(separator) * len(parts)
	for _, part := range parts {
		size += len(part)
	}
	CheckSize(size, 1)
	return strings.Join(parts, separator)
}

// Repeat is text * count, within the limit on size.
func Repeat(text string, count int) string {
	CheckSize(count, len(text))
	return strings.Repeat(text, max(count, 0))
}

// Data makes v fit to leave the template: iterators, views and ranges in it become lists, and onUndefined says what
// an undefined becomes. Lists and dicts that need no change stay the same objects, so a function can update them.
func Data(v any, onUndefined func(*Undefined) any) any {
	c := converter{onUndefined: onUndefined}
	converted, _ := c.convert(v, 0)
	return converted
}

// Refuse is the onUndefined of [Data] that raises.
func Refuse(u *Undefined) any { return Defined(u) }

type converter struct {
	onUndefined func(*Undefined) any
	nodes       int
}

func (c *converter) convert(v any, depth int) (converted any, changed bool) {
	if c.nodes++; depth > value.MaxDepth {
		panic(value.ErrTooDeep)
	}
	CheckSize(c.nodes, 16)
	switch v := v.(type) {
	case *Undefined:
		return c.onUndefined(v), true
	case *Iterator, View, Range:
		converted, _ = c.convert(List(v), depth)
		return converted, true
	case *value.List:
		if items, changed := c.items(v.Items, depth); changed {
			return value.NewList(items...), true
		}
	case value.Tuple:
		items, changed := c.items(v, depth)
		return value.Tuple(items), changed
	case *value.Dict:
		d := v
		for i, e := range v.Entries() {
			if item, changed := c.convert(e.Value, depth+1); changed {
				if d == v {
					d = v.Copy()
				}
				d.Entries()[i].Value = item
			}
		}
		return d, d != v
	case Object, Callable:
		return Str(v), true
	}
	return v, false
}

func (c *converter) items(items []any, depth int) (converted []any, changed bool) {
	for i, item := range items {
		if item, differs := c.convert(item, depth+1); differs {
			if !changed {
				items, changed = slices.Clone(items), true
			}
			items[i] = item
		}
	}
	return items, changed
}
