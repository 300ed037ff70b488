package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// largeFile is the size past which a listing leaves out the hash. To hash such a file at both ends costs more than
// to ask for its hash in the one case that needs it: when the minion has a file of the same size.
const largeFile = 8 << 20

// steadyFile fails at its end if it was written to while it was read, which otherwise only its hash would show.
type steadyFile struct {
	file   *os.File
	name   string
	opened fs.FileInfo
}

func openSteady(full, name string) (io.ReadCloser, error) {
	file, err := os.Open(full)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return steadyFile{file, name, info}, nil
}

func (f steadyFile) Close() error { return f.file.Close() }

func (f steadyFile) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	now, err := f.file.Stat()
	if err != nil {
		return n, err
	}
	if now.Size() != f.opened.Size() || !now.ModTime().Equal(f.opened.ModTime()) {
		return n, fmt.Errorf("salt://%s changed while it was read", f.name)
	}
	return n, io.EOF
}
