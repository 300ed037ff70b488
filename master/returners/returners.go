// Package returners hands returns and events to other stores, in the keys and tables that Salt uses.
//
// A minion calls its returners after a job's return is in the outbox, once; a failure is logged and costs nothing
// else. The master's read the log from a stored position, so a store that was down catches up. After a crash they
// may be given the last batch again.
package returners

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

const timeout = time.Minute

// All returns the built-in returners.
func All() []module.Module {
	return []module.Module{mysqlModule, fileModule, redisModule, syslogModule}
}

type returnArgs struct {
	Return *value.Dict `arg:"ret,required" doc:"a job's return"`
}

type eventsArgs struct {
	Events []*value.Dict `arg:"events,required" doc:"dicts of tag and data"`
}

type loadArgs struct {
	JID  string      `arg:"jid,required" doc:"the job's id"`
	Load *value.Dict `arg:"load,required" doc:"what was published"`
}

// define makes a returner's function, and reads its options O for each call.
func define[O, A any](name, function string, store func(context.Context, *host.Host, O, A) error, doc string) *module.Function {
	return module.Define(module.Returner, function, func(ctx context.Context, h *host.Host, a A) (any, error) {
		var ret *value.Dict
		if given, isReturn := any(a).(returnArgs); isReturn {
			ret = given.Return
		}
		options, err := optionsOf[O](ctx, h, name, ret)
		if err != nil {
			return nil, err
		}
		return nil, store(ctx, h, options, a)
	}, doc)
}

// optionsOf looks for each option in the job's ret_kwargs, then as RET_CONFIG.NAME.option, then as NAME.option,
// each in the config and then in the pillar, flat or nested.
func optionsOf[O any](ctx context.Context, h *host.Host, name string, ret *value.Dict) (options O, err error) {
	sources, prefixes := []*value.Dict{h.Config.Options}, []string{name}
	if h.Config.Role == config.Minion {
		if pillar, err := h.Pillar(ctx); err == nil { // the config may be enough
			sources = append(sources, pillar)
		}
	}
	if profile := ret.Text("ret_config"); profile != "" {
		prefixes = []string{profile + "." + name, name}
	}
	found := ret.Dict("ret_kwargs").Copy()
	for _, p := range module.ParamsOf[O]() {
		for _, prefix := range prefixes {
			for _, source := range sources {
				found.Put(p.Name, firstSet(found.Get(p.Name), source.Get(prefix+"."+p.Name), source.Dict(prefix).Get(p.Name)))
			}
		}
	}
	if err := module.BindKnown(&options, found); err != nil {
		return options, fmt.Errorf("the options of %s: %w", name, err)
	}
	return options, nil
}

func firstSet(choices ...any) any {
	for _, choice := range choices {
		if choice != nil {
			return choice
		}
	}
	return nil
}

func toJSON(v any) (string, error) {
	text, err := value.AppendJSON(nil, v, value.JSONOptions{})
	if err != nil {
		return "", unstorable{err}
	}
	return string(text), nil
}

// unstorable is a failure that lies in the data, and so would come again however often it were tried.
type unstorable struct{ error }

func call(ctx context.Context, m *host.Machine, name string, args ...any) error {
	f, err := m.Functions.Lookup(module.Returner, name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err = f.Call(ctx, m.NewHost(host.Job{Fun: name}), module.Args{Positional: args})
	return err
}

// Send gives a job's return to the returners that its load names under ret, and to those of the return option.
func Send(ctx context.Context, m *host.Machine, load, returned *value.Dict) {
	var names []string
	for _, list := range slices.Concat(value.Strings(load.Get("ret")), value.Strings(m.Config.Options.Get("return"))) {
		names = append(names, module.SplitCommas(list)...)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		ret := value.Clone(returned).Set("id", m.Config.ID).Update(load.Pick("jid", "ret_config", "ret_kwargs"))
		if err := call(ctx, m, name+".returner", ret); err != nil {
			m.Log.Error("A returner failed", "returner", name, "jid", load.Text("jid"), "error", err)
		}
	}
}

func isUnstorable(err error) bool { return errors.As(err, new(unstorable)) }
