package server

import (
	"context"
	"slices"
	"sync"

	"natron/bus"
)

// Role is what a connection's identity entitles it to. An operation names the roles that may call it.
type Role int

// The roles.
const (
	// Daemon is the one connection of an accepted minion that takes jobs.
	Daemon Role = 1 << iota
	// Caller is any other connection with an accepted key, such as salt-call's.
	Caller
	// User is a local user who is no operator.
	User
	// Operator is root or the master's own user.
	Operator

	// Minion is either role of an accepted key.
	Minion = Daemon | Caller
)

// Peer is one authenticated connection.
type Peer struct {
	bus.Sender
	Role    Role
	Address string // a minion's IP address

	ctx      context.Context
	cut      context.CancelFunc
	number   uint64
	instance string
	account  *account
	calls    string
	inbox    string
	recheck  chan struct{} // its key may have changed
	spoke    chan struct{} // it has sent a frame
	uploads  chan struct{}

	mu   sync.Mutex
	open map[uint64]*call
}

// Context ends with the connection.
func (p *Peer) Context() context.Context { return p.ctx }

// peerTable lists connections from before their key is checked, so that no change of a key can slip between.
type peerTable struct {
	mu       sync.RWMutex
	count    uint64
	admitted map[uint64]*Peer
	byID     map[string][]*Peer
	daemons  map[string]*Peer
}

func (t *peerTable) init() {
	t.admitted, t.byID, t.daemons = map[uint64]*Peer{}, map[string][]*Peer{}, map[string]*Peer{}
}

// add lists a new connection until it is cut.
func (t *peerTable) add(ctx context.Context, from bus.Sender, role Role) *Peer {
	p := &Peer{
		Sender: from, Role: role,
		recheck: make(chan struct{}, 1), spoke: make(chan struct{}, 1), uploads: make(chan struct{}, uploadsEach),
	}
	p.ctx, p.cut = context.WithCancel(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.count++
	p.number = t.count
	if id := from.Minion(); id != "" {
		t.byID[id] = append(t.byID[id], p)
	}
	return p
}

func (t *peerTable) remove(p *Peer) {
	p.mu.Lock() // no call begins once this has returned
	p.cut()
	p.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.admitted, p.number)
	id := p.Minion()
	if t.daemons[id] == p {
		delete(t.daemons, id)
	}
	if t.byID[id] = slices.DeleteFunc(t.byID[id], func(other *Peer) bool { return other == p }); len(t.byID[id]) == 0 {
		delete(t.byID, id)
	}
}

// admit lets the peer's calls be served. For a daemon whose id is taken it returns the other daemon instead.
func (t *peerTable) admit(p *Peer) (other *Peer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if p.Role == Daemon {
		if other := t.daemons[p.Name]; other != nil && other.ctx.Err() == nil {
			return other
		}
		t.daemons[p.Name] = p
	}
	t.admitted[p.number] = p
	return nil
}

func (t *peerTable) find(number uint64) *Peer {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.admitted[number]
}

// othersConnected counts the daemons with another id.
func (t *peerTable) othersConnected(id string) int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.daemons[id] != nil {
		return len(t.daemons) - 1
	}
	return len(t.daemons)
}

// Recheck has the gate look at a minion's key again, or at all keys if id is "". It lets in a connection that
// was pending, and cuts off one whose key is no longer accepted.
func (s *Server) Recheck(id string) {
	s.peers.mu.RLock()
	defer s.peers.mu.RUnlock()
	for _, p := range s.peers.byID[id] {
		signal(p.recheck)
	}
	if id == "" {
		for _, peers := range s.peers.byID {
			for _, p := range peers {
				signal(p.recheck)
			}
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
