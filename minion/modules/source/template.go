package source

import (
	"cmp"
	"context"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render"
)

// Template holds the arguments with which states render a source. Embed it in an argument struct.
type Template struct {
	Engine   string      `arg:"template" doc:"render the content with this engine, such as jinja"`
	Context  *value.Dict `arg:"context" doc:"the template's variables"`
	Defaults *value.Dict `arg:"defaults" doc:"variables that context may override"`
}

// Vars returns a template's variables: own, then the defaults, then the context. They are copies, for the
// template to change.
func (t Template) Vars(own *value.Dict) *value.Dict {
	return value.Clone(own.Copy().Update(t.Defaults).Update(t.Context))
}

// Unused warns of a state's further arguments if there is no template whose variables they could be.
func (t Template) Unused(further *value.Dict) (warnings []string) {
	for name := range further.All() {
		if t.Engine == "" {
			warnings = append(warnings, "'"+name+"' is not an argument of this state, and was ignored")
		}
	}
	return warnings
}

// Render returns the source's text, rendered if there is an engine.
func (f *File) Render(ctx context.Context, engine string, vars *value.Dict) (string, error) {
	text, err := f.Read(ctx)
	if err != nil || engine == "" {
		return text, err
	}
	template := render.Source{Name: f.String(), Env: f.Env, Text: text, Vars: vars}
	if f.served {
		template.Path = f.Path
	}
	return render.Text(ctx, f.view, engine, template)
}

// RenderText renders text that came as an argument, if there is an engine. Name is for errors; env may be empty.
func RenderText(ctx context.Context, v *host.View, engine, name, text string, vars *value.Dict, env string) (string, error) {
	if engine == "" {
		return text, nil
	}
	return render.Text(ctx, v, engine, render.Source{Name: name, Env: cmp.Or(env, Env(ctx, v)), Text: text, Vars: vars})
}
