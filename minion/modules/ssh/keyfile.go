package ssh

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/atomicfile"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// keyFile is an authorized_keys or known_hosts file.
//
// Its user controls the folders on the way to it, and could point a link at any file for root to rewrite. So it is
// reached only through the home folder, which no link can lead out of.
type keyFile struct {
	base, name string
	owner      *host.User // nil for the machine's own file
}

// locate expands sshd's %u, %h and %%. A relative path starts from the user's home.
func locate(ctx context.Context, v *host.View, user, config string) (keyFile, error) {
	if user == "" {
		if !filepath.IsAbs(config) {
			return keyFile{}, errors.New("without 'user', 'config' must be an absolute path")
		}
		return keyFile{base: filepath.Dir(config), name: filepath.Base(config)}, nil
	}
	u, err := steps.User(ctx, v, user)
	path := strings.NewReplacer("%u", u.Name, "%h", u.Home, "%%", "%").Replace(config)
	if !filepath.IsAbs(path) {
		path = filepath.Join(u.Home, path)
	}
	if name, outside := filepath.Rel(u.Home, path); outside == nil && filepath.IsLocal(name) {
		return keyFile{u.Home, name, &u}, err
	}
	return keyFile{filepath.Dir(path), filepath.Base(path), &u}, err
}

func (f keyFile) String() string { return filepath.Join(f.base, f.name) }

func (f keyFile) read() ([]string, error) {
	root, err := os.OpenRoot(f.base)
	var data []byte
	if err == nil {
		defer func() { _ = root.Close() }()
		data, err = f.readIn(root)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return lines.Split(string(data)), err
}

func (f keyFile) readIn(root *os.Root) ([]byte, error) {
	if info, err := root.Stat(f.name); err != nil {
		return nil, fmt.Errorf("%s: %w", f, err)
	} else if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", f)
	}
	return root.ReadFile(f.name)
}

// folder opens the file's folder, and makes it for the user if it is missing.
func (f keyFile) folder() (*os.File, error) {
	if f.owner == nil || f.base != f.owner.Home {
		if err := os.MkdirAll(f.base, 0o755); err != nil {
			return nil, err
		}
	}
	root, err := os.OpenRoot(f.base)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	dir := ""
	for part := range strings.SplitSeq(filepath.Dir(f.name), "/") {
		dir = filepath.Join(dir, part)
		if err := root.Mkdir(dir, 0o700); err == nil {
			if err := root.Lchown(dir, f.owner.UID, f.owner.GID); err != nil {
				return nil, err
			}
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return root.Open(dir)
}

// edit is the action of changing the file's lines under a lock.
func (f keyFile) edit(change func([]string) []string) steps.Action {
	return func(ctx context.Context, _ *host.Host) error {
		folder, err := f.folder()
		if err != nil {
			return err
		}
		defer func() { _ = folder.Close() }()
		// This path names the open folder, whatever happens meanwhile to the links that led to it.
		pinned := fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(f.name))
		unlock, err := atomicfile.Lock(ctx, pinned)
		if err != nil {
			return err
		}
		defer unlock()
		old, err := f.read()
		if updated := change(slices.Clone(old)); err == nil && !slices.Equal(old, updated) {
			return atomicfile.Write(pinned, []byte(lines.Join(updated)), f.writeOptions(pinned))
		}
		return err
	}
}

// writeOptions leave a file that exists with its owner and mode.
func (f keyFile) writeOptions(path string) atomicfile.Options {
	if info, err := os.Lstat(path); f.owner == nil || err == nil && info.Mode().IsRegular() {
		return atomicfile.Options{Perm: 0o644, NoFollow: f.owner != nil}
	}
	return atomicfile.Options{Perm: 0o600, UID: &f.owner.UID, GID: &f.owner.GID, NoFollow: true}
}
