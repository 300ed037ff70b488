package top

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

// File is an SLS or top file as it is stored.
type File struct {
	Env  string
	SLS  string // its dotted name; empty for a top file
	Path string // from the environment's root
	Text string
	// Local marks a file that is not in a tree. Its Path is on the machine.
	Local bool
	// Rendered is the text that the file's data was read from, where that is known.
	Rendered string
}

// Name is what messages call the file.
func (f *File) Name() string {
	if f.Local {
		return f.Path
	}
	return f.Env + ":" + f.Path
}

// Fault makes the error for a fault at a line of the file. The line may be 0.
func (f *File) Fault(line int, err error) error {
	return &value.SourceError{File: f.Name(), Line: line, Text: f.Text, Err: err}
}

// Tree finds the files of a state or pillar tree by name. It lists each environment at most once, so make one for
// each compilation. It is not safe for concurrent use.
type Tree struct {
	Files host.Files
	// Render turns a file into data.
	Render func(ctx context.Context, file *File) (any, error)

	names map[string][]string
}

// Read reads the file at path. It fails with [host.ErrNotFound] if there is none.
func (t *Tree) Read(ctx context.Context, env, path string) (*File, error) {
	text, err := host.ReadServed(ctx, t.Files, env, path)
	if err != nil {
		return nil, fmt.Errorf("%s:%s: %w", env, path, err)
	}
	return &File{Env: env, Path: path, Text: string(text)}, nil
}

// Find reads the SLS a.b: a/b.sls, or else a/b/init.sls. It fails with [host.ErrNotFound] if there is neither.
func (t *Tree) Find(ctx context.Context, env, sls string) (*File, error) {
	stem := strings.ReplaceAll(sls, ".", "/")
	for _, path := range []string{stem + ".sls", stem + "/init.sls"} {
		file, err := t.Read(ctx, env, path)
		if err == nil {
			file.SLS = sls
		}
		if !errors.Is(err, host.ErrNotFound) {
			return file, err
		}
	}
	return nil, fmt.Errorf("SLS '%s' was %w in environment '%s'", sls, host.ErrNotFound, env)
}

// NameOf returns the dotted name of the SLS at path, and whether the path is that of an SLS.
func NameOf(path string) (string, bool) {
	stem, ok := strings.CutSuffix(path, ".sls")
	return strings.ReplaceAll(strings.TrimSuffix(stem, "/init"), "/", "."), ok
}

// Names lists the SLS files of an environment in order. An unknown environment has none.
func (t *Tree) Names(ctx context.Context, env string) ([]string, error) {
	if names, ok := t.names[env]; ok {
		return names, nil
	}
	entries, err := t.Files.List(ctx, env, "", false)
	if err != nil && !errors.Is(err, host.ErrNotFound) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name, ok := NameOf(entry.Path); ok && !entry.Mode.IsDir() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	if t.names == nil {
		t.names = map[string][]string{}
	}
	t.names[env] = slices.Compact(names)
	return t.names[env], nil
}

// Expand returns the SLS names that a glob matches. A plain name is returned as it is, with no listing.
func (t *Tree) Expand(ctx context.Context, env, glob string) ([]string, error) {
	if !pattern.IsGlob(glob) {
		return []string{glob}, nil
	}
	names, err := t.Names(ctx, env)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !pattern.Glob(glob, name) }), err
}

// Resolve makes the name in one of the file's includes absolute: .b is a sibling, and each further dot goes up.
func (f *File) Resolve(include string) (string, error) {
	name := strings.TrimLeft(include, ".")
	up := len(include) - len(name)
	if up == 0 {
		return include, nil
	}
	parts := strings.Split(f.SLS, ".")
	if strings.HasSuffix(f.Path, "/init.sls") && parts[len(parts)-1] != "init" {
		parts = append(parts, "init")
	}
	if up > len(parts) {
		return "", fmt.Errorf("the relative include '%s' goes above the top of the tree", include)
	}
	return strings.TrimSuffix(strings.Join(append(parts[:len(parts)-up], name), "."), "."), nil
}
