// Package master serves the fleet. It only wires the parts together: see its sub-packages for what they promise.
package master

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"

	"golang.org/x/sync/errgroup"

	"natron/bus/pki"
	"natron/bus/server"
	"natron/internal/config"
)

type options struct {
	Interface   string `arg:"interface" doc:"the address to listen on"`
	Port        int    `arg:"ret_port" doc:"the port that minions connect to"`
	KeySize     int    `arg:"keysize" default:"2048" doc:"the bits of a new master key"`
	MaxLogBytes int64  `arg:"event_log_max_bytes" doc:"how large the log may grow; by default half of the free disk"`
}

// Run serves until ctx ends. It calls ready, which may be nil, each time that it has begun to take connections.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, ready func()) error {
	if err := cfg.ReportUnsupported(log); err != nil {
		return err
	}
	for {
		// Every part recovers from a crash, so beginning again is how a store that stopped is cured.
		err := serve(ctx, cfg, log, ready)
		if !errors.Is(err, server.ErrUnhealthy) || ctx.Err() != nil {
			return err
		}
		log.Warn("The master is starting again", "reason", err)
	}
}

func serve(ctx context.Context, cfg *config.Config, log *slog.Logger, ready func()) error {
	var o options
	keep, err := cfg.KeepJobs()
	if err := cmp.Or(err, cfg.Decode(&o)); err != nil {
		return err
	}
	srv, err := server.Start(ctx, server.Options{Node: "master", DataDir: cfg.DataDir(), MaxAge: keep, MaxBytes: o.MaxLogBytes, Log: log})
	if err != nil {
		return err
	}
	defer srv.Close()
	h, err := newHub(ctx, cfg, log, srv)
	if err != nil {
		return err
	}
	gate, err := h.openGate(ctx, o)
	if err != nil {
		return err
	}
	parts, ctx := errgroup.WithContext(ctx)
	for _, part := range h.parts {
		parts.Go(func() error { return part(ctx) })
	}
	parts.Go(func() error { return srv.Serve(ctx, gate) })
	log.Info("The master is running", "address", gate.Minions.Addr())
	if ready != nil {
		ready()
	}
	if err := parts.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (h *hub) openGate(ctx context.Context, o options) (gate server.Gate, err error) {
	gate.Keys, gate.Operations = h.policy, h.operations()
	key, err := pki.LoadOrCreate(h.Config.PKIDir, "master", o.KeySize)
	if err != nil {
		return gate, err
	}
	if gate.TLS, err = pki.MasterTLS(key); err != nil {
		return gate, err
	}
	if err := h.loadClassic(ctx, key); err != nil {
		return gate, err
	}
	// The socket comes first: whoever sees the port open expects commands to work.
	if gate.Local, err = h.server.ListenLocal(h.Config.SockDir); err != nil {
		return gate, err
	}
	if gate.Minions, err = net.Listen("tcp", net.JoinHostPort(o.Interface, strconv.Itoa(o.Port))); err != nil {
		return gate, cmp.Or(gate.Local.Close(), fmt.Errorf("the port for minions (ret_port): %w", err))
	}
	if err := h.openClassic(&gate, o.Interface); err != nil {
		return gate, errors.Join(err, gate.Local.Close(), gate.Minions.Close())
	}
	return gate, nil
}
