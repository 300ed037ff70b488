// Package version says which natron this is, and which Salt it follows.
package version

import (
	"runtime/debug"
	"strings"
)

// The Salt release that natron follows, which formulas test for.
const (
	Salt      = "3007.8"
	SaltMajor = 3007
	SaltMinor = 8
)

// Natron is the version that Go stamped into the binary from the repository's tag or commit, or else "devel".
func Natron() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "devel"
}
