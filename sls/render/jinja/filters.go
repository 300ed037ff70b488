package jinja

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"

	"natron/internal/value"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

func (r *renderer) applyFilter(e *syntax.Expr, in *scope) any {
	if r.Guard == nil {
		input := r.pass(e.Args[0], in)
		args := r.arguments(e, in, false)
		return r.markupFilter(e, r.filter(e.Name), input, args)
	}
	before := r.Guard.reset(false)
	input, tainted := r.traced(e.Args[0], in)
	r.Guard.reset(false)
	args := r.arguments(e, in, false)
	before = r.Guard.reset(false) || before
	f := r.filter(e.Name)
	result, handled := r.Guard.filter(e.Name, f, input, tainted, args)
	if !handled {
		if r.Guard.taintIf(before); e.Name == "method_call" || strings.HasSuffix(e.Name, "_dict_key_value") {
			r.Guard.mayStore(input)
		}
		result = r.markupFilter(e, f, r.Guard.open(input), args)
	}
	// Where the guard wrote placeholders, they carry the taint from here on.
	text, _ := result.(string)
	r.Guard.taintIf(before || tainted && (!handled || !strings.Contains(text, r.Guard.marker) || result == input))
	return result
}

// HasFilter reports whether Jinja itself has a filter.
func HasFilter(name string) bool { return plainFilters()[name] != nil || lookingFilter(name) != nil }

func (r *renderer) filter(name string) py.Func {
	if f := r.Filter(name); f != nil {
		return f
	}
	if f := plainFilters()[name]; f != nil {
		return f
	}
	f := lookingFilter(name)
	if f == nil {
		py.Raise("natron has no filter named '%s'", name)
	}
	return func(x any, a py.Args) any { return f(r, x, a) }
}

// plainFilters are those that need only their arguments. Salt replaces unique, min, max and tojson with its own.
var plainFilters = sync.OnceValue(func() map[string]py.Func {
	return map[string]py.Func{
		"default": orDefault, "d": orDefault,
		"length": py.Unary(py.Len), "count": py.Unary(py.Len), "list": py.Unary(py.List),
		"string": py.Unary(py.Str), "pprint": py.Unary(Pretty),
		"lower": onText(strings.ToLower), "upper": onText(py.Upper), "capitalize": onText(py.Capitalize), "title": onText(title),
		"urlize": urlize, "striptags": onText(stripTags),
		"trim": func(x any, a py.Args) any { return py.Method("", "strip")(py.Str(x), a) },
		"center": func(x any, a py.Args) any {
			return py.Method("", "center")(py.Str(x), py.Args{Positional: []any{a.Bind("width?").Or(0, 80)}})
		},
		"replace": func(x any, a py.Args) any {
			p := a.Bind("old", "new", "count?")
			return py.Replace(py.Str(x), py.Str(p.Get(0)), py.Str(p.Get(1)), p.Int(2, -1))
		},
		"wordcount": py.Unary(func(x any) int {
			return len(strings.FieldsFunc(py.Str(x), func(r rune) bool { return !py.IsWord(r) }))
		}),
		"format": format, "indent": indent, "truncate": truncate, "wordwrap": wordWrap,
		"urlencode": py.Unary(urlEncode), "xmlattr": xmlAttr, "filesizeformat": fileSize,
		"int": toInt, "float": toFloat, "round": round, "abs": py.Unary(absolute),
		"dictsort": dictSort, "items": py.Unary(items), "reverse": py.Unary(reverse), "batch": batch, "slice": columns,
	}
})

func orDefault(x any, a py.Args) any {
	p := a.Bind("default_value?", "boolean?")
	if _, undefined := x.(*py.Undefined); undefined || p.Bool(1) && !py.Truth(x) {
		return p.Or(0, "")
	}
	return x
}

func toInt(x any, a py.Args) any {
	p := a.Bind("default?", "base?")
	if n, ok := py.Int(x, p.Int(1, 10)); ok {
		return n
	}
	if f, ok := py.Float(x); ok {
		if n, ok := py.Int(f, 10); ok {
			return n
		}
	}
	return p.Or(0, 0)
}

func toFloat(x any, a py.Args) any {
	if f, ok := py.Float(x); ok {
		return f
	}
	return a.Bind("default?").Or(0, 0.0)
}

func absolute(x any) any {
	if math.Signbit(py.AsFloat(x)) {
		return py.Sign("-", x)
	}
	return py.Sign("+", x)
}

func round(x any, a py.Args) any {
	p := a.Bind("precision?", "method?")
	f, digits := py.AsFloat(x), min(max(p.Int(0, 0), -300), 300)
	scale := math.Pow10(digits)
	_, isFloat := x.(float64)
	switch method := p.Text(1, "common"); {
	case method == "ceil":
		return (math.Ceil(f*scale) + 0) / scale // adding zero turns -0 into 0, as going through an int does
	case method == "floor":
		return (math.Floor(f*scale) + 0) / scale
	case method != "common":
		py.Raise("the method must be common, ceil or floor")
	case digits < 0:
		f = math.RoundToEven(f/math.Pow10(-digits)) * math.Pow10(-digits)
	case isFloat:
		f, _ = strconv.ParseFloat(strconv.FormatFloat(f, 'f', digits, 64), 64)
	default:
		return py.Sign("+", x)
	}
	if isFloat {
		return f
	}
	n, _ := big.NewFloat(f).Int(nil)
	return value.Integer(n)
}

// caseless lowers a string, unless case matters.
func caseless(v any, caseMatters bool) any {
	if text, ok := v.(string); ok && !caseMatters {
		return strings.ToLower(text)
	}
	return v
}

func dictSort(x any, a py.Args) any {
	p := a.Bind("case_sensitive?", "by?", "reverse?")
	by := slices.Index([]string{"key", "value"}, p.Text(1, "key"))
	if by < 0 {
		py.Raise("dictsort sorts by 'key' or by 'value'")
	}
	key := func(pair any) any { return caseless(pair.(value.Tuple)[by], p.Bool(0)) }
	return value.NewList(py.Sorted(py.Items(py.View{Dict: py.AsDict(x), Of: "items"}), key, p.Bool(2))...)
}

func items(x any) *py.Iterator {
	if _, undefined := x.(*py.Undefined); undefined {
		return &py.Iterator{}
	}
	return &py.Iterator{Items: py.Items(py.View{Dict: py.AsDict(x), Of: "items"})}
}

func reverse(x any) any {
	if _, ok := x.(string); ok {
		return py.Slice(x, nil, nil, -1)
	}
	list := py.List(x)
	slices.Reverse(list.Items)
	if _, once := x.(*py.Iterator); once {
		return list
	}
	return &py.Iterator{Items: list.Items}
}

func positive(v any) int {
	n := py.AsInt(v)
	if py.CheckSize(n, 64); n < 1 {
		py.Raise("the count must be at least 1")
	}
	return n
}

func batch(x any, a py.Args) any {
	p := a.Bind("linecount", "fill_with?")
	size, rows := positive(p.Get(0)), &py.Iterator{}
	for row := range slices.Chunk(py.List(x).Items, size) {
		for p.Get(1) != nil && len(row) < size {
			row = append(row, p.Get(1))
		}
		rows.Items = append(rows.Items, value.NewList(row...))
	}
	return rows
}

func columns(x any, a py.Args) any {
	p := a.Bind("slices", "fill_with?")
	count, rest, out := positive(p.Get(0)), py.Items(x), &py.Iterator{}
	size, longer := len(rest)/count, len(rest)%count
	for i := range count {
		column := value.NewList(slices.Clone(rest[:size])...)
		if rest = rest[size:]; i < longer {
			column.Append(rest[0])
			rest = rest[1:]
		} else if p.Get(1) != nil {
			column.Append(p.Get(1))
		}
		out.Items = append(out.Items, column)
	}
	return out
}

// lookingFilter finds the filters that look up attributes, filters or tests, or can give an undefined or markup.
func lookingFilter(name string) func(*renderer, any, py.Args) any {
	switch name {
	case "first":
		return picker(func(int) int { return 0 })
	case "last":
		return picker(func(n int) int { return n - 1 })
	case "random":
		return picker(rand.IntN)
	case "escape", "e":
		return marker((*renderer).escaped)
	case "forceescape":
		return marker(func(_ *renderer, x any) string { return escape(py.Str(x)) })
	case "safe":
		return marker(func(_ *renderer, x any) string { return py.Str(x) })
	case "attr":
		return (*renderer).attrFilter
	case "join":
		return (*renderer).join
	case "sum":
		return (*renderer).sum
	case "sort":
		return (*renderer).sort
	case "groupby":
		return (*renderer).groupBy
	case "map":
		return (*renderer).mapFilter
	case "select", "reject", "selectattr", "rejectattr":
		return func(r *renderer, x any, a py.Args) any {
			return r.selection(x, a, name[0] == 's', strings.HasSuffix(name, "attr"))
		}
	}
	return nil
}

func picker(index func(count int) int) func(*renderer, any, py.Args) any {
	return func(r *renderer, x any, a py.Args) any {
		a.Bind()
		all := py.Items(x)
		if len(all) == 0 {
			return &py.Undefined{Lax: r.Lax, Hint: "there is no item to take, as the sequence is empty"}
		}
		i := index(len(all))
		if once, ok := x.(*py.Iterator); ok {
			once.Items = all[i+1:]
		}
		return all[i]
	}
}

func (r *renderer) attrFilter(x any, a py.Args) any {
	name := py.Str(a.Bind("name").Get(0))
	if v, ok := py.Attr(x, name); ok {
		return v
	}
	return r.missing(x, name)
}

// getter follows an attribute such as "a.b.0". None is the item itself.
func (r *renderer) getter(attribute, otherwise any) func(any) any {
	path := value.OneOrMany(attribute)
	if text, ok := attribute.(string); ok {
		path = py.Map(strings.Split(text, "."), func(step string) any {
			if i, err := strconv.ParseUint(step, 10, 31); err == nil {
				return int(i)
			}
			return step
		})
	}
	return func(item any) any {
		for _, step := range path {
			item = r.item(item, step)
			if _, undefined := item.(*py.Undefined); undefined && otherwise != nil {
				item = otherwise
			}
		}
		return item
	}
}

func (r *renderer) join(x any, a py.Args) any {
	p := a.Bind("d?", "attribute?")
	get := r.getter(p.Get(1), nil)
	return py.Join(py.Map(py.Items(x), func(item any) string { return py.Str(get(item)) }), py.Str(p.Or(0, "")))
}

func (r *renderer) sum(x any, a py.Args) any {
	p := a.Bind("attribute?", "start?")
	total, get := p.Or(1, 0), r.getter(p.Get(0), nil)
	for _, item := range py.Items(x) {
		r.step()
		total = py.Binary("+", total, get(item))
	}
	return total
}

func (r *renderer) sort(x any, a py.Args) any {
	p := a.Bind("reverse?", "case_sensitive?", "attribute?")
	getters := []func(any) any{r.getter(p.Get(2), nil)}
	if names, ok := p.Get(2).(string); ok {
		getters = py.Map(strings.Split(names, ","), func(name string) func(any) any { return r.getter(name, nil) })
	}
	return value.NewList(py.Sorted(py.Items(x), func(item any) any {
		return value.Tuple(py.Map(getters, func(get func(any) any) any { return caseless(get(item), p.Bool(1)) }))
	}, p.Bool(0))...)
}

func (r *renderer) groupBy(x any, a py.Args) any {
	p := a.Bind("attribute", "default?", "case_sensitive?")
	get := r.getter(p.Get(0), p.Get(1))
	key := func(item any) any { return caseless(get(item), p.Bool(2)) }
	groups := &value.List{}
	var group *value.List
	for _, item := range py.Sorted(py.Items(x), key, false) {
		if group == nil || !py.Equal(key(group.Items[0]), key(item)) {
			group = &value.List{}
			groups.Append(value.Tuple{get(item), group})
		}
		group.Append(item)
	}
	return groups
}

// itemsIfTrue lets None and other false values through map and select, as Jinja2 does.
func itemsIfTrue(x any) []any {
	if py.Truth(x) {
		return py.Items(x)
	}
	return nil
}

// named splits off the first argument, which names something.
func named(a py.Args) (any, py.Args) {
	if len(a.Positional) == 0 {
		py.Raise("the name of a filter or an attribute is missing")
	}
	return a.Positional[0], py.Args{Positional: a.Positional[1:], Named: a.Named}
}

func (r *renderer) mapFilter(x any, a py.Args) any {
	if len(a.Positional) == 0 {
		p := a.Bind("attribute", "default?")
		return &py.Iterator{Items: py.Map(itemsIfTrue(x), r.getter(p.Get(0), p.Get(1)))}
	}
	name, rest := named(a)
	r.descend()
	defer func() { r.nesting-- }()
	return &py.Iterator{Items: py.Map(itemsIfTrue(x), func(item any) any {
		r.step()
		return r.filter(py.AsText(name))(item, rest)
	})}
}

func (r *renderer) selection(x any, a py.Args, keep, byAttribute bool) any {
	var attribute, test any
	if byAttribute {
		attribute, a = named(a)
	}
	if len(a.Positional) > 0 {
		test, a = named(a)
	}
	get := r.getter(attribute, nil)
	return &py.Iterator{Items: py.Keep(itemsIfTrue(x), func(item any) bool {
		r.step()
		if item = get(item); test != nil {
			item = r.test(py.AsText(test))(item, a)
		}
		return py.Truth(item) == keep
	})}
}
