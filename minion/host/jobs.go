package host

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"natron/internal/value"
)

// ErrKilled is the cause with which a job is cancelled at an operator's request.
var ErrKilled = errors.New("the job was killed")

// Jobs is the [Part] that lists the jobs that a daemon is running.
type Jobs struct {
	mu      sync.Mutex
	running map[string]runningJob
}

type runningJob struct {
	load   *value.Dict
	cancel context.CancelCauseFunc
}

// Begin lists a job until end is called. Load holds jid, fun, arg and the rest of Salt's fields.
func (j *Jobs) Begin(ctx context.Context, load *value.Dict) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	jid := load.Text("jid")
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running == nil {
		j.running = map[string]runningJob{}
	}
	j.running[jid] = runningJob{load, cancel}
	return ctx, func() {
		cancel(nil)
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.running, jid)
	}
}

// List returns copies of the loads of the running jobs, oldest first.
func (j *Jobs) List() []*value.Dict {
	j.mu.Lock()
	defer j.mu.Unlock()
	var loads []*value.Dict
	for _, jid := range slices.Sorted(maps.Keys(j.running)) {
		loads = append(loads, value.Clone(j.running[jid].load))
	}
	return loads
}

// Kill cancels a job, which ends its child processes, and reports whether it was running.
func (j *Jobs) Kill(jid string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	job, found := j.running[jid]
	if found {
		job.cancel(ErrKilled)
	}
	return found
}
