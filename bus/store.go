package bus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// maxBody is the largest body that one message holds. A larger one goes to an object store.
	maxBody = 512 << 10
	// storeTimeout is how long the store may take to answer.
	storeTimeout    = time.Minute
	duplicateWindow = time.Hour
)

// StoreOptions say how much is kept, and where.
type StoreOptions struct {
	Node     string
	Replicas int
	MaxAge   time.Duration // 0 keeps events until MaxBytes is reached
	MaxBytes int64
	// Room fails if the disk cannot take so many more bytes. A write that fails on disk stops the store for good.
	Room func(bytes int) error
	// Stalled is called when the store has left a write unanswered, or has failed it.
	Stalled func()
}

// Store is the master's own access to what the bus keeps: the log, for writing too, and the buckets.
type Store struct {
	*Log
	StoreOptions
	blobs jetstream.ObjectStore
	queue commitQueue
}

// OpenStore creates the log, or brings its settings up to date. Nothing is written until [Store.Run] runs.
func OpenStore(ctx context.Context, conn *nats.Conn, options StoreOptions) (*Store, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(storeTimeout))
	if err != nil {
		return nil, err
	}
	s := &Store{Log: &Log{js}, StoreOptions: options, queue: commitQueue{wake: make(chan struct{}, 1)}}
	window := duplicateWindow
	if options.MaxAge > 0 {
		window = min(window, options.MaxAge)
	}
	_, err = js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: eventStream, Subjects: []string{allEvents}, Storage: jetstream.FileStorage, Replicas: options.Replicas,
		Discard: jetstream.DiscardOld, MaxAge: options.MaxAge, MaxBytes: options.MaxBytes / 2, Duplicates: window,
		AllowAtomicPublish: true, AllowDirect: true,
	})
	if err != nil {
		return nil, fmt.Errorf("opening the event log: %w", err)
	}
	s.blobs, err = s.openObjects(ctx, jetstream.ObjectStoreConfig{Bucket: blobBucket, TTL: options.MaxAge, MaxBytes: options.MaxBytes / 2})
	return s, err
}

// openObjects makes an object store that drops its oldest objects when full, where by default it would refuse new ones.
func (s *Store) openObjects(ctx context.Context, config jetstream.ObjectStoreConfig) (jetstream.ObjectStore, error) {
	config.Replicas = s.Replicas
	objects, err := s.js.CreateOrUpdateObjectStore(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("opening the store %s: %w", config.Bucket, err)
	}
	stream, err := s.js.Stream(ctx, "OBJ_"+config.Bucket)
	if err != nil {
		return nil, err
	}
	settings := stream.CachedInfo().Config
	settings.Discard = jetstream.DiscardOld
	_, err = s.js.UpdateStream(ctx, settings)
	return objects, err
}

func (s *Store) putObject(ctx context.Context, objects jetstream.ObjectStore, name string, body []byte) error {
	meta := jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: maxBody}}
	_, err := objects.Put(ctx, meta, bytes.NewReader(body))
	return err
}

// Forget removes, from before a sequence number, the events that [Log.ScanSiblings] would find and all below them.
func (s *Store) Forget(ctx context.Context, prefix, last string, before uint64) error {
	stream, err := s.js.Stream(ctx, eventStream)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subjectOf(prefix)+".*."+escape(last)), jetstream.WithPurgeSequence(before))
}

func isMissing(err error) bool {
	return errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrObjectNotFound)
}
