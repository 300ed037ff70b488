package server

import (
	"context"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"natron/bus"
)

// Answer is what a call sends back. It holds at most one piece that the caller has not asked for, so a write
// waits for a slow caller, and fails once the caller has gone.
type Answer struct {
	ctx   context.Context
	conn  *nats.Conn
	taken chan struct{} // a frame has gone out

	mu        sync.Mutex
	reply     string // where the caller waits for a frame, if it does
	keepAlive *time.Timer
	frame     []byte // a byte for its kind, then what has been written
	due       bool   // send what there is, though the piece is not full
	wantPiece bool
	finished  bool
	err       error
	closed    bool // the last frame has gone out
}

func newAnswer(ctx context.Context, conn *nats.Conn) *Answer {
	a := &Answer{ctx: ctx, conn: conn, taken: make(chan struct{}, 1), frame: make([]byte, 1, 64)}
	a.keepAlive = time.AfterFunc(bus.KeepAlive, a.Flush)
	return a
}

// Write adds to the answer. It is sent when a piece is full, on [Answer.Flush], and at the end of the call.
func (a *Answer) Write(p []byte) (int, error) {
	for rest := p; ; {
		a.update(func() {
			n := min(len(rest), 1+bus.PieceSize-len(a.frame))
			a.frame, rest = append(a.frame, rest[:n]...), rest[n:]
		})
		if len(rest) == 0 {
			return len(p), a.ctx.Err()
		}
		if err := a.awaitTaken(); err != nil {
			return len(p) - len(rest), err
		}
	}
}

// Flush sends what has been written as soon as the caller asks, with whatever is written until then.
func (a *Answer) Flush() { a.update(func() { a.due = true }) }

// Send writes and flushes one message of a series, for [bus.Watch].
func (a *Answer) Send(message any) error {
	body, err := bus.Encode(message)
	if err == nil {
		_, err = a.Write(bus.AppendPart(nil, body))
	}
	a.Flush()
	return err
}

func (a *Answer) awaitTaken() error {
	select {
	case <-a.taken:
		return nil
	case <-a.ctx.Done():
		return a.ctx.Err()
	}
}

func (a *Answer) expect(reply string) {
	a.update(func() {
		a.reply = reply
		a.keepAlive.Reset(bus.KeepAlive)
	})
}

func (a *Answer) askForPiece() { a.update(func() { a.wantPiece = true }) }

// finish returns when the caller has had the whole answer, or has gone.
func (a *Answer) finish(err error) {
	defer a.keepAlive.Stop()
	var closed bool
	for a.update(func() { a.finished, a.err = true, err }); ; {
		if a.update(func() { closed = a.closed }); closed || a.awaitTaken() != nil {
			return
		}
	}
}

// update makes a change, and then sends a frame if the caller waits for one and there is one to send.
func (a *Answer) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	switch {
	case a.reply == "" || a.ctx.Err() != nil:
		return
	case a.finished && a.err == nil:
		a.frame[0], a.closed = bus.FrameDone, true
	case a.finished && len(a.frame) == 1:
		a.frame, a.closed = bus.ErrorFrame(a.err), true
	case a.wantPiece:
		a.frame[0], a.wantPiece = bus.FrameSend, false
	case a.finished || a.due || len(a.frame) > bus.PieceSize:
		a.frame[0] = bus.FrameMore
	default:
		return
	}
	_ = a.conn.Publish(a.reply, a.frame[:min(len(a.frame), 1+bus.PieceSize)]) // fails only as the master stops
	a.reply, a.frame, a.due = "", a.frame[:1], false
	signal(a.taken)
}
