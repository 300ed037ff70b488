// Package server is the master's end of the bus: the embedded NATS server, the gate before it, and ingest.
//
// Only a connection that the gate has authenticated reaches NATS, and it can use no subjects but its own. Who a
// message is from is decided by its connection. Minions never write to a stream: ingest checks, stamps and stores
// what they send, and only then acknowledges it.
package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"natron/bus"
)

const (
	maxPending = 256 << 20
	// Neither account imports from the other, and only HUB has JetStream.
	accounts = `accounts { HUB { jetstream: enabled }, EDGE {}, SYS {} }, system_account: SYS`
)

// Options say where a server keeps its data, and how much.
type Options struct {
	Node     string
	DataDir  string
	MaxAge   time.Duration
	MaxBytes int64 // 0 is half of the free disk
	Log      *slog.Logger
}

// Server is a running bus with its store. It takes no connections until [Server.Serve].
type Server struct {
	Options
	Store *bus.Store

	nats       *natsd.Server
	hub, edge  account
	passes     sync.Map // a NATS client's id to its user, from the gate's dial until NATS has asked
	disk       *disk
	closers    []func()
	operations map[string]Operation
	peers      peerTable
	uploads    chan struct{}
	held       *semaphore.Weighted // the bytes of large requests that are being received or handled
	running    sync.WaitGroup
}

// account is one of the two, with the master's own connection to it.
type account struct {
	*natsd.Account
	conn *nats.Conn
}

// Start opens the store, which it locks against other masters. A start that fails undoes itself.
func Start(ctx context.Context, options Options) (_ *Server, err error) {
	s := &Server{Options: options, uploads: make(chan struct{}, maxUploads), held: semaphore.NewWeighted(maxHeld)}
	s.peers.init()
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	unlock, err := bus.ClaimDataDir(options.DataDir)
	if err != nil {
		return nil, err
	}
	s.closers = append(s.closers, unlock)
	s.disk = newDisk(options.DataDir)
	if err := s.startNATS(); err != nil {
		return nil, err
	}
	return s, s.openStore(ctx)
}

func (s *Server) startNATS() (err error) {
	options := &natsd.Options{
		ServerName: s.Node, DontListen: true, NoSigs: true, CustomClientAuthentication: passCheck{&s.passes},
		// A cluster must never be given this folder: it would delete the streams in it as orphans.
		JetStream: true, StoreDir: filepath.Join(s.DataDir, "single"), JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 30,
		SyncAlways: true, DisableJetStreamBanner: true,
		MaxPayload: 1 << 20, MaxPending: maxPending, MaxSubs: 20_000, AuthTimeout: 30, PingInterval: 30 * time.Second,
	}
	if err := options.ProcessConfigString(accounts); err != nil {
		return err
	}
	if err := os.MkdirAll(options.StoreDir, 0o700); err != nil {
		return err
	}
	if s.nats, err = natsd.NewServer(options); err != nil {
		return err
	}
	log := &natsLog{Logger: s.Log}
	s.nats.SetLogger(log, false, false)
	s.nats.Start()
	s.closers = append(s.closers, func() { s.nats.Shutdown(); s.nats.WaitForShutdown() })
	if fatal := log.fatal.Load(); fatal != nil {
		return errors.New(*fatal)
	}
	if s.hub, err = s.join("HUB"); err != nil {
		return err
	}
	s.edge, err = s.join("EDGE")
	return err
}

type ownDialer struct {
	*Server
	user *natsd.User
}

func (d ownDialer) InProcessConn() (net.Conn, error) { return d.dial(d.user) }

func (s *Server) join(name string) (joined account, err error) {
	if joined.Account, err = s.nats.LookupAccount(name); err != nil {
		return joined, err
	}
	joined.conn, err = nats.Connect("", nats.InProcessServer(ownDialer{s, &natsd.User{Username: "master", Account: joined.Account}}),
		nats.NoReconnect(), nats.Timeout(time.Minute), nats.PingInterval(time.Hour),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.Log.Error("The bus failed", "error", err) }),
		nats.ClosedHandler(func(*nats.Conn) { s.disk.suspect() }),
	)
	if err == nil {
		s.closers = append(s.closers, joined.conn.Close)
	}
	return joined, err
}

func (s *Server) openStore(ctx context.Context) (err error) {
	maxBytes := s.MaxBytes
	if maxBytes == 0 {
		if maxBytes, err = s.disk.share(); err != nil {
			return err
		}
	}
	s.Store, err = bus.OpenStore(ctx, s.hub.conn, bus.StoreOptions{
		Node: s.Node, Replicas: 1, MaxAge: s.MaxAge, MaxBytes: maxBytes, Room: s.disk.room, Stalled: s.disk.suspect,
	})
	if err != nil {
		return err
	}
	// The store outlasts ctx, so that the parts can record how they ended.
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := s.Store.Run(writing); err != nil {
			s.Log.Error("The event log cannot be written", "error", err)
		}
	}()
	s.closers = append(s.closers, func() { stop(); <-stopped })
	return nil
}

// Close commits what is queued, and stops the server.
func (s *Server) Close() {
	for i := len(s.closers) - 1; i >= 0; i-- {
		s.closers[i]()
	}
	s.closers = nil
}

// Offer sends an encoded [bus.Offer] to a minion's daemon. It is dropped if none is connected.
func (s *Server) Offer(id string, offer []byte) {
	if err := s.edge.conn.Publish(bus.JobSubject(id), offer); err != nil {
		s.Log.Debug("A job could not be offered", "minion", id, "error", err)
	}
}

// ErrUnhealthy says that the store has stopped, as after a full disk, and that a new [Start] will cure it.
var ErrUnhealthy = errors.New("the event log must be opened again")

// Watch returns [ErrUnhealthy] once the store has stopped and the disk has room, or nil when ctx ends.
func (s *Server) Watch(ctx context.Context) error {
	for s.disk.awaitSuspicion(ctx, s.Log) {
		if health := s.nats.Healthz(nil); health.Error != "" {
			return fmt.Errorf("%w: %s", ErrUnhealthy, health.Error)
		}
		if s.hub.conn.IsClosed() || s.edge.conn.IsClosed() {
			return fmt.Errorf("%w: the master lost its own connection", ErrUnhealthy)
		}
	}
	return nil
}
