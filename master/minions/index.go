// Package minions is what the master knows of its minions: their grains and pillar, and who is connected.
//
// Grains are stored, and survive a restart. Pillar is only ever held in memory, and is compiled again from the
// grains when a target needs it.
package minions

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/value"
	"natron/master/keys"
	"natron/minion/host"
)

type indexOptions struct {
	Cache       bool `arg:"minion_data_cache" default:"true" doc:"keep minions' grains on disk"`
	CacheEvents bool `arg:"minion_data_cache_events" default:"true" doc:"fire minion/refresh/ID when a pillar is compiled"`
	Preserve    bool `arg:"preserve_minion_cache" doc:"keep a minion's data when its key is deleted"`
}

// Index holds minions' data in memory. The dicts that it returns are shared, and must not be changed.
type Index struct {
	indexOptions
	// ClassicAddress, if set before the master serves, says whether a classic minion is connected, and from where.
	ClassicAddress func(id string) (string, bool)

	// Inherited lists the minions whose grains were taken from a Salt master's cache at this start.
	Inherited []string

	native presence
	kinds  kinds

	config *config.Config
	keys   *keys.Store
	pillar host.PillarSource
	store  *bus.Store
	bucket *bus.Bucket
	log    *slog.Logger

	mu       sync.RWMutex
	known    map[string]data
	unsaved  map[string]bool
	wake     chan struct{}
	onForget []func(ctx context.Context, id string) error
}

type data struct {
	grains *value.Dict
	pillar *value.Dict // nil until compiled
}

// Open loads the stored grains.
func Open(ctx context.Context, cfg *config.Config, store *bus.Store, keyStore *keys.Store, pillar host.PillarSource, log *slog.Logger) (x *Index, err error) {
	x = &Index{
		config: cfg, keys: keyStore, pillar: pillar, store: store, log: log,
		known: map[string]data{}, unsaved: map[string]bool{}, wake: make(chan struct{}, 1),
	}
	if err := cfg.Decode(&x.indexOptions); err != nil {
		return nil, err
	}
	if x.bucket, err = store.Bucket(ctx, "minions", 0); err != nil {
		return nil, err
	}
	err = x.bucket.Each(ctx, "", func(id string, stored any) error {
		grains, _ := stored.(*value.Dict)
		x.known[id] = data{grains: grains}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return x, cmp.Or(x.kinds.load(ctx, store), x.inheritGrains())
}

// Grains returns what a minion last claimed, or nil.
func (x *Index) Grains(id string) *value.Dict {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.known[id].grains
}

// SetGrains records a minion's grains. They reach the disk soon after; a minion sends them again when it reconnects.
func (x *Index) SetGrains(id string, grains *value.Dict) {
	grains = grains.Copy().Set("id", id)
	if value.Equal(x.Grains(id), grains) {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.known[id] = data{grains: grains}
	x.markUnsaved(id)
}

func (x *Index) markUnsaved(id string) {
	x.unsaved[id] = true
	x.wakeSaver()
}

func (x *Index) wakeSaver() {
	select {
	case x.wake <- struct{}{}:
	default:
	}
}

// Compile compiles pillar at a minion's own request, whose ID must be the proven one, and notes its data.
func (x *Index) Compile(ctx context.Context, req host.PillarRequest) (*value.Dict, error) {
	x.SetGrains(req.ID, req.Grains)
	pillar, err := x.pillar.Compile(ctx, req)
	if err != nil {
		return nil, err
	}
	if req.Override.Len() == 0 {
		x.setPillar(req.ID, pillar)
	}
	if x.Cache && x.CacheEvents {
		event := bus.Event{Tag: "minion/refresh/" + req.ID, Data: value.NewDict("Minion data cache refresh", req.ID)}
		x.store.Enqueue(ctx, []bus.Event{event}, func([]bus.Receipt, error) {}) // the pillar is good without it
	}
	return pillar, nil
}

func (x *Index) setPillar(id string, pillar *value.Dict) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if known, ok := x.known[id]; ok {
		x.known[id] = data{known.grains, pillar}
	}
}

// Pillar returns the pillar that a minion last got, or else compiles it. It is nil for a minion with no known grains.
func (x *Index) Pillar(ctx context.Context, id string) (*value.Dict, error) {
	x.mu.RLock()
	known := x.known[id]
	x.mu.RUnlock()
	if known.pillar != nil || known.grains == nil {
		return known.pillar, nil
	}
	pillar, err := x.pillar.Compile(ctx, host.PillarRequest{ID: id, Grains: known.grains})
	if err == nil {
		x.setPillar(id, pillar)
	}
	return pillar, err
}

// Clear drops a minion's pillar, and its grains too if asked.
func (x *Index) Clear(id string, grains bool) {
	x.setPillar(id, nil)
	x.mu.Lock()
	defer x.mu.Unlock()
	if _, known := x.known[id]; known && grains {
		delete(x.known, id)
		x.dropSaltsCache(id)
		x.markUnsaved(id)
	}
}

// OnForget adds to what happens when a minion's key is gone. Call it before the master serves.
func (x *Index) OnForget(forget func(ctx context.Context, id string) error) {
	x.onForget = append(x.onForget, forget)
}

// ForgetUnaccepted drops the data of a minion whose key is no longer accepted, or of all such if id is "".
func (x *Index) ForgetUnaccepted(ctx context.Context, id string) error {
	if err := x.forgetKinds(id); err != nil {
		return err
	}
	x.mu.RLock()
	var ids []string
	if _, known := x.known[id]; known {
		ids = []string{id}
	} else if id == "" {
		for id := range x.known {
			ids = append(ids, id)
		}
	}
	x.mu.RUnlock()
	if x.Preserve || len(ids) == 0 {
		return nil
	}
	accepted, err := x.keys.Accepted()
	for _, id := range ids {
		if _, found := slices.BinarySearch(accepted, id); found || err != nil {
			continue
		}
		if err := x.Forget(ctx, id); err != nil {
			return err
		}
	}
	return err
}

// Forget drops all that the master holds for a minion.
func (x *Index) Forget(ctx context.Context, id string) error {
	x.Clear(id, true)
	for _, forget := range x.onForget {
		if err := forget(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// Run stores changed grains until ctx ends.
func (x *Index) Run(ctx context.Context) error {
	for ended := false; !ended; {
		select {
		case <-ctx.Done():
			ended = true
		case <-x.wake:
		}
		x.kinds.save(context.WithoutCancel(ctx), x.log)
		x.mu.Lock()
		unsaved := x.unsaved
		x.unsaved = map[string]bool{}
		x.mu.Unlock()
		for id := range unsaved {
			if err := x.save(context.WithoutCancel(ctx), id); err != nil {
				x.log.Error("A minion's grains could not be stored", "minion", id, "error", err)
			}
		}
	}
	return nil
}

func (x *Index) save(ctx context.Context, id string) error {
	if grains := x.Grains(id); grains != nil && x.Cache {
		return x.bucket.Put(ctx, id, grains)
	}
	return x.bucket.Delete(ctx, id)
}
