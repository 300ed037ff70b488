package jinja

import (
	"errors"
	"fmt"

	"natron/internal/value"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

// page is one run of a template and of those that it extends.
type page struct {
	top    *scope
	blocks map[string][]block // the child's first
	parent *Template          // set once an extends tag has run
	depth  int                // of the top level, in callers
}

type block struct {
	*syntax.Stmt
	template *Template
}

// muted reports whether output is dropped: at the top level of a template, after its extends tag.
func (p *page) muted(r *renderer) bool { return p.parent != nil && len(r.callers) == p.depth }

func (p *page) addBlocks(t *Template) {
	for name, s := range t.Blocks {
		if p.blocks == nil {
			p.blocks = map[string][]block{}
		}
		p.blocks[name] = append(p.blocks[name], block{s, t})
	}
}

// runTemplate returns the scope of the template's top level.
func (r *renderer) runTemplate(t *Template, context *scope) *scope {
	p := &page{}
	p.top = &scope{outer: context, page: p}
	p.addBlocks(t)
	r.runPage(t, p)
	return p.top
}

func (r *renderer) runPage(t *Template, p *page) {
	p.depth = len(r.callers)
	r.run(t.Body, p.top)
	if parent := p.parent; parent != nil {
		p.parent = nil
		r.enter(parent)
		r.runPage(parent, p)
		r.leave()
	}
}

func (r *renderer) fileStatement(s *syntax.Stmt, in *scope) {
	switch s.Kind {
	case syntax.Block:
		if !in.page.muted(r) {
			if s.Flags&syntax.Scoped == 0 {
				in = in.page.top
			}
			r.runBlock(in.page.blocks[s.Text], in)
		}
	case syntax.Extends:
		if in.page.parent != nil {
			py.Raise("a template can extend only one other")
		}
		in.page.parent = py.Must(r.load(r.eval(s.Value, in)))
		in.page.addBlocks(in.page.parent)
	case syntax.Include:
		t, err := r.load(r.eval(s.Value, in))
		if s.Flags&syntax.IgnoreMissing == 0 || !errors.Is(err, ErrNoTemplate) {
			r.write(r.module(py.Must(t, err), s.Flags, in).text)
		}
	case syntax.From:
		m := r.eval(s.Value, in).(*module)
		for i, name := range s.Target.Keys {
			v, ok := m.export(name)
			if !ok {
				v.value = &py.Undefined{Lax: r.Lax, Hint: fmt.Sprintf("the template '%s' does not export '%s'", m.name, name)}
			}
			v.private = true
			r.assign(s.Target.Args[i], v, in)
		}
	}
}

// load finds a template by its name, or the first that is there of several.
func (r *renderer) load(names any) (t *Template, err error) {
	err = ErrNoTemplate
	for _, name := range value.OneOrMany(py.Defined(names)) {
		if t, err = r.Load(py.AsText(name), r.template); !errors.Is(err, ErrNoTemplate) {
			break
		}
	}
	return t, err
}

func (r *renderer) runBlock(versions []block, in *scope) {
	b, inner := versions[0], in.child()
	if b.Flags&syntax.Required != 0 {
		py.Raise("the required block '%s' is not filled", b.Text)
	}
	if len(versions) > 1 {
		inner.set(variable{name: "super", value: blockReference{r, versions[1:], in}})
	}
	r.enter(b.template)
	r.run(b.Body, inner)
	r.leave()
}

// blockReference is super, or self.name.
type blockReference struct {
	r        *renderer
	versions []block
	in       *scope
}

func (blockReference) String() string { return "<BlockReference>" }

func (b blockReference) Call(a py.Args) any {
	a.Bind()
	return b.r.capture(func() { b.r.runBlock(b.versions, b.in) })
}

func (b blockReference) Attr(name string) (any, bool) {
	return blockReference{b.r, b.versions[1:], b.in}, name == "super" && len(b.versions) > 1
}

// self offers a page's blocks by name.
type self struct {
	r    *renderer
	page *page
}

func (self) String() string { return "<TemplateReference>" }

func (s self) Attr(name string) (any, bool) {
	return blockReference{s.r, s.page.blocks[name], s.page.top}, s.page.blocks[name] != nil
}

// module is a template that has been run: its text, and the names that it set.
type module struct {
	name, text string
	top        *scope
	guard      *Guard
}

func (r *renderer) module(t *Template, flags syntax.Flags, in *scope) *module {
	shared := flags&syntax.WithContext == 0
	if m := r.modules[t]; shared && m != nil {
		return m
	}
	m := &module{name: t.Name, guard: r.Guard}
	if shared {
		in = r.bareScope()
	} else {
		in = in.snapshot()
	}
	r.enter(t)
	m.text = r.capture(func() { m.top = r.runTemplate(t, in) })
	r.leave()
	if shared {
		if r.modules == nil {
			r.modules = map[*Template]*module{}
		}
		r.modules[t] = m
	}
	return m
}

func (m *module) String() string { return m.text }

// SourceName is the file that the module came from, for errors in its text.
func (m *module) SourceName() string { return m.name }

func (m *module) export(name string) (variable, bool) {
	if v := m.top.own(name); v != nil && !v.private && name[0] != '_' {
		return *v, true
	}
	return variable{}, false
}

func (m *module) Attr(name string) (any, bool) {
	v, ok := m.export(name)
	m.guard.taintIf(v.tainted)
	return v.value, ok
}
