package keys

import (
	"context"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
)

// Watch calls changed with the id of each key file that anyone changes, or with "" if it may have missed some,
// until ctx ends.
func (s *Store) Watch(ctx context.Context, changed func(id string)) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer func() { _ = watcher.Close() }()
	// A folder that is replaced whole, as by a restore, needs a new watch.
	watchAll := func() error {
		defer changed("")
		for _, state := range []State{Accepted, Pending, Rejected} {
			_ = watcher.Add(filepath.Join(s.dir, string(state))) // if it is gone, its return is seen from above
		}
		return watcher.Add(s.dir)
	}
	for err = watchAll(); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Errors: //nolint:errcheck // whatever was missed, all is read again
			changed("")
		case event := <-watcher.Events:
			if filepath.Dir(event.Name) == s.dir {
				err = watchAll()
			} else if id := filepath.Base(event.Name); SafeID(id) && event.Op != fsnotify.Chmod {
				changed(id)
			}
		}
	}
	return err
}
