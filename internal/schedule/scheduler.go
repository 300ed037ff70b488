// Package schedule runs jobs at set times, for a minion and for the master.
//
// It sleeps until the next job is due. A malformed job is logged by name and leaves the others running. A job whose
// times are unchanged keeps its place when the schedule is replaced. Runs that were missed are not made up for.
package schedule

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"natron/internal/value"
)

const (
	// longestSleep bounds how long it takes to notice that the clock was set, or the machine suspended.
	longestSleep = time.Minute
	// tooLate is when a job for a set time is no longer run.
	tooLate = 5 * longestSleep
)

// Scheduler holds a schedule. The zero value has no jobs.
type Scheduler struct {
	mu     sync.Mutex
	slots  map[string]*slot
	faults map[string]string
	wake   chan struct{}
}

// slot is what is remembered of a job.
type slot struct {
	job *Job
	Status
	planned time.Time   // Next without its splay
	extra   []time.Time // runs beside the regular ones
	asked   int         // runs to begin at once, whatever the time
	running int
}

// Status is how a job stands. Times that there are none of are zero.
type Status struct {
	Next, LastRun time.Time
	SkipReason    string // why it did not run when it was last due
}

// Use replaces the schedule. Whens gives names to times, and may be nil.
func (s *Scheduler) Use(schedule, whens *value.Dict, log *slog.Logger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slots, faults := map[string]*slot{}, map[string]string{}
	for _, name := range schedule.Keys() {
		if IsSetting(name) || IsInternal(name) {
			continue
		}
		job, err := Parse(name, schedule, whens)
		if err != nil {
			if faults[name] = err.Error(); faults[name] != s.faults[name] {
				log.Error("A scheduled job will not run", "job", name, "error", err)
			}
			continue
		}
		if slots[name] = s.slots[name]; slots[name] == nil {
			slots[name] = &slot{}
			if job.Unknown.Len() > 0 {
				log.Warn("A scheduled job has settings without effect", "job", name, "settings", strings.Join(job.Unknown.Keys(), ", "))
			}
		}
		slots[name].define(job, time.Now())
	}
	s.slots, s.faults = slots, faults
	s.nudge()
}

func (s *slot) define(job *Job, now time.Time) {
	before := s.job
	if s.job = job; before == nil && job.RunOnStart && job.Enabled {
		s.asked++
	}
	if before == nil || !sameTimes(before.timing, job.timing) {
		s.plan(now)
	}
	if before == nil || !slices.Equal(before.Extra, job.Extra) {
		s.extra = nil
		for _, at := range job.Extra {
			if at.After(now) {
				s.extra = append(s.extra, at.Time)
			}
		}
	}
}

func sameTimes(a, b timing) bool {
	a.Extra, b.Extra = nil, nil
	return reflect.DeepEqual(a, b)
}

func (s *slot) plan(now time.Time) {
	if s.planned, s.Next = s.job.next(now), (time.Time{}); !s.planned.IsZero() {
		s.Next = s.planned.Add(s.job.Splay.pick())
	}
}

func (s *Scheduler) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Status returns how a job stands, or why it cannot run.
func (s *Scheduler) Status(name string) (Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot, err := s.find(name)
	if err != nil {
		return Status{}, err
	}
	return slot.Status, nil
}

func (s *Scheduler) find(name string) (*slot, error) {
	switch {
	case s.slots[name] != nil:
		return s.slots[name], nil
	case s.faults[name] != "":
		return nil, errors.New(s.faults[name])
	}
	return nil, errors.New("the running minion has no such job")
}

// RunNow begins a job whatever its times, within its maxrunning.
func (s *Scheduler) RunNow(name string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot, err := s.find(name)
	if err != nil {
		return err
	}
	if slot.isFull(slot.asked) {
		return errors.New("it is running already, as often as its maxrunning allows")
	}
	slot.asked++
	s.nudge()
	return nil
}

func (s *slot) isFull(more int) bool { return s.job.Counted && s.running+more >= s.job.MaxRunning }

// Run calls run, in a goroutine, for each job that is due. It returns when ctx has ended and those calls have too.
func (s *Scheduler) Run(ctx context.Context, run func(context.Context, *Job)) {
	var running sync.WaitGroup
	defer running.Wait()
	wake := make(chan struct{}, 1)
	begin := func(slot *slot, job *Job) {
		slot.running++
		running.Go(func() {
			run(ctx, job)
			s.mu.Lock()
			defer s.mu.Unlock()
			slot.running--
		})
	}
	for ctx.Err() == nil {
		var first time.Time
		s.mu.Lock()
		s.wake = wake
		for _, slot := range s.slots {
			first = earlier(first, slot.attend(time.Now(), begin))
		}
		s.mu.Unlock()
		var due <-chan time.Time
		if !first.IsZero() {
			due = time.After(min(time.Until(first), longestSleep))
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-due:
		}
	}
}

// attend begins the runs that are due, and returns when the next is.
func (s *slot) attend(now time.Time, begin func(*slot, *Job)) time.Time {
	offer := func(job *Job, objection string) {
		if objection == "" && s.isFull(0) {
			objection = skipMaxRunning
		}
		if s.SkipReason = objection; objection == "" && !job.DryRun {
			s.LastRun = now
			begin(s, job)
		}
	}
	for ; s.asked > 0; s.asked-- {
		offer(s.job, "")
	}
	if i := slices.IndexFunc(s.extra, func(at time.Time) bool { return !at.After(now) }); i >= 0 {
		at := s.extra[i]
		s.extra = slices.Delete(s.extra, i, i+1)
		offer(s.judge(at, at, now))
	}
	if !s.Next.IsZero() && !s.Next.After(now) {
		offer(s.judge(s.planned, s.Next, now))
		s.plan(now)
	}
	next := s.Next
	for _, at := range s.extra {
		next = earlier(next, at)
	}
	return next
}

// judge returns what to run for a time that has come, or an objection.
func (s *slot) judge(planned, due, now time.Time) (*Job, string) {
	job := s.job
	if !job.Enabled {
		return job, skipDisabled
	}
	if job.interval == 0 && now.Sub(due) > tooLate {
		return job, skipMissed
	}
	objection := job.objection(planned, now)
	if objection == skipInSkipRange && job.RunAfterSkip {
		if after := job.SkipRange.End.next(now); !after.IsZero() && !slices.ContainsFunc(s.extra, after.Add(time.Second).Equal) {
			s.extra = append(s.extra, after.Add(time.Second))
		}
	}
	if job.SkipFunction != "" && slices.Contains([]string{skipOutOfRange, skipInSkipRange, skipExplicit}, objection) {
		instead := *job
		instead.Function = job.SkipFunction
		return &instead, ""
	}
	return job, objection
}
