// Package outbox keeps what a minion has to tell its master until the master has stored it, and remembers which
// jobs the minion has taken.
//
// Entries leave in the order in which they were added. Each is written to the file before Add returns, so it
// outlives the process; within 50 ms it is either acknowledged or synced, so it outlives a power cut. A job that
// began and never ended is reported by the next life. If the disk is full, entries wait in memory.
package outbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"natron/bus"
)

const (
	syncDelay = 50 * time.Millisecond
	// maxCached is how much of what is on disk is also kept in memory.
	maxCached = 4 << 20
	maxSeen   = 20_000
)

// ErrFull says that an entry was not taken.
var ErrFull = errors.New("the minion's unsent messages have reached outbox_max_bytes")

// Limits bound what waits for a master that is away.
type Limits struct {
	MaxBytes int64         `arg:"outbox_max_bytes" default:"536870912" doc:"how much a minion keeps unsent; beacon events are dropped first"`
	MaxAge   time.Duration `arg:"outbox_max_age" default:"24h" doc:"how long it keeps it"`
}

type item struct {
	id      string
	kind    bus.EntryKind
	jid     string
	made    time.Time
	size    int64
	encoded []byte // nil if it is only on disk
	at      span   // zero if it is only in memory
}

// Outbox is safe for any number of goroutines, of which one takes entries out.
type Outbox struct {
	Limits
	log   *slog.Logger
	epoch string // new in each life, so that a counter that a power cut set back repeats no id
	added chan struct{}

	fileMu sync.Mutex // held, before mu, to sync the file or replace it

	mu        sync.Mutex
	journal   journal
	count     uint64
	queue     []*item
	bytes     int64
	dropped   int
	open      map[string]*item // by jid, until the return is acknowledged: what to send if a job never ends, or nil
	seen      map[string]bool  // by jid: whether the job could change anything
	seenOrder []string
	unwritten bool // the file lacks something
	syncTimer *time.Timer
}

// Open loads the outbox in the file at path. With an empty path it is kept in memory alone.
func Open(path string, limits Limits, log *slog.Logger) (*Outbox, error) {
	o := &Outbox{
		Limits: limits, log: log, epoch: rand.Text()[:12], added: make(chan struct{}, 1),
		journal: journal{path: path}, open: map[string]*item{}, seen: map[string]bool{},
	}
	if path == "" {
		return o, nil
	}
	return o, o.load()
}

func (o *Outbox) newItem(entry bus.Entry) (*item, error) {
	o.mu.Lock()
	o.count++
	entry.ID = o.epoch + "." + strconv.FormatUint(o.count, 36)
	o.mu.Unlock()
	now := time.Now()
	entry.Made = int(now.UnixMilli())
	encoded, err := entry.Encode()
	return &item{id: entry.ID, kind: entry.Kind, jid: entry.JID, made: now, size: int64(len(encoded)), encoded: encoded}, err
}

// Add queues an entry, and gives it its ID and time. A small return is taken even past the limit.
func (o *Outbox) Add(entry bus.Entry) error {
	it, err := o.newItem(entry)
	if err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.makeRoom(it.size) && (it.kind != bus.EntryReturn || it.size > bus.InlineSize) {
		o.dropped++
		return ErrFull
	}
	it.at = o.write(recordEntry, it.encoded)
	o.enqueue(it)
	if o.syncTimer == nil && o.journal.file != nil {
		o.syncTimer = time.AfterFunc(syncDelay, o.syncIfWaiting)
	}
	select {
	case o.added <- struct{}{}:
	default:
	}
	return nil
}

func (o *Outbox) enqueue(it *item) {
	if o.bytes += it.size; o.bytes > maxCached && it.at != (span{}) {
		it.encoded = nil
	}
	o.queue = append(o.queue, it)
	if it.kind == bus.EntryReturn {
		o.open[it.jid] = nil
	}
}

// write returns the zero span if it fails. The next compaction then makes up for it.
func (o *Outbox) write(kind byte, content []byte) span {
	at, err := o.journal.append(kind, content)
	if err != nil && !errors.Is(err, errNoFile) && !o.unwritten {
		o.unwritten = true
		o.log.Error("The outbox cannot be written; until it can, a restart would lose what is unsent", "error", err)
	}
	return at
}

// makeRoom drops beacon events, oldest first, until size more bytes fit.
func (o *Outbox) makeRoom(size int64) bool {
	if excess := o.bytes + size - o.MaxBytes; excess > 0 {
		excess += o.MaxBytes / 100 // so that the queue is not walked for every entry
		o.dropped += o.remove(func(it *item) bool {
			drop := excess > 0 && it.kind == bus.EntryBeacon
			if drop {
				excess -= it.size
			}
			return drop
		})
	}
	return o.bytes+size <= o.MaxBytes
}

// remove takes out the items that gone is true for, and returns their number.
func (o *Outbox) remove(gone func(*item) bool) int {
	var removed []*item
	o.queue = slices.DeleteFunc(o.queue, func(it *item) bool {
		if !gone(it) {
			return false
		}
		removed = append(removed, it)
		return true
	})
	o.forget(removed)
	return len(removed)
}

func (o *Outbox) forget(items []*item) {
	var ids []byte
	for _, it := range items {
		o.bytes -= it.size
		ids = bus.AppendPart(ids, []byte(it.id))
		if it.kind == bus.EntryReturn {
			delete(o.open, it.jid)
		}
	}
	if len(ids) > 0 {
		o.write(recordGone, ids)
	}
}

// Batch is the oldest entries, ready to send.
type Batch struct {
	// Parts holds each encoded entry as a part; see [bus.AppendPart].
	Parts []byte
	items []*item
}

// Next waits for entries, and returns the oldest: up to a piece's worth, or one that is larger. They stay in
// the outbox until [Outbox.Done].
func (o *Outbox) Next(ctx context.Context) (Batch, error) {
	for {
		if batch := o.oldest(); len(batch.items) > 0 {
			return batch, nil
		}
		select {
		case <-o.added:
		case <-ctx.Done():
			return Batch{}, context.Cause(ctx)
		}
	}
}

func (o *Outbox) oldest() (batch Batch) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if expired := func(it *item) bool { return time.Since(it.made) > o.MaxAge }; len(o.queue) > 0 && expired(o.queue[0]) {
		o.dropped += o.remove(expired)
	}
	for _, it := range o.queue {
		if len(batch.items) > 0 && len(batch.Parts)+int(it.size) > bus.PieceSize {
			break
		}
		batch.items = append(batch.items, it)
		if encoded, err := o.content(it); err == nil {
			batch.Parts = bus.AppendPart(batch.Parts, encoded)
		} else {
			o.dropped++
			o.log.Error("An entry of the outbox cannot be read, and is lost", "error", err)
		}
	}
	return batch
}

func (o *Outbox) content(it *item) ([]byte, error) {
	if it.encoded != nil {
		return it.encoded, nil
	}
	return o.journal.read(it.at)
}

// Done removes a batch that the master has stored. It returns how many entries the limits have cost since the last call.
func (o *Outbox) Done(batch Batch) (dropped int) {
	o.mu.Lock()
	// Some of the batch may have been dropped meanwhile; the rest are still at the front.
	n := 0
	for _, it := range batch.items {
		if n < len(o.queue) && o.queue[n] == it {
			n++
		}
	}
	o.forget(o.queue[:n])
	clear(o.queue[:n])
	o.queue = o.queue[n:]
	dropped, o.dropped = o.dropped, 0
	wasteful := o.journal.size > 2*o.bytes+4<<20
	o.mu.Unlock()
	if wasteful {
		o.compact()
	}
	return dropped
}

// Empty reports whether everything has been acknowledged.
func (o *Outbox) Empty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queue) == 0
}

// Take records that a job begins, unless it has before. If the job can change anything, give the entry to send
// should it never end, and call [Outbox.Sync] before running it.
func (o *Outbox) Take(jid string, interrupted *bus.Entry) (first bool, err error) {
	var fallback *item
	if interrupted != nil {
		if fallback, err = o.newItem(*interrupted); err != nil {
			return false, fmt.Errorf("job %s: %w", jid, err)
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	_, seen := o.seen[jid]
	if _, open := o.open[jid]; seen || open {
		return false, nil
	}
	o.remember(jid, fallback != nil)
	if o.open[jid] = fallback; fallback != nil {
		o.write(recordBegun, fallback.encoded)
	}
	return true, nil
}

func (o *Outbox) remember(jid string, lasting bool) {
	if _, known := o.seen[jid]; !known {
		o.seenOrder = append(o.seenOrder, jid)
	}
	o.seen[jid] = o.seen[jid] || lasting
	if len(o.seenOrder) > maxSeen {
		delete(o.seen, o.seenOrder[0])
		o.seenOrder = o.seenOrder[1:]
	}
}

// MayHaveForgotten reports whether a job is older than all that are remembered, so that it may have run.
func (o *Outbox) MayHaveForgotten(jid string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.seenOrder) >= maxSeen && jid < o.seenOrder[0]
}

// OpenJobs lists the jobs that have begun and whose returns the master does not have yet.
func (o *Outbox) OpenJobs() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Collect(maps.Keys(o.open))
}
