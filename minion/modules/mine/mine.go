// Package mine publishes values for other minions, and reads theirs.
package mine

import (
	"context"
	"errors"
	"fmt"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/mine"
	"natron/minion/host"
)

// Module lists what package mine offers.
var Module = module.New("mine",
	module.Func("get", get, "Return the values that minions have put in the mine.", "salt '*' mine.get 'web*' network.ip_addrs").Harmless(),
	module.Func("update", update, "Run the mine functions, and publish what they return.", "salt '*' mine.update"),
	module.Func("send", send, "Run one function, and publish what it returns.", "salt '*' mine.send addresses mine_function=network.ip_addrs"),
	module.Func("delete", remove, "Take one of this minion's values out of the mine.", "salt '*' mine.delete addresses"),
	module.Func("flush", flush, "Take all of this minion's values out of the mine.", "salt '*' mine.flush"),
	module.Func("valid", valid, "List the configured mine functions that exist.", "salt '*' mine.valid").Harmless(),
	module.Func("get_docker", getDocker, "Not supported: natron has no docker module.", "salt '*' mine.get_docker"),
)

type getArgs struct {
	mine.Query
	ExcludeSelf bool `arg:"exclude_minion" doc:"leave this minion out"`
}

func get(ctx context.Context, h *host.Host, a getArgs) (*value.Dict, error) {
	answer, err := ask(ctx, h, a.Query)
	if err == nil && a.ExcludeSelf {
		answer.Delete(h.Config.ID)
	}
	return answer, err
}

func ask(ctx context.Context, h *host.Host, q mine.Query) (*value.Dict, error) {
	if direct := host.Part[mine.Direct](h.Machine); direct.Get != nil {
		return direct.Get(ctx, h.Config.ID, q)
	}
	if h.Master == nil {
		return askLocal(ctx, h, q)
	}
	answer, err := h.Master.Request(ctx, mine.VerbGet, value.From(q).(*value.Dict))
	values, _ := answer.(*value.Dict)
	return values, err
}

func store(ctx context.Context, h *host.Host, c mine.Change) (_ bool, err error) {
	switch {
	case host.Part[mine.Direct](h.Machine).Get != nil:
		err = errors.New("only a minion can change its mine, and this is the master")
	case h.Master == nil:
		err = storeLocal(ctx, h, c)
	default:
		_, err = h.Master.Request(ctx, mine.VerbChange, value.From(c).(*value.Dict))
	}
	return err == nil, err
}

// source is how a value is made.
type source struct {
	Args     []any  `arg:"args,variadic" doc:"the function's arguments"`
	Function string `arg:"mine_function" doc:"the function to run, if the name is another"`
	mine.Access
	Named *value.Dict `arg:",rest" doc:"the function's keywords"`
}

// parseSource reads a list of arguments, in which mappings are keywords, or a mapping of keywords.
func parseSource(definition any) (s source, err error) {
	var positional []any
	named, _ := definition.(*value.Dict)
	items, _ := value.Items(definition)
	for _, item := range items {
		if keywords, ok := item.(*value.Dict); ok {
			named = named.Copy().Update(keywords)
		} else {
			positional = append(positional, item)
		}
	}
	err = module.Bind(&s, named)
	s.Args = append(positional, s.Args...)
	return s, err
}

func (s source) functionFor(name string) string {
	if s.Function != "" {
		return s.Function
	}
	return name
}

func (s source) addTo(ctx context.Context, h *host.Host, data *value.Dict, name string) error {
	result, err := h.Call(ctx, s.functionFor(name), module.Args{Positional: s.Args, Named: s.Named})
	if err == nil {
		data.Put(name, s.Wrap(result.Value))
	}
	return err
}

func configured(ctx context.Context, h *host.Host) (any, error) {
	result, err := h.Call(ctx, "config.merge", module.Positional("mine_functions", nil))
	return result.Value, err
}

// definitions takes a mapping, or a list of names and mappings.
func definitions(given any) *value.Dict {
	all := value.NewDict()
	for _, item := range value.OneOrMany(given) {
		if d, ok := item.(*value.Dict); ok {
			all.Update(d)
		} else if value.Truth(item) {
			all.Put(value.Str(item), nil)
		}
	}
	return all
}

type updateArgs struct {
	Clear     bool `arg:"clear" doc:"drop this minion's other values"`
	Functions any  `arg:"mine_functions" doc:"run these instead of the configured ones"`
}

// update goes on past a function that fails, whose earlier value stays.
func update(ctx context.Context, h *host.Host, a updateArgs) (_ any, err error) {
	if !value.Truth(a.Functions) {
		if a.Functions, err = configured(ctx, h); err != nil || !value.Truth(a.Functions) {
			return nil, err
		}
	}
	data := value.NewDict()
	for name, definition := range definitions(a.Functions).All() {
		s, err := parseSource(definition)
		if err == nil {
			err = s.addTo(ctx, h, data, name)
		}
		if err != nil {
			h.Log.Error("A mine function failed", "name", name, "error", err)
		}
	}
	return store(ctx, h, mine.Change{Clear: a.Clear, Data: data})
}

type sendArgs struct {
	Name string `arg:"name,required" doc:"what readers ask for, and unless mine_function is given, the function to run"`
	source
}

func send(ctx context.Context, h *host.Host, a sendArgs) (module.Result, error) {
	data := value.NewDict()
	if err := a.addTo(ctx, h, data, a.Name); err != nil {
		h.Log.Error("A mine function failed", "name", a.Name, "error", err)
		return module.Result{Value: false, Retcode: 1}, nil // Salt's callers test the value
	}
	stored, err := store(ctx, h, mine.Change{Data: data})
	return module.Result{Value: stored}, err
}

type removeArgs struct {
	Name string `arg:"fun,required" doc:"the mine function"`
}

func remove(ctx context.Context, h *host.Host, a removeArgs) (bool, error) {
	return store(ctx, h, mine.Change{Delete: []string{a.Name}})
}

func flush(ctx context.Context, h *host.Host, _ module.NoArgs) (bool, error) {
	return store(ctx, h, mine.Change{Clear: true})
}

func valid(ctx context.Context, h *host.Host, _ module.NoArgs) (any, error) {
	given, err := configured(ctx, h)
	if err != nil || !value.Truth(given) {
		return nil, err
	}
	usable := value.NewDict()
	for name, definition := range definitions(given).All() {
		s, err := parseSource(definition)
		if err != nil || h.Functions.Find(module.Execution, s.functionFor(name)) == nil {
			continue
		}
		if s.Function != "" {
			args := value.NewList(s.Args...)
			for key, v := range s.Named.All() {
				args.Append(value.NewDict(key, v))
			}
			definition = value.NewDict(s.Function, args)
		}
		usable.Put(name, definition)
	}
	return usable, nil
}

func getDocker(context.Context, *host.Host, struct {
	Any *value.Dict `arg:",rest" doc:"not used"`
}) (any, error) {
	return nil, fmt.Errorf("natron does not support mine.get_docker: %w", errors.ErrUnsupported)
}
