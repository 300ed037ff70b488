// Package render turns the text of SLS, pillar, top and reactor files into data, and templates into text.
//
// A template gives the same bytes as under Salt, or an error that names the file and line. Rendering is bounded in
// depth, size and time, and never panics. Any number of goroutines may render at once.
package render

import (
	"context"

	"natron/internal/value"
	"natron/minion/host"
)

// Source is a text to render, with what it may see.
type Source struct {
	Name string // for errors
	Path string // in the salt:// tree, for tpldir and relative imports; may be empty
	Env  string
	SLS  string
	Text string
	// Vars are further names, such as file.managed's context or a reactor's tag and data. They hide Salt's own.
	Vars *value.Dict
	// Files is where imports come from; nil is the view's.
	Files host.Files
	// Pipe applies if the text has no #! line; empty is the renderer option.
	Pipe string
	// Untrusted are the names in Vars whose text must stay text, and never be read as YAML.
	Untrusted []string
}

// Data runs a source's whole pipe. A pipe that ends in a template gives a string, and a blank text an empty dict.
func Data(ctx context.Context, v *host.View, src Source) (any, error) {
	data, _, err := DataWithText(ctx, v, src)
	return data, err
}

// Text renders a source with one template engine, as `template: jinja` does. A #! line is plain text here.
func Text(ctx context.Context, v *host.View, engine string, src Source) (string, error) {
	r := &Run{View: v, Source: src}
	if engine != "jinja" {
		return r.foreignText(ctx, engine)
	}
	return r.jinja(ctx, src.Text, false)
}
