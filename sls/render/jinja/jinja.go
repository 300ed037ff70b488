// Package jinja renders templates as Jinja2 does in Salt's sandbox.
//
// A render is bounded in depth, size, steps and time, and whatever goes wrong in it comes back as an error that
// names the file and line, and the includes, imports and macros that led there. A [Template] may be rendered by any
// number of goroutines at once; an [Environment] serves one render.
package jinja

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"natron/internal/lru"
	"natron/internal/value"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

const (
	maxCalls   = 1000   // macros, includes and imports inside one another
	maxNesting = 50_000 // nodes under evaluation, which is what fills the stack
	maxRange   = 100_000
	callSteps  = 5 // what entering a macro or a file counts for, being that much slower than the turn of a loop
	maxTrace   = 8 // callers that an error names
)

// ErrNoTemplate is what [Environment.Load] wraps for a file that is not there.
var ErrNoTemplate = errors.New("no such template")

// Template is a parsed file.
type Template struct {
	*syntax.Tree
	Name string // for errors
	Path string // for the Environment's own use
	Text string
}

type source struct {
	text    string
	options syntax.Options
}

// trees is weighed by the length of the sources; a tree is some ten times that.
var trees = lru.Cache[source, *syntax.Tree]{Limit: 4 << 20}

// Parse parses a text, or finds it among those parsed lately. It fails with a [*value.SourceError].
func Parse(name, text string, o syntax.Options) (*Template, error) {
	tree, err := trees.Get(source{text, o}, 200+len(text), func() (*syntax.Tree, error) { return syntax.Parse(text, o) })
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, &value.SourceError{File: name, Line: fault.Line, Text: text, Err: err}
	}
	return &Template{Tree: tree, Name: name, Text: text}, nil
}

// Environment is what a template can reach.
type Environment struct {
	// Lax makes an undefined print as nothing, instead of failing.
	Lax bool
	// MaxSteps limits the turns of loops and the calls, taken together.
	MaxSteps int
	// Global finds a name that every template sees, imported ones too.
	Global func(name string) (any, bool)
	// Filter and Test are asked before Jinja's own tables, and return nil for what they lack.
	Filter, Test func(name string) py.Func
	// Load finds the template that another names.
	Load func(name string, from *Template) (*Template, error)
	// FileNames gives the names that a template begins with when it has no context but the globals.
	FileNames func() *value.Dict
	// Guard, if set, keeps untrusted text out of the output.
	Guard *Guard
}

// Render runs a template.
func (env *Environment) Render(ctx context.Context, t *Template) (text string, err error) {
	r := &renderer{Environment: env, ctx: ctx, place: place{template: t}, out: make([]byte, 0, len(t.Text))}
	defer context.AfterFunc(ctx, func() { r.cancelled.Store(true) })()
	defer func() {
		if cause := recover(); cause != nil {
			err = r.explain(cause)
		}
	}()
	r.runTemplate(t, r.bareScope())
	return string(r.out), nil
}

// place is a line of a template.
type place struct {
	template *Template
	line     int
}

type renderer struct {
	*Environment
	place
	ctx       context.Context
	cancelled atomic.Bool
	callers   []place
	nesting   int
	steps     int
	out       []byte
	modules   map[*Template]*module // those imported without context
	marked    markup
}

// step counts a turn of a loop or a call against the limits.
func (r *renderer) step() {
	if r.steps++; r.steps > r.MaxSteps {
		py.Raise("the template made more than %d loop turns and calls (template_max_steps)", r.MaxSteps)
	}
	if r.cancelled.Load() {
		panic(context.Cause(r.ctx))
	}
}

// enter moves to a macro, a block or another template. After a panic there is no leave, so the callers stay known.
func (r *renderer) enter(t *Template) {
	r.steps += callSteps - 1
	if r.step(); len(r.callers) >= maxCalls {
		py.Raise("macros, includes and imports are nested more than %d deep", maxCalls)
	}
	r.callers = append(r.callers, r.place)
	r.template = t
}

func (r *renderer) leave() {
	last := len(r.callers) - 1
	r.place, r.callers = r.callers[last], r.callers[:last]
}

func (r *renderer) write(text string) {
	py.CheckSize(len(r.out)+len(text), 1)
	r.out = append(r.out, text...)
}

// capture takes back what run writes.
func (r *renderer) capture(run func()) string {
	start := len(r.out)
	run()
	text := string(r.out[start:])
	r.out = r.out[:start]
	return text
}

func (r *renderer) explain(cause any) error {
	err, ok := cause.(error)
	if !ok {
		err = fmt.Errorf("%v", cause)
	}
	callers := r.callers
	if _, placed := cause.(*value.SourceError); placed { // in a file that this line brought in
		callers = append(callers, r.place)
	} else {
		err = &value.SourceError{File: r.template.Name, Line: r.line, Text: r.template.Text, Err: err}
	}
	var trace strings.Builder
	for i := len(callers) - 1; i >= 0; i-- {
		if i == 0 || i >= len(callers)-maxTrace {
			fmt.Fprintf(&trace, "\nreached from %s, line %d", callers[i].template.Name, callers[i].line)
		}
	}
	return fmt.Errorf("%w%s", err, trace.String())
}

type variable struct {
	name    string
	value   any
	tainted bool
	private bool
}

// scope holds the names that a template, a turn of a loop, a macro or a block has set.
type scope struct {
	outer     *scope
	variables []variable
	page      *page
}

func (s *scope) child() *scope { return &scope{outer: s, page: s.page} }

func (s *scope) own(name string) *variable {
	for i := len(s.variables) - 1; i >= 0; i-- {
		if s.variables[i].name == name {
			return &s.variables[i]
		}
	}
	return nil
}

func (s *scope) find(name string) *variable {
	for ; s != nil; s = s.outer {
		if v := s.own(name); v != nil {
			return v
		}
	}
	return nil
}

func (s *scope) set(v variable) {
	if old := s.own(v.name); old != nil {
		*old = v
	} else {
		s.variables = append(s.variables, v)
	}
}

// snapshot copies all that s can see, for a template that is brought in with context.
func (s *scope) snapshot() *scope {
	if s == nil {
		return &scope{}
	}
	copied := s.outer.snapshot()
	for _, v := range s.variables {
		copied.set(v)
	}
	return copied
}

func (r *renderer) bareScope() *scope {
	s := &scope{}
	for name, v := range r.FileNames().All() {
		s.set(variable{name: name, value: v})
	}
	return s
}
