package output

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"natron/internal/value"
)

const prettyWidth = 80

func pprint(data any, o Options) (string, error) {
	if o.Indent != nil && *o.Indent >= 0 {
		return Pretty(data, *o.Indent), nil
	}
	return Pretty(data, 1), nil
}

// Pretty is Python's pprint.pformat, with step spaces for each level.
func Pretty(data any, step int) string {
	p := prettier{step: step}
	p.write(sortKeys(value.Clone(data)), 0, 0)
	return p.out.String()
}

// sortKeys sorts every dict within v, in place.
func sortKeys(v any) any {
	if d, ok := v.(*value.Dict); ok {
		sorted := value.DictWithRoom(d.Len())
		for _, e := range d.Sorted() {
			sorted.Put(e.Key, sortKeys(e.Value))
		}
		return sorted
	}
	items, _ := value.Items(v)
	for i, item := range items {
		items[i] = sortKeys(item)
	}
	return v
}

type prettier struct {
	step int
	out  strings.Builder
}

func width(text string) int { return utf8.RuneCountInString(text) }

// write lays v out from column indent, and keeps room for the characters that will follow it.
func (p *prettier) write(v any, indent, following int) {
	repr := value.Repr(v)
	if width(repr) <= prettyWidth-indent-following {
		p.out.WriteString(repr)
		return
	}
	switch v := v.(type) {
	case *value.Dict:
		entries := v.Entries()
		p.container("{", "}", len(entries), indent, following, func(i, indent, following int) {
			key := value.Repr(entries[i].Key) + ": "
			p.out.WriteString(key)
			p.write(entries[i].Value, indent+width(key), following)
		})
	case *value.List:
		p.items("[", "]", v.Items, indent, following)
	case value.Tuple:
		closing := ")"
		if len(v) == 1 {
			closing = ",)"
		}
		p.items("(", closing, v, indent, following)
	case string:
		p.text(v, indent, following)
	default:
		p.out.WriteString(repr)
	}
}

func (p *prettier) items(opening, closing string, items []any, indent, following int) {
	p.container(opening, closing, len(items), indent, following, func(i, indent, following int) {
		p.write(items[i], indent, following)
	})
}

func (p *prettier) container(opening, closing string, count, indent, following int, item func(i, indent, following int)) {
	p.out.WriteString(opening + strings.Repeat(" ", max(p.step-1, 0)))
	indent += p.step
	for i := range count {
		if i == count-1 {
			item(i, indent, following+len(closing))
			break
		}
		item(i, indent, 1)
		p.out.WriteString(",\n" + strings.Repeat(" ", indent))
	}
	p.out.WriteString(closing)
}

// text breaks a string into adjacent literals, after each line and then between words.
func (p *prettier) text(text string, indent, following int) {
	alone := p.out.Len() == 0
	if alone {
		indent, following = indent+1, following+1
	}
	var chunks []string
	for line, end := range value.Lines(text) {
		line += end
		text = text[len(line):]
		lastRoom := prettyWidth - indent
		if text == "" {
			lastRoom -= following
		}
		chunks = append(chunks, wrapLiteral(line, prettyWidth-indent, lastRoom)...)
	}
	joined := strings.Join(chunks, "\n"+strings.Repeat(" ", indent))
	switch {
	case len(chunks) == 0:
		joined = "''"
	case len(chunks) > 1 && alone:
		joined = "(" + joined + ")"
	}
	p.out.WriteString(joined)
}

func wrapLiteral(line string, room, lastRoom int) []string {
	var chunks []string
	current := ""
	for line != "" {
		rest := strings.TrimLeftFunc(line, func(r rune) bool { return !unicode.IsSpace(r) })
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		word := line[:len(line)-len(rest)]
		if line = rest; line == "" {
			room = lastRoom
		}
		if current != "" && width(value.Repr(current+word)) > room {
			chunks, current = append(chunks, value.Repr(current)), ""
		}
		current += word
	}
	return append(chunks, value.Repr(current))
}
