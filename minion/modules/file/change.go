package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"natron/internal/module"
	"natron/minion/host"
)

type chownArgs struct {
	pathArgs
	Owner
}

// chown returns None after success, and otherwise the reason, as in Salt.
func chown(follow bool) func(context.Context, *host.Host, chownArgs) (module.Result, error) {
	return func(ctx context.Context, h *host.Host, a chownArgs) (module.Result, error) {
		access, err := a.existing(ctx, h.View, host.Mode{})
		if err == nil {
			err = access.enforceAt(string(a.Path), follow)
		}
		if errors.Is(err, host.ErrNotFound) || isAbsence(err) {
			return module.Result{Value: err.Error(), Retcode: 1}, nil
		}
		return module.Result{}, err
	}
}

type chgrpArgs struct {
	pathArgs
	Group Account `arg:"group,required" doc:"the group, by name or id"`
}

func chgrp(ctx context.Context, h *host.Host, a chgrpArgs) (module.Result, error) {
	return chown(true)(ctx, h, chownArgs{a.pathArgs, Owner{Group: a.Group}})
}

type setModeArgs struct {
	pathArgs
	Mode host.Mode `arg:"mode,required" doc:"the permissions in octal"`
}

func setMode(_ context.Context, _ *host.Host, a setModeArgs) (string, error) {
	if !a.Mode.Given {
		return "", errors.New("'mode' must be in octal digits")
	}
	return host.ModeText(a.Mode.Perm), os.Chmod(string(a.Path), a.Mode.Perm)
}

type mkdirArgs struct {
	Path localPath `arg:"dir_path,required" alias:"path,name" doc:"the path"`
	Owner
	Mode host.Mode `arg:"mode" doc:"the permissions of each folder that is made"`
}

func mkdir(ctx context.Context, h *host.Host, a mkdirArgs) (bool, error) {
	access, err := a.existing(ctx, h.View, a.Mode)
	if err != nil {
		return false, err
	}
	return true, access.MakeFolders(string(a.Path))
}

func makeDirs(ctx context.Context, h *host.Host, a mkdirArgs) (any, error) {
	if a.Path = localPath(filepath.Dir(string(a.Path))); isFolder(string(a.Path)) {
		return fmt.Sprintf("Directory '%s' already exists", a.Path), nil
	}
	_, err := mkdir(ctx, h, a)
	return nil, err
}

type absoluteArgs struct {
	Path Absolute `arg:"path,required" doc:"the path"`
}

func remove(_ context.Context, _ *host.Host, a absoluteArgs) (bool, error) {
	info, err := removable(string(a.Path))
	if info == nil {
		return false, err
	}
	return true, os.RemoveAll(filepath.Clean(string(a.Path)))
}

type rmdirArgs struct {
	absoluteArgs
	Recurse bool `arg:"recurse" doc:"also remove the empty folders below it"`
}

func rmdir(_ context.Context, _ *host.Host, a rmdirArgs) (bool, error) {
	folders := []string{string(a.Path)}
	if info, err := os.Lstat(folders[0]); err != nil || !info.IsDir() {
		return false, cmp.Or(err, fmt.Errorf("%s is not a directory", a.Path))
	}
	var err error
	if a.Recurse {
		err = walk(folders[0], -1, func(path string, info os.FileInfo, _ int) error {
			if info.IsDir() {
				folders = append(folders, path)
			}
			return nil
		})
	}
	for i := len(folders) - 1; i >= 0; i-- {
		err = errors.Join(err, os.Remove(folders[i]))
	}
	return true, err
}

type linkArgs struct {
	Target localPath `arg:"src,required" doc:"what the link leads to"`
	Path   Absolute  `arg:"path,required" doc:"the link"`
}

func link(_ context.Context, _ *host.Host, a linkArgs) (bool, error) {
	return true, os.Link(string(a.Target), string(a.Path))
}

type makeSymlinkArgs struct {
	linkArgs
	Force  bool `arg:"force" doc:"replace a link or file that is there"`
	Atomic bool `arg:"atomic" doc:"the same: a replacement is always atomic"`
}

func makeSymlink(_ context.Context, _ *host.Host, a makeSymlinkArgs) (bool, error) {
	path, target := string(a.Path), string(a.Target)
	if old, err := os.Readlink(path); err == nil && filepath.Clean(old) == filepath.Clean(target) {
		return true, nil
	}
	if info, err := look(path, false); err != nil || info != nil && (info.IsDir() || !a.Force && !a.Atomic) {
		return false, cmp.Or(err, fmt.Errorf("something else exists where the link %s should be", path))
	}
	return true, putInPlace(path, func(at string) error { return os.Symlink(target, at) })
}

type truncateArgs struct {
	pathArgs
	Length int64 `arg:"length,required" doc:"the size in bytes"`
}

func truncate(_ context.Context, _ *host.Host, a truncateArgs) (any, error) {
	return nil, os.Truncate(string(a.Path), a.Length)
}

type seekWriteArgs struct {
	pathArgs
	Data   string `arg:"data,required" doc:"what to write"`
	Offset int64  `arg:"offset,required" doc:"where"`
}

func seekWrite(_ context.Context, _ *host.Host, a seekWriteArgs) (int, error) {
	file, err := os.OpenFile(string(a.Path), os.O_WRONLY, 0)
	if err != nil {
		return 0, err
	}
	n, err := file.WriteAt([]byte(a.Data), a.Offset)
	return n, cmp.Or(err, file.Sync(), file.Close())
}
