package jinja

import (
	"strings"
	"unsafe"
	"weak"

	"natron/internal/value"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

// markup is the set of strings that are escaped already. Jinja gives those a subclass of str. Here each is a plain
// string that is known by its address, so that all which takes a string takes markup too.
type markup map[textIdentity]bool

type textIdentity struct {
	start weak.Pointer[byte]
	size  int
}

func identity(text string) textIdentity {
	return textIdentity{weak.Make(unsafe.StringData(text)), len(text)}
}

// mark returns a copy of text that is markup.
func (r *renderer) mark(text string) string {
	if r.marked == nil {
		r.marked = markup{}
	}
	r.steps += callSteps
	text = strings.Clone(text)
	r.marked[identity(text)] = text != ""
	return text
}

func (r *renderer) isMarkup(x any) bool {
	if text, ok := x.(string); ok {
		return r.marked != nil && r.marked[identity(text)]
	}
	_, ok := x.(*module)
	return ok
}

func (r *renderer) escaped(x any) string {
	if r.isMarkup(x) {
		return py.Str(x)
	}
	return escape(py.Str(x))
}

// marker makes a filter whose result is markup.
func marker(text func(*renderer, any) string) func(*renderer, any, py.Args) any {
	return func(r *renderer, x any, a py.Args) any {
		a.Bind()
		return r.mark(text(r, x))
	}
}

// escapeOperand escapes the strings that are about to be put into markup.
func (r *renderer) escapeOperand(x any) any {
	switch x := x.(type) {
	case string:
		return r.escaped(x)
	case value.Tuple:
		return value.Tuple(py.Map(x, r.escapeOperand))
	}
	return x
}

func (r *renderer) binary(operator string, a, b any) any {
	if r.marked == nil || !r.isMarkup(a) && (operator != "+" || !r.isMarkup(b)) {
		return py.Binary(operator, a, b)
	}
	return r.mark(py.Str(py.Binary(operator, r.escapeOperand(a), r.escapeOperand(b))))
}

// joinMarkup is join under autoescape: if any part is markup, the others are escaped.
func (r *renderer) joinMarkup(parts []any, separator any) string {
	anyMarkup := r.isMarkup(separator)
	for _, part := range parts {
		anyMarkup = anyMarkup || r.isMarkup(part)
	}
	if !anyMarkup {
		return py.Join(py.Map(parts, py.Str), py.Str(separator))
	}
	return r.mark(py.Join(py.Map(parts, r.escaped), r.escaped(separator)))
}

// keepMarkup applies a method to markup, which gives markup again.
func (r *renderer) keepMarkup(name string, method py.Func, x any, a py.Args) any {
	switch {
	case name == "format":
		a.Positional = py.Map(a.Positional, r.escapeOperand)
		for i, e := range a.Named.Entries() {
			a.Named.Entries()[i].Value = r.escapeOperand(e.Value)
		}
	case name == "replace" && len(a.Positional) > 1:
		a.Positional[1] = r.escapeOperand(a.Positional[1])
	case name == "join":
		return r.joinMarkup(py.Items(a.Bind("iterable").Get(0)), x)
	}
	result := method(x, a)
	if text, ok := result.(string); ok {
		return r.mark(text)
	}
	return result
}

// markupFilter applies a filter, with what it does to markup and under autoescape.
func (r *renderer) markupFilter(e *syntax.Expr, f py.Func, x any, a py.Args) any {
	escaping := e.Flags&syntax.Escaping != 0
	switch e.Name {
	case "escape", "e":
		if input := e.Args[0]; input.Kind == syntax.Filter && serializes(input.Name) {
			return r.mark(py.Str(x))
		}
	case "lower", "upper", "capitalize", "center", "trim", "indent", "truncate", "string", "format", "replace":
		if r.isMarkup(x) && (escaping || e.Name != "replace") {
			return r.keepMarkup(e.Name, f, x, a)
		}
	case "join":
		if escaping && a.Named.Len() == 0 && len(a.Positional) < 2 {
			return r.joinMarkup(py.Items(x), a.Bind("d?").Or(0, ""))
		}
	case "urlize", "xmlattr":
		if escaping {
			return r.mark(py.Str(f(x, a)))
		}
	}
	return f(x, a)
}

// serializes reports whether Salt has a filter return markup.
func serializes(filter string) bool {
	return filter == "json" || filter == "yaml" || filter == "xml" || filter == "python"
}
