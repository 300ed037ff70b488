package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/user"
	"strconv"
	"sync"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"

	"natron/bus"
)

// Gate is what [Server.Serve] needs to let connections in.
type Gate struct {
	Minions    net.Listener
	Local      net.Listener // see [Server.ListenLocal]
	TLS        *tls.Config
	Keys       Keys
	Operations []Operation
	// Classic, if set, takes over each connection that begins as ZeroMQ does.
	Classic func(ctx context.Context, conn net.Conn)
}

// ListenLocal opens the unix socket. Anyone may connect; what they may then do depends on their uid.
func (s *Server) ListenLocal(sockDir string) (net.Listener, error) {
	path := bus.SocketPath(sockDir)
	if err := os.MkdirAll(sockDir, 0o755); err != nil {
		return nil, err
	}
	// The lock on the data folder shows that a socket left here is a dead master's.
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, fmt.Errorf("the socket in sock_dir, whose path must be short: %w", err)
	}
	if err := os.Chmod(path, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Serve takes connections until ctx ends, then cuts them all and waits for their calls to return.
func (s *Server) Serve(ctx context.Context, g Gate) error {
	s.operations = map[string]Operation{}
	for _, op := range g.Operations {
		s.operations[op.Verb] = op
	}
	if err := cmp.Or(s.takeCalls(&s.hub), s.takeCalls(&s.edge)); err != nil {
		return err
	}
	gate := newGate(s, g)
	s.running.Go(func() { Accept(ctx, g.Local, &s.running, s.Log, s.serveLocal) })
	Accept(ctx, g.Minions, &s.running, s.Log, gate.serve)
	s.running.Wait()
	return nil
}

// Accept serves each connection in a goroutine of running. When ctx ends it closes the listener and them all.
func Accept(ctx context.Context, listener net.Listener, running *sync.WaitGroup, log *slog.Logger, serve func(context.Context, net.Conn) error) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			log.Error("A connection could not be accepted", "error", err)
			time.Sleep(100 * time.Millisecond) // out of descriptors, most likely
			continue
		}
		running.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			if err := serve(ctx, conn); err != nil && ctx.Err() == nil {
				log.Debug("A connection ended at the gate", "peer", conn.RemoteAddr(), "error", err)
			}
		})
	}
}

func (s *Server) serveLocal(ctx context.Context, conn net.Conn) error {
	uid, err := peerUID(conn.(*net.UnixConn))
	if err != nil {
		return err
	}
	name := strconv.Itoa(uid)
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	p := s.peers.add(ctx, bus.Sender{Kind: bus.FromUser, Name: name}, User)
	defer s.peers.remove(p)
	p.calls, p.inbox = bus.UserSubjects(s.Node, uid, p.number)
	p.account = &s.edge
	identity := confined(s.edge.Account, name, p.calls, p.inbox+".>")
	if uid == 0 || uid == os.Geteuid() {
		p.Role, p.account, identity = Operator, &s.hub, &natsd.User{Username: name, Account: s.hub.Account}
	}
	s.peers.admit(p)
	return s.splice(p, conn, conn, identity, nil)
}

// splice joins a peer to NATS until either hangs up, or stillAccepted turns false.
func (s *Server) splice(p *Peer, conn net.Conn, from io.Reader, identity *natsd.User, stillAccepted func() bool) error {
	inside, err := s.dial(identity)
	if err != nil {
		return err
	}
	defer inside.Close()
	err = bus.WriteGreeting(conn, bus.Welcome{
		Status: bus.Accepted, Node: s.Node, Calls: p.calls, Inbox: p.inbox, Now: time.Now().UnixMilli(), Operator: p.Role == Operator,
	})
	if err := cmp.Or(err, conn.SetDeadline(time.Time{})); err != nil {
		return err
	}
	go func() { defer p.cut(); forward(inside, from) }()
	go func() { defer p.cut(); forward(conn, inside) }()
	for {
		select {
		case <-p.ctx.Done():
			return nil
		case <-p.recheck:
			if !stillAccepted() {
				return nil
			}
		}
	}
}
