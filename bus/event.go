// Package bus moves and keeps messages: events, jobs and returns, and calls to the master.
//
// Every event is stored in one log, in one order, and is synced to disk before anyone is told of it. A sender's
// events are stored in the order sent. A reader that is slow falls behind in the log and holds up nobody; if
// retention overtakes it, it is told. The log and the buckets survive a restart and a power cut.
//
// A call travels in pieces that its receiver asks for, so a message of any size takes bounded memory on the bus.
package bus

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"natron/internal/value"
)

// Event is an entry of the log.
type Event struct {
	Tag   string
	Data  *value.Dict
	From  Sender
	Cause Cause
	// Made is when it happened, by the master's clock. That is before Time if it waited in an outbox.
	Made time.Time
	// ID, if set, keeps the event from being stored twice within an hour. Readers do not see it.
	ID string

	// Seq and Time are the event's place in the log, and when the log stored it.
	Seq  uint64
	Time time.Time
}

// SenderKind says how a sender proved itself.
type SenderKind string

// The kinds of sender.
const (
	FromMaster  SenderKind = "master"
	FromMinion  SenderKind = "minion"
	FromClassic SenderKind = "classic"
	FromUser    SenderKind = "user"
)

// Sender is who an event or a call came from, as its connection proved. It is never read from the data.
type Sender struct {
	Kind SenderKind
	Name string // a minion's id or a user's name
}

// Minion returns the sender's id, or "" if it is no minion.
func (s Sender) Minion() string {
	if s.Kind == FromMinion || s.Kind == FromClassic {
		return s.Name
	}
	return ""
}

func (s Sender) header() string { return string(s.Kind) + "." + escape(s.Name) }

func parseSender(header string) Sender {
	kind, name, _ := strings.Cut(header, ".")
	return Sender{SenderKind(kind), unescape(name)}
}

// Cause is the reaction that led to an event. The zero Cause is that of an event that no reaction led to.
type Cause struct {
	Seq   uint64 // the event that was reacted to
	Root  uint64 // the first event of the chain
	Depth int    // how many reactions lie between that one and this
	Key   string // which of the reactions to Seq, in the reactor's own words
}

func (c Cause) header() string {
	return fmt.Sprint(c.Seq, " ", c.Root, " ", c.Depth, " ", escape(c.Key))
}

func parseCause(header string) Cause {
	if header == "" {
		return Cause{}
	}
	number := func() uint64 {
		word, rest, _ := strings.Cut(header, " ")
		header = rest
		n, _ := strconv.ParseUint(word, 10, 64) // only the master writes headers
		return n
	}
	c := Cause{Seq: number(), Root: number(), Depth: int(number())}
	c.Key = unescape(header)
	return c
}

type causeKey struct{}

// WithCause makes every job and event that is started under ctx carry the cause.
func WithCause(ctx context.Context, cause Cause) context.Context {
	return context.WithValue(ctx, causeKey{}, cause)
}

// CauseOf returns what [WithCause] set.
func CauseOf(ctx context.Context) Cause {
	cause, _ := ctx.Value(causeKey{}).(Cause)
	return cause
}

// Stamp is a time as Salt writes it in an event's _stamp.
func Stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000000") }
