package output

import (
	"strings"
	"unicode/utf8"

	"natron/internal/value"
)

func nested(data any, o Options) (string, error) {
	return Nested(data, o.Config.Int("nested_indent"), o), nil
}

// Nested is Salt's default layout, with each line indented and ended by a line break. It panics with
// [value.ErrTooDeep] on data that contains itself.
func Nested(data any, indent int, o Options) string {
	n := nester{Options: o, keyColor: Cyan, listColor: Green}
	if o.Failed {
		n.keyColor, n.listColor = Red, Red
	}
	n.write(data, indent, "")
	return n.out.String()
}

type nester struct {
	Options
	keyColor, listColor Color
	out                 strings.Builder
	depth               int
}

func (n *nester) line(indent int, c Color, prefix, text, suffix string) {
	for range indent {
		n.out.WriteByte(' ')
	}
	for _, part := range [...]string{n.Code(c), prefix, n.Safe(text), n.Code(Reset), suffix, "\n"} {
		n.out.WriteString(part)
	}
}

func (n *nester) write(data any, indent int, prefix string) {
	if n.depth++; n.depth > value.MaxDepth {
		panic(value.ErrTooDeep)
	}
	switch data := data.(type) {
	case string:
		n.text(data, indent, prefix)
	case value.Bytes:
		if utf8.ValidString(string(data)) {
			n.text(string(data), indent, prefix)
		} else {
			n.line(indent, Yellow, prefix, "Not string data", "")
		}
	case *value.List, value.Tuple:
		n.items(value.OneOrMany(data), indent)
	case *value.Dict:
		n.dict(data, indent)
	default:
		n.line(indent, LightYellow, prefix, value.Str(data), "")
	}
	n.depth--
}

func (n *nester) text(text string, indent int, prefix string) {
	for line := range value.Lines(text) {
		n.line(indent, Green, prefix, line, "")
		prefix = "  "[:len(prefix)]
	}
}

func (n *nester) items(items []any, indent int) {
	for _, item := range items {
		switch item.(type) {
		case *value.List, value.Tuple, *value.Dict:
			n.line(indent, n.listColor, "", "|_", "")
			n.write(item, indent+2, "")
		default:
			n.write(item, indent, "- ")
		}
	}
}

func (n *nester) dict(d *value.Dict, indent int) {
	if indent > 0 {
		n.line(indent, n.keyColor, "", "----------", "")
	}
	entries := d.Entries()
	if !d.Ordered {
		entries = d.Sorted()
	}
	for _, e := range entries {
		n.line(indent, n.keyColor, "", value.Str(e.Key), ":")
		n.write(e.Value, indent+4, "")
	}
}

// noReturn is the layout of a minion that did not answer: only text shows, in red.
func noReturn(data any, o Options) (string, error) {
	var out strings.Builder
	writeNoReturn(&out, value.Clone(data), "", o) // Clone refuses data that is too deep
	return out.String(), nil
}

func writeNoReturn(out *strings.Builder, data any, indent string, o Options) {
	switch data := data.(type) {
	case string:
		for line := range strings.SplitSeq(data, "\n") {
			out.WriteString(o.Paint(Red, indent+line) + "\n")
		}
	case *value.Dict:
		for _, e := range data.Sorted() {
			out.WriteString(o.Paint(Cyan, indent+value.Str(e.Key)) + ":\n")
			writeNoReturn(out, e.Value, indent+"    ", o)
		}
	}
}
