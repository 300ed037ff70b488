package master

import (
	"context"

	"natron/bus/server"
	"natron/internal/value"
	"natron/master/mine"
	"natron/master/pillar"
	"natron/minion/host"
)

func (h *hub) wireMine(ctx context.Context) (err error) {
	if h.Mine, err = mine.Open(ctx, h.Config, h.Store, h.Minions); err != nil {
		return err
	}
	host.Part[mine.Direct](h.Machine).Get = h.Mine.Get
	if compiler, ok := h.Machine.Link.Pillar.(*pillar.Compiler); ok {
		earlier := compiler.Prepare
		compiler.Prepare = func(m *host.Machine) {
			if host.Part[mine.Direct](m).Get = h.Mine.GetForPillar; earlier != nil {
				earlier(m)
			}
		}
	}
	return nil
}

func (h *hub) mineGet(ctx context.Context, from *server.Peer, q mine.Query) (*value.Dict, error) {
	return h.Mine.Get(ctx, from.Name, q)
}

func (h *hub) mineChange(ctx context.Context, from *server.Peer, c mine.Change) (any, error) {
	return nil, h.Mine.Change(ctx, from.Name, c)
}
