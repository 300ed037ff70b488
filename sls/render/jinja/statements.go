package jinja

import (
	"natron/internal/value"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

// flow is how a body ended.
type flow int

const (
	onward flow = iota
	broke
	continued
)

func (r *renderer) run(body []*syntax.Stmt, in *scope) flow {
	r.descend()
	ended := onward
	for i := 0; i < len(body) && ended == onward; i++ {
		r.line = body[i].Line
		ended = r.statement(body[i], in)
	}
	r.nesting--
	return ended
}

func (r *renderer) descend() {
	if r.nesting++; r.nesting > maxNesting {
		py.Raise("the template is nested too deeply")
	}
}

func (r *renderer) statement(s *syntax.Stmt, in *scope) flow {
	switch s.Kind {
	case syntax.Text:
		if !in.page.muted(r) {
			r.write(s.Text)
		}
	case syntax.Print:
		if !in.page.muted(r) {
			r.print(s.Value, in)
		}
	case syntax.Do:
		r.eval(s.Value, in)
	case syntax.Set:
		v, tainted := r.traced(s.Value, in)
		r.assign(s.Target, variable{value: v, tainted: tainted, private: s.Flags&syntax.Private != 0}, in)
	case syntax.If:
		for _, branch := range s.Body {
			if r.line = branch.Line; branch.Value == nil || py.Truth(r.eval(branch.Value, in)) {
				return r.run(branch.Body, in)
			}
		}
	case syntax.For:
		items, tainted := r.revealed(s.Value, in)
		return r.loop(s, items, tainted, 1, in)
	case syntax.With:
		return r.with(s, in)
	case syntax.Group:
		return r.run(s.Body, in)
	case syntax.Break:
		return broke
	case syntax.Continue:
		return continued
	default:
		r.fileStatement(s, in)
	}
	return onward
}

func (r *renderer) print(e *syntax.Expr, in *scope) {
	v, tainted := r.traced(e, in)
	text := py.Str(v)
	if r.Guard != nil && (tainted || r.Guard.holdsTaint(v, 0)) {
		text = r.Guard.hold(held{text: text, value: v})
	}
	r.write(text)
}

func (r *renderer) with(s *syntax.Stmt, in *scope) flow {
	inner := in.child()
	for i := 0; s.Target != nil && i < len(s.Target.Args); i++ {
		v, tainted := r.traced(s.Value.Args[i], in)
		r.assign(s.Target.Args[i], variable{value: v, tainted: tainted}, inner)
	}
	return r.run(s.Body, inner)
}

func (r *renderer) assign(target *syntax.Expr, v variable, in *scope) {
	switch target.Kind {
	case syntax.Name:
		v.name = target.Name
		in.set(v)
	case syntax.Attr:
		ns := py.As[*namespace](r.eval(target.Args[0], in), "a namespace, whose attributes alone can be set")
		if ns.Put(target.Name, v.value); v.tainted {
			r.Guard.spoil(ns)
		}
	default:
		items := py.Items(v.value)
		if len(items) != len(target.Args) {
			py.Raise("cannot unpack %d values into %d names", len(items), len(target.Args))
		}
		for i, item := range items {
			v.value = item
			r.assign(target.Args[i], v, in)
		}
	}
}

// loop is a for loop under way, and what its body sees as `loop`.
type loop struct {
	r       *renderer
	s       *syntax.Stmt
	in      *scope
	tainted bool
	depth   int

	source  []any
	live    *value.List // if set, it is the source, and may grow or shrink meanwhile
	view    py.View     // if it has a dict, it is the source, and its values may change meanwhile
	numbers py.Range    // if it has a step, it is the source
	size    int
	taken   int   // of the source
	kept    []any // the items that passed the loop's test so far
	index   int
	changed any
}

func (r *renderer) loop(s *syntax.Stmt, over any, tainted bool, depth int, in *scope) flow {
	l := &loop{r: r, s: s, in: in, tainted: tainted, depth: depth}
	l.live, _ = over.(*value.List)
	if l.view, _ = over.(py.View); l.view.Dict == nil {
		l.view.Dict, _ = over.(*value.Dict)
		l.view.Of = "keys"
	}
	if l.numbers, _ = over.(py.Range); l.numbers.Step != 0 {
		l.size = l.numbers.Len()
	} else if l.size = l.view.Dict.Len(); l.view.Dict == nil {
		l.source = py.Items(over)
		l.size = len(l.source)
	}
	inner, finished := in.child(), false
	inner.variables = make([]variable, 1, 4)
	for ; l.reaches(l.index); l.index++ {
		inner.variables = append(inner.variables[:0], variable{name: "loop", value: l})
		r.step()
		r.assign(s.Target, variable{value: l.item(l.index), tainted: tainted}, inner)
		ended := r.run(s.Body, inner)
		if finished = finished || ended == onward; ended == broke {
			break
		}
		r.line = s.Line
	}
	if finished || s.Else == nil { // as in Jinja2, else runs unless some turn got to its end
		return onward
	}
	return r.run(s.Else, in.child())
}

// reaches reports whether the loop has an item i. The loop's test runs no earlier than it must, as it may depend
// on what earlier turns did.
func (l *loop) reaches(i int) bool {
	if l.live != nil {
		l.source, l.size = l.live.Items, len(l.live.Items)
	} else if l.view.Dict != nil && l.view.Dict.Len() != l.size {
		py.Raise("the dict changed size while the loop went over it")
	}
	if l.s.Test == nil {
		return i < l.size
	}
	for i >= len(l.kept) && l.taken < l.size {
		item, inner := l.sourceItem(l.taken), l.in.child()
		l.taken++
		l.r.step()
		l.r.assign(l.s.Target, variable{value: item, tainted: l.tainted}, inner)
		if py.Truth(l.r.eval(l.s.Test, inner)) {
			l.kept = append(l.kept, item)
		}
		l.reaches(-1) // the test may have changed the source
	}
	return i < len(l.kept)
}

func (l *loop) item(i int) any {
	if l.s.Test == nil {
		return l.sourceItem(i)
	}
	return l.kept[i]
}

func (l *loop) sourceItem(i int) any {
	if l.view.Dict != nil {
		return l.view.Item(l.view.Dict.Entries()[i])
	}
	if l.numbers.Step != 0 {
		return l.numbers.Start + i*l.numbers.Step
	}
	return l.source[i]
}

func (l *loop) length() int {
	if l.reaches(py.MaxItems); l.s.Test == nil {
		return l.size
	}
	return len(l.kept)
}

func (l *loop) String() string {
	return "<LoopContext " + value.Str(l.index+1) + "/" + value.Str(l.length()) + ">"
}

func (l *loop) Attr(name string) (any, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "first":
		return l.index == 0, true
	case "last":
		return !l.reaches(l.index + 1), true
	case "length":
		return l.length(), true
	case "revindex":
		return l.length() - l.index, true
	case "revindex0":
		return l.length() - l.index - 1, true
	case "depth":
		return l.depth, true
	case "depth0":
		return l.depth - 1, true
	case "previtem":
		return l.neighbour(l.index - 1)
	case "nextitem":
		return l.neighbour(l.index + 1)
	case "cycle":
		return py.Function(func(a py.Args) any { return nonEmpty(a.Positional)[l.index%len(a.Positional)] }), true
	case "changed":
		return py.Function(func(a py.Args) any {
			before := l.changed
			l.changed = value.Tuple(a.Positional)
			return !py.Equal(before, l.changed)
		}), true
	}
	return nil, false
}

func (l *loop) neighbour(i int) (any, bool) {
	if i < 0 || !l.reaches(i) {
		return nil, false
	}
	l.r.Guard.taintIf(l.tainted)
	return l.item(i), true
}

// Call runs a recursive loop again, one level down.
func (l *loop) Call(a py.Args) any {
	if l.s.Flags&syntax.Recursive == 0 {
		py.Raise("only a loop marked 'recursive' can be called")
	}
	over := unwrap(a.Bind("iterable").Get(0))
	l.r.enter(l.r.template)
	text := l.r.capture(func() { l.r.loop(l.s, over.value, over.tainted, l.depth+1, l.in) })
	l.r.leave()
	return text
}

func nonEmpty(items []any) []any {
	if len(items) == 0 {
		py.Raise("there are no items to cycle through")
	}
	return items
}
