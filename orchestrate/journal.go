package orchestrate

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
)

// Checkpoint is what the master logs, at the debug level, after each write of an orchestration's own.
const Checkpoint = "An orchestration stored a checkpoint"

// shelf is the bucket that runs are kept in.
type shelf struct {
	*bus.Bucket
	log *slog.Logger
}

func (s shelf) put(ctx context.Context, key string, v any) error {
	err := s.Put(ctx, key, v)
	if err == nil {
		s.log.Debug(Checkpoint, "key", key)
	}
	return err
}

// journal holds every decision and observation of one run, by key. A note costs nothing until [journal.sync], which
// stores all notes so far as one page, so what survives a crash is always a beginning of what was noted. Whatever
// acts on the world syncs first.
type journal struct {
	shelf shelf
	dir   string

	writing chan struct{} // held while a page is written; guards pages
	pages   int

	mu      sync.Mutex
	notes   *value.Dict
	pending []any // pairs of a key and its value
}

func newJournal(shelf shelf, jid string) *journal {
	return &journal{shelf: shelf, dir: journalsDir + "/" + jid, writing: make(chan struct{}, 1), notes: value.NewDict()}
}

func (j *journal) load(ctx context.Context) error {
	return j.shelf.Each(ctx, j.dir, func(_ string, page any) error {
		for pair := range slices.Chunk(value.OneOrMany(page), 2) {
			j.notes.Put(pair[0], pair[len(pair)-1])
		}
		j.pages++
		return nil
	})
}

// get returns a note, or nil.
func (j *journal) get(key string) any {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.notes.Get(key)
}

// read binds a note to a struct, and reports whether there is one.
func (j *journal) read(key string, target any) bool {
	fields, ok := j.get(key).(*value.Dict)
	return ok && module.BindKnown(target, fields) == nil
}

// below returns the notes whose keys have a prefix, without it, in the order in which they were first made.
func (j *journal) below(prefix string) *value.Dict {
	j.mu.Lock()
	defer j.mu.Unlock()
	found := value.NewDict()
	for key, v := range j.notes.All() {
		if rest, ok := strings.CutPrefix(key, prefix); ok {
			found.Put(rest, v)
		}
	}
	return found
}

// note keeps v, which must not change afterwards.
func (j *journal) note(key string, v any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.add(key, value.From(v))
}

func (j *journal) add(key string, v any) {
	j.notes.Put(key, v)
	j.pending = append(j.pending, key, v)
}

// first notes v unless the key has a note already. It returns the one that stands, and whether that is v.
func (j *journal) first(key string, v any) (any, bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if earlier, ok := j.notes.Lookup(key); ok {
		return earlier, false
	}
	v = value.From(v)
	j.add(key, v)
	return v, true
}

// sync stores all notes so far. Callers that come together share one write.
func (j *journal) sync(ctx context.Context) error {
	select {
	case j.writing <- struct{}{}:
		defer func() { <-j.writing }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	j.mu.Lock()
	notes := slices.Clone(j.pending)
	j.mu.Unlock()
	return j.write(ctx, notes)
}

// write stores the first pending notes as one page, or as several if they are too large for that.
func (j *journal) write(ctx context.Context, notes []any) error {
	if len(notes) == 0 {
		return context.Cause(ctx)
	}
	err := persist(ctx, j.shelf.log, func() error { return j.shelf.put(ctx, j.dir+"/"+strconv.Itoa(j.pages), value.NewList(notes...)) })
	if half := len(notes) / 4 * 2; errors.Is(err, value.ErrTooLargeToSend) && half > 0 {
		if err := j.write(ctx, notes[:half]); err != nil {
			return err
		}
		return j.write(ctx, notes[half:])
	}
	if err != nil {
		return err
	}
	j.pages++
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending = j.pending[len(notes):]
	return nil
}

// storable returns v, or else why it is left out: a result past the limit must not end a run half done.
func storable(v any) any {
	if _, err := value.Pack(v); err != nil {
		return value.NewDict("left out", err.Error())
	}
	return v
}

// persist tries to use the store until it works: a full disk holds a run up, and does not end it half done.
func persist(ctx context.Context, log *slog.Logger, use func() error) error {
	for tries := 0; ctx.Err() == nil; tries++ {
		err := use()
		if err == nil || errors.Is(err, value.ErrTooLargeToSend) || errors.Is(err, value.ErrTooDeep) {
			return err
		}
		if tries == 0 && ctx.Err() == nil {
			log.Error("An orchestration waits until the store works again", "error", err)
		}
		_ = work.Sleep(ctx, time.Second) // the loop sees why it ended early
	}
	return context.Cause(ctx)
}
