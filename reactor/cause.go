package reactor

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"natron/bus"
	"natron/internal/value"
	"natron/reactor/rules"
)

// firingID is the same for a firing in every session that decides it.
type firingID struct {
	seq     uint64
	rule    string // a digest of its ID
	redrive uint64
}

func idOf(f *firing) firingID { return firingID{f.Own().Seq, digest(f.Rule), f.Redrive} }

// digest is short, since a cause travels with every job and return.
func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

// mark is what the key of a [bus.Cause] says: which attempt at which action of which firing.
type mark struct {
	firing  firingID
	action  string
	attempt int
	// lineage holds a digest of each file that has had a part in the chain.
	lineage []string
}

func markOf(cause bus.Cause) (m mark, ours bool) {
	words := strings.Split(cause.Key, "-")
	if len(words) < 4 {
		return m, false
	}
	redrive, err1 := strconv.ParseUint(words[1], 10, 64)
	attempt, err2 := strconv.Atoi(words[3])
	return mark{firingID{cause.Seq, words[0], redrive}, words[2], attempt, words[4:]}, err1 == nil && err2 == nil
}

// causeOf makes the cause of what a source, such as a file, does about an event. It reports whether the event
// itself descends from that source.
func causeOf(e rules.Event, m mark, source string) (cause bus.Cause, descends bool) {
	parent, _ := markOf(e.Cause)
	words := []string{m.firing.rule, strconv.FormatUint(m.firing.redrive, 10), m.action, strconv.Itoa(m.attempt)}
	words = append(words, parent.lineage...)
	if descends = slices.Contains(parent.lineage, source); !descends {
		words = append(words, source)
	}
	return bus.Cause{Seq: e.Seq, Root: cmp.Or(e.Cause.Root, e.Seq), Depth: e.Cause.Depth + 1, Key: strings.Join(words, "-")}, descends
}

// repeat counts one more of the same thing in a chain, and returns by how many that passes the limit.
func (s *session) repeat(root uint64, what ...string) int {
	count, _ := s.repeats.Get(fmt.Sprint(root, digest(what...)), 1, func() (*atomic.Int64, error) { return new(atomic.Int64), nil })
	return int(count.Add(1)) - s.MaxRepeats
}

// Report implements [rules.Sink].
func (s *session) Report(r rules.Report) { s.report(r, 0, nil) }

// report publishes a report once, however often its event is decided. It needs no lock. A fault in a file adds
// its place.
func (s *session) report(r rules.Report, redrive uint64, fault error) {
	source := digest(r.Kind, r.Rule)
	cause, descends := causeOf(r.About, mark{firing: firingID{r.About.Seq, digest(r.Rule), redrive}, action: "report"}, source)
	if descends && s.repeat(cause.Root, source) > 0 { // rules that fail on each other's reports
		return
	}
	if r.Kind == rules.ReportLoop {
		cause.Depth = 1 // or no rule could answer the report of a chain that is too long
	}
	name := rules.NameOf(r.Rule)
	data := value.NewDict("rule", name, "seq", r.About.Seq, "tag", r.About.Tag, "reason", r.Text)
	if placed, ok := errors.AsType[*value.SourceError](fault); ok {
		data.Set("file", strings.TrimSuffix(placed.File, " (as rendered)")).Set("line", placed.Line)
	}
	event := bus.Event{Tag: rules.ReportPrefix + r.Kind, Data: data, Cause: cause, ID: fmt.Sprint("reactor/", r.About.Seq, "/", redrive, "/", digest(source, r.Text))}
	s.Store.Enqueue(s.life, []bus.Event{event}, func(receipts []bus.Receipt, err error) {
		if err == nil && receipts[0].Duplicate || !s.logging.Allow() {
			return
		}
		// The lines of a rendered file, and what a job returned, may hold secrets.
		attributes := []any{"rule", name, "tag", fmt.Sprintf("%.200s", r.About.Tag), "seq", r.About.Seq}
		if r.Kind == rules.ReportDead {
			s.Log.Warn("A firing has failed; reactor.dead has the reason", attributes...)
		} else {
			s.Log.Error("The reactor reports: "+firstLine(r.Text), attributes...)
		}
	})
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
