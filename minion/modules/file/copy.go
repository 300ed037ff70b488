package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"natron/internal/atomicfile"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

type copyState struct {
	Name     Absolute  `arg:"name,required" doc:"the copy"`
	Source   localPath `arg:"source,required" doc:"the file or folder to copy"`
	Force    bool      `arg:"force" doc:"replace what is there, on every run"`
	MakeDirs bool      `arg:"makedirs" doc:"make missing parent folders"`
	Preserve bool      `arg:"preserve" doc:"keep the source's owner and mode, whatever else is given"`
	Owner
	Mode    host.Mode `arg:"mode" doc:"the permissions; by default the source's"`
	DirMode host.Mode `arg:"dir_mode" doc:"the permissions of new parent folders"`
	Subdir  bool      `arg:"subdir" doc:"if name is a folder, put the copy in it"`
}

func planCopy(ctx context.Context, v *host.View, a copyState) (state.Plan, error) {
	from, to := string(a.Source), string(a.Name)
	if a.Subdir && isFolder(to) {
		to = filepath.Join(to, filepath.Base(from))
	}
	info, err := os.Stat(from)
	if err != nil {
		return state.Plan{}, err
	}
	if old, err := removable(to); err != nil || old != nil && !a.Force {
		return state.Unchanged("%s exists and will not be overwritten", to), err
	}
	access, changes := accessOf(info), value.NewDict(to, from)
	if !a.Preserve {
		if access, err = a.orDefault(ctx, v).Access(ctx, v, cmp.Or(a.Mode, access.Mode)); err != nil {
			return state.Plan{}, err
		}
		changes.Update(access.ownerDrift(os.Geteuid(), os.Getegid()))
		if mode := access.Drift(info).Get("mode"); mode != nil {
			changes.Set("mode", mode)
		}
	}
	plan := change(from+" would be copied to "+to, "Copied "+from+" to "+to, changes, func(_ context.Context, h *host.Host) error {
		if err := cmp.Or(access.Missing, access.withMode(searchable(a.DirMode, access.Mode)).needParent(to, a.MakeDirs)); err != nil {
			return err
		}
		return putInPlace(to, func(at string) error {
			return copyTree(h, from, at, info, func(path string, info fs.FileInfo) Access {
				switch {
				case a.Preserve:
					return accessOf(info)
				case path == from:
					return access
				}
				return access.withMode(modeOf(info.Mode()))
			})
		})
	})
	plan.Preview = nil
	return plan, nil
}

type renameState struct {
	Name     Absolute  `arg:"name,required" doc:"the new name"`
	Source   localPath `arg:"source,required" doc:"the file or folder to move"`
	Force    bool      `arg:"force" doc:"replace what is there"`
	MakeDirs bool      `arg:"makedirs" doc:"make missing parent folders"`
}

func planRename(_ context.Context, _ *host.View, a renameState) (state.Plan, error) {
	from, to := string(a.Source), string(a.Name)
	if info, err := look(from, false); info == nil {
		return state.Unchanged("%s has already been moved out of place", from), err
	}
	if old, err := removable(to); err != nil || old != nil && !a.Force {
		return state.Unchanged("%s exists and will not be overwritten", to), err
	}
	plan := change(from+" would be moved to "+to, "Moved "+from+" to "+to, value.NewDict(to, from), func(_ context.Context, h *host.Host) error {
		if err := (Access{}).needParent(to, a.MakeDirs); err != nil {
			return err
		}
		return moveOver(h, from, to)
	})
	plan.Preview = nil
	return plan, nil
}

// accessOf is the owner and mode that a file has. Only root can give a file away, so for others it is just the mode.
func accessOf(info fs.FileInfo) Access {
	access := Access{Mode: modeOf(info.Mode())}
	if uid, gid := host.OwnerOf(info); os.Geteuid() == 0 {
		access.Owner, access.UID, access.GID = Owner{accountOf(uid), accountOf(gid)}, &uid, &gid
	}
	return access
}

func copyContent(h *host.Host, from, to string, opts host.WriteOptions) error {
	content, err := os.Open(from)
	if err != nil {
		return err
	}
	defer content.Close()
	return h.WriteFrom(to, content, opts)
}

// copyTree copies a file, a link, or a folder with all that it holds, into whatever is there already.
func copyTree(h *host.Host, from, to string, info fs.FileInfo, accessFor func(string, fs.FileInfo) Access) error {
	if info.IsDir() && IsBelow(to, from) {
		return fmt.Errorf("cannot copy %s into itself", from)
	}
	finish := h.BatchWrites()
	return cmp.Or(copyEntry(h, from, to, info, accessFor), finish())
}

func copyEntry(h *host.Host, from, to string, info fs.FileInfo, accessFor func(string, fs.FileInfo) Access) error {
	access := accessFor(from, info)
	switch {
	case isLink(info):
		target, err := os.Readlink(from)
		if err == nil {
			err = putInPlace(to, func(at string) error { return os.Symlink(target, at) })
		}
		return cmp.Or(err, access.enforceAt(to, false))
	case info.Mode().IsRegular():
		return cmp.Or(copyContent(h, from, to, access.writeOptions()), os.Chtimes(to, info.ModTime(), info.ModTime()))
	case !info.IsDir():
		return fmt.Errorf("cannot copy %s, which is no regular file", from)
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	err := walk(from, 1, func(path string, info fs.FileInfo, _ int) error {
		return copyEntry(h, path, filepath.Join(to, info.Name()), info, accessFor)
	})
	return cmp.Or(err, access.enforceAt(to, true))
}

// IsBelow reports whether path is folder or within it, by the names alone.
func IsBelow(path, folder string) bool {
	separator := string(filepath.Separator)
	return strings.HasPrefix(filepath.Clean(path)+separator, strings.TrimSuffix(filepath.Clean(folder), separator)+separator)
}

func spareName(path string) string {
	return filepath.Join(filepath.Dir(filepath.Clean(path)), atomicfile.TempName())
}

// putInPlace builds something beside path, and lets it replace what is there only once it is whole.
func putInPlace(path string, build func(at string) error) error {
	temp := spareName(path)
	err := build(temp)
	if err == nil {
		err = renameOver(temp, path)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(temp))
	}
	return nil
}

// renameOver also replaces what a plain rename does not: a folder, or a file by a folder. That is put back after a failure.
func renameOver(from, to string) error {
	to = filepath.Clean(to)
	err := os.Rename(from, to)
	if !errors.Is(err, fs.ErrExist) && !errors.Is(err, syscall.EISDIR) && !errors.Is(err, syscall.ENOTDIR) {
		return err
	}
	aside := spareName(to)
	if err := os.Rename(to, aside); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return errors.Join(err, os.Rename(aside, to))
	}
	return os.RemoveAll(aside)
}

// moveOver is [renameOver], also from one file system to another.
func moveOver(h *host.Host, from, to string) error {
	err := renameOver(from, to)
	if !errors.Is(err, syscall.EXDEV) {
		return err
	}
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	err = putInPlace(to, func(at string) error {
		return copyTree(h, from, at, info, func(_ string, info fs.FileInfo) Access { return accessOf(info) })
	})
	if err != nil {
		return err
	}
	return os.RemoveAll(from)
}

type moveArgs struct {
	From Absolute `arg:"src,required" doc:"the old path"`
	To   Absolute `arg:"dst,required" doc:"the new path"`
}

func rename(_ context.Context, _ *host.Host, a moveArgs) (bool, error) {
	return true, os.Rename(string(a.From), string(a.To))
}

func move(_ context.Context, h *host.Host, a moveArgs) (*value.Dict, error) {
	from, to := string(a.From), string(a.To)
	if isFolder(to) {
		to = filepath.Join(to, filepath.Base(from))
		if info, err := look(to, false); info != nil || err != nil {
			return nil, cmp.Or(err, fmt.Errorf("%s exists already", to))
		}
	}
	return value.NewDict("result", true, "comment", fmt.Sprintf("'%s' moved to '%s'", a.From, a.To)), moveOver(h, from, to)
}

type copyArgs struct {
	moveArgs
	Recurse        bool `arg:"recurse" doc:"copy a folder with what it holds"`
	RemoveExisting bool `arg:"remove_existing" doc:"replace a folder instead of copying into it"`
}

func copyFile(_ context.Context, h *host.Host, a copyArgs) (bool, error) {
	from, to := string(a.From), string(a.To)
	info, err := os.Stat(from)
	switch {
	case err != nil:
		return false, err
	case !info.IsDir():
		return true, copyContent(h, from, to, accessOf(info).writeOptions())
	case !a.Recurse:
		return false, fmt.Errorf("%s is a directory; set recurse to True to copy it", from)
	}
	build := func(at string) error {
		return copyTree(h, from, at, info, func(_ string, info fs.FileInfo) Access { return accessOf(info) })
	}
	if a.RemoveExisting {
		return true, putInPlace(to, build)
	}
	return true, build(to)
}
