// Package state is the shape of a state function: it looks at the machine and returns a plan.
//
// A state never sees the test flag and cannot write while it plans. The engine alone makes the result: a plan
// with no Apply is True; one with Apply is None under test=True or prereq, with Preview as its changes; an
// error is False, with whatever changes came back beside it.
package state

import (
	"context"
	"fmt"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Plan is what a state would do. Each state is planned just before its turn.
//
// What an earlier state may still put right, such as an owner who does not exist yet, belongs in Apply: as an
// error of planning it would fail a preview that a real run passes.
type Plan struct {
	Comment  string
	Preview  *value.Dict
	Warnings []string
	// Report is the changes of a plan that has no Apply. They count in a preview too.
	Report *value.Dict
	// Apply makes the change. It is nil if the machine is as it should be. If it fails, the comment is the
	// outcome's, if it has one, and then the error.
	Apply func(ctx context.Context, h *host.Host) (Outcome, error)
	// Rehearse, if set, replaces Preview for a state whose preview is work in itself, as salt.state's is.
	// The result is None if it reports changes, and True if not.
	Rehearse func(ctx context.Context) (Outcome, error)
	// Delegate, if set, replaces all of the above for a user's own state, which reads the test flag itself and gives
	// its own result: True, False or None.
	Delegate func(ctx context.Context, h *host.Host, test bool) (done Outcome, result any, err error)
}

// Outcome is what a state did.
type Outcome struct {
	Comment string
	Changes *value.Dict
	// Extra holds further keys of the state's result, such as __jid__.
	Extra *value.Dict
}

// Func makes a state. An unknown argument is a warning, as Salt ignores it in states that take **kwargs; for
// the others, add Lenient(false).
func Func[A any](name string, plan func(context.Context, *host.View, A) (Plan, error), doc string) *module.Function {
	return module.Define(module.State, name, plan, doc).Lenient(true)
}

// OnWatch gives the state of this name Salt's mod_watch: the plan for when a watched state changed and this one
// did not. It gets the state's own arguments.
func OnWatch[A any](name string, plan func(context.Context, *host.View, A) (Plan, error)) *module.Function {
	return module.Define(module.Watch, name, plan, "").Lenient(true)
}

// Unchanged is the plan of a state that has nothing to do.
func Unchanged(format string, args ...any) Plan { return Plan{Comment: fmt.Sprintf(format, args...)} }

// Changed begins an outcome; add the changes with [Outcome.With].
func Changed(format string, args ...any) Outcome {
	return Outcome{Comment: fmt.Sprintf(format, args...)}
}

// With adds one change, converted with [value.From].
func (o Outcome) With(key string, change any) Outcome {
	o.Changes = o.Changes.Copy().Set(key, change)
	return o
}

// Turn tells a state about its place in the run.
type Turn struct {
	Tag string // the state's key in the results
	ID  string
	SLS string
	Env string // the environment of its salt:// sources
	// Changed lists the watched states that changed, as "module: id"; at most 50.
	Changed []string
	// Declared holds all arguments as written, with those that the engine acts on, such as failhard.
	Declared *value.Dict
	// Required is for the engine to set; see [Turn.Requirements].
	Required func() []Requirement
}

// Requirement is a state that another one requires or watches.
type Requirement struct {
	Function string // such as file.managed
	Name     string
	Env      string
	Declared *value.Dict // its other arguments, as written; do not change them
}

// Requirements lists the states that this one requires or watches, whether or not their conditions let them run.
func (t *Turn) Requirements() []Requirement {
	if t.Required == nil {
		return nil
	}
	return t.Required()
}

type turnKey struct{}

// WithTurn is for the engine.
func WithTurn(ctx context.Context, turn *Turn) context.Context {
	return context.WithValue(ctx, turnKey{}, turn)
}

// Current returns the turn of the running state. Outside a state run it has only the default environment.
func Current(ctx context.Context) *Turn {
	if turn, ok := ctx.Value(turnKey{}).(*Turn); ok {
		return turn
	}
	return &Turn{Env: "base"}
}
