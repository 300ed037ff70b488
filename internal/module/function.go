// Package module is the one registry of execution functions, states, runners, wheel functions and beacons.
//
// A function's arguments are a struct, which is also its schema and its documentation; see [Bind].
package module

import (
	"context"
	"fmt"
	"reflect"

	"natron/internal/value"
)

// Kind is a name space of functions: file.copy the execution function is not file.copy the state.
type Kind string

// The kinds. A Watch is what the state of the same name does when a state that it watches has changed.
const (
	Execution Kind = "execution function"
	State     Kind = "state"
	Watch     Kind = "watch"
	Runner    Kind = "runner"
	Wheel     Kind = "wheel function"
	Beacon    Kind = "beacon"
)

// Result is what a call gives. A function returns one itself only to set a retcode or an outputter.
type Result struct {
	Value     any
	Retcode   int
	Outputter string
}

// Function is one entry of the registry.
type Function struct {
	Kind       Kind
	Name       string // with its module: "group.delete"
	Doc        string
	Examples   []string // command lines
	Aliases    []string // further names within the module
	Program    string   // if set, a template sees the function only where this program is installed
	Outputter  string   // what commands print the result with, unless the user says otherwise
	ReadOnly   bool     // running it twice does no harm, so its job needs no record on disk first
	OnDaemon   bool     // it acts on the running minion, so salt-call hands it to that
	EvenNested bool     // as OnDaemon, and also when a state or a template calls it
	AtTerminal bool     // it shows things as they happen, so salt-run runs it itself
	Unlogged   bool     // what it returns is a secret, which the event log must not keep

	// Foreign is set for a function of a user's own.
	Foreign *Signature

	args    reflect.Type
	refused []string
	ignored []string
	lenient bool
	invoke  func(ctx context.Context, env, bound any) (any, error)
}

// Define makes a function of any kind. E is what that kind works on, such as a host; A holds the arguments.
func Define[E, A, R any](kind Kind, name string, fn func(context.Context, E, A) (R, error), doc string, examples ...string) *Function {
	return &Function{
		Kind: kind, Name: name, Doc: doc, Examples: examples, args: reflect.TypeFor[A](),
		invoke: func(ctx context.Context, env, bound any) (any, error) { return fn(ctx, env.(E), *bound.(*A)) },
	}
}

// Func makes an execution function. What it returns is converted with [value.From].
func Func[E, A, R any](name string, fn func(context.Context, E, A) (R, error), doc string, examples ...string) *Function {
	return Define(Execution, name, fn, doc, examples...)
}

// NoArgs is the argument struct of a function that takes none.
type NoArgs struct{}

// Alias gives the function further names.
func (f *Function) Alias(names ...string) *Function {
	f.Aliases = append(f.Aliases, names...)
	return f
}

// Output names the function's outputter.
func (f *Function) Output(outputter string) *Function { f.Outputter = outputter; return f }

// Harmless sets ReadOnly.
func (f *Function) Harmless() *Function { f.ReadOnly = true; return f }

// Daemon sets OnDaemon.
func (f *Function) Daemon() *Function { f.OnDaemon = true; return f }

// DaemonOnly sets OnDaemon and EvenNested.
func (f *Function) DaemonOnly() *Function { f.EvenNested = true; return f.Daemon() }

// Terminal sets AtTerminal.
func (f *Function) Terminal() *Function { f.AtTerminal = true; return f }

// Secret sets Unlogged.
func (f *Function) Secret() *Function { f.Unlogged = true; return f }

// Needing sets Program, for a function that formulas ask after to learn whether its program is there.
func (f *Function) Needing(program string) *Function { f.Program = program; return f }

// Refusing names arguments that Salt acts on and natron does not. Giving one a true value fails the call.
func (f *Function) Refusing(names ...string) *Function {
	f.refused = append(f.refused, names...)
	return f
}

// Ignoring names arguments of Salt's whose effect natron has anyway, or that affect only Salt's own internals.
func (f *Function) Ignoring(names ...string) *Function {
	f.ignored = append(f.ignored, names...)
	return f
}

// Lenient makes an unknown argument a warning instead of an error, for functions in which Salt ignores it.
func (f *Function) Lenient(lenient bool) *Function { f.lenient = lenient; return f }

// Params describes the arguments, in positional order.
func (f *Function) Params() []Param {
	if f.Foreign != nil {
		return f.Foreign.Params
	}
	return schemaOf(f.args).params
}

// Refused lists the arguments named in [Function.Refusing].
func (f *Function) Refused() []string { return f.refused }

// Bound is a function with its arguments checked.
type Bound struct {
	Warnings []string
	function *Function
	args     any
}

// Bind checks args and converts them. It fails with an [*ArgumentError].
func (f *Function) Bind(args Args) (Bound, error) {
	if f.Foreign != nil {
		return f.bindForeign(args)
	}
	target := reflect.New(f.args)
	bound := Bound{function: f, args: target.Interface()}
	err := schemaOf(f.args).bind(target.Elem(), args, func(name string, v any, takesAny bool) (bool, error) {
		keep, warning, err := f.judge(name, v, takesAny)
		if warning != "" {
			bound.Warnings = append(bound.Warnings, warning)
		}
		return keep, err
	})
	if err != nil {
		return Bound{}, &ArgumentError{Function: f.Name, Err: err}
	}
	return bound, nil
}

// Invoke runs the function and returns what it returned, unconverted. A panic becomes an error.
func (b Bound) Invoke(ctx context.Context, env any) (returned any, err error) {
	defer Recover(b.function.Name, &err)
	return b.function.invoke(ctx, env, b.args)
}

// Call binds args, runs the function on env and converts its result to a value.
func (f *Function) Call(ctx context.Context, env any, args Args) (result Result, err error) {
	defer Recover(f.Name, &err)
	bound, err := f.Bind(args)
	if err != nil {
		return Result{}, err
	}
	returned, err := bound.Invoke(ctx, env)
	if err != nil {
		return Result{}, err
	}
	result, ok := returned.(Result)
	if !ok {
		result.Value = returned
	}
	result.Value = value.From(result.Value)
	if result.Outputter == "" {
		result.Outputter = f.Outputter
	}
	return result, nil
}

// Recover, when deferred, turns a panic into an error in *err, so that it fails one piece of work and no other.
func Recover(work string, err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = fmt.Errorf("%s failed unexpectedly: %w", work, cause)
	default:
		*err = fmt.Errorf("%s failed unexpectedly: %v", work, cause)
	}
}
