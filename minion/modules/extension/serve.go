package extension

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
	"sync"

	"natron/internal/module"
	"natron/internal/python"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/check"
	"natron/sls/run"
)

// frame answers what Python asks during one call.
type frame struct {
	*catalog
	job      func() *host.Host
	services func() python.Handler
}

// pillarKey marks the calls that compile pillar.
type pillarKey struct{}

// call runs a function of the embedded Python for a job, with keywords and their values.
func (c *catalog) call(ctx context.Context, h *host.Host, name string, pairs ...any) (any, error) {
	return c.callOn(ctx, func() *host.Host { return h }, name, pairs...)
}

func (c *catalog) callOn(ctx context.Context, job func() *host.Host, name string, pairs ...any) (any, error) {
	if c.check && !strings.HasPrefix(name, "survey.") {
		return nil, check.ErrNotCalled
	}
	if c.use == forPillar && ctx.Value(pillarKey{}) == nil {
		// The job's own process may be loading this very file, whose __virtual__ has asked for the pillar.
		var end func()
		ctx, end = c.pool().Begin(context.WithValue(context.WithValue(ctx, pillarKey{}, true), loadingKey{}, nil))
		defer end()
	}
	f := &frame{c, job, sync.OnceValue(func() python.Handler { return c.Services(job().Job) })}
	return c.pool().Call(ctx, name, value.NewDict(pairs...), f.serve)
}

func (f *frame) serve(ctx context.Context, verb string, args *value.Dict) (any, error) {
	kind, name := folder(args.Text("folder")), args.Text("name")
	switch verb {
	case "options":
		return f.job().Config.Options, nil
	case "data":
		return f.data(ctx, name, args.Text("digest"))
	case "path":
		return f.searched(utils), nil
	case "resolve":
		return f.resolve(ctx, kind, name), nil
	case "names":
		return f.allNames(ctx, kind), nil
	case "read":
		text, err := host.ReadServed(ctx, f.job().Files, args.Text("saltenv"), args.Text("path"))
		return value.TrimBOM(string(text)), err
	case "load_yaml":
		return loadYAML(args)
	case "dump_yaml":
		return dumpYAML(args)
	case "traverse":
		if found, ok := value.Traverse(args.Get("data"), args.Text("key"), args.Text("delimiter")); ok {
			return value.NewList(found), nil
		}
		return nil, nil
	case "call":
		if kind != runners {
			return f.callBuiltIn(ctx, kind, name, args)
		}
	}
	if f.Services == nil {
		return nil, errors.New("only code that runs on the master can publish jobs, call runners and read events")
	}
	return f.services()(ctx, verb, args)
}

// data returns the digest and content of the grains or the pillar, or nil if Python has that digest.
func (f *frame) data(ctx context.Context, name, known string) (any, error) {
	fetch := f.job().Grains
	if name == "pillar" {
		fetch = func() (*value.Dict, error) { return f.job().Pillar(ctx) }
	}
	data, err := fetch()
	if err != nil {
		return nil, err
	}
	packed, err := value.Pack(data)
	sum := fnv.New128a()
	_, _ = sum.Write(packed) // never fails
	if digest := fmt.Sprintf("%x", sum.Sum(nil)); digest != known {
		return value.NewList(digest, data), err
	}
	return nil, err
}

// kindIn gives "" for a folder with no built-in functions that Python can call.
func kindIn(dir folder) module.Kind {
	return map[folder]module.Kind{modules: module.Execution, states: module.State, runners: module.Runner}[dir]
}

// resolve returns where a user's function is, or true for a built-in one, or why there is none.
func (f *frame) resolve(ctx context.Context, dir folder, name string) any {
	fn, err := f.require(ctx, dir, name)
	if err == nil {
		return fn.at()
	}
	if f.builtIn.Find(kindIn(dir), name) != nil && !f.Hides(kindIn(dir), name) {
		return true
	}
	return err.Error()
}

func (f *frame) allNames(ctx context.Context, dir folder) []string {
	names := slices.DeleteFunc(f.builtIn.Names(kindIn(dir)), func(name string) bool { return f.Hides(kindIn(dir), name) })
	return slices.Compact(slices.Sorted(slices.Values(append(names, f.names(ctx, dir, "")...))))
}

// ArgsOf reads the arguments with which Python calls a function. Salt's __pub_jid and its kin are left out.
func ArgsOf(request *value.Dict) module.Args {
	args := module.Args{Positional: value.OneOrMany(request.Get("args")), Named: request.Dict("kwargs").Copy()}
	for _, key := range args.Named.Keys() {
		if strings.HasPrefix(key, "__pub_") {
			args.Named.Delete(key)
		}
	}
	return args
}

func (f *frame) callBuiltIn(ctx context.Context, dir folder, name string, request *value.Dict) (any, error) {
	function, err := f.builtIn.Lookup(kindIn(dir), name)
	if err != nil {
		return nil, err
	}
	if dir == states {
		record, err := run.Direct(ctx, f.job(), function, ArgsOf(request), value.Truth(request.Get("test")))
		return Returned(module.Result{Value: record}, err)
	}
	return Returned(f.job().CallFunction(ctx, function, ArgsOf(request)))
}

// Returned is a built-in function's result as Python takes it.
func Returned(result module.Result, err error) (any, error) {
	return value.NewList(result.Value, result.Retcode), err
}

func loadYAML(args *value.Dict) (any, error) {
	var text string
	if err := module.Convert(&text, args.Get("text")); err != nil {
		return nil, fmt.Errorf("the stream %w", err)
	}
	return value.ParseYAML("the text", text, false)
}

func dumpYAML(args *value.Dict) (any, error) {
	var a struct {
		Data    any   `arg:"data"`
		Flow    *bool `arg:"default_flow_style"`
		Indent  int   `arg:"indent"`
		Width   int   `arg:"width"`
		Sort    bool  `arg:"sort_keys" default:"true"`
		Unicode bool  `arg:"allow_unicode" default:"true"`
		Start   bool  `arg:"explicit_start"`
		End     bool  `arg:"explicit_end"`
	}
	if err := module.Bind(&a, args); err != nil {
		return nil, &module.ArgumentError{Function: "salt.utils.yaml.dump", Err: err}
	}
	return value.DumpYAML(a.Data, value.YAMLOptions{
		Flow: a.Flow != nil && *a.Flow, FlowLeaves: a.Flow == nil, Indent: a.Indent, Width: a.Width,
		KeepOrder: !a.Sort, ASCII: !a.Unicode, ExplicitStart: a.Start, ExplicitEnd: a.End,
	})
}
