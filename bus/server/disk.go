package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"
)

// maxReserve is the room left for the store's own bookkeeping.
const maxReserve = 16 << 20

// ErrDiskFull says that nothing was stored, for lack of room.
var ErrDiskFull = errors.New("the master's disk is full")

// disk keeps writes from reaching a full disk, since one that fails there stops the store until it is opened again.
type disk struct {
	dir       string
	suspicion chan struct{}
}

func newDisk(dir string) *disk { return &disk{dir, make(chan struct{}, 1)} }

func (d *disk) room(bytes int) error {
	err := d.fits(bytes)
	if err != nil {
		d.suspect()
	}
	return err
}

func (d *disk) fits(bytes int) error {
	free, total, err := diskSpace(d.dir)
	if err == nil && free < int64(bytes)+min(maxReserve, total/16) {
		err = fmt.Errorf("%w: free some space for %s", ErrDiskFull, d.dir)
	}
	return err
}

func (d *disk) suspect() { signal(d.suspicion) }

// awaitSuspicion returns true once something has gone wrong and the disk has room, and false when ctx ends.
func (d *disk) awaitSuspicion(ctx context.Context, log *slog.Logger) bool {
	select {
	case <-ctx.Done():
		return false
	case <-d.suspicion:
	}
	if err := d.fits(0); err != nil {
		log.Error("Nothing can be stored; minions keep their returns and events meanwhile", "error", err)
	}
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(time.Second):
			if d.fits(0) == nil {
				return true
			}
		}
	}
}

// share is half of what the disk would have free without the store, and never less than the store holds now:
// a disk that something else has filled must not cost events.
func (d *disk) share() (int64, error) {
	free, _, err := diskSpace(d.dir)
	if err != nil {
		return 0, err
	}
	var used int64
	err = filepath.WalkDir(d.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if info, err := entry.Info(); err == nil {
			used += info.Size()
		}
		return nil
	})
	const least = 8 << 20
	return max((free+used)/2, min(2*used, free+used), least), err
}
