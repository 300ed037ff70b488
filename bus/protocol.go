package bus

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"time"
)

// ALPN names this protocol in the TLS handshake.
const ALPN = "natron/1"

// Sizes of a call's messages.
const (
	// InlineSize is the most that a peer sends unasked. The master asks for anything larger, piece by piece.
	InlineSize = 8 << 10
	PieceSize  = 256 << 10
	// MaxGreeting bounds the line that each side sends before NATS begins.
	MaxGreeting = 64 << 10
)

// KeepAlive is how long the master leaves a call without a sign of life.
const KeepAlive = 15 * time.Second

// A frame is one of these bytes, the call's number as a uvarint if it goes to the master, and then its content.
const (
	FrameCall   = 'C' // the verb as a part, then the request
	FrameOffer  = 'O' // the verb as a part, then the request's size as a uvarint
	FramePiece  = 'P' // more of an offered request
	FrameNext   = 'N' // asks for more of the answer
	FrameCancel = 'X'

	FrameSend  = 'S' // asks for a piece
	FrameMore  = 'M' // part of the answer, which may be empty
	FrameDone  = 'D' // the last of the answer
	FrameError = 'E' // a byte for the kind of error, then its text
)

// Status is the gate's decision on a key.
type Status string

// The decisions.
const (
	Accepted  Status = "accepted"
	Pending   Status = "pending"
	Rejected  Status = "rejected"
	Denied    Status = "denied"    // the master holds another key for the id
	Deleted   Status = "deleted"   // the key was known, and has just been removed
	Full      Status = "full"      // max_minions, or no room for another pending key
	Duplicate Status = "duplicate" // another daemon is connected with the id
	Invalid   Status = "invalid"   // no minion can have this id
)

// Hello is the line that a minion sends after the TLS handshake.
type Hello struct {
	// Instance tells one run of a daemon from another. It is empty for salt-call, which takes no jobs.
	Instance string `json:"instance,omitempty"`
	// Again says that the last connection was accepted.
	Again bool `json:"again,omitempty"`
	// Retry is how often a pending minion wants its key offered again, in Salt by signing in again.
	Retry          time.Duration     `json:"retry,omitempty"`
	AutosignGrains map[string]string `json:"autosign_grains,omitempty"`
}

// Welcome is the gate's answer. After [Pending] another follows on the same connection; after [Accepted], NATS.
type Welcome struct {
	Status Status `json:"status"`
	Node   string `json:"node,omitempty"`
	Calls  string `json:"calls,omitempty"` // the subject to send calls to
	Inbox  string `json:"inbox,omitempty"` // the prefix of this connection's own reply subjects
	Now    int64  `json:"now,omitempty"`   // the master's clock, in Unix milliseconds
	// Operator says that the connection may read the log itself.
	Operator bool `json:"operator,omitempty"`
}

// WriteGreeting sends a [Hello] or a [Welcome].
func WriteGreeting(w io.Writer, greeting any) error { return json.NewEncoder(w).Encode(greeting) }

// ReadGreeting is the inverse of [WriteGreeting].
func ReadGreeting(r *bufio.Reader, greeting any) error {
	var line []byte
	for len(line) < MaxGreeting {
		part, err := r.ReadSlice('\n')
		if line = append(line, part...); err == nil {
			return json.Unmarshal(line, greeting)
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	return errors.New("the greeting is longer than 64 KiB")
}

// JobSubject is where a minion's daemon gets offers. An empty message there asks whether it is alive.
func JobSubject(id string) string { return "dn." + escape(id) + ".job" }

// MinionSubjects returns where a minion's connection sends calls, and the prefix of its inbox.
func MinionSubjects(node, id string, connection uint64) (calls, inbox string) {
	return "up." + escape(node) + "." + escape(id) + ".req", "dn." + escape(id) + ".r." + strconv.FormatUint(connection, 10)
}

// UserSubjects is [MinionSubjects] for a local user.
func UserSubjects(node string, uid int, connection uint64) (calls, inbox string) {
	prefix := "lo." + escape(node) + "." + strconv.Itoa(uid)
	return prefix + ".req", prefix + ".r." + strconv.FormatUint(connection, 10)
}

// CallFilters cover the calls of all of a node's minions and users.
func CallFilters(node string) []string {
	return []string{"up." + escape(node) + ".*.req", "lo." + escape(node) + ".*.req"}
}

// Errors that keep their identity on the way from the master.
var (
	ErrNotFound   = errors.New("not found")
	ErrRefused    = errors.New("not permitted")
	ErrNoMatch    = errors.New("no minions matched the target")
	ErrBadRequest = errors.New("a bad request")
)

func wireErrors() []error {
	return []error{nil, ErrNotFound, ErrRefused, ErrNoMatch, ErrStopped, ErrBadRequest}
}

// ErrorFrame is the frame that reports err.
func ErrorFrame(err error) []byte {
	frame := []byte{FrameError, 0}
	for kind, known := range wireErrors() {
		if errors.Is(err, known) {
			frame[1] = byte(kind)
		}
	}
	return append(frame, err.Error()...)
}

// RemoteError is what the master answered a call with.
type RemoteError struct {
	text string
	kind error
}

func (e *RemoteError) Error() string { return e.text }
func (e *RemoteError) Unwrap() error { return e.kind }

func parseErrorFrame(content []byte) error {
	if len(content) == 0 || int(content[0]) >= len(wireErrors()) {
		return &RemoteError{text: string(content)}
	}
	return &RemoteError{string(content[1:]), wireErrors()[content[0]]}
}
