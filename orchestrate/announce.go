package orchestrate

import (
	"context"
	"strconv"

	"natron/bus"
	"natron/internal/value"
	"natron/sls/compile"
)

// record adds news to the run's progress, once for each key, and returns its event.
func (r *run) record(key, kind string, data *value.Dict) (event bus.Event, fresh bool) {
	data.Set("jid", r.JID)
	if _, fresh = r.journal.first(toldNotes+key, value.NewList(kind, data)); fresh {
		r.progress.Apply(kind, data)
	}
	// The id keeps an event whose note a crash has lost from being stored twice.
	return bus.Event{Tag: tagOf(r.JID, kind), Data: data.Copy(), ID: r.JID + "/" + key, Cause: bus.Cause(r.Cause)}, fresh
}

// announce does not wait for the event to be stored: nothing but watchers depends on it.
func (r *run) announce(ctx context.Context, key, kind string, data *value.Dict) {
	r.telling.Lock()
	defer r.telling.Unlock()
	if event, fresh := r.record(key, kind, data); fresh {
		r.send(ctx, event)
	}
}

func (r *run) send(ctx context.Context, event bus.Event) {
	r.Store.Enqueue(ctx, []bus.Event{event}, func(_ []bus.Receipt, err error) {
		if err != nil && ctx.Err() == nil {
			r.Log.Warn("An orchestration's progress was not stored", "tag", event.Tag, "error", err)
		}
	})
}

func (r *run) announceStart(ctx context.Context, chunks []compile.Chunk) {
	steps := make([]*value.Dict, len(chunks))
	r.numbers = make(map[string]int, len(chunks))
	for i, c := range chunks {
		steps[i], r.numbers[c.Tag()] = value.NewDict("id", c.ID, "function", c.State()), i
	}
	r.announce(ctx, "start", kindStart, value.NewDict("sls", r.SLS, "user", r.User, "steps", steps))
}

func (r *run) announceStep(ctx context.Context, c *compile.Chunk, state State, comment string) {
	if number, listed := r.numbers[c.Tag()]; listed {
		r.announce(ctx, strconv.Itoa(number)+"/"+string(state), kindStep, value.NewDict("step", number, "id", c.ID, "state", state, "reason", comment))
	}
}

// announceState is called with the steering locked.
func (r *run) announceState(ctx context.Context, state State, reason string) {
	r.telling.Lock()
	same := r.progress.State == state && r.progress.Reason == reason
	r.telling.Unlock()
	kind := kindPaused
	if state == Running {
		kind = kindResumed
	}
	if !same {
		r.announce(ctx, r.Jobs.JIDs.Next(), kind, value.NewDict("state", state, "reason", reason))
	}
}

func (r *run) state() State {
	r.telling.Lock()
	defer r.telling.Unlock()
	return r.progress.State
}

// recall rebuilds what is held in memory from the journal.
func (r *run) recall() {
	for _, told := range r.journal.below(toldNotes).All() {
		if news := value.OneOrMany(told); len(news) == 2 {
			data, _ := news[1].(*value.Dict)
			r.progress.Apply(value.Str(news[0]), data)
		}
	}
	r.recallControl()
	r.closed = r.journal.get(outcomeNote) != nil
}
