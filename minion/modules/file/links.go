package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

type symlinkArgs struct {
	Name       Absolute  `arg:"name,required" doc:"the link"`
	Target     string    `arg:"target,required" doc:"what it points to"`
	Force      bool      `arg:"force" doc:"remove a file or folder that is in the way"`
	BackupName localPath `arg:"backupname" doc:"rename what is in the way to this"`
	MakeDirs   bool      `arg:"makedirs" doc:"make missing parent folders"`
	Owner
	Mode         host.Mode `arg:"mode" doc:"the permissions of those folders"`
	Atomic       bool      `arg:"atomic" doc:"replace a file that is in the way, even without force"`
	InheritOwner bool      `arg:"inherit_user_and_group" doc:"keep the owner of an existing link"`
}

func symlink(ctx context.Context, v *host.View, a symlinkArgs) (state.Plan, error) {
	path := filepath.Clean(string(a.Name))
	info, err := look(path, false)
	if err != nil {
		return state.Plan{}, err
	}
	if a.InheritOwner && isLink(info) {
		old := accessOf(info)
		a.User, a.Group = cmp.Or(a.User, old.User), cmp.Or(a.Group, old.Group)
	}
	access, err := a.orDefault(ctx, v).Access(ctx, v, a.Mode)
	if err != nil {
		return state.Plan{}, err
	}
	preview := value.NewDict("new", path)
	switch {
	case isLink(info):
		old, err := os.Readlink(path)
		if err != nil || filepath.Clean(old) == filepath.Clean(a.Target) {
			return planLinkOwner(ctx, v, path, info, access), err
		}
		preview = value.NewDict("change", path)
	case info != nil:
		if err := canMoveAside(path, string(a.BackupName), a.Force || a.Atomic && !info.IsDir() && a.BackupName == ""); err != nil {
			return state.Plan{}, err
		}
		preview = nil
	}
	link := path + " -> " + a.Target
	plan := change("Symlink "+link+" would be made", "Created new symlink "+link, value.NewDict("new", path), func(_ context.Context, h *host.Host) error {
		return a.make(h, path, info, access)
	})
	plan.Preview = preview
	return plan, nil
}

func planLinkOwner(ctx context.Context, v *host.View, path string, info fs.FileInfo, access Access) state.Plan {
	owner := access.User.Name + ":" + access.Group.Name
	if access.Drift(info).Len() == 0 {
		return state.Plan{Comment: "Symlink " + path + " is present and owned by " + owner}
	}
	plan := change("Symlink "+path+" would be given to "+owner, "Set ownership of symlink "+path+" to "+owner,
		value.NewDict("ownership", owner), func(context.Context, *host.Host) error { return access.Enforce(path, info) })
	uid, gid := host.OwnerOf(info)
	plan.Preview = value.NewDict("ownership", userName(ctx, v, uid)+":"+groupName(ctx, v, gid)) // Salt previews the old owner
	return plan
}

func (a symlinkArgs) make(h *host.Host, path string, old fs.FileInfo, access Access) error {
	err := access.Missing
	if err == nil {
		err = access.needParent(path, a.MakeDirs)
	}
	if err == nil && old != nil && !isLink(old) && a.BackupName != "" {
		err = moveAside(h, path, string(a.BackupName))
	}
	if err != nil {
		return err
	}
	return putInPlace(path, func(at string) error {
		if err := os.Symlink(a.Target, at); err != nil {
			return err
		}
		return access.enforceAt(at, false)
	})
}

type hardlinkArgs struct {
	Name     Absolute `arg:"name,required" doc:"the new name"`
	Target   Absolute `arg:"target,required" doc:"the file"`
	Force    bool     `arg:"force" doc:"replace a file that is in the way"`
	MakeDirs bool     `arg:"makedirs" doc:"make missing parent folders"`
	Owner
	DirMode host.Mode `arg:"dir_mode" doc:"the permissions of those folders"`
}

func hardlink(ctx context.Context, v *host.View, a hardlinkArgs) (state.Plan, error) {
	path := string(a.Name)
	info, pathErr := look(path, false)
	target, targetErr := look(string(a.Target), false)
	access, err := a.Access(ctx, v, a.DirMode)
	switch err = errors.Join(err, pathErr, targetErr); {
	case err != nil:
		return state.Plan{}, err
	case info != nil && target != nil && os.SameFile(info, target):
		return state.Unchanged("%s is a hard link to %s", path, a.Target), nil
	case info != nil && (info.IsDir() || !a.Force && detailsOf(info).links < 2):
		return state.Plan{}, fmt.Errorf("something else exists where the hard link %s should be", path)
	}
	link := path + " -> " + string(a.Target)
	return change("Hard link "+link+" would be made", "Created new hard link "+link, value.NewDict("new", path), func(context.Context, *host.Host) error {
		if err := access.needParent(path, a.MakeDirs); err != nil {
			return err
		}
		return putInPlace(path, func(at string) error { return os.Link(string(a.Target), at) })
	}), nil
}
