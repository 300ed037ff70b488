// Package event fires events on the master's log.
package event

import (
	"context"
	"os"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// Module lists what package event offers.
var Module = module.New("event",
	module.Func("send", send, "Fire an event on the master. It returns once the event cannot be lost.",
		"salt-call event.send app/deployed version=7").Refusing("preload", "with_env_opts"),
	module.Func("fire_master", fireMaster, "Fire an event with exactly this data.", `salt-call event.fire_master '{"a": 1}' app/raw`).
		Refusing("preload").Ignoring("timeout"),
	state.Func("send", planSend, "Fire an event on the master.").Alias("fire_master").Refusing("preload", "with_env_opts"),
	state.Func("wait", wait, "Fire an event only if a watched state has changed.").Ignoring("sfun").Refusing("preload", "with_env_opts"),
	state.OnWatch("wait", planSend),
)

type content struct {
	Data   *value.Dict `arg:"data" doc:"what to send"`
	Env    any         `arg:"with_env" doc:"True, or the environment variables to add"`
	Grains any         `arg:"with_grains" doc:"True, or the grains to add"`
	Pillar any         `arg:"with_pillar" doc:"True, or the pillar keys to add"`
	More   *value.Dict `arg:",rest" doc:"further keys of the data"`
}

type sendArgs struct {
	Tag string `arg:"tag,required" doc:"the event's tag"`
	content
}

func send(ctx context.Context, h *host.Host, a sendArgs) (bool, error) {
	data := value.NewDict()
	for _, extra := range []struct {
		key    string
		wanted any
		load   func() (*value.Dict, error)
	}{
		{"environ", a.Env, environment},
		{"grains", a.Grains, h.Grains},
		{"pillar", a.Pillar, func() (*value.Dict, error) { return h.Pillar(ctx) }},
	} {
		if value.Truth(extra.wanted) {
			all, err := extra.load()
			if err != nil {
				return false, err
			}
			if extra.wanted != true {
				all = all.Pick(value.Strings(extra.wanted)...)
			}
			data.Put(extra.key, all)
		}
	}
	return fireMaster(ctx, h, rawArgs{data.Update(a.More).Update(a.Data), a.Tag})
}

func environment() (*value.Dict, error) {
	variables := value.NewDict()
	for _, pair := range os.Environ() {
		name, text, _ := strings.Cut(pair, "=")
		variables.Put(name, text)
	}
	return variables, nil
}

type rawArgs struct {
	Data any    `arg:"data,required" doc:"what to send"`
	Tag  string `arg:"tag,required" doc:"the event's tag"`
}

func fireMaster(ctx context.Context, h *host.Host, a rawArgs) (bool, error) {
	if h.Master == nil {
		return false, host.ErrNoMaster
	}
	return true, h.Master.Send(ctx, a.Tag, a.Data)
}

type stateArgs struct {
	Name string `arg:"name,required" doc:"the event's tag"`
	content
	ShowChanged bool `arg:"show_changed" default:"true" doc:"report the event as a change"`
}

func planSend(_ context.Context, _ *host.View, a stateArgs) (state.Plan, error) {
	outcome := state.Changed("Event fired")
	if a.ShowChanged {
		outcome = outcome.With("tag", a.Name).With("data", nil)
		if a.Data != nil {
			outcome = outcome.With("data", a.Data)
		}
	}
	return state.Plan{
		Comment: "Event would have been fired", Preview: outcome.Changes,
		Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
			if _, err := send(ctx, h, sendArgs{a.Name, a.content}); err != nil {
				return state.Outcome{}, err
			}
			return outcome, nil
		},
	}, nil
}

func wait(context.Context, *host.View, stateArgs) (state.Plan, error) { return state.Plan{}, nil }
