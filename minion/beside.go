package minion

import (
	"context"
	"fmt"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/runners"
)

// besideMaster is for a minion on the master's own machine. It connects as any command does, and so has the
// rights of its uid and no others.
var besideMaster = module.New("saltutil",
	module.Func("runner", callLocalMaster, "Call a runner of the master on this machine.", "salt-call saltutil.runner manage.up"),
)

type runnerArgs struct {
	Name  string      `arg:"name,required" doc:"the runner"`
	Arg   []any       `arg:"arg" doc:"its arguments"`
	Kwarg *value.Dict `arg:"kwarg" doc:"its keywords"`
	More  *value.Dict `arg:",rest" doc:"further keywords"`
}

func callLocalMaster(ctx context.Context, h *host.Host, a runnerArgs) (module.Result, error) {
	cfg, err := config.Load(h.Config.Dir, config.Master, nil)
	if err != nil {
		return module.Result{}, fmt.Errorf("the master's config: %w", err)
	}
	command := runners.Terminal{Dial: func(ctx context.Context) (*bus.Client, error) { return bus.DialLocal(ctx, cfg.SockDir) }}
	args := module.Args{Positional: a.Arg, Named: a.More.Update(a.Kwarg)}
	return command.Run(ctx, bus.Run{Fun: a.Name, Arg: args.Pack().Items}, func(string) {})
}
