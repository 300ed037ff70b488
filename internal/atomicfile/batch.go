package atomicfile

import (
	"maps"
	"slices"
	"sync"
)

// Syncing a file system also waits for other programs' data, so it pays only for many files.
const syncedSingly = 32

// Batch lets many writes share one sync. After its first few files it postpones, until [Batch.Sync], the sync of
// folders and of files that are new. Content that replaces a file is still synced first, so a crash can leave a new
// file short or missing, but never harms an old one. The zero Batch is ready for any number of goroutines.
type Batch struct {
	mu      sync.Mutex
	files   int
	folders map[string]bool
}

// postpones reports whether a sync in this folder is left to [Batch.Sync].
func (b *Batch) postpones(folder string) bool {
	if b == nil || !canSyncFileSystems {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.files < syncedSingly {
		return false
	}
	if b.folders == nil {
		b.folders = map[string]bool{}
	}
	b.folders[folder] = true
	return true
}

// syncFolder ends a write by making the new name last.
func (b *Batch) syncFolder(folder string) error {
	if b.postpones(folder) {
		return nil
	}
	if b != nil {
		b.mu.Lock()
		b.files++
		b.mu.Unlock()
	}
	return syncFolder(folder)
}

// Sync returns once everything written so far is on disk.
func (b *Batch) Sync() error {
	b.mu.Lock()
	folders := slices.Collect(maps.Keys(b.folders))
	b.folders = nil
	b.mu.Unlock()
	return syncFileSystems(folders)
}
