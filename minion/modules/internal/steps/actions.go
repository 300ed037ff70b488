package steps

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Command is the action of running a program, which must succeed.
func Command(argv ...string) Action { return Feed("", argv...) }

// Feed is [Command] with standard input, the place for secrets: any user can read a program's arguments.
func Feed(stdin string, argv ...string) Action {
	return func(ctx context.Context, h *host.Host) error {
		_, err := Text(h.RunWith(ctx, host.Command{Argv: argv, Stdin: stdin}))
		return err
	}
}

// Fail is the action of a step that cannot be taken as things stand. Unlike an error of planning it passes a
// preview, in which an earlier state has not yet had the chance to put things right.
func Fail(err error) Action {
	return func(context.Context, *host.Host) error { return err }
}

// refusal is the error of a program that ran and declined.
type refusal struct{ error }

// Text takes what running a program gave, and returns its output without the final line break, if it succeeded.
func Text(out host.Output, err error) (string, error) {
	if err == nil && out.Code != 0 {
		err = refusal{out.Err()}
	}
	return strings.TrimRight(out.Stdout, "\n"), err
}

// Fields is [Text], split into words.
func Fields(out host.Output, err error) ([]string, error) {
	text, err := Text(out, err)
	return strings.Fields(text), err
}

// Verdict runs an action for the functions whose callers test a boolean, as they do in Salt. A program's refusal
// is logged and gives false; any other failure stays an error.
func Verdict(ctx context.Context, h *host.Host, action Action) (bool, error) {
	err := action(ctx, h)
	if _, refused := errors.AsType[refusal](err); refused {
		h.Log.Error("a command failed", "function", cmp.Or(h.Job.Fun, "unknown"), "error", err)
		return false, nil
	}
	return err == nil, err
}

// All is the action of taking these in turn, as far as they succeed.
func All(actions ...Action) Action {
	return func(ctx context.Context, h *host.Host) error {
		for _, action := range actions {
			if err := action(ctx, h); err != nil {
				return err
			}
		}
		return nil
	}
}

// Func makes an execution function that returns the [Verdict] on one action.
func Func[A any](name string, action func(A) Action, doc, example string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a A) (bool, error) {
		return Verdict(ctx, h, action(a))
	}, doc, example)
}

// Flags returns those of a program's flags that are on, in a fixed order.
func Flags(all map[string]bool) []string {
	maps.DeleteFunc(all, func(_ string, on bool) bool { return !on })
	return slices.Sorted(maps.Keys(all))
}

// Environment words variables as a [host.Command] takes them.
func Environment(variables *value.Dict) []string {
	var settings []string
	for name, v := range variables.All() {
		settings = append(settings, name+"="+value.Str(v))
	}
	return settings
}
