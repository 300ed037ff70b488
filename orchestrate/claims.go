package orchestrate

import (
	"context"
	"slices"
	"sync"
)

// claims keeps a minion in one rollout's wave at a time. A wave is claimed whole, and an owner holds one wave at
// most, so rollouts cannot deadlock.
type claims struct {
	mu       sync.Mutex
	owned    map[string][]string
	holders  map[string]int // more than 1 only if a crash lost a release
	released chan struct{}
}

// force claims minions whoever has them.
func (c *claims) force(owner string, ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hold(owner, ids)
}

func (c *claims) hold(owner string, ids []string) {
	if c.owned == nil {
		c.owned, c.holders, c.released = map[string][]string{}, map[string]int{}, make(chan struct{})
	}
	c.owned[owner] = ids
	for _, id := range ids {
		c.holders[id]++
	}
}

// take waits until none of the minions is another's.
func (c *claims) take(ctx context.Context, owner string, ids []string) error {
	for {
		c.mu.Lock()
		released, busy := c.released, slices.ContainsFunc(ids, func(id string) bool { return c.holders[id] > 0 })
		if !busy {
			c.hold(owner, ids)
		}
		c.mu.Unlock()
		if !busy {
			return nil
		}
		select {
		case <-released:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// release reports whether the owner had a claim.
func (c *claims) release(owner string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := c.owned[owner]
	if delete(c.owned, owner); len(ids) == 0 {
		return false
	}
	for _, id := range ids {
		if c.holders[id]--; c.holders[id] == 0 {
			delete(c.holders, id)
		}
	}
	close(c.released)
	c.released = make(chan struct{})
	return true
}
