package render

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render/py"
)

// functions is `salt`, or with a prefix one module of it, as in salt.cmd.
type functions struct {
	s      *session
	prefix string
}

func (functions) String() string { return "<salt functions>" }

func (f functions) Attr(name string) (any, bool) {
	registry := f.s.View.Functions
	name = f.prefix + name
	if found := registry.Find(module.Execution, name); found != nil {
		return py.Function(func(a py.Args) any { return f.s.call(name, a) }), found.Program == "" || host.Which(found.Program) != ""
	}
	switch name {
	case "get":
		return py.Function(func(a py.Args) any {
			p := a.Bind("key", "default?")
			if function, ok := f.Attr(py.Str(p.Get(0))); ok {
				return function
			}
			return p.Get(1)
		}), true
	case "keys":
		return py.Function(func(py.Args) any { return value.ListOf(registry.Names(module.Execution)) }), true
	}
	return functions{f.s, name + "."}, !strings.Contains(name, ".") && registry.HasModule(module.Execution, name)
}

// Missing says that a function is not available.
func (f functions) Missing(name string) string {
	found, err := f.s.View.Functions.Lookup(module.Execution, f.prefix+name)
	if found != nil {
		return fmt.Sprintf("'%s' is not available, as %s is not installed", found.Name, found.Program)
	}
	return fmt.Sprint(err)
}

func (s *session) call(name string, a py.Args) any {
	// Salt hands an undefined to the function, and pillar.get and its kin only hand their default back.
	var undefined *py.Undefined
	standIn := &value.List{}
	convert := func(v any, isDefault bool) any {
		if u, ok := v.(*py.Undefined); ok && isDefault && strings.HasSuffix(name, ".get") {
			undefined = u
			return standIn
		}
		return py.Data(v, func(u *py.Undefined) any {
			if u.Lax {
				return nil
			}
			return py.Refuse(u)
		})
	}
	args := module.Args{Positional: make([]any, len(a.Positional)), Named: a.Named.Copy()}
	for i, v := range a.Positional {
		args.Positional[i] = convert(v, i == 1)
	}
	for i, e := range args.Named.Entries() {
		args.Named.Entries()[i].Value = convert(e.Value, e.Key == "default")
	}
	result, err := s.View.Call(s.ctx, name, args)
	if err != nil {
		panic(fmt.Errorf("%s: %w", name, err))
	}
	if s.mayReadDistrusted(name, args) {
		s.guard.Taint()
	}
	if result.Value == any(standIn) {
		return undefined
	}
	return result.Value
}

// mayReadDistrusted reports whether a function's result may hold pillar that [DistrustPillar] named.
func (s *session) mayReadDistrusted(name string, args module.Args) bool {
	if len(s.distrusted) == 0 {
		return false
	}
	switch subject, _, _ := strings.Cut(name, "."); name {
	case "pillar.get", "pillar.fetch", "config.get", "config.option":
		key := args.Named.Text("key")
		if len(args.Positional) > 0 {
			key = value.Str(args.Positional[0])
		}
		return key == "" || slices.ContainsFunc(s.distrusted, func(distrusted string) bool {
			rest, ok := strings.CutPrefix(key, distrusted)
			return ok && (rest == "" || !py.IsWord(rune(rest[0])) || args.Named.Has("delimiter") || len(args.Positional) > 2)
		})
	default:
		return subject == "pillar" || subject == "config" || name == "slsutil.renderer"
	}
}

// distrust is the [host.Memo] of the pillar keys that came from an event.
type distrust struct {
	mu   sync.Mutex
	keys []string
}

// DistrustPillar makes every later render of the job treat these top-level keys of its pillar as [Source.Untrusted]
// does a name. It is for the inline pillar of an orchestration that a reaction starts.
func DistrustPillar(v *host.View, keys []string) {
	d := host.Memo[distrust](v)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.keys = slices.Concat(d.keys, keys)
}

func distrustedPillar(v *host.View) []string {
	d := host.Memo[distrust](v)
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.keys
}
