// Package compile turns SLS files into the ordered list of state calls that package run works through.
//
// The stages are [Compiler.Top] (which files), [Compiler.High] (render them and their includes) and [High.Chunks]
// (extend, exclude, reversed requisites, names and order). Each reports all the faults that it finds, as [Errors]
// that name file and line, and none changes the machine. Files are rendered one at a time and in Salt's order,
// since a template may change the pillar or run a command that the next one sees.
package compile

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render"
	"natron/sls/top"
)

const (
	firstAutoOrder  = 10000
	maxIncludeDepth = 1000
	// anyEnv, as the environment of an include, stands for whichever environment of the run has the SLS.
	anyEnv = "_xenv"
)

// Compiler compiles for one job. It is not safe for concurrent use.
type Compiler struct {
	top.Tree
	Settings Settings

	view *host.View
}

// New makes a compiler on the job's options, files, grains and pillar.
func New(v *host.View) (*Compiler, error) {
	c := &Compiler{view: v}
	c.Tree = top.Tree{Files: v.Files, Render: func(ctx context.Context, f *top.File) (data any, err error) {
		data, f.Rendered, err = render.DataWithText(ctx, v, SourceOf(f))
		return data, err
	}}
	return c, v.Config.Decode(&c.Settings)
}

// SourceOf is a file as package render takes it.
func SourceOf(f *top.File) render.Source {
	return render.Source{Name: f.Name(), Path: f.Path, Env: f.Env, SLS: f.SLS, Text: f.Text}
}

// SLS compiles the named files of one environment. For exclude see [High.Exclude].
func (c *Compiler) SLS(ctx context.Context, env string, names []string, exclude ...any) ([]Chunk, error) {
	high, err := c.High(ctx, []top.Match{{Env: env, SLS: names}})
	if err != nil {
		return nil, err
	}
	high.Exclude(exclude...)
	return high.Chunks()
}

// High renders the matched files and all that they include. After an error it holds what could be read.
func (c *Compiler) High(ctx context.Context, matches []top.Match) (*High, error) {
	l := c.newLoader(matches)
	for _, match := range matches {
		for _, glob := range match.SLS {
			if err := l.loadAll(ctx, match.Env, glob, nil); err != nil {
				l.faults = append(l.faults, err)
			}
		}
	}
	return l.high, l.faults.orNil()
}

// HighOfFile is [Compiler.High] for one file that need not be in the tree.
func (c *Compiler) HighOfFile(ctx context.Context, file *top.File) (*High, error) {
	l := c.newLoader(nil)
	l.loaded[top.Ref{Env: file.Env, Name: file.SLS}] = true
	l.load(ctx, file, nil)
	return l.high, l.faults.orNil()
}

// loader follows includes.
type loader struct {
	*Compiler
	matches   []top.Match
	high      *High
	loaded    map[top.Ref]bool
	nextOrder int
	faults    Errors
}

func (c *Compiler) newLoader(matches []top.Match) *loader {
	high := &High{DisabledRequisites: c.Settings.DisabledRequisites}
	return &loader{Compiler: c, matches: matches, high: high, loaded: map[top.Ref]bool{}, nextOrder: firstAutoOrder}
}

// loadAll returns only the failure to find a file, for the caller to place. Faults within files go to l.faults.
func (l *loader) loadAll(ctx context.Context, env, glob string, includedFrom []string) error {
	names, err := l.Expand(ctx, env, glob)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return fmt.Errorf("no SLS matches '%s' in environment '%s'", glob, env)
	}
	for _, name := range names {
		ref := top.Ref{Env: env, Name: name}
		if l.loaded[ref] {
			continue
		}
		l.loaded[ref] = true
		file, err := l.Find(ctx, env, name)
		if err != nil {
			return err
		}
		l.load(ctx, file, includedFrom)
	}
	return ctx.Err()
}

func (l *loader) load(ctx context.Context, file *top.File, includedFrom []string) {
	data, err := l.Render(ctx, file)
	if err != nil {
		l.faults = append(l.faults, fmt.Errorf("SLS '%s:%s' does not render: %w", file.Env, file.SLS, err))
		return
	}
	own, faults := l.high.add(origin{file, file.SLS, file.Env, includedFrom}, data)
	l.faults = append(l.faults, faults...)
	if ids, _ := data.(*value.Dict); ids.Has("include") {
		l.includeAll(ctx, file, ids.Get("include"), slices.Concat([]string{file.SLS}, includedFrom))
	}
	if l.Settings.AutoOrder {
		l.number(own)
	}
}

func (l *loader) includeAll(ctx context.Context, file *top.File, includes any, chain []string) {
	items, ok := value.Items(includes)
	if !ok {
		l.faults = append(l.faults, file.Fault(file.LineOf("include"), errors.New("include must be a list")))
	}
	for _, item := range items {
		env, name := file.Env, value.Str(item)
		if pair, _ := item.(*value.Dict); pair.Len() == 1 {
			env = pair.Keys()[0]
			name = pair.Text(env)
		}
		if err := l.include(ctx, file, env, name, chain); err != nil {
			l.faults = append(l.faults, file.Fault(file.LineOf("include", name), fmt.Errorf("include: %w", err)))
		}
	}
}

func (l *loader) include(ctx context.Context, from *top.File, env, name string, chain []string) error {
	if len(chain) > maxIncludeDepth {
		return fmt.Errorf("includes are nested more than %d deep", maxIncludeDepth)
	}
	name, err := from.Resolve(name)
	if err == nil && env == anyEnv {
		env, err = l.envWith(ctx, name, from.Env)
	}
	if err != nil {
		return err
	}
	return l.loadAll(ctx, env, name, chain)
}

// envWith finds the one environment of the run that has an SLS. Among several, only the preferred one will do.
func (l *loader) envWith(ctx context.Context, sls, preferred string) (string, error) {
	var envs []string
	for _, match := range l.matches {
		names, err := l.Names(ctx, match.Env)
		if err != nil {
			return "", err
		}
		if slices.Contains(names, sls) {
			envs = append(envs, match.Env)
		}
	}
	switch {
	case len(envs) == 0 || slices.Contains(envs, preferred):
		return preferred, nil
	case len(envs) > 1:
		return "", fmt.Errorf("SLS '%s' is in several environments: %v", sls, envs)
	}
	return envs[0], nil
}

// number gives the declarations that have no order the one in which they are written.
func (l *loader) number(blocks []*block) {
	hasOrder := func(item any) bool {
		args, _ := item.(*value.Dict)
		return args.Len() > 0 && args.Entries()[0].Key == "order"
	}
	for _, b := range blocks {
		for i := range b.declarations {
			if d := &b.declarations[i]; !slices.ContainsFunc(d.items, hasOrder) {
				d.items = append(d.items, value.NewDict("order", l.nextOrder))
				l.nextOrder++
			}
		}
	}
}
