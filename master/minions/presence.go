package minions

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/value"
)

// Connection describes a minion that can be sent jobs.
type Connection struct {
	Address string
	Classic bool
}

// presence lists the native minions that are connected.
type presence struct {
	mu sync.RWMutex
	up map[string]*Connection
}

// connect lists a minion until ctx ends, or until it connects again.
func (p *presence) connect(ctx context.Context, id string, c Connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.up == nil {
		p.up = map[string]*Connection{}
	}
	p.up[id] = &c
	context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.up[id] == &c {
			delete(p.up, id)
		}
	})
}

func (p *presence) connection(id string) (Connection, bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if c := p.up[id]; c != nil {
		return *c, true
	}
	return Connection{}, false
}

func (p *presence) connected() []string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.Collect(maps.Keys(p.up))
}

// Connect lists a native minion's daemon until ctx ends, or until it connects again.
func (x *Index) Connect(ctx context.Context, id, address string) {
	x.setKind(id, Native, true)
	x.native.connect(ctx, id, Connection{Address: address})
}

// Connection returns a minion's connection, and whether it has one.
func (x *Index) Connection(id string) (Connection, bool) {
	if c, connected := x.native.connection(id); connected || x.ClassicAddress == nil || x.Kind(id) == Native {
		return c, connected
	}
	address, connected := x.ClassicAddress(id)
	return Connection{address, true}, connected
}

// Connected lists the connected minions, in order.
func (x *Index) Connected() []string {
	ids := x.native.connected()
	for _, id := range x.classicIDs() {
		if _, connected := x.Connection(id); connected {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Announce fires Salt's presence events, if the config asks for them, until ctx ends.
func (x *Index) Announce(ctx context.Context) error {
	var options struct {
		On       bool          `arg:"presence_events" doc:"fire salt/presence/present and salt/presence/change"`
		Interval time.Duration `arg:"loop_interval" default:"60" doc:"how often"`
	}
	if err := x.config.Decode(&options); err != nil || !options.On {
		return err
	}
	for before := []string(nil); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(max(options.Interval, 100*time.Millisecond)):
		}
		now := x.Connected()
		events := []bus.Event{{Tag: "salt/presence/present", Data: value.NewDict("present", now)}}
		if !slices.Equal(now, before) {
			change := value.NewDict("new", without(now, before), "lost", without(before, now))
			events = slices.Insert(events, 0, bus.Event{Tag: "salt/presence/change", Data: change})
		}
		// After a failure, which is reported elsewhere, the next round tells of the change.
		if _, err := x.store.Append(ctx, events...); err == nil {
			before = now
		}
	}
}

func without(ids, sorted []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		_, found := slices.BinarySearch(sorted, id)
		return found
	})
}
