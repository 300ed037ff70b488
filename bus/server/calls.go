package server

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"natron/bus"
	"natron/internal/module"
)

const (
	// Pieces from more uploads at once would make NATS cut off the master itself as a slow reader.
	maxUploads   = 32
	uploadsEach  = 2
	maxHeld      = 1 << 30
	pieceTimeout = 30 * time.Second
	maxOpenCalls = 1024
)

// Operation is one kind of call, and who may make it. The role is checked before the request is even received.
type Operation struct {
	Verb   string
	Roles  Role
	Handle func(ctx context.Context, from *Peer, request []byte, answer *Answer) error
}

// Op makes an operation with one answer; see [bus.Encode] for both types.
func Op[Q, A any](verb string, roles Role, handle func(context.Context, *Peer, Q) (A, error)) Operation {
	return StreamOp(verb, roles, func(ctx context.Context, from *Peer, request Q, answer *Answer) error {
		result, err := handle(ctx, from, request)
		if err != nil {
			return err
		}
		body, err := bus.Encode(result)
		if err == nil {
			_, err = answer.Write(body)
		}
		return err
	})
}

// StreamOp makes an operation that writes its answer as it goes.
func StreamOp[Q any](verb string, roles Role, handle func(context.Context, *Peer, Q, *Answer) error) Operation {
	return Operation{verb, roles, func(ctx context.Context, from *Peer, body []byte, answer *Answer) error {
		var request Q
		if err := bus.Decode(body, &request); err != nil {
			return fmt.Errorf("a bad request for %s: %w", verb, err)
		}
		return handle(ctx, from, request, answer)
	}}
}

// call is the master's end of one call.
type call struct {
	*Answer
	cancel context.CancelFunc
	pieces chan []byte
}

func (s *Server) takeCalls(a *account) error {
	for _, filter := range bus.CallFilters(s.Node) {
		sub, err := a.conn.Subscribe(filter, func(m *nats.Msg) {
			if p := s.sender(m); p != nil && p.account == a {
				signal(p.spoke)
				s.takeFrame(p, m)
			}
		})
		if err != nil {
			return err
		}
		if err := sub.SetPendingLimits(-1, maxPending); err != nil {
			return err
		}
	}
	return a.conn.Flush()
}

// sender finds a message's connection. Permissions prove the subject but not the reply subject, which could
// otherwise aim the master's answer at another minion.
func (s *Server) sender(m *nats.Msg) *Peer {
	tokens := strings.SplitN(m.Reply, ".", 6)
	place := 3 // dn.M.r.NUMBER
	if tokens[0] == "lo" {
		place = 4 // lo.N.U.r.NUMBER
	}
	if len(tokens) <= place || strings.ContainsAny(m.Reply, "*>") {
		return nil
	}
	number, _ := strconv.ParseUint(tokens[place], 10, 64) // no peer has the number 0
	p := s.peers.find(number)
	if p == nil || m.Subject != p.calls || !strings.HasPrefix(m.Reply, p.inbox+".") {
		return nil
	}
	return p
}

// takeFrame never waits, since every peer's frames pass through it.
func (s *Server) takeFrame(p *Peer, m *nats.Msg) {
	number, n := binary.Uvarint(m.Data[min(1, len(m.Data)):])
	if n <= 0 {
		return
	}
	kind, content := m.Data[0], m.Data[1+n:]
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	switch c := p.open[number]; {
	case c == nil && (kind == bus.FrameCall || kind == bus.FrameOffer):
		err = s.begin(p, number, m.Reply, kind, content)
	case c == nil:
		err = errors.New("the master knows of no such call")
	case kind == bus.FrameCancel:
		c.cancel()
	default:
		c.expect(m.Reply)
		if kind == bus.FramePiece {
			select {
			case c.pieces <- content:
			default:
				c.cancel()
			}
		}
	}
	if err != nil && kind != bus.FrameCancel {
		_ = p.account.conn.Publish(m.Reply, bus.ErrorFrame(err)) // fails only as the master stops
	}
}

func (s *Server) begin(p *Peer, number uint64, reply string, kind byte, content []byte) error {
	verb, request, err := bus.CutPart(content)
	if err != nil {
		return err
	}
	op, known := s.operations[string(verb)]
	size := uint64(0)
	if kind == bus.FrameOffer {
		size, _ = binary.Uvarint(request)
	}
	switch {
	case p.ctx.Err() != nil:
		return bus.ErrStopped
	case !known || op.Roles&p.Role == 0:
		return fmt.Errorf("%w: %s may not call %.40q", bus.ErrRefused, p.Name, verb)
	case len(request) > bus.InlineSize || size > bus.MaxMessage:
		return errors.New("the request is larger than the limit of 256 MiB")
	case len(p.open) >= maxOpenCalls && p.Role != Operator:
		return fmt.Errorf("more than %d calls are open at once", maxOpenCalls)
	}
	ctx, cancel := context.WithCancel(p.ctx)
	c := &call{Answer: newAnswer(ctx, p.account.conn), cancel: cancel}
	if size > 0 {
		c.pieces = make(chan []byte, 1)
	}
	if p.open == nil {
		p.open = map[uint64]*call{}
	}
	p.open[number] = c
	c.expect(reply)
	s.running.Go(func() {
		c.finish(s.handle(ctx, p, c, op, request, int64(size)))
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.open, number)
	})
	return nil
}

func (s *Server) handle(ctx context.Context, p *Peer, c *call, op Operation, request []byte, size int64) (err error) {
	defer module.Recover(op.Verb, &err)
	if size > 0 {
		var release func()
		if request, release, err = s.receive(ctx, p, c, size); err != nil {
			return err
		}
		defer release()
	}
	return op.Handle(ctx, p, request, c.Answer)
}

// receive asks for an offered request piece by piece, when there is room for it. Call release once it is handled.
func (s *Server) receive(ctx context.Context, p *Peer, c *call, size int64) (request []byte, release func(), err error) {
	for _, turns := range []chan struct{}{p.uploads, s.uploads} {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	if err := s.held.Acquire(ctx, size); err != nil {
		return nil, nil, err
	}
	release = func() { s.held.Release(size) }
	for err == nil && int64(len(request)) < size {
		c.askForPiece()
		select {
		case piece := <-c.pieces:
			if int64(len(piece)) != min(bus.PieceSize, size-int64(len(request))) {
				err = errors.New("a piece of the request has the wrong size")
			}
			request = append(request, piece...)
		case <-time.After(pieceTimeout):
			err = errors.New("the rest of the request did not come")
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		release()
	}
	return request, release, err
}
