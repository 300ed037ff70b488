// Package module holds the states that call execution functions.
package module

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	registry "natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// Module lists what package module offers.
var Module = registry.New("module",
	state.Func("run", run, "Call execution functions: each as a key with a list of its arguments, or one as the name.").Refusing("returner"),
	state.Func("wait", wait, "As module.run, but only when a watched state changes.").Alias("watch").Refusing("returner"),
	state.OnWatch("run", run).Refusing("returner"),
	state.OnWatch("wait", run).Refusing("returner"),
)

type args struct {
	Name string      `arg:"name" doc:"in the older syntax, the function; further keywords are its own, with m_name for its name"`
	Rest *value.Dict `arg:",rest" doc:"the functions to call, or the named function's arguments"`
}

func wait(context.Context, *host.View, args) (state.Plan, error) { return state.Plan{}, nil }

// call is one function to call, with the key under which the changes report it.
type call struct {
	key      string
	function string
	args     registry.Args
}

func run(ctx context.Context, v *host.View, a args) (state.Plan, error) {
	var plan state.Plan
	var calls []call
	var others []string
	for key, given := range a.Rest.All() {
		if function, _, _ := strings.Cut(key, ":"); strings.Contains(key, ".") {
			calls = append(calls, call{key, function, listedArguments(given)})
		} else {
			others = append(others, key)
		}
	}
	older := calls == nil
	if older {
		f, err := v.Functions.Lookup(registry.Execution, a.Name)
		if err != nil {
			return plan, err
		}
		var given registry.Args
		given, others = namedArguments(f, a.Rest, state.Current(ctx).Declared)
		calls = []call{{"ret", a.Name, given}}
	}
	for _, key := range others {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("'%s' is not an argument of the function called, and was ignored", key))
	}
	var names []string
	for _, c := range calls {
		if _, err := v.Functions.Lookup(registry.Execution, c.function); err != nil {
			return plan, err
		}
		names = append(names, c.function)
	}
	plan.Comment = strings.Join(names, ", ") + " would be called"
	plan.Apply = func(ctx context.Context, h *host.Host) (state.Outcome, error) { return callAll(ctx, h, calls, older) }
	return plan, nil
}

// listedArguments reads the newer syntax, in which a mapping holds keywords and anything else is positional.
func listedArguments(given any) registry.Args {
	args := registry.Args{Named: value.NewDict()}
	for _, item := range value.OneOrMany(given) {
		if named, ok := item.(*value.Dict); ok {
			args.Named.Update(named)
		} else {
			args.Positional = append(args.Positional, item)
		}
	}
	return args
}

// namedArguments reads the older syntax. As in Salt, the function gets only the keywords that it names, and those
// under kwargs; the others are returned.
func namedArguments(f *registry.Function, given, declared *value.Dict) (args registry.Args, others []string) {
	args.Named = value.NewDict()
	takes := func(name string) bool {
		return slices.Contains(f.Refused(), name) || slices.ContainsFunc(f.Params(), func(p registry.Param) bool {
			return p.Name == name || slices.Contains(p.Aliases, name)
		})
	}
	variadic := slices.IndexFunc(f.Params(), func(p registry.Param) bool { return p.Variadic })
	for key, v := range given.All() {
		if plain, ok := strings.CutPrefix(key, "m_"); ok && slices.Contains([]string{"name", "names", "fun", "state", "saltenv"}, plain) {
			key = plain
		}
		more, isDict := v.(*value.Dict)
		switch {
		case takes(key):
			args.Named.Put(key, v)
		case key == "kwargs" && isDict:
			args.Named.Update(more)
		case key == "args" && variadic >= 0:
			args.Named.Put(f.Params()[variadic].Name, v)
		default:
			others = append(others, key)
		}
	}
	if env := declared.Get("saltenv"); env != nil && takes("saltenv") && !args.Named.Has("saltenv") {
		args.Named.Put("saltenv", env)
	}
	return args, others
}

func callAll(ctx context.Context, h *host.Host, calls []call, older bool) (state.Outcome, error) {
	var outcome state.Outcome
	var called, keys []string
	var problems []error
	for _, c := range calls {
		keys = append(keys, c.key)
		result, err := h.Call(ctx, c.function, c.args)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", c.key, err))
			continue
		}
		failure := failureIn(result.Value)
		if failure == nil && result.Retcode != 0 && strings.HasPrefix(c.function, "state.") {
			failure = fmt.Errorf("the run was refused: %s", strings.Join(value.Strings(result.Value), "; "))
		}
		if failure == nil || older {
			outcome = outcome.With(c.key, result.Value)
		}
		if failure != nil {
			problems = append(problems, fmt.Errorf("%s failed: %w", c.function, failure))
			continue
		}
		called = append(called, c.function)
	}
	if !older {
		outcome.Extra = value.NewDict("name", keys)
	}
	if called != nil {
		outcome.Comment = "Called " + strings.Join(called, ", ")
	}
	return outcome, errors.Join(problems...)
}

// failureIn finds what Salt takes for a failure in a return: False, or at any depth a false result or a retcode.
func failureIn(returned any) error {
	if returned == false {
		return errors.New("it returned False")
	}
	fields, _ := returned.(*value.Dict)
	for key, v := range fields.All() {
		if key == "result" && v == false || key == "retcode" && !value.Equal(v, 0) {
			return errors.New(cmp.Or(fields.Text("comment"), fields.Text("stderr"), key+" is "+value.Str(v)))
		}
		if inner, ok := v.(*value.Dict); ok {
			if err := failureIn(inner); err != nil {
				return err
			}
		}
	}
	return nil
}
