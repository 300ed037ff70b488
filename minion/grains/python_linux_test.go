package grains

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"natron/internal/value"
)

func TestPythonVersion(t *testing.T) {
	dir, g := t.TempDir(), value.NewDict()
	t.Setenv("PATH", dir)
	if addPython(g); shown(g, "pythonversion") != "[3, 10, 0, 'final', 0]" || g.Has("pythonexecutable") {
		t.Errorf("without Python: %v", value.Repr(g))
	}
	program := filepath.Join(dir, "python3.13")
	if err := errors.Join(os.WriteFile(program, nil, 0o700), os.Symlink(program, filepath.Join(dir, "python3"))); err != nil {
		t.Fatal(err)
	}
	if addPython(g); shown(g, "pythonversion") != "[3, 13, 0, 'final', 0]" {
		t.Errorf("with Python 3.13: %v", value.Repr(g))
	}
}
