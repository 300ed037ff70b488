package master

import (
	"context"
	"errors"
	"time"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/mine"
)

// classicCall is a job or a runner that a classic minion asks for.
type classicCall struct {
	Fun        string        `arg:"fun"`
	Arg        []any         `arg:"arg"`
	Target     any           `arg:"tgt"`
	TargetType string        `arg:"tgt_type"`
	Timeout    time.Duration `arg:"tmo"`
}

// arguments reads the words that are still text, so that a grant is checked against what will be run.
func (c classicCall) arguments() []any {
	return module.ParseItems(c.Arg).Pack().Items
}

// refusedAsEmpty gives Salt's answer to a call that is not granted or that fails. An error would make the minion
// repeat it.
func (h *hub) refusedAsEmpty(from bus.Sender, what string, result any, err error) (any, error) {
	if err == nil {
		return result, nil
	}
	if !errors.Is(err, bus.ErrNoMatch) {
		h.Log.Warn("A minion's call was not served", "minion", from.Name, "call", what, "reason", err)
	}
	return value.NewDict(), nil
}

func (h *hub) classicRunner(ctx context.Context, from bus.Sender, c classicCall) (any, error) {
	result, err := h.peerRun(ctx, &server.Peer{Sender: from}, bus.Run{Fun: c.Fun, Arg: c.arguments()})
	if err != nil && !errors.Is(err, bus.ErrRefused) {
		return err.Error(), nil // as a runner's failure is its result in Salt
	}
	return h.refusedAsEmpty(from, "publish.runner", result, err)
}

func (h *hub) classicPublish(ctx context.Context, from bus.Sender, c classicCall) (any, error) {
	job, err := h.Jobs.Publish(ctx, h.peerJob(from.Name, bus.Publish{
		Target: c.Target, TargetType: c.TargetType, Fun: c.Fun, Arg: c.arguments(), Timeout: c.Timeout,
	}))
	if err != nil {
		return h.refusedAsEmpty(from, "publish.publish", nil, err)
	}
	return value.NewDict("jid", job.JID, "minions", job.IDs), nil
}

type classicJob struct {
	JID string `arg:"jid"`
}

// classicPublished gives the returns so far of a job, to the minion that asked for it.
func (h *hub) classicPublished(ctx context.Context, from bus.Sender, req classicJob) (*value.Dict, error) {
	returns := value.NewDict()
	record, err := h.Jobs.Lookup(ctx, req.JID)
	if errors.Is(err, bus.ErrNotFound) || err == nil && record.Load.Text("user") != "minion:"+from.Name {
		return returns, nil
	}
	if err != nil {
		return nil, err
	}
	return returns, h.Jobs.Returns(ctx, req.JID, func(event bus.Event) error {
		ending := jobs.EndingOf(event)
		returns.Set(ending.Minion, value.NewDict("ret", ending.Return).Update(event.Data.Pick("out")))
		return nil
	})
}

func (h *hub) classicRevoke(ctx context.Context, from bus.Sender, _ module.NoArgs) (bool, error) {
	revoked, err := h.revokeKey(ctx, &server.Peer{Sender: from}, module.NoArgs{})
	if errors.Is(err, bus.ErrRefused) {
		return false, nil
	}
	return revoked, err
}

func (h *hub) classicMineChange(ctx context.Context, from bus.Sender, c mine.Change) (bool, error) {
	return true, h.Mine.Change(ctx, from.Name, c)
}

type classicMineFunction struct {
	Name string `arg:"fun"`
}

func (h *hub) classicMineDelete(ctx context.Context, from bus.Sender, f classicMineFunction) (bool, error) {
	return true, h.Mine.Change(ctx, from.Name, mine.Change{Delete: []string{f.Name}})
}

func (h *hub) classicMineFlush(ctx context.Context, from bus.Sender, _ module.NoArgs) (bool, error) {
	return true, h.Mine.Flush(ctx, from.Name)
}

func (h *hub) classicMineGet(ctx context.Context, from bus.Sender, q mine.Query) (*value.Dict, error) {
	return h.Mine.Get(ctx, from.Name, q)
}
