package orchestrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"natron/internal/value"
)

// control is what operators have asked of a run.
type control struct {
	Paused     string `arg:"paused"`  // why
	Aborted    string `arg:"aborted"` // by whom
	NoRollback bool   `arg:"no_rollback"`
}

// steering lets operators pause, approve and abort a run. What they ask is stored before they are answered.
type steering struct {
	// aborted ends, with who asked as its cause, when the run is aborted.
	aborted context.Context
	abort   context.CancelCauseFunc

	steer   sync.Mutex
	control control
	gates   map[string]string // the approvals that are waited for: by the key of the note that gives one, what for
	closed  bool
	changed chan struct{} // closed and replaced at each change
}

func (r *run) initSteering() {
	r.aborted, r.abort = context.WithCancelCause(context.Background())
	r.gates, r.changed = map[string]string{}, make(chan struct{})
}

func (r *run) closeSteering() {
	r.steer.Lock()
	defer r.steer.Unlock()
	r.closed = true
}

func (r *run) recallControl() {
	if r.journal.read(controlNote, &r.control); r.control.Aborted != "" {
		r.abort(abortedBy(r.control.Aborted))
	}
}

func abortedBy(user string) error { return fmt.Errorf("it was aborted by %s", user) }

// change edits the steering, announces the state that results, and wakes whoever waits.
func (r *run) change(ctx context.Context, edit func() error) error {
	r.steer.Lock()
	defer r.steer.Unlock()
	if r.closed {
		return fmt.Errorf("the orchestration %s has ended", r.JID)
	}
	before := r.control
	if err := edit(); err != nil {
		return err
	}
	if r.control != before {
		r.journal.note(controlNote, r.control)
	}
	if r.control.Aborted != "" {
		r.abort(abortedBy(r.control.Aborted))
	}
	switch {
	case len(r.gates) > 0:
		r.announceState(ctx, Waiting, slices.Min(slices.Collect(maps.Values(r.gates))))
	case r.control.Paused != "":
		r.announceState(ctx, Paused, r.control.Paused)
	default:
		r.announceState(ctx, Running, "")
	}
	close(r.changed)
	r.changed = make(chan struct{})
	return nil
}

// await returns once met, which is called with the steering locked, is true. It stores the notes before it waits.
func (r *run) await(ctx context.Context, met func() bool) error {
	for {
		r.steer.Lock()
		done, changed := met(), r.changed
		r.steer.Unlock()
		if done {
			return nil
		}
		if err := r.journal.sync(ctx); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (r *run) controls() control {
	r.steer.Lock()
	defer r.steer.Unlock()
	return r.control
}

func (r *run) awaitUnpaused(ctx context.Context) error {
	return r.await(ctx, func() bool { return r.control.Paused == "" })
}

// pauseAndWait pauses a run that cannot go on without a person, unless one has aborted it.
func (r *run) pauseAndWait(ctx context.Context, reason string) error {
	return cmp.Or(r.pause(ctx, reason), r.awaitUnpaused(ctx))
}

func (r *run) pause(ctx context.Context, reason string) error {
	return r.change(ctx, func() error {
		if r.control.Aborted == "" {
			r.Log.Warn("An orchestration has paused and needs an operator; see rollout.status", "jid", r.JID, "sls", r.SLS)
			r.control.Paused = reason
		}
		return nil
	})
}

// holdForUnknown pauses the run, once, over an outcome that cannot be learned. It returns when that counts as a failure.
func (r *run) holdForUnknown(ctx context.Context, key, reason string) error {
	if key = "unknown/" + key; r.journal.get(key) == nil {
		if err := r.pause(ctx, reason+". Resuming counts it as failed"); err != nil {
			return err
		}
		r.journal.note(key, true)
	}
	return r.awaitUnpaused(ctx)
}

// abortable is a ctx that also ends when the run is aborted.
func (r *run) abortable(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	abort := func() { cancel(context.Cause(r.aborted)) }
	if r.aborted.Err() != nil {
		abort()
	}
	stop := context.AfterFunc(r.aborted, abort)
	return ctx, func(cause error) {
		stop()
		cancel(cause)
	}
}

var errNotApproved = errors.New("nobody approved it in time")

// awaitApproval returns who approved. A timeout of 0 is none.
func (r *run) awaitApproval(ctx context.Context, key, what string, timeout time.Duration) (string, error) {
	approved := func() bool { return r.journal.get(key) != nil }
	if approved() || ctx.Err() != nil {
		return value.Str(r.journal.get(key)), context.Cause(ctx)
	}
	waiting := ctx
	if timeout > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadlineCause(ctx, r.deadline(key, timeout), errNotApproved)
		defer cancel()
	}
	err := r.change(ctx, func() error {
		r.gates[key] = what
		return nil
	})
	if err == nil {
		err = r.await(waiting, approved)
	}
	if !errors.Is(err, context.Canceled) { // a master that stops leaves it waiting
		_ = r.change(ctx, func() error { delete(r.gates, key); return nil }) // the run has not ended, since this is its step
	}
	if approved() { // an operator who was told that it worked is right, also at the last moment
		return value.Str(r.journal.get(key)), nil
	}
	return "", err
}

// deadline is fixed when it is first asked for, so that a restart does not put it off.
func (r *run) deadline(key string, timeout time.Duration) time.Time {
	milliseconds, _ := r.journal.first(key+"/deadline", time.Now().Add(timeout).UnixMilli())
	return time.UnixMilli(int64(milliseconds.(int)))
}

// Pause lets no further step or minion start. Like [Service.Resume] and [Service.Abort], it also reaches the
// orchestrations that are steps of this one.
func (s *Service) Pause(ctx context.Context, jid, user string) error {
	return s.steerAll(ctx, jid, func(c *control) {
		if c.Paused == "" {
			c.Paused = "It was paused by " + user
		}
	})
}

// Resume ends a pause. It approves nothing.
func (s *Service) Resume(ctx context.Context, jid string) error {
	return s.steerAll(ctx, jid, func(c *control) { c.Paused = "" })
}

// Abort ends an orchestration once the minions under way have finished their turn, and a rollout has rolled back.
func (s *Service) Abort(ctx context.Context, jid, user string, rollback bool) error {
	return s.steerAll(ctx, jid, func(c *control) { *c = control{Aborted: user, NoRollback: !rollback} })
}

// Approve lets an orchestration go on that is waiting for approval, and fails for any other.
func (s *Service) Approve(ctx context.Context, jid, user string) error {
	return s.steerOne(ctx, jid, func(r *run) error {
		if len(r.gates) == 0 {
			return fmt.Errorf("the orchestration %s is not waiting for approval", jid)
		}
		for key := range r.gates {
			r.journal.note(key, user)
		}
		clear(r.gates)
		return nil
	})
}

func (s *Service) steerOne(ctx context.Context, jid string, edit func(*run) error) error {
	r, err := s.find(ctx, jid)
	if err != nil {
		return err
	}
	if err := r.change(ctx, func() error { return edit(r) }); err != nil {
		return err
	}
	return r.journal.sync(ctx)
}

func (s *Service) steerAll(ctx context.Context, jid string, edit func(*control)) error {
	err := s.steerOne(ctx, jid, func(r *run) error {
		edit(&r.control)
		return nil
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	live := slices.Collect(maps.Values(s.live))
	s.mu.Unlock()
	for _, r := range live {
		if r.Parent == jid {
			_ = s.steerAll(ctx, r.JID, edit) // it may have ended meanwhile
		}
	}
	return context.Cause(ctx)
}
