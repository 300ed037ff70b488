package py

import (
	"encoding/hex"
	"math"
	"slices"
	"sync"

	"natron/internal/value"
)

// Attr is getattr(v, name), and whether there is such a thing. It does not look at a dict's keys.
func Attr(v any, name string) (any, bool) {
	if method := Method(v, name); method != nil {
		return Function(func(a Args) any { return method(v, a) }), true
	}
	switch v := v.(type) {
	case Object:
		return v.Attr(name)
	case value.Tuple: // the pairs of groupby
		if i := slices.Index([]string{"grouper", "list"}, name); i >= 0 && len(v) == 2 {
			return v[i], true
		}
	case Range:
		if i := slices.Index([]string{"start", "stop", "step"}, name); i >= 0 {
			return []int{v.Start, v.Stop, v.Step}[i], true
		}
	}
	return nil, false
}

// Method finds a method of a built-in type, or nil.
func Method(v any, name string) Func {
	switch v := v.(type) {
	case *value.Dict:
		if name == "move_to_end" && !v.Ordered {
			return nil
		}
		return dictMethod(name)
	case string:
		return stringMethods()[name]
	case *value.List:
		return listMethods()[name]
	case value.Tuple:
		if name == "count" || name == "index" {
			return listMethods()[name]
		}
	case value.Bytes:
		return bytesMethod(name)
	case float64:
		if name == "is_integer" {
			return Unary(func(x any) bool { return math.Mod(AsFloat(x), 1) == 0 })
		}
	case int:
		if name == "bit_length" {
			return Unary(func(x any) int { n, _ := bigInt(x); return n.BitLen() })
		}
	}
	return nil
}

func bytesMethod(name string) Func {
	switch name {
	case "decode":
		return func(x any, a Args) any { return decode(AsBytes(x), a.Bind("encoding?", "errors?")) }
	case "hex":
		return Unary(func(x any) string { return hex.EncodeToString([]byte(AsBytes(x))) })
	}
	return nil
}

// dictMethod is a switch since every d.key asks it first.
func dictMethod(name string) Func {
	switch name {
	case "get":
		return dictGet
	case "keys":
		return func(x any, a Args) any { a.Bind(); return View{AsDict(x), "keys"} }
	case "values":
		return func(x any, a Args) any { a.Bind(); return View{AsDict(x), "values"} }
	case "items":
		return func(x any, a Args) any { a.Bind(); return View{AsDict(x), "items"} }
	case "update":
		return func(x any, a Args) any { Update(AsDict(x), a); return nil }
	case "copy":
		return Unary(func(x any) any { return AsDict(x).Copy() })
	case "clear":
		return Unary(func(x any) any { AsDict(x).Clear(); return nil })
	case "setdefault":
		return dictSetDefault
	case "pop":
		return dictPop
	case "popitem":
		return dictPopItem
	case "fromkeys":
		return dictFromKeys
	case "move_to_end":
		return dictMoveToEnd
	}
	return nil
}

func dictGet(x any, a Args) any {
	p := a.Bind("key", "default?")
	if !isLax(p.Get(0)) {
		if v, ok := AsDict(x).LookupKey(Key(p.Get(0))); ok {
			return v
		}
	}
	return p.Get(1)
}

func dictSetDefault(x any, a Args) any {
	v := dictGet(x, a)
	AsDict(x).Put(Key(a.Bind("key", "default?").Get(0)), v)
	return v
}

func dictPop(x any, a Args) any {
	p := a.Bind("key", "default?")
	if v, ok := AsDict(x).Delete(Key(p.Get(0))); ok {
		return v
	}
	if !p.Given(1) {
		Raise("there is no key %s", value.Repr(p.Get(0)))
	}
	return p.Get(1)
}

func dictPopItem(x any, a Args) any {
	entries := AsDict(x).Entries()
	if len(entries) == 0 {
		Raise("the dict is empty")
	}
	e := entries[0]
	if Truth(a.Bind("last?").Or(0, true)) {
		e = entries[len(entries)-1]
	}
	AsDict(x).Delete(e.Key)
	return value.Tuple{e.Key, e.Value}
}

func dictFromKeys(x any, a Args) any {
	p, d := a.Bind("iterable", "value?"), &value.Dict{Ordered: AsDict(x).Ordered}
	for _, key := range Items(p.Get(0)) {
		d.Put(Key(key), p.Get(1))
	}
	return d
}

func dictMoveToEnd(x any, a Args) any {
	p, d := a.Bind("key", "last?"), AsDict(x)
	v, rest := dictPop(x, Args{Positional: []any{p.Get(0)}}), &value.Dict{}
	if !Truth(p.Or(1, true)) {
		rest = d.Copy()
		d.Clear()
	}
	d.Put(p.Get(0), v)
	d.Update(rest)
	return nil
}

// Update is d.update(...), which takes a dict or pairs, and keywords. It returns d.
func Update(d *value.Dict, a Args) *value.Dict {
	source := Args{Positional: a.Positional}.Bind("mapping?").Or(0, value.Tuple{})
	if other, ok := source.(*value.Dict); ok {
		return d.Update(other).Update(a.Named)
	}
	for _, item := range Items(source) {
		pair := Items(item)
		if len(pair) != 2 {
			Raise("a dict is made from pairs, not from sequences of length %d", len(pair))
		}
		d.Put(Key(pair[0]), pair[1])
	}
	return d.Update(a.Named)
}

func onList(f func(l *value.List, p Bound) any, params ...string) Func {
	return func(x any, a Args) any {
		l := x.(*value.List)
		CheckSize(len(l.Items), 16)
		return f(l, a.Bind(params...))
	}
}

var listMethods = sync.OnceValue(func() map[string]Func {
	return map[string]Func{
		"append":  onList(func(l *value.List, p Bound) any { l.Append(p.Get(0)); return nil }, "object"),
		"extend":  onList(func(l *value.List, p Bound) any { l.Append(Items(p.Get(0))...); return nil }, "iterable"),
		"clear":   onList(func(l *value.List, _ Bound) any { l.Items = nil; return nil }),
		"copy":    Unary(List),
		"reverse": onList(func(l *value.List, _ Bound) any { slices.Reverse(l.Items); return nil }),
		"sort":    onList(listSort, "key?", "reverse?"),
		"pop":     onList(listPop, "index?"),
		"insert": onList(func(l *value.List, p Bound) any {
			l.Items = slices.Insert(l.Items, bounds(len(l.Items), p.Get(0), nil, nil).Start, p.Get(1))
			return nil
		}, "index", "object"),
		"remove": onList(func(l *value.List, p Bound) any {
			i := indexOf(l.Items, p)
			l.Items = slices.Delete(l.Items, i, i+1)
			return nil
		}, "value"),
		"index": func(x any, a Args) any { return indexOf(Items(x), a.Bind("value", "start?", "stop?")) },
		"count": func(x any, a Args) any {
			wanted := a.Bind("value").Get(0)
			return len(Keep(Items(x), func(item any) bool { return Equal(item, wanted) }))
		},
	}
})

func indexOf(items []any, p Bound) int {
	r := bounds(len(items), p.Get(1), p.Get(2), nil)
	for i := r.Start; i < r.Stop; i++ {
		if Equal(items[i], p.Get(0)) {
			return i
		}
	}
	Raise("the value is not in the list")
	return 0
}

func listPop(l *value.List, p Bound) any {
	i := p.Int(0, -1)
	v, ok := Item(l, i)
	if !ok {
		Raise("pop from an empty list, or past its end")
	}
	i = (i + len(l.Items)) % len(l.Items)
	l.Items = slices.Delete(l.Items, i, i+1)
	return v
}

func listSort(l *value.List, p Bound) any {
	key := Self
	if p.Get(0) != nil {
		key = func(item any) any { return As[Callable](p.Get(0), "a function").Call(Args{Positional: []any{item}}) }
	}
	items := l.Items
	l.Items = nil // as in Python, so that a key function cannot sort it again without end
	l.Items = Sorted(items, key, p.Bool(1))
	return nil
}
