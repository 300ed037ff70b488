package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
)

type pathArgs struct {
	Path localPath `arg:"path,required" doc:"the file"`
}

type followArgs struct {
	pathArgs
	Follow bool `arg:"follow_symlinks" default:"True" doc:"describe what a link points to"`
}

// details is what a system tells of a file beyond [fs.FileInfo].
type details struct {
	inode             uint64
	links             int
	rawMode           int
	accessed, changed time.Time
}

type statsArgs struct {
	pathArgs
	HashType string `arg:"hash_type" doc:"also give the hash of this type, as sum"`
	Follow   bool   `arg:"follow_symlinks" default:"True" doc:"describe what a link points to"`
}

func stats(ctx context.Context, h *host.Host, a statsArgs) (*value.Dict, error) {
	path := string(a.Path)
	info, err := stat(path, a.Follow)
	if isAbsence(err) {
		info, err = os.Lstat(path) // a broken link is described itself
	}
	if err != nil {
		return nil, err
	}
	uid, gid := host.OwnerOf(info)
	more := detailsOf(info)
	d := value.NewDict(
		"inode", more.inode, "uid", uid, "gid", gid, "group", groupName(ctx, h.View, gid), "user", userName(ctx, h.View, uid),
		"atime", seconds(more.accessed), "mtime", seconds(info.ModTime()), "ctime", seconds(more.changed),
		"size", info.Size(), "mode", host.ModeText(info.Mode()),
	)
	if a.HashType != "" {
		sum, err := source.HashFile(path, a.HashType)
		if err != nil {
			return nil, err
		}
		d.Set("sum", sum.Hex)
	}
	return d.Set("type", typeName(info.Mode())).Set("target", realPath(path)), nil
}

func seconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())*1e-9 }

func typeName(mode fs.FileMode) string {
	switch mode.Type() {
	case fs.ModeDir:
		return "dir"
	case fs.ModeSymlink:
		return "link"
	case fs.ModeNamedPipe:
		return "pipe"
	case fs.ModeSocket:
		return "socket"
	case fs.ModeDevice:
		return "block"
	case fs.ModeDevice | fs.ModeCharDevice:
		return "char"
	}
	return "file"
}

// realPath resolves links as far as they lead somewhere.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	} else if target, err := os.Readlink(path); err == nil {
		path = besides(path, target)
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// statField makes a function that gives one field of file.stats.
func statField(name, field, what string) *module.Function {
	get := func(ctx context.Context, h *host.Host, a followArgs) (any, error) {
		d, err := stats(ctx, h, statsArgs{pathArgs: a.pathArgs, Follow: a.Follow})
		return d.Get(field), err
	}
	return module.Func(name, get, "Return "+what+".", "salt '*' file."+name+" /etc/passwd").Harmless()
}

// fileTest makes a function that says whether a path is of some kind.
func fileTest(name, what string, follow bool, is func(fs.FileInfo) bool) *module.Function {
	test := func(_ context.Context, _ *host.Host, a pathArgs) (bool, error) {
		info, err := stat(string(a.Path), follow)
		return err == nil && is(info), nil
	}
	return module.Func(name, test, "Say whether a path is "+what+".", "salt '*' file."+name+" /etc/motd").Harmless()
}

func ofType(name string) func(fs.FileInfo) bool {
	return func(info fs.FileInfo) bool { return typeName(info.Mode()) == name }
}

func hasMoreNames(info fs.FileInfo) bool { return detailsOf(info).links > 1 }

func lstat(_ context.Context, _ *host.Host, a pathArgs) (*value.Dict, error) {
	info, err := look(string(a.Path), false)
	if info == nil {
		return nil, err
	}
	uid, gid := host.OwnerOf(info)
	more := detailsOf(info)
	return value.NewDict("st_atime", seconds(more.accessed), "st_ctime", seconds(more.changed), "st_gid", gid, "st_mode", more.rawMode,
		"st_mtime", seconds(info.ModTime()), "st_nlink", more.links, "st_size", info.Size(), "st_uid", uid), nil
}

type accessArgs struct {
	Path Absolute `arg:"path,required" doc:"the file"`
	Mode string   `arg:"mode,required" doc:"f for existence, or r, w or x"`
}

func mayAccess(_ context.Context, _ *host.Host, a accessArgs) (bool, error) {
	bits, known := map[string]uint32{"f": 0, "x": 1, "w": 2, "r": 4}[a.Mode]
	if !known {
		return false, fmt.Errorf("'mode' must be f, r, w or x, not '%s'", a.Mode)
	}
	return accessible(string(a.Path), bits)
}

type userArgs struct {
	User string `arg:"user,required" alias:"uid" doc:"the user's name or id"`
}

type groupArgs struct {
	Group string `arg:"group,required" alias:"gid" doc:"the group's name or id"`
}

// orBlank gives Salt's empty text for an account that does not exist.
func orBlank(found any, err error) (any, error) {
	if errors.Is(err, host.ErrNotFound) {
		return "", nil
	}
	return found, err
}

func userToUID(ctx context.Context, h *host.Host, a userArgs) (any, error) {
	user, err := h.User(ctx, a.User)
	return orBlank(user.UID, err)
}

func uidToUser(ctx context.Context, h *host.Host, a userArgs) (any, error) {
	user, err := h.User(ctx, a.User)
	return orBlank(user.Name, err)
}

func groupToGID(ctx context.Context, h *host.Host, a groupArgs) (any, error) {
	group, err := h.Group(ctx, a.Group)
	return orBlank(group.GID, err)
}

func gidToGroup(ctx context.Context, h *host.Host, a groupArgs) (any, error) {
	group, err := h.Group(ctx, a.Group)
	return orBlank(group.Name, err)
}
