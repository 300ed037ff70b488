package reactor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"natron/bus"
	"natron/internal/value"
	"natron/reactor/rules"
)

// An operator's orders go through the log. So they have a place among the events, are carried out again in a
// recovery, reach the master that holds the lease, and leave a record of who gave them.
const (
	orderReset   = rules.ReportPrefix + "reset"
	orderRedrive = rules.ReportPrefix + "redrive"
	// orderSender is a name that no other part of the master sends under.
	orderSender = "reactor"
)

func isOrder(tag string) bool { return tag == orderReset || tag == orderRedrive }

func (r *Reactor) order(ctx context.Context, tag string, data *value.Dict) error {
	if _, err := r.Store.Append(ctx, bus.Event{Tag: tag, Data: data, From: bus.Sender{Kind: bus.FromMaster, Name: orderSender}}); err != nil {
		return err
	}
	_, err := r.current(ctx)
	return err
}

func (s *session) obey(e bus.Event) {
	if !isOrder(e.Tag) || e.From != (bus.Sender{Kind: bus.FromMaster, Name: orderSender}) {
		return
	}
	s.touch()
	name := e.Data.Text("rule")
	if e.Tag == orderReset {
		s.engine.Reset(name)
		return
	}
	for _, letter := range s.lettersFor(uint64(e.Data.Int("seq")), name) {
		if a := s.accounts[letter.Rule]; a != nil {
			s.letters = slices.DeleteFunc(s.letters, func(other *firing) bool { return other == letter })
			again := &firing{Firing: letter.Firing, From: s.position, Redrive: e.Seq, Left: letter.Left}
			again.Files = a.rule.Files
			s.note(note{Seq: again.Own().Seq, Rule: again.Rule, Text: "redriven by " + e.Data.Text("user"), With: e.Seq})
			s.admit(again)
		}
	}
}

// lettersFor returns an event's dead letters, of one rule if name is set.
func (s *session) lettersFor(seq uint64, name string) []*firing {
	return slices.DeleteFunc(slices.Clone(s.letters), func(f *firing) bool {
		return f.Own().Seq != seq || name != "" && rules.NameOf(f.Rule) != name
	})
}

// Reset closes a rule's breaker and clears its windows.
func (r *Reactor) Reset(ctx context.Context, name, user string) error {
	if len(r.set.Load().Named(name)) == 0 {
		return fmt.Errorf("no rule is named '%s'; reactor.status lists them", name)
	}
	return r.order(ctx, orderReset, value.NewDict("rule", name, "user", user))
}

// Redrive runs an event's dead letters again, of one rule if name is set, and returns their rules' names.
func (r *Reactor) Redrive(ctx context.Context, seq uint64, name, user string) ([]string, error) {
	s, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	s.mu.Lock()
	for _, letter := range s.lettersFor(seq, name) {
		if names = append(names, rules.NameOf(letter.Rule)); s.accounts[letter.Rule] == nil {
			err = fmt.Errorf("the rule '%s' no longer exists", rules.NameOf(letter.Rule))
		}
	}
	s.mu.Unlock()
	if len(names) == 0 {
		err = fmt.Errorf("there is no dead letter for event %d; reactor.dead lists them", seq)
	}
	if err == nil {
		err = s.flush(ctx) // a recovery must have the letter before it meets the order
	}
	if err != nil {
		return nil, err
	}
	return names, r.order(ctx, orderRedrive, value.NewDict("rule", name, "seq", seq, "user", user))
}

// flush stores what a running session has not stored yet.
func (s *session) flush(ctx context.Context) error {
	s.saving.Lock() // waits for a save that is under way
	s.mu.Lock()
	dirty := s.dirty
	s.mu.Unlock()
	s.saving.Unlock()
	if !dirty || s.life == nil {
		return nil
	}
	return s.save(ctx)
}

// Status is how the rules of one name stand.
type Status struct {
	Name       string
	Matched    int    `value:"matched"`
	Suppressed int    `value:"suppressed"`
	Fired      int    `value:"fired"`
	Failed     int    `value:"failed"`
	Queued     int    `value:"queued"`
	Breaker    string `value:"breaker"`
}

// Status returns a line for each name, in the order of the rules.
func (r *Reactor) Status(ctx context.Context) ([]*Status, error) {
	s, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return statusOf(s.rules, s.engine, s.accounts), nil
}

func statusOf(set *rules.Set, engine *rules.Engine, accounts map[string]*account) []*Status {
	var lines []*Status
	byName := map[string]*Status{}
	for i, rule := range set.Rules {
		if byName[rule.Name] == nil {
			byName[rule.Name] = &Status{Name: rule.Name, Breaker: "closed"}
			lines = append(lines, byName[rule.Name])
		}
		line, counts := byName[rule.Name], engine.Counts(i)
		line.Matched += counts.Matched
		line.Suppressed += counts.Suppressed
		if counts.Open {
			line.Breaker = "open"
		}
		if a := accounts[rule.ID]; a != nil {
			line.Fired += a.Fired
			line.Failed += a.Failed
			line.Queued += len(a.queue)
		}
	}
	return lines
}

// ByName is the value that shows some lines.
func ByName(lines []*Status) *value.Dict {
	d := value.DictWithRoom(len(lines))
	for _, line := range lines {
		d.Set(line.Name, line)
	}
	return d
}

// Letter is a firing that failed.
type Letter struct {
	Seq    uint64 `value:"seq"`
	Rule   string `value:"rule"`
	Tag    string `value:"tag"`
	Reason string `value:"reason"`
	Time   string `value:"time"`
}

// Dead returns the dead letters, oldest first.
func (r *Reactor) Dead(ctx context.Context) ([]Letter, error) {
	s, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pruneLetters()
	letters := make([]Letter, len(s.letters))
	for i, f := range s.letters {
		letters[i] = Letter{f.Own().Seq, rules.NameOf(f.Rule), f.Own().Tag, f.Reason, f.Died.UTC().Format(time.RFC3339)}
	}
	return letters, nil
}
