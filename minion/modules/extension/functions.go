package extension

import (
	"context"
	"fmt"
	"os"
	"slices"

	"natron/beacons"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/grains"
	"natron/minion/host"
)

// hostOf finds the host in what a kind of function works on. A runner's master has a Host method.
func hostOf(env any) *host.Host {
	switch env := env.(type) {
	case *host.Host:
		return env
	case *host.View:
		return &host.Host{View: env}
	}
	return env.(interface{ Host() *host.Host }).Host()
}

// plain makes an execution function, a runner, a returner or a pillar source.
func (c *catalog) plain(kind module.Kind, name string, fn *function) *module.Function {
	return module.Foreign(kind, name, fn.Doc, fn.signature(), func(ctx context.Context, env any, args module.Args) (any, error) {
		h, names := hostOf(env), value.NewDict()
		args = fn.spread(args)
		if kind == module.Runner {
			names.Set("__jid__", h.Job.JID).Set("__user__", h.Job.User)
		}
		if j := h.Job; kind == module.Execution && fn.Rest && !host.Nested(ctx) {
			args.Named = args.Named.Copy().Update(value.NewDict("__pub_fun", j.Fun, "__pub_arg", j.Args.Pack(), "__pub_jid", j.JID,
				"__pub_tgt", j.Target, "__pub_tgt_type", j.TargetType, "__pub_user", j.User, "__pub_pid", os.Getpid()))
		}
		answer, err := c.call(ctx, h, "calls.function", "at", fn.at(), "args", args.Positional, "kwargs", args.Named, "names", names)
		returned, _ := answer.(*value.Dict)
		return module.Result{Value: returned.Get("value"), Retcode: returned.Int("retcode")}, err
	}).Output(fn.Outputter)
}

// spread turns a keyword that names the function's *args, as module.run passes one, into positional arguments.
func (fn *function) spread(args module.Args) module.Args {
	if fn.Variadic == "" || fn.Rest || !args.Named.Has(fn.Variadic) {
		return args
	}
	args = module.Args{Positional: slices.Clone(args.Positional), Named: args.Named.Copy()}
	for _, name := range fn.Params[min(len(args.Positional), len(fn.Params)):] {
		if given, ok := args.Named.Delete(name); ok {
			args.Positional = append(args.Positional, given)
		}
	}
	more, _ := args.Named.Delete(fn.Variadic)
	args.Positional = append(args.Positional, value.OneOrMany(more)...)
	return args
}

// GatherGrains is [grains.Gather] with the users' own. One that fails is logged and left out, as in Salt.
func (s *Set) GatherGrains() (*value.Dict, error) {
	return grains.GatherWith(s.machine.Config, func(soFar *value.Dict, add func(*value.Dict)) {
		files := s.files(grainFiles)
		if len(files) == 0 {
			return
		}
		c := s.before(forGrains, func() (*value.Dict, error) { return soFar, nil })
		ctx, end := s.pool().Begin(context.Background())
		defer end()
		for _, f := range files {
			for _, fn := range c.load(ctx, f).Functions {
				limited, cancel := s.withLoadTimeout(ctx)
				found, err := c.call(limited, c.host(), "calls.grains", "at", fn.at())
				if cancel(); err != nil {
					s.machine.Log.Error("A custom grain failed, and is left out", "function", f.stem+"."+fn.Name, "error", err)
					continue
				}
				add(found.(*value.Dict))
			}
		}
	})
}

func (c *catalog) beacon(name string, fn *function) *module.Function {
	validate := func(ctx context.Context, settings any) error {
		if c.check {
			return nil
		}
		ctx, cancel := c.withLoadTimeout(ctx)
		defer cancel()
		fault, err := c.call(ctx, c.host(), "calls.validate_beacon", "at", fn.at(), "config", settings)
		if fault != nil {
			return fmt.Errorf("%s", value.Str(fault))
		}
		return err
	}
	return beacons.Foreign(name, fn.Doc, validate, func(ctx context.Context, r *beacons.Run, settings any) error {
		return c.watch(ctx, r, name, settings)
	})
}

// watch gives a beacon a process of its own, in which __context__ lasts until the beacon's file changes.
func (c *catalog) watch(ctx context.Context, r *beacons.Run, name string, settings any) error {
	own, end, stamp := ctx, func() {}, ""
	defer func() { end() }()
	return r.Poll(ctx, func(v *host.View) ([]beacons.Event, error) {
		fn, err := c.require(ctx, beaconFiles, name)
		if err != nil {
			return nil, err
		}
		if stamp != fn.file.stamp {
			end()
			own, end = c.pool().BeginOwn(ctx)
			stamp = fn.file.stamp
		}
		result, err := c.plain(module.Beacon, name, fn).Call(own, v, module.Positional(settings))
		if err != nil || !value.Truth(result.Value) {
			return nil, err
		}
		return beaconEvents(result.Value)
	})
}

func beaconEvents(returned any) (events []beacons.Event, err error) {
	for _, item := range value.OneOrMany(returned) {
		data, ok := item.(*value.Dict)
		if !ok {
			return events, fmt.Errorf("a beacon returns a list of dicts, and this one holds a %s", value.TypeName(item))
		}
		tag := data.Text("tag")
		data.Delete("tag")
		events = append(events, beacons.Event{Tag: tag, Data: data})
	}
	return events, nil
}
