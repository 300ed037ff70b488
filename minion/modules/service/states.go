package service

import (
	"context"
	"errors"
	"time"

	"natron/internal/work"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

type stateArgs struct {
	ActionArgs
	Enable      *bool         `arg:"enable" doc:"whether it starts at boot; by default that is left alone"`
	Sig         string        `arg:"sig" doc:"init scripts: a pattern for its processes' command lines, in place of the script's status"`
	InitDelay   time.Duration `arg:"init_delay" doc:"seconds to wait after acting, before checking"`
	Reload      bool          `arg:"reload" doc:"when a watched state changes, reload instead of restarting"`
	Force       bool          `arg:"force" doc:"with reload, use force-reload"`
	FullRestart bool          `arg:"full_restart" doc:"accepted for other systems; on Linux it is a restart, as in Salt"`
}

var errMissing = errors.New("it is not available: there is no such unit or init script")

// planner collects the steps for one service.
type planner struct {
	steps.List
	stateArgs
	manager manager
	now     status
}

func newPlanner(ctx context.Context, v *host.View, a stateArgs) (*planner, error) {
	m, now, err := inspect(ctx, v, a.Name, a.Sig)
	return &planner{stateArgs: a, manager: m, now: now}, err
}

// act adds a step whose effect is checked, since init scripts and forking daemons exit with 0 and then die.
func (p *planner) act(verb, done string, reached func(status) bool) {
	if !p.now.available {
		p.Add("Service "+p.Name, done, steps.Fail(errMissing))
		return
	}
	p.Add("Service "+p.Name, done, func(ctx context.Context, h *host.Host) error {
		if err := p.manager.do(verb, p.ActionArgs)(ctx, h); err != nil {
			return err
		}
		if err := p.settle(ctx, verb); err != nil || reached == nil {
			return err
		}
		after, err := p.manager.inspect(ctx, h.View, p.Name, p.Sig)
		if err == nil && !reached(after) {
			return errors.New("the request to " + verb + " it succeeded, but had no lasting effect")
		}
		return err
	}).Reports(p.Name, true)
}

func (p *planner) settle(ctx context.Context, verb string) error {
	if verb == "enable" || verb == "disable" {
		return nil
	}
	return work.Sleep(ctx, p.InitDelay)
}

func (p *planner) setRunning(verb, done string, want bool) {
	if _, onSystemd := p.manager.(units); onSystemd && p.background(verb) {
		p.act(verb, "queued to be "+done, nil)
		return
	}
	p.act(verb, done, func(s status) bool { return s.running == want })
}

func (p *planner) setBoot(enable *bool) {
	switch {
	case enable == nil:
	case *enable && p.now.boot == notAtBoot:
		p.act("enable", "enabled", func(s status) bool { return s.boot != notAtBoot })
	case !*enable && p.now.boot == atBoot:
		p.act("disable", "disabled", func(s status) bool { return s.boot != atBoot })
	}
}

// restart does not check the outcome, as a service may be between two processes for a moment.
func (p *planner) restart() {
	switch {
	case p.Reload && p.Force:
		p.act("force-reload", "reloaded by force", nil)
	case p.Reload:
		p.act("reload", "reloaded", nil)
	default:
		p.act("restart", "restarted", nil)
	}
}

func running(ctx context.Context, v *host.View, a stateArgs) (state.Plan, error) {
	p, err := newPlanner(ctx, v, a)
	if err != nil {
		return state.Plan{}, err
	}
	if !p.now.running {
		p.setRunning("start", "started", true)
	}
	p.setBoot(a.Enable)
	// The engine calls no watch for a state that changed, so enabling a service would cost it its restart.
	if p.now.running && p.Len() > 0 && len(state.Current(ctx).Changed) > 0 {
		p.restart()
	}
	if p.Len() == 0 && p.now.stale {
		p.Add("The changed unit of "+a.Name, "loaded", daemonReload)
	}
	return p.Plan("The service %s is already running", a.Name), nil
}

func watchRunning(ctx context.Context, v *host.View, a stateArgs) (state.Plan, error) {
	p, err := newPlanner(ctx, v, a)
	if err != nil {
		return state.Plan{}, err
	}
	if p.now.running {
		p.restart()
	} else {
		p.setRunning("start", "started", true)
	}
	return p.Plan(""), nil
}

func dead(ctx context.Context, v *host.View, a stateArgs) (state.Plan, error) {
	p, err := newPlanner(ctx, v, a)
	if err != nil {
		return state.Plan{}, err
	}
	if !p.now.available {
		return state.Plan{
			Comment: "Service " + a.Name + " would be stopped if an earlier state creates it",
			Apply: func(context.Context, *host.Host) (state.Outcome, error) {
				return state.Changed("The named service %s is not available", a.Name), nil
			},
		}, nil
	}
	if p.now.running {
		p.setRunning("stop", "stopped", false)
	}
	p.setBoot(a.Enable)
	return p.Plan("The service %s is already dead", a.Name), nil
}

func bootState(enable bool) func(context.Context, *host.View, ActionArgs) (state.Plan, error) {
	return func(ctx context.Context, v *host.View, a ActionArgs) (state.Plan, error) {
		p, err := newPlanner(ctx, v, stateArgs{ActionArgs: a})
		if err != nil {
			return state.Plan{}, err
		}
		p.setBoot(&enable)
		return p.Plan("Service %s is already %s", a.Name, p.now.boot), nil
	}
}

func maskState(want bool) func(context.Context, *host.View, maskArgs) (state.Plan, error) {
	verb := map[bool]string{true: "mask", false: "unmask"}[want]
	return func(_ context.Context, _ *host.View, a maskArgs) (state.Plan, error) {
		key := "masked"
		if a.Runtime {
			key = "runtime masked"
		}
		var todo steps.List
		if a.masked() != want {
			todo.Add("Service "+a.Name, verb+"ed", a.do(verb)).Reports(key, steps.OldNew(!want, want))
		}
		return todo.Previewed("Service %s is already %sed", a.Name, verb), nil
	}
}
