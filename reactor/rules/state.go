package rules

import (
	"container/list"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Counts is how a rule stands.
type Counts struct {
	Matched, Suppressed int
	// Open says that the breaker is.
	Open bool
}

// state is what one rule remembers. The exported fields are stored.
type state struct {
	Counts
	ID string
	// After is where the log ended when the rule was new.
	After      uint64
	Recent     []time.Time // firings, for the breaker
	Overflowed bool
	Windows    []*window // only while it is saved or loaded

	rule    *Rule
	windows map[string]*window
	uses    list.List // of the windows, the longest unused first
	weight  int
}

// Use changes the rules. One that keeps its ID keeps its windows; a new one sees only events after a number.
func (en *Engine) Use(set *Set, after uint64) {
	old := map[string]*state{}
	for _, s := range en.states {
		old[s.ID] = s
	}
	en.set, en.states, en.timers = set, make([]*state, len(set.Rules)), nil
	for i, rule := range set.Rules {
		s := old[rule.ID]
		if s == nil {
			s = &state{ID: rule.ID, After: after, windows: map[string]*window{}}
		}
		en.states[i], s.rule = s, rule
		s.Open = s.Open && rule.Breaker.Count > 0
		for _, w := range s.windows {
			w.timer = -1
			en.settle(w)
		}
	}
}

// Reset closes the breakers of the rules with a name, and clears their windows.
func (en *Engine) Reset(name string) {
	for _, s := range en.states {
		if s.rule.Name != name {
			continue
		}
		s.Open, s.Recent = false, nil
		for s.uses.Len() > 0 {
			en.clear(s.uses.Front().Value.(*window), Expired)
		}
	}
}

// Counts returns how the rule at a place in the set stands.
func (en *Engine) Counts(rule int) Counts { return en.states[rule].Counts }

// Save returns all that the engine remembers.
func (en *Engine) Save() ([]byte, error) {
	for _, s := range en.states {
		for use := s.uses.Front(); use != nil; use = use.Next() {
			s.Windows = append(s.Windows, use.Value.(*window))
		}
		defer func() { s.Windows = nil }()
	}
	return msgpack.Marshal(en.states)
}

// Load puts in place of what the engine remembers what [Engine.Save] gave, which may be nothing, and then does
// as [Engine.Use].
func (en *Engine) Load(saved []byte, set *Set, after uint64) error {
	var states []*state
	if len(saved) > 0 {
		if err := msgpack.Unmarshal(saved, &states); err != nil {
			return err
		}
	}
	for _, s := range states {
		s.windows = make(map[string]*window, len(s.Windows))
		for _, w := range s.Windows {
			s.adopt(w)
		}
		s.Windows = nil
	}
	en.states = states
	en.Use(set, after)
	return nil
}
