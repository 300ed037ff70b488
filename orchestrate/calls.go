package orchestrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// MasterCallArgs name a runner or wheel function, and give its arguments.
type MasterCallArgs struct {
	Name    string      `arg:"name,required" doc:"the function"`
	Arg     []any       `arg:"arg" doc:"its positional arguments"`
	Kwarg   *value.Dict `arg:"kwarg" doc:"its keywords, which may also be given directly"`
	SaltEnv string      `arg:"saltenv" doc:"for a function that has this keyword; by default that of the calling SLS"`
	Rest    *value.Dict `arg:",rest"`
}

// Args are what the function gets.
func (a MasterCallArgs) Args(ctx context.Context, functions *module.Registry, kind module.Kind) module.Args {
	args := module.Args{Positional: a.Arg, Named: a.Kwarg.Copy().Update(a.Rest)}
	if f := functions.Find(kind, a.Name); f != nil && !args.Named.Has("saltenv") {
		place := slices.IndexFunc(f.Params(), func(p module.Param) bool { return p.Name == "saltenv" })
		if env := state.Current(ctx).Env; place >= len(a.Arg) && (a.SaltEnv != "" || env != "base") {
			args.Named.Set("saltenv", cmp.Or(a.SaltEnv, env))
		}
	}
	return args
}

// called is how a runner or wheel call ended.
type called struct {
	JID    string `arg:"jid"`
	Return any    `arg:"return"`
	Failed bool   `arg:"failed"`
}

func calledOf(jid string, result module.Result, err error) called {
	if err != nil {
		return called{jid, err.Error(), true}
	}
	fields, _ := result.Value.(*value.Dict)
	return called{jid, result.Value, result.Retcode != 0 || fields.Has("Error")}
}

// call starts a runner or wheel function at most once for a key. It fails only if the master is stopping.
func (s *step) call(ctx context.Context, key string, kind module.Kind, a MasterCallArgs) (c called, err error) {
	if key = s.key + "call/" + key; s.journal.read(key+"/end", &c) {
		return c, nil
	}
	if jid, begun := s.journal.get(key).(string); begun {
		c, err = s.recoverCall(ctx, kind, a.Name, jid)
	} else {
		c, err = s.beginCall(ctx, key, kind, a)
	}
	if err != nil || c.Failed && ctx.Err() != nil {
		return c, cmp.Or(context.Cause(ctx), err)
	}
	s.journal.note(key+"/end", c)
	return c, nil
}

func (s *step) beginCall(ctx context.Context, key string, kind module.Kind, a MasterCallArgs) (called, error) {
	jid, finish, err := s.Call(ctx, kind, a.Name, a.Args(ctx, s.Machine.Functions, kind), s.User)
	if err != nil {
		return calledOf("", module.Result{}, err), nil
	}
	s.journal.note(key, jid)
	if err := s.journal.sync(ctx); err != nil {
		return called{}, err
	}
	result, err := finish(ctx)
	return s.unlessStopping(ctx, jid, result, err)
}

// unlessStopping does not take the master's end, which an inner orchestration may notice first, for a failure.
func (s *step) unlessStopping(ctx context.Context, jid string, result module.Result, err error) (called, error) {
	if errors.Is(err, bus.ErrStopped) {
		<-ctx.Done()
		return called{}, err
	}
	return calledOf(jid, result, err), nil
}

// recoverCall learns what became of a call that was begun before a restart.
func (s *step) recoverCall(ctx context.Context, kind module.Kind, fun, jid string) (called, error) {
	if result, err := s.Wait(ctx, jid); !errors.Is(err, bus.ErrNotFound) {
		return s.unlessStopping(ctx, jid, result, err)
	}
	family := "run"
	if kind == module.Wheel {
		family = "wheel"
	}
	closing, err := s.Store.Find(ctx, "salt/"+family+"/"+jid+"/ret")
	if err == nil && closing.Data.Get("return") != context.Canceled.Error() {
		return called{jid, closing.Data.Get("return"), closing.Data.Get("success") != true}, nil
	}
	err = s.holdForUnknown(ctx, jid, fmt.Sprintf("The master stopped while it ran %s (%s), and what that did is unknown", s.id, fun))
	return called{jid, interruptedStep, true}, err
}

func planRunner(_ context.Context, _ *host.View, a MasterCallArgs) (state.Plan, error) {
	return planCall(module.Runner, "Runner function '"+a.Name+"' ", a), nil
}

func planWheel(_ context.Context, _ *host.View, a MasterCallArgs) (state.Plan, error) {
	return planCall(module.Wheel, "Wheel function '"+a.Name+"' ", a), nil
}

func planCall(kind module.Kind, subject string, a MasterCallArgs) state.Plan {
	return planOf(subject+"would be executed.", func(ctx context.Context, s *step) (state.Outcome, error) {
		c, err := s.call(ctx, "", kind, a)
		if err != nil {
			return state.Outcome{}, err
		}
		o := state.Outcome{Changes: value.NewDict("return", c.Return)}
		if c.JID != "" {
			o.Extra = value.NewDict("__jid__", c.JID)
		}
		if c.Failed {
			return o, errors.New(subject + "failed.")
		}
		o.Comment = subject + "executed."
		return o, nil
	})
}

type parallelArgs struct {
	Name    string     `arg:"name" doc:"the step's name"`
	Runners runnerList `arg:"runners,required" doc:"by an id of your choice, a runner's name and kwarg; the name defaults to the id"`
}

type runnerList []namedCall

type namedCall struct {
	id string
	MasterCallArgs
}

// ParseArg implements [module.Parser].
func (l *runnerList) ParseArg(v any) error {
	if name, ok := v.(string); ok {
		v = value.NewDict(name, nil)
	}
	runners, ok := v.(*value.Dict)
	if !ok {
		return module.WrongType("a runner's name, or a mapping", v)
	}
	for id, config := range runners.All() {
		var given *value.Dict
		call := namedCall{id: id}
		err := module.Convert(&given, config)
		if err == nil {
			err = module.Bind(&call.MasterCallArgs, value.NewDict("name", id).Update(given))
		}
		if err != nil {
			return fmt.Errorf("is wrong at '%s': %w", id, err)
		}
		*l = append(*l, call)
	}
	return nil
}

func planParallel(_ context.Context, _ *host.View, a parallelArgs) (state.Plan, error) {
	return planOf(fmt.Sprintf("%d runner functions would be executed.", len(a.Runners)), func(ctx context.Context, s *step) (state.Outcome, error) {
		var group errgroup.Group
		results := make([]called, len(a.Runners))
		for i, runner := range a.Runners {
			group.Go(func() (err error) {
				results[i], err = s.call(ctx, runner.id, module.Runner, runner.MasterCallArgs)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return state.Outcome{}, err
		}
		return concludeParallel(a.Runners, results)
	}), nil
}

// concludeParallel gives, as Salt means to, just the changes if all the runners are orchestrations.
func concludeParallel(runners runnerList, results []called) (state.Outcome, error) {
	returns, changes, orchestrations := value.NewDict(), value.NewDict(), true
	var failed []string
	for i, c := range results {
		id := runners[i].id
		result, _ := c.Return.(*value.Dict)
		orchestrations = orchestrations && result.Get("outputter") == "highstate" && result.Has("data")
		if returns.Put(id, c.Return); c.Failed {
			failed = append(failed, fmt.Sprintf("Runner %s failed: %s", id, whyFailed(c)))
		}
		if found := changesIn(result.Get("data")); value.Truth(found) {
			changes.Put(id, found)
		}
	}
	if !orchestrations {
		changes = value.NewDict("ret", returns)
	}
	if len(failed) > 0 {
		return state.Outcome{Changes: changes}, errors.New(strings.Join(failed, "\n"))
	}
	return state.Outcome{Comment: "All runner functions executed successfully.", Changes: changes}, nil
}

func whyFailed(c called) string {
	result, _ := c.Return.(*value.Dict)
	for _, states := range result.Dict("data").All() {
		return failureOfStates(states, 1)
	}
	return brief(c.Return)
}

// changesIn prunes state results to their changes.
func changesIn(v any) any {
	d, _ := v.(*value.Dict)
	if changes := d.Dict("changes"); changes.Get("out") == "highstate" && changes.Has("ret") {
		return changes.Get("ret")
	} else if d.Has("changes") {
		return d.Get("changes")
	}
	found := value.NewDict()
	for key, inner := range d.All() {
		if changes := changesIn(inner); value.Truth(changes) {
			found.Put(key, changes)
		}
	}
	return found
}
