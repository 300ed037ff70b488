package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// registered returns a renderer of the machine's registry, such as py.render or a user's own, or nil.
func registered(v *host.View, name string) Renderer {
	if v.Functions == nil {
		return nil
	}
	f := v.Functions.Find(module.Renderer, name)
	if f == nil {
		return nil
	}
	return func(ctx context.Context, r *Run, input any) (any, error) {
		if r.guard.Used() {
			return nil, r.fail(0, fmt.Errorf("a template must not write an event's text into the input of %s, which can read the event itself", name))
		}
		ctx, cancel := r.limited(ctx)
		defer cancel()
		result, err := f.Call(ctx, r, module.Positional(input))
		if placed, ok := errors.AsType[*value.SourceError](err); ok && placed.File == r.Source.Name && input == r.Source.Text {
			return nil, r.fail(placed.Line, placed.Err)
		} else if err != nil {
			return nil, r.fail(0, err)
		}
		return result.Value, nil
	}
}

// limited applies template_timeout.
func (r *Run) limited(ctx context.Context) (context.Context, func()) {
	limit := cmp.Or(time.Duration(r.View.Config.Options.Int("template_timeout"))*time.Second, templateTime)
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("the template ran for more than %s (template_timeout)", limit))
}

// foreignText renders with an engine other than Jinja.
func (r *Run) foreignText(ctx context.Context, engine string) (string, error) {
	render := registered(r.View, engine+".template")
	if render == nil {
		return "", r.fail(0, unknownRenderer(engine))
	}
	rendered, err := render(ctx, r, r.Source.Text)
	if err != nil {
		return "", err
	}
	var text string
	if err := module.Convert(&text, rendered); err != nil {
		return "", r.fail(0, fmt.Errorf("what the template returns %w", err))
	}
	return text, nil
}

// missingRenderer says why a user's renderer did not load, if there is one.
func missingRenderer(v *host.View, name string) error {
	if overlay := v.Functions.Overlay(); overlay != nil {
		if why := overlay.Explain(module.Renderer, name); why != "" {
			return errors.New(why)
		}
	}
	return unknownRenderer(name)
}
