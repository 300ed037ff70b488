package runners

import (
	"context"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/minion/host"
)

var saltModule = module.New("salt",
	Func("cmd", saltCmd, "Run an execution function on the master itself.", "salt-run salt.cmd test.echo hello").Ignoring("with_pillar"),
	Func("execute", execute, "Run a function on minions, and return what each returned.", "salt-run salt.execute 'web*' test.ping").Refusing("ret", "jid"),
)

var httpModule = module.New("http",
	Func("query", sameAs("http.query"), "Make a request from the master; see the execution function.", "salt-run http.query https://example.com/").Ignoring("output"),
)

var configModule = module.New("config",
	Func("get", configGet, "Return one of the master's options.", "salt-run config.get file_roots:base"),
)

// sameAs is the runner that is an execution function on the master's own host.
func sameAs(fun string) func(context.Context, *Master, anyArgs) (module.Result, error) {
	return func(ctx context.Context, m *Master, a anyArgs) (module.Result, error) {
		f, err := m.Machine.Functions.Lookup(module.Execution, fun)
		if err != nil {
			return module.Result{}, err
		}
		args := module.Args{Positional: a.Args, Named: a.Kwargs}
		return f.Call(ctx, m.Machine.NewHost(host.Job{JID: m.JID, Fun: fun, Args: args, User: m.User}), args)
	}
}

type cmdArgs struct {
	Fun string `arg:"fun,required" doc:"the function"`
	anyArgs
}

func saltCmd(ctx context.Context, m *Master, a cmdArgs) (module.Result, error) {
	return sameAs(a.Fun)(ctx, m, a.anyArgs)
}

type executeArgs struct {
	Target  any           `arg:"tgt,required" doc:"the minions"`
	Fun     string        `arg:"fun,required" doc:"the function"`
	Arg     []any         `arg:"arg" doc:"its arguments"`
	Timeout time.Duration `arg:"timeout" doc:"how long to wait for each minion to take the job"`
	Type    string        `arg:"tgt_type" default:"glob" doc:"how to read tgt"`
	Kwarg   *value.Dict   `arg:"kwarg" doc:"its keywords"`
}

func execute(ctx context.Context, m *Master, a executeArgs) (*value.Dict, error) {
	returns := value.NewDict()
	err := m.Ask(ctx, TargetArgs{Target: a.Target, Type: a.Type, Timeout: a.Timeout}, a.Fun, module.Args{Positional: a.Arg, Named: a.Kwarg}, func(e jobs.Ending) error {
		if e.Fate != jobs.Returned {
			e.Return = false
		}
		returns.Put(e.Minion, e.Return)
		return nil
	})
	return returns, err
}

type configArgs struct {
	Key       string          `arg:"key,required" doc:"the option, or a path into it"`
	Default   module.Optional `arg:"default" doc:"what to return if it is not set"`
	Delimiter string          `arg:"delimiter" default:":" doc:"what divides the path"`
}

func configGet(_ context.Context, m *Master, a configArgs) (any, error) {
	if option, found := value.Traverse(m.Config.Options, a.Key, a.Delimiter); found {
		return value.Clone(option), nil
	}
	return a.Default.Or(""), nil
}
