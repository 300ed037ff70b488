package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

type directoryArgs struct {
	Name Absolute `arg:"name,required" doc:"the folder"`
	Owner
	Recurse        []string  `arg:"recurse" doc:"what to enforce below it too: user, group, mode; and ignore_files, ignore_dirs, silent"`
	MaxDepth       *int      `arg:"max_depth" doc:"how many levels recurse goes down"`
	DirMode        host.Mode `arg:"dir_mode" doc:"the permissions of folders"`
	Mode           host.Mode `arg:"mode" doc:"stands in for dir_mode"`
	FileMode       host.Mode `arg:"file_mode" doc:"the permissions of files, with recurse; by default dir_mode"`
	MakeDirs       bool      `arg:"makedirs" doc:"make missing parent folders"`
	Clean          bool      `arg:"clean" doc:"remove what no required file state manages"`
	Exclude        Patterns  `arg:"exclude_pat" doc:"what clean spares: globs, or regular expressions after E@"`
	FollowSymlinks bool      `arg:"follow_symlinks" doc:"enforce owner and mode on what links point to"`
	Force          bool      `arg:"force" doc:"remove a file or link that is in the way"`
	BackupName     localPath `arg:"backupname" doc:"rename what is in the way to this"`
	AllowSymlink   bool      `arg:"allow_symlink" default:"True" doc:"accept a link to a folder"`
	ChildrenOnly   bool      `arg:"children_only" doc:"leave the owner and mode of the folder itself alone"`
}

func (a directoryArgs) recurses(word string) bool { return slices.Contains(a.Recurse, word) }

func (a directoryArgs) check() error {
	for _, word := range a.Recurse {
		if !slices.Contains([]string{"user", "group", "mode", "ignore_files", "ignore_dirs", "silent"}, word) {
			return fmt.Errorf("'recurse' takes user, group, mode, ignore_files, ignore_dirs and silent, not '%s'", word)
		}
	}
	switch {
	case a.MaxDepth != nil && a.Clean:
		return errors.New("'max_depth' and 'clean' cannot be used together")
	case a.recurses("ignore_files") && a.recurses("ignore_dirs"):
		return errors.New("'recurse' cannot have both ignore_files and ignore_dirs")
	case a.Clean && filepath.Dir(filepath.Clean(string(a.Name))) == filepath.Clean(string(a.Name)):
		return errors.New("refusing to clean the root folder")
	}
	return nil
}

func directory(ctx context.Context, v *host.View, a directoryArgs) (state.Plan, error) {
	if err := a.check(); err != nil {
		return state.Plan{}, err
	}
	path := filepath.Clean(string(a.Name))
	access, err := a.Access(ctx, v, cmp.Or(a.DirMode, a.Mode))
	if err != nil {
		return state.Plan{}, err
	}
	info, err := look(path, false)
	if err != nil {
		return state.Plan{}, err
	}
	if info == nil || !info.IsDir() && (!a.AllowSymlink || a.Force || !isFolder(path)) {
		return a.planNew(path, info, access)
	}
	var work fixes
	if !a.ChildrenOnly {
		err = work.consider(path, info, access, a.FollowSymlinks)
	}
	if err == nil && len(a.Recurse) > 0 {
		err = a.considerBelow(path, access, &work)
	}
	var stray []string
	if keep := (keepSet{}); err == nil && a.Clean {
		if err = keep.addRequired(ctx, v, path); err == nil {
			stray, err = strays(path, keep, a.Exclude)
		}
	}
	work = work.outside(stray)
	if err != nil || len(work)+len(stray) == 0 {
		return state.Plan{Comment: "The directory " + path + " is in the correct state"}, err
	}
	return a.planFixes(path, work, stray), nil
}

func (a directoryArgs) planNew(path string, obstacle fs.FileInfo, access Access) (state.Plan, error) {
	changes := value.NewDict()
	if obstacle != nil {
		if err := canMoveAside(path, string(a.BackupName), a.Force); err != nil {
			return state.Plan{}, err
		}
		if a.BackupName == "" && isLink(obstacle) {
			changes.Set("forced", "Symlink was forcibly replaced")
		} else if a.BackupName == "" {
			changes.Set("forced", "File was forcibly replaced")
		}
	}
	changes.Set(path, value.NewDict("directory", "new"))
	return change("Directory "+path+" would be created", "Directory "+path+" created", changes, func(_ context.Context, h *host.Host) error {
		err := access.Missing
		if err == nil && obstacle != nil {
			err = moveAside(h, path, string(a.BackupName))
		}
		if err == nil {
			err = access.needParent(path, a.MakeDirs)
		}
		if err != nil {
			return err
		}
		return access.MakeFolders(path)
	}), nil
}

// canMoveAside says why what is at path has to stay.
func canMoveAside(path, backupName string, force bool) error {
	if force {
		return nil
	}
	if backupName == "" {
		return fmt.Errorf("something else exists where %s should be; force or backupname would replace it", path)
	}
	info, err := look(besides(path, backupName), false)
	if info != nil {
		return fmt.Errorf("the backup %s exists already; force would replace it", backupName)
	}
	return err
}

// besides puts a name that is not absolute in the folder of path.
func besides(path, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(filepath.Dir(path), name)
}

func moveAside(h *host.Host, path, backupName string) error {
	if backupName == "" {
		return os.RemoveAll(path)
	}
	return moveOver(h, path, besides(path, backupName))
}

// fix is a file whose owner or mode is wrong.
type fix struct {
	path   string
	info   fs.FileInfo
	access Access
	drift  *value.Dict
}

type fixes []fix

func (f *fixes) consider(path string, info fs.FileInfo, access Access, follow bool) (err error) {
	if follow && isLink(info) {
		if info, err = look(path, true); info == nil {
			return err
		}
	}
	if drift := access.Drift(info); drift.Len() > 0 {
		*f = append(*f, fix{path, info, access, drift})
	}
	return nil
}

// outside drops the fixes of what is about to be removed.
func (f fixes) outside(doomed []string) fixes {
	isDoomed := make(map[string]bool, len(doomed))
	for _, path := range doomed {
		isDoomed[path] = true
	}
	return slices.DeleteFunc(f, func(one fix) bool {
		path := one.path
		for !isDoomed[path] && path != filepath.Dir(path) {
			path = filepath.Dir(path)
		}
		return isDoomed[path]
	})
}

func (a directoryArgs) considerBelow(root string, folders Access, work *fixes) error {
	if !a.recurses("user") {
		folders.UID = nil
	}
	if !a.recurses("group") {
		folders.GID = nil
	}
	files := folders.withMode(cmp.Or(a.FileMode, folders.Mode))
	if !a.recurses("mode") {
		files.Mode, folders.Mode = host.Mode{}, host.Mode{}
	}
	return walk(root, *cmp.Or(a.MaxDepth, new(-1)), func(path string, info fs.FileInfo, _ int) error {
		access, skip := files, "ignore_files"
		if info.IsDir() || isLink(info) && isFolder(path) {
			access, skip = folders, "ignore_dirs"
		}
		if a.recurses(skip) {
			return nil
		}
		return work.consider(path, info, access, a.FollowSymlinks)
	})
}

// walk visits what is below root, to maxDepth levels unless that is negative. It follows no link but root, and
// passes over what vanishes meanwhile.
func walk(root string, maxDepth int, visit func(path string, info fs.FileInfo, depth int) error) error {
	var descend func(folder string, depth int) error
	descend = func(folder string, depth int) error {
		if maxDepth >= 0 && depth > maxDepth {
			return nil
		}
		entries, err := os.ReadDir(folder)
		for i := 0; i < len(entries) && err == nil; i++ {
			path := filepath.Join(folder, entries[i].Name())
			var info fs.FileInfo
			if info, err = look(path, false); info != nil {
				if err = visit(path, info, depth); err == nil && info.IsDir() {
					err = descend(path, depth+1)
				}
			}
		}
		if errors.Is(err, fs.ErrNotExist) && depth > 1 {
			return nil
		}
		return err
	}
	return descend(root, 1)
}

func (a directoryArgs) planFixes(root string, work fixes, stray []string) state.Plan {
	preview := value.NewDict()
	for _, f := range work {
		preview.Set(f.path, f.drift)
	}
	for _, path := range stray {
		preview.Set(path, value.NewDict("removed", "Removed due to clean"))
	}
	apply := func(context.Context, *host.Host) (state.Outcome, error) {
		changes, summary := value.NewDict(), value.NewDict()
		var err error
		for _, f := range work {
			if failure := f.access.Enforce(f.path, f.info); failure == nil {
				changes.Set(f.path, f.drift)
				summary.Update(f.drift)
			} else if !isAbsence(failure) {
				err = cmp.Or(err, failure)
			}
		}
		if err == nil {
			if err = removeStrays(stray, summary); err == nil {
				changes.Update(preview)
			}
		}
		if a.recurses("silent") && changes.Len() > 0 {
			changes = value.NewDict("recursion", "Changes silenced")
		}
		return state.Outcome{Comment: "Directory " + root + " updated", Changes: changes.Update(summary)}, err
	}
	return state.Plan{Comment: "Directory " + root + " would be updated", Preview: preview, Apply: apply}
}
