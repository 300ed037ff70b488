package master

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/minion/host"
	"natron/orchestrate"
	"natron/runners"
)

func (h *hub) wireOrchestrations(ctx context.Context) (err error) {
	h.Orchestrations, err = orchestrate.Open(ctx, orchestrate.Parts{
		Fleet: orchestrate.Fleet{Jobs: h.Jobs, Minions: h.Minions},
		Store: h.Store, Machine: h.Machine, Background: h.Background, Log: h.Log,
		Call: func(ctx context.Context, kind module.Kind, fun string, args module.Args, user string) (string, func(context.Context) (module.Result, error), error) {
			call, err := h.Begin(ctx, kind, fun, args, user)
			if err != nil {
				return "", nil, err
			}
			return call.JID, call.FinishForLog, nil
		},
	})
	if err != nil {
		return err
	}
	host.Part[runners.Own](h.Machine).Master = h.Master
	h.parts = append(h.parts, h.Orchestrations.Run)
	return nil
}

// publishBatch serves salt -b. When the command goes away, ctx ends and no further minion starts.
func (h *hub) publishBatch(ctx context.Context, req jobs.Request, p bus.Publish, answer *server.Answer) error {
	var size orchestrate.Size
	if err := size.ParseArg(p.Batch); err != nil {
		return &module.FieldError{Name: "batch", Err: err}
	}
	var sending sync.Mutex
	send := func(news bus.Progress) error {
		sending.Lock()
		defer sending.Unlock()
		return answer.Send(news)
	}
	if err := send(bus.Progress{Batched: true, Minions: slices.Concat(req.Selection.IDs, req.Selection.Missing)}); err != nil {
		return err
	}
	var failed atomic.Bool
	return h.Orchestrations.Batch(ctx, orchestrate.Batch{
		Request: req, Width: size.Width(len(req.Selection.IDs)), Wait: p.BatchWait,
		Admit: func(context.Context) (bool, error) { return !p.Failhard || !failed.Load(), nil },
		Run: func(ctx context.Context, req jobs.Request, handle func(jobs.Ending) error) error {
			job, err := h.Jobs.Publish(ctx, req)
			if err == nil {
				err = send(bus.Progress{JID: job.JID, Minions: job.IDs})
			}
			if err != nil {
				return err
			}
			return job.Wait(ctx, handle)
		},
		Ended: func(e jobs.Ending) error {
			if e.Failed() {
				failed.Store(true)
			}
			return send(bus.Progress{Ending: value.From(e).(*value.Dict)})
		},
	})
}
