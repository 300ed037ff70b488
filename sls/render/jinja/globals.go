package jinja

import (
	"natron/internal/value"
	"natron/sls/render/py"
)

func builtInGlobal(name string) py.Callable {
	switch name {
	case "range":
		return py.Function(newRange)
	case "dict":
		return DictType{}
	case "namespace":
		return py.Function(func(a py.Args) any { return &namespace{Dict: py.Update(&value.Dict{}, a)} })
	case "cycler":
		return py.Function(func(a py.Args) any { return &cycler{items: nonEmpty(a.Positional)} })
	case "joiner":
		return py.Function(newJoiner)
	}
	return nil
}

func newRange(a py.Args) any {
	p := a.Bind("start", "stop?", "step?")
	r := py.Range{Stop: py.AsInt(p.Get(0)), Step: p.Int(2, 1)}
	if p.Given(1) {
		r.Start, r.Stop = r.Stop, py.AsInt(p.Get(1))
	}
	if r.Step == 0 {
		py.Raise("the step of a range cannot be zero")
	}
	if r.Len() > maxRange {
		py.Raise("a range may have at most %d items", maxRange)
	}
	return r
}

func newJoiner(a py.Args) any {
	separator, next := a.Bind("sep?").Or(0, ", "), any("")
	return py.Function(func(py.Args) any {
		text := next
		next = separator
		return text
	})
}

// DictType is dict, or if Ordered Salt's odict.
type DictType struct{ Ordered bool }

func (DictType) String() string { return "<class 'dict'>" }

// Call makes a dict.
func (t DictType) Call(a py.Args) any { return py.Update(&value.Dict{Ordered: t.Ordered}, a) }

// Attr offers fromkeys.
func (t DictType) Attr(name string) (any, bool) {
	method, _ := py.Attr(&value.Dict{Ordered: t.Ordered}, name)
	return method, name == "fromkeys"
}

type namespace struct {
	*value.Dict
	printing bool
}

func (n *namespace) Attr(name string) (any, bool) { return n.Lookup(name) }

func (n *namespace) String() string {
	if n.printing {
		panic(value.ErrTooDeep)
	}
	n.printing = true
	defer func() { n.printing = false }()
	return "<Namespace " + py.Repr(n.Dict) + ">"
}

type cycler struct {
	items []any
	at    int
}

func (*cycler) String() string { return "<Cycler>" }

func (c *cycler) Attr(name string) (any, bool) {
	switch name {
	case "current":
		return c.items[c.at], true
	case "reset":
		return py.Function(func(py.Args) any { c.at = 0; return nil }), true
	case "next":
		return py.Function(func(py.Args) any {
			item := c.items[c.at]
			c.at = (c.at + 1) % len(c.items)
			return item
		}), true
	}
	return nil, false
}
