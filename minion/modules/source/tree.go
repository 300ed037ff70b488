package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"natron/internal/module"
	"natron/minion/host"
	"natron/sls/state"
)

// atOnce is how many files of a tree are fetched and written at a time.
const atOnce = 8

// Entry is a file or folder below a salt:// folder.
type Entry struct {
	*File
	Relative string // from that folder, with forward slashes; it never leads out of it
	Link     string // the target, if it is a symbolic link
}

// Tree lists what is below a salt:// folder, with hashes, in one request. A folder comes before what it holds.
func (f *File) Tree(ctx context.Context) ([]Entry, error) {
	if !f.served {
		return nil, fmt.Errorf("the source %s must be a salt:// URL", f)
	}
	infos, err := f.view.Files.List(ctx, f.Env, f.Path, true)
	if err != nil {
		return nil, f.explain(err)
	}
	entries := make([]Entry, 0, len(infos))
	for _, info := range infos {
		relative, below := strings.CutPrefix(info.Path, f.Path+"/")
		if info.Path == f.Path {
			continue
		}
		if !below && f.Path != "" || !filepath.IsLocal(relative) {
			return nil, fmt.Errorf("the file server lists '%s', which is not below %s", info.Path, f)
		}
		file := &File{URL: "salt://" + info.Path, Env: f.Env, Path: info.Path, view: f.view, served: true}
		file.describe(info)
		entries = append(entries, Entry{file, relative, info.Link})
	}
	if len(entries) == 0 {
		return nil, f.folderExists(ctx)
	}
	return entries, nil
}

// folderExists tells an empty folder from a missing one, which only its parent's listing shows.
func (f *File) folderExists(ctx context.Context) error {
	parent := f.Path[:max(0, strings.LastIndexByte(f.Path, '/'))]
	infos, err := f.view.Files.List(ctx, f.Env, parent, false)
	if err != nil {
		return f.explain(err)
	}
	for _, info := range infos {
		if info.Path == f.Path && info.Mode.IsDir() {
			return nil
		}
	}
	return fmt.Errorf("source folder %s %w in saltenv '%s'", f, host.ErrNotFound, f.Env)
}

// FirstTree is [File.Tree] for the first source that is a folder.
func (l List) FirstTree(ctx context.Context, v *host.View, opts Options) (entries []Entry, err error) {
	err = errors.New("there is no source")
	for _, item := range l.items {
		var folder *File
		if folder, err = New(ctx, v, item.url, opts); err == nil {
			entries, err = folder.Tree(ctx)
		}
		if !errors.Is(err, host.ErrNotFound) {
			break
		}
	}
	return entries, err
}

// Each calls work for 0 to n-1, a few at a time, which hides the wait for the master and the disk.
// It returns the first failure.
func Each(ctx context.Context, n int, work func(i int) error) error {
	if state.Current(ctx).Declared.Has("umask") { // a state's umask holds only in its own goroutine
		for i := range n {
			if err := cmp.Or(work(i), ctx.Err()); err != nil {
				return err
			}
		}
		return nil
	}
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() (err error) {
			defer module.Recover("a file transfer", &err)
			return work(i)
		})
	}
	return errors.Join(group.Wait(), ctx.Err())
}
