package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// Patterns is an argument that gives globs, or regular expressions after "E@".
type Patterns []string

// Match reports whether any of the patterns matches.
func (p Patterns) Match(path string) (bool, error) {
	for _, text := range p {
		expr, isRegexp := strings.CutPrefix(text, "E@")
		found := !isRegexp && pattern.Glob(text, path)
		if isRegexp {
			var err error
			if found, err = searchText(expr, 0, path); err != nil {
				return false, err
			}
		}
		if found {
			return true, nil
		}
	}
	return false, nil
}

// Filter holds the arguments that choose among the paths of a tree. Embed it in an argument struct.
type Filter struct {
	Include Patterns `arg:"include_pat" doc:"take only paths that match these globs, or regular expressions after E@"`
	Exclude Patterns `arg:"exclude_pat" doc:"leave out paths that match these, and do not clean them"`
}

// Takes reports whether the filter lets a path through.
func (f Filter) Takes(path string) (bool, error) {
	included, includeErr := f.Include.Match(path)
	excluded, excludeErr := f.Exclude.Match(path)
	return (included || len(f.Include) == 0) && !excluded, errors.Join(includeErr, excludeErr)
}

// keepSet holds the paths that clean spares; true also spares everything below.
type keepSet map[string]bool

func (k keepSet) add(path string, withContents bool) {
	path = filepath.Clean(path)
	k[path] = k[path] || withContents
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if _, known := k[parent]; known {
			return
		}
		k[parent] = false
	}
}

// addRequired spares what the file states that the running one requires manage, also those that did not run.
func (k keepSet) addRequired(ctx context.Context, v *host.View, root string) error {
	for _, r := range state.Current(ctx).Requirements() {
		path := filepath.Clean(host.ExpandHome(r.Name))
		if !strings.HasPrefix(r.Function, "file.") {
			continue
		}
		if r.Function != "file.recurse" {
			k.add(path, true)
			continue
		}
		var a recurseSelection
		if err := module.Bind(&a, r.Declared); err != nil {
			return err
		}
		entries, err := a.entries(ctx, v, r.Env)
		if err != nil {
			return err
		}
		k.add(path, false)
		for _, entry := range entries {
			k.add(filepath.Join(path, entry.Relative), false)
		}
	}
	if _, isKept := k[root]; !isKept {
		k.add(root, false)
	}
	return nil
}

// strays lists what clean would remove below root. A folder goes whole, unless something in it is spared.
func strays(root string, keep keepSet, exclude Patterns) ([]string, error) {
	if keep[root] {
		return nil, nil
	}
	found, _, err := straysBelow(root, "", keep, exclude)
	return found, err
}

func straysBelow(root, folder string, keep keepSet, exclude Patterns) (found []string, spared bool, err error) {
	entries, err := os.ReadDir(filepath.Join(root, folder))
	if err != nil && !isAbsence(err) {
		return nil, false, err
	}
	for _, entry := range entries {
		relative := filepath.Join(folder, entry.Name())
		path := filepath.Join(root, relative)
		whole, kept := keep[path]
		excluded, err := exclude.Match(filepath.ToSlash(relative))
		var inner []string
		var holdsSpared bool
		if err == nil && entry.IsDir() && !whole {
			inner, holdsSpared, err = straysBelow(root, relative, keep, exclude)
		}
		if err != nil {
			return nil, false, err
		}
		if kept || excluded || holdsSpared {
			found, spared = append(found, inner...), true
		} else {
			found = append(found, path)
		}
	}
	return found, spared, nil
}

// removeStrays notes in changes what it removed, also after a failure.
func removeStrays(paths []string, changes *value.Dict) error {
	var failures error
	removed := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		err := os.RemoveAll(path)
		failures = errors.Join(failures, err)
		return err != nil
	})
	if len(removed) > 0 {
		changes.Set("removed", removed)
	}
	return failures
}
