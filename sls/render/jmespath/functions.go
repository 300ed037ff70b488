package jmespath

import (
	"math"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/sls/render/py"
)

func unlessNone(q query) query {
	return func(v any) any {
		if v == nil {
			return nil
		}
		return q(v)
	}
}

func onList(f func(*value.List) any) query {
	return func(v any) any {
		if list, ok := v.(*value.List); ok {
			return f(list)
		}
		return nil
	}
}

func notNone(items []any) []any { return py.Keep(items, func(item any) bool { return item != nil }) }

func project(each query) query {
	return onList(func(l *value.List) any { return value.NewList(notNone(py.Map(l.Items, each))...) })
}

func flatten(v any) any {
	return onList(func(l *value.List) any {
		flat := &value.List{}
		for _, item := range l.Items {
			flat.Append(asArray(item).Items...)
			py.CheckSize(len(flat.Items), 16)
		}
		return flat
	})(v)
}

func dictValues(v any) any {
	if d, ok := v.(*value.Dict); ok {
		return py.List(py.View{Dict: d, Of: "values"})
	}
	return nil
}

func asArray(v any) *value.List {
	if list, ok := v.(*value.List); ok {
		return list
	}
	return value.NewList(v)
}

func typeOf(v any) string {
	return map[string]string{
		"NoneType": "null", "bool": "boolean", "int": "number", "float": "number", "str": "string", "list": "array", "dict": "object",
	}[value.TypeName(v)]
}

// truth differs from Python's in that 0 is true.
func truth(v any) bool { return typeOf(v) == "number" || value.Truth(v) }

func compare(operator string, a, b any) any {
	kind, alike := typeOf(a), typeOf(a) == typeOf(b)
	if operator == "==" || operator == "!=" {
		return (alike && value.Equal(a, b)) == (operator == "==")
	}
	if alike && (kind == "number" || kind == "string") {
		return py.Compare(operator, a, b)
	}
	return nil
}

func call(name string, args []any) any {
	switch {
	case name == "merge":
		merged := &value.Dict{}
		for _, d := range args {
			merged.Update(py.AsDict(d))
		}
		return merged
	case name == "not_null":
		return append(notNone(args), nil)[0]
	case len(args) == 1:
		return callUnary(name, args[0])
	case len(args) == 2:
		return callBinary(name, args[0], args[1])
	}
	return unknown(name)
}

func unknown(name string) any {
	py.Raise("JMESPath has no function %s() with so many arguments", name)
	return nil
}

func array(v any) []any { return py.As[*value.List](v, "an array").Items }

func callUnary(name string, v any) any {
	switch name {
	case "length":
		return py.Len(v)
	case "type":
		return typeOf(v)
	case "keys":
		return py.List(py.AsDict(v))
	case "values":
		return dictValues(py.AsDict(v))
	case "reverse":
		return py.Slice(v, nil, nil, -1)
	case "sort", "min", "max":
		return callBinary(name+"_by", v, query(py.Self))
	case "to_array":
		return asArray(v)
	case "to_string":
		if text, ok := v.(string); ok {
			return text
		}
		return string(py.Must(value.AppendJSON(nil, v, value.JSONOptions{ASCII: true, Comma: ",", Colon: ":"})))
	}
	return callNumeric(name, v)
}

func callNumeric(name string, v any) any {
	switch name {
	case "to_number":
		if typeOf(v) == "number" {
			return v
		}
		text, _ := v.(string)
		if n, ok := py.Int(text, 10); ok {
			return n
		} else if f, ok := py.Float(text); ok {
			return f
		}
		return nil
	case "abs":
		if py.AsFloat(v) < 0 {
			return py.Sign("-", v)
		}
		return v
	case "ceil":
		return py.Sign("-", callNumeric("floor", py.Sign("-", v)))
	case "floor":
		n, _ := py.Int(math.Floor(py.AsFloat(v)), 10)
		return n
	case "sum":
		var sum any = 0
		for _, item := range array(v) {
			sum = py.Binary("+", sum, item)
		}
		return sum
	case "avg":
		if len(array(v)) == 0 {
			return nil
		}
		return py.Binary("/", callNumeric("sum", v), len(array(v)))
	}
	return unknown(name)
}

func callBinary(name string, a, b any) any {
	switch name {
	case "contains":
		return py.Contains(a, b)
	case "starts_with":
		return strings.HasPrefix(py.AsText(a), py.AsText(b))
	case "ends_with":
		return strings.HasSuffix(py.AsText(a), py.AsText(b))
	case "join":
		return py.Join(py.Map(array(b), py.AsText), py.AsText(a))
	case "map":
		return value.NewList(py.Map(array(b), py.As[query](a, "an &expression"))...)
	case "sort_by":
		return value.NewList(py.Sorted(array(a), py.As[query](b, "an &expression"), false)...)
	case "min_by", "max_by":
		return slices.Concat(py.Sorted(array(a), py.As[query](b, "an &expression"), name == "max_by"), []any{nil})[0]
	}
	return unknown(name)
}
