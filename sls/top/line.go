package top

import (
	"fmt"
	"strings"

	"natron/internal/value"
)

// FaultAt is [File.Fault] at a path of keys. If a template wrote the first, the line is one of the rendered text.
func (f *File) FaultAt(err error, keys ...string) error {
	if line := f.LineOf(keys...); line > 0 || len(keys) == 0 || f.Rendered == "" {
		return f.Fault(line, err)
	}
	rendered := File{Text: f.Rendered}
	return &value.SourceError{File: f.Name(), Line: rendered.LineOf(keys...), Text: f.Rendered, Err: fmt.Errorf("as rendered: %w", err)}
}

// LineOf finds a key in the file as written, following keys in turn from the top. It reads lines, not YAML, since
// the file may be a template. If a template wrote a key, it gives the line of the last one found before it, or 0.
func (f *File) LineOf(keys ...string) int {
	found, number, indent := 0, 0, -1
	for line := range strings.Lines(value.TrimBOM(f.Text)) {
		number++
		if len(keys) == 0 {
			break
		}
		text := strings.TrimLeft(line, " -")
		depth := len(line) - len(text)
		switch {
		case strings.TrimSpace(text) == "" || text[0] == '#' || strings.HasPrefix(text, "{%") || strings.HasPrefix(text, "{#"):
		case depth <= indent:
			return found
		case found == 0 && strings.Contains(line[:depth], "-"): // the first key is no list's item
		case beginsWithKey(text, keys[0]):
			found, indent, keys = number, depth, keys[1:]
		}
	}
	return found
}

// beginsWithKey also takes a list item for its text.
func beginsWithKey(text, key string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(text, `'"`), key)
	rest = strings.TrimSpace(strings.TrimLeft(rest, `'"`))
	return ok && (rest == "" || rest[0] == ':')
}
