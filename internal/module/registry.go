package module

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Module is the functions of one subject, of any kinds.
type Module struct {
	Name      string
	Functions []*Function
}

// New makes a module, and puts its name before that of each function.
func New(name string, functions ...*Function) Module {
	for _, f := range functions {
		f.Name = name + "." + f.Name
	}
	return Module{name, functions}
}

// UnknownError says that no function has a name.
type UnknownError struct {
	Kind Kind
	Name string
	Hint string
}

func (e *UnknownError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("'%s' is not available. %s", e.Name, e.Hint))
}

type key struct {
	kind Kind
	name string
}

// Registry finds functions by name. Its own never change, and any goroutine may use it.
type Registry struct {
	functions func() map[key]*Function
	overlay   Overlay
}

// NewRegistry panics on first use if two functions of one kind have the same name.
func NewRegistry(modules ...Module) *Registry {
	return &Registry{functions: sync.OnceValue(func() map[key]*Function {
		functions := make(map[key]*Function, 16*len(modules))
		for _, m := range modules {
			for _, f := range m.Functions {
				register(functions, key{f.Kind, f.Name}, f)
				for _, alias := range f.Aliases {
					register(functions, key{f.Kind, m.Name + "." + alias}, f)
				}
			}
		}
		return functions
	})}
}

func register(functions map[key]*Function, k key, f *Function) {
	if functions[k] != nil {
		panic(fmt.Sprintf("%s %s is registered twice", k.kind, k.name))
	}
	functions[k] = f
}

// Find returns the function, or nil.
func (r *Registry) Find(kind Kind, name string) *Function {
	if r.overlay != nil {
		if f := r.overlay.Find(kind, name); f != nil || r.overlay.Hides(kind, name) {
			return f
		}
	}
	return r.functions()[key{kind, name}]
}

// Lookup returns the function, or an [*UnknownError] that points to the right form where there is one.
func (r *Registry) Lookup(kind Kind, name string) (*Function, error) {
	if f := r.Find(kind, name); f != nil {
		return f, nil
	}
	return nil, &UnknownError{kind, name, r.hint(kind, name)}
}

// Names that tutorials teach, though Salt has never had them.
var mistakenNames = map[string]string{
	"firewall.present":  "The state is firewalld.present.",
	"network.mod_state": "To call an execution function from a state, use module.run.",
}

func (r *Registry) hint(kind Kind, name string) string {
	if r.overlay != nil {
		if why := r.overlay.Explain(kind, name); why != "" {
			return why
		}
	}
	switch {
	case kind == Execution && r.Find(State, name) != nil:
		return "It is a state: use state.single " + name + "."
	case kind == State && r.Find(Execution, name) != nil:
		return "It is an execution function: use module.run."
	}
	return mistakenNames[name]
}

// HasModule reports whether any function of a kind is in a module.
func (r *Registry) HasModule(kind Kind, name string) bool {
	prefix := name + "."
	for k := range r.functions() {
		if k.kind == kind && strings.HasPrefix(k.name, prefix) {
			return true
		}
	}
	return r.overlay != nil && len(r.overlay.Names(kind, name)) > 0
}

// Names lists the functions of a kind, aliases included, in order.
func (r *Registry) Names(kind Kind) []string {
	var names []string
	for k := range r.functions() {
		if k.kind == kind && (r.overlay == nil || !r.overlay.Hides(kind, k.name)) {
			names = append(names, k.name)
		}
	}
	if r.overlay != nil {
		names = append(names, r.overlay.Names(kind, "")...)
	}
	slices.SortFunc(names, cmp.Compare)
	return slices.Compact(names)
}
