//go:build !linux

package file

import (
	"context"
	"errors"
	"io/fs"

	"natron/internal/value"
	"natron/minion/host"
)

// detailsOf has only the time of modification to go by.
func detailsOf(info fs.FileInfo) details {
	return details{links: 1, rawMode: int(info.Mode().Perm()), accessed: info.ModTime(), changed: info.ModTime()}
}

func accessible(string, uint32) (bool, error) {
	return false, errors.New("file.access is supported only on Linux")
}

func statvfs(context.Context, *host.Host, pathArgs) (*value.Dict, error) {
	return nil, errors.New("file.statvfs is supported only on Linux")
}
