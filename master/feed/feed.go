// Package feed serves the event log to many readers as server-sent events.
//
// While there are readers, one goroutine follows the log, encodes each event once, and keeps the latest. A reader
// that is behind those reads the log itself, so a slow one holds up nobody, takes bounded memory and misses
// nothing. If retention overtakes it, it gets an event tagged natron/gap.
package feed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/pattern"
	"natron/internal/value"
)

const (
	keptBytes  = 4 << 20
	batchBytes = 64 << 10
	// quietTime is how long a reader goes without a sign of life.
	quietTime = 15 * time.Second
)

// Feed is the readers of one log. Any goroutine may use it.
type Feed struct {
	Log *bus.Log
	// AppendJSON writes an event on one line.
	AppendJSON func([]byte, bus.Event) ([]byte, error)

	mu     sync.Mutex
	window *window
}

// entry is an event with its text. Readers share it, and must not change it.
type entry struct {
	bus.Event
	text []byte
}

// window is the end of the log.
type window struct {
	stop    context.CancelFunc
	readers int // guarded by the feed's lock

	mu      sync.Mutex
	floor   uint64 // entries holds every event after this one
	entries []*entry
	bytes   int
	err     error
	changed chan struct{}
}

// encode replaces data that has no JSON form, so that one odd event from a minion stops no stream.
func (f *Feed) encode(e bus.Event) *entry {
	head := fmt.Appendf(nil, "id: %d\ntag: %s\ndata: ", e.Seq, strings.NewReplacer("\n", "?", "\r", "?").Replace(e.Tag))
	text, err := f.AppendJSON(head, e)
	if err != nil {
		told := e
		told.Data = value.NewDict("error", "the event's data has no JSON form: "+err.Error())
		text, _ = f.AppendJSON(head, told) // a text always has one
	}
	return &entry{e, append(text, "\n\n"...)}
}

// join starts a window at the log's end, unless there is one that works.
func (f *Feed) join(end uint64) *window {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.window == nil {
		ctx, stop := context.WithCancel(context.Background())
		f.window = &window{stop: stop, floor: end, changed: make(chan struct{})}
		go f.fill(ctx, f.window, end)
	}
	f.window.readers++
	return f.window
}

func (f *Feed) leave(w *window) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if w.readers--; w.readers == 0 {
		f.retire(w)
	}
}

// retire needs the feed's lock.
func (f *Feed) retire(w *window) {
	if w.stop(); f.window == w {
		f.window = nil
	}
}

func (f *Feed) fill(ctx context.Context, w *window, after uint64) {
	skip := func(_, last uint64) { w.update(func() { w.floor, w.entries, w.bytes = last, nil, 0 }) }
	err := f.Log.Follow(ctx, bus.Query{After: after, Gap: skip}, func(e bus.Event) error {
		added := f.encode(e)
		w.update(func() { w.add(added) })
		return nil
	})
	w.update(func() { w.err = err })
	f.mu.Lock()
	defer f.mu.Unlock()
	f.retire(w)
}

func (w *window) update(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	close(w.changed)
	w.changed = make(chan struct{})
}

func (w *window) add(e *entry) {
	w.entries, w.bytes = append(w.entries, e), w.bytes+len(e.text)
	for len(w.entries) > 1 && w.bytes > keptBytes {
		oldest := w.entries[0]
		w.entries[0], w.entries, w.floor, w.bytes = nil, w.entries[1:], oldest.Seq, w.bytes-len(oldest.text)
	}
}

// after returns the events after seq, unless seq is below the floor.
func (w *window) after(seq uint64) (entries []*entry, floor uint64, changed <-chan struct{}, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if seq >= w.floor {
		first, _ := slices.BinarySearchFunc(w.entries, seq+1, func(e *entry, seq uint64) int { return cmp.Compare(e.Seq, seq) })
		entries = slices.Clone(w.entries[first:])
	}
	return entries, w.floor, w.changed, w.err
}

// Reader is one stream.
type Reader struct {
	// Shows is asked about each event that the request's globs select. An error ends the stream.
	Shows func(bus.Event) (bool, error)
	// Send takes each batch. The first is empty, as is one after each quiet spell.
	Send func(bus.EventBatch) error
}

// stream is a reader's place in the log, with the text that it has yet to be sent.
type stream struct {
	*Feed
	Reader
	globs []string
	since time.Time
	last  uint64
	text  []byte
}

// Serve sends a reader what it asks for, until ctx ends or one of its functions fails.
func (f *Feed) Serve(ctx context.Context, req bus.Events, reader Reader) error {
	span, err := f.Log.Span(ctx)
	if err != nil {
		return err
	}
	w := f.join(span.Last)
	defer f.leave(w)
	s := &stream{Feed: f, Reader: reader, globs: req.Globs, last: span.Last}
	if req.After != nil {
		s.last = min(*req.After, span.Last) // a later number is from a log that has been deleted
	} else if req.Since != 0 {
		s.last, s.since = 0, time.UnixMilli(int64(req.Since))
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.follow(ctx, w)
}

func (s *stream) follow(ctx context.Context, w *window) error {
	quiet := time.NewTicker(quietTime)
	defer quiet.Stop()
	for {
		entries, floor, changed, err := w.after(s.last)
		behind := s.last < floor
		if behind && err == nil {
			err = s.catchUp(ctx, floor)
		}
		for i := 0; i < len(entries) && err == nil; i++ {
			err = s.take(entries[i].Event, func(bus.Event) *entry { return entries[i] })
		}
		if len(s.text) > 0 && err == nil {
			err = s.flush()
		}
		if err == nil && !behind {
			select {
			case <-changed:
			case <-quiet.C:
				err = s.flush()
			case <-ctx.Done():
				err = context.Cause(ctx)
			}
		}
		if err != nil {
			return err
		}
	}
}

// catchUp reads the log to its end, which is at floor or later.
func (s *stream) catchUp(ctx context.Context, floor uint64) error {
	gap := func(first, last uint64) {
		told := s.encode(bus.Event{
			Tag: "natron/gap", Data: value.NewDict("first", first, "last", last), From: bus.Sender{Kind: bus.FromMaster}, Seq: last, Time: time.Now(),
		})
		s.text = append(s.text, told.text...)
	}
	err := s.Log.Scan(ctx, bus.Query{Globs: s.globs, After: s.last, Since: s.since, Gap: gap}, func(e bus.Event) error { return s.take(e, s.encode) })
	s.last = max(s.last, floor)
	return err
}

func (s *stream) take(e bus.Event, encode func(bus.Event) *entry) error {
	s.last = e.Seq
	if e.Time.Before(s.since) || len(s.globs) > 0 && !slices.ContainsFunc(s.globs, func(glob string) bool { return pattern.Glob(glob, e.Tag) }) {
		return nil
	}
	if shown, err := s.Shows(e); !shown || err != nil {
		return err
	}
	if s.text = append(s.text, encode(e).text...); len(s.text) >= batchBytes {
		return s.flush()
	}
	return nil
}

func (s *stream) flush() error {
	batch := bus.EventBatch{Text: string(s.text), Last: s.last}
	s.text = nil
	return s.Send(batch)
}
