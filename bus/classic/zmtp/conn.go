// Package zmtp is a ZeroMQ connection that is safe to open to anyone.
//
// No length that a peer claims is believed: it is checked against a limit first, and memory grows only with the
// bytes that arrive. A connection may idle for ever, but a message once begun must end within a minute. zmq4 does
// the handshake and sees nothing else, since its own reader allocates whatever a header claims.
package zmtp

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/null"
)

// Role is a socket type.
type Role = zmq4.SocketType

// The master's roles, and a minion's.
const (
	Router = zmq4.Router
	Pub    = zmq4.Pub
	Req    = zmq4.Req
	Sub    = zmq4.Sub
)

const (
	flagMore    = 1
	flagLong    = 2
	flagCommand = 4

	greetingSize = 64
	maxCommand   = 1 << 10
	maxFrames    = 4
	firstRead    = 16 << 10

	handshakeTimeout = 10 * time.Second
	messageTimeout   = time.Minute
	writeTimeout     = 30 * time.Second
	slowestRate      = 256 << 10 // bytes a second, for the time that a large write is given on top
)

// ErrTooLarge is the error for a message past its limit.
var ErrTooLarge = errors.New("the message is too large")

// Conn is an open connection. One goroutine may receive, and any may send.
type Conn struct {
	net.Conn
	in      *bufio.Reader
	writing sync.Mutex
}

// Open shakes hands. The caller closes raw, whatever the outcome.
func Open(raw net.Conn, role Role) (c *Conn, err error) {
	defer func() {
		if cause := recover(); cause != nil { // zmq4 panics at a malformed READY
			c, err = nil, fmt.Errorf("a malformed handshake: %v", cause)
		}
	}()
	c = &Conn{Conn: raw, in: bufio.NewReaderSize(raw, 2<<10)}
	if err := raw.SetDeadline(time.Now().Add(handshakeTimeout)); err != nil {
		return nil, err
	}
	guard := &handshakeGuard{Conn: c, allowed: io.LimitReader(c.in, greetingSize)}
	_, err = zmq4.Open(guard, null.Security(), role, nil, role == Router || role == Pub, nil)
	return c, err
}

// handshakeGuard lets zmq4 read the greeting, and then one command that has been checked.
type handshakeGuard struct {
	*Conn
	allowed io.Reader
	greeted bool
}

func (g *handshakeGuard) Read(p []byte) (int, error) {
	n, err := g.allowed.Read(p)
	if n > 0 || g.greeted || !errors.Is(err, io.EOF) {
		return n, err
	}
	g.greeted = true
	flags, size, err := g.header()
	if err != nil {
		return 0, err
	}
	command, err := g.command(flags, size)
	if err != nil {
		return 0, err
	}
	g.allowed = bytes.NewReader(appendFrame(nil, flagCommand, command))
	return g.allowed.Read(p)
}

func (c *Conn) header() (flags byte, size uint64, err error) {
	if flags, err = c.in.ReadByte(); err != nil {
		return 0, 0, err
	}
	if flags&flagLong == 0 {
		short, err := c.in.ReadByte()
		return flags, uint64(short), err
	}
	var long [8]byte
	_, err = io.ReadFull(c.in, long[:])
	return flags, binary.BigEndian.Uint64(long[:]), err
}

func (c *Conn) command(flags byte, size uint64) ([]byte, error) {
	if flags&^flagLong != flagCommand || size > maxCommand {
		return nil, errors.New("a malformed command")
	}
	return c.body(int(size))
}

func (c *Conn) body(size int) ([]byte, error) {
	var body []byte
	for len(body) < size {
		have, more := len(body), min(size-len(body), max(len(body), firstRead))
		body = slices.Grow(body, more)[:have+more]
		if _, err := io.ReadFull(c.in, body[have:]); err != nil {
			return nil, err
		}
	}
	return body, nil
}

// Receive returns the frames of the next message, which together are at most limit bytes. Only the last may be
// larger than 1 KiB. Before that one is read, reserve, if not nil, is told its size and may wait or refuse.
// After an error the connection is of no more use.
func (c *Conn) Receive(limit int, reserve func(size int) error) (frames [][]byte, err error) {
	for {
		if len(frames) == 0 {
			if err := c.awaitMessage(); err != nil {
				return nil, err
			}
		}
		flags, size, err := c.header()
		switch last := flags&flagMore == 0; {
		case err != nil:
		case flags&flagCommand != 0 && len(frames) == 0:
			if err = c.obey(flags, size); err == nil {
				continue
			}
		case flags&^(flagMore|flagLong) != 0 || len(frames) == maxFrames:
			err = errors.New("a malformed message")
		case size > uint64(limit) || !last && size > maxCommand:
			err = ErrTooLarge
		case last && reserve != nil:
			err = reserve(int(size))
		}
		if err != nil {
			return nil, err
		}
		frame, err := c.body(int(size))
		if err != nil {
			return nil, err
		}
		if frames, limit = append(frames, frame), limit-len(frame); flags&flagMore == 0 {
			return frames, nil
		}
	}
}

func (c *Conn) awaitMessage() error {
	if err := c.SetReadDeadline(time.Time{}); err != nil {
		return err
	}
	if _, err := c.in.Peek(1); err != nil {
		return err
	}
	return c.SetReadDeadline(time.Now().Add(messageTimeout))
}

// obey answers a PING, whose context follows two bytes of time to live, and passes over any other command.
func (c *Conn) obey(flags byte, size uint64) error {
	command, err := c.command(flags, size)
	if rest, isPing := bytes.CutPrefix(command, []byte("\x04PING")); isPing && len(rest) >= 2 {
		return c.Send(appendFrame(nil, flagCommand, append([]byte("\x04PONG"), rest[2:]...)))
	}
	return err
}

func appendFrame(out []byte, flags byte, body []byte) []byte {
	if len(body) > 255 {
		out = binary.BigEndian.AppendUint64(append(out, flags|flagLong), uint64(len(body)))
	} else {
		out = append(out, flags, byte(len(body)))
	}
	return append(out, body...)
}

// Message frames a message, once for any number of connections.
func Message(frames ...[]byte) (encoded []byte) {
	for _, frame := range frames[:len(frames)-1] {
		encoded = appendFrame(encoded, flagMore, frame)
	}
	return appendFrame(encoded, 0, frames[len(frames)-1])
}

// Prefix is a frame to send just ahead of a [Message], of which it becomes the first.
func Prefix(frame []byte) []byte { return appendFrame(nil, flagMore, frame) }

// Send writes what [Message] and [Prefix] made. It fails if the peer does not read it in time.
func (c *Conn) Send(encoded ...[]byte) error {
	size := 0
	for _, part := range encoded {
		size += len(part)
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := c.SetWriteDeadline(time.Now().Add(writeTimeout + time.Duration(size/slowestRate)*time.Second)); err != nil {
		return err
	}
	_, err := (*net.Buffers)(&encoded).WriteTo(c.Conn)
	return err
}
