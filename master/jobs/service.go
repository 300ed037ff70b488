// Package jobs is the one path by which jobs reach minions, and the job cache.
//
// A job is stored, with its target and the ids that it resolved to, before any minion hears of it. It is offered
// to those ids and no others until each has acknowledged it or its timeout has passed, and never later. Every
// target then ends in exactly one way: it returned, it never received the job, or contact with it was lost.
package jobs

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"natron/bus"
	"natron/bus/classic"
	"natron/internal/config"
	"natron/internal/lru"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/minions"
)

// reconnectGrace is how long after a restart patient jobs wait for minions to come back.
const reconnectGrace = time.Minute

type serviceOptions struct {
	Timeout   time.Duration `arg:"timeout" default:"5" doc:"how long a job is offered to a minion"`
	Heartbeat time.Duration `arg:"job_heartbeat" default:"10" doc:"how often a minion confirms a running job; three misses are lost contact"`
	Gather    time.Duration `arg:"gather_job_timeout" default:"10" doc:"how long a classic minion has to say that it is still running a job"`
	Cache     bool          `arg:"job_cache" default:"true" doc:"False keeps returns only for as long as their readers need them"`
}

// Service publishes jobs and follows them.
type Service struct {
	serviceOptions
	// JIDs makes the ids of jobs, and of runner and wheel calls.
	JIDs bus.JIDs
	// PublishClassic, if set before the master serves, sends a job to classic minions. It must not wait.
	PublishClassic func(classic.Publication)

	store      *bus.Store
	minions    *minions.Index
	send       func(id string, offer []byte)
	log        *slog.Logger
	graceUntil time.Time
	readers    []func() uint64
	past       *lru.Cache[string, *audience]

	mu      sync.Mutex
	active  map[string]*Job
	offered map[string]map[*Job]struct{} // by minion: the jobs that it has not acknowledged
	taking  map[string]time.Time         // by minion that has such jobs: when it last acknowledged one
}

// New makes a service that offers jobs to native minions with send.
func New(ctx context.Context, cfg *config.Config, store *bus.Store, index *minions.Index, send func(id string, offer []byte), log *slog.Logger) (*Service, error) {
	s := &Service{
		store: store, minions: index, send: send, log: log, past: &lru.Cache[string, *audience]{Limit: 128},
		active: map[string]*Job{}, offered: map[string]map[*Job]struct{}{}, taking: map[string]time.Time{},
	}
	span, err := store.Span(ctx)
	if span.Last > 0 {
		s.JIDs.After(span.LastTime)
		s.graceUntil = time.Now().Add(reconnectGrace)
	}
	return s, cmp.Or(err, cfg.Decode(&s.serviceOptions))
}

// Request asks for a job.
type Request struct {
	Target minions.Target
	// Selection, if set, is whom the job goes to, in place of what Target selects now.
	Selection *minions.Selection
	// Fun is a function's name and Arg its arguments in Salt's wire form; or a list of each, for several.
	Fun any
	Arg *value.List
	// Extra holds further fields for the minion, such as ret and metadata.
	Extra *value.Dict
	// User is who asked, for the record.
	User string
	// Allow, if set, is asked about the resolved ids. It is nil for an operator.
	Allow func(ctx context.Context, req Request, ids []string) error

	// JID, if set, is one that the caller took from [Service.JIDs] and has stored; see [Service.Resume].
	JID string
	// Timeout is how long the job is offered; 0 is the timeout option. A job that is running has no time limit.
	Timeout time.Duration
	// Gather is how long a silent classic minion has to answer for the job; 0 is the gather_job_timeout option.
	Gather time.Duration
	// Patient marks the job of a reaction or an orchestration, which does not time out just after a restart.
	Patient bool
	// Reaction makes a state run wait its turn on a busy minion, and the timeout run only while the minion takes no offer.
	Reaction bool
}

// Call is one function of a job.
type Call struct {
	Fun  string
	Args module.Args
}

// Calls lists the request's functions, each with its arguments as a minion will read them.
func (r Request) Calls() []Call {
	var args []any
	if r.Arg != nil {
		args = r.Arg.Items
	}
	funs, several := value.Items(r.Fun)
	if !several {
		return []Call{{value.Str(r.Fun), module.Unpack(args)}}
	}
	calls := make([]Call, len(funs))
	for i, fun := range funs {
		if calls[i].Fun = value.Str(fun); i < len(args) {
			calls[i].Args = module.Unpack(value.OneOrMany(args[i]))
		}
	}
	return calls
}

// Select resolves a request's target and checks that the request is allowed. It fails with [bus.ErrNoMatch].
func (s *Service) Select(ctx context.Context, req Request) (selection minions.Selection, err error) {
	if req.Selection != nil {
		selection = *req.Selection
	} else if selection, err = s.minions.Resolve(ctx, req.Target); err != nil {
		return selection, err
	}
	if req.Allow != nil {
		err = req.Allow(ctx, req, selection.IDs)
	}
	if err == nil && len(selection.IDs) == 0 {
		err = bus.ErrNoMatch
	}
	return selection, err
}

// Publish is [Service.Start] that waits until the job is stored.
func (s *Service) Publish(ctx context.Context, req Request) (*Job, error) {
	job, err := s.Start(ctx, req)
	if err != nil {
		return nil, err
	}
	return job, job.Stored()
}

// Start queues a job to be stored and then offered. Jobs reach a minion in the order in which they were started.
// The job carries the cause of ctx, and goes on whatever becomes of ctx.
func (s *Service) Start(ctx context.Context, req Request) (*Job, error) {
	selection, err := s.Select(ctx, req)
	if err != nil {
		return nil, err
	}
	if req.JID == "" {
		req.JID = s.JIDs.Next()
	}
	load := value.NewDict("jid", req.JID, "tgt_type", cmp.Or(req.Target.Type, "glob"), "tgt", req.Target.Expr,
		"user", req.User, "fun", req.Fun, "arg", cmp.Or(req.Arg, value.NewList()))
	offered := load.Copy().Update(req.Extra)
	job, err := s.newJob(req, offered, audience{selection, bus.CauseOf(ctx)}, false)
	if err != nil {
		return nil, err
	}
	ids := value.ListOf(selection.IDs)
	opening := []bus.Event{
		{Tag: req.JID, Data: value.NewDict("minions", ids)},
		{Tag: openingTag(req.JID), Data: load.Update(req.Extra.Pick("metadata")).Set("minions", ids).Set("missing", selection.Missing)},
		{Tag: "salt/job/" + req.JID + "/publish", Data: value.NewDict("ret", "").Update(offered)},
	}
	s.store.Enqueue(ctx, opening, func(receipts []bus.Receipt, err error) {
		if job.storeErr = err; err == nil {
			job.Seq = receipts[1].Seq
			s.activate(job)
		}
		close(job.stored)
	})
	return job, nil
}

// Resume takes up a job that an earlier life of the master stored: its returns so far come from the log, and it is
// offered again to the other targets, which run it only if they never have. Of req it reads JID, Timeout and
// Reaction. It fails with [bus.ErrNotFound] if the log has no such job, which then never reached a minion,
// unless it is so old that the log has dropped it.
func (s *Service) Resume(ctx context.Context, req Request) (*Job, error) {
	record, err := s.opening(ctx, req.JID)
	if err != nil {
		return nil, err
	}
	req.Patient = true
	job, err := s.newJob(req, record.Load, audience{record.Selection, record.Cause}, true)
	if err != nil {
		return nil, err
	}
	job.Seq = record.Seq
	close(job.stored)
	// It is listed before the log is read, so that no return falls between the two.
	s.mu.Lock()
	if s.active[req.JID] != nil {
		s.mu.Unlock()
		return nil, fmt.Errorf("job %s is being followed already", req.JID)
	}
	s.active[req.JID] = job
	s.mu.Unlock()
	err = s.Returns(ctx, req.JID, func(e bus.Event) error {
		s.Returned(e)
		return nil
	})
	s.activate(job)
	return job, err
}

// Run publishes a job and passes each target's ending to handle, as they come.
func (s *Service) Run(ctx context.Context, req Request, handle func(Ending) error) error {
	job, err := s.Publish(ctx, req)
	if err != nil {
		return err
	}
	return job.Wait(ctx, handle)
}

func openingTag(jid string) string { return "salt/job/" + jid + "/new" }
