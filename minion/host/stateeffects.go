package host

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// keptRuns is how many runs that changed something are remembered.
const keptRuns = 16

// Effects is what state runs changed, for beacons with disable_during_state_run.
type Effects struct {
	Other bool      `json:"other,omitempty"` // a state other than file changed something
	Paths []string  `json:"paths,omitempty"` // the names of the file states that changed something
	Ended time.Time `json:"ended"`
}

// MayHaveCaused reports whether the runs may be the cause of an event about a path, or with "" about anything else.
// A file state may change what is below its path, the folders above it, and temporary files beside it.
func (e Effects) MayHaveCaused(path string) bool {
	within := func(inner, outer string) bool {
		return inner == outer || strings.HasPrefix(inner, strings.TrimSuffix(outer, "/")+"/")
	}
	return e.Other || path != "" && slices.ContainsFunc(e.Paths, func(changed string) bool {
		beside := filepath.Dir(path) == filepath.Dir(changed) && strings.HasPrefix(filepath.Base(path), ".natron-")
		return within(path, changed) || within(changed, path) || beside
	})
}

// NoteChange is for the engine: a state of this module and name changed something.
func NoteChange(ctx context.Context, module, name string) {
	run, ok := ctx.Value(stateRunKey{}).(*stateRun)
	if !ok {
		return
	}
	run.mu.Lock()
	defer run.mu.Unlock()
	if module == "file" {
		run.effects.Paths = append(run.effects.Paths, filepath.Clean(name))
	} else {
		run.effects.Other = true
	}
}

func (m *Machine) storeEffects(e Effects) error {
	if e.Other {
		e.Paths = nil
	} else if len(e.Paths) == 0 {
		return nil
	}
	e.Ended = time.Now()
	earlier, _ := m.readEffects() // a damaged file starts anew
	data, err := json.Marshal(append(earlier[max(0, len(earlier)-keptRuns+1):], e))
	if err != nil {
		return err
	}
	// Readers hold the busy lock, and nothing depends on this after a crash, so it needs no rename and no sync.
	return os.WriteFile(m.stateFile(effectsFile), data, 0o600)
}

func (m *Machine) readEffects() (runs []Effects, err error) {
	data, err := os.ReadFile(m.stateFile(effectsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &runs)
	}
	return runs, err
}

// AwaitStateRuns waits until no state run is under way, in this process or another, and returns what the runs that
// ended after since changed. A beacon holds an event by calling it with a time from before the event's cause.
func (m *Machine) AwaitStateRuns(ctx context.Context, since time.Time) (Effects, error) {
	var all Effects
	busy := flock.New(m.stateFile(busyFile))
	if err := awaitLock(ctx, busy, busy.Lock); errors.Is(err, fs.ErrNotExist) {
		return all, nil // there is no cachedir, so no run has begun
	} else if err != nil {
		return all, err
	}
	defer busy.Close()
	runs, err := m.readEffects()
	for _, run := range runs {
		if run.Ended.After(since) {
			all = Effects{all.Other || run.Other, append(all.Paths, run.Paths...), run.Ended}
		}
	}
	return all, err
}

// EffectsPath names the file that is written as the last act of each state run that changed something.
func (m *Machine) EffectsPath() string { return m.stateFile(effectsFile) }
