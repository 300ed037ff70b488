package master

import (
	"context"
	"errors"

	"natron/bus"
	"natron/bus/classic"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
)

type classicPillarRequest struct {
	Grains    *value.Dict `arg:"grains"`
	SaltEnv   string      `arg:"saltenv"`
	PillarEnv string      `arg:"pillarenv"`
	Override  *value.Dict `arg:"pillar_override"`
	External  any         `arg:"ext"`
}

// classicPillar reports a failure in _errors, with which a Salt minion applies no states.
func (h *hub) classicPillar(ctx context.Context, from bus.Sender, req classicPillarRequest) (classic.Pillar, error) {
	var pillar *value.Dict
	err := errors.New("natron does not let a minion choose external pillars (pillar.ext)")
	if !value.Truth(req.External) {
		pillar, err = h.Minions.Compile(ctx, host.PillarRequest{
			ID: from.Name, Grains: req.Grains.Copy().Set("id", from.Name), SaltEnv: req.SaltEnv, PillarEnv: req.PillarEnv, Override: req.Override,
		})
	}
	if err != nil {
		pillar = value.NewDict("_errors", []string{err.Error()})
	}
	return classic.Pillar{Data: pillar}, ctx.Err()
}

func (h *hub) classicStateOptions(ctx context.Context, _ bus.Sender, _ module.NoArgs) (*value.Dict, error) {
	envs, err := h.Machine.Link.Files.Envs(ctx)
	roots := value.NewDict()
	for _, env := range envs {
		roots.Set(env, value.NewList())
	}
	return compile.MasterOptions(h.Config.Options).Set("file_roots", roots), err
}

// classicTops adds nothing to the top file, as the master_tops option is not supported.
func (h *hub) classicTops(context.Context, bus.Sender, module.NoArgs) (*value.Dict, error) {
	return value.NewDict(), nil
}

func (h *hub) classicReturn(ctx context.Context, req classic.Request) (any, error) {
	if h.Jobs.TakeProbe(req.From.Name, req.Load) {
		return nil, nil
	}
	entry := bus.Entry{Kind: bus.EntryReturn, JID: req.Load.Text("jid"), Data: req.Load}
	if entry.JID == "req" || entry.JID == "nocache" {
		entry.Kind, entry.JID = bus.EntryOwnJob, ""
	}
	return nil, h.ingest.Accept(ctx, req.From, []bus.Entry{entry})
}

// classicEvents takes one event, whose data is the whole load, or a list of them, as beacons send.
func (h *hub) classicEvents(ctx context.Context, req classic.Request) (any, error) {
	load, id := req.Load, req.From.Name
	if err := h.ingest.CheckSize(bus.EntryEvent, req.Size); err != nil {
		h.Log.Warn("A minion's event was dropped", "minion", id, "reason", err)
		return nil, nil
	}
	if !load.Has("events") {
		if load.Text("tag") == "salt/minion/"+id+"/start" {
			h.Minions.StartedClassic(id)
		}
		// event.send passes on the jid of its job, by which a chain of reactions is followed.
		jid := load.Dict("data").Text("__pub_jid")
		return nil, h.ingest.Accept(ctx, req.From, []bus.Entry{{Kind: bus.EntryEvent, Tag: load.Text("tag"), JID: jid, Data: load}})
	}
	var entries []bus.Entry
	for _, item := range value.OneOrMany(load.Get("events")) {
		event, _ := item.(*value.Dict)
		data := event
		if event.Dict("data") != nil {
			data = event.Dict("data")
		}
		entries = append(entries, bus.Entry{Kind: bus.EntryEvent, Tag: event.Text("tag"), Data: data})
		if pretag := load.Text("pretag"); pretag != "" && data != nil {
			entries = append(entries, bus.Entry{Kind: bus.EntryEvent, Tag: pretag + "/" + event.Text("tag"), Data: data.Copy()})
		}
	}
	return nil, h.ingest.Accept(ctx, req.From, entries)
}

// classicSyndicReturn takes nothing: in Salt, any minion can return for any other this way.
func (h *hub) classicSyndicReturn(_ context.Context, from bus.Sender, _ module.NoArgs) (any, error) {
	h.Log.Warn("Returns that a minion passed on were dropped, as natron does not serve Salt's syndics", "minion", from.Name)
	return nil, nil
}
