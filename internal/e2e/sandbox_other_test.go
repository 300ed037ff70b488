//go:build !linux

package e2e

import (
	"io/fs"
	"testing"
)

func inSandbox(t *testing.T, _ func(written fs.FS)) { t.Skip("this needs Linux, for its namespaces") }
