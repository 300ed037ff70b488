package bus

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"natron/internal/module"
	"natron/internal/value"
)

// Limits on what a minion sends.
const (
	MaxEvent   = 16 << 20
	MaxMessage = value.MaxPacked + 1<<20
)

const jidLayout = "20060102150405.000000"

// JIDs makes job ids: the time in 20 digits, as in Salt, and never the same twice.
type JIDs struct {
	mu   sync.Mutex
	last time.Time
}

// Next returns a jid later than all before it.
func (j *JIDs) Next() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.last = j.last.Add(time.Microsecond)
	if now := time.Now().UTC().Truncate(time.Microsecond); now.After(j.last) {
		j.last = now
	}
	return strings.Replace(j.last.Format(jidLayout), ".", "", 1)
}

// After keeps later jids above t, even if the clock has been set back.
func (j *JIDs) After(t time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if t.After(j.last) {
		j.last = t.UTC().Truncate(time.Microsecond)
	}
}

// ParseJID checks a jid, and returns its time.
func ParseJID(jid string) (time.Time, error) {
	if len(jid) == len(jidLayout)-1 && strings.Trim(jid, "0123456789") == "" {
		if t, err := time.Parse(jidLayout, jid[:14]+"."+jid[14:]); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a job id, which has 20 digits", jid)
}

// Offer is a job on its way to one minion.
type Offer struct {
	JID string `arg:"jid"`
	// Load holds Salt's fields: fun, arg, tgt, tgt_type, user and any others. It is left out of a large offer,
	// and the minion then asks for it with [VerbJob].
	Load *value.Dict `arg:"load,omitempty"`
	// Deadline is when the master stops offering, in Unix milliseconds by its own clock.
	Deadline int `arg:"deadline"`
	// Heartbeat is how often the minion must say that the job is still running.
	Heartbeat time.Duration `arg:"heartbeat"`
	Reaction  bool          `arg:"reaction,omitempty"`
	// Resumed says that an earlier life of the master may have offered it already.
	Resumed bool `arg:"resumed,omitempty"`
}

// EntryKind says what a minion is reporting.
type EntryKind string

// The kinds of entry.
const (
	EntryEvent  EntryKind = "event"
	EntryBeacon EntryKind = "beacon" // an event that a full outbox gives up first
	EntryReturn EntryKind = "return"
	// EntryOwnJob is the return of a job that the minion began itself, by schedule or salt-call.
	EntryOwnJob EntryKind = "own"
)

// Entry is one thing in a minion's outbox.
type Entry struct {
	ID   string      `arg:"id"` // unique for its minion
	Kind EntryKind   `arg:"kind"`
	Tag  string      `arg:"tag,omitempty"`
	JID  string      `arg:"jid,omitempty"` // the job that it is the return of, or that sent it
	Made int         `arg:"made"`          // Unix milliseconds by the minion's clock
	Data *value.Dict `arg:"data"`
}

// Encode fails for an entry that the master would have to drop for its size or its tag's.
func (e Entry) Encode() ([]byte, error) {
	encoded, err := Encode(e)
	switch isEvent := e.Kind == EntryEvent || e.Kind == EntryBeacon; {
	case isEvent && (e.Tag == "" || len(e.Tag) > MaxTag):
		return nil, fmt.Errorf("a tag must be 1 to %d bytes long", MaxTag)
	case isEvent && len(encoded) > MaxEvent:
		return nil, errors.New("the event is larger than the limit of 16 MiB")
	}
	return encoded, err
}

// Encode packs a struct whose fields have arg tags, or any other value.
func Encode(message any) ([]byte, error) { return value.Pack(value.From(message)) }

// Decode is the inverse of [Encode]. Fields that the struct lacks are passed over, for the sake of later releases.
func Decode(data []byte, message any) error {
	if target, ok := message.(*any); ok {
		v, err := value.Unpack(data)
		*target = v
		return err
	}
	fields, err := value.UnpackDict(data)
	if target, ok := message.(**value.Dict); ok || err != nil {
		if ok {
			*target = fields
		}
		return err
	}
	return module.BindKnown(message, fields)
}

// AppendPart adds a part to a message of several, each of which can be decoded, or fail to be, alone.
func AppendPart(message, part []byte) []byte {
	return append(binary.AppendUvarint(message, uint64(len(part))), part...)
}

// CutPart is the inverse of [AppendPart].
func CutPart(message []byte) (part, rest []byte, err error) {
	size, n := binary.Uvarint(message)
	if n <= 0 || size > uint64(len(message)-n) {
		return nil, nil, errors.New("a message is cut short")
	}
	return message[n : n+int(size)], message[n+int(size):], nil
}
