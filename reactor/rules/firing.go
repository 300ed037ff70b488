package rules

import (
	"slices"
	"time"

	"natron/bus"
	"natron/internal/value"
)

// maxKept is the size of the largest data that is kept with an event that waits. The rest is read from the log.
const maxKept = 2 << 10

// Event is an event that a window or a firing holds. It does not change.
type Event struct {
	Seq    uint64
	Tag    string
	Minion string    `msgpack:",omitempty"`
	Cause  bus.Cause `msgpack:",omitempty"`
	// Data is packed, or nil if it is only in the log.
	Data []byte `msgpack:",omitempty"`
	// Follower marks an event that ended a wait, as opposed to one with the rule's own tag.
	Follower bool `msgpack:",omitempty"`
}

// Light returns the event without data that is too large to keep for long.
func (e Event) Light() Event {
	if len(e.Data) > maxKept {
		e.Data = nil
	}
	return e
}

func (e Event) weight() int { return 150 + len(e.Tag) + len(e.Data) + len(e.Cause.Key) }

// Group is events that count as one.
type Group struct {
	Events []Event
	// At is when the log stored the last of them, or a timer fell due. Made is what max_age counts from.
	At, Made time.Time
}

// Own returns the last event with the rule's own tag. A rule fires at most once for each.
func (g Group) Own() Event {
	for _, e := range slices.Backward(g.Events) {
		if !e.Follower {
			return e
		}
	}
	return Event{}
}

// Light is [Event.Light] for each event.
func (g Group) Light() Group {
	if slices.ContainsFunc(g.Events, func(e Event) bool { return len(e.Data) > maxKept }) {
		g.Events = slices.Clone(g.Events)
		for i, e := range g.Events {
			g.Events[i] = e.Light()
		}
	}
	return g
}

// Firing is a rule's decision to react.
type Firing struct {
	Group
	Rule  string // its ID
	Files []string
	// Taken are the files of the earlier rules that the same event fired. A file runs once for an event.
	Taken []string `msgpack:",omitempty"`
}

// Verdict is what a rule made of an event.
type Verdict string

// The verdicts. An event that waits gets a second one when its wait ends.
const (
	Fired       Verdict = "fired"
	NotWhen     Verdict = "when"
	Broken      Verdict = "expression"
	OwnReport   Verdict = "own report"
	Waiting     Verdict = "waiting"
	Followed    Verdict = "followed"
	Counted     Verdict = "threshold"
	Debounced   Verdict = "debounce"
	Joined      Verdict = "joined"
	Expired     Verdict = "expired"
	Evicted     Verdict = "evicted"
	Throttled   Verdict = "throttle"
	BreakerOpen Verdict = "breaker"
)

// Explain puts the verdict in words.
func (v Verdict) Explain() string {
	switch v {
	case NotWhen:
		return "did not fire: `when` is false"
	case Broken:
		return "did not fire: an expression failed"
	case OwnReport:
		return "did not fire: this is a report about the rule itself"
	case Waiting:
		return "began to wait for what follows"
	case Followed:
		return "did not fire: the awaited event followed"
	case Counted:
		return "counted it towards the threshold"
	case Debounced:
		return "began to wait for quiet (debounce)"
	case Joined:
		return "took it together with another"
	case Expired:
		return "did not fire: the window ended"
	case Evicted:
		return "did not fire: the window was dropped for lack of room"
	case Throttled:
		return "did not fire: throttled"
	case BreakerOpen:
		return "did not fire: the breaker is open"
	}
	return string(v)
}

// Decision is a verdict on one event.
type Decision struct {
	Seq     uint64
	Rule    string // its ID
	Verdict Verdict
	// With is the other event that the verdict concerns, or 0.
	With uint64
}

// The reports, each the last segment of a tag under natron/reactor/.
const (
	ReportPrefix  = "natron/reactor/"
	ReportError   = "error"
	ReportDead    = "dead"
	ReportBreaker = "breaker"
	ReportLoop    = "loop"
)

// Report is something that an operator must hear of.
type Report struct {
	Kind string
	Rule string // its ID
	// About is the event, whose data is left out.
	About Event
	Text  string
}

// Sink is told what an engine decides, in order.
type Sink interface {
	Fire(*Firing)
	Decide(Decision)
	Report(Report)
}

// Vars gives an expression what it may know of an event. Grains is asked only if the expression reads them.
func Vars(e *bus.Event, grains func(minion string) *value.Dict) func(string) any {
	return func(name string) any {
		switch minion := e.From.Minion(); {
		case name == "tag":
			return e.Tag
		case name == "data":
			return e.Data
		case name == "grains" && minion == "":
			return (*value.Dict)(nil)
		case name == "grains":
			return grains(minion)
		case minion != "":
			return minion
		}
		return nil
	}
}
