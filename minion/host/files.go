package host

import (
	"context"
	"io"
	"io/fs"
)

// FileInfo describes an entry of the salt:// tree.
type FileInfo struct {
	Path   string      `arg:"path"` // from the environment's root, with forward slashes
	Mode   fs.FileMode `arg:"mode"` // permissions, and fs.ModeDir for a folder
	Size   int64       `arg:"size"`
	SHA256 string      `arg:"sha256,omitempty"` // in hex; empty for a folder, and in a listing without hashes
	Link   string      `arg:"link,omitempty"`   // the target, if the entry is a symbolic link; the other fields describe what it points to
}

// Files serves salt:// trees. A path that is not there, or an unknown environment, gives [ErrNotFound].
// Any other error must not be taken for a missing file.
type Files interface {
	// Envs lists the environments.
	Envs(ctx context.Context) ([]string, error)
	// Stat describes a regular file, with its hash.
	Stat(ctx context.Context, env, path string) (FileInfo, error)
	// Open reads a regular file.
	Open(ctx context.Context, env, path string) (io.ReadCloser, error)
	// List gives every file and folder below dir ("" for all), by path. A dir that is not there has none.
	// A large file is listed without its hash, and reading it fails instead if it changes meanwhile.
	List(ctx context.Context, env, dir string, hashes bool) ([]FileInfo, error)
}

// ReadServed reads a whole file of a salt:// tree.
func ReadServed(ctx context.Context, files Files, env, path string) ([]byte, error) {
	file, err := files.Open(ctx, env, path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(file)
}

// Pinner is [Files] that can hold still, so that a state run sees one commit of each git remote throughout.
type Pinner interface {
	Pin(ctx context.Context) (Files, error)
}

// PinFiles has the rest of the job see the commits that are served now.
func (h *Host) PinFiles(ctx context.Context) error {
	pinner, ok := h.Files.(Pinner)
	if !ok {
		return nil
	}
	pinned, err := pinner.Pin(ctx)
	if err == nil {
		h.Files = pinned
	}
	return err
}
