package extension

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// state makes a state, or with its module's mod_watch the watch of the state called name.
func (c *catalog) state(kind module.Kind, name string, fn *function) *module.Function {
	return module.Foreign(kind, name, fn.Doc, fn.signature(), func(_ context.Context, _ any, args module.Args) (any, error) {
		return state.Plan{Delegate: func(ctx context.Context, h *host.Host, test bool) (state.Outcome, any, error) {
			low, kwargs := lowData(state.Current(ctx), name, args.Named), args.Named.Copy()
			if kind == module.Watch {
				kwargs = fn.accepted(kwargs.Set("sfun", low.Get("fun")))
			}
			var umask any
			if mask, err := strconv.ParseInt(low.Text("umask"), 8, 0); err == nil && !slices.Contains(fn.Params, "umask") {
				umask = int(mask)
			}
			returned, err := c.call(ctx, h, "calls.state", "at", fn.at(), "args", args.Positional, "kwargs", kwargs, "low", low, "test", test, "umask", umask)
			if err != nil {
				return state.Outcome{}, false, err
			}
			return outcomeOf(name, returned)
		}}, nil
	})
}

// accepted leaves out the keywords that the function has no place for.
func (fn *function) accepted(kwargs *value.Dict) *value.Dict {
	if fn.Rest {
		return kwargs
	}
	return kwargs.Pick(fn.Params...)
}

// lowData is a state's __low__.
func lowData(turn *state.Turn, name string, args *value.Dict) *value.Dict {
	subject, short, _ := strings.Cut(name, ".")
	return turn.Declared.Copy().Update(args).Update(value.NewDict("state", subject, "fun", short, "__id__", turn.ID, "__sls__", turn.SLS, "__env__", turn.Env))
}

func outcomeOf(name string, returned any) (state.Outcome, any, error) {
	fields, ok := returned.(*value.Dict)
	if !ok {
		return state.Outcome{}, false, fmt.Errorf("%s must return a dict, and returned a %s", name, value.TypeName(returned))
	}
	for _, key := range []string{"name", "result", "changes", "comment"} {
		if !fields.Has(key) {
			return state.Outcome{Changes: fields.Dict("changes")}, false, fmt.Errorf("the dict that %s returned lacks '%s'", name, key)
		}
	}
	done := state.Outcome{Comment: strings.Join(value.Strings(fields.Get("comment")), "\n"), Changes: fields.Dict("changes"), Extra: fields}
	result := fields.Get("result")
	for _, key := range []string{"result", "changes", "comment"} {
		fields.Delete(key)
	}
	if _, isBool := result.(bool); done.Changes == nil || !isBool && result != nil {
		return done, false, fmt.Errorf("%s must return a dict as its changes, and True, False or None as its result", name)
	}
	return done, result, nil
}
