package jinja

import (
	"fmt"
	"html"
	"math"
	"net/url"
	"strings"
	"unicode"

	"natron/internal/output"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/sls/render/py"
)

func onText(f func(string) string) py.Func {
	return py.Unary(func(x any) string { return f(py.Str(x)) })
}

// Pretty is the pprint filter.
func Pretty(x any) string {
	py.CheckSize(len(value.Repr(x)), 1) // before the layout, which copies x
	return output.Pretty(x, 1)
}

// title differs from str.title: only white space and - ( { [ < begin a word.
func title(text string) string {
	begins := true
	return strings.Map(func(r rune) rune {
		change := unicode.ToLower
		if begins {
			change = unicode.ToUpper
		}
		begins = py.IsSpace(r) || strings.ContainsRune("-({[<", r)
		return change(r)
	}, text)
}

func escape(text string) string {
	text = html.EscapeString(text)
	py.CheckSize(len(text), 1)
	return text
}

func stripTags(text string) string {
	text, _, err := py.Must(pattern.Regexp(`<!--.*?-->|<.*?>`, pattern.DotAll)).Sub("", text, 0)
	return html.UnescapeString(strings.Join(strings.Fields(py.Must(text, err)), " "))
}

func format(x any, a py.Args) any {
	if a.Named.Len() == 0 {
		return py.Percent(py.Str(x), value.Tuple(a.Positional))
	}
	if len(a.Positional) > 0 {
		py.Raise("format takes positional arguments or keywords, not both")
	}
	return py.Percent(py.Str(x), a.Named)
}

func indent(x any, a py.Args) any {
	p := a.Bind("width?", "first?", "blank?")
	margin, ok := p.Get(0).(string)
	if !ok {
		margin = py.Repeat(" ", p.Int(0, 4))
	}
	lines := py.Lines(py.AsText(x)+"\n", false)
	py.CheckSize(len(lines), len(margin))
	for i, line := range lines {
		if i == 0 && p.Bool(1) || i > 0 && (line != "" || p.Bool(2)) {
			lines[i] = margin + line
		}
	}
	return py.Join(lines, "\n")
}

func truncate(x any, a py.Args) any {
	p := a.Bind("length?", "killwords?", "end?", "leeway?")
	length, end := p.Int(0, 255), p.Text(2, "...")
	if length < py.Len(end) {
		py.Raise("the length is less than that of the ending")
	}
	if py.Len(x) <= length+p.Int(3, 5) {
		return x
	}
	text := py.AsText(py.Slice(x, nil, length-py.Len(end), nil))
	if i := strings.LastIndexByte(text, ' '); i >= 0 && !p.Bool(1) {
		text = text[:i]
	}
	return text + end
}

func wordWrap(x any, a py.Args) any {
	p := a.Bind("width?", "break_long_words?", "wrapstring?", "break_on_hyphens?")
	w := wrapper{width: positive(p.Or(0, 79)), cutWords: py.Truth(p.Or(1, true)), atHyphens: py.Truth(p.Or(3, true))}
	end := p.Text(2, "\n")
	return py.Join(py.Map(py.Lines(py.AsText(x), false), func(line string) string { return py.Join(w.wrap(line), end) }), end)
}

// wrapper fills lines as Python's textwrap does.
type wrapper struct {
	width               int
	cutWords, atHyphens bool
}

func (w wrapper) chunks(text string) [][]rune {
	expr := `[ \t]+|[^ \t]+`
	if w.atHyphens { // after a hyphen between letters, and around a dash
		const letter, beforeDash = `[^\W\d]`, `(?<=[\w!"'&.,?])`
		expr = `[ \t]+|` + beforeDash + `--+(?=\w)|[^ \t]+?(?:-(?<=` + letter + `-?` + letter + `-)(?=` + letter + `-?` + letter +
			`)|(?![^ \t])|` + beforeDash + `(?=--+\w))`
	}
	matches := py.Must(py.Must(pattern.Regexp(expr, 0)).FindAll(text, 0))
	return py.Map(matches, func(m *pattern.Match) []rune { return []rune(text[m.Start:m.End]) })
}

func (w wrapper) wrap(text string) (lines []string) {
	blank := func(chunk []rune) bool { return strings.TrimSpace(string(chunk)) == "" }
	for chunks := w.chunks(text); len(chunks) > 0; {
		if len(lines) > 0 && len(chunks[0]) <= w.width && blank(chunks[0]) {
			chunks = chunks[1:]
		}
		var line []rune
		last := 0 // where the last chunk of line begins
		for len(chunks) > 0 && len(line)+len(chunks[0]) <= w.width {
			last, line, chunks = len(line), append(line, chunks[0]...), chunks[1:]
		}
		if len(chunks) > 0 && len(chunks[0]) > w.width && (w.cutWords || len(line) == 0) {
			n := w.cut(chunks[0], w.width-len(line))
			last, line = len(line), append(line, chunks[0][:n]...)
			if chunks[0] = chunks[0][n:]; len(chunks[0]) == 0 {
				chunks = chunks[1:]
			}
		}
		if blank(line[last:]) {
			line = line[:last]
		}
		if len(line) > 0 {
			lines = append(lines, string(line))
		}
	}
	return lines
}

// cut is how much of an overlong word goes on a line with so much room.
func (w wrapper) cut(word []rune, room int) int {
	if !w.cutWords {
		return len(word)
	}
	head := string(word[:room])
	if i := strings.LastIndexByte(head, '-'); w.atHyphens && i > 0 && strings.Trim(head[:i], "-") != "" {
		return py.Len(head[:i+1])
	}
	return room
}

func urlEncode(x any) string {
	if _, isText := x.(string); isText || !py.Iterable(x) {
		text := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(py.Str(x)))
		py.CheckSize(len(text), 1)
		return text
	}
	if d, ok := x.(*value.Dict); ok {
		x = py.View{Dict: d, Of: "items"}
	}
	return py.Join(py.Map(py.Items(x), func(pair any) string {
		return py.Join(py.Map(py.Items(pair), func(part any) string { return url.QueryEscape(py.Str(part)) }), "=")
	}), "&")
}

func xmlAttr(x any, a py.Args) any {
	var parts []string
	for key, v := range py.AsDict(x).All() {
		if _, undefined := v.(*py.Undefined); v == nil || undefined {
			continue
		}
		if strings.ContainsAny(key, " \t\n\r\f\v/>=") {
			py.Raise("'%s' cannot be the name of an attribute", key)
		}
		parts = append(parts, escape(key)+`="`+escape(py.Str(v))+`"`)
	}
	if len(parts) > 0 && py.Truth(a.Bind("autospace?").Or(0, true)) {
		return " " + py.Join(parts, " ")
	}
	return py.Join(parts, " ")
}

func fileSize(x any, a py.Args) any {
	size, ok := py.Float(x)
	if !ok {
		py.AsFloat(x)
	}
	base, prefixes, unit := 1000.0, "kMGTPEZY", "B"
	if a.Bind("binary?").Bool(0) {
		base, prefixes, unit = 1024, "KMGTPEZY", "iB"
	}
	if size == 1 {
		return "1 Byte"
	} else if size < base {
		return fmt.Sprintf("%d Bytes", int(size))
	}
	i := 0
	for i < len(prefixes)-1 && size >= math.Pow(base, float64(i+2)) {
		i++
	}
	return fmt.Sprintf("%.1f %c%s", base*size/math.Pow(base, float64(i+2)), prefixes[i], unit)
}
