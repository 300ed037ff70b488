package extension

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/sls/render"
)

// ownRenderers are those that the embedded Python has.
func ownRenderers() []string {
	return []string{"py.render", "py.template", "pydsl.render", "pyobjects.render"}
}

func stage(name, doc string, do func(ctx context.Context, r *render.Run, input any, env string) (any, error)) *module.Function {
	return module.Foreign(module.Renderer, name, doc, module.Signature{}, func(ctx context.Context, env any, args module.Args) (any, error) {
		r := env.(*render.Run)
		return do(ctx, r, args.Positional[0], cmp.Or(r.Source.Env, "base"))
	})
}

func (c *catalog) ownRenderer(name string) *module.Function {
	if !slices.Contains(ownRenderers(), name) {
		return nil
	}
	language, _, _ := strings.Cut(name, ".")
	return stage(name, "Run the text as Python.", func(ctx context.Context, r *render.Run, input any, env string) (any, error) {
		text, ok := input.(string)
		if !ok {
			return nil, errors.New("the pipe gives a " + value.TypeName(input) + " to a renderer that reads text")
		}
		return c.call(ctx, hostOf(r.View), language+".render",
			"text", value.TrimBOM(text), "file", r.Source.Name, "saltenv", env, "sls", r.Source.SLS, "variables", r.Source.Vars)
	})
}

func (c *catalog) renderer(name string, fn *function) *module.Function {
	return stage(name, fn.Doc, func(ctx context.Context, r *render.Run, input any, env string) (any, error) {
		kwargs := r.Source.Vars.Copy().Set("tmplpath", r.Source.Name)
		if r.Args != "" {
			kwargs.Set("argline", r.Args)
		}
		kwargs.Delete("saltenv")
		kwargs.Delete("sls")
		return c.call(ctx, hostOf(r.View), "calls.renderer", "at", fn.at(), "data", input, "saltenv", env, "sls", r.Source.SLS, "kwargs", fn.accepted(kwargs))
	})
}
