package reactor

// Standing is how the reactor stands at one moment.
type Standing struct {
	// Position is the last event that it has decided, if it is Reading. It does not read while it has no rules.
	Position uint64
	Reading  bool
	Rules    []*Status
	Dead     int
}

// Standing does not wait for the reactor to catch up, as [Reactor.Status] does. It is empty on a master that does not lead.
func (r *Reactor) Standing() Standing {
	s := r.live.Load()
	if s == nil {
		return Standing{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return Standing{s.position, s.reading, statusOf(s.rules, s.engine, s.accounts), len(s.letters)}
}
