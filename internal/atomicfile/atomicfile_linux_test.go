package atomicfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"golang.org/x/sys/unix"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFile(t *testing.T, path, content string, mode fs.FileMode) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if string(data) != content || info.Mode() != mode {
		t.Errorf("%s has %q and %v, want %q and %v", path, data, info.Mode(), content, mode)
	}
}

func TestWriteKeepsLinksModeAndAttributes(t *testing.T) {
	dir := t.TempDir()
	target, link := filepath.Join(dir, "real"), filepath.Join(dir, "link")
	must(t, os.Symlink("real", link))
	must(t, Write(link, []byte("first"), Options{Perm: 0o750 | fs.ModeSetuid}))
	hasAttributes := unix.Setxattr(target, "user.note", []byte("kept"), 0) == nil
	must(t, Write(link, []byte("second"), Options{Perm: 0o600}))
	wantFile(t, target, "second", 0o750|fs.ModeSetuid)
	if _, err := unix.Getxattr(target, "user.note", nil); hasAttributes && err != nil {
		t.Errorf("the attribute is gone: %v", err)
	}

	must(t, Write(link, []byte("own"), Options{Perm: 0o600, NoFollow: true}))
	wantFile(t, link, "own", 0o600)
	wantFile(t, target, "second", 0o750|fs.ModeSetuid)
}

func TestWriteReachesEveryHardLink(t *testing.T) {
	dir := t.TempDir()
	path, alias := filepath.Join(dir, "file"), filepath.Join(dir, "alias")
	must(t, Write(path, []byte("old"), Options{Perm: 0o640}))
	must(t, os.Link(path, alias))
	for _, content := range []string{"much longer", "short", ""} {
		must(t, Write(path, []byte(content), Options{}))
		wantFile(t, alias, content, 0o640)
	}
}

func TestFailedWriteLeavesNoTrace(t *testing.T) {
	dir := t.TempDir()
	path, broken := filepath.Join(dir, "file"), errors.New("broken")
	must(t, Write(path, []byte("old"), Options{Perm: 0o600}))
	if err := WriteFrom(path, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)), Options{}); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
	wantFile(t, path, "old", 0o600)
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestParallelEditsLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	var editors sync.WaitGroup
	for range 20 {
		editors.Go(func() {
			if _, err := Edit(t.Context(), path, Options{Perm: 0o600}, func(old []byte) ([]byte, error) { return []byte(string(old) + "x"), nil }); err != nil {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	wantFile(t, path, strings.Repeat("x", 20), 0o600)
}

func BenchmarkNewFilesInABatch(b *testing.B) {
	dir, batch, n := b.TempDir(), &Batch{}, 0
	for b.Loop() {
		n++
		must(b, Write(filepath.Join(dir, strconv.Itoa(n)), []byte("content"), Options{Batch: batch}))
	}
	must(b, batch.Sync())
}
