// Package work runs goroutines that outlast the call that began them, but not their daemon.
package work

import (
	"context"
	"sync"
)

// Group is a daemon's background work. Its Run is one of the daemon's parts.
type Group struct {
	life    context.Context
	end     context.CancelFunc
	mu      sync.Mutex
	running sync.WaitGroup
}

// NewGroup makes a group that takes work at once.
func NewGroup() *Group {
	g := &Group{}
	g.life, g.end = context.WithCancel(context.Background())
	return g
}

// Go runs work with the values of ctx, such as its cause, until the group ends. After that it runs nothing, and
// returns false.
func (g *Group) Go(ctx context.Context, work func(context.Context)) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.life.Err() != nil {
		return false
	}
	g.running.Go(func() {
		ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(g.life, cancel)()
		work(ctx)
	})
	return true
}

// Run waits for ctx to end, then cancels the work and waits for it.
func (g *Group) Run(ctx context.Context) error {
	<-ctx.Done()
	g.mu.Lock()
	g.end()
	g.mu.Unlock()
	g.running.Wait()
	return nil
}
