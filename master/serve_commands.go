package master

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/access"
	"natron/master/jobs"
	"natron/master/keys"
	"natron/master/minions"
)

// userOf names who asked, as Salt does. Only an operator is believed about sudo.
func userOf(from *server.Peer, sudoUser string) string {
	if sudoUser != "" && from.Role == server.Operator {
		return "sudo_" + sudoUser
	}
	return from.Name
}

func (h *hub) publish(ctx context.Context, from *server.Peer, p bus.Publish, answer *server.Answer) error {
	if from.Role == server.Operator {
		return h.publishFor(ctx, userOf(from, p.SudoUser), nil, p, answer)
	}
	return h.publishFor(ctx, from.Name, new(h.rules.User(from.Name)), p, answer)
}

// publishFor is the one path of commands and the API. An operator has no grant to keep to.
func (h *hub) publishFor(ctx context.Context, user string, grant *access.Grant, p bus.Publish, answer *server.Answer) error {
	req := jobs.Request{
		Target: minions.Target{Expr: p.Target, Type: p.TargetType, Delimiter: p.Delimiter},
		Fun:    p.Fun, Arg: value.NewList(p.Arg...), Extra: p.Extra, User: user, Timeout: p.Timeout,
	}
	if grant != nil {
		req.Allow = grant.AllowJobs(h.Minions)
		req.Target.ExactPillar, req.Extra = true, req.Extra.Pick("metadata")
	}
	if err := h.rules.CheckBlacklist(req); err != nil {
		return err
	}
	selection, err := h.Jobs.Select(ctx, req)
	if err != nil {
		return err
	}
	selection = h.Orchestrations.Subset(selection, p.Subset)
	if req.Selection = &selection; p.Preview {
		return answer.Send(bus.Progress{Minions: selection.IDs})
	}
	if p.Batch != "" && len(selection.IDs) >= p.BatchFrom {
		return h.publishBatch(ctx, req, p, answer)
	}
	job, err := h.Jobs.Publish(ctx, req)
	if err != nil {
		return err
	}
	if err := answer.Send(bus.Progress{JID: job.JID, Minions: slices.Concat(job.IDs, job.Missing)}); err != nil || p.Async {
		return err
	}
	for {
		round, cancel := context.WithTimeout(ctx, cmp.Or(p.Timeout, h.Jobs.Timeout))
		err := job.Wait(round, func(e jobs.Ending) error { return answer.Send(bus.Progress{Ending: value.From(e).(*value.Dict)}) })
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if err := answer.Send(bus.Progress{Running: job.Running()}); err != nil {
			return err
		}
	}
}

func (h *hub) run(ctx context.Context, from *server.Peer, req bus.Run, answer *server.Answer) error {
	if from.Role != server.Operator {
		if err := h.rules.User(from.Name).AllowCall(module.Runner, req.Fun, module.Unpack(req.Arg)); err != nil {
			return err
		}
	}
	return h.runFor(ctx, userOf(from, req.SudoUser), module.Runner, req, answer)
}

// runFor makes a call that has been allowed.
func (h *hub) runFor(ctx context.Context, user string, kind module.Kind, req bus.Run, answer *server.Answer) error {
	call, err := h.Begin(ctx, kind, req.Fun, module.Unpack(req.Arg), user)
	if err != nil {
		return err
	}
	if req.Async {
		h.Background.Go(ctx, func(ctx context.Context) { _, _ = call.Finish(ctx) }) // its event has the outcome
		return answer.Send(bus.RunProgress{JID: call.JID})
	}
	if err := answer.Send(bus.RunProgress{JID: call.JID, User: user}); err != nil {
		return err
	}
	result, err := call.Finish(ctx)
	if err != nil {
		return err
	}
	return answer.Send(bus.RunProgress{JID: call.JID, Done: true, Return: result.Value, Retcode: result.Retcode, Outputter: result.Outputter})
}

type keyChanges struct {
	Changes []keys.Change `arg:"changes"`
}

func (h *hub) keysChanged(ctx context.Context, _ *server.Peer, req keyChanges) (any, error) {
	return nil, h.AnnounceKeys(ctx, req.Changes)
}
