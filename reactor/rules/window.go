package rules

import (
	"container/heap"
	"container/list"
	"slices"
	"time"
)

// maxGathered is how many events one window holds. Past that it keeps the first, and the latest.
const maxGathered = 10_000

// window is what a rule remembers for one key.
type window struct {
	Key      string
	Waiting  []Group     `msgpack:",omitempty"` // for a follower
	Gathered []Group     `msgpack:",omitempty"` // for the threshold, or for quiet
	Passed   []time.Time `msgpack:",omitempty"` // the throttle

	state *state
	held  int // the weight of the groups
	// weight is what the window last added to its state's.
	weight int
	due    time.Time
	timer  int // its place in the heap, or -1
	use    *list.Element
}

// open returns a key's window, as the one most lately used. Call [Engine.settle] after changing it.
func (s *state) open(key string) *window {
	if w := s.windows[key]; w != nil {
		s.uses.MoveToBack(w.use)
		return w
	}
	return s.adopt(&window{Key: key})
}

func (s *state) adopt(w *window) *window {
	w.state, w.timer, w.use = s, -1, s.uses.PushBack(w)
	w.held = weigh(w.Waiting...) + weigh(w.Gathered...)
	s.windows[w.Key] = w
	return w
}

func weigh(groups ...Group) (weight int) {
	for _, g := range groups {
		for _, e := range g.Events {
			weight += e.weight()
		}
	}
	return weight
}

// keep adds a group to one of a window's lists.
func (en *Engine) keep(w *window, groups []Group, g Group, verdict Verdict) []Group {
	if len(groups) >= maxGathered {
		// The first stays, since a wait is timed from it.
		groups[0], groups[1] = groups[1], groups[0]
		en.drop(w.state, w.take(&groups, 1), Evicted, 0)
	}
	g = g.Light()
	w.held += weigh(g)
	en.sink.Decide(Decision{Seq: g.Own().Seq, Rule: w.state.ID, Verdict: verdict})
	return append(groups, g)
}

// take removes the first n groups of one of the window's lists.
func (w *window) take(groups *[]Group, n int) []Group {
	taken := slices.Clip((*groups)[:n])
	if *groups = (*groups)[n:]; len(*groups) == 0 {
		*groups = nil
	}
	w.held -= weigh(taken...)
	return taken
}

func (w *window) throttles(at time.Time) bool {
	throttle := w.state.rule.Throttle
	return throttle.Count > 0 && exceeds(w.Passed, at, throttle.Rate)
}

// deadlines says when each list next needs attention. Never is the zero time.
func (w *window) deadlines() (gathered, waiting, passed time.Time) {
	rule := w.state.rule
	if n := len(w.Gathered); n > 0 && rule.Debounce > 0 {
		gathered = w.Gathered[n-1].At.Add(rule.Debounce)
	} else if n > 0 {
		gathered = w.Gathered[0].At.Add(rule.Threshold.Within)
	}
	if len(w.Waiting) > 0 {
		waiting = w.Waiting[0].At
		if follower := rule.follower(); follower != nil { // a reload may have taken it away
			waiting = waiting.Add(follower.Within)
		}
	}
	if n := len(w.Passed); n > 0 && (rule.Throttle.Within > 0 || rule.Throttle.Count == 0) {
		passed = w.Passed[n-1].Add(rule.Throttle.Within)
	}
	return gathered, waiting, passed
}

// settle sets a changed window's timer and weight, and forgets one that is empty.
func (en *Engine) settle(w *window) {
	gathered, waiting, passed := w.deadlines()
	w.due = time.Time{}
	for _, due := range []time.Time{gathered, waiting, passed} {
		if !due.IsZero() && (w.due.IsZero() || due.Before(w.due)) {
			w.due = due
		}
	}
	switch {
	case w.timer >= 0 && w.due.IsZero():
		heap.Remove(&en.timers, w.timer)
	case w.timer >= 0:
		heap.Fix(&en.timers, w.timer)
	case !w.due.IsZero():
		heap.Push(&en.timers, w)
	}
	s := w.state
	s.weight -= w.weight
	if len(w.Waiting)+len(w.Gathered)+len(w.Passed) == 0 {
		delete(s.windows, w.Key)
		s.uses.Remove(w.use)
		return
	}
	w.weight = 250 + len(w.Key) + w.held + 24*len(w.Passed)
	s.weight += w.weight
}

// makeRoom drops the windows that a rule has not used for longest, while it holds too much.
func (en *Engine) makeRoom(s *state, latest Event) {
	for s.weight > en.memory && s.uses.Len() > 1 {
		if !s.Overflowed {
			s.Overflowed = true
			en.sink.Report(Report{ReportError, s.ID, latest, "the rule's windows have outgrown reactor_rule_memory; those unused for longest are dropped"})
		}
		en.clear(s.uses.Front().Value.(*window), Evicted)
	}
	s.Overflowed = s.Overflowed && s.weight > en.memory/2
}

func (en *Engine) clear(w *window, verdict Verdict) {
	en.drop(w.state, w.take(&w.Waiting, len(w.Waiting)), verdict, 0)
	en.drop(w.state, w.take(&w.Gathered, len(w.Gathered)), verdict, 0)
	w.Passed = nil
	en.settle(w)
}

// timers is a heap of windows. Its order depends on nothing but what they hold, so a restart does not change it.
type timers []*window

func (t timers) Len() int { return len(t) }

func (t timers) Less(i, j int) bool {
	a, b := t[i], t[j]
	if !a.due.Equal(b.due) {
		return a.due.Before(b.due)
	}
	if a.state != b.state {
		return a.state.ID < b.state.ID
	}
	return a.Key < b.Key
}

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].timer, t[j].timer = i, j
}

func (t *timers) Push(x any) {
	w := x.(*window)
	w.timer, *t = len(*t), append(*t, w)
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	w := (*t)[last]
	w.timer, (*t)[last], *t = -1, nil, (*t)[:last]
	return w
}
