package render

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render/jinja"
)

const defaultPipe = "jinja|yaml"

// Run is one source on its way through a pipe.
type Run struct {
	View   *host.View
	Source Source
	// Args is what follows the running renderer's name in the pipe.
	Args string

	parsed     string       // the text that the data was read from
	guard      *jinja.Guard // nil if all is trusted
	distrusted []string     // keys of the pillar
}

// Renderer is one stage of a pipe. Its input is the source's text, or what the stage before it gave.
type Renderer func(ctx context.Context, r *Run, input any) (any, error)

// builtIn is the table of renderers.
func builtIn(name string) Renderer {
	switch name {
	case "jinja":
		return OnText(runJinja)
	case "yaml":
		return OnText(readYAML)
	case "json":
		return OnText(readJSON)
	case "gpg":
		return runGPG
	}
	return nil
}

// Renderers is the [host.Part] by which a package that this one cannot import adds renderers to a machine.
// Fill it before the machine's first job.
type Renderers map[string]Renderer

// OnText makes a renderer of a function that takes only text.
func OnText(render func(context.Context, *Run, string) (any, error)) Renderer {
	return func(ctx context.Context, r *Run, input any) (any, error) {
		text, ok := input.(string)
		if !ok {
			return nil, r.fail(0, fmt.Errorf("the pipe gives a %s to a renderer that reads text", value.TypeName(input)))
		}
		return render(ctx, r, text)
	}
}

// DataWithText is [Data], and also returns the text that the data was read from, for [value.YAMLLine].
func DataWithText(ctx context.Context, v *host.View, src Source) (data any, text string, err error) {
	return (&Run{View: v, Source: src}).pipe(ctx)
}

func (r *Run) pipe(ctx context.Context) (data any, text string, err error) {
	r.Source.Text = value.TrimBOM(r.Source.Text)
	v, src := r.View, r.Source
	if strings.TrimSpace(src.Text) == "" {
		return &value.Dict{Ordered: true}, "", nil
	}
	defer value.RecoverLimit(&err)
	r.distrusted = distrustedPillar(v)
	if len(src.Untrusted)+len(r.distrusted) > 0 {
		r.guard = jinja.NewGuard(src.Untrusted)
	}
	stages, line := stagesOf(src, v.Config.Options)
	renderers := make([]Renderer, len(stages))
	for i, s := range stages {
		if renderers[i], err = find(v, s.name); err != nil {
			return nil, "", r.fail(line, err)
		}
	}
	data = src.Text
	for i, s := range stages {
		r.Args = s.args
		if data, err = renderers[i](ctx, r, data); err != nil {
			return nil, "", err
		}
	}
	if text, ok := data.(string); ok && r.parsed == "" {
		data = r.guard.Reveal(text)
	}
	return data, r.parsed, nil
}

type stage struct{ name, args string }

// stagesOf reads the pipe of a text. line is 1 if the text names it, and otherwise 0.
func stagesOf(src Source, options *value.Dict) (stages []stage, line int) {
	pipe := cmp.Or(src.Pipe, options.Text("renderer"))
	if first, _, _ := strings.Cut(src.Text, "\n"); strings.HasPrefix(first, "#!") && !strings.HasPrefix(first, "#!/") {
		pipe, line = strings.TrimSpace(first[2:]), 1
	}
	if format, engine, old := strings.Cut(pipe, "_"); old && slices.Contains([]string{"jinja", "mako", "wempy"}, engine) &&
		!strings.ContainsAny(format, "| ") {
		pipe = engine + "|" + format
	}
	for part := range strings.SplitSeq(cmp.Or(pipe, defaultPipe), "|") {
		name, args, _ := strings.Cut(strings.TrimSpace(part), " ")
		stages = append(stages, stage{name, strings.TrimSpace(args)})
	}
	return stages, line
}

func find(v *host.View, name string) (Renderer, error) {
	allowed, denied := value.Strings(v.Config.Options.Get("renderer_whitelist")), value.Strings(v.Config.Options.Get("renderer_blacklist"))
	if len(allowed) > 0 && !slices.Contains(allowed, name) || slices.Contains(denied, name) {
		return nil, fmt.Errorf("renderer_whitelist or renderer_blacklist forbids the renderer '%s'", name)
	}
	if own := registered(v, name+".render"); own != nil {
		return own, nil
	}
	if added := (*host.Part[Renderers](v.Machine))[name]; added != nil {
		return added, nil
	}
	if renderer := builtIn(name); renderer != nil {
		return renderer, nil
	}
	return nil, missingRenderer(v, name)
}

func unknownRenderer(name string) error {
	return fmt.Errorf("natron does not support the renderer '%s'", name)
}

func (r *Run) fail(line int, err error) error {
	return &value.SourceError{File: r.Source.Name, Line: line, Text: r.Source.Text, Err: err}
}

func runJinja(ctx context.Context, r *Run, text string) (any, error) {
	if r.Args != "" && r.Args != "-s" {
		return nil, r.fail(1, fmt.Errorf("the jinja renderer has no option '%s'", r.Args))
	}
	out, err := r.jinja(ctx, text, true)
	if strings.Contains(text, "\r\n") && !strings.Contains(out, "\r\n") {
		out = strings.ReplaceAll(out, "\n", "\r\n")
	}
	return out, err
}

func readYAML(_ context.Context, r *Run, text string) (any, error) {
	r.parsed = text
	data, err := r.guard.ParseYAML(r.nameOf(text), text, true)
	if err == nil && !value.Truth(data) {
		data = &value.Dict{Ordered: true}
	}
	return data, err
}

// nameOf names a text in errors, whose lines are not the file's once a template has changed it.
func (r *Run) nameOf(text string) string {
	if text != r.Source.Text {
		return r.Source.Name + " (as rendered)"
	}
	return r.Source.Name
}

func readJSON(_ context.Context, r *Run, text string) (any, error) {
	name := r.nameOf(text)
	if strings.HasPrefix(text, "#!") {
		_, text, _ = strings.Cut(text, "\n")
		text = "\n" + text
	}
	if r.parsed = text; strings.TrimSpace(text) == "" {
		return &value.Dict{}, nil
	}
	if r.guard.Used() { // a placeholder is a bare word, which only YAML reads
		return r.guard.ParseYAML(name, text, false)
	}
	return value.ParseJSON(name, text)
}
