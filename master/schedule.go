package master

import (
	"context"
	"errors"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/schedule"
	"natron/internal/value"
	"natron/master/returners"
)

type scheduleOptions struct {
	Jobs *value.Dict `arg:"schedule" doc:"jobs to run at set times: execution functions on a minion, runners on the master"`
}

// wireSchedule runs the master's schedule, on one master of a cluster.
func (h *hub) wireSchedule(ctx context.Context) error {
	var o scheduleOptions
	if err := h.Config.Decode(&o); err != nil || o.Jobs.Len() == 0 {
		return err
	}
	leases, err := h.Store.Leases(ctx)
	h.parts = append(h.parts, func(ctx context.Context) error {
		for {
			err := leases.Hold(ctx, schedule.Option, func(ctx context.Context) error {
				var s schedule.Scheduler
				s.Use(o.Jobs, nil, h.Log)
				s.Run(ctx, h.runScheduled)
				return context.Cause(ctx)
			})
			if ctx.Err() != nil {
				return nil
			} else if !errors.Is(err, bus.ErrLeaseLost) {
				return err
			}
		}
	})
	return err
}

func (h *hub) runScheduled(ctx context.Context, job *schedule.Job) {
	result, err := h.Call(ctx, module.Runner, job.Function, job.Arguments(), "schedule")
	if err != nil && ctx.Err() == nil {
		h.Log.Error("A scheduled job failed", "job", job.Name, "error", err)
		result = module.Result{Value: err.Error(), Retcode: 1}
	}
	returners.Send(ctx, h.Machine, job.Returning().Set("jid", h.Jobs.JIDs.Next()), value.NewDict(
		"fun", job.Function, "fun_args", job.Arguments().Pack(), "return", result.Value, "retcode", result.Retcode, "success", result.Retcode == 0,
	))
}
