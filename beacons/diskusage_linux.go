package beacons

import "golang.org/x/sys/unix"

// spaceOf counts blocks. Those reserved for root are neither used nor free, as in df.
func spaceOf(mount string) (used, free uint64, err error) {
	var stat unix.Statfs_t
	err = unix.Statfs(mount, &stat)
	return stat.Blocks - stat.Bfree, stat.Bavail, err
}
