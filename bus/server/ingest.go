package server

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"natron/bus"
	"natron/internal/value"
)

// Jobs is what ingest needs to know of jobs.
type Jobs interface {
	// Sent returns a job's cause if the job was sent to the minion, and otherwise fails with [bus.ErrNotFound].
	Sent(ctx context.Context, jid, minion string) (bus.Cause, error)
	// Adopt gives a job that a minion began itself a jid and its opening event.
	Adopt(minion string, returned *value.Dict) (string, bus.Event)
	// Returned is told of each return once it is stored. It must not wait.
	Returned(event bus.Event)
}

// IngestOptions limit what one minion may send.
type IngestOptions struct {
	EventRate  float64 `arg:"minion_event_rate" default:"200" doc:"events a second from one minion, past which it is slowed"`
	EventBurst int     `arg:"minion_event_burst" default:"20000" doc:"how many it may send at once"`
	MaxEvent   int     `arg:"max_minion_event_size" default:"16777216" doc:"the size of the largest event that is not a return"`
}

// Ingest takes what minions of either kind report. What a minion may not say is dropped and logged, and counts
// as taken: it would otherwise block all that waits behind it.
type Ingest struct {
	IngestOptions
	Store *bus.Store
	Jobs  Jobs
	Log   *slog.Logger

	limiters sync.Map
}

// Operation serves the outboxes of native minions.
func (in *Ingest) Operation() Operation {
	return Operation{bus.VerbOutbox, Minion, func(ctx context.Context, from *Peer, request []byte, _ *Answer) error {
		clock, n := binary.Varint(request)
		if n <= 0 {
			return errors.New("a message is cut short")
		}
		behind := int(time.Now().UnixMilli() - clock)
		var entries []bus.Entry
		for request = request[n:]; len(request) > 0; {
			part, rest, err := bus.CutPart(request)
			if err != nil {
				return err
			}
			request = rest
			var entry bus.Entry
			if err := bus.Decode(part, &entry); err != nil {
				in.drop(from.Sender, entry, err)
			} else if err := in.CheckSize(entry.Kind, len(part)); err != nil {
				in.drop(from.Sender, entry, err)
			} else {
				if entry.Made != 0 { // which means now
					entry.Made += behind
				}
				entries = append(entries, entry)
			}
		}
		return in.Accept(ctx, from.Sender, entries)
	}}
}

// CheckSize fails for an entry that is too large.
func (in *Ingest) CheckSize(kind bus.EntryKind, size int) error {
	if kind != bus.EntryReturn && kind != bus.EntryOwnJob && size > in.MaxEvent {
		return fmt.Errorf("it is larger than max_minion_event_size, %d bytes", in.MaxEvent)
	}
	return nil
}

func (in *Ingest) drop(from bus.Sender, entry bus.Entry, reason error) {
	in.Log.Warn("A minion's "+string(kindOf(entry))+" was dropped", "minion", from.Name, "tag", fmt.Sprintf("%.200s", entry.Tag), "reason", reason)
}

func kindOf(entry bus.Entry) bus.EntryKind {
	if entry.Kind == bus.EntryReturn || entry.Kind == bus.EntryOwnJob {
		return bus.EntryReturn
	}
	return bus.EntryEvent
}

// Accept returns once the entries are stored, in order. Their times are by the master's clock, or 0 for now.
// After an error the sender tries them all again; those with an ID are not stored twice.
func (in *Ingest) Accept(ctx context.Context, from bus.Sender, entries []bus.Entry) error {
	var events []bus.Event
	var returns []int
	for _, entry := range entries {
		made, err := in.eventsOf(ctx, from, entry)
		if refusal, ok := errors.AsType[refused](err); ok {
			in.drop(from, entry, refusal)
			continue
		} else if err != nil {
			return err
		}
		if events = append(events, made...); entry.Kind == bus.EntryReturn {
			returns = append(returns, len(events)-1)
		}
	}
	// A key that was deleted while the message waited has ended ctx.
	if err := in.slow(ctx, from.Name, len(events)-len(returns)); err != nil || len(events) == 0 {
		return err
	}
	stored := make(chan error, 1)
	in.Store.Enqueue(ctx, events, func(receipts []bus.Receipt, err error) {
		for _, i := range returns {
			if err == nil {
				events[i].Seq = receipts[i].Seq
				in.Jobs.Returned(events[i])
			}
		}
		stored <- err
	})
	return <-stored
}

func (in *Ingest) slow(ctx context.Context, id string, events int) error {
	if events == 0 {
		return ctx.Err()
	}
	limiter, ok := in.limiters.Load(id)
	if !ok {
		limiter, _ = in.limiters.LoadOrStore(id, rate.NewLimiter(rate.Limit(in.EventRate), max(in.EventBurst, 1)))
	}
	for ; events > 0; events -= max(in.EventBurst, 1) {
		if err := limiter.(*rate.Limiter).WaitN(ctx, min(events, max(in.EventBurst, 1))); err != nil {
			return err
		}
	}
	return nil
}

// refused is why an entry is dropped, as opposed to a failure of the master's.
type refused string

func (r refused) Error() string { return string(r) }

func (in *Ingest) eventsOf(ctx context.Context, from bus.Sender, entry bus.Entry) ([]bus.Event, error) {
	if entry.Data == nil || len(entry.ID) > 100 {
		return nil, refused("it is malformed")
	}
	id := from.Name
	event := bus.Event{Tag: entry.Tag, Data: entry.Data.Set("id", id), From: from}
	if entry.ID != "" {
		event.ID = id + "/" + entry.ID
	}
	if entry.Made != 0 {
		event.Made = time.UnixMilli(int64(entry.Made))
	}
	var notSent bool
	if entry.JID != "" {
		var err error
		event.Cause, err = in.Jobs.Sent(ctx, entry.JID, id)
		if notSent = errors.Is(err, bus.ErrNotFound); err != nil && !notSent {
			return nil, err
		}
	}
	switch entry.Kind {
	case bus.EntryReturn:
		if notSent || entry.JID == "" {
			return nil, refused(fmt.Sprintf("the log has no job %.30q that was sent to this minion", entry.JID))
		}
		event.ID = id + "/ret/" + entry.JID
		return []bus.Event{asReturn(event, entry.JID)}, nil
	case bus.EntryOwnJob:
		jid, opening := in.Jobs.Adopt(id, entry.Data)
		if opening.From = from; event.ID != "" {
			opening.ID = event.ID + "/new"
		}
		return []bus.Event{opening, asReturn(event, jid)}, nil
	default:
		return []bus.Event{event}, checkTag(entry.Tag, id)
	}
}

func asReturn(event bus.Event, jid string) bus.Event {
	event.Tag = "salt/job/" + jid + "/ret/" + event.From.Name
	event.Data.Set("jid", jid).Set("cmd", "_return")
	return event
}

// checkTag refuses the master's own tags, and those that speak for another minion.
func checkTag(tag, id string) error {
	if tag == "" || len(tag) > bus.MaxTag {
		return refused("a tag must be 1 to 8192 bytes long")
	}
	const mastersOwn = refused("only the master may use that tag")
	segments := append(strings.SplitN(tag, "/", 6), "", "", "", "")
	owner := id
	switch segments[0] + "/" + segments[1] {
	case "salt/auth", "salt/key", "salt/run", "salt/wheel", "salt/cloud", "salt/presence", "salt/netapi", "salt/reactors", "salt/cluster":
		return mastersOwn
	case "salt/beacon", "minion/refresh":
		owner = segments[2]
	case "salt/minion", "salt/syndic":
		if segments[3] == "start" {
			owner = segments[2]
		}
	case "salt/job":
		switch segments[3] {
		case "new", "publish", "ret", "return":
			return mastersOwn
		case "prog":
			owner = segments[4]
		}
	}
	if segments[0] == "natron" {
		return mastersOwn
	}
	if owner != id {
		return refused("the tag names another minion")
	}
	return nil
}
