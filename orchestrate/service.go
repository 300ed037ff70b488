// Package orchestrate drives many hosts in order: batches, the salt.* states and rollouts.
//
// Every orchestration runs in the master and outlives it. Its compiled SLS is stored before its first step, and a jid
// before its job is sent. After a restart the unfinished steps run again from their beginning, but each decision
// and each job's outcome then comes from the run's journal, so no job is sent twice and the run goes on where it
// was. What may or may not have happened is never repeated and never taken for a success.
package orchestrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/minion/host"
)

const (
	runsDir     = "run"
	journalsDir = "journal"
	// longestKeep is how long an ended run is kept where the log has no age limit.
	longestKeep = 30 * 24 * time.Hour
)

// Caller records a runner or wheel call, and returns its jid and the function that runs it.
type Caller func(ctx context.Context, kind module.Kind, fun string, args module.Args, user string) (
	jid string, finish func(context.Context) (module.Result, error), err error)

// Parts are what orchestrations need of the master.
type Parts struct {
	Fleet
	Store      *bus.Store
	Machine    *host.Machine
	Background *work.Group
	Call       Caller
	Log        *slog.Logger
}

// Service runs the master's orchestrations.
type Service struct {
	Parts
	shelf  shelf
	leases *bus.Leases
	claims claims
	// inherited are the runs that an earlier life of the master left unfinished.
	inherited []*run

	mu   sync.Mutex
	live map[string]*run
}

// Open reads the unfinished runs, which go on once [Service.Run] runs.
func Open(ctx context.Context, parts Parts) (*Service, error) {
	bucket, err := parts.Store.Bucket(ctx, "runs", 0)
	if err != nil {
		return nil, err
	}
	s := &Service{Parts: parts, shelf: shelf{bucket, parts.Log}, live: map[string]*run{}}
	if s.leases, err = s.Store.Leases(ctx); err != nil {
		return nil, err
	}
	headers, err := s.headers(ctx)
	if err != nil {
		return nil, err
	}
	for _, h := range headers {
		if h.Plan == nil {
			continue
		}
		r, err := s.load(ctx, h)
		if err != nil {
			return nil, err
		}
		// Before anything runs, so that no other rollout gets in ahead.
		for owner, ids := range r.journal.below(claimNotes).All() {
			s.claims.force(h.JID+owner, value.Strings(ids))
		}
		s.live[h.JID], s.inherited = r, append(s.inherited, r)
	}
	return s, nil
}

// Run resumes the unfinished runs, and then forgets ended ones as they grow old.
func (s *Service) Run(ctx context.Context) error {
	for _, r := range s.inherited {
		s.Log.Info("An orchestration goes on after the restart", "jid", r.JID, "sls", r.SLS)
		s.launch(r)
	}
	s.inherited = nil
	for {
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			s.Log.Error("Old orchestrations could not be cleared", "error", err)
		}
		if work.Sleep(ctx, time.Hour) != nil {
			return nil
		}
	}
}

func (s *Service) launch(r *run) {
	s.Background.Go(bus.WithCause(context.Background(), bus.Cause(r.Cause)), func(ctx context.Context) {
		err := s.leases.Hold(ctx, "orchestration/"+r.JID, r.execute)
		if err != nil && ctx.Err() == nil {
			s.Log.Error("An orchestration was set aside until the master next starts", "jid", r.JID, "error", err)
		}
		r.leave(cmp.Or(err, bus.ErrStopped))
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.live, r.JID)
		}
	})
}

func (s *Service) sweep(ctx context.Context) error {
	headers, err := s.headers(ctx)
	for _, h := range headers {
		if h.Plan == nil && time.Since(time.Unix(int64(h.Ended), 0)) > cmp.Or(s.Store.MaxAge, longestKeep) {
			if err := s.shelf.Delete(ctx, journalsDir+"/"+h.JID); err != nil {
				return err
			}
			err = errors.Join(err, s.shelf.Delete(ctx, runsDir+"/"+h.JID))
		}
	}
	return err
}

func (s *Service) headers(ctx context.Context) (headers []header, err error) {
	err = s.shelf.Each(ctx, runsDir, func(key string, stored any) error {
		h, err := headerOf(key, stored)
		headers = append(headers, h)
		return err
	})
	return headers, err
}

func headerOf(key string, stored any) (h header, err error) {
	fields, _ := stored.(*value.Dict)
	if err := module.BindKnown(&h, fields); err != nil {
		return h, fmt.Errorf("the stored orchestration %s: %w", key, err)
	}
	return h, nil
}

func (s *Service) load(ctx context.Context, h header) (*run, error) {
	r := s.newRun(h)
	if err := r.journal.load(ctx); err != nil {
		return nil, fmt.Errorf("reading the orchestration %s: %w", h.JID, err)
	}
	r.recall()
	return r, nil
}

func (s *Service) running(jid string) *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live[jid]
}

// find fails with [bus.ErrNotFound].
func (s *Service) find(ctx context.Context, jid string) (*run, error) {
	if r := s.running(jid); r != nil {
		return r, nil
	}
	if _, err := bus.ParseJID(jid); err != nil {
		return nil, err
	}
	stored, _, err := s.shelf.Get(ctx, runsDir+"/"+jid)
	if errors.Is(err, bus.ErrNotFound) {
		return nil, fmt.Errorf("the orchestration %s was %w; see rollout.list", jid, bus.ErrNotFound)
	}
	if err != nil {
		return nil, err
	}
	h, err := headerOf(jid, stored)
	if err != nil {
		return nil, err
	}
	if h.Plan != nil {
		return nil, fmt.Errorf("the orchestration %s is only just starting", jid)
	}
	r, err := s.load(ctx, h)
	if err == nil {
		r.leave(nil)
	}
	return r, err
}

// Summary is one line of [Service.List].
type Summary struct {
	JID   string `value:"jid"`
	SLS   string `value:"sls"`
	State State  `value:"state"`
}

// List returns every orchestration that is kept, newest first.
func (s *Service) List(ctx context.Context) ([]Summary, error) {
	// The live ones are taken first: one that is not among them has its last state stored.
	s.mu.Lock()
	live := maps.Clone(s.live)
	s.mu.Unlock()
	headers, err := s.headers(ctx)
	list := make([]Summary, len(headers))
	for i, h := range headers {
		if list[i] = (Summary{h.JID, h.SLS, h.State}); live[h.JID] != nil {
			list[i].State = live[h.JID].state()
		}
	}
	slices.SortFunc(list, func(a, b Summary) int { return cmp.Compare(b.JID, a.JID) })
	return list, err
}

// Status describes one orchestration, its steps and their minions. It fails with [bus.ErrNotFound].
func (s *Service) Status(ctx context.Context, jid string) (any, error) {
	r, err := s.find(ctx, jid)
	if err != nil {
		return nil, err
	}
	r.telling.Lock()
	defer r.telling.Unlock()
	return value.From(r.progress), nil
}

// Wait returns an orchestration's result once it has ended. It fails with [bus.ErrNotFound], or with
// [bus.ErrStopped] if the master stops first. The orchestration goes on whatever becomes of ctx.
func (s *Service) Wait(ctx context.Context, jid string) (module.Result, error) {
	r, err := s.find(ctx, jid)
	if err != nil {
		return module.Result{}, err
	}
	select {
	case <-r.left:
	case <-ctx.Done():
		return module.Result{}, context.Cause(ctx)
	}
	if errors.Is(r.leftWith, context.Canceled) {
		return module.Result{}, bus.ErrStopped
	}
	return r.result(), r.leftWith
}
