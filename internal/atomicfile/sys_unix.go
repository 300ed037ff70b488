//go:build unix

package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

func linkCount(info fs.FileInfo) int { return int(info.Sys().(*syscall.Stat_t).Nlink) }

// inherit gives temp the owner and extended attributes of the file at path.
func inherit(temp *os.File, path string, old fs.FileInfo) error {
	stat := old.Sys().(*syscall.Stat_t)
	if err := temp.Chown(int(stat.Uid), int(stat.Gid)); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) {
		return errForeignOwner
	} else if err != nil {
		return err
	}
	return copyAttributes(temp, path)
}

func rename(from, to string) error { return syscall.Rename(from, to) }

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a drop box: it takes files, but cannot be opened
	}
	if err != nil {
		return err
	}
	defer folder.Close()
	return syncFile(folder)
}

// tryLock gives no function and no error if someone else has the lock.
func tryLock(path string) (func(), error) {
	folder, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = folder.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, nil
		}
		return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
	}
	return func() { _ = folder.Close() }, nil
}
