package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/sls/state"
)

// guard is what onlyif, unless and creates say.
type guard struct {
	skip string // why the state need not run; empty if it must
	err  error
}

// errNotRun marks a command that could not be started, as when its cwd or user is yet to be made. Salt then skips
// the state, whichever the condition.
var errNotRun = errors.New("its command could not be run")

func (c *call) checkConditions(ctx context.Context) (g guard) {
	defer module.Recover("a condition", &g.err)
	for _, key := range [...]string{"onlyif", "unless"} {
		conditions := value.OneOrMany(c.node.Args.Get(key))
		if len(conditions) == 0 {
			continue
		}
		holds, err := c.allHold(ctx, conditions)
		switch {
		case errors.Is(err, errNotRun):
			return guard{skip: fmt.Sprintf("Skipped by %s: %v", key, err)}
		case errors.Is(err, errNoCondition):
		case err != nil:
			return guard{err: fmt.Errorf("%s: %w", key, err)}
		case holds == (key == "unless"):
			return guard{skip: fmt.Sprintf("%s condition is %t", key, holds)}
		}
	}
	paths := value.Strings(c.node.Args.Get("creates"))
	missing := func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	}
	switch {
	case len(paths) == 0 || slices.ContainsFunc(paths, missing):
		return guard{}
	case len(paths) == 1:
		return guard{skip: paths[0] + " exists"}
	}
	return guard{skip: "Every path in creates exists"}
}

// errNoCondition marks a condition that is neither a command nor a function, such as a bare False. Salt runs the
// state then, whichever the condition.
var errNoCondition = errors.New("not a condition")

func (c *call) allHold(ctx context.Context, conditions []any) (bool, error) {
	for _, condition := range conditions {
		holds, err := false, errNoCondition
		switch condition := condition.(type) {
		case string:
			holds, err = c.commandHolds(ctx, condition, c.commandOptions())
		case *value.Dict:
			holds, err = c.functionHolds(ctx, condition)
		}
		if !holds {
			return false, err
		}
	}
	return true, nil
}

func (c *call) commandOptions() *value.Dict {
	excluded := value.Strings(c.node.Args.Get("cmd_opts_exclude"))
	options := value.NewDict()
	for _, key := range conditionOptions() {
		v := c.node.Args.Get(key)
		if _, isText := v.(string); key == "env" && isText && c.node.Module != "cmd" {
			continue // an old spelling of saltenv
		}
		if v != nil && !slices.Contains(excluded, key) {
			options.Put(key, value.Clone(v))
		}
	}
	return options
}

func (c *call) commandHolds(ctx context.Context, command string, options *value.Dict) (bool, error) {
	options.Set("python_shell", true).Set("ignore_retcode", true)
	result, err := c.host.Call(ctx, "cmd.retcode", module.Args{Positional: []any{command}, Named: options})
	_, badArgument := errors.AsType[*module.ArgumentError](err)
	_, unknown := errors.AsType[*module.UnknownError](err)
	switch {
	case ctx.Err() != nil:
		return false, context.Cause(ctx)
	case err != nil && !badArgument && !unknown:
		return false, fmt.Errorf("%w: %w", errNotRun, err)
	}
	return result.Value == 0, err
}

func (c *call) functionHolds(ctx context.Context, condition *value.Dict) (bool, error) {
	named := value.Clone(condition)
	if err := c.fillSlots(ctx, named); err != nil {
		return false, err
	}
	fun, given := named.Delete("fun")
	if !given {
		return false, errors.New("a mapping must name its function under 'fun'")
	}
	positional, _ := named.Delete("args")
	path, _ := named.Delete("get_return")
	result, err := c.host.Call(ctx, value.Str(fun), module.Args{Positional: value.OneOrMany(positional), Named: named})
	if value.Truth(path) {
		result.Value, _ = value.Traverse(result.Value, value.Str(path), ":")
	}
	return err == nil && result.Retcode == 0 && value.Truth(result.Value), err
}

// checkAfter lets check_cmd decide the result.
func (c *call) checkAfter(ctx context.Context, o *outcome) {
	if len(c.options.CheckCmd) == 0 {
		return
	}
	for i, command := range c.options.CheckCmd {
		holds, err := c.commandHolds(ctx, command, value.NewDict())
		if err == nil && !holds {
			err = fmt.Errorf("check_cmd %d of %d failed", i+1, len(c.options.CheckCmd))
		}
		if err != nil {
			o.take(state.Outcome{Comment: o.comment, Changes: o.changes, Extra: o.extra}, err)
			return
		}
	}
	o.result, o.comment = succeeded, "check_cmd found that the state succeeded"
}
