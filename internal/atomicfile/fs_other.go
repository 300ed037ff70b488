//go:build !linux

package atomicfile

import "os"

// Only Linux can sync one file system, so elsewhere a batch postpones nothing.
const canSyncFileSystems = false

func syncFileSystems([]string) error { return nil }

// copyAttributes keeps none: extended attributes are carried over on Linux alone.
func copyAttributes(*os.File, string) error { return nil }
