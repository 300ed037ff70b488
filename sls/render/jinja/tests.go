package jinja

import (
	"slices"
	"sync"

	"natron/internal/value"
	"natron/sls/render/py"
)

// HasTest reports whether Jinja itself has a test.
func HasTest(name string) bool {
	return plainTests()[name] != nil || name == "filter" || name == "test" || name == "escaped"
}

func (r *renderer) test(name string) py.Func {
	if f := plainTests()[name]; f != nil {
		return f
	}
	if f := r.Test(name); f != nil {
		return f
	}
	switch name {
	case "escaped":
		return py.Unary(r.isMarkup)
	case "filter":
		return py.Unary(func(x any) bool { return HasFilter(py.Str(x)) || r.Filter(py.Str(x)) != nil })
	case "test":
		return py.Unary(func(x any) bool { return HasTest(py.Str(x)) || r.Test(py.Str(x)) != nil })
	}
	py.Raise("natron has no test named '%s'", name)
	return nil
}

var plainTests = sync.OnceValue(func() map[string]py.Func {
	tests := map[string]py.Func{
		"defined": py.Unary(func(x any) bool { return !isUndefined(x) }), "undefined": py.Unary(isUndefined),
		"none": ofType("NoneType"), "boolean": ofType("bool"), "integer": ofType("int"), "float": ofType("float"),
		"number": ofType("int", "float", "bool"), "string": ofType("str"), "mapping": ofType("dict"),
		"true": py.Unary(func(x any) bool { return x == true }), "false": py.Unary(func(x any) bool { return x == false }),
		"iterable": py.Unary(py.Iterable), "sequence": py.Unary(isSequence),
		"callable": py.Unary(func(x any) bool { _, ok := x.(py.Callable); return ok || isUndefined(x) }),
		"lower":    func(x any, a py.Args) any { return py.Method("", "islower")(py.Str(x), a) },
		"upper":    func(x any, a py.Args) any { return py.Method("", "isupper")(py.Str(x), a) },
		"odd":      py.Unary(func(x any) bool { return py.Equal(py.Binary("%", x, 2), 1) }),
		"even":     py.Unary(func(x any) bool { return py.Equal(py.Binary("%", x, 2), 0) }),
		"divisibleby": func(x any, a py.Args) any {
			return py.Equal(py.Binary("%", x, a.Bind("num").Get(0)), 0)
		},
		"sameas": func(x any, a py.Args) any { return isSame(x, a.Bind("other").Get(0)) },
		"in":     func(x any, a py.Args) any { return py.Contains(a.Bind("seq").Get(0), x) },
	}
	for _, names := range [][]string{
		{"==", "eq", "equalto"}, {"!=", "ne"}, {"<", "lt", "lessthan"}, {"<=", "le"}, {">", "gt", "greaterthan"}, {">=", "ge"},
	} {
		for _, name := range names {
			tests[name] = func(x any, a py.Args) any { return py.Compare(names[0], x, a.Bind("other").Get(0)) }
		}
	}
	return tests
})

func isUndefined(x any) bool {
	_, undefined := x.(*py.Undefined)
	return undefined
}

func ofType(names ...string) py.Func {
	return py.Unary(func(x any) bool { return slices.Contains(names, value.TypeName(x)) })
}

func isSequence(x any) bool {
	switch x := x.(type) {
	case string, value.Bytes, value.Tuple, *value.List, *value.Dict, py.Range:
		return true
	case *py.Undefined:
		return x.Lax
	}
	return false
}

func isSame(a, b any) bool {
	switch a.(type) {
	case *value.List, *value.Dict:
		return a == b
	}
	return value.TypeName(a) == value.TypeName(b) && value.Equal(a, b)
}
