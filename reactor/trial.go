package reactor

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/value"
	"natron/internal/work"
	"natron/master/jobs"
	"natron/master/minions"
)

// errUnknown is not tried again: a call starts at most once.
var errUnknown = errors.New("the master stopped while the call ran, so its outcome is unknown")

// trial is the attempts at one action.
type trial struct {
	*flight
	action *action
	key    string
	number int
	// minions are those on which the action has failed. None means its whole target.
	minions []string
	// await waits for the end of the present attempt.
	await func() error
}

func (t *trial) context() context.Context {
	cause, _ := t.cause()
	return bus.WithCause(t.life, cause)
}

// start begins an attempt.
func (t *trial) start() error {
	ctx, a := t.context(), t.action
	if a.client != clientLocal {
		return t.call(ctx)
	}
	req := jobs.Request{
		Target: a.target, Fun: a.fun, Arg: a.args.Pack(), Extra: a.extra, Timeout: a.timeout, User: t.user, Patient: true, Reaction: true,
	}
	if len(t.minions) > 0 {
		req.Target = minions.Target{Expr: value.ListOf(t.minions), Type: "list"}
	}
	job, err := t.Jobs.Start(ctx, req)
	t.await = func() error { return t.awaitJob(job) }
	return err
}

func (t *trial) call(ctx context.Context) error {
	kind, fun, args := t.action.onMaster()
	finish, err := t.Begin(ctx, kind, fun, args)
	t.await = func() error {
		result, err := finish(ctx)
		if err == nil && result.Retcode != 0 {
			err = fmt.Errorf("it ended with retcode %d", result.Retcode)
		}
		return err
	}
	if errors.Is(err, server.ErrDiskFull) {
		t.await = func() error { return err }
		return nil
	}
	return err
}

func (t *trial) awaitJob(job *jobs.Job) error {
	var failed []jobs.Ending
	if err := job.Wait(t.life, func(e jobs.Ending) error {
		if e.Return = nil; e.Failed() {
			failed = append(failed, e)
		}
		return nil
	}); err != nil {
		return err
	}
	return t.judge(job.JID, failed)
}

// judge notes the minions on which a job failed, and names the first few.
func (t *trial) judge(jid string, failed []jobs.Ending) error {
	const named = 10
	if len(failed) == 0 {
		return nil
	}
	slices.SortFunc(failed, func(a, b jobs.Ending) int { return strings.Compare(a.Minion, b.Minion) })
	var words []string
	t.minions = nil
	for i, e := range failed {
		switch t.minions = append(t.minions, e.Minion); {
		case i == named:
			words = append(words, fmt.Sprintf("and %d more", len(failed)-named))
		case i > named:
		case e.Interrupted:
			words = append(words, e.Minion+" (interrupted)")
		case e.Fate == jobs.Returned:
			words = append(words, fmt.Sprintf("%s (retcode %d)", e.Minion, e.Retcode))
		default:
			words = append(words, fmt.Sprintf("%s (%s)", e.Minion, e.Fate))
		}
	}
	return fmt.Errorf("job %s failed on %s", jid, strings.Join(words, ", "))
}

// persist waits for the present attempt, and makes more as the rule allows.
func (t *trial) persist() error {
	retry := t.rule.Retry
	for {
		err := t.await()
		pause := retry.Interval + rand.N(retry.Splay+1)
		switch {
		case errors.Is(err, server.ErrDiskFull) && time.Since(t.firing.Made) < t.maxAge():
			pause = retryPause // nothing was started, so it was no attempt
		case err == nil || t.number >= retry.Attempts || errors.Is(err, errUnknown):
			return err
		default:
			t.number++
		}
		if err := work.Sleep(t.life, pause); err != nil {
			return err
		}
		if err := t.start(); err != nil {
			return err
		}
	}
}

// resume takes up the last attempt that an earlier session stored.
func (t *trial) resume(earlier attempt) error {
	switch {
	case t.action.client != clientLocal:
		t.await = func() error { return t.recallCall(earlier) }
	case time.Since(earlier.opening.Time) > max(t.maxAge(), t.MaxAge):
		t.await = func() error { return t.recallJob(earlier.jid) }
	default:
		job, err := t.Jobs.Resume(t.life, jobs.Request{JID: earlier.jid, Timeout: t.action.timeout, Reaction: true})
		t.await = func() error { return t.awaitJob(job) }
		return err
	}
	return nil
}

// recallJob judges a job that is too old to be offered again by the returns that it has.
func (t *trial) recallJob(jid string) error {
	record, err := t.Jobs.Lookup(t.life, jid)
	if err != nil {
		return err
	}
	endings := map[string]jobs.Ending{}
	if err := t.Jobs.Returns(t.life, jid, func(e bus.Event) error {
		endings[e.Data.Text("id")] = jobs.EndingOf(e)
		return nil
	}); err != nil {
		return err
	}
	var failed []jobs.Ending
	for _, id := range slices.Concat(record.IDs, record.Missing) {
		if e, returned := endings[id]; !returned {
			failed = append(failed, jobs.Ending{Minion: id, Fate: jobs.LostContact})
		} else if e.Failed() {
			failed = append(failed, e)
		}
	}
	if err := t.judge(jid, failed); err != nil {
		return fmt.Errorf("%w; %w", err, errUnknown)
	}
	return nil
}

// recallCall learns a call's outcome from its closing event. An orchestration outlives the master, and is awaited.
func (t *trial) recallCall(earlier attempt) error {
	failed := fmt.Errorf("call %s failed", earlier.jid)
	closing, err := t.Store.Find(t.life, strings.TrimSuffix(earlier.opening.Tag, "new")+"ret")
	switch {
	case err == nil && closing.Data.Get("success") == true:
		return nil
	case err == nil && closing.Data.Get("return") != context.Canceled.Error():
		return failed
	}
	result, err := t.Rejoin(t.life, earlier.jid)
	switch {
	case err != nil:
		return errUnknown
	case result.Retcode != 0:
		return failed
	}
	return nil
}
