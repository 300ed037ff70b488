package files

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/minion/host"
)

// List implements [host.Files].
func (r *Roots) List(ctx context.Context, env, dir string, hashes bool) ([]host.FileInfo, error) {
	if dir = path.Clean(strings.Trim(dir, "/")); !ValidPath(dir) {
		return nil, nil
	}
	l := lister{Roots: r, withHashes: hashes, found: map[string]host.FileInfo{}}
	for _, folder := range r.Folders(env) {
		if err := l.walk(ctx, folder, dir, nil); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(l.found), func(a, b host.FileInfo) int { return strings.Compare(a.Path, b.Path) }), nil
}

type lister struct {
	*Roots
	withHashes bool
	found      map[string]host.FileInfo
}

// walk adds what is below dir. above holds the folders on the way here, so that a link to one of them ends the descent.
func (l *lister) walk(ctx context.Context, root, dir string, above []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if missing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, isLink := path.Join(dir, entry.Name()), entry.Type()&fs.ModeSymlink != 0
		if isLink && l.IgnoreSymlinks || l.ignores(name) {
			continue
		}
		info, err := l.add(filepath.Join(root, name), name, isLink)
		if err != nil {
			return err
		}
		if info == nil || !info.IsDir() || isLink && !l.FollowSymlinks ||
			slices.ContainsFunc(above, func(folder fs.FileInfo) bool { return os.SameFile(folder, info) }) {
			continue
		}
		if err := l.walk(ctx, root, name, append(above, info)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// add returns nil for what is not served, such as a socket or a link to nothing.
func (l *lister) add(full, name string, isLink bool) (fs.FileInfo, error) {
	info, err := os.Stat(full)
	if missing(err) || err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil, nil
	}
	if _, hidden := l.found[name]; hidden || err != nil {
		return info, err
	}
	entry := host.FileInfo{Path: name, Mode: info.Mode(), Size: info.Size()}
	if isLink {
		if entry.Link, err = os.Readlink(full); err != nil {
			return nil, err
		}
	}
	if l.withHashes && !info.IsDir() && info.Size() <= largeFile {
		if entry.SHA256, err = l.hashes.sum(full, info); err != nil {
			return nil, err
		}
	}
	l.found[name] = entry
	return info, nil
}

func (r *Roots) ignores(name string) bool {
	return slices.ContainsFunc(r.IgnoreGlobs, func(glob string) bool { return pattern.Glob(glob, name) }) ||
		slices.ContainsFunc(r.ignored, func(re *pattern.RE) bool {
			match, err := re.Search(name)
			return match != nil || err != nil
		})
}
