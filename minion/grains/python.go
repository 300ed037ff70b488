package grains

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"natron/internal/value"
)

// saltPython is the minor version of the Python 3 in the packages of the Salt release that natron follows.
const saltPython = 10

// addPython describes the Python that runs users' extensions. Formulas choose packages by its version, so there is
// one even on a machine without Python. It is read from the program's name, since to ask would start a process.
func addPython(g *value.Dict) {
	minor := saltPython
	if path, err := exec.LookPath("python3"); err == nil {
		g.Set("pythonexecutable", path)
		program, _ := filepath.EvalSymlinks(path)
		_, _ = fmt.Sscanf(filepath.Base(program), "python3.%d", &minor)
	}
	g.Set("pythonversion", []any{3, minor, 0, "final", 0})
}
