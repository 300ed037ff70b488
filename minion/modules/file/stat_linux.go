package file

import (
	"context"
	"io/fs"
	"syscall"
	"time"

	"natron/internal/value"
	"natron/minion/host"
)

func detailsOf(info fs.FileInfo) details {
	s := info.Sys().(*syscall.Stat_t)
	return details{s.Ino, int(s.Nlink), int(s.Mode), time.Unix(s.Atim.Unix()), time.Unix(s.Ctim.Unix())}
}

func accessible(path string, bits uint32) (bool, error) {
	return syscall.Access(path, bits) == nil, nil
}

func statvfs(_ context.Context, _ *host.Host, a pathArgs) (*value.Dict, error) {
	const flagsAreValid = 0x20
	var s syscall.Statfs_t
	if err := syscall.Statfs(string(a.Path), &s); err != nil {
		return nil, &fs.PathError{Op: "statvfs", Path: string(a.Path), Err: err}
	}
	return value.NewDict("f_bavail", s.Bavail, "f_bfree", s.Bfree, "f_blocks", s.Blocks, "f_bsize", s.Bsize, "f_favail", s.Ffree,
		"f_ffree", s.Ffree, "f_files", s.Files, "f_flag", s.Flags&^flagsAreValid, "f_frsize", s.Frsize, "f_namemax", s.Namelen), nil
}
