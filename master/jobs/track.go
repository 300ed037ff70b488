package jobs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"natron/bus"
)

const (
	missedBeats = 3
	// ackGrace lets the acknowledgement of an offer that was taken at the last moment arrive.
	ackGrace = 500 * time.Millisecond
)

// activate begins to offer a stored job.
func (s *Service) activate(j *Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(j.heard) == 0 {
		return
	}
	s.active[j.JID] = j
	if j.offer.Reaction { // in a storm it may have waited long for the disk
		j.deadline = latest(j.deadline, time.Now().Add(j.timeout))
	}
	j.timer = time.AfterFunc(time.Until(j.deadline), func() { s.review(j) })
	s.activateClassic(j)
	for _, id := range j.IDs {
		if heard, open := j.heard[id]; open && heard.IsZero() {
			if s.offered[id] == nil {
				s.offered[id] = map[*Job]struct{}{}
			}
			s.offered[id][j] = struct{}{}
			s.offerTo(j, id)
		}
	}
}

// Ready offers a minion that has just connected the jobs that wait for it. A live connection loses no offer,
// so this is the only time that one is repeated.
func (s *Service) Ready(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range slices.SortedFunc(maps.Keys(s.offered[id]), func(a, b *Job) int { return cmp.Compare(a.Seq, b.Seq) }) {
		s.offerTo(j, id)
	}
}

// Offer gives a minion the whole of an offer that still stands, which counts as its acknowledgement.
func (s *Service) Offer(jid, id string) (bus.Offer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.active[jid]; j != nil && s.confirm(j, id) {
		return j.offer, nil
	}
	return bus.Offer{}, fmt.Errorf("an offer of job %.30s: %w", jid, bus.ErrNotFound)
}

// Beat notes that a minion has taken these jobs and has yet to return them.
func (s *Service) Beat(id string, jids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, jid := range jids {
		if j := s.active[jid]; j != nil {
			s.confirm(j, id)
		}
	}
}

func (s *Service) confirm(j *Job, id string) bool {
	_, open := j.heard[id]
	if open {
		s.noteTaking(j, id)
		j.heard[id] = time.Now()
		delete(j.classic, id)
		s.withdraw(j, id)
	}
	return open
}

// noteTaking is for a sign that a minion has a job.
func (s *Service) noteTaking(j *Job, id string) {
	if _, offered := s.offered[id][j]; offered {
		s.taking[id] = time.Now()
	}
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (s *Service) withdraw(j *Job, id string) {
	if delete(s.offered[id], j); len(s.offered[id]) == 0 {
		delete(s.offered, id)
		delete(s.taking, id)
	}
}

// Returned implements server.Jobs.
func (s *Service) Returned(event bus.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.active[event.Data.Text("jid")]; j != nil {
		s.noteTaking(j, event.Data.Text("id"))
		s.end(j, EndingOf(event))
	}
}

func (s *Service) end(j *Job, ending Ending) {
	if _, open := j.heard[ending.Minion]; !open {
		return
	}
	delete(j.heard, ending.Minion)
	delete(j.classic, ending.Minion)
	s.withdraw(j, ending.Minion)
	j.endings = append(j.endings, ending)
	if len(j.heard) == 0 {
		delete(s.active, j.JID)
		if j.timer != nil {
			j.timer.Stop()
		}
	}
	select {
	case j.changed <- struct{}{}:
	default:
	}
}

// review ends the minions whose time is up, and sets the timer for the next that may be.
func (s *Service) review(j *Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := missedBeats * s.Heartbeat
	for _, id := range j.IDs {
		heard, open := j.heard[id]
		if !open {
			continue
		}
		due, fate := s.due(j, id, heard)
		if left := time.Until(due); left > 0 {
			next = min(next, left)
		} else {
			s.end(j, Ending{Minion: id, Fate: fate, Retcode: 1})
		}
	}
	if len(j.heard) > 0 {
		j.timer.Reset(max(min(next, s.probe(j)), s.Heartbeat/100))
	}
}

// due says when a minion that stays silent is given up, and as what.
func (s *Service) due(j *Job, id string, heard time.Time) (time.Time, Fate) {
	if target := j.classic[id]; target != nil {
		return j.dueClassic(target, heard)
	}
	_, connected := s.minions.Connection(id)
	deadline := j.deadline
	if j.offer.Reaction { // it waits its turn while the minion is still taking the offers before it
		deadline = latest(deadline, s.taking[id].Add(j.timeout))
	}
	switch {
	case !heard.IsZero():
		return heard.Add(missedBeats * s.Heartbeat), LostContact
	case j.offer.Resumed:
		// It may have taken the job from the master's earlier life.
		return deadline.Add(ackGrace), LostContact
	case connected:
		return deadline.Add(ackGrace), NeverReceived
	}
	return deadline, NeverReceived
}
