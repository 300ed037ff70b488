package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
)

const everyID = "__all__"

var errSoftKill = errors.New("it was stopped by state.soft_kill")

// pauses is the [host.Part] that holds, for each state run of this process, where it is to wait or stop.
type pauses struct {
	mu    sync.Mutex
	byJID map[string]*brake
}

// brake is the holds of one run, by state ID. Its lock is that of its pauses.
type brake struct {
	holds   map[string]hold
	changed chan struct{}
}

type hold struct {
	Seconds float64 `value:"duration,omitempty"`
	Kill    bool    `value:"kill,omitempty"`
}

// open lets the run be paused until done is called. A run inside another shares that one's holds.
func (p *pauses) open(jid string) (before func(context.Context, *compile.Chunk) error, done func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b, done := p.byJID[jid], func() {}
	if b == nil {
		if p.byJID == nil {
			p.byJID = map[string]*brake{}
		}
		b = &brake{holds: map[string]hold{}, changed: make(chan struct{})}
		p.byJID[jid], done = b, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.byJID, jid)
		}
	}
	return func(ctx context.Context, c *compile.Chunk) error { return p.await(ctx, b, c.ID) }, done
}

func (p *pauses) await(ctx context.Context, b *brake, id string) error {
	var since time.Time
	for {
		p.mu.Lock()
		h, held := b.holds[id]
		if !held {
			h, held = b.holds[everyID]
		}
		changed := b.changed
		p.mu.Unlock()
		if !held {
			return nil
		} else if h.Kill {
			return errSoftKill
		}
		var over <-chan time.Time
		if since = cmp.Or(since, time.Now()); h.Seconds > 0 {
			over = time.After(time.Duration(h.Seconds*float64(time.Second)) - time.Since(since))
		}
		select {
		case <-changed:
		case <-over:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

type holdArgs struct {
	JID string `arg:"jid,required" doc:"the state run's job"`
	ID  string `arg:"state_id" default:"__all__" doc:"before which ID; by default before each"`
}

type pauseArgs struct {
	holdArgs
	Duration time.Duration `arg:"duration" doc:"seconds after which it goes on by itself"`
}

func changeHolds(h *host.Host, jid string, change func(map[string]hold)) (any, error) {
	p := host.Part[pauses](h.Machine)
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.byJID[jid]
	if b == nil {
		return nil, fmt.Errorf("no state run of this minion's daemon has the jid %s", jid)
	}
	change(b.holds)
	close(b.changed)
	b.changed = make(chan struct{})
	return nil, nil
}

func pause(_ context.Context, h *host.Host, a pauseArgs) (any, error) {
	return changeHolds(h, a.JID, func(holds map[string]hold) { holds[a.ID] = hold{Seconds: a.Duration.Seconds()} })
}

func softKill(_ context.Context, h *host.Host, a holdArgs) (any, error) {
	return changeHolds(h, a.JID, func(holds map[string]hold) { holds[a.ID] = hold{Kill: true} })
}

func resume(_ context.Context, h *host.Host, a holdArgs) (any, error) {
	return changeHolds(h, a.JID, func(holds map[string]hold) {
		if delete(holds, a.ID); a.ID == everyID {
			clear(holds)
		}
	})
}

type getPausesArgs struct {
	JID string `arg:"jid" doc:"only this job's"`
}

func getPauses(_ context.Context, h *host.Host, a getPausesArgs) (any, error) {
	p := host.Part[pauses](h.Machine)
	p.mu.Lock()
	defer p.mu.Unlock()
	found := map[string]map[string]hold{}
	for jid, b := range p.byJID {
		if len(b.holds) > 0 && cmp.Or(a.JID, jid) == jid {
			found[jid] = b.holds
		}
	}
	return value.From(found), nil
}
