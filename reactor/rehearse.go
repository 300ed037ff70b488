package reactor

import (
	"context"
	"time"

	"natron/bus"
	"natron/internal/value"
	"natron/reactor/rules"
)

// maxRehearsed is how many firings a rehearsal renders. It counts the rest.
const maxRehearsed = 1000

// Rehearsal asks what rules would do.
type Rehearsal struct {
	// Event is a made-up event, which meets the windows as they are now. If it is nil, the events since a time are
	// decided, with windows that begin empty.
	Event *bus.Event
	Since time.Time
	// Draft is a file whose rules take the place of the running ones.
	Draft string
}

// Rehearsed is what they would do.
type Rehearsed struct {
	Firings []RehearsedFiring `value:"firings"`
	// Omitted counts the firings past the first thousand.
	Omitted int `value:"omitted,omitempty"`
	// Rules has, by name, what each made of the made-up event, or its counts for the past.
	Rules  *value.Dict `value:"rules"`
	Errors []string    `value:"errors,omitempty"`
}

// RehearsedFiring is one firing, rendered.
type RehearsedFiring struct {
	Rule      string        `value:"rule"`
	Seq       uint64        `value:"seq,omitempty"`
	Tag       string        `value:"tag"`
	Time      string        `value:"time"`
	Reactions []*value.Dict `value:"reactions"`
	Errors    []string      `value:"errors,omitempty"`
}

// stage is the [rules.Sink] of a rehearsal.
type stage struct {
	Rehearsed
	madeUp   *bus.Event
	firings  []*rules.Firing
	accounts map[string]*account
}

func (st *stage) Fire(f *rules.Firing) {
	if st.madeUp != nil && f.Events[len(f.Events)-1].Seq != st.madeUp.Seq {
		return
	}
	if st.accounts[f.Rule] == nil {
		st.accounts[f.Rule] = &account{}
	}
	if st.accounts[f.Rule].Fired++; len(st.firings) == maxRehearsed {
		st.Omitted++
		return
	}
	f.Group = f.Light()
	st.firings = append(st.firings, f)
}

func (st *stage) Decide(d rules.Decision) {
	if st.madeUp != nil && d.Seq == st.madeUp.Seq {
		name, text := rules.NameOf(d.Rule), d.Verdict.Explain()
		if st.Rules.Has(name) {
			text = st.Rules.Text(name) + "; " + text
		}
		st.Rules.Set(name, text)
	}
}

func (st *stage) Report(r rules.Report) {
	if len(st.Errors) < maxRehearsed {
		st.Errors = append(st.Errors, rules.NameOf(r.Rule)+", on "+r.About.Tag+": "+r.Text)
	}
}

// Rehearse decides and renders as the reactor would. It starts no reaction and changes no window.
func (r *Reactor) Rehearse(ctx context.Context, asked Rehearsal) (*Rehearsed, error) {
	set, windows, err := r.setStage(ctx, asked)
	if err != nil {
		return nil, err
	}
	st := &stage{Rehearsed: Rehearsed{Rules: value.NewDict()}, madeUp: asked.Event, accounts: map[string]*account{}}
	engine := rules.NewEngine(st, r.Grains, r.Memory)
	if err := engine.Load(windows, set, 0); err != nil {
		return nil, err
	}
	if e := asked.Event; e != nil {
		e.Seq, e.Time, e.Made = 1<<62, time.Now(), time.Now()
		engine.Take(e)
		engine.Advance(e.Time.AddDate(100, 0, 0)) // as if nothing more came
	} else {
		err = r.Store.Scan(ctx, bus.Query{Since: asked.Since, Want: set.Wants}, func(e bus.Event) error {
			engine.Take(&e)
			return nil
		})
		engine.Advance(time.Now())
		st.Rules = ByName(statusOf(set, engine, st.accounts))
	}
	for _, f := range st.firings {
		st.Firings = append(st.Firings, r.rehearseFiring(ctx, f, asked.Event))
	}
	return &st.Rehearsed, err
}

func (r *Reactor) setStage(ctx context.Context, asked Rehearsal) (set *rules.Set, windows []byte, err error) {
	if asked.Draft != "" {
		src, err := readSource(asked.Draft)
		if err != nil {
			return nil, nil, err
		}
		set, err = src.parse()
		return set, nil, err
	}
	if asked.Event == nil {
		return r.set.Load(), nil, nil
	}
	s, err := r.current(ctx)
	if err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	windows, err = s.engine.Save()
	return s.rules, windows, err
}

func (r *Reactor) rehearseFiring(ctx context.Context, f *rules.Firing, madeUp *bus.Event) RehearsedFiring {
	shown := RehearsedFiring{Rule: rules.NameOf(f.Rule), Seq: f.Own().Seq, Tag: f.Own().Tag, Time: f.At.UTC().Format(time.RFC3339)}
	if madeUp != nil {
		shown.Seq = 0
		f.Events[len(f.Events)-1].Data, _ = value.Pack(madeUp.Data) // which is not in the log; it came packed
	}
	for a, err := range r.actionsOf(ctx, f) {
		if err != nil {
			shown.Errors = append(shown.Errors, err.Error())
		} else {
			shown.Reactions = append(shown.Reactions, value.NewDict("file", a.file, "id", a.id).Update(a.describe()))
		}
	}
	return shown
}
