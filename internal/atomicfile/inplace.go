package atomicfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// overwrite copies the file at from into the file at path. What lies past the old end goes first: if the disk
// has no room for that, no old byte has been touched yet.
func overwrite(path, from string, mode *fs.FileMode, opts Options) (err error) {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	newSize, err := sizeOf(source)
	if err != nil {
		return err
	}
	oldSize, err := sizeOf(file)
	if err != nil {
		return err
	}
	if err := setAccess(file, mode, opts); err != nil {
		return err
	}
	if newSize > oldSize {
		if err := extend(file, oldSize, io.NewOffsetWriter(file, oldSize), io.NewSectionReader(source, oldSize, newSize-oldSize)); err != nil {
			return err
		}
	}
	if _, err := io.Copy(io.NewOffsetWriter(file, 0), io.NewSectionReader(source, 0, min(oldSize, newSize))); err != nil {
		return err
	}
	if newSize < oldSize {
		if err := file.Truncate(newSize); err != nil {
			return err
		}
	}
	return syncFile(file)
}

func sizeOf(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// extend copies tail to the end of a file of the given size, and cuts it off again after a failure.
func extend(file *os.File, size int64, end io.Writer, tail io.Reader) error {
	_, err := io.Copy(end, tail)
	if err == nil {
		err = syncFile(file)
	}
	if err != nil {
		return errors.Join(err, file.Truncate(size))
	}
	return nil
}

// syncFile passes over what has nothing to sync, such as the files of /proc.
func syncFile(file *os.File) error {
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// writeDevice does not wait for a named pipe to get a reader.
func writeDevice(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

// Append adds data to the end of a file, all of it or none. Only a file that it has to create gets opts.
func Append(path string, data []byte, opts Options) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return Write(path, data, opts)
	}
	if err != nil {
		return err
	}
	size, err := sizeOf(file)
	if err == nil {
		err = extend(file, size, file, bytes.NewReader(data))
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		return fmt.Errorf("cannot append to %s: %w", path, err)
	}
	return nil
}

// Edit replaces a file's content with what change makes of it, and reports whether that differs. A missing file
// reads as nil, and is created only for some content. Change must not alter the bytes that it is given.
//
// Edit holds the [Lock] meanwhile, so change must not edit another file of that folder.
func Edit(ctx context.Context, path string, opts Options, change func(old []byte) ([]byte, error)) (bool, error) {
	unlock, err := Lock(ctx, path)
	if err != nil {
		return false, err
	}
	defer unlock()
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	updated, err := change(old)
	if err != nil || bytes.Equal(old, updated) {
		return false, err
	}
	err = Write(path, updated, opts)
	return err == nil, err
}
