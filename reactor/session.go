package reactor

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"natron/bus"
	"natron/internal/lru"
	"natron/internal/work"
	"natron/reactor/rules"
)

const (
	catchUpPause = 5 * time.Millisecond
	// timerSlack covers the moment between an event's being given its time and its showing in the log.
	timerSlack = 50 * time.Millisecond
)

// session is the reactor's state during one hold of its lease. It is its engine's [rules.Sink].
type session struct {
	*Reactor
	// life ends with the session. It is nil in a session that is only looked at.
	life    context.Context
	tasks   sync.WaitGroup
	lanes   lanes
	repeats lru.Cache[string, *atomic.Int64]
	logging *rate.Limiter

	sooner, changed chan struct{}
	saving          sync.Mutex

	mu     sync.Mutex
	rules  *rules.Set
	engine *rules.Engine
	// position is the last event that was decided, if reading is set.
	position uint64
	reading  bool
	alarm    time.Time // when keepTime will next wake, or zero
	dirty    bool      // more than the position has changed since the last checkpoint
	ledger
	notes notes
}

func (r *Reactor) newSession() *session {
	s := &session{
		Reactor: r, logging: rate.NewLimiter(10, 100), sooner: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		repeats: lru.Cache[string, *atomic.Int64]{Limit: 100_000},
		ledger:  ledger{accounts: map[string]*account{}, pending: map[*firing]struct{}{}}, notes: notes{},
	}
	s.engine = rules.NewEngine(s, r.Grains, r.Memory)
	s.lanes.init(s.tasks.Go)
	return s
}

// react is one session.
func (r *Reactor) react(ctx context.Context) error {
	s, err := r.takeOver(ctx)
	if err != nil {
		return err
	}
	s.tasks.Go(s.keepTime)
	s.keepSaving()
	r.editing.Lock()
	r.live.Store(nil)
	r.editing.Unlock()
	s.tasks.Wait()
	s.saveAtEnd()
	return context.Cause(ctx)
}

func (r *Reactor) takeOver(ctx context.Context) (*session, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	s, err := r.restore(ctx)
	if err == nil {
		err = s.findStarted(ctx)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.life = ctx
	s.resume()
	if s.reading {
		s.tasks.Go(s.follow)
	}
	r.live.Store(s)
	return s, nil
}

// change puts other rules in place, once the old ones have seen all that is stored.
func (s *session) change(ctx context.Context, set *rules.Set) error {
	last, err := s.catchUp(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.set.Store(set)
	s.rules = set
	s.engine.Use(set, max(last, s.position))
	s.openAccounts()
	if !s.reading {
		s.reading, s.position = true, last
		s.tasks.Go(s.follow)
	}
	s.touch()
	s.mu.Unlock()
	signal(s.sooner)
	if err := s.save(ctx); err != nil { // the rules are in use all the same
		s.Log.Warn("The reactor's state could not be stored", "error", err)
	}
	return nil
}

// follow decides each event of the log. It skims those that no rule wants, for their times and their causes.
func (s *session) follow() {
	query := bus.Query{
		Want: func(tag string) bool { return isOrder(tag) || s.set.Load().Wants(tag) },
		Skim: s.take,
		Gap: func(first, last uint64) {
			text := fmt.Sprintf("events %d to %d left the log before the reactor had seen them", first, last)
			s.Report(rules.Report{Kind: rules.ReportError, About: rules.Event{Seq: first}, Text: text})
		},
	}
	for {
		query.After, _ = s.place()
		err := s.Store.Follow(s.life, query, func(e bus.Event) error {
			s.take(e)
			return s.lanes.awaitRoom(s.life)
		})
		if work.Sleep(s.life, retryPause) != nil {
			return
		}
		s.Log.Warn("The reactor's reading of the log was interrupted", "error", err)
	}
}

func (s *session) take(e bus.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.Data == nil {
		s.engine.Advance(e.Time)
	} else {
		s.engine.Take(&e)
		s.obey(e)
	}
	s.noteCause(e)
	s.position = e.Seq
	if due, set := s.engine.Due(); set && (s.alarm.IsZero() || due.Before(s.alarm)) {
		s.alarm = due
		signal(s.sooner)
	}
}

func (s *session) place() (position uint64, reading bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.position, s.reading
}

// keepTime moves the engine on while no events come. While they do, their own times move it.
func (s *session) keepTime() {
	for {
		s.mu.Lock()
		due, set := s.engine.Due()
		s.alarm = due
		s.mu.Unlock()
		var ring <-chan time.Time
		if set {
			ring = time.After(max(time.Until(due), 0) + timerSlack)
		}
		select {
		case <-s.life.Done():
			return
		case <-s.sooner:
		case <-ring:
			// An event that is stored and not yet decided may be the one that a timer waits for.
			now := time.Now().Add(-timerSlack)
			if _, err := s.catchUp(s.life); err == nil {
				s.mu.Lock()
				s.engine.Advance(now)
				s.mu.Unlock()
			}
		}
	}
}

// catchUp waits until every event that is stored now has been decided, and returns the last one's number.
func (s *session) catchUp(ctx context.Context) (uint64, error) {
	span, err := s.Store.Span(ctx)
	for before := ^uint64(0); err == nil; err = cmp.Or(context.Cause(s.life), work.Sleep(ctx, catchUpPause)) {
		position, reading := s.place()
		if !reading || position >= span.Last || position == before && s.endsAt(ctx, position) {
			break
		}
		before = position
	}
	return span.Last, err
}

// endsAt reports whether the log has nothing after a place. Its last events may have been removed.
func (s *session) endsAt(ctx context.Context, position uint64) bool {
	ctx, found := context.WithCancel(ctx)
	defer found()
	query := bus.Query{After: position, Want: func(string) bool { return false }, Passed: func(uint64) { found() }}
	return s.Store.Scan(ctx, query, nil) == nil && ctx.Err() == nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
