package check

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
	"natron/sls/render"
	"natron/sls/top"
)

// Kind is what a file is for.
type Kind string

// The kinds. An orchestration is a State.
const (
	State    Kind = "state"
	Pillar   Kind = "pillar"
	Top      Kind = "top file"
	Reactor  Kind = "reactor"
	Template Kind = "template" // not an SLS; imported by another file, or the source of a managed one
)

// Roots is a tree whose files are on this machine.
type Roots interface {
	host.Files
	// Folders returns the roots of an environment.
	Folders(env string) []string
}

// Site is what is checked. Set the exported fields, and pass it to [Site.Load].
type Site struct {
	// Configs are the configs whose options are checked. The first names the trees.
	Configs []*config.Config
	// Functions is all that natron has. Nothing in it is called.
	Functions *module.Registry
	// View renders. Its registry must come from [Harmless].
	View            *host.View
	States, Pillars Roots
	// Scope, if set, is the file or folder to report on.
	Scope string

	// Files is every SLS, top and reactor file, and the templates that they are known to use.
	Files []*File

	trees    []*Tree
	findings []Finding
	// reading is the tree whose files the names in errors stand for.
	reading *Tree
}

// Tree is the state tree or the pillar tree.
type Tree struct {
	*compile.Compiler
	roots  Roots
	kind   Kind // of its ordinary SLS files
	envs   []string
	byPath map[top.Ref]*File
}

// File is one file of a site.
type File struct {
	top.File
	Kind Kind
	Tree *Tree

	broken   bool // its template has a fault that was reported
	imported bool // another file uses it as a template
	rendered bool
	data     any
	judged   bool
}

// ErrNotCalled is the error of a function that a template may not call during a check.
var ErrNotCalled = errors.New("natron check does not call a function that may change something")

type anyArgs struct {
	Positional []any       `arg:"*,variadic"`
	Named      *value.Dict `arg:",rest"`
}

// Harmless makes a registry in which every execution function that is not read-only fails with [ErrNotCalled].
func Harmless(all *module.Registry) *module.Registry {
	refuse := func(context.Context, any, anyArgs) (any, error) { return nil, ErrNotCalled }
	var harmless module.Module
	for _, name := range all.Names(module.Execution) {
		f := *all.Find(module.Execution, name)
		if !f.ReadOnly {
			f = *module.Func(name, refuse, "")
		}
		f.Name, f.Aliases = name, nil
		harmless.Functions = append(harmless.Functions, &f)
	}
	for _, name := range all.Names(module.Renderer) {
		harmless.Functions = append(harmless.Functions, module.Define(module.Renderer, name, refuse, ""))
	}
	return module.NewRegistry(harmless)
}

// Load finds the files.
func (s *Site) Load(ctx context.Context) error {
	for kind, roots := range map[Kind]Roots{State: s.States, Pillar: s.Pillars} {
		compiler, err := compile.New(s.View)
		if err != nil {
			return err
		}
		tree := &Tree{Compiler: compiler, roots: roots, kind: kind, byPath: map[top.Ref]*File{}}
		tree.Files = roots
		tree.Render = func(ctx context.Context, f *top.File) (any, error) {
			known := s.add(tree, f, kind)
			data, _ := s.Data(ctx, known)
			f.Rendered = known.Rendered
			return data, nil
		}
		if err := s.loadTree(ctx, tree); err != nil {
			return err
		}
		s.trees = append(s.trees, tree)
	}
	slices.SortFunc(s.trees, func(a, b *Tree) int { return strings.Compare(string(b.kind), string(a.kind)) })
	return nil
}

func (s *Site) loadTree(ctx context.Context, tree *Tree) (err error) {
	if tree.envs, err = tree.Files.Envs(ctx); err != nil {
		return err
	}
	s.reading = tree
	for _, env := range tree.envs {
		entries, err := tree.Files.List(ctx, env, "", false)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			name, isSLS := top.NameOf(entry.Path)
			if entry.Mode.IsDir() || !isSLS {
				continue
			}
			file, err := tree.Read(ctx, env, entry.Path)
			if err != nil {
				s.Report(Error, (&top.File{Env: env, Path: entry.Path}).Fault(0, err))
				continue
			}
			kind := tree.kindOf(file)
			if kind != Top {
				file.SLS = name
			}
			s.add(tree, file, kind)
		}
	}
	return nil
}

// kindOf knows a reactor file by its calls, since a check may be run without the config that names it.
func (t *Tree) kindOf(f *top.File) Kind {
	if f.Path == strings.TrimPrefix(t.Settings.Top, "salt://") {
		return Top
	}
	for line := range strings.Lines(f.Text) {
		key, _, _ := strings.Cut(strings.TrimSpace(line), ":")
		client, function, _ := strings.Cut(key, ".")
		if t.kind == State && line[0] == ' ' && strings.Count(function, ".") == 1 &&
			slices.Contains([]string{"local", "cmd", "runner", "wheel", "caller"}, client) {
			return Reactor
		}
	}
	return t.kind
}

// add returns the site's one File for a path.
func (s *Site) add(tree *Tree, file *top.File, kind Kind) *File {
	key := top.Ref{Env: file.Env, Name: file.Path}
	if tree.byPath[key] == nil {
		tree.byPath[key] = &File{File: *file, Kind: kind, Tree: tree}
		s.Files = append(s.Files, tree.byPath[key])
	}
	return tree.byPath[key]
}

// MarkReactors notes that the files which a path, a URL or a glob names are reactor files, and reports whether there
// are any. Call it before the checkers that read files.
func (s *Site) MarkReactors(glob string) (found bool) {
	states := s.trees[0]
	s.reading = states
	served, env, isServed := parseURL(glob, "base")
	var paths []string
	if !isServed {
		paths, _ = filepath.Glob(glob) // a malformed glob finds nothing, which is reported
	}
	found = len(paths) > 0
	for _, f := range states.byPath {
		at := slices.Index(paths, states.onDisk(f.Env, f.Path))
		if at >= 0 {
			paths = slices.Delete(paths, at, at+1)
		}
		if at >= 0 || isServed && f.Env == env && pattern.Glob(served, f.Path) {
			f.Kind, found = Reactor, true
		}
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		file := &top.File{Env: "base", Path: path, Text: string(text), Local: true}
		if err != nil {
			s.Report(Error, file.Fault(0, err))
		}
		s.add(states, file, Reactor)
	}
	return found
}

// parseURL reads salt://path?saltenv=env.
func parseURL(url, env string) (path, inEnv string, ok bool) {
	path, ok = strings.CutPrefix(url, "salt://")
	if before, own, given := strings.Cut(path, "?saltenv="); given {
		path, env = before, own
	}
	return strings.TrimPrefix(path, "|"), env, ok
}

// Each calls visit for the files of some kinds, with any that it adds.
func (s *Site) Each(visit func(*File), kinds ...Kind) {
	for i := 0; i < len(s.Files); i++ {
		if f := s.Files[i]; slices.Contains(kinds, f.Kind) {
			s.reading = f.Tree
			visit(f)
		}
	}
}

// Source is the file as package render takes it.
func (f *File) Source() render.Source {
	src := compile.SourceOf(&f.File)
	src.Files = f.Tree.Files
	return src
}

// Data renders a file once, with this machine's grains and pillar. If that fails it reports why, and judged is false.
func (s *Site) Data(ctx context.Context, f *File) (data any, judged bool) {
	if f.rendered || f.broken {
		return f.data, f.judged
	}
	f.rendered = true
	data, text, err := render.DataWithText(ctx, s.View, f.Source())
	if err == nil {
		f.data, f.Rendered, f.judged = data, text, true
		return data, true
	}
	finding := s.finding(Error, err)
	// A template may fail only for want of another minion's data. Text that it did write must be sound.
	if _, inTemplate := render.Text(ctx, s.View, "jinja", f.Source()); errors.Is(err, ErrNotCalled) {
		finding.Severity = Unjudged
	} else if inTemplate != nil && f.readsData() {
		finding.Severity, finding.Message = Unjudged, "it does not render with this machine's grains and pillar: "+finding.Message
	}
	s.findings = append(s.findings, finding)
	return nil, false
}

// readsData reports whether the file's template may give something else on another minion.
func (f *File) readsData() bool {
	return slices.ContainsFunc([]string{"pillar", "grains", "salt", "opts", "import", "include", "extends", "data"}, func(word string) bool {
		for _, tag := range strings.Split(strings.ReplaceAll(f.Text, "{%", "{{"), "{{")[1:] {
			if end := max(strings.LastIndex(tag, "%}"), strings.LastIndex(tag, "}}")); end < 0 || strings.Contains(tag[:end], word) {
				return true
			}
		}
		return false
	})
}

func (t *Tree) onDisk(env, path string) string {
	for _, folder := range t.roots.Folders(env) {
		full := filepath.Join(folder, path)
		if _, err := os.Stat(full); err == nil {
			return full
		}
	}
	return ""
}

// onDisk turns the name of a file in an error into its path on this machine.
func (s *Site) onDisk(name string) string {
	if s.reading == nil || filepath.IsAbs(name) {
		return name
	}
	envs := s.reading.envs
	if env, path, ok := strings.Cut(name, ":"); ok {
		envs, name = []string{env}, path
	}
	for _, env := range envs {
		if path := s.reading.onDisk(env, name); path != "" {
			return path
		}
	}
	return name
}

func (s *Site) inScope(path string) bool {
	below, err := filepath.Rel(s.Scope, path)
	return s.Scope == "" || path == "" || err == nil && filepath.IsLocal(below)
}
