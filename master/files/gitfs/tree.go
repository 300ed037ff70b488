package gitfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"

	"natron/minion/host"
)

const maxLinks = 40

// place says which part of a commit is served, and where.
type place struct {
	Root       string `arg:"root"`
	Mountpoint string `arg:"mountpoint"`
}

// checkout is one environment of one remote.
type checkout struct {
	place
	commit plumbing.Hash
}

// view is a remote as it was at one fetch. It is a [host.Files].
type view struct {
	objects *objects
	envs    []string
	// find gives an environment's checkout, if it has one.
	find func(env string) (checkout, bool)
}

func cleanPath(p string) string {
	return strings.Trim(path.Clean("/"+strings.TrimPrefix(p, "salt://")), "/")
}

// below returns what follows dir in p.
func below(p, dir string) (string, bool) {
	if dir == "" || p == dir {
		return strings.TrimPrefix(p, dir), true
	}
	return strings.CutPrefix(p, dir+"/")
}

func (v view) Envs(context.Context) ([]string, error) { return slices.Clone(v.envs), nil }

// resolve follows links, which may lead anywhere in the commit and nowhere else.
func (v view) resolve(c checkout, inRepo string) (object.TreeEntry, error) {
	root, err := v.objects.root(c.commit)
	entry, walked, rest := object.TreeEntry{Mode: filemode.Dir, Hash: root}, "", inRepo
	for links := 0; err == nil && rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		if entry.Mode != filemode.Dir {
			return entry, host.ErrNotFound
		}
		var entries folder
		if entries, err = v.objects.folder(entry.Hash); err != nil {
			break
		}
		if entry = entries[name]; entry.Mode != filemode.Symlink {
			walked = path.Join(walked, name)
			continue
		}
		var target string
		target, err = v.linkTarget(entry)
		if rest = path.Join(walked, target, rest); links >= maxLinks || path.IsAbs(target) || !fs.ValidPath(rest) {
			return entry, host.ErrNotFound
		}
		entry, walked, rest, links = object.TreeEntry{Mode: filemode.Dir, Hash: root}, "", cleanPath(rest), links+1
	}
	if err == nil && entry.Mode != filemode.Dir && !entry.Mode.IsFile() {
		err = host.ErrNotFound
	}
	return entry, err
}

func (v view) linkTarget(entry object.TreeEntry) (string, error) {
	content, err := v.objects.open(entry.Hash)
	if err != nil {
		return "", err
	}
	defer content.Close()
	target, err := io.ReadAll(io.LimitReader(content, 4096))
	return string(target), err
}

func (v view) file(env, served string) (object.TreeEntry, error) {
	entry, err := object.TreeEntry{}, host.ErrNotFound
	if c, ok := v.find(env); ok && fs.ValidPath(path.Clean(served)) {
		if rest, mounted := below(cleanPath(served), cleanPath(c.Mountpoint)); mounted {
			entry, err = v.resolve(c, cleanPath(c.Root+"/"+rest))
		}
	}
	if err == nil && entry.Mode == filemode.Dir {
		err = host.ErrNotFound
	}
	if err != nil {
		err = fmt.Errorf("salt://%s in environment '%s': %w", served, env, err)
	}
	return entry, err
}

func (v view) describe(served string, entry object.TreeEntry, hashes bool) (host.FileInfo, error) {
	info := host.FileInfo{Path: served, Mode: 0o644}
	switch entry.Mode {
	case filemode.Dir:
		return host.FileInfo{Path: served, Mode: fs.ModeDir | 0o755}, nil
	case filemode.Executable:
		info.Mode = 0o755
	}
	if !hashes {
		return info, nil // even a size would mean unpacking the file
	}
	sum, err := v.objects.sum(entry.Hash)
	info.Size, info.SHA256 = sum.size, sum.sha256
	return info, err
}

func (v view) Stat(_ context.Context, env, served string) (host.FileInfo, error) {
	entry, err := v.file(env, served)
	if err != nil {
		return host.FileInfo{}, err
	}
	return v.describe(served, entry, true)
}

func (v view) Open(_ context.Context, env, served string) (io.ReadCloser, error) {
	entry, err := v.file(env, served)
	if err != nil {
		return nil, err
	}
	return v.objects.open(entry.Hash)
}

func (v view) List(_ context.Context, env, dir string, hashes bool) ([]host.FileInfo, error) {
	c, ok := v.find(env)
	if !ok || !fs.ValidPath(path.Clean(strings.Trim(dir, "/"))) {
		return nil, nil
	}
	l, dir, mount := lister{view: v, checkout: c, hashes: hashes}, cleanPath(dir), cleanPath(c.Mountpoint)
	rest, inside := below(dir, mount)
	if !inside {
		if _, above := below(mount, dir); !above {
			return nil, nil
		}
		for folder := mount; folder != dir && folder != "."; folder = path.Dir(folder) {
			l.found = append(l.found, host.FileInfo{Path: folder, Mode: fs.ModeDir | 0o755})
		}
		dir, rest = mount, ""
	}
	err := l.walk(cleanPath(c.Root+"/"+rest), dir, nil)
	slices.SortFunc(l.found, func(a, b host.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return l.found, err
}

type lister struct {
	view
	checkout
	hashes bool
	found  []host.FileInfo
}

// walk adds what is below a folder. above holds the folders on the way here, so that a link to one ends the descent.
func (l *lister) walk(inRepo, served string, above []plumbing.Hash) error {
	dir, err := l.resolve(l.checkout, inRepo)
	if err != nil || dir.Mode != filemode.Dir || slices.Contains(above, dir.Hash) {
		return unlessMissing(err)
	}
	entries, err := l.objects.folder(dir.Hash)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if err == nil {
			err = unlessMissing(l.add(entries[name], path.Join(inRepo, name), path.Join(served, name), append(above, dir.Hash)))
		}
	}
	return err
}

func (l *lister) add(entry object.TreeEntry, inRepo, served string, above []plumbing.Hash) (err error) {
	var link string
	if entry.Mode == filemode.Symlink {
		link, err = l.linkTarget(entry)
	}
	if err == nil && (link != "" || entry.Mode == filemode.Submodule) {
		entry, err = l.resolve(l.checkout, inRepo)
	}
	if err != nil {
		return err
	}
	info, err := l.describe(served, entry, l.hashes)
	info.Link = link
	if l.found = append(l.found, info); err != nil || entry.Mode != filemode.Dir {
		return err
	}
	return l.walk(inRepo, served, above)
}

func unlessMissing(err error) error {
	if errors.Is(err, host.ErrNotFound) {
		return nil
	}
	return err
}
