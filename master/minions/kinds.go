package minions

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
)

// Kind is which program runs a minion's jobs.
type Kind string

// The kinds.
const (
	// Unheard is the kind of an id that has never connected. It may be classic: a Salt minion says nothing when its
	// master is replaced.
	Unheard Kind = ""
	Classic Kind = "classic"
	Native  Kind = "native"
)

type kindRecord struct {
	Kind Kind `arg:"kind"`
	// ClassicUntil is when a native minion took the place of a classic one, in Unix milliseconds.
	ClassicUntil int `arg:"classic_until,omitempty"`
}

// kinds survive a restart, and go with the key.
type kinds struct {
	bucket *bus.Bucket

	mu      sync.RWMutex
	byID    map[string]kindRecord
	unsaved map[string]bool
}

func (k *kinds) load(ctx context.Context, store *bus.Store) (err error) {
	k.byID, k.unsaved = map[string]kindRecord{}, map[string]bool{}
	if k.bucket, err = store.Bucket(ctx, "kinds", 0); err != nil {
		return err
	}
	return k.bucket.Each(ctx, "", func(id string, stored any) error {
		var record kindRecord
		fields, _ := stored.(*value.Dict)
		err := module.BindKnown(&record, fields)
		k.byID[id] = record
		return err
	})
}

func (k *kinds) get(id string) kindRecord {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.byID[id]
}

func (k *kinds) save(ctx context.Context, log *slog.Logger) {
	k.mu.Lock()
	unsaved := k.unsaved
	k.unsaved = map[string]bool{}
	k.mu.Unlock()
	for id := range unsaved {
		var err error
		if record := k.get(id); record.Kind == Unheard {
			err = k.bucket.Delete(ctx, id)
		} else {
			err = k.bucket.Put(ctx, id, record)
		}
		if err != nil {
			log.Error("A minion's kind could not be stored", "minion", id, "error", err)
			k.mu.Lock()
			k.unsaved[id] = true // for the next round
			k.mu.Unlock()
		}
	}
}

// Kind returns a minion's kind. If daemons of both kinds run with its id, the native one counts.
func (x *Index) Kind(id string) Kind {
	kind := x.kinds.get(id).Kind
	if kind == Classic {
		if _, connected := x.native.connection(id); connected {
			return Native
		}
	}
	return kind
}

// WasClassic reports whether a Salt minion may have run under the id at any time since then.
func (x *Index) WasClassic(id string, since time.Time) bool {
	record := x.kinds.get(id)
	return record.Kind == Classic || int64(record.ClassicUntil) >= since.UnixMilli()
}

// SignedInClassic notes a sign-in over the bridge. That proves nothing, and so does not turn a native minion back.
func (x *Index) SignedInClassic(id string) { x.setKind(id, Classic, false) }

// StartedClassic notes that a Salt minion's daemon has proved that it has started.
func (x *Index) StartedClassic(id string) { x.setKind(id, Classic, true) }

func (x *Index) setKind(id string, kind Kind, replace bool) {
	x.kinds.mu.Lock()
	defer x.kinds.mu.Unlock()
	old := x.kinds.byID[id].Kind
	switch {
	case old == kind || old != Unheard && !replace:
		return
	case kind == Unheard:
		delete(x.kinds.byID, id)
	case old == Classic:
		x.kinds.byID[id] = kindRecord{kind, int(time.Now().UnixMilli())}
	default:
		x.kinds.byID[id] = kindRecord{Kind: kind}
	}
	x.kinds.unsaved[id] = true
	x.wakeSaver()
}

func (x *Index) classicIDs() (ids []string) {
	x.kinds.mu.RLock()
	defer x.kinds.mu.RUnlock()
	for id, record := range x.kinds.byID {
		if record.Kind == Classic {
			ids = append(ids, id)
		}
	}
	return ids
}

// forgetKinds drops the kind of an id whose key is not accepted, or of all such if id is "".
func (x *Index) forgetKinds(id string) error {
	ids := []string{id}
	if id == "" {
		x.kinds.mu.RLock()
		ids = slices.Collect(maps.Keys(x.kinds.byID))
		x.kinds.mu.RUnlock()
	} else if x.kinds.get(id).Kind == Unheard {
		return nil
	}
	accepted, err := x.keys.Accepted()
	if err != nil {
		return err
	}
	for _, id := range without(ids, accepted) {
		x.setKind(id, Unheard, true)
	}
	return nil
}
