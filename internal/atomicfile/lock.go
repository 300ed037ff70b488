package atomicfile

import (
	"context"
	"fmt"
	"time"
)

// Any local user can hold a folder's lock, so the wait for it has an end.
const lockPatience = time.Minute

// Lock keeps other goroutines and natron processes from editing the file at path until unlock is called. The lock
// is on the file's folder, which outlasts a rename and needs no further file.
func Lock(ctx context.Context, path string) (unlock func(), err error) {
	target, err := Resolve(path)
	if err != nil {
		return nil, err
	}
	giveUp := time.Now().Add(lockPatience)
	for pause := 100 * time.Microsecond; time.Now().Before(giveUp); pause = min(2*pause, 20*time.Millisecond) {
		if unlock, err = tryLock(folderOf(target)); unlock != nil || err != nil {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil, fmt.Errorf("cannot edit %s: another process has held the lock on its folder for %v", path, lockPatience)
}
