package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"natron/reactor/rules"
)

// maxRenders is how many files of one rule are rendered at once.
const maxRenders = 64

var errRuleGone = errors.New("the rule was removed before the firing could start or end")

// ledger is the firings that have not ended, and those that failed. The session's lock guards it.
type ledger struct {
	accounts map[string]*account // by rule ID
	pending  map[*firing]struct{}
	admitted uint64
	letters  []*firing // oldest first
	// started is what earlier sessions stored for firings that this one may decide again.
	started map[firingID]map[string]attempt
}

// account is one rule's part of the ledger. The exported fields are stored.
type account struct {
	Fired, Failed int

	rule    *rules.Rule
	queue   []*firing
	flying  int
	renders chan struct{}
}

// firing is a [rules.Firing] on its way. The exported fields are stored.
type firing struct {
	rules.Firing
	// From is a place in the log before all that the firing starts.
	From    uint64
	Counted bool `msgpack:",omitempty"`
	// Redrive is the number of the order to run a dead letter again.
	Redrive uint64 `msgpack:",omitempty"`
	// Left lists, by action, the minions on which it has yet to succeed. An action that is done has none.
	Left map[string][]string `msgpack:",omitempty"`
	// Reason and Died are set in a dead letter.
	Reason string    `msgpack:",omitempty"`
	Died   time.Time `msgpack:",omitempty"`

	order uint64
}

// Fire implements [rules.Sink].
func (s *session) Fire(decided *rules.Firing) { s.admit(&firing{Firing: *decided, From: s.position}) }

func (s *session) admit(f *firing) {
	s.touch()
	a := s.accounts[f.Rule]
	switch {
	case a == nil:
		s.bury(f, errRuleGone)
		return
	case a.flying+len(a.queue) >= s.MaxQueue:
		s.bury(f, fmt.Errorf("the rule had %d unfinished firings already (reactor_max_queue)", s.MaxQueue))
		return
	}
	s.admitted++
	f.order, s.pending[f] = s.admitted, struct{}{}
	if f.Redrive != 0 || a.hasRoom() && len(a.queue) == 0 {
		s.launch(a, f)
	} else {
		f.Group = f.Light()
		a.queue = append(a.queue, f)
	}
}

func (a *account) hasRoom() bool { return a.rule.Concurrency == nil || a.flying < *a.rule.Concurrency }

func (s *session) launch(a *account, f *firing) {
	a.flying++
	id := idOf(f)
	fl := &flight{session: s, firing: f, account: a, rule: a.rule, own: f.Own(), id: id, earlier: s.started[id]}
	delete(s.started, id)
	s.lanes.add(fl.own.Minion, f.Rule, fl.begin)
}

func (s *session) launchQueued(a *account) {
	for len(a.queue) > 0 && a.hasRoom() {
		next := a.queue[0]
		a.queue[0], a.queue = nil, a.queue[1:]
		s.launch(a, next)
	}
}

// count notes that a firing has started.
func (s *session) count(a *account, f *firing) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !f.Counted && f.Redrive == 0 {
		f.Counted = true
		a.Fired++
		s.touch()
	}
}

// land ends a firing, unless the session is ending: the next one then takes it up.
func (s *session) land(a *account, f *firing, left map[string][]string, failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return
	}
	s.touch()
	delete(s.pending, f)
	a.flying--
	if failure != nil {
		f.Left = left
		s.bury(f, failure)
	}
	s.launchQueued(a)
}

// bury makes a firing a dead letter.
func (s *session) bury(f *firing, reason error) {
	if a := s.accounts[f.Rule]; a != nil && f.Redrive == 0 {
		a.Failed++
	}
	f.Group, f.Reason, f.Died = f.Light(), fmt.Sprintf("%.4000s", reason), time.Now()
	s.letters = append(s.letters, f)
	s.pruneLetters()
	s.note(note{Seq: f.Own().Seq, Rule: f.Rule, Text: "dead letter: " + firstLine(f.Reason)})
	s.report(rules.Report{Kind: rules.ReportDead, Rule: f.Rule, About: f.Own(), Text: f.Reason}, f.Redrive, nil)
}

func (s *session) pruneLetters() {
	for len(s.letters) > s.MaxDead || len(s.letters) > 0 && time.Since(s.letters[0].Died) > s.DeadTime {
		s.letters[0], s.letters = nil, s.letters[1:]
	}
}

// openAccounts follows a change of the rules.
func (s *session) openAccounts() {
	old := s.accounts
	s.accounts = make(map[string]*account, len(s.rules.Rules))
	for _, rule := range s.rules.Rules {
		a := cmp.Or(old[rule.ID], &account{})
		if a.renders == nil {
			a.renders = make(chan struct{}, maxRenders)
		}
		a.rule, s.accounts[rule.ID] = rule, a
		delete(old, rule.ID)
		s.launchQueued(a)
	}
	for _, a := range old {
		for _, f := range a.queue {
			delete(s.pending, f)
			s.bury(f, errRuleGone)
		}
		a.queue = nil
	}
}

func (l *ledger) pendingInOrder() []*firing {
	return slices.SortedFunc(maps.Keys(l.pending), func(a, b *firing) int { return cmp.Compare(a.order, b.order) })
}

// resume admits the firings that the last session left.
func (s *session) resume() {
	left := s.pendingInOrder()
	clear(s.pending)
	for _, a := range s.accounts {
		a.queue = nil
	}
	for _, f := range left {
		s.admit(f)
	}
}
