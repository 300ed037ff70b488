package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"natron/internal/value"
)

const (
	// An atomic batch costs six flushes of the disk, and a single message one.
	minBatch      = 6
	maxBatch      = 500
	maxBatchBytes = 8 << 20
	commitTimeout = 30 * time.Second
)

// ErrStopped says that the master stopped before it had done what was asked.
var ErrStopped = errors.New("the master is stopping")

// Receipt says where an event was stored.
type Receipt struct {
	Seq uint64
	// Duplicate says that the event's ID had been stored before, at Seq.
	Duplicate bool
}

// write is events that one caller wants stored.
type write struct {
	messages []*nats.Msg
	receipts []Receipt
	err      error
	done     func([]Receipt, error)
}

type commitQueue struct {
	mu      sync.Mutex
	writes  []*write
	stopped bool
	wake    chan struct{}
}

// Fire stores an event of the master's own, and returns its sequence number once it is on disk.
func (s *Store) Fire(ctx context.Context, tag string, data *value.Dict) (uint64, error) {
	receipts, err := s.Append(ctx, Event{Tag: tag, Data: data})
	if err != nil {
		return 0, err
	}
	return receipts[0].Seq, nil
}

// Append is [Store.Enqueue] that waits.
func (s *Store) Append(ctx context.Context, events ...Event) (receipts []Receipt, err error) {
	stored := make(chan struct{})
	s.Enqueue(ctx, events, func(r []Receipt, failure error) {
		receipts, err = r, failure
		close(stored)
	})
	<-stored
	return receipts, err
}

// Enqueue stores events, in order and after all that were enqueued before. Whatever is queued shares one sync.
// Then done is called, in that same order; it must not wait, least of all for the store.
//
// Each event's data is given a _stamp. Its sender defaults to the master, and its cause to that of ctx.
func (s *Store) Enqueue(ctx context.Context, events []Event, done func([]Receipt, error)) {
	w := &write{done: done, receipts: make([]Receipt, len(events))}
	for _, event := range events {
		message, err := s.encode(ctx, event)
		if err != nil {
			done(nil, err)
			return
		}
		w.messages = append(w.messages, message)
	}
	s.queue.mu.Lock()
	stopped := s.queue.stopped
	if !stopped {
		s.queue.writes = append(s.queue.writes, w)
	}
	s.queue.mu.Unlock()
	if stopped {
		done(nil, ErrStopped)
		return
	}
	select {
	case s.queue.wake <- struct{}{}:
	default:
	}
}

func (s *Store) encode(ctx context.Context, e Event) (*nats.Msg, error) {
	if e.Tag == "" || len(e.Tag) > MaxTag {
		return nil, fmt.Errorf("a tag must be 1 to %d bytes long, not %d", MaxTag, len(e.Tag))
	}
	if e.Data == nil {
		e.Data = value.NewDict()
	}
	body, err := value.Pack(e.Data.Set("_stamp", Stamp(time.Now())))
	if err != nil {
		return nil, err
	}
	header := nats.Header{headerTag: {escapePath(e.Tag)}, headerFrom: {cmp.Or(e.From, Sender{Kind: FromMaster}).header()}}
	if cause := cmp.Or(e.Cause, CauseOf(ctx)); cause != (Cause{}) {
		header.Set(headerCause, cause.header())
	}
	if !e.Made.IsZero() && time.Since(e.Made) > time.Second {
		header.Set(headerMade, strconv.FormatInt(e.Made.UnixMilli(), 10))
	}
	if e.ID != "" {
		header.Set(jetstream.MsgIDHeader, escapePath(e.ID))
	}
	if len(body) > maxBody {
		header.Set(headerBlob, rand.Text())
		if err := s.Room(len(body)); err != nil {
			return nil, err
		}
		if err := s.putObject(context.WithoutCancel(ctx), s.blobs, header.Get(headerBlob), body); err != nil {
			s.Stalled()
			return nil, fmt.Errorf("storing a large event: %w", err)
		}
		body = nil
	}
	return &nats.Msg{Subject: subjectOf(e.Tag), Header: header, Data: body}, nil
}

// Run commits what is enqueued until ctx ends, and then what was left.
func (s *Store) Run(ctx context.Context) error {
	acks, err := s.js.Conn().SubscribeSync(s.js.Conn().NewInbox() + ".*")
	if err != nil {
		return err
	}
	c := committer{Store: s, acks: acks}
	for stopped := false; !stopped; {
		select {
		case <-ctx.Done():
			stopped = true
		case <-s.queue.wake:
		}
		s.queue.mu.Lock()
		writes := s.queue.writes
		s.queue.writes, s.queue.stopped = nil, stopped
		s.queue.mu.Unlock()
		c.commitAll(writes)
	}
	return nil
}

// committer is the one writer of the log.
type committer struct {
	*Store
	acks *nats.Subscription
	sent uint64
}

// slot is one message of a write.
type slot struct {
	*write
	index int
}

func (s slot) message() *nats.Msg { return s.messages[s.index] }

func (c *committer) commitAll(writes []*write) {
	var batch []slot
	size, told := 0, 0
	flush := func(whole int) {
		c.commit(batch, size)
		batch, size = batch[:0], 0
		for ; told < whole; told++ {
			writes[told].done(writes[told].receipts, writes[told].err)
		}
	}
	for n, w := range writes {
		for i := 0; i < len(w.messages); i++ {
			if len(batch) == maxBatch || size > maxBatchBytes {
				flush(n)
			}
			// What follows a failed event is held back, or a second try would put the two out of order.
			if w.err == nil {
				batch, size = append(batch, slot{w, i}), size+w.messages[i].Size()
			}
		}
	}
	flush(len(writes))
}

func (c *committer) commit(batch []slot, size int) {
	if len(batch) == 0 {
		return
	}
	err := c.Room(2 * size) // an atomic batch is staged on disk first
	if err == nil {
		if err = c.publish(batch); err != nil {
			c.Stalled()
			err = fmt.Errorf("the event log could not be written: %w", err)
		}
	}
	for _, s := range batch {
		s.err = cmp.Or(s.err, err)
	}
}

func (c *committer) publish(batch []slot) error {
	if len(batch) >= minBatch {
		// A refusal, as for one duplicate among them, stores nothing.
		if err := c.publishAtomic(batch); !errors.As(err, new(*jetstream.APIError)) {
			return err
		}
	}
	first := c.sent + 1
	for _, s := range batch {
		for _, name := range []string{"Nats-Batch-Id", "Nats-Batch-Sequence", "Nats-Batch-Commit"} {
			s.message().Header.Del(name)
		}
		if err := c.send(s.message(), true); err != nil {
			return err
		}
	}
	for i, s := range batch {
		var err error
		if s.receipts[s.index], err = c.receipt(first + uint64(i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *committer) publishAtomic(batch []slot) error {
	id := rand.Text()
	for i, s := range batch {
		header, last := s.message().Header, i == len(batch)-1
		header.Set("Nats-Batch-Id", id)
		header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		if last {
			header.Set("Nats-Batch-Commit", "1")
		}
		if err := c.send(s.message(), last); err != nil {
			return err
		}
	}
	last, err := c.receipt(c.sent)
	for i, s := range batch {
		s.receipts[s.index].Seq = last.Seq - uint64(len(batch)-1-i)
	}
	return err
}

func (c *committer) send(m *nats.Msg, wantReceipt bool) error {
	if m.Reply = ""; wantReceipt {
		c.sent++
		m.Reply = c.replySubject(c.sent)
	}
	return c.js.Conn().PublishMsg(m)
}

func (c *committer) replySubject(number uint64) string {
	return c.acks.Subject[:len(c.acks.Subject)-1] + strconv.FormatUint(number, 10)
}

// receipt passes over the answers to earlier messages, which come late after a failure.
func (c *committer) receipt(number uint64) (Receipt, error) {
	for subject := c.replySubject(number); ; {
		m, err := c.acks.NextMsg(commitTimeout)
		if err != nil {
			return Receipt{}, err
		}
		if m.Subject != subject {
			continue
		}
		var ack struct {
			jetstream.PubAck
			Error *jetstream.APIError `json:"error"`
		}
		if err := json.Unmarshal(m.Data, &ack); err != nil {
			return Receipt{}, err
		}
		if ack.Error != nil {
			return Receipt{}, ack.Error
		}
		return Receipt{ack.Sequence, ack.Duplicate}, nil
	}
}
