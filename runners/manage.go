package runners

import (
	"context"
	"errors"
	"slices"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/master/jobs"
	"natron/master/minions"
)

var manage = module.New("manage",
	Func("status", status, "List the minions that answer and those that do not.", "salt-run manage.status").Ignoring("gather_job_timeout", "output"),
	Func("up", up, "List the minions that answer.", "salt-run manage.up").Ignoring("gather_job_timeout"),
	Func("down", down, "List the minions that do not answer.", "salt-run manage.down").Ignoring("gather_job_timeout").Refusing("removekeys"),
)

// TargetArgs choose the minions that a runner asks.
type TargetArgs struct {
	Target  any           `arg:"tgt" default:"*" doc:"the minions to ask"`
	Type    string        `arg:"tgt_type" default:"glob" doc:"how to read tgt"`
	Timeout time.Duration `arg:"timeout" doc:"how long to wait for each to take the job"`
}

// Ask runs a function on minions. A target that matches none is no error.
func (m *Master) Ask(ctx context.Context, a TargetArgs, fun string, args module.Args, handle func(jobs.Ending) error) error {
	err := m.Jobs.Run(ctx, jobs.Request{
		Target: minions.Target{Expr: a.Target, Type: a.Type}, Fun: fun, Arg: args.Pack(), User: m.User, Timeout: a.Timeout,
	}, handle)
	if errors.Is(err, bus.ErrNoMatch) {
		return nil
	}
	return err
}

type fleetStatus struct {
	Up   []string `value:"up"`
	Down []string `value:"down"`
}

func status(ctx context.Context, m *Master, a TargetArgs) (s fleetStatus, err error) {
	err = m.Ask(ctx, a, "test.ping", module.Args{}, func(e jobs.Ending) error {
		if e.Fate == jobs.Returned {
			s.Up = append(s.Up, e.Minion)
		} else {
			s.Down = append(s.Down, e.Minion)
		}
		return nil
	})
	slices.Sort(s.Up)
	slices.Sort(s.Down)
	return s, err
}

func up(ctx context.Context, m *Master, a TargetArgs) ([]string, error) {
	s, err := status(ctx, m, a)
	return s.Up, err
}

func down(ctx context.Context, m *Master, a TargetArgs) ([]string, error) {
	s, err := status(ctx, m, a)
	return s.Down, err
}
