package render

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/sls/render/filters"
	"natron/sls/render/jinja"
	"natron/sls/render/jinja/syntax"
)

// Findings is what can be told about a source without running it.
type Findings struct {
	// Pipe is the names of the source's renderers.
	Pipe []string
	// Errors are the syntax errors, and the unknown filters and tests. YAML and JSON are judged only if no tag
	// could change them.
	Errors []*value.SourceError
	// Renderers are those of the pipe that this package lacks. A machine may have them; see [Renderers].
	Renderers []Mention
	// Functions are the constant names in salt['x.y'] and salt.x.y.
	Functions []Mention
	// Imports are the constant paths of include, import, from and extends, with ./ and ../ resolved.
	Imports []Mention
	// PlainKeys are the keys with a colon in pillar.get('a:b') and grains.get('a:b'), which do not descend.
	PlainKeys []Mention
	// Static reports that the source has no tags, so that Data, if it is not nil, is what any minion would get.
	Static bool
	Data   any
}

// Mention is a name at a line.
type Mention struct {
	Name string
	Line int
	// Optional marks an include that may be missing, and a function whose presence the template tests.
	Optional bool
}

// Inspect reads a source with Jinja's default settings, and calls no function and opens no file.
func Inspect(src Source) Findings { return InspectWith(nil, src) }

// InspectWith is [Inspect] with the renderer, jinja_env and jinja_sls_env of a config's options.
func InspectWith(options *value.Dict, src Source) Findings {
	src.Text = value.TrimBOM(src.Text)
	in := inspector{run: Run{Source: src}, Findings: Findings{Static: true}}
	stages, line := stagesOf(src, options)
	for _, s := range stages {
		in.Pipe = append(in.Pipe, s.name)
		switch read := builtIn(s.name); {
		case read == nil:
			in.Renderers, in.Static = append(in.Renderers, Mention{Name: s.name, Line: line}), false
		case !in.Static:
		case s.name == "jinja":
			in.template(options)
		case s.name == "yaml" || s.name == "json":
			data, err := read(context.Background(), &in.run, src.Text)
			in.Data = data
			in.note(err)
		}
	}
	return in.Findings
}

type inspector struct {
	Findings
	run    Run
	tested []string // functions that the template asks for before it calls them
}

func (in *inspector) note(err error) {
	if fault, ok := errors.AsType[*value.SourceError](err); ok {
		in.Errors = append(in.Errors, fault)
	}
}

func (in *inspector) template(options *value.Dict) {
	src := in.run.Source
	in.Static = false
	o, err := syntaxOptions(options, src.SLS != "")
	if err != nil {
		in.note(in.run.fail(0, err))
		return
	}
	t, err := jinja.Parse(src.Name, src.Text, o)
	if in.note(err); err != nil {
		return
	}
	in.Static = t.Plain
	syntax.Walk(t.Body, in.statement, in.expression)
	for i, f := range in.Functions {
		in.Functions[i].Optional = slices.Contains(in.tested, f.Name)
	}
}

func (in *inspector) statement(s *syntax.Stmt) {
	if s.Kind == syntax.Include || s.Kind == syntax.Extends {
		in.imported(s.Value, s.Flags&syntax.IgnoreMissing != 0)
	}
}

func (in *inspector) imported(e *syntax.Expr, optional bool) {
	if name := constantText(e); name != "" {
		if isRelative(name) {
			name = path.Join(folder(in.run.Source.Path), name)
		}
		in.Imports = append(in.Imports, Mention{name, e.Line, optional})
	}
}

func (in *inspector) expression(e *syntax.Expr) {
	switch e.Kind {
	case syntax.Import:
		in.imported(e.Args[0], false)
	case syntax.Filter:
		if e.Name == "default" || e.Name == "d" {
			in.tested = append(in.tested, functionName(e.Args[0]))
		}
		if !jinja.HasFilter(e.Name) && !filters.Has(e.Name) {
			in.note(in.run.fail(e.Line, fmt.Errorf("natron has no filter named '%s'", e.Name)))
		}
	case syntax.Test:
		if !jinja.HasTest(e.Name) && filters.Test(e.Name) == nil {
			in.note(in.run.fail(e.Line, fmt.Errorf("natron has no test named '%s'", e.Name)))
		}
		in.tested = append(in.tested, functionName(e.Args[0]))
	case syntax.Compare:
		if isName(e.Args[1], "salt") {
			in.tested = append(in.tested, constantText(e.Args[0]))
		}
	case syntax.Attr, syntax.Index:
		if name := functionName(e); name != "" {
			in.Functions = append(in.Functions, Mention{Name: name, Line: e.Line})
		}
	case syntax.Call:
		if get := e.Args[0]; get.Kind == syntax.Attr && get.Name == "get" && len(e.Args) > 1 &&
			(isName(get.Args[0], "pillar") || isName(get.Args[0], "grains")) && strings.Contains(constantText(e.Args[1]), ":") {
			in.PlainKeys = append(in.PlainKeys, Mention{Name: constantText(e.Args[1]), Line: e.Line})
		}
	}
}

func isName(e *syntax.Expr, name string) bool { return e.Kind == syntax.Name && e.Name == name }

func constantText(e *syntax.Expr) string {
	text, _ := e.Value.(string)
	return text
}

// functionName is x.y for salt['x.y'] and salt.x.y, and otherwise empty.
func functionName(e *syntax.Expr) string {
	if e.Kind == syntax.Index && isName(e.Args[0], "salt") && strings.Contains(constantText(e.Args[1]), ".") {
		return constantText(e.Args[1])
	}
	if e.Kind == syntax.Attr && e.Args[0].Kind == syntax.Attr && isName(e.Args[0].Args[0], "salt") {
		return e.Args[0].Name + "." + e.Name
	}
	return ""
}
