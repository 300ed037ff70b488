package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	canSyncFileSystems = true
	accessList         = "system.posix_acl_access"
	maxAttribute       = 64 << 10 // the kernel's limit on a value, and on the list of names
)

// copyAttributes copies access lists, SELinux labels and users' attributes.
func copyAttributes(to *os.File, from string) error {
	buffer := make([]byte, maxAttribute)
	n, err := unix.Listxattr(from, buffer)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("listing its attributes: %w", err)
	}
	names, fd := strings.Split(string(buffer[:n]), "\x00"), int(to.Fd())
	if !slices.Contains(names, accessList) {
		_ = unix.Fremovexattr(fd, accessList) // the folder's default list, if it has one
	}
	for _, name := range names {
		switch name {
		case "", "security.capability", "security.ima", "security.evm": // these vouch for the old content
			continue
		}
		if n, err = unix.Getxattr(from, name, buffer); err == nil {
			err = unix.Fsetxattr(fd, name, buffer[:n], 0)
		}
		if errors.Is(err, fs.ErrPermission) {
			return errForeignOwner
		}
		if err != nil && !errors.Is(err, errors.ErrUnsupported) {
			return fmt.Errorf("keeping its attribute %s: %w", name, err)
		}
	}
	return nil
}

func syncFileSystems(folders []string) error {
	synced := map[uint64]bool{}
	for _, path := range folders {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil || synced[stat.Dev] { // a later state may have removed it
			continue
		}
		synced[stat.Dev] = true
		folder, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(unix.Syncfs(int(folder.Fd())), folder.Close()); err != nil {
			return fmt.Errorf("cannot sync the file system of %s: %w", path, err)
		}
	}
	return nil
}
