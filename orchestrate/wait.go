package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"natron/bus"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

type approvalArgs struct {
	Name    string        `arg:"name" doc:"what is to be approved"`
	Timeout time.Duration `arg:"timeout" doc:"fail after this long; by default it waits for ever"`
}

func planApproval(_ context.Context, _ *host.View, a approvalArgs) (state.Plan, error) {
	return planOf("Orchestration would wait for approval", func(ctx context.Context, s *step) (state.Outcome, error) {
		ctx, release := s.abortable(ctx)
		defer release(nil)
		user, err := s.awaitApproval(ctx, s.key+"approved", a.Name+" needs approval", a.Timeout)
		if err != nil {
			return state.Outcome{}, err
		}
		return state.Changed("Approved by %s", user).With("approved_by", user), nil
	}), nil
}

type waitArgs struct {
	Name    string        `arg:"name,required" doc:"a glob for the events' tags"`
	IDs     []string      `arg:"id_list,required" doc:"the ids to wait for"`
	EventID string        `arg:"event_id" default:"id" doc:"the key that holds the id, at the top of the event or under data"`
	Timeout time.Duration `arg:"timeout" default:"300" doc:"fail after this long"`
	Node    string        `arg:"node" default:"master" doc:"whose events to read; only master"`
}

var errWaitedInVain = errors.New("Timeout value reached.") //nolint:staticcheck // Salt's words

func planWait(ctx context.Context, _ *host.View, a waitArgs) (state.Plan, error) {
	if a.Node != "master" {
		return state.Plan{}, errors.New("natron does not support the argument 'node' with any value but master")
	}
	tag := state.Current(ctx).Tag
	return planOf("Orchestration would wait for event '"+a.Name+"'", func(ctx context.Context, s *step) (state.Outcome, error) {
		ctx, release := s.abortable(ctx)
		defer release(nil)
		w := &waiter{step: s, waitArgs: a, tag: tag, open: map[string]bool{}}
		for _, id := range a.IDs {
			w.open[id] = true
		}
		deadline := s.deadline(s.key, a.Timeout)
		err := w.wait(ctx, deadline)
		var o state.Outcome
		if len(w.seen) > 0 {
			o = o.With("minions_seen", w.seen)
		}
		if err == nil {
			o.Comment = fmt.Sprintf("All events seen in %.3f seconds.", (a.Timeout - time.Until(deadline)).Seconds())
		} else if errors.Is(err, errWaitedInVain) {
			err = fmt.Errorf("%w%s", err, sentence("No event came for", slices.DeleteFunc(a.IDs, func(id string) bool { return !w.open[id] })))
		}
		return o, err
	}), nil
}

// waiter ticks ids off as their events come.
type waiter struct {
	*step
	waitArgs
	tag  string
	open map[string]bool
	seen []string
}

func (w *waiter) wait(ctx context.Context, deadline time.Time) error {
	mark, _ := w.journal.get(begunNotes + w.tag).(int)
	q := bus.Query{Globs: []string{w.Name}, After: uint64(mark)}
	take := func(e bus.Event) error {
		q.After = e.Seq
		return w.take(e)
	}
	// What is in the log counts even if the time ran out while the master was down.
	if err := w.Store.Scan(ctx, q, take); err != nil || len(w.open) == 0 {
		return err
	}
	if err := w.journal.sync(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, errWaitedInVain)
	defer cancel()
	return persist(ctx, w.Log, func() error { return w.Store.Follow(ctx, q, take) })
}

func (w *waiter) take(e bus.Event) error {
	named := e.Data.Get(w.EventID)
	if named == nil {
		named = e.Data.Dict("data").Get(w.EventID)
	}
	for _, id := range value.Strings(named) {
		if !w.open[id] {
			continue
		}
		// An event satisfies one wait only, or a second reboot would be taken as done by the first one's event.
		if user, _ := w.journal.first("used/"+strconv.FormatUint(e.Seq, 10)+"/"+id, w.tag); user == w.tag {
			w.seen = append(w.seen, id)
			delete(w.open, id)
		}
	}
	if len(w.open) == 0 {
		return bus.ErrStop
	}
	return nil
}
