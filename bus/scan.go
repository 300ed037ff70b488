package bus

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
)

const scanBatch = 1000

// Scan is [Log.Follow] that ends at the end of the log. It costs the server no consumer.
func (l *Log) Scan(ctx context.Context, q Query, handle func(Event) error) error {
	filter := allEvents
	if filters := filtersOf(q.Globs); len(filters) == 1 {
		filter = filters[0]
	}
	return l.scan(ctx, filter, q, handle)
}

// ScanSiblings scans the events whose tag is prefix/X/last for any one segment X, such as the opening events of all
// jobs, without reading those between them. The prefix has at most two segments.
func (l *Log) ScanSiblings(ctx context.Context, prefix, last string, q Query, handle func(Event) error) error {
	return l.scan(ctx, subjectOf(prefix)+".*."+escape(last), q, handle)
}

// Find returns the first event with a tag, which must hold no wildcard, or [ErrNotFound].
func (l *Log) Find(ctx context.Context, tag string) (Event, error) {
	return l.first(ctx, subjectOf(tag), Query{Want: func(t string) bool { return t == tag }}, "an event "+tag)
}

// Get returns the event with a sequence number, or [ErrNotFound].
func (l *Log) Get(ctx context.Context, seq uint64) (Event, error) {
	stream, err := l.js.Stream(ctx, eventStream)
	if err != nil {
		return Event{}, l.explain(err)
	}
	var found Event
	r := reader{Log: l, handle: func(e Event) error { found = e; return nil }}
	message, err := stream.GetMsg(ctx, seq)
	if err == nil {
		err = r.deliver(ctx, message.Sequence, message.Time, message.Header, message.Data)
	}
	if found.Seq == 0 && (err == nil || isMissing(err)) {
		err = fmt.Errorf("event %d: %w", seq, ErrNotFound)
	}
	return found, err
}

func (l *Log) first(ctx context.Context, filter string, q Query, what string) (Event, error) {
	var found Event
	err := l.scan(ctx, filter, q, func(e Event) error { found = e; return ErrStop })
	if err == nil && found.Seq == 0 {
		err = fmt.Errorf("%s: %w", what, ErrNotFound)
	}
	return found, err
}

type directRequest struct {
	Seq       uint64     `json:"seq,omitempty"`
	StartTime *time.Time `json:"start_time,omitempty"`
	Subject   string     `json:"next_by_subj"`
	Batch     int        `json:"batch"`
	MaxBytes  int        `json:"max_bytes"`
}

func (l *Log) scan(ctx context.Context, filter string, q Query, handle func(Event) error) error {
	conn := l.js.Conn()
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return l.explain(err)
	}
	defer func() { _ = inbox.Unsubscribe() }()
	r := reader{Log: l, Query: q, handle: handle}
	if err := r.checkGap(ctx); err != nil {
		return err
	}
	for more := true; more; {
		request := directRequest{Seq: r.After + 1, Subject: filter, Batch: scanBatch, MaxBytes: readAhead}
		if r.After == 0 && !q.Since.IsZero() {
			request.Seq, request.StartTime = 0, &q.Since
		}
		body, err := json.Marshal(request)
		if err == nil {
			err = conn.PublishRequest("$JS.API.DIRECT.GET."+eventStream, inbox.Subject, body)
		}
		if err == nil {
			more, err = r.readBatch(ctx, inbox)
		}
		if err != nil {
			return ignoreStop(l.explain(err))
		}
	}
	return nil
}

// readBatch reports whether more events follow the batch.
func (r *reader) readBatch(ctx context.Context, inbox *nats.Subscription) (bool, error) {
	for ctx.Err() == nil {
		m, err := inbox.NextMsg(storeTimeout)
		if err != nil {
			return false, err
		}
		switch status := m.Header.Get("Status"); status {
		case "":
		case "404":
			return false, nil
		case "204":
			return m.Header.Get("Nats-Num-Pending") != "0", nil
		default:
			return false, fmt.Errorf("reading the event log: %s %s", status, m.Header.Get("Description"))
		}
		seq, err := strconv.ParseUint(m.Header.Get(nats.JSSequence), 10, 64)
		if err != nil {
			return false, err
		}
		stored, err := time.Parse(time.RFC3339Nano, m.Header.Get(nats.JSTimeStamp))
		if err == nil {
			err = r.deliver(ctx, seq, stored, m.Header, m.Data)
		}
		if err != nil {
			return false, err
		}
	}
	return false, context.Cause(ctx)
}
