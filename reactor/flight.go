package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/reactor/rules"
)

// flight is a firing that has left its rule's queue.
type flight struct {
	*session
	firing  *firing
	account *account
	rule    *rules.Rule
	own     rules.Event
	id      firingID
	earlier map[string]attempt // by action

	outcome sync.Mutex // guards what follows
	faults  []error
	left    map[string][]string
}

// begin renders the firing's files and starts their actions, in order. It does not wait for them to end.
func (fl *flight) begin() {
	if fl.life.Err() != nil {
		return
	}
	fl.left = map[string][]string{}
	maps.Copy(fl.left, fl.firing.Left)
	waits, err := fl.startAll()
	if err != nil {
		fl.faults = append(fl.faults, err)
	}
	fl.tasks.Go(func() {
		var running sync.WaitGroup
		for i, wait := range waits {
			if i < len(waits)-1 {
				running.Go(wait)
			} else {
				wait()
			}
		}
		running.Wait()
		fl.land(fl.account, fl.firing, fl.left, errors.Join(fl.faults...))
	})
}

func (fl *flight) maxAge() time.Duration { return cmp.Or(fl.rule.MaxAge, fl.MaxAge) }

func (fl *flight) startAll() (waits []func(), err error) {
	defer module.Recover("the reaction", &err)
	if age := time.Since(fl.firing.Made); age > fl.maxAge() && fl.firing.Redrive == 0 && fl.earlier == nil {
		return nil, fmt.Errorf("the event was older than max_age, %s, when the firing would have started", fl.maxAge())
	}
	fl.count(fl.account, fl.firing)
	fl.account.renders <- struct{}{}
	defer func() { <-fl.account.renders }()
	for a, err := range fl.actionsOf(fl.life, &fl.firing.Firing) {
		if err != nil {
			fl.fault(err)
			continue
		}
		for _, warning := range a.warnings {
			if fl.repeat(0, a.file, warning) == 1-fl.MaxRepeats { // the first time
				fl.Log.Warn(a.file + ": " + warning)
			}
		}
		if wait := fl.start(a); wait != nil {
			waits = append(waits, wait)
		}
	}
	return waits, nil
}

// fault reports a file or an action that could not be started. The others go on.
func (fl *flight) fault(err error) {
	if fl.life.Err() == nil {
		fl.report(rules.Report{Kind: rules.ReportError, Rule: fl.rule.ID, About: fl.own, Text: err.Error()}, fl.id.redrive, err)
		fl.faults = append(fl.faults, err)
	}
}

// start begins an action, or takes it up where an earlier session left it. What it returns waits for its end.
func (fl *flight) start(a *action) (wait func()) {
	t := &trial{flight: fl, action: a, key: digest(a.file, a.id, a.client, a.fun), number: 1}
	minions, tried := fl.left[t.key]
	if t.minions = minions; tried && len(minions) == 0 {
		return nil
	}
	var err error
	if earlier, found := fl.earlier[t.key]; found {
		t.number = earlier.number
		err = t.resume(earlier)
	} else if t.loops() {
		return nil
	} else {
		err = t.start()
	}
	if err != nil {
		fl.fault(a.fault(err))
		return nil
	}
	return func() { fl.ended(t, t.persist()) }
}

func (fl *flight) ended(t *trial, failure error) {
	fl.outcome.Lock()
	defer fl.outcome.Unlock()
	if failure == nil {
		fl.left[t.key] = nil
		return
	}
	if len(t.minions) > 0 {
		fl.left[t.key] = t.minions
	}
	if t.number > 1 {
		failure = fmt.Errorf("at attempt %d: %w", t.number, failure)
	}
	fl.faults = append(fl.faults, t.action.fault(failure))
}

// cause is what the present attempt carries.
func (t *trial) cause() (cause bus.Cause, descends bool) {
	return causeOf(t.own, mark{firing: t.id, action: t.key, attempt: t.number}, digest(t.action.file))
}

// loops reports whether the action is dropped as part of a loop.
func (t *trial) loops() bool {
	a, excess := t.action, 1
	var reason string
	switch cause, descends := t.cause(); {
	case t.id.redrive != 0:
		return false
	case cause.Depth > t.MaxDepth:
		reason = fmt.Sprintf("the chain that began with event %d has more than %d links (reactor_max_depth)", cause.Root, t.MaxDepth)
	case descends:
		excess = t.repeat(cause.Root, a.file, value.Repr(a.describe()))
		reason = fmt.Sprintf("it has set itself off %d times since event %d (reactor_max_repeats)", t.MaxRepeats, cause.Root)
	default:
		return false
	}
	if excess == 1 {
		err := a.fault(fmt.Errorf("stopped, since %s", reason))
		t.report(rules.Report{Kind: rules.ReportLoop, Rule: t.rule.ID, About: t.own, Text: err.Error()}, 0, err)
	}
	if excess > 0 {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.note(note{Seq: t.own.Seq, Rule: t.rule.ID, Text: "'" + a.id + "' was stopped as a loop"})
	}
	return excess > 0
}
