package bus

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"natron/internal/atomicfile"
)

// dataFormat is the version of everything in a data folder: the log, the buckets and the outbox.
const dataFormat = "1"

// ClaimDataDir makes a daemon's private data folder, checks its format, and locks it until unlock or the process's end.
func ClaimDataDir(dir string) (unlock func(), err error) {
	if err := cmp.Or(os.MkdirAll(filepath.Dir(dir), 0o755), os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, fmt.Errorf("the data folder (set root_dir to run without root): %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another %s is already running on %s", filepath.Base(dir), dir)
	}
	unlock = func() { _ = lock.Close() }
	if err := checkFormat(filepath.Join(dir, "format")); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func checkFormat(path string) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return atomicfile.Write(path, []byte(dataFormat+"\n"), atomicfile.Options{Perm: 0o600})
	}
	if format := strings.TrimSpace(string(text)); err == nil && format != dataFormat {
		return fmt.Errorf("%s: the data has format %q, and this release reads format %s", path, format, dataFormat)
	}
	return err
}
