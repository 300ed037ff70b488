package rules

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/expression"
	"natron/internal/pattern"
	"natron/internal/value"
)

// User is who runner and wheel reactions run as. As in Salt, their own events start no reaction.
const User = "Reactor"

const maxKey = 200

// Engine holds the windows of a set of rules. It is for one goroutine at a time.
type Engine struct {
	set    *Set
	states []*state // one for each rule
	timers timers
	sink   Sink
	grains func(minion string) *value.Dict
	memory int

	matched []watch
}

// NewEngine makes an engine with no rules. Each rule may keep about memory bytes in its windows.
func NewEngine(sink Sink, grains func(minion string) *value.Dict, memory int) *Engine {
	return &Engine{set: &Set{}, sink: sink, grains: grains, memory: memory}
}

// occasion is one event on its way through the rules.
type occasion struct {
	*bus.Event
	vars   expression.Vars
	packed []byte
	taken  []string
}

func (o *occasion) held() Event {
	return Event{Seq: o.Seq, Tag: o.Tag, Minion: o.From.Minion(), Cause: o.Cause}
}

func (o *occasion) group(follower bool) Group {
	if o.packed == nil {
		o.packed, _ = value.Pack(o.Data) // on failure the data is read from the log
	}
	e := o.held()
	e.Data, e.Follower = o.packed, follower
	return Group{[]Event{e}, o.Time, o.Made}
}

// Take decides an event, after whatever fell due before it. Events must come in the order of the log.
func (en *Engine) Take(e *bus.Event) {
	en.Advance(e.Time)
	en.matched = en.set.match(e.Tag, en.matched[:0])
	if len(en.matched) == 0 || e.From.Kind == bus.FromMaster && e.Data.Get("user") == User {
		return
	}
	Complete(e)
	o := &occasion{Event: e, vars: Vars(e, en.grains)}
	for _, w := range en.matched {
		switch s := en.states[w.rule]; {
		case e.Seq <= s.After:
		case strings.HasPrefix(e.Tag, ReportPrefix) && e.Data.Get("rule") == s.rule.Name:
			en.sink.Decide(Decision{Seq: e.Seq, Rule: s.ID, Verdict: OwnReport})
		case w.follower:
			en.follow(s, o)
		default:
			en.admit(s, o)
		}
	}
}

// Complete adds to a minion's start event the act that tutorials test for.
func Complete(e *bus.Event) {
	if strings.HasSuffix(e.Tag, "/start") && pattern.Glob("salt/minion/*/start", e.Tag) && !e.Data.Has("act") {
		e.Data.Set("act", "start")
	}
}

func (en *Engine) admit(s *state, o *occasion) {
	rule := s.rule
	s.Matched++
	if rule.When.Expr != nil {
		if truth, err := rule.When.Test(o.vars); err != nil {
			s.Suppressed++
			en.broken(s, o, "when", err)
			return
		} else if !truth {
			s.Suppressed++
			en.sink.Decide(Decision{Seq: o.Seq, Rule: s.ID, Verdict: NotWhen})
			return
		}
	}
	if !rule.keepsWindows() {
		en.release(s, nil, o.group(false), o)
		return
	}
	key, err := keyOf(rule.Per, o)
	if err != nil {
		s.Suppressed++
		en.broken(s, o, "per", err)
		return
	}
	w := s.open(key)
	switch {
	case rule.follower() != nil:
		w.Waiting = en.keep(w, w.Waiting, o.group(false), Waiting)
	case rule.Threshold.Count > 0 || rule.Debounce > 0:
		en.gather(w, o.group(false))
	case w.throttles(o.Time): // spares a storm the packing of its data
		en.suppress(s, o.Seq, Throttled)
	default:
		en.release(s, w, o.group(false), o)
	}
	en.settle(w)
	en.makeRoom(s, o.held())
}

func (r *Rule) keepsWindows() bool {
	return r.follower() != nil || r.Threshold.Count > 0 || r.Debounce > 0 || r.Throttle.Count > 0
}

func keyOf(per Expr, o *occasion) (string, error) {
	if per.Expr == nil {
		return keyText(o.vars("minion")), nil
	}
	key, err := per.Eval(o.vars)
	return keyText(key), err
}

// keyText makes 7 and "7" one key, since a name is often a number in one event and text in the next.
func keyText(key any) string {
	text, isText := key.(string)
	switch {
	case key == nil:
		return "\x00"
	case !isText:
		text = fmt.Sprint(key)
	}
	if len(text) > maxKey {
		sum := sha256.Sum256([]byte(text))
		return string(sum[:])
	}
	return text
}

func (en *Engine) broken(s *state, o *occasion, key string, err error) {
	en.sink.Decide(Decision{Seq: o.Seq, Rule: s.ID, Verdict: Broken})
	en.sink.Report(Report{ReportError, s.ID, o.held(), key + ": " + err.Error()})
}

// follow ends the wait of the key that a follower names.
func (en *Engine) follow(s *state, o *occasion) {
	key, err := keyOf(cmp.Or(s.rule.follower().Per, s.rule.Per), o)
	if err != nil {
		en.broken(s, o, "the follower's per", err)
		return
	}
	w := s.windows[key]
	if w == nil || len(w.Waiting) == 0 {
		return
	}
	waiting := w.take(&w.Waiting, len(w.Waiting))
	if s.rule.FollowedBy != nil {
		en.gather(w, en.join(s, append(waiting, o.group(true))))
	} else {
		en.drop(s, waiting, Followed, o.Seq)
		en.sink.Decide(Decision{o.Seq, s.ID, Joined, waiting[len(waiting)-1].Own().Seq})
	}
	en.settle(w)
}

// gather is the step of threshold and debounce.
func (en *Engine) gather(w *window, g Group) {
	switch rule := w.state.rule; {
	case rule.Debounce > 0:
		w.Gathered = en.keep(w, w.Gathered, g, Debounced)
	case len(w.Gathered)+1 < rule.Threshold.Count:
		w.Gathered = en.keep(w, w.Gathered, g, Counted)
	default:
		en.release(w.state, w, en.join(w.state, append(w.take(&w.Gathered, len(w.Gathered)), g)), nil)
	}
}

// join makes one group of several, whose times are the last one's.
func (en *Engine) join(s *state, groups []Group) Group {
	joined := groups[len(groups)-1]
	joined.Events = nil
	for _, g := range groups {
		joined.Events = append(joined.Events, g.Events...)
	}
	slices.SortStableFunc(joined.Events, func(a, b Event) int { return cmp.Compare(a.Seq, b.Seq) })
	own := joined.Own().Seq
	for _, e := range joined.Events {
		if e.Seq != own {
			en.sink.Decide(Decision{e.Seq, s.ID, Joined, own})
		}
	}
	return joined
}

// release is the steps of throttle and breaker. If the group is just the event in hand, alone is that event.
func (en *Engine) release(s *state, w *window, g Group, alone *occasion) {
	rule, own := s.rule, g.Own()
	if rule.Throttle.Count > 0 {
		if w.throttles(g.At) {
			en.suppress(s, own.Seq, Throttled)
			return
		}
		w.Passed = remember(w.Passed, g.At, rule.Throttle.Rate)
	}
	if rule.Breaker.Count > 0 {
		if !s.Open && exceeds(s.Recent, g.At, rule.Breaker) {
			s.Open = true
			text := fmt.Sprintf("the rule fired %d times within %s, and is stopped until reactor.reset", rule.Breaker.Count, rule.Breaker.Within)
			en.sink.Report(Report{ReportBreaker, s.ID, own, text})
		}
		if s.Open {
			en.suppress(s, own.Seq, BreakerOpen)
			return
		}
		s.Recent = remember(s.Recent, g.At, rule.Breaker)
	}
	firing := &Firing{Group: g, Rule: s.ID, Files: rule.Files}
	if alone != nil {
		firing.Taken = slices.Clip(alone.taken)
		alone.taken = append(alone.taken, rule.Files...)
	}
	en.sink.Decide(Decision{Seq: own.Seq, Rule: s.ID, Verdict: Fired})
	en.sink.Fire(firing)
}

func (en *Engine) suppress(s *state, seq uint64, verdict Verdict) {
	s.Suppressed++
	en.sink.Decide(Decision{Seq: seq, Rule: s.ID, Verdict: verdict})
}

func (en *Engine) drop(s *state, groups []Group, verdict Verdict, with uint64) {
	for _, g := range groups {
		en.sink.Decide(Decision{g.Own().Seq, s.ID, verdict, with})
	}
}

// exceeds reports whether one more at a time would pass a rate. The times are those that [remember] has kept.
func exceeds(times []time.Time, at time.Time, rate expression.Rate) bool {
	return len(times) >= rate.Count && (rate.Within == 0 || at.Sub(times[len(times)-rate.Count]) < rate.Within)
}

func remember(times []time.Time, at time.Time, rate expression.Rate) []time.Time {
	for len(times) > 0 && (len(times) >= rate.Count || rate.Within > 0 && at.Sub(times[0]) >= rate.Within) {
		times = times[1:]
	}
	return append(times, at)
}

// Advance handles all that falls due up to a time. The log must hold no earlier event that was not taken.
func (en *Engine) Advance(now time.Time) {
	for len(en.timers) > 0 && !en.timers[0].due.After(now) {
		w := en.timers[0]
		en.expire(w, w.due)
		en.settle(w)
	}
}

// Due returns when [Engine.Advance] will next have work, if ever.
func (en *Engine) Due() (time.Time, bool) {
	if len(en.timers) == 0 {
		return time.Time{}, false
	}
	return en.timers[0].due, true
}

// expire does the first thing that is due in a window.
func (en *Engine) expire(w *window, now time.Time) {
	s, rule := w.state, w.state.rule
	fire := func(groups *[]Group) Group {
		g := en.join(s, w.take(groups, len(*groups)))
		g.At, g.Made = now, now
		return g
	}
	switch gathered, waiting, _ := w.deadlines(); {
	case gathered.Equal(now) && rule.Debounce > 0:
		en.release(s, w, fire(&w.Gathered), nil)
	case gathered.Equal(now):
		en.drop(s, w.take(&w.Gathered, 1), Expired, 0)
	case waiting.Equal(now) && rule.NotFollowedBy != nil:
		en.gather(w, fire(&w.Waiting))
	case waiting.Equal(now):
		en.drop(s, w.take(&w.Waiting, 1), Expired, 0)
	default:
		w.Passed = nil
	}
}
