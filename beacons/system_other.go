//go:build !linux

package beacons

import (
	"context"
	"errors"
)

func watchFiles(context.Context, *Run, *inotifySettings) error {
	return errors.New("the inotify beacon needs Linux")
}

func spaceOf(string) (used, free uint64, err error) {
	return 0, 0, errors.New("the diskusage beacon needs Linux")
}
