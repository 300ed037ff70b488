package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"natron/internal/pattern"
	"natron/internal/value"
)

const (
	eventStream = "EVENTS"
	blobBucket  = "blobs"

	headerTag   = "Natron-Tag"
	headerFrom  = "Natron-From"
	headerCause = "Natron-Cause"
	headerMade  = "Natron-Made"
	headerBlob  = "Natron-Blob"

	// readAhead is the most that a reader holds of events that it has not handled.
	readAhead = 4 << 20
)

// ErrStop, returned by a reader's function, ends the reading without an error.
var ErrStop = errors.New("stop reading")

// Log reads the event log.
type Log struct {
	js jetstream.JetStream
}

// Log returns the master's log. It fails with [ErrRefused] for a user who is no operator.
func (c *Client) Log() (*Log, error) {
	if !c.Operator {
		return nil, fmt.Errorf("%w: only root and the master's own user may read the event log", ErrRefused)
	}
	js, err := jetstream.New(c.nats)
	return &Log{js}, err
}

// Span is what the log holds.
type Span struct {
	First, Last uint64 // First is Last+1 if the log is empty
	LastTime    time.Time
	Bytes       uint64
}

// Span returns the log's present extent.
func (l *Log) Span(ctx context.Context) (Span, error) {
	stream, err := l.js.Stream(ctx, eventStream)
	if err != nil {
		return Span{}, l.explain(err)
	}
	state := stream.CachedInfo().State
	return Span{max(state.FirstSeq, 1), state.LastSeq, state.LastTime, state.Bytes}, nil
}

// Query selects events.
type Query struct {
	// Globs are patterns of tags, any of which selects an event. None selects all.
	Globs []string
	// Want, if set, narrows that further, before an event's data is read.
	Want func(tag string) bool
	// After and Since say where to begin: after a sequence number, or else at a time. Neither is the log's start.
	After uint64
	Since time.Time
	// Gap, if set, is told when retention has taken events, first to last, that the reader had yet to see.
	Gap func(first, last uint64)
	// Passed, if set, is told the sequence number of each event that was looked at and not selected.
	Passed func(seq uint64)
	// Skim, if set, is given each of those events without its data.
	Skim func(Event)
}

func (q *Query) selects(tag string) bool {
	matches := func(glob string) bool { return pattern.Glob(glob, tag) }
	return (len(q.Globs) == 0 || slices.ContainsFunc(q.Globs, matches)) && (q.Want == nil || q.Want(tag))
}

// Follow passes each selected event to handle, in order, and then each new one as it is stored. It ends with the
// error of ctx or of handle, or with [ErrDisconnected].
func (l *Log) Follow(ctx context.Context, q Query, handle func(Event) error) error {
	config := jetstream.OrderedConsumerConfig{FilterSubjects: filtersOf(q.Globs), InactiveThreshold: 30 * time.Second}
	if q.After == 0 && !q.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &q.Since
	} else {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, q.After+1
	}
	r := reader{Log: l, Query: q, handle: handle}
	if err := r.checkGap(ctx); err != nil {
		return err
	}
	consumer, err := l.js.OrderedConsumer(ctx, eventStream, config)
	if err != nil {
		return l.explain(err)
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(readAhead), jetstream.PullExpiry(10*time.Second))
	if err != nil {
		return l.explain(err)
	}
	stop := sync.OnceFunc(messages.Stop)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	for {
		message, err := messages.Next()
		if err != nil {
			return l.explain(errors.Join(context.Cause(ctx), err))
		}
		meta, err := message.Metadata()
		if err == nil {
			err = r.deliver(ctx, meta.Sequence.Stream, meta.Timestamp, message.Headers(), message.Data())
		}
		if err != nil {
			return ignoreStop(err)
		}
	}
}

func ignoreStop(err error) error {
	if errors.Is(err, ErrStop) {
		return nil
	}
	return err
}

// explain reduces the many ways in which a closed connection shows to one.
func (l *Log) explain(err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if l.js.Conn().IsClosed() {
		return ErrDisconnected
	}
	return err
}

// reader turns stored messages into events.
type reader struct {
	*Log
	Query
	handle  func(Event) error
	checked time.Time
}

func (r *reader) deliver(ctx context.Context, seq uint64, stored time.Time, header nats.Header, body []byte) error {
	// Numbers also jump over what a filter leaves out, so only a reader that is behind asks what became of them.
	if seq > r.After+1 && time.Since(stored) > time.Second && time.Since(r.checked) > time.Second {
		if err := r.checkGap(ctx); err != nil {
			return err
		}
	}
	r.After = seq
	tag := unescapePath(header.Get(headerTag))
	if !r.selects(tag) {
		if r.Passed != nil {
			r.Passed(seq)
		}
		if r.Skim != nil {
			r.Skim(Event{Tag: tag, Cause: parseCause(header.Get(headerCause)), Seq: seq, Time: stored})
		}
		return nil
	}
	event := Event{Tag: tag, From: parseSender(header.Get(headerFrom)), Cause: parseCause(header.Get(headerCause)), Made: stored, Seq: seq, Time: stored}
	if made, err := strconv.ParseInt(header.Get(headerMade), 10, 64); err == nil {
		event.Made = time.UnixMilli(made)
	}
	body, err := r.wholeBody(ctx, header.Get(headerBlob), body)
	if errors.Is(err, jetstream.ErrObjectNotFound) {
		r.tellGap(seq, seq)
		return nil
	}
	if err == nil {
		event.Data, err = value.UnpackDict(body)
	}
	if err != nil {
		return fmt.Errorf("event %d of the log: %w", seq, r.explain(err))
	}
	return r.handle(event)
}

func (r *reader) checkGap(ctx context.Context) error {
	if r.Gap == nil || r.After == 0 {
		return nil
	}
	r.checked = time.Now()
	span, err := r.Span(ctx)
	if err == nil && span.First > r.After+1 {
		r.tellGap(r.After+1, span.First-1)
		r.After = span.First - 1
	}
	return err
}

func (r *reader) tellGap(first, last uint64) {
	if r.Gap != nil {
		r.Gap(first, last)
	}
}

func (l *Log) wholeBody(ctx context.Context, blob string, body []byte) ([]byte, error) {
	if blob == "" {
		return body, nil
	}
	blobs, err := l.js.ObjectStore(ctx, blobBucket)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	return blobs.GetBytes(ctx, blob)
}
