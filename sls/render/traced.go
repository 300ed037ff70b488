package render

import (
	"context"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
)

// Traced is what a source gave, with the means to tell its author's words from untrusted text.
type Traced struct {
	Data any
	// Text is what the data was read from, for [value.YAMLLine].
	Text string

	run    *Run
	masked any
}

// Trace is [Data] for a source with untrusted names.
func Trace(ctx context.Context, v *host.View, src Source) (*Traced, error) {
	t := &Traced{run: &Run{View: v, Source: src}}
	var err error
	t.Data, t.Text, err = t.run.pipe(ctx)
	return t, err
}

// Written returns the text at a place in the data as its author wrote it, with a placeholder word for each piece of
// untrusted text, and whether it has none. The place is given by positions in lists and in dicts. For a value that
// is part of untrusted data the text is empty.
func (t *Traced) Written(place ...int) (text string, trusted bool) {
	guard := t.run.guard
	if t.Text == "" { // a program made the data, so only its source shows what is the author's
		text, _ = at(t.Data, place).(string)
		if !strings.Contains(t.run.Source.Text, text) {
			return "", false
		}
		return text, true
	}
	if t.masked == nil {
		if t.masked = t.Data; guard.Used() {
			t.masked, _ = value.ParseYAML("", t.Text, true) // it was parsed once; on failure nothing is trusted
		}
	}
	text, found := at(t.masked, place).(string)
	return text, found && guard.Reveal(text) == text
}

// Fill reads a part of what [Traced.Written] gave as YAML, and then puts the untrusted values in.
func (t *Traced) Fill(written string) (any, error) {
	return t.run.guard.ParseYAML(t.run.Source.Name, written, false)
}

// Reveal puts the untrusted text into a part of what [Traced.Written] gave.
func (t *Traced) Reveal(written string) string { return t.run.guard.Reveal(written) }

func at(data any, place []int) any {
	for _, i := range place {
		items, _ := value.Items(data)
		d, _ := data.(*value.Dict)
		switch {
		case i < len(items):
			data = items[i]
		case i < d.Len():
			data = d.Entries()[i].Value
		default:
			return nil
		}
	}
	return data
}
