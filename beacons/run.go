package beacons

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"natron/internal/value"
	"natron/minion/host"
)

// Run is what a running beacon works with.
type Run struct {
	*host.Machine
	Options
	// Ready says that nothing will be missed from now on. [Run.Poll] calls it.
	Ready func()

	name string
	send Send

	mu       sync.Mutex
	reported string
}

// Report tells the log and the master of a fault, unless it is the one last reported. Nil says that all is well.
func (r *Run) Report(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.reported
	if r.reported = ""; err != nil {
		r.reported = err.Error()
	}
	if err == nil || r.reported == last {
		return
	}
	r.Log.Error("A beacon has a fault", "beacon", r.name, "error", err)
	// Not below salt/beacon, where reactions expect the beacon's own payload.
	tag := "salt/minion/" + r.Config.ID + "/beacon_error/" + r.name
	_ = r.send(tag, value.NewDict("id", r.Config.ID, "beacon", r.name, "error", r.reported)) // it is in the log
}

// Emit sends events. Under disable_during_state_run it first waits for state runs to end, and leaves out the
// events that those may have caused. It returns how many it sent.
func (r *Run) Emit(ctx context.Context, events []Event) (sent int) {
	var effects host.Effects
	var asked time.Time
	for _, e := range events {
		if r.HoldForStates && !e.Since.Equal(asked) {
			var err error
			if effects, err = r.AwaitStateRuns(ctx, e.Since); err != nil && ctx.Err() == nil {
				r.Report(err)
			}
			asked = e.Since
		}
		if ctx.Err() != nil || effects.MayHaveCaused(e.Path) {
			continue
		}
		if err := r.send("salt/beacon/"+r.Config.ID+"/"+r.name+"/"+e.Tag, e.Data.Set("id", r.Config.ID)); err != nil {
			r.Report(err)
		}
		sent++
	}
	return sent
}

// Poll calls poll at each interval, first after one has passed. Under disable_during_state_run a poll waits for
// the state run to end, and so sees what the run has left.
func (r *Run) Poll(ctx context.Context, poll func(*host.View) ([]Event, error)) error {
	r.Ready()
	ticker := time.NewTicker(r.Interval)
	defer ticker.Stop()
	var held map[string]bool
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		var waitErr error
		if r.HoldForStates {
			_, waitErr = r.AwaitStateRuns(ctx, time.Now())
		}
		events, err := poll(r.NewHost(host.Job{}).View)
		if ctx.Err() != nil {
			return nil
		}
		r.Report(cmp.Or(err, waitErr))
		if r.OnChangeOnly {
			events, held = r.newOnes(events, held)
		}
		if r.Emit(ctx, events); r.Once && err == nil {
			return nil
		}
	}
}

// newOnes leaves out the conditions that held before. At the first poll, before is nil.
func (r *Run) newOnes(events []Event, before map[string]bool) (_ []Event, now map[string]bool) {
	now = map[string]bool{}
	return slices.DeleteFunc(events, func(e Event) bool {
		if e.Condition == "" {
			e.Condition = e.Tag + value.Repr(e.Data)
		}
		now[e.Condition] = true
		return before[e.Condition] || before == nil && !r.EmitAtStartup
	}), now
}
