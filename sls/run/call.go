package run

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/internal/work"
	"natron/minion/host"
	"natron/sls/compile"
	"natron/sls/state"
)

// call is one turn of one state, or a trial of it.
type call struct {
	*runner
	host     *host.Host
	node     *node
	turn     state.Turn
	test     bool
	function *module.Function
	options  callOptions
	// guard is the verdict of the conditions, where it was reached ahead of the first attempt.
	guard *guard
}

func (r *runner) newCall(n *node, changed []string, test bool) *call {
	env := n.Env
	if own := n.Args.Text("saltenv"); own != "" && !r.LockEnv {
		env = own
	}
	turn := state.Turn{Tag: n.tag, ID: n.ID, SLS: n.SLS, Env: cmp.Or(env, "base"), Changed: changed, Declared: n.Args}
	turn.Required = func() []state.Requirement { return r.requirements(n) }
	return &call{runner: r, host: r.host, node: n, turn: turn, test: test}
}

// start runs a state whose requisites are met: to its end, unless it is parallel.
func (r *runner) start(ctx context.Context, n *node, changed []string) {
	c := r.newCall(n, changed, r.Test)
	if !value.Truth(n.Args.Get("parallel")) {
		r.end(ctx, n, c.run(ctx))
		return
	}
	// The conditions see the machine as it is at the state's turn, not as later states leave it.
	if c.prepare() == nil {
		c.guard = new(c.checkConditions(state.WithTurn(ctx, &c.turn)))
	}
	c.host, n.ended = r.host.Fork(), make(chan struct{})
	r.parallel.Go(func() {
		defer close(n.ended)
		r.end(ctx, n, c.run(ctx))
	})
}

// watcher returns the mod_watch of a state, or nil.
func (r *runner) watcher(n *node) *module.Function {
	name := n.State()
	if n.Function == watchFunction {
		name = n.Module + "." + n.Args.Text("sfun")
	}
	if f := r.host.Functions.Find(module.State, name); f != nil {
		return cmp.Or(r.host.Functions.Find(module.Watch, name), r.host.Functions.Find(module.Watch, f.Name))
	}
	return nil
}

// prepare finds the function, and reads the arguments that the engine acts on.
func (c *call) prepare() (err error) {
	n := c.node
	for _, glob := range c.Disabled {
		if pattern.Glob(glob, n.State()) {
			return fmt.Errorf("%s is disabled by '%s'; see state.enable", n.State(), glob)
		}
	}
	switch {
	case n.Module == listenError:
		return fmt.Errorf("%s", n.Args.Text("comment"))
	case n.Function != watchFunction:
		c.function, err = c.host.Functions.Lookup(module.State, n.State())
	default:
		if c.function = c.watcher(n); c.function == nil {
			err = fmt.Errorf("%s.%s cannot listen: it has nothing to do when another state changes", n.Module, n.Args.Text("sfun"))
		}
	}
	if err != nil {
		return err
	}
	c.options, err = optionsOf(c.function, n.Args)
	return err
}

func (c *call) run(ctx context.Context) (o outcome) {
	started := time.Now()
	defer func() { o.started, o.took = started, time.Since(started) }()
	if err := c.prepare(); err != nil {
		return failure("%v", err)
	}
	ctx = state.WithTurn(ctx, &c.turn)
	o = c.withRetries(ctx, c.function)
	if c.turn.Changed != nil && o.changes.Len() == 0 && !o.guarded && ctx.Err() == nil {
		c.guard = &guard{}
		o = c.withRetries(ctx, c.watcher(c.node))
	}
	if err := c.reload(ctx, o.changes.Len() > 0); err != nil {
		o.take(state.Outcome{Comment: o.comment, Changes: o.changes, Extra: o.extra}, err)
	}
	return o
}

func (c *call) withRetries(ctx context.Context, f *module.Function) outcome {
	retry := c.options.Retry
	o := c.attempt(ctx, f)
	var history strings.Builder
	for attempt := 1; attempt < retry.Attempts && !c.test && o.result.value() != retry.Until; attempt++ {
		if work.Sleep(ctx, retry.Interval+rand.N(retry.Splay+1)) != nil {
			o.result = failed
			return o
		}
		fmt.Fprintf(&history, "Attempt %d gave %s: %s\n", attempt, value.Str(o.result.value()), o.comment)
		o = c.attempt(ctx, f)
	}
	o.comment = history.String() + o.comment
	return o
}

func (c *call) attempt(ctx context.Context, f *module.Function) (o outcome) {
	g := c.guard
	if c.guard = nil; g == nil {
		g = new(c.checkConditions(ctx))
	}
	switch {
	case g.err != nil:
		return failure("%v", g.err)
	case g.skip != "":
		o = outcome{comment: g.skip, guarded: true}
	case c.Mock:
		return outcome{comment: "Not called, mocked"}
	default:
		var called bool
		if err := c.asDeclared(ctx, func(ctx context.Context) { o, called = c.invoke(ctx, f) }); err != nil {
			return failure("%v", err)
		}
		if !called {
			return o
		}
	}
	c.checkAfter(ctx, &o)
	return o
}

// asDeclared does work under the state's runas and umask.
func (c *call) asDeclared(ctx context.Context, work func(context.Context)) error {
	if c.options.RunAs != "" {
		ctx = host.RunAs(ctx, c.options.RunAs)
	}
	if c.options.Umask == nil {
		work(ctx)
		return nil
	}
	return withUmask(int(*c.options.Umask), func() { work(ctx) })
}

// invoke also reports whether the state got as far as being called.
func (c *call) invoke(ctx context.Context, f *module.Function) (o outcome, called bool) {
	var err error
	defer func() {
		if err != nil {
			o.take(state.Outcome{}, err)
		}
	}()
	defer module.Recover(f.Name, &err)
	args := Arguments(f, c.node.Chunk)
	if err = c.fillSlots(ctx, args); err != nil {
		return o, false
	}
	o.name = args.Text("name")
	if err = c.planAndCarryOut(ctx, f, module.Args{Named: args}, &o); err != nil {
		return o, false
	}
	return o, true
}

// planAndCarryOut fails only for bad arguments.
func (c *call) planAndCarryOut(ctx context.Context, f *module.Function, args module.Args, o *outcome) error {
	bound, err := f.Bind(args)
	if err != nil {
		return err
	}
	o.warnings = bound.Warnings
	planned, planErr := bound.Invoke(ctx, c.host.View)
	plan, _ := planned.(state.Plan)
	o.warnings = slices.Concat(plan.Warnings, o.warnings)
	c.carryOut(ctx, plan, planErr, o)
	return nil
}

// Direct calls one state function with no requisites or conditions, as a user's own state does through __states__.
// It fails only for bad arguments.
func Direct(ctx context.Context, h *host.Host, f *module.Function, args module.Args, test bool) (*value.Dict, error) {
	args.Named = args.Named.Copy()
	for _, key := range args.Named.Keys() {
		if (isGlobal(key) || compile.IsRequisite(key)) && !takes(f, key) {
			args.Named.Delete(key)
		}
	}
	name := args.Named.Get("name")
	if len(args.Positional) > 0 {
		name = args.Positional[0]
	}
	var o outcome
	if err := (&call{host: h, test: test}).planAndCarryOut(ctx, f, args, &o); err != nil {
		return nil, err
	}
	return value.NewDict("name", name, "changes", o.changes, "result", o.result.value(), "comment", o.comment).Update(o.extra), nil
}

func (c *call) carryOut(ctx context.Context, plan state.Plan, planErr error, o *outcome) {
	switch {
	case planErr != nil:
		o.take(state.Outcome{Changes: plan.Preview}, planErr)
	case plan.Delegate != nil:
		done, result, err := plan.Delegate(ctx, c.host, c.test)
		o.result = verdictOf(result)
		o.take(done, err)
	case c.test && plan.Rehearse != nil:
		if o.take(plan.Rehearse(ctx)); o.result != failed && o.changes.Len() > 0 {
			o.result = pending
		}
	case plan.Apply == nil:
		o.comment, o.changes = plan.Comment, plan.Report
	case c.test:
		o.result, o.comment, o.changes = pending, plan.Comment, plan.Preview
	default:
		o.take(plan.Apply(ctx, c.host))
	}
}

func (c *call) reload(ctx context.Context, changed bool) error {
	if c.test && !c.Test {
		return nil
	}
	// As in Salt, a new package may be what a user's module was waiting for.
	installs := c.node.Module == "pkg" || c.node.Module == "pip"
	if overlay := c.host.Functions.Overlay(); overlay != nil &&
		(c.options.ForceReload || changed && !c.test && (installs || c.options.ReloadModules)) {
		overlay.Reload()
	}
	if c.options.ReloadGrains {
		if err := c.runner.host.RefreshGrains(); err != nil {
			return fmt.Errorf("reload_grains: %w", err)
		}
	}
	if !c.options.ReloadPillar {
		return nil
	}
	reload := c.ReloadPillar
	if reload == nil {
		reload = c.runner.host.RefreshPillar
	}
	if err := reload(ctx); err != nil {
		c.halted.Store(true) // later states must not apply a pillar that is known to be out of date
		return fmt.Errorf("reload_pillar: %w", err)
	}
	return nil
}
