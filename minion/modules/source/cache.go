package source

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"natron/internal/atomicfile"
)

// maxName leaves room for a suffix within the 255 bytes that file systems allow.
const maxName = 240

// CachePath is where [File.Cache] keeps the source; the layout is Salt's. For a local file it is the file itself.
func (f *File) CachePath() string {
	root := f.view.Config.CacheDir
	switch {
	case f.served:
		return filepath.Join(root, "files", f.Env, f.Path)
	case f.web == nil:
		return f.Path
	}
	name := f.web.Path
	if f.web.RawQuery != "" {
		name += "-" + f.web.RawQuery
	}
	if len(name) > maxName || name == "" || strings.HasSuffix(name, "/") {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	// Cleaning from the root drops any ".." that would lead out of the cache.
	return filepath.Join(root, "extrn_files", path.Clean("/"+f.Env+"/"+strings.ReplaceAll(f.web.Host, ":", "")), path.Clean("/"+name))
}

// Cache returns a local path that holds the source, and fetches it only if what is there will not do.
func (f *File) Cache(ctx context.Context) (string, error) {
	if f.cached != "" {
		return f.cached, nil
	}
	if err := f.Stat(ctx); err != nil {
		return "", err
	}
	path := f.CachePath()
	var err error
	switch {
	case !f.served && f.web == nil:
		err = f.checkLocal()
	case f.IsCached():
	case f.served:
		err = f.cacheServed(ctx, path)
	default:
		err = f.download(ctx, path)
	}
	if err != nil {
		return "", err
	}
	f.cached = path
	return path, nil
}

// Forget removes the cached copy, if there is one.
func (f *File) Forget() error {
	if !f.served && f.web == nil {
		return nil
	}
	f.cached = ""
	if err := os.Remove(f.CachePath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *File) checkLocal() error {
	if f.Sum.Hex == "" {
		return nil
	}
	actual, err := HashFile(f.Path, f.Sum.Type)
	if err != nil {
		return err
	}
	return f.check(actual.Hex)
}

// IsCached reports, after [File.Stat], whether [File.Cache] has nothing to fetch. A copy that cannot be read is stale.
func (f *File) IsCached() bool {
	path := f.CachePath()
	if !f.served && f.web == nil {
		return true
	}
	if f.Sum.Hex == "" {
		info, err := os.Stat(path)
		return f.opts.Reuse && !f.opts.ETag && err == nil && info.Mode().IsRegular()
	}
	same, _ := f.Sum.Matches(path)
	return same
}

func (f *File) cacheServed(ctx context.Context, path string) error {
	content, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	return store(path, content)
}

func store(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteFrom(path, content, atomicfile.Options{Perm: 0o600})
}
