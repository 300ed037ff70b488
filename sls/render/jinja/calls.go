package jinja

import (
	"natron/internal/value"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

func (r *renderer) call(e *syntax.Expr, in *scope) any {
	var callee any
	if target := e.Args[0]; target.Kind == syntax.Attr {
		of := r.pass(target.Args[0], in)
		if method := py.Method(of, target.Name); method != nil {
			return r.callMethod(method, of, e, in)
		}
		callee = r.attr(r.Guard.openAt(of, target.Name), target.Name, target.Line)
	} else {
		callee = r.eval(target, in)
	}
	f := py.As[py.Callable](callee, "something that can be called")
	switch f.(type) {
	case *macro, *loop, blockReference:
		defer r.Guard.reset(r.Guard.reset(false)) // what a body reads is in placeholders, and taints nothing else
		text := f.Call(r.arguments(e, in, true))
		if e.Flags&syntax.Escaping != 0 {
			return r.mark(py.Str(text))
		}
		return text
	}
	args := r.arguments(e, in, false)
	r.Guard.mayStore(args.Positional...)
	r.step()
	return f.Call(args)
}

func (r *renderer) callMethod(method py.Func, of any, e *syntax.Expr, in *scope) any {
	args := r.arguments(e, in, false)
	if r.isMarkup(of) {
		return r.keepMarkup(e.Args[0].Name, method, r.Guard.open(of), args)
	}
	if r.Guard == nil {
		return method(of, args)
	}
	switch name := e.Args[0].Name; {
	case name == "get" && len(args.Positional) > 0:
		return method(r.Guard.openAt(of, args.Positional[0]), args)
	case stores(name) && r.Guard.tainted:
		r.Guard.spoil(of)
	}
	return method(r.Guard.open(of), args)
}

// arguments evaluates those of a call, filter or test. For a macro, each that is tainted is wrapped in a variable.
func (r *renderer) arguments(e *syntax.Expr, in *scope, forMacro bool) (a py.Args) {
	if len(e.Keys) > 0 && e.Keys[0] == "" {
		a.Positional = make([]any, 0, len(e.Keys))
	}
	for i, key := range e.Keys {
		v, tainted := r.traced(e.Args[i+1], in)
		if !forMacro {
			v, tainted = r.Guard.open(v), false
		}
		switch key {
		case "":
			a.Positional = append(a.Positional, wrap(v, tainted))
		case "*":
			for _, item := range py.Items(v) {
				a.Positional = append(a.Positional, wrap(item, tainted))
			}
		case "**":
			for _, entry := range py.AsDict(v).Entries() {
				addKeyword(&a, py.AsText(entry.Key), wrap(entry.Value, tainted))
			}
		default:
			addKeyword(&a, key, wrap(v, tainted))
		}
	}
	r.line = e.Line
	return a
}

func addKeyword(a *py.Args, name string, v any) {
	if a.Named == nil {
		a.Named = &value.Dict{}
	}
	if a.Named.Has(name) {
		py.Raise("the argument '%s' is given twice", name)
	}
	a.Named.Put(name, v)
}

func wrap(v any, tainted bool) any {
	if tainted {
		return variable{value: v, tainted: true}
	}
	return v
}

func unwrap(v any) variable {
	if wrapped, ok := v.(variable); ok {
		return wrapped
	}
	return variable{value: v}
}

type macro struct {
	r *renderer
	*syntax.Expr
	template *Template
	closure  *scope
}

func (m *macro) String() string { return "<Macro '" + m.Name + "'>" }

func (m *macro) Attr(name string) (any, bool) {
	switch name {
	case "name":
		return m.Name, true
	case "arguments":
		return value.Tuple(value.ListOf(m.Keys).Items), true
	}
	flag := map[string]syntax.Flags{
		"catch_varargs": syntax.UsesVarargs, "catch_kwargs": syntax.UsesKwargs, "caller": syntax.UsesCaller,
	}[name]
	return m.Flags&flag != 0, flag != 0
}

func (m *macro) Call(a py.Args) any {
	r, inner := m.r, m.closure.child()
	inner.variables = make([]variable, len(m.Keys), len(m.Keys)+2)
	var unset []int
	for i, name := range m.Keys {
		var v any
		var given bool
		if given = i < len(a.Positional); given {
			v = a.Positional[i]
		} else if v, given = a.Named.Delete(name); !given {
			v, unset = &py.Undefined{Lax: r.Lax, Name: name}, append(unset, i)
		}
		inner.variables[i] = unwrap(v)
		inner.variables[i].name = name
	}
	m.bindRest(a.Positional[min(len(m.Keys), len(a.Positional)):], a.Named, inner)
	r.enter(m.template)
	for _, i := range unset {
		if d := i - len(m.Keys) + len(m.Args); d >= 0 {
			inner.variables[i].value, inner.variables[i].tainted = r.traced(m.Args[d], inner)
		}
	}
	text := r.capture(func() { r.run(m.Body, inner) })
	r.leave()
	return text
}

// bindRest gives the arguments that no parameter took to caller, varargs and kwargs, if the macro uses them.
func (m *macro) bindRest(positional []any, named *value.Dict, inner *scope) {
	tainted := false
	plain := func(v any) any {
		tainted = tainted || unwrap(v).tainted
		return unwrap(v).value
	}
	if m.Flags&syntax.UsesCaller != 0 {
		caller, given := named.Delete("caller")
		if !given {
			caller = &py.Undefined{Lax: m.r.Lax, Hint: "the macro was not called by a call tag, so it has no caller"}
		}
		inner.set(variable{name: "caller", value: plain(caller)})
	}
	if m.Flags&syntax.UsesVarargs != 0 {
		rest := value.Tuple(py.Map(positional, plain))
		inner.set(variable{name: "varargs", value: rest, tainted: tainted})
	} else if len(positional) > 0 {
		py.Raise("the macro '%s' takes at most %d arguments", m.Name, len(m.Keys))
	}
	if m.Flags&syntax.UsesKwargs != 0 {
		rest := &value.Dict{}
		for _, e := range named.Entries() {
			rest.Put(e.Key, plain(e.Value))
		}
		inner.set(variable{name: "kwargs", value: rest, tainted: tainted})
	} else if named.Len() > 0 {
		py.Raise("the macro '%s' takes no argument '%s'", m.Name, named.Keys()[0])
	}
}
