// Package sys describes the functions and states that a minion has.
package sys

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

// Module lists what package sys offers.
var Module = module.New("sys",
	module.Func("doc", describing(module.Execution, Doc), "Explain execution functions.", "salt '*' sys.doc pkg.install").Harmless(),
	module.Func("argspec", describing(module.Execution, Argspec), "Describe the arguments of execution functions.", "salt '*' sys.argspec pkg.install").Harmless(),
	module.Func("list_functions", listFunctions(module.Execution), "List execution functions.", "salt '*' sys.list_functions pkg").Harmless(),
	module.Func("list_modules", listModules(module.Execution), "List the modules that have execution functions.", "salt '*' sys.list_modules").Harmless(),
	module.Func("state_doc", describing(module.State, Doc), "Explain states.", "salt '*' sys.state_doc file.managed").Harmless(),
	module.Func("state_argspec", describing(module.State, Argspec), "Describe the arguments of states.", "salt '*' sys.state_argspec file.managed").Harmless(),
	module.Func("list_state_functions", listFunctions(module.State), "List states.", "salt '*' sys.list_state_functions file").Harmless(),
	module.Func("list_state_modules", listModules(module.State), "List the modules that have states.", "salt '*' sys.list_state_modules").Harmless(),
	module.Func("reload_modules", reload, "Load the synced extensions anew.", "salt '*' sys.reload_modules").Daemon(),
)

func reload(ctx context.Context, h *host.Host, _ module.NoArgs) (module.Result, error) {
	return h.Call(ctx, "saltutil.refresh_modules", module.Args{})
}

type args struct {
	Names []string `arg:"module,variadic" doc:"modules, functions or globs; all unless given"`
}

func (a args) selects(name string) bool {
	return len(a.Names) == 0 || slices.ContainsFunc(a.Names, func(wanted string) bool {
		return wanted == "" || pattern.Glob(wanted, name) || strings.HasPrefix(name, strings.TrimSuffix(wanted, ".")+".")
	})
}

func (a args) keep(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !a.selects(name) })
}

func listFunctions(kind module.Kind) func(context.Context, *host.Host, args) ([]string, error) {
	return func(_ context.Context, h *host.Host, a args) ([]string, error) {
		return a.keep(h.Functions.Names(kind)), nil
	}
}

func listModules(kind module.Kind) func(context.Context, *host.Host, args) ([]string, error) {
	return func(_ context.Context, h *host.Host, a args) ([]string, error) {
		names := h.Functions.Names(kind)
		for i, name := range names {
			names[i], _, _ = strings.Cut(name, ".")
		}
		slices.Sort(names)
		return a.keep(slices.Compact(names)), nil
	}
}

func describing[T any](kind module.Kind, describe func(*module.Function) T) func(context.Context, *host.Host, args) (*value.Dict, error) {
	return func(_ context.Context, h *host.Host, a args) (*value.Dict, error) {
		described := value.NewDict()
		for _, name := range a.keep(h.Functions.Names(kind)) {
			described.Set(name, describe(h.Functions.Find(kind, name)))
		}
		return described, nil
	}
}

// Doc explains a function, its arguments and its use, for a terminal.
func Doc(f *module.Function) string {
	if f.Foreign != nil {
		return f.Doc
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n    %s\n", f.Doc)
	for i, p := range f.Params() {
		if i == 0 {
			text.WriteString("\n")
		}
		name := p.Name
		switch {
		case p.Rest:
			name = "other keywords"
		case p.Variadic:
			name += "..."
		case p.Required:
			name += " (required)"
		case p.Default != "":
			name += "=" + p.Default
		}
		fmt.Fprintf(&text, "    %s\n        %s\n", name, p.Doc)
	}
	if len(f.Examples) > 0 {
		fmt.Fprintf(&text, "\n    CLI Example:\n\n        %s\n", strings.Join(f.Examples, "\n        "))
	}
	return text.String()
}

// Argspec describes a function's arguments as Python's inspect module would.
func Argspec(f *module.Function) *value.Dict {
	spec := value.NewDict("args", nil, "defaults", nil, "varargs", nil, "kwargs", nil)
	var names, defaults []any
	for _, p := range f.Params() {
		switch {
		case p.Rest:
			spec.Put("kwargs", true)
		case p.Variadic:
			spec.Put("varargs", true)
		default:
			names = append(names, p.Name)
			spec.Set("args", names)
			if !p.Required || defaults != nil {
				defaults = append(defaults, defaultOf(p))
				spec.Set("defaults", defaults)
			}
		}
	}
	if f.Foreign != nil && len(f.Foreign.Defaults) > 0 {
		spec.Set("defaults", value.Clone(value.NewList(f.Foreign.Defaults...)))
	}
	return spec
}

func defaultOf(p module.Param) any {
	switch {
	case p.Default == "" && p.Type.Kind() == reflect.Bool:
		return false
	case p.Default != "" && p.Type.Kind() == reflect.String:
		return p.Default
	}
	return value.PlainScalar(p.Default)
}
