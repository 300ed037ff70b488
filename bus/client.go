package bus

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

const pingInterval = 30 * time.Second

// ErrDisconnected says that the connection to the master ended. The outcome of a call under way is then unknown.
var ErrDisconnected = errors.New("the connection to the master was lost")

// Client is one connection to a master. It never reconnects: dial again.
type Client struct {
	Welcome
	nats   *nats.Conn
	closed chan struct{}
	calls  atomic.Uint64
	padded atomic.Bool // an answer holds padding
}

// madeConn hands nats.go a connection that has passed the gate already.
type madeConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c madeConn) Read(p []byte) (int, error)         { return c.reader.Read(p) }
func (c madeConn) Dial(_, _ string) (net.Conn, error) { return c, nil }

func newClient(conn net.Conn, reader *bufio.Reader, welcome Welcome) (*Client, error) {
	c := &Client{Welcome: welcome, closed: make(chan struct{})}
	var err error
	c.nats, err = nats.Connect("nats://master",
		nats.SetCustomDialer(madeConn{conn, reader}), nats.SkipHostLookup(), nats.NoReconnect(), nats.IgnoreDiscoveredServers(),
		nats.CustomInboxPrefix(welcome.Inbox), nats.Timeout(handshakeTimeout), nats.PingInterval(pingInterval),
		nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // each also fails the call that it concerns
	)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrDisconnected, err)
	}
	return c, nil
}

// Close ends the connection.
func (c *Client) Close() { c.nats.Close() }

// Closed is closed once the connection has ended, for whatever reason.
func (c *Client) Closed() <-chan struct{} { return c.closed }

// IsClosed reports whether the connection has ended.
func (c *Client) IsClosed() bool { return c.nats.IsClosed() }

// TakeJobs passes each offer for a minion to take, one at a time and in order. An offer that cannot be read comes
// as an error; a probe, as an offer with no jid.
func (c *Client) TakeJobs(id string, take func(Offer, error)) error {
	_, err := c.nats.Subscribe(JobSubject(id), func(m *nats.Msg) {
		var offer Offer
		if len(m.Data) == 0 {
			take(offer, nil)
			return
		}
		err := Decode(m.Data, &offer)
		take(offer, err)
	})
	return err
}

// Call sends a request and decodes the answer, unless answer is nil; see [Encode]. A refusal is a [*RemoteError].
func (c *Client) Call(ctx context.Context, verb string, request, answer any) error {
	stream, err := c.Open(ctx, verb, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	body, err := io.ReadAll(stream)
	if err != nil || answer == nil {
		return err
	}
	return Decode(body, answer)
}

// Watch makes a call whose answer is a series of messages, and ranges over them. An error is the last.
func Watch[T any](ctx context.Context, c *Client, verb string, request any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var message T
		stream, err := c.Open(ctx, verb, request)
		if err != nil {
			yield(message, err)
			return
		}
		defer stream.Close()
		for parts := bufio.NewReader(stream); ; {
			var message T
			err := readPart(parts, &message)
			if errors.Is(err, io.EOF) || !yield(message, err) || err != nil {
				return
			}
		}
	}
}

func readPart(r *bufio.Reader, message any) error {
	size, err := binary.ReadUvarint(r)
	if err != nil {
		return err
	}
	part := make([]byte, min(size, MaxMessage))
	if _, err := io.ReadFull(r, part); err != nil {
		return err
	}
	return Decode(part, message)
}

// Raw is a request that is encoded already.
type Raw []byte

// Open sends a request, and returns the answer as a stream once its first piece is there.
func (c *Client) Open(ctx context.Context, verb string, request any) (io.ReadCloser, error) {
	body, isRaw := request.(Raw)
	if !isRaw {
		var err error
		if body, err = Encode(request); err != nil {
			return nil, err
		}
	}
	a := &answer{ctx: ctx, client: c, number: c.calls.Add(1)}
	head := AppendPart(nil, []byte(verb))
	if len(body) <= InlineSize {
		a.exchange(FrameCall, append(head, body...))
	} else {
		a.unsent = body
		a.exchange(FrameOffer, binary.AppendUvarint(head, uint64(len(body))))
	}
	if err := a.fill(); err != nil && !errors.Is(err, io.EOF) {
		a.Close()
		return nil, err
	}
	return a, nil
}

// answer is the client's end of one call. Each frame that it sends is answered by exactly one.
type answer struct {
	ctx    context.Context
	client *Client
	number uint64
	unsent []byte
	wanted bool // the master has asked for a piece
	unread []byte
	ended  bool // the master has forgotten the call
	err    error

	ahead     <-chan reply // the next piece, if it has been asked for
	stopAhead context.CancelFunc
	pieces    int // the full ones so far
	padding   []byte
}

func (a *answer) frame(kind byte, content []byte) []byte {
	frame := append(make([]byte, 0, 1+binary.MaxVarintLen64+len(content)), kind)
	return append(binary.AppendUvarint(frame, a.number), content...)
}

// reply is the master's answer to one frame.
type reply struct {
	message *nats.Msg
	err     error
}

func (a *answer) request(ctx context.Context, frame []byte) reply {
	ctx, cancel := context.WithTimeout(ctx, 4*KeepAlive)
	defer cancel()
	message, err := a.client.nats.RequestWithContext(ctx, a.client.Calls, frame)
	return reply{message, err}
}

func (a *answer) exchange(kind byte, content []byte) {
	a.receive(a.request(a.ctx, a.frame(kind, content)))
}

func (a *answer) receive(r reply) {
	switch {
	case a.ctx.Err() != nil:
		a.err = context.Cause(a.ctx)
	case r.err != nil || len(r.message.Data) == 0:
		a.client.Close()
		a.err = ErrDisconnected
	default:
		a.take(r.message.Data[0], r.message.Data[1:])
	}
	if a.err == nil && len(a.unread) == PieceSize && !a.wanted {
		a.pad()
		a.readAhead()
	}
}

// pad makes the heap look larger for as long as a long answer lasts. Each piece is a new allocation, and with a
// minion's small heap the collector would otherwise take most of the transfer's time.
func (a *answer) pad() {
	const after, size = 16, 16 << 20
	if a.pieces++; a.pieces >= after && a.client.padded.CompareAndSwap(false, true) {
		a.padding = make([]byte, size)
	}
}

// readAhead has the next piece travel while the caller works on this one.
func (a *answer) readAhead() {
	ctx, cancel := context.WithCancel(a.ctx)
	next := make(chan reply, 1)
	a.ahead, a.stopAhead = next, cancel
	go func() {
		defer cancel()
		next <- a.request(ctx, a.frame(FrameNext, nil))
	}()
}

func (a *answer) take(kind byte, content []byte) {
	switch a.wanted = kind == FrameSend; kind {
	case FrameSend, FrameMore:
		a.unread = content
	case FrameDone:
		a.unread, a.ended, a.err = content, true, io.EOF
	case FrameError:
		a.ended, a.err = true, parseErrorFrame(content)
	default:
		a.err = fmt.Errorf("the master sent a frame of the unknown kind %q", kind)
	}
}

// fill waits until there is something to read, or an error.
func (a *answer) fill() error {
	for len(a.unread) == 0 {
		switch {
		case a.err != nil:
			return a.err
		case a.ahead != nil:
			next := <-a.ahead
			a.ahead = nil
			a.receive(next)
		case a.wanted:
			piece := a.unsent[:min(len(a.unsent), PieceSize)]
			a.unsent = a.unsent[len(piece):]
			a.exchange(FramePiece, piece)
		default:
			a.exchange(FrameNext, nil)
		}
	}
	return nil
}

func (a *answer) Read(p []byte) (int, error) {
	if err := a.fill(); err != nil {
		return 0, err
	}
	n := copy(p, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

// WriteTo saves [io.Copy] a copy of each piece.
func (a *answer) WriteTo(w io.Writer) (total int64, err error) {
	for err == nil {
		if err = a.fill(); errors.Is(err, io.EOF) {
			return total, nil
		} else if err == nil {
			var n int
			n, err = w.Write(a.unread)
			a.unread, total = a.unread[n:], total+int64(n)
		}
	}
	return total, err
}

func (a *answer) Close() error {
	if a.ahead != nil {
		a.stopAhead()
	}
	if a.padding != nil {
		a.padding = nil
		a.client.padded.Store(false)
	}
	if !a.ended {
		a.ended, a.err = true, net.ErrClosed
		// If this fails the connection has ended, which cancels the call too.
		_ = a.client.nats.PublishRequest(a.client.Calls, a.client.Inbox+".none", a.frame(FrameCancel, nil))
	}
	return nil
}
