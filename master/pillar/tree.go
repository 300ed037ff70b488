package pillar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/internal/target"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render"
	"natron/sls/top"
)

// Tree compiles the top file and the SLS files of one tree, such as pillar_roots or a repository.
func (r *Run) Tree(ctx context.Context, files host.Files) (*value.Dict, error) {
	tree := r.topTree(files)
	matches, err := r.selected(ctx, tree)
	if err != nil {
		return nil, &partError{"the top file", err}
	}
	pillar := value.NewDict()
	for _, match := range matches {
		env := environment{Run: r, tree: tree, name: match.Env, optional: match.Optional, rendered: map[string]*value.Dict{}}
		for _, glob := range match.SLS {
			if err := env.add(ctx, pillar, glob); err != nil {
				return nil, err
			}
		}
	}
	return pillar, nil
}

func (r *Run) render(ctx context.Context, files host.Files, file *top.File, vars *value.Dict) (any, error) {
	return render.Data(ctx, r.Host.View, render.Source{
		Name: file.Name(), Path: file.Path, Env: file.Env, SLS: file.SLS, Text: file.Text, Vars: vars, Files: files,
	})
}

func (r *Run) entries(ctx context.Context, tree *top.Tree) ([]top.Entry, error) {
	envs, err := r.environments(ctx, tree.Files)
	if err != nil {
		return nil, err
	}
	return tree.Load(ctx, top.Options{Path: r.Top, Envs: envs, Strategy: top.Pillar})
}

func (r *Run) selected(ctx context.Context, tree *top.Tree) ([]top.Match, error) {
	entries, err := r.entries(ctx, tree)
	if err != nil {
		return nil, err
	}
	options := target.OptionsFrom(r.config.Options)
	minion := target.Minion{ID: r.Host.Config.ID, Grains: r.grains, Pillar: r.known.pillar}
	return top.Select(entries, r.PillarEnv, top.Matcher(minion, options, r.log, &r.noted))
}

// environment compiles the SLS files that one environment gives to a minion.
type environment struct {
	*Run
	tree     *top.Tree
	name     string
	optional []string
	// rendered holds each file's own data. As in Salt, that is all that a second include of the file gets.
	rendered map[string]*value.Dict
}

// find reads the files that a name or a glob stands for, if there are any.
func (e *environment) find(ctx context.Context, glob string) ([]*top.File, error) {
	names, err := e.tree.Expand(ctx, e.name, glob)
	if err != nil {
		return nil, err
	}
	var found []*top.File
	for _, name := range names {
		switch file, err := e.tree.Find(ctx, e.name, name); {
		case err == nil:
			found = append(found, file)
		case !errors.Is(err, host.ErrNotFound):
			return nil, err
		}
	}
	return found, nil
}

func (e *environment) missing(name string) error {
	if slices.Contains(e.optional, name) {
		return nil
	}
	return fmt.Errorf("SLS '%s' is not in the pillar environment '%s'", name, e.name)
}

func (e *environment) add(ctx context.Context, pillar *value.Dict, glob string) error {
	files, err := e.find(ctx, glob)
	if err == nil && len(files) == 0 {
		err = e.missing(glob)
	}
	if err != nil {
		return &partError{"finding SLS '" + glob + "'", err}
	}
	for _, file := range files {
		data, err := e.compile(ctx, file, nil)
		if err != nil {
			return &partError{"SLS '" + file.SLS + "'", err}
		}
		e.merge(pillar, data)
	}
	return nil
}

// compile returns a file's data with that of its includes. The caller must not change it.
func (e *environment) compile(ctx context.Context, file *top.File, defaults *value.Dict) (*value.Dict, error) {
	data, err := e.render(ctx, e.tree.Files, file, value.Clone(defaults))
	if err != nil {
		return nil, err
	}
	own, ok := data.(*value.Dict)
	if !ok && value.Truth(data) {
		return nil, file.Fault(1, fmt.Errorf("a pillar file must be a mapping, not a %s", value.TypeName(data)))
	}
	declared, hasIncludes := own.Delete("include")
	e.rendered[file.SLS] = own
	if !hasIncludes {
		return own, nil
	}
	parts, err := e.includes(ctx, file, declared, defaults)
	if err != nil {
		return nil, err
	}
	if e.IncludesOverride {
		parts = slices.Insert(parts, 0, own)
	} else {
		parts = append(parts, own)
	}
	whole := value.Clone(parts[0])
	for _, part := range parts[1:] {
		e.merge(whole, part)
	}
	return whole, nil
}

func (e *environment) includes(ctx context.Context, file *top.File, declared any, defaults *value.Dict) ([]*value.Dict, error) {
	fault := func(err error) error { return file.Fault(file.LineOf("include"), err) }
	items, ok := value.Items(declared)
	if !ok {
		return nil, fault(errors.New("include must be a list"))
	}
	var parts []*value.Dict
	for _, item := range items {
		name, key := value.Str(item), ""
		if detailed, ok := item.(*value.Dict); ok && detailed.Len() > 0 {
			// As in Salt, defaults stay in force for the plain includes that follow.
			name = detailed.Keys()[0]
			key, defaults = detailed.Dict(name).Text("key"), detailed.Dict(name).Dict("defaults")
		}
		files, err := e.included(ctx, file, name)
		if err != nil {
			return nil, fault(err)
		}
		for _, included := range files {
			part, seen := e.rendered[included.SLS]
			if !seen {
				if part, err = e.compile(ctx, included, defaults); err != nil {
					return nil, err
				}
			}
			if part.Len() > 0 {
				parts = append(parts, under(key, part))
			}
		}
	}
	return parts, nil
}

// included follows Salt, which looks a name up twice: from the top of the tree without its leading dots, and then
// from the including file. So ".users" takes in a top-level users.sls too.
func (e *environment) included(ctx context.Context, from *top.File, name string) ([]*top.File, error) {
	absolute, err := from.Resolve(name)
	if err != nil {
		return nil, err
	}
	files, err := e.find(ctx, strings.ReplaceAll(strings.TrimLeft(name, "."), "/", "."))
	if err == nil && (absolute != name || pattern.IsGlob(name)) {
		var more []*top.File
		more, err = e.find(ctx, absolute)
		files = append(files, more...)
	}
	if err == nil && len(files) == 0 {
		err = e.missing(absolute)
	}
	return files, err
}

// under nests data below a key such as "a:b".
func under(key string, data *value.Dict) *value.Dict {
	if key == "" {
		return data
	}
	for _, step := range slices.Backward(strings.Split(key, ":")) {
		data = value.NewDict(step, data)
	}
	return data
}

func (r *Run) topTree(files host.Files) *top.Tree {
	return &top.Tree{Files: files, Render: func(ctx context.Context, file *top.File) (any, error) {
		return r.render(ctx, files, file, nil)
	}}
}
