package master

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"natron/bus/server"
	"natron/internal/module"
	"natron/reactor"
	"natron/reactor/rules"
)

func (h *hub) wireReactor(ctx context.Context) (err error) {
	h.Reactor, err = reactor.New(ctx, reactor.Parts{
		Config: h.Config, Log: h.Log, Store: h.Store, Jobs: h.Jobs, Machine: h.Machine, Grains: h.Minions.Grains,
		Begin: func(ctx context.Context, kind module.Kind, fun string, args module.Args) (func(context.Context) (module.Result, error), error) {
			call, err := h.Begin(ctx, kind, fun, args, rules.User)
			return call.FinishForLog, err
		},
		Rejoin: func(ctx context.Context, jid string) (module.Result, error) { return h.Orchestrations.Wait(ctx, jid) },
	})
	if err != nil {
		return err
	}
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	h.parts = append(h.parts, h.Reactor.Run, func(ctx context.Context) error {
		defer signal.Stop(hangups)
		return h.Reactor.Watch(ctx, hangups)
	})
	return nil
}

type minionNamed struct {
	ID string `arg:"id,required"`
}

// grainsOf serves the expressions of state.event. A runner would add to the stream that is being read.
func (h *hub) grainsOf(_ context.Context, _ *server.Peer, req minionNamed) (any, error) {
	return h.Minions.Grains(req.ID), nil
}
