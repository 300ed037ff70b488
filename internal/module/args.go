package module

import (
	"fmt"
	"slices"
	"strings"

	"natron/internal/value"
)

// kwargMark is the key by which Salt's wire form tells keywords from a positional dict.
const kwargMark = "__kwarg__"

// Args are the arguments of a call, as values. Named may be nil.
type Args struct {
	Positional []any
	Named      *value.Dict
}

// Positional makes arguments from Go values.
func Positional(items ...any) Args { return Args{Positional: value.ListOf(items).Items} }

// Unpack reads Salt's wire form: one list, in which a marked dict holds the keywords.
func Unpack(list []any) Args {
	var args Args
	for _, item := range list {
		if d, ok := item.(*value.Dict); ok && d.Get(kwargMark) == true {
			args.Named = args.Named.Copy().Update(d)
			args.Named.Delete(kwargMark)
			continue
		}
		args.Positional = append(args.Positional, item)
	}
	return args
}

// Pack is the inverse of [Unpack].
func (a Args) Pack() *value.List {
	list := value.NewList(slices.Clone(a.Positional)...)
	if a.Named.Len() > 0 {
		list.Append(a.Named.Copy().Set(kwargMark, true))
	}
	return list
}

// ArgumentError says that a function was called wrongly, and so did not run.
type ArgumentError struct {
	Function string
	Err      error
}

func (e *ArgumentError) Error() string {
	return fmt.Sprintf("invalid arguments to %s: %v", e.Function, e.Err)
}
func (e *ArgumentError) Unwrap() error { return e.Err }

// judge decides on a keyword that is not a parameter: whether it goes to the function's rest field.
func (f *Function) judge(name string, v any, takesAny bool) (keep bool, warning string, err error) {
	switch {
	case slices.Contains(f.refused, name):
		if value.Truth(v) {
			return false, "", fmt.Errorf("natron does not support the argument '%s'", name)
		}
		return false, "", nil
	case slices.Contains(f.ignored, name) || strings.HasPrefix(name, "__pub_"):
		return false, "", nil
	case takesAny:
		return true, "", nil
	case f.lenient:
		return false, fmt.Sprintf("'%s' is not an argument of %s, and was ignored", name, f.Name), nil
	}
	return false, "", unknownArgument(name)
}

func unknownArgument(name string) error { return fmt.Errorf("unknown argument '%s'", name) }
