package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"natron/internal/value"
)

// ErrConflict says that a key was not at the revision that its writer expected.
var ErrConflict = errors.New("another writer came first")

// largeMark begins what is stored in place of a large value: no msgpack value does. The object's name follows.
const largeMark = 0xc1

// Bucket is a durable map from keys to values of any size. A key is any text, in segments divided by slashes.
// Each write is synced before it returns, and so costs a flush of the disk.
type Bucket struct {
	store *Store
	kv    jetstream.KeyValue
	large func() (jetstream.ObjectStore, error)
}

// Bucket opens a bucket, whose keys expire ttl after their last write unless that is 0.
func (s *Store) Bucket(ctx context.Context, name string, ttl time.Duration) (*Bucket, error) {
	kv, err := s.js.CreateOrUpdateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name, TTL: ttl, Replicas: s.Replicas})
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", name, err)
	}
	var mu sync.Mutex
	var objects jetstream.ObjectStore
	return &Bucket{s, kv, func() (_ jetstream.ObjectStore, err error) {
		mu.Lock()
		defer mu.Unlock()
		if objects == nil {
			objects, err = s.openObjects(context.WithoutCancel(ctx), jetstream.ObjectStoreConfig{Bucket: name + "-large", TTL: ttl})
		}
		return objects, err
	}}, nil
}

// Get returns a key's value and revision, or [ErrNotFound].
func (b *Bucket) Get(ctx context.Context, key string) (any, uint64, error) {
	entry, err := b.kv.Get(ctx, escapePath(key))
	if isMissing(err) {
		return nil, 0, fmt.Errorf("%s: %w", key, ErrNotFound)
	}
	if err != nil {
		return nil, 0, err
	}
	v, err := b.decode(ctx, entry.Value())
	return v, entry.Revision(), err
}

// Put stores what [Encode] makes of v.
func (b *Bucket) Put(ctx context.Context, key string, v any) error {
	_, err := b.write(ctx, key, v, func(key string, body []byte) (uint64, error) { return b.kv.Put(ctx, key, body) })
	return err
}

// Swap is [Bucket.Put] if the key is at revision, or absent for revision 0, and otherwise fails with [ErrConflict].
// It returns the new revision.
func (b *Bucket) Swap(ctx context.Context, key string, v any, revision uint64) (uint64, error) {
	return b.write(ctx, key, v, func(key string, body []byte) (uint64, error) {
		if revision == 0 {
			return b.kv.Create(ctx, key, body)
		}
		return b.kv.Update(ctx, key, body, revision)
	})
}

func (b *Bucket) write(ctx context.Context, key string, v any, put func(string, []byte) (uint64, error)) (uint64, error) {
	body, err := Encode(v)
	if err == nil {
		err = b.store.Room(len(body))
	}
	if err == nil && len(body) > maxBody {
		body, err = b.putLarge(ctx, body)
	}
	if err != nil {
		return 0, err
	}
	old := b.stored(ctx, key)
	revision, err := put(escapePath(key), body)
	if errors.Is(err, jetstream.ErrKeyExists) {
		return 0, errors.Join(ErrConflict, b.dropLarge(ctx, body))
	}
	if err != nil {
		if ctx.Err() == nil {
			b.store.Stalled()
		}
		return 0, err
	}
	return revision, b.dropLarge(ctx, old)
}

// stored is only for finding a large value to drop, so a failure leaks an object and nothing worse.
func (b *Bucket) stored(ctx context.Context, key string) []byte {
	if entry, err := b.kv.Get(ctx, escapePath(key)); err == nil {
		return entry.Value()
	}
	return nil
}

// Delete removes a key and all keys below it. It leaves no marker behind, and a missing key is no error.
func (b *Bucket) Delete(ctx context.Context, key string) error {
	stream, err := b.store.js.Stream(ctx, "KV_"+b.kv.Bucket())
	if err != nil {
		return err
	}
	for _, filter := range []string{escapePath(key) + ".>", escapePath(key)} {
		found := false
		err := b.each(ctx, filter, func(entry jetstream.KeyValueEntry) error {
			found = true
			return b.dropLarge(ctx, entry.Value())
		})
		if err == nil && found {
			err = stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+b.kv.Bucket()+"."+filter))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Each passes every key below dir, or every key if that is "", to handle, in the order in which they were written.
func (b *Bucket) Each(ctx context.Context, dir string, handle func(key string, v any) error) error {
	filter := ">"
	if dir != "" {
		filter = escapePath(dir) + ".>"
	}
	return ignoreStop(b.each(ctx, filter, func(entry jetstream.KeyValueEntry) error {
		v, err := b.decode(ctx, entry.Value())
		if err != nil {
			return err
		}
		return handle(unescapePath(entry.Key()), v)
	}))
}

func (b *Bucket) each(ctx context.Context, filter string, handle func(jetstream.KeyValueEntry) error) error {
	watcher, err := b.kv.Watch(ctx, filter, jetstream.IgnoreDeletes())
	if err != nil {
		return err
	}
	defer func() {
		_ = watcher.Stop()
		for range watcher.Updates() { // lets its goroutine end
		}
	}()
	for entry := range watcher.Updates() {
		if entry == nil {
			return nil
		}
		if err := handle(entry); err != nil {
			return err
		}
	}
	return errors.Join(ErrStopped, context.Cause(ctx))
}

func largeName(stored []byte) string {
	if len(stored) == 0 || stored[0] != largeMark {
		return ""
	}
	return string(stored[1:])
}

func (b *Bucket) putLarge(ctx context.Context, body []byte) ([]byte, error) {
	objects, err := b.large()
	if err != nil {
		return nil, err
	}
	name := rand.Text()
	return append([]byte{largeMark}, name...), b.store.putObject(ctx, objects, name, body)
}

func (b *Bucket) dropLarge(ctx context.Context, stored []byte) error {
	if largeName(stored) == "" {
		return nil
	}
	objects, err := b.large()
	if err == nil {
		err = objects.Delete(ctx, largeName(stored))
	}
	if isMissing(err) {
		return nil
	}
	return err
}

func (b *Bucket) decode(ctx context.Context, stored []byte) (any, error) {
	if name := largeName(stored); name != "" {
		objects, err := b.large()
		if err != nil {
			return nil, err
		}
		if stored, err = objects.GetBytes(ctx, name); err != nil {
			return nil, err
		}
	}
	return value.Unpack(stored)
}
