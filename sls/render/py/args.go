package py

import (
	"slices"
	"strings"

	"natron/internal/value"
)

// Args are the arguments of a call. Named may be nil.
type Args struct {
	Positional []any
	Named      *value.Dict
}

// Func is a filter, test or method: x is what it is applied to.
type Func func(x any, a Args) any

// Unary makes a [Func] that takes no arguments.
func Unary[R any](f func(any) R) Func {
	return func(x any, a Args) any {
		a.Bind()
		return f(x)
	}
}

// Bound holds arguments in the order of their parameters.
type Bound struct {
	values [8]any
	given  [8]bool
}

// Bind matches arguments to parameters, of which those that end in ? may be left out.
func (a Args) Bind(params ...string) (b Bound) {
	if len(a.Positional) > len(params) {
		Raise("got %d arguments, but takes at most %d", len(a.Positional), len(params))
	}
	for i, v := range a.Positional {
		b.values[i], b.given[i] = v, true
	}
	for _, e := range a.Named.Entries() {
		i := slices.IndexFunc(params, func(param string) bool { return e.Key == strings.TrimSuffix(param, "?") })
		if i < 0 || b.given[i] {
			Raise("got an unknown or repeated argument '%s'", e.Key)
		}
		b.values[i], b.given[i] = e.Value, true
	}
	for i, param := range params {
		if !b.given[i] && !strings.HasSuffix(param, "?") {
			Raise("the argument '%s' is missing", strings.Clone(param))
		}
	}
	return b
}

// Given reports whether argument i was passed.
func (b Bound) Given(i int) bool { return b.given[i] }

// Get is argument i, or None.
func (b Bound) Get(i int) any { return b.values[i] }

// Or is argument i, or otherwise if it was left out.
func (b Bound) Or(i int, otherwise any) any {
	if b.given[i] {
		return b.values[i]
	}
	return otherwise
}

// Bool is the truth of argument i.
func (b Bound) Bool(i int) bool { return Truth(b.values[i]) }

// Int is argument i, which must be an integer, or otherwise if it is None or was left out.
func (b Bound) Int(i, otherwise int) int {
	if b.values[i] == nil {
		return otherwise
	}
	return AsInt(b.values[i])
}

// Text is argument i, which must be a string, or otherwise if it is None or was left out.
func (b Bound) Text(i int, otherwise string) string {
	if b.values[i] == nil {
		return otherwise
	}
	return AsText(b.values[i])
}

// As raises unless v is a T, which messages call wanted.
func As[T any](v any, wanted string) T {
	t, ok := v.(T)
	if !ok {
		Raise("expected %s, not '%s'", wanted, TypeName(Defined(v)))
	}
	return t
}

// AsText raises unless v is a string.
func AsText(v any) string { return As[string](v, "a string") }

// AsDict raises unless v is a dict.
func AsDict(v any) *value.Dict { return As[*value.Dict](v, "a dict") }

// AsInt raises unless v is a bool or a small integer.
func AsInt(v any) int { return As[int](number(v), "an integer") }

// AsFloat raises unless v is a number.
func AsFloat(v any) float64 {
	f, ok := value.Float(v)
	if !ok {
		As[float64](v, "a number")
	}
	return f
}

// AsBytes raises unless v is a string or bytes.
func AsBytes(v any) string {
	if data, ok := v.(value.Bytes); ok {
		return string(data)
	}
	return AsText(v)
}
