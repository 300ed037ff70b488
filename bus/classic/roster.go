package classic

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"natron/bus"
	"natron/bus/classic/crypt"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
)

const (
	saveInterval = 2 * time.Second
	rosterKey    = "roster"
	// settleTime is the least between two changes of the fleet key. A minion that signs in to open one job, and is
	// given the key of the next, loses the first.
	settleTime = 5 * time.Second
)

// record is what lasts of a minion that has been given the fleet key.
type record struct {
	ID      string `arg:"id"`
	Digest  string `arg:"key"`     // of the public key that it was wrapped for
	Address string `arg:"address"` // of its last proven request
	// Modern says that it has spoken protocol 3, so that nobody may speak protocol 2 in its name.
	Modern bool `arg:"modern"`
}

// storedRoster is one value, so that a thousand sign-ins share a flush of the disk. A crash loses at most changes
// that are noticed and made again.
type storedRoster struct {
	Secret   string   `arg:"secret"` // that session keys are derived from
	FleetKey string   `arg:"fleet_key"`
	Made     int      `arg:"made"`    // when the fleet key was, in Unix seconds
	Stale    bool     `arg:"stale"`   // a holder of the fleet key is no longer accepted
	Minions  []record `arg:"minions"` // only on its way to or from the disk
}

// fleetKey is what jobs are sealed with, and the master's signature of it.
type fleetKey struct {
	*crypt.Key
	signature func() []byte
}

// roster is the classic minions and their keys.
type roster struct {
	bridge *Bridge
	bucket *bus.Bucket

	saving sync.Mutex
	saved  int // the value of changes that is on disk

	mu sync.RWMutex
	storedRoster
	records  map[string]record
	fleetKey fleetKey
	rotated  time.Time
	changes  int
	accepted map[string]*minion // a cache
	rechecks int
}

func openRoster(ctx context.Context, store *bus.Store, b *Bridge) (r *roster, err error) {
	r = &roster{bridge: b, records: map[string]record{}, accepted: map[string]*minion{}}
	if r.bucket, err = store.Bucket(ctx, "classic", 0); err != nil {
		return nil, err
	}
	stored, _, err := r.bucket.Get(ctx, rosterKey)
	if errors.Is(err, bus.ErrNotFound) {
		r.Secret, r.Made = rand.Text()+rand.Text(), int(time.Now().Unix())
		r.use(crypt.NewKey())
		return r, nil
	}
	if err == nil {
		err = r.load(stored)
	}
	if err != nil {
		return nil, fmt.Errorf("the stored keys of classic minions: %w", err)
	}
	return r, nil
}

func (r *roster) load(stored any) error {
	fields, _ := stored.(*value.Dict)
	if err := module.BindKnown(&r.storedRoster, fields); err != nil {
		return err
	}
	for _, record := range r.Minions {
		r.records[record.ID] = record
		r.bridge.addresses.move("", record.Address)
	}
	r.Minions = nil
	key, err := crypt.ParseKey(r.FleetKey)
	if err == nil {
		r.use(key)
	}
	return err
}

func (r *roster) use(key *crypt.Key) {
	r.FleetKey = key.Text
	r.fleetKey = fleetKey{key, sync.OnceValue(func() []byte {
		digest := sha256.Sum256([]byte(key.Text))
		return crypt.SignX931(r.bridge.identity.key, hex.EncodeToString(digest[:]))
	})}
}

// save returns once every change so far is on disk. A full disk must not keep minions out, so it only logs.
func (r *roster) save(ctx context.Context) {
	r.mu.RLock()
	wanted := r.changes
	r.mu.RUnlock()
	r.saving.Lock()
	defer r.saving.Unlock()
	if r.saved >= wanted {
		return
	}
	r.mu.RLock()
	snapshot, changes := r.storedRoster, r.changes
	snapshot.Minions = slices.Collect(maps.Values(r.records))
	r.mu.RUnlock()
	if err := r.bucket.Put(context.WithoutCancel(ctx), rosterKey, snapshot); err == nil {
		r.saved = changes
	} else if r.bridge.warnings.Allow() {
		r.bridge.log.Error("The keys of classic minions could not be stored", "error", err)
	}
}

func (r *roster) record(id string) record {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.records[id]
}

func (r *roster) currentKey() fleetKey {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.fleetKey
}

// enrol lists a minion as a holder of the fleet key, and reports whether that is news.
func (r *roster) enrol(m *minion) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.records[m.id].Digest == m.digest {
		return false
	}
	r.drop(m.id)
	r.records[m.id] = record{ID: m.id, Digest: m.digest}
	r.changes++
	return true
}

// heard notes a request that proved its sender.
func (r *roster) heard(m *minion, ip string, modern bool) {
	if old := r.record(m.id); old.Address == ip && (old.Modern || !modern) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.records[m.id]; old.Digest == m.digest {
		r.records[m.id] = record{m.id, m.digest, ip, old.Modern || modern}
		r.bridge.addresses.move(old.Address, ip)
		r.changes++
	}
}

func (r *roster) drop(id string) {
	if old, found := r.records[id]; found {
		delete(r.records, id)
		r.bridge.addresses.move(old.Address, "")
		r.Stale = r.Stale || r.bridge.Rotate
		r.changes++
	}
}

// lookup returns nil for an id with no accepted key.
func (r *roster) lookup(id string) (*minion, error) {
	r.mu.RLock()
	m, rechecks := r.accepted[id], r.rechecks
	r.mu.RUnlock()
	if m != nil {
		return m, nil
	}
	key, err := r.bridge.fleet.AcceptedKey(id)
	if key == nil || err != nil {
		return nil, err
	}
	m = newMinion(id, key)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rechecks == rechecks { // otherwise what was read may be out of date already
		r.accepted[id] = m
	}
	return m, nil
}

// recheck reads a key again, or all if id is "", and drops the records of those that are gone or replaced.
func (r *roster) recheck(id string) {
	r.mu.Lock()
	r.rechecks++
	ids := []string{id}
	if delete(r.accepted, id); id == "" {
		clear(r.accepted)
		ids = slices.Collect(maps.Keys(r.records))
	}
	r.mu.Unlock()
	for _, id := range ids {
		held := r.record(id).Digest
		if held == "" {
			continue
		}
		// A key that cannot be read is not accepted. At worst that costs each minion a sign-in.
		if m, _ := r.lookup(id); m == nil || m.digest != held {
			r.mu.Lock()
			if r.records[id].Digest == held {
				r.drop(id)
			}
			r.mu.Unlock()
		}
	}
}

// freshKey returns the fleet key, which it first changes if that is due. Waiting until the key is needed lets any
// number of deletions cost one change.
func (r *roster) freshKey(ctx context.Context) (*crypt.Key, error) {
	for {
		key, wait := r.rotateIfDue()
		if key != nil {
			return key, nil
		}
		if err := work.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
}

func (r *roster) rotateIfDue() (key *crypt.Key, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Stale || r.bridge.KeyLife > 0 && time.Since(time.Unix(int64(r.Made), 0)) > r.bridge.KeyLife {
		if wait := time.Until(r.rotated.Add(settleTime)); wait > 0 {
			return nil, wait
		}
		r.use(crypt.NewKey())
		r.Stale, r.Made, r.rotated = false, int(time.Now().Unix()), time.Now()
		r.changes++
	}
	return r.fleetKey.Key, 0
}
