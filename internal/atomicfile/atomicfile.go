// Package atomicfile changes files so that a failure, a full disk or a crash leaves the old content whole.
//
// New content is written beside the file, synced, given the file's owner, mode and extended attributes, and renamed
// over it. Symbolic links are followed. A file that cannot be replaced (a bind mount, one with further hard links,
// one in a folder that takes no new files) is rewritten in place, once the space that it grows by is secured; a
// reader or a crash may then see a mix of old and new. Nothing is left beside the file after a failure.
package atomicfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// ModeBits are the bits of a mode that chmod sets.
const ModeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

const maxLinks = 40

// Options says what else to do with a file. The zero value keeps what an existing file has, and leaves a new
// one to the umask.
type Options struct {
	Perm     fs.FileMode  // the exact mode of a new file; an existing file keeps its own
	Mode     *fs.FileMode // the exact mode of the file, new or not
	UID, GID *int
	NoFollow bool   // replace a symbolic link, not what it points to
	Batch    *Batch // nil syncs everything before the call returns
}

// Write makes data the content of the file at path.
func Write(path string, data []byte, opts Options) error {
	return WriteFrom(path, bytes.NewReader(data), opts)
}

// WriteFrom is [Write] for a stream. An error from content, even at its very end, leaves the file as it was.
func WriteFrom(path string, content io.Reader, opts Options) error {
	target, old, err := resolve(path, opts.NoFollow)
	if err == nil {
		err = write(target, old, content, opts)
	}
	if err != nil {
		// The temporary file's name would only confuse.
		if inner, ok := errors.AsType[*fs.PathError](err); ok && filepath.Dir(inner.Path) == filepath.Dir(target) {
			err = inner.Err
		}
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// Resolve follows path through symbolic links to the file that a write would change, which need not exist.
func Resolve(path string) (string, error) {
	target, _, err := resolve(path, false)
	return target, err
}

// resolve also describes the file, or gives nil if there is none to take after.
func resolve(path string, noFollow bool) (string, fs.FileInfo, error) {
	for range maxLinks {
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return path, nil, nil
		case err != nil || info.Mode()&fs.ModeSymlink == 0:
			return path, info, err
		case noFollow:
			return path, nil, nil
		}
		link, err := os.Readlink(path)
		if err != nil {
			return path, nil, err
		}
		if !filepath.IsAbs(link) {
			link = folderOf(path) + link // not Join, which would cancel ".." against a folder that is itself a link
		}
		path = link
	}
	return path, nil, syscall.ELOOP
}

// folderOf ends in a separator, and is not cleaned.
func folderOf(path string) string {
	folder, _ := filepath.Split(path)
	return cmp.Or(folder, "."+string(filepath.Separator))
}

func write(path string, old fs.FileInfo, content io.Reader, opts Options) error {
	switch {
	case old != nil && old.IsDir():
		return syscall.EISDIR
	case old != nil && !old.Mode().IsRegular():
		return writeDevice(path, content)
	}
	mode := finalMode(old, opts)
	temp, err := createTemp(folderOf(path), mode != nil)
	replaceable := err == nil && (old == nil || linkCount(old) <= 1)
	if old != nil && takesNoFiles(err) {
		temp, err = os.CreateTemp("", ".natron-")
	}
	if err != nil {
		return err
	}
	renamed := false
	defer func() {
		_ = temp.Close()
		if !renamed {
			_ = os.Remove(temp.Name())
		}
	}()
	if _, err := io.Copy(temp, content); err != nil {
		return err
	}
	if replaceable {
		err = replace(temp, path, old, mode, opts)
		renamed = err == nil
		if renamed {
			return opts.Batch.syncFolder(folderOf(path))
		}
		if old == nil || !errors.Is(err, syscall.EBUSY) && !errors.Is(err, errForeignOwner) {
			return err
		}
	}
	return overwrite(path, temp.Name(), mode, opts)
}

func takesNoFiles(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrNotExist) // the last in /proc
}

// finalMode is nil if the umask decides.
func finalMode(old fs.FileInfo, opts Options) *fs.FileMode {
	switch {
	case opts.Mode != nil:
		return opts.Mode
	case old != nil:
		return new(old.Mode() & ModeBits)
	case opts.Perm != 0:
		return &opts.Perm
	}
	return nil
}

// TempName makes up a name for something that is not yet whole. It starts with a dot, which the readers of conf.d
// folders skip.
func TempName() string { return ".natron-" + strconv.FormatUint(rand.Uint64(), 36) }

// createTemp keeps the file private if it will get a mode of its own.
func createTemp(folder string, private bool) (*os.File, error) {
	perm := fs.FileMode(0o666)
	if private {
		perm = 0o600
	}
	return os.OpenFile(folder+TempName(), os.O_WRONLY|os.O_CREATE|os.O_EXCL|syscall.O_NONBLOCK, perm)
}

// errForeignOwner says that this process may write the file, but not make another with its owner.
var errForeignOwner = errors.New("the file's owner cannot be kept")

func replace(temp *os.File, path string, old fs.FileInfo, mode *fs.FileMode, opts Options) error {
	if old != nil {
		if err := inherit(temp, path, old); err != nil {
			return err
		}
	}
	if err := setAccess(temp, mode, opts); err != nil {
		return err
	}
	if old != nil || !opts.Batch.postpones(folderOf(path)) {
		if err := temp.Sync(); err != nil {
			return err
		}
	}
	if err := temp.Close(); err != nil {
		return err
	}
	return rename(temp.Name(), path)
}

// setAccess sets the owner first, because that clears the set-id bits.
func setAccess(file *os.File, mode *fs.FileMode, opts Options) error {
	if opts.UID != nil || opts.GID != nil {
		if err := file.Chown(*cmp.Or(opts.UID, new(-1)), *cmp.Or(opts.GID, new(-1))); err != nil {
			return err
		}
	}
	if mode == nil {
		return nil
	}
	if info, err := file.Stat(); err == nil && info.Mode()&ModeBits == *mode {
		return nil // only the owner may chmod, even to the same mode
	}
	return file.Chmod(*mode)
}
