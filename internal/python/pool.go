// Package python runs functions of natron's embedded Python source on the system's interpreter.
//
// No process starts before the first call, and one that is idle ends. Calls go both ways, and may nest. A process
// serves one [Pool.Begin] at a time, so a call that hangs, crashes or exits disturbs no other job. A call whose
// context ends is killed with its child processes. What Python prints goes to the log.
package python

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"natron/internal/value"
)

const (
	// poolSize is how many processes start without delay, and how many are kept while idle.
	poolSize = 4
	// growthPause spaces the starts of further ones, so that a burst of short calls shares a few processes while
	// calls that hang cannot keep others out.
	growthPause = 100 * time.Millisecond
	idleLimit   = 10 * time.Minute
)

// Handler answers what Python asks with natron.link.ask during a call.
type Handler func(ctx context.Context, verb string, args *value.Dict) (any, error)

// Pool is the Python processes of one daemon or command. Any goroutine may use it.
type Pool struct {
	program string
	log     *slog.Logger
	freed   chan struct{}

	mu         sync.Mutex
	idle       []*process // the last was used last
	leased     int
	generation int
	lastStart  time.Time
	closed     bool
}

// NewPool makes a pool on an interpreter, such as "python3".
func NewPool(program string, log *slog.Logger) *Pool {
	return &Pool{program: program, log: log, freed: make(chan struct{}, poolSize)}
}

// session is a chain of calls that share one process, and with it __context__.
type session struct {
	own bool

	// These are guarded by the pool's lock.
	process *process
	ended   bool
}

type sessionKey struct{ pool *Pool }

// Begin makes the calls under the returned context share one process until end is called. It starts none.
func (p *Pool) Begin(ctx context.Context) (_ context.Context, end func()) {
	return p.begin(ctx, &session{})
}

// BeginOwn is [Pool.Begin] for work that lasts: its process is new, survives [Pool.Reload] and serves no one after.
func (p *Pool) BeginOwn(ctx context.Context) (_ context.Context, end func()) {
	return p.begin(ctx, &session{own: true})
}

func (p *Pool) begin(ctx context.Context, s *session) (context.Context, func()) {
	return context.WithValue(ctx, sessionKey{p}, s), func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.ended = true
		p.detach(s)
	}
}

// Call runs a function of the package src/natron, named as "module.function", with args as its keywords. Serve may
// be nil. An exception comes back as an [*Error].
func (p *Pool) Call(ctx context.Context, name string, args *value.Dict, serve Handler) (any, error) {
	s, _ := ctx.Value(sessionKey{p}).(*session)
	if s == nil {
		var end func()
		ctx, end = p.Begin(ctx)
		defer end()
		return p.Call(ctx, name, args, serve)
	}
	for ctx.Err() == nil {
		proc, err := p.take(s)
		if err != nil {
			return nil, err
		}
		if proc != nil {
			defer p.giveBack(proc)
			return proc.call(ctx, name, args, serve)
		}
		select {
		case <-p.freed:
		case <-time.After(growthPause):
		case <-ctx.Done():
		}
	}
	return nil, context.Cause(ctx)
}

// take returns the session's process for one call, or nil if the pool may not grow yet.
func (p *Pool) take(s *session) (proc *process, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.process != nil && !p.usable(s.process) {
		p.detach(s)
	}
	if s.process == nil {
		if s.process, err = p.lease(s.own); s.process == nil {
			return nil, err
		}
	}
	proc = s.process
	proc.users++
	if s.ended { // work that a job left running in the background
		p.detach(s)
	}
	return proc, nil
}

func (p *Pool) usable(proc *process) bool {
	return proc.life.Err() == nil && (proc.own || proc.generation == p.generation)
}

func (p *Pool) lease(own bool) (proc *process, err error) {
	for !own && proc == nil && len(p.idle) > 0 {
		proc, p.idle = p.idle[len(p.idle)-1], p.idle[:len(p.idle)-1]
		if proc.idleTimer.Stop(); !p.usable(proc) {
			proc = nil
		}
	}
	if proc == nil {
		if !own && p.leased >= poolSize && time.Since(p.lastStart) < growthPause {
			return nil, nil
		}
		if proc, err = start(p.program, p.log); err != nil {
			return nil, err
		}
		proc.own, proc.generation, p.lastStart = own, p.generation, time.Now()
	}
	if !own {
		p.leased++
	}
	proc.users = 1
	proc.lease++
	return proc, nil
}

func (p *Pool) detach(s *session) {
	if s.process != nil {
		p.release(s.process)
		s.process = nil
	}
}

func (p *Pool) giveBack(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release(proc)
}

func (p *Pool) release(proc *process) {
	if proc.users--; proc.users > 0 {
		return
	}
	if !proc.own {
		p.leased--
	}
	if proc.own || p.closed || !p.usable(proc) || proc.spoiled.Load() || len(p.idle) >= poolSize {
		proc.dismiss()
		return
	}
	p.idle = append(p.idle, proc)
	proc.idleTimer = time.AfterFunc(idleLimit, func() { p.retire(proc) })
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

func (p *Pool) retire(proc *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(p.idle, proc); at >= 0 {
		p.idle = slices.Delete(p.idle, at, at+1)
		proc.dismiss()
	}
}

// Reload makes later calls run in new processes, which have loaded nothing. Calls under way go on.
func (p *Pool) Reload() { p.dismissIdle(false) }

// Close ends the idle processes and waits for them. Any other ends with its work.
func (p *Pool) Close() {
	for _, proc := range p.dismissIdle(true) {
		<-proc.life.Done()
	}
}

func (p *Pool) dismissIdle(closing bool) []*process {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle := p.idle
	p.idle, p.closed = nil, p.closed || closing
	p.generation++
	for _, proc := range idle {
		proc.idleTimer.Stop()
		proc.dismiss()
	}
	return idle
}
