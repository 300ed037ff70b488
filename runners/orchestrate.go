package runners

import (
	"context"
	"errors"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/minions"
	"natron/minion/host"
	"natron/minion/modules/state"
	"natron/orchestrate"
	"natron/sls/compile"
)

var stateOrchestrate = module.New("state",
	Func("orchestrate", orchestrateSLS, "Run an orchestration in the master, and watch it. It goes on if the command is lost or the master restarts.",
		"salt-run state.orchestrate orch.web pillar='{version: 2.4}'").Alias("orch", "sls").Refusing("pillar_enc").Ignoring("orchestration_jid").Terminal(),
	Func("orchestrate_single", orchestrateSingle, "Run one state as an orchestration.",
		"salt-run state.orchestrate_single salt.function test.ping tgt='web*'").Ignoring("queue").Terminal(),
	Func("orchestrate_high", orchestrateHigh, "Run high data as an orchestration.",
		`salt-run state.orchestrate_high '{test.ping: {salt.function: [{tgt: "*"}]}}'`).Ignoring("queue").Terminal(),
	Func("orchestrate_show_sls", orchestrateShow, "Show what an orchestration's files render to.",
		"salt-run state.orchestrate_show_sls orch.web").Alias("orch_show_sls").Refusing("pillar_enc"),
	Func("pause", pauseRollout, "The same as rollout.pause.", "salt-run state.pause"+exampleJID).Alias("set_pause").Refusing("state_id", "duration"),
	Func("resume", resumeRollout, "The same as rollout.resume.", "salt-run state.resume"+exampleJID).Alias("rm_pause").Refusing("state_id"),
	Func("soft_kill", softKill, "The same as rollout.abort with rollback=False.", "salt-run state.soft_kill"+exampleJID).Refusing("state_id"),
)

type orchestrateArgs struct {
	Mods      []string    `arg:"mods,required,commas" doc:"SLS names or globs"`
	SaltEnv   string      `arg:"saltenv" doc:"the environment of the files"`
	Test      *bool       `arg:"test" doc:"only show what would be done"`
	Exclude   any         `arg:"exclude" doc:"SLS names, or a list of {sls: NAME} and {id: ID}, to leave out"`
	Pillar    *value.Dict `arg:"pillar" doc:"data to merge over the master's pillar; minions get only what a step passes on"`
	PillarEnv string      `arg:"pillarenv" doc:"the environment of the pillar"`
}

func orchestrateSLS(ctx context.Context, m *Master, a orchestrateArgs) (module.Result, error) {
	return m.orchestrate(ctx, orchestrate.Request{
		SLS: strings.Join(a.Mods, ","), Options: orchestrate.Options{Test: a.Test, SaltEnv: a.SaltEnv, PillarEnv: a.PillarEnv, Pillar: a.Pillar},
		Compile: func(ctx context.Context, s *state.Session) ([]compile.Chunk, error) {
			return s.SLS(ctx, a.Mods, a.Exclude)
		},
	})
}

type singleArgs struct {
	Fun  string `arg:"fun,required" doc:"the state function, such as salt.function"`
	Name string `arg:"name,required" doc:"the state's name"`
	Test *bool  `arg:"test" doc:"only show what would be done"`
	// As in Salt, pillar is the run's and not the state's.
	Pillar *value.Dict `arg:"pillar" doc:"data to merge over the master's pillar"`
	Rest   *value.Dict `arg:",rest" doc:"the state's arguments"`
}

func orchestrateSingle(ctx context.Context, m *Master, a singleArgs) (module.Result, error) {
	return m.orchestrate(ctx, orchestrate.Request{
		SLS: a.Fun, Bare: true, Options: orchestrate.Options{Test: a.Test, Pillar: a.Pillar},
		Compile: func(context.Context, *state.Session) ([]compile.Chunk, error) {
			moduleName, function, _ := strings.Cut(a.Fun, ".")
			chunk, err := compile.ChunkOf(a.Rest.Set("state", moduleName).Set("fun", function).Set("name", a.Name))
			return []compile.Chunk{chunk}, err
		},
	})
}

type highArgs struct {
	Data *value.Dict `arg:"data,required" doc:"what an SLS file would render to"`
	orchestrate.Options
}

func orchestrateHigh(ctx context.Context, m *Master, a highArgs) (module.Result, error) {
	return m.orchestrate(ctx, orchestrate.Request{
		SLS: "high data", Bare: true, Options: a.Options,
		Compile: func(context.Context, *state.Session) ([]compile.Chunk, error) {
			high, err := compile.HighOf(a.Data)
			if err != nil {
				return nil, err
			}
			return high.Chunks()
		},
	})
}

func (m *Master) orchestrate(ctx context.Context, req orchestrate.Request) (module.Result, error) {
	if m.Terminal != nil {
		return m.Terminal.watch(ctx, "")
	}
	req.JID, req.User, req.Record = m.JID, m.User, m.call.record
	if err := m.Orchestrations.Start(ctx, req); err != nil {
		return module.Result{}, err
	}
	m.call.handedOver = true
	return m.Orchestrations.Wait(ctx, m.JID)
}

type orchestrateShowArgs struct {
	Mods      any         `arg:"mods,required" doc:"SLS names or globs"`
	SaltEnv   string      `arg:"saltenv" doc:"the environment of the files"`
	Test      *bool       `arg:"test" doc:"what templates see as opts['test']"`
	Queue     any         `arg:"queue" doc:"has no effect, since nothing runs"`
	Pillar    *value.Dict `arg:"pillar" doc:"data to merge over the master's pillar"`
	PillarEnv string      `arg:"pillarenv" doc:"the environment of the pillar"`
}

func orchestrateShow(ctx context.Context, m *Master, a orchestrateShowArgs) (module.Result, error) {
	result, err := sameAs("state.show_sls")(ctx, m, anyArgs{Kwargs: value.From(a).(*value.Dict)})
	return module.Result{Value: value.NewDict(m.Config.ID, result.Value), Retcode: result.Retcode}, err
}

// masterSaltutil is what templates and states on the master's own machine call the master with.
var masterSaltutil = module.New("saltutil",
	module.Func("runner", callMaster(module.Runner), "Call a runner: in the master, or from a minion on its machine.", "salt-run salt.cmd saltutil.runner manage.up"),
	module.Func("wheel", callMaster(module.Wheel), "Call a wheel function. It exists only on the master.", "salt-run salt.cmd saltutil.wheel key.list_all"),
	module.Func("cmd", callMinions, "Run a function on minions, and return the ret and retcode of each. It exists only on the master.",
		"salt-run salt.cmd saltutil.cmd 'web*' test.ping").Refusing("ssh", "ret"),
)

// Own is the [host.Part] by which the functions of the master's own machine find the master.
type Own struct{ Master *Master }

func masterOf(h *host.Host) (*Master, error) {
	own := host.Part[Own](h.Machine).Master
	if own == nil {
		return nil, errors.New("this works only in the running master")
	}
	m := *own
	m.User = h.Job.User
	return &m, nil
}

type callMasterArgs struct {
	orchestrate.MasterCallArgs
	Full bool `arg:"full_return" doc:"return the call's jid and success too"`
}

func callMaster(kind module.Kind) func(context.Context, *host.Host, callMasterArgs) (module.Result, error) {
	return func(ctx context.Context, h *host.Host, a callMasterArgs) (module.Result, error) {
		m, err := masterOf(h)
		if err != nil {
			return module.Result{}, err
		}
		call, err := m.Begin(ctx, kind, a.Name, a.Args(ctx, h.Functions, kind), m.User)
		if err != nil {
			return module.Result{}, err
		}
		result, err := call.Finish(ctx)
		// Salt's saltutil.wheel always gives the whole record.
		if a.Full || kind == module.Wheel {
			result.Value = call.record.Copy().Set("return", result.Value).Set("success", result.Retcode == 0)
		}
		return result, err
	}
}

type callMinionsArgs struct {
	executeArgs
	Batch  orchestrate.Size `arg:"batch" doc:"how many minions may be at work at once"`
	Subset int              `arg:"subset" doc:"use only so many of the minions, picked at random"`
}

func callMinions(ctx context.Context, h *host.Host, a callMinionsArgs) (*value.Dict, error) {
	m, err := masterOf(h)
	if err != nil {
		return nil, err
	}
	req := jobs.Request{
		Target: minions.Target{Expr: a.Target, Type: a.Type}, Fun: a.Fun, Arg: module.Args{Positional: a.Arg, Named: a.Kwarg}.Pack(),
		User: m.User, Timeout: a.Timeout,
	}
	selection, err := m.Minions.Resolve(ctx, req.Target)
	if err != nil {
		return nil, err
	}
	req.Selection = new(m.Orchestrations.Subset(selection, a.Subset))
	returns := value.NewDict()
	return returns, m.Orchestrations.Batch(ctx, orchestrate.Batch{
		Request: req, Width: a.Batch.Width(len(req.Selection.IDs)), Run: m.Jobs.Run,
		Admit: func(context.Context) (bool, error) { return true, nil },
		Ended: func(e jobs.Ending) error {
			if e.Fate == jobs.Returned {
				returns.Set(e.Minion, value.NewDict("ret", e.Return, "retcode", e.Retcode))
			} else {
				returns.Set(e.Minion, value.NewDict("failed", true))
			}
			return nil
		},
	})
}
