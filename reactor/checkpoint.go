package reactor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"natron/bus"
	"natron/internal/value"
	"natron/internal/work"
	"natron/reactor/rules"
)

const (
	checkpointKey = "checkpoint"
	// A checkpoint only shortens recovery, so it waits for more changes, and longer if it is costly to make.
	savePause = time.Second
	saveShare = 10
	// idlePause is how often the position is stored while events pass that change nothing.
	idlePause = time.Minute
	// maxWhole is how many unfinished firings are stored with their events' data. The others' is in the log.
	maxWhole    = 2000
	lastSaveMax = 5 * time.Second
)

// checkpoint is a session's whole state after the event at Position. It is one value, so it is never half written.
type checkpoint struct {
	Position uint64
	Rules    []string // their IDs
	Engine   []byte
	Accounts map[string]*account
	Pending  []*firing
	Letters  []*firing
}

// restore makes a session from the last checkpoint, and starts nothing.
func (r *Reactor) restore(ctx context.Context) (*session, error) {
	b, err := r.buckets()
	if err != nil {
		return nil, err
	}
	var c checkpoint
	stored, _, err := b.state.Get(ctx, checkpointKey)
	if packed, ok := stored.(value.Bytes); ok {
		err = msgpack.Unmarshal([]byte(packed), &c)
	}
	if err != nil && !errors.Is(err, bus.ErrNotFound) {
		return nil, fmt.Errorf("reading the reactor's state: %w", err)
	}
	s := r.newSession()
	s.rules, s.position, s.accounts, s.letters = r.set.Load(), c.Position, c.Accounts, c.Letters
	if s.reading = len(s.rules.Rules) > 0; len(c.Rules) == 0 {
		s.position = max(c.Position, r.opened)
	}
	if !slices.Equal(c.Rules, idsOf(s.rules)) {
		s.touch()
	}
	s.openAccounts()
	for i, f := range c.Pending {
		f.order, s.pending[f] = uint64(i), struct{}{}
		if a := s.accounts[f.Rule]; a != nil && !f.Counted {
			a.queue = append(a.queue, f)
		}
	}
	return s, s.engine.Load(c.Engine, s.rules, max(s.position, r.opened))
}

func idsOf(set *rules.Set) []string {
	ids := make([]string, len(set.Rules))
	for i, rule := range set.Rules {
		ids[i] = rule.ID
	}
	return ids
}

// touch notes that there is something to store.
func (s *session) touch() {
	if !s.dirty {
		s.dirty = true
		signal(s.changed)
	}
}

func (s *session) keepSaving() {
	idle := time.NewTicker(idlePause)
	defer idle.Stop()
	saved, _ := s.place()
	for failing := false; ; {
		select {
		case <-s.life.Done():
			return
		case <-s.changed:
		case <-idle.C:
			if position, _ := s.place(); position == saved {
				continue
			}
		}
		began := time.Now()
		saved, _ = s.place()
		err := s.save(s.life)
		if err != nil && !failing && s.life.Err() == nil {
			s.Log.Warn("The reactor's state could not be stored", "error", err)
		}
		failing = err != nil
		_ = work.Sleep(s.life, min(max(savePause, saveShare*time.Since(began)), idlePause))
	}
}

func (s *session) saveAtEnd() {
	if _, reading := s.place(); !reading || errors.Is(context.Cause(s.life), bus.ErrLeaseLost) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.life), lastSaveMax)
	defer cancel()
	_ = s.save(ctx) // the next session can do without it
}

// save stores the notes, and then the checkpoint: notes that are made twice do no harm.
func (s *session) save(ctx context.Context) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	b, err := s.buckets()
	if err != nil {
		return err
	}
	s.mu.Lock()
	packed, needed, err := s.pack()
	notes := s.notes
	s.dirty, s.notes = false, nil
	s.mu.Unlock()
	if err == nil {
		err = errors.Join(notes.store(ctx, b.notes), b.state.Put(ctx, checkpointKey, value.Bytes(packed)))
	}
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.touch()
		return err
	}
	s.recovery.Store(needed)
	return nil
}

// pack also returns the place in the log after which recovery from this checkpoint would read.
func (s *session) pack() (packed []byte, needed uint64, err error) {
	s.pruneLetters()
	c := checkpoint{Position: s.position, Rules: idsOf(s.rules), Accounts: s.accounts, Pending: s.pendingInOrder(), Letters: s.letters}
	needed = s.position
	for i, f := range c.Pending {
		light := *f
		if light.Group = f.Light(); i >= maxWhole && len(f.Events) == 1 {
			light.Events = slices.Clone(f.Events)
			light.Events[0].Data = nil
		}
		c.Pending[i], needed = &light, min(needed, f.From)
	}
	if c.Engine, err = s.engine.Save(); err != nil {
		return nil, 0, err
	}
	packed, err = msgpack.Marshal(&c)
	return packed, needed, err
}

// attempt is a job or a call that an earlier session stored.
type attempt struct {
	number  int
	opening bus.Event // without its data
	jid     string
}

// findStarted collects, from the log, what earlier sessions started for the firings that have not ended or that
// will be decided again.
func (s *session) findStarted(ctx context.Context) error {
	s.started = map[firingID]map[string]attempt{}
	if !s.reading {
		return nil
	}
	query, unfinished := bus.Query{After: s.position}, map[firingID]bool{}
	for f := range s.pending {
		query.After, unfinished[idOf(f)] = min(query.After, f.From), true
	}
	for _, family := range []string{"salt/job", "salt/run", "salt/wheel"} {
		err := s.Store.ScanSiblings(ctx, family, "new", query, func(e bus.Event) error {
			m, ours := markOf(e.Cause)
			if !ours || e.Seq <= s.position && !unfinished[m.firing] {
				return nil
			}
			if s.started[m.firing] == nil {
				s.started[m.firing] = map[string]attempt{}
			}
			// What a call starts in its turn has the call's own cause, and comes later.
			known, found := s.started[m.firing][m.action]
			if !found || m.attempt > known.number || m.attempt == known.number && e.Seq < known.opening.Seq {
				s.started[m.firing][m.action] = attempt{m.attempt, bus.Event{Tag: e.Tag, Seq: e.Seq, Time: e.Time}, e.Data.Text("jid")}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
