package classic

import (
	"context"
	"errors"
	"net"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// smallMessage is the size up to which a request never waits for room.
	smallMessage = 16 << 10
	// How many of the largest requests may be in memory, from the addresses of proven minions and from all others.
	// One address may have one.
	roomForKnown     = 8
	roomForStrangers = 2
	signInsEach      = 4
)

// address is all that can be told of a peer before its request has been read. Limits are shared out by it.
type address struct {
	ip        string
	room      *semaphore.Weighted
	signingIn *semaphore.Weighted

	// The lock of addresses guards these.
	connections int
	minions     int // those whose last proven request came from here
	subscribers map[*subscriber]struct{}
}

type addresses struct {
	maxConnections, maxMessage int
	known, strangers           *semaphore.Weighted

	mu          sync.Mutex
	byIP        map[string]*address
	connections int
	subscribers int
}

func newAddresses(maxConnections, maxMessage int) *addresses {
	return &addresses{
		maxConnections: maxConnections, maxMessage: maxMessage, byIP: map[string]*address{},
		known: semaphore.NewWeighted(roomForKnown * int64(maxMessage)), strangers: semaphore.NewWeighted(roomForStrangers * int64(maxMessage)),
	}
}

// update changes an address, which is listed for as long as anything counts on it.
func (t *addresses) update(ip string, change func(*address)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.byIP[ip]
	if a == nil {
		a = &address{
			ip: ip, room: semaphore.NewWeighted(int64(t.maxMessage)), signingIn: semaphore.NewWeighted(signInsEach),
			subscribers: map[*subscriber]struct{}{},
		}
		t.byIP[ip] = a
	}
	if change(a); a.connections == 0 && a.minions == 0 {
		delete(t.byIP, ip)
	}
}

func ipOf(conn net.Conn) string {
	ip, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return ip
}

// admit counts a connection until [addresses.leave].
func (t *addresses) admit(ip string) (from *address, err error) {
	t.update(ip, func(a *address) {
		if t.connections >= t.maxConnections || a.connections >= max(t.maxConnections/4, 1) {
			err = errors.New("there are more than classic_max_connections, or a quarter of that from one address")
			return
		}
		t.connections++
		a.connections++
		from = a
	})
	return from, err
}

func (t *addresses) leave(from *address) {
	t.update(from.ip, func(a *address) {
		t.connections--
		a.connections--
	})
}

// move notes that a minion is at another address. Either may be "" for none.
func (t *addresses) move(from, to string) {
	if from != "" {
		t.update(from, func(a *address) { a.minions-- })
	}
	if to != "" {
		t.update(to, func(a *address) { a.minions++ })
	}
}

// reserve waits until there is room for a request.
func (t *addresses) reserve(ctx context.Context, from *address, size int64) (release func(), err error) {
	t.mu.Lock()
	pool := t.strangers
	if from.minions > 0 {
		pool = t.known
	}
	t.mu.Unlock()
	return acquireBoth(ctx, from.room, pool, size)
}

// acquireBoth takes a peer's own share first, so that its backlog does not stand in the common queue.
func acquireBoth(ctx context.Context, own, common *semaphore.Weighted, n int64) (release func(), err error) {
	if err := own.Acquire(ctx, n); err != nil {
		return nil, err
	}
	if err := common.Acquire(ctx, n); err != nil {
		own.Release(n)
		return nil, err
	}
	return func() {
		common.Release(n)
		own.Release(n)
	}, nil
}

func (t *addresses) setSubscribed(from *address, s *subscriber, on bool) {
	t.update(from.ip, func(a *address) {
		t.subscribers -= len(a.subscribers)
		if delete(a.subscribers, s); on {
			a.subscribers[s] = struct{}{}
		}
		t.subscribers += len(a.subscribers)
	})
}

func (t *addresses) subscribed(ip string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byIP[ip] != nil && len(t.byIP[ip].subscribers) > 0
}

func (t *addresses) subscriberCount() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.subscribers
}

// Audience is the subscribers that one publication goes to.
type Audience struct {
	roster      *roster
	subscribers []*subscriber
	ips         map[string]bool
	unexplained bool // some address has more subscribers than known minions
}

func (t *addresses) audience(r *roster) Audience {
	t.mu.Lock()
	defer t.mu.Unlock()
	to := Audience{roster: r, subscribers: make([]*subscriber, 0, t.subscribers), ips: make(map[string]bool, len(t.byIP))}
	for ip, a := range t.byIP {
		to.ips[ip] = len(a.subscribers) > 0
		to.unexplained = to.unexplained || len(a.subscribers) > a.minions
		for s := range a.subscribers {
			to.subscribers = append(to.subscribers, s)
		}
	}
	return to
}

// Empty reports that nobody at all is listening.
func (a Audience) Empty() bool { return len(a.subscribers) == 0 }

// MayInclude is false for a minion if every subscriber is accounted for by other minions, at other addresses.
func (a Audience) MayInclude(id string) bool {
	return a.unexplained || a.ips[a.roster.record(id).Address]
}
