package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"natron/internal/atomicfile"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Account is an argument that names a user or a group, or gives its id. The zero Account was not given.
type Account struct {
	Name  string
	given any // changes repeat it as it was written
}

// ParseArg implements [module.Parser].
func (a *Account) ParseArg(v any) error {
	a.given = v
	return module.Convert(&a.Name, v)
}

func accountOf(id int) Account { return Account{strconv.Itoa(id), id} }

// Owner holds the arguments that say who owns a file. Embed it in an argument struct.
type Owner struct {
	User  Account `arg:"user" alias:"owner" doc:"the owner, by name or id"`
	Group Account `arg:"group" doc:"the group, by name or id"`
}

// Access is the owner and mode that a file should have. What is unset is left alone.
type Access struct {
	Owner
	UID, GID *int
	Mode     host.Mode
	// Missing says that the user or group does not exist. That fails a change but not a preview, since an
	// earlier state may add them.
	Missing error
}

// Access looks up the user and the group. An id needs no account.
func (o Owner) Access(ctx context.Context, v *host.View, mode host.Mode) (Access, error) {
	a := Access{Owner: o, Mode: mode}
	var userErr, groupErr error
	a.UID, userErr = idOf(o.User.Name, func() (int, error) { u, err := v.User(ctx, o.User.Name); return u.UID, err })
	a.GID, groupErr = idOf(o.Group.Name, func() (int, error) { g, err := v.Group(ctx, o.Group.Name); return g.GID, err })
	for _, err := range []error{userErr, groupErr} {
		if err != nil && !errors.Is(err, host.ErrNotFound) {
			return a, err
		}
	}
	a.Missing = errors.Join(userErr, groupErr)
	return a, nil
}

// existing is [Owner.Access] for a change that is made at once.
func (o Owner) existing(ctx context.Context, v *host.View, mode host.Mode) (Access, error) {
	a, err := o.Access(ctx, v, mode)
	return a, cmp.Or(err, a.Missing)
}

// orDefault fills in the minion's user, and the user's primary group.
func (o Owner) orDefault(ctx context.Context, v *host.View) Owner {
	if os.Geteuid() < 0 {
		return o // Windows
	}
	if o.User.Name == "" {
		o.User = Account{Name: userName(ctx, v, os.Geteuid())}
	}
	if user, err := v.User(ctx, o.User.Name); err == nil && o.Group.Name == "" {
		o.Group = Account{Name: groupName(ctx, v, user.GID)}
	}
	o.User.given, o.Group.given = cmp.Or[any](o.User.given, o.User.Name), cmp.Or[any](o.Group.given, o.Group.Name)
	return o
}

// idOf gives -1, which no file has, beside an error.
func idOf(name string, lookUp func() (int, error)) (*int, error) {
	if name == "" {
		return nil, nil
	}
	if id, err := strconv.ParseUint(name, 10, 32); err == nil {
		return new(int(id)), nil
	}
	id, err := lookUp()
	if err != nil {
		id = -1
	}
	return &id, err
}

// userName gives the digits of an id that has no account.
func userName(ctx context.Context, v *host.View, uid int) string {
	user, _ := v.UserByID(ctx, uid)
	return cmp.Or(user.Name, strconv.Itoa(uid))
}

func groupName(ctx context.Context, v *host.View, gid int) string {
	group, _ := v.GroupByID(ctx, gid)
	return cmp.Or(group.Name, strconv.Itoa(gid))
}

// Drift lists what must change in a file, as states report it. A symbolic link has no mode.
func (a Access) Drift(info fs.FileInfo) *value.Dict {
	drift := a.ownerDrift(host.OwnerOf(info))
	if a.Mode.Given && !isLink(info) && info.Mode()&atomicfile.ModeBits != a.Mode.Perm {
		drift.Set("mode", host.ModeText(a.Mode.Perm))
	}
	return drift
}

func (a Access) ownerDrift(uid, gid int) *value.Dict {
	drift := value.NewDict()
	if a.UID != nil && *a.UID != uid {
		drift.Set("user", a.User.given)
	}
	if a.GID != nil && *a.GID != gid {
		drift.Set("group", a.Group.given)
	}
	return drift
}

// Enforce puts right the file that info describes: a symbolic link itself if info is that of the link.
func (a Access) Enforce(path string, info fs.FileInfo) error {
	if a.Missing != nil {
		return a.Missing
	}
	drift, mode := a.Drift(info), info.Mode()&atomicfile.ModeBits
	chowns := drift.Has("user") || drift.Has("group")
	if chowns {
		chown := os.Chown
		if isLink(info) {
			chown = os.Lchown
		}
		if err := chown(path, *cmp.Or(a.UID, new(-1)), *cmp.Or(a.GID, new(-1))); err != nil {
			return err
		}
	}
	// A chown clears the set-id bits.
	if drift.Has("mode") || chowns && mode&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		return os.Chmod(path, *cmp.Or(a.Mode.Pointer(), &mode))
	}
	return nil
}

func (a Access) enforceAt(path string, follow bool) error {
	info, err := stat(path, follow)
	if err != nil {
		return err
	}
	return a.Enforce(path, info)
}

func (a Access) withMode(mode host.Mode) Access {
	a.Mode = mode
	return a
}

func (a Access) writeOptions() host.WriteOptions {
	return host.WriteOptions{Mode: a.Mode.Pointer(), UID: a.UID, GID: a.GID}
}

// MakeFolders makes a folder and its missing parents, each with this owner and mode.
func (a Access) MakeFolders(path string) error {
	if isFolder(path) {
		return nil
	}
	if a.Missing != nil {
		return a.Missing
	}
	if parent := filepath.Dir(filepath.Clean(path)); parent != path {
		if err := a.MakeFolders(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(path, cmp.Or(a.Mode.Pointer(), new(fs.ModePerm)).Perm()); err != nil {
		if isFolder(path) {
			return nil // a parallel state made it
		}
		return err
	}
	return a.enforceAt(path, false)
}

// needParent makes sure that path has a folder to be in.
func (a Access) needParent(path string, makeDirs bool) error {
	parent := filepath.Dir(filepath.Clean(path))
	if makeDirs {
		return a.MakeFolders(parent)
	}
	if !isFolder(parent) {
		return fmt.Errorf("the parent directory of %s is not present; set makedirs to True to make it", path)
	}
	return nil
}

// searchable gives the folders above a file its mode, with x for whoever has any right.
func searchable(folderMode, fileMode host.Mode) host.Mode {
	if folderMode.Given || !fileMode.Given {
		return folderMode
	}
	perm := fileMode.Perm.Perm()
	for _, class := range []fs.FileMode{0o700, 0o070, 0o007} {
		if perm&class != 0 {
			perm |= class & 0o111
		}
	}
	return modeOf(perm)
}

func modeOf(mode fs.FileMode) host.Mode {
	return host.Mode{Perm: mode & atomicfile.ModeBits, Given: true}
}

// localPath is an argument that names a file. A leading ~ stands for a home folder.
type localPath string

// ParseArg implements [module.Parser].
func (p *localPath) ParseArg(v any) error {
	var text string
	err := module.Convert(&text, v)
	*p = localPath(host.ExpandHome(text))
	return err
}

// Absolute is an argument that must be an absolute path, once a leading ~ is replaced.
type Absolute string

// ParseArg implements [module.Parser].
func (p *Absolute) ParseArg(v any) error {
	if err := (*localPath)(p).ParseArg(v); err != nil {
		return err
	}
	if !filepath.IsAbs(string(*p)) {
		return fmt.Errorf("must be an absolute path, and '%s' is not", *p)
	}
	return nil
}

func stat(path string, follow bool) (fs.FileInfo, error) {
	if follow {
		return os.Stat(path)
	}
	return os.Lstat(path)
}

// look describes a file, or gives nil if there is none. A file that cannot be looked at is an error.
func look(path string, follow bool) (fs.FileInfo, error) {
	info, err := stat(path, follow)
	if isAbsence(err) {
		return nil, nil
	}
	return info, err
}

func isAbsence(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func isLink(info fs.FileInfo) bool { return info != nil && info.Mode()&fs.ModeSymlink != 0 }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
