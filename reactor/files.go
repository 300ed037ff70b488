package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/reactor/rules"
	"natron/sls/render"
)

const servedPrefix = "salt://"

// actionsOf renders a firing's files, each alone and one after another, and ranges over their actions. An error
// stands for one file or one action.
func (r *Reactor) actionsOf(ctx context.Context, f *rules.Firing) iter.Seq2[*action, error] {
	return func(yield func(*action, error) bool) {
		events, err := r.dataOf(ctx, f.Events)
		if err != nil {
			yield(nil, err)
			return
		}
		var taken []string
		for i, glob := range slices.Concat(f.Taken, f.Files) {
			own := i >= len(f.Taken)
			names, err := r.expand(ctx, glob)
			if err != nil && own && !yield(nil, err) {
				return
			}
			for _, name := range names {
				fresh := !slices.Contains(taken, name)
				if taken = append(taken, name); fresh && own && !r.renderFile(ctx, name, events, yield) {
					return
				}
			}
		}
	}
}

// dataOf returns events that all have their data.
func (r *Reactor) dataOf(ctx context.Context, events []rules.Event) ([]rules.Event, error) {
	events = slices.Clone(events)
	for i, e := range events {
		if e.Data != nil {
			continue
		}
		stored, err := r.Store.Get(ctx, e.Seq)
		if err == nil {
			rules.Complete(&stored)
			events[i].Data, err = value.Pack(stored.Data)
		}
		if err != nil {
			return nil, fmt.Errorf("reading from the log: %w", err)
		}
	}
	return events, nil
}

// splitServed reads salt://path?saltenv=env.
func splitServed(name string) (path, env string, served bool) {
	path, served = strings.CutPrefix(name, servedPrefix)
	path, env, _ = strings.Cut(path, "?saltenv=")
	return path, cmp.Or(env, "base"), served
}

// expand lists the files that a name stands for.
func (r *Reactor) expand(ctx context.Context, glob string) (names []string, err error) {
	switch path, env, served := splitServed(glob); {
	case !pattern.IsGlob(path):
		return []string{glob}, nil
	case served:
		dir := path[:max(strings.LastIndexByte(path[:strings.IndexAny(path, pattern.Wildcards)], '/'), 0)]
		var files []host.FileInfo
		files, err = r.Machine.Link.Files.List(ctx, env, dir, false)
		for _, file := range files {
			if matches, _ := filepath.Match(path, file.Path); matches && !file.Mode.IsDir() {
				names = append(names, strings.Replace(glob, path, file.Path, 1))
			}
		}
	default:
		names, err = filepath.Glob(glob)
	}
	// As in a shell, a wildcard leaves out hidden files, such as an editor's.
	names = slices.DeleteFunc(names, func(name string) bool { return filepath.Base(name)[0] == '.' && filepath.Base(glob)[0] != '.' })
	if err == nil && len(names) == 0 {
		err = errors.New("no reactor file matches")
	}
	if err != nil {
		return nil, &value.SourceError{File: glob, Err: err}
	}
	return names, nil
}

func (r *Reactor) renderFile(ctx context.Context, name string, events []rules.Event, yield func(*action, error) bool) bool {
	rendered, err := r.render(ctx, name, events)
	if _, placed := errors.AsType[*value.SourceError](err); err != nil && !placed {
		err = &value.SourceError{File: name, Err: err}
	}
	if err != nil {
		return yield(nil, err)
	}
	for a, err := range (document{name, rendered, r.Machine.Functions}).actions() {
		if !yield(a, err) {
			return false
		}
	}
	return true
}

func (r *Reactor) render(ctx context.Context, name string, events []rules.Event) (*render.Traced, error) {
	src := render.Source{Name: name, Untrusted: []string{"tag", "data", "events"}}
	var text []byte
	var err error
	if path, env, served := splitServed(name); served {
		src.Path, src.Env = path, env
		text, err = host.ReadServed(ctx, r.Machine.Link.Files, env, path)
	} else {
		text, err = os.ReadFile(name)
	}
	if err != nil {
		return nil, err
	}
	src.Text = string(text)
	if src.Vars, err = varsOf(events); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.TemplateTime, errTemplateTime)
	defer cancel()
	return render.Trace(ctx, r.Machine.NewHost(host.Job{User: rules.User}).View, src)
}

var errTemplateTime = errors.New("the template ran for longer than reactor_template_timeout")

// varsOf gives each file its own copy of the data, which a template is free to change.
func varsOf(events []rules.Event) (*value.Dict, error) {
	all := value.NewList()
	vars := value.NewDict("events", all)
	for _, e := range events {
		data, err := value.UnpackDict(e.Data)
		if err != nil {
			return nil, err
		}
		if all.Append(value.NewDict("tag", e.Tag, "data", data)); !e.Follower {
			vars.Set("tag", e.Tag).Set("data", data)
		}
	}
	return vars, nil
}
