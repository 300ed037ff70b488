package host

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"natron/internal/config"
)

// Two machines on one cachedir lock each other out as two processes do.
func machineOn(cacheDir string) *Machine {
	return &Machine{Config: &config.Config{CacheDir: cacheDir}, Log: slog.New(slog.DiscardHandler)}
}

func mustBeginStateRun(t *testing.T, m *Machine, jid string, q Queueing) (context.Context, func()) {
	t.Helper()
	ctx, end, err := m.NewHost(Job{JID: jid, Fun: "state.apply"}).BeginStateRun(t.Context(), q)
	if err != nil {
		t.Error(err)
		return t.Context(), func() {}
	}
	return ctx, end
}

func TestStateRunsTakeTurnsByJID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := machineOn(t.TempDir())
		_, end := mustBeginStateRun(t, m, "1", Queueing{})
		var order []string
		var jobs sync.WaitGroup
		for _, jid := range []string{"3", "4", "2"} {
			jobs.Go(func() {
				_, end := mustBeginStateRun(t, m, jid, Queueing{Wait: true})
				order = append(order, jid)
				end()
			})
			synctest.Wait()
		}
		if _, _, err := m.NewHost(Job{}).BeginStateRun(t.Context(), Queueing{Wait: true, MaxAhead: 4}); !errors.Is(err, ErrStateRunBusy) {
			t.Errorf("a full queue gave %v", err)
		}
		end()
		if jobs.Wait(); !slices.Equal(order, []string{"2", "3", "4"}) {
			t.Errorf("they ran as %q", order)
		}
	})
}

func TestStateRunsOfTwoProcesses(t *testing.T) {
	dir := t.TempDir()
	daemon, call := machineOn(dir), machineOn(dir)
	ctx, end := mustBeginStateRun(t, daemon, "77", Queueing{})
	if _, _, err := call.NewHost(Job{}).BeginStateRun(t.Context(), Queueing{}); !errors.Is(err, ErrStateRunBusy) {
		t.Errorf("a second run gave %v", err)
	}
	if running := call.RunningStates(); len(running) != 1 || !strings.Contains(running[0], "jid 77") {
		t.Errorf("running: %q", running)
	}
	if _, _, err := daemon.NewHost(Job{}).BeginStateRun(ctx, Queueing{}); err != nil {
		t.Errorf("a run inside the first gave %v", err)
	}
	_, endBeside := mustBeginStateRun(t, call, "78", Queueing{Concurrent: true})
	endBeside()
	impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, _, err := call.NewHost(Job{}).BeginStateRun(impatient, Queueing{Wait: true}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a run that gave up waiting gave %v", err)
	}
	go end()
	_, endQueued := mustBeginStateRun(t, call, "79", Queueing{Wait: true})
	if endQueued(); daemon.StateRunUnderWay() {
		t.Error("a run is still under way")
	}
}

func TestBeaconsLearnWhatARunChanged(t *testing.T) {
	dir, before := t.TempDir(), time.Now()
	ctx, end := mustBeginStateRun(t, machineOn(dir), "1", Queueing{})
	go func() {
		NoteChange(ctx, "file", "/etc/app/conf")
		end()
	}()
	effects, err := machineOn(dir).AwaitStateRuns(t.Context(), before)
	for path, want := range map[string]bool{"/etc/app/conf": true, "/etc/app": true, "/etc/app/conf2": false, "": false} {
		if err != nil || effects.MayHaveCaused(path) != want {
			t.Errorf("%q: want %t of %+v, %v", path, want, effects, err)
		}
	}
	if later, err := machineOn(dir).AwaitStateRuns(t.Context(), time.Now()); err != nil || later.MayHaveCaused("/etc/app") {
		t.Errorf("an earlier run counts: %+v, %v", later, err)
	}
}
