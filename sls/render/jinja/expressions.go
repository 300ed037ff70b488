package jinja

import (
	"natron/internal/value"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

// eval gives the true value of an expression, with any placeholders in it put back.
func (r *renderer) eval(e *syntax.Expr, in *scope) any {
	if r.Guard != nil {
		return r.Guard.open(r.pass(e, in))
	}
	return r.pass(e, in)
}

// pass gives a value that is only passed on, so that placeholders may stay in it.
func (r *renderer) pass(e *syntax.Expr, in *scope) any {
	switch e.Kind {
	case syntax.Const:
		return e.Value
	case syntax.Name:
		return r.lookup(e, in)
	}
	r.descend()
	v := r.compound(e, in)
	r.nesting--
	return v
}

func (r *renderer) compound(e *syntax.Expr, in *scope) any {
	switch e.Kind {
	case syntax.Attr:
		return r.attr(r.owner(e.Args[0], e.Name, in), e.Name, e.Line)
	case syntax.Index:
		of := r.pass(e.Args[0], in)
		key := r.eval(e.Args[1], in)
		r.line = e.Line
		return r.item(r.Guard.openAt(of, key), key)
	case syntax.Slice:
		return py.Slice(r.eval(e.Args[0], in), r.eval(e.Args[1], in), r.eval(e.Args[2], in), r.eval(e.Args[3], in))
	case syntax.Call:
		return r.call(e, in)
	case syntax.Filter:
		return r.applyFilter(e, in)
	case syntax.Test:
		return r.test(e.Name)(r.eval(e.Args[0], in), r.arguments(e, in, false))
	case syntax.Not:
		return !py.Truth(r.eval(e.Args[0], in))
	case syntax.Unary:
		return py.Sign(e.Name, r.eval(e.Args[0], in))
	case syntax.Binary:
		return r.binary(e.Name, r.eval(e.Args[0], in), r.eval(e.Args[1], in))
	case syntax.And, syntax.Or:
		if left := r.eval(e.Args[0], in); py.Truth(left) == (e.Kind == syntax.Or) {
			return left
		}
		return r.pass(e.Args[1], in)
	case syntax.Compare:
		return r.compare(e, in)
	case syntax.Cond:
		return r.choose(e, in)
	case syntax.Concat:
		if e.Flags&syntax.Escaping != 0 {
			return r.joinMarkup(r.each(e.Args, in), "")
		}
		return py.Join(py.Map(e.Args, func(part *syntax.Expr) string { return r.text(part, in) }), "")
	}
	return r.construct(e, in)
}

func (r *renderer) construct(e *syntax.Expr, in *scope) any {
	switch e.Kind {
	case syntax.List:
		return value.NewList(r.each(e.Args, in)...)
	case syntax.Tuple:
		return value.Tuple(r.each(e.Args, in))
	case syntax.Dict:
		d := value.DictWithRoom(len(e.Args) / 2)
		for i := 0; i < len(e.Args); i += 2 {
			d.Put(py.Key(r.eval(e.Args[i], in)), r.eval(e.Args[i+1], in))
		}
		return d
	case syntax.Macro:
		return &macro{r, e, r.template, in}
	}
	defer r.Guard.reset(r.Guard.reset(false)) // what a body reads is in placeholders, and taints nothing else
	if e.Kind == syntax.Import {
		return r.module(py.Must(r.load(py.AsText(r.eval(e.Args[0], in)))), e.Flags, in)
	}
	r.enter(r.template)
	text := r.capture(func() { r.run(e.Body, in.child()) })
	r.callers = r.callers[:len(r.callers)-1]
	return text
}

func (r *renderer) each(items []*syntax.Expr, in *scope) []any {
	return py.Map(items, func(item *syntax.Expr) any { return r.eval(item, in) })
}

func (r *renderer) text(e *syntax.Expr, in *scope) string {
	v := r.pass(e, in)
	r.Guard.taintIf(r.Guard != nil && r.Guard.holdsTaint(v, 0))
	return py.Str(v)
}

func (r *renderer) lookup(e *syntax.Expr, in *scope) any {
	if v := in.find(e.Name); v != nil {
		r.Guard.taintIf(v.tainted)
		return v.value
	}
	r.line = e.Line
	if v, ok := r.Global(e.Name); ok {
		r.Guard.read(e.Name)
		return v
	}
	if e.Name == "self" {
		return self{r, in.page}
	}
	if f := builtInGlobal(e.Name); f != nil {
		return f
	}
	return &py.Undefined{Lax: r.Lax, Name: e.Name}
}

// owner evaluates what an attribute is taken of.
func (r *renderer) owner(e *syntax.Expr, name string, in *scope) any {
	if r.Guard != nil {
		return r.Guard.openAt(r.pass(e, in), name)
	}
	return r.pass(e, in)
}

// attr is x.name, which tries the method before the key.
func (r *renderer) attr(of any, name string, line int) any {
	r.line = line
	if v, ok := py.Attr(of, name); ok {
		return v
	}
	if d, ok := of.(*value.Dict); ok {
		if v, ok := d.Lookup(name); ok {
			return v
		}
	}
	return r.missing(of, name)
}

// item is x[key], which tries the key before the method.
func (r *renderer) item(of, key any) any {
	if v, ok := py.Item(of, key); ok {
		return v
	}
	if name, ok := key.(string); ok {
		if v, ok := py.Attr(of, name); ok {
			return v
		}
	}
	return r.missing(of, key)
}

// Explainer is an object that has its own words for an attribute that it lacks.
type Explainer interface{ Missing(name string) string }

func (r *renderer) missing(of, key any) *py.Undefined {
	u := &py.Undefined{Lax: r.Lax, Name: key, Owner: py.TypeName(py.Defined(of))}
	if object, ok := of.(Explainer); ok {
		u.Hint = object.Missing(py.Str(key))
	}
	return u
}

func (r *renderer) compare(e *syntax.Expr, in *scope) bool {
	left := r.eval(e.Args[0], in)
	for i, operator := range e.Keys {
		right := r.eval(e.Args[i+1], in)
		if !py.Compare(operator, left, right) {
			return false
		}
		left = right
	}
	return true
}

func (r *renderer) choose(e *syntax.Expr, in *scope) any {
	before := r.Guard.reset(false)
	holds := py.Truth(r.eval(e.Args[0], in))
	r.Guard.reset(before) // choosing between the author's texts does not make them untrusted
	switch {
	case holds:
		return r.pass(e.Args[1], in)
	case len(e.Args) > 2:
		return r.pass(e.Args[2], in)
	}
	return &py.Undefined{Lax: true, Hint: "the inline if was false, and has no else"}
}
