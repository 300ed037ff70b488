package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
)

// The files under cachedir by which a minion's daemon and its salt-call processes see each other's state runs.
// Their locks end with their process, so a run that is killed leaves nothing to clean up.
const (
	turnFile    = "state.turn"    // locked by the run whose turn it is
	busyFile    = "state.busy"    // locked, shared, by every run; it describes the one whose turn it is
	effectsFile = "state.effects" // what the latest runs changed
)

// ErrStateRunBusy says that a state run did not begin because another is under way.
var ErrStateRunBusy = errors.New("another state run is under way")

// Queueing says what a state run does if another is under way.
type Queueing struct {
	Wait       bool // wait its turn
	MaxAhead   int  // but only behind fewer runs than this, unless it is 0
	Concurrent bool // if it does not wait, run beside the other
}

// stateRuns is the [Part] in which the state runs of this process line up. The first has the turn.
type stateRuns struct {
	mu   sync.Mutex
	line []*stateRun
}

// stateRun is one state run's hold on the machine.
type stateRun struct {
	machine *Machine
	job     Job
	first   chan struct{} // closed once it is first in line
	locks   []*flock.Flock
	hasTurn bool

	mu      sync.Mutex
	effects Effects
}

type stateRunKey struct{}

func (m *Machine) stateFile(name string) string { return filepath.Join(m.Config.CacheDir, name) }

// BeginStateRun takes the machine's one turn to run states, which jobs get in the order of their jids. It fails
// with [ErrStateRunBusy] unless it may wait or run concurrently. A run that is begun under the context of another
// is part of that one. Call end when the run is over.
func (h *Host) BeginStateRun(ctx context.Context, q Queueing) (_ context.Context, end func(), err error) {
	if ctx.Value(stateRunKey{}) != nil {
		return ctx, func() {}, nil
	}
	if err := os.MkdirAll(h.Config.CacheDir, 0o700); err != nil {
		return nil, nil, err
	}
	run := &stateRun{machine: h.Machine, job: h.Job, first: make(chan struct{})}
	if err = run.takeTurn(ctx, q); err == nil {
		run.describe(run.job.describe())
		run.hasTurn = true
	} else if errors.Is(err, ErrStateRunBusy) && q.Concurrent {
		run.release()
		err = nil
	}
	if err == nil {
		busy := flock.New(h.stateFile(busyFile))
		err = run.hold(ctx, busy, busy.TryRLock, busy.RLock)
	}
	if err != nil {
		run.release()
		return nil, nil, err
	}
	return context.WithValue(ctx, stateRunKey{}, run), run.end, nil
}

func (r *stateRun) takeTurn(ctx context.Context, q Queueing) error {
	if !Part[stateRuns](r.machine).join(r, q) {
		return ErrStateRunBusy
	}
	select {
	case <-r.first:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	turn := flock.New(r.machine.stateFile(turnFile))
	wait := turn.Lock
	if !q.Wait || q.MaxAhead == 1 {
		wait = func() error { return ErrStateRunBusy }
	}
	return r.hold(ctx, turn, turn.TryLock, wait)
}

func (s *stateRuns) join(r *stateRun, q Queueing) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := len(s.line)
	switch {
	case at == 0:
		close(r.first)
	case !q.Wait || q.MaxAhead > 0 && at >= q.MaxAhead:
		return false
	}
	// Jobs are goroutines, and may get here in another order than they were sent in.
	for at > 1 && s.line[at-1].job.JID > r.job.JID {
		at--
	}
	s.line = slices.Insert(s.line, at, r)
	return true
}

func (s *stateRuns) leave(r *stateRun) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.line, r)
	if at < 0 {
		return
	}
	if s.line = slices.Delete(s.line, at, at+1); at == 0 && len(s.line) > 0 {
		close(s.line[0].first)
	}
}

func (r *stateRun) hold(ctx context.Context, lock *flock.Flock, try func() (bool, error), wait func() error) error {
	got, err := try()
	if err == nil && !got {
		err = awaitLock(ctx, lock, wait)
	}
	if err == nil {
		r.locks = append(r.locks, lock)
	}
	return err
}

// awaitLock sleeps in the kernel. That cannot be interrupted, so a lock that comes too late is let go at once.
func awaitLock(ctx context.Context, lock *flock.Flock, wait func() error) error {
	got := make(chan error)
	go func() {
		select {
		case got <- wait():
		case <-ctx.Done():
			_ = lock.Close()
		}
	}()
	select {
	case err := <-got:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *stateRun) release() {
	for _, lock := range slices.Backward(r.locks) {
		_ = lock.Close() // closing the file ends the lock in any case
	}
	r.locks = nil
	Part[stateRuns](r.machine).leave(r)
}

func (r *stateRun) end() {
	defer r.release()
	if r.hasTurn {
		r.describe("")
	}
	if err := r.machine.storeEffects(r.effects); err != nil {
		r.machine.Log.Warn("beacons cannot learn what a state run changed", "error", err)
	}
}

func (j Job) describe() string {
	// Scripts look for these words to tell a busy minion from a failed run.
	return fmt.Sprintf("The function %q is running as PID %d with jid %s", j.Fun, os.Getpid(), j.JID)
}

// describe is only for messages, so a full disk does not stop the run.
func (r *stateRun) describe(text string) {
	_ = os.WriteFile(r.machine.stateFile(busyFile), []byte(text), 0o600)
}

// RunningStates describes the state run that is under way, in this process or another, and those that wait here.
func (m *Machine) RunningStates() []string {
	var running []string
	if m.StateRunUnderWay() {
		if text, _ := os.ReadFile(m.stateFile(busyFile)); len(text) > 0 {
			running = append(running, string(text))
		}
	}
	runs := Part[stateRuns](m)
	runs.mu.Lock()
	defer runs.mu.Unlock()
	for _, r := range runs.line {
		if text := r.job.describe(); !slices.Contains(running, text) {
			running = append(running, text)
		}
	}
	return running
}

// StateRunUnderWay reports whether states are being run, by this process or another.
func (m *Machine) StateRunUnderWay() bool {
	busy := flock.New(m.stateFile(busyFile))
	defer busy.Close()
	free, err := busy.TryLock()
	return err == nil && !free
}
