package module

import (
	"context"
	"reflect"
	"slices"

	"natron/internal/value"
)

// Further kinds.
const (
	// Returner functions work on a *host.Host, and are called with one positional argument. NAME.returner takes a
	// job's return: a dict of id, jid, fun, fun_args, return, retcode and success, and ret_config and ret_kwargs
	// where the job has them. NAME.event_return, which a returner may lack, takes a list of dicts of tag and data.
	Returner Kind = "returner"
	// Renderer functions are NAME.render, a stage of a pipe, and NAME.template, an engine for `template: NAME`.
	// They work on a *render.Run, and take the stage's input.
	Renderer Kind = "renderer"
	// PillarSource functions are NAME.ext_pillar. They work on a *host.Host, and take the minion's id, the pillar so
	// far and their settings.
	PillarSource Kind = "ext_pillar source"
	// Proxy functions are those of a user's proxy module, such as NAME.init. They work on a *host.Host.
	Proxy Kind = "proxy function"
)

// Overlay is the functions that users add to one machine. Unlike a registry's own, they change while it runs.
type Overlay interface {
	// Find returns a user's function, or nil. It may have to load the user's file, and so wait.
	Find(kind Kind, name string) *Function
	// Names lists the users' functions of a kind, or only those of one module if that is not "".
	Names(kind Kind, module string) []string
	// Claims reports, without waiting, whether a user's file may define the function.
	Claims(kind Kind, name string) bool
	// Hides reports whether a user's file takes the place of the built-in module of this function.
	Hides(kind Kind, name string) bool
	// Explain says why a user's file does not give the function, or "".
	Explain(kind Kind, name string) string
	// Reload makes later calls load the files anew.
	Reload()
	// Reloaded returns a channel that is closed at the next Reload.
	Reloaded() <-chan struct{}
}

// With returns the registry's own functions under an overlay, which wins over them. The overlay may be nil.
func (r *Registry) With(overlay Overlay) *Registry {
	return &Registry{functions: r.functions, overlay: overlay}
}

// Overlay returns what [Registry.With] was given.
func (r *Registry) Overlay() Overlay {
	if r == nil {
		return nil
	}
	return r.overlay
}

// Harmless reports whether an execution function is known to be ReadOnly. It never waits for a user's file.
func (r *Registry) Harmless(name string) bool {
	f := r.functions()[key{Execution, name}]
	return f != nil && f.ReadOnly && !r.Claimed(Execution, name)
}

// Claimed reports, without waiting, whether a user's file may define a function.
func (r *Registry) Claimed(kind Kind, name string) bool {
	return r.Overlay() != nil && r.overlay.Claims(kind, name)
}

// Signature describes a function that is not written in Go.
type Signature struct {
	Params   []Param // of which Name, Required, Variadic and Rest count
	Defaults []any   // of the last parameters, as in Python
}

// Foreign makes a function that gets its arguments as they were given. Only a state's are checked beforehand.
func Foreign(kind Kind, name, doc string, signature Signature, fn func(ctx context.Context, env any, args Args) (any, error)) *Function {
	for i := range signature.Params {
		signature.Params[i].Type = reflect.TypeFor[any]()
	}
	return &Function{
		Kind: kind, Name: name, Doc: doc, Foreign: &signature,
		invoke: func(ctx context.Context, env, bound any) (any, error) { return fn(ctx, env, bound.(Args)) },
	}
}

func (f *Function) bindForeign(args Args) (Bound, error) {
	if f.Kind == State {
		if err := f.Foreign.check(args.Named); err != nil {
			return Bound{}, &ArgumentError{Function: f.Name, Err: err}
		}
	}
	return Bound{function: f, args: args}, nil
}

func (s *Signature) check(named *value.Dict) error {
	for _, p := range s.Params {
		if p.Required && !named.Has(p.Name) {
			return &FieldError{p.Name, ErrMissing}
		}
	}
	for name := range named.All() {
		if !slices.ContainsFunc(s.Params, func(p Param) bool { return p.Rest || p.Name == name }) {
			return unknownArgument(name)
		}
	}
	return nil
}
