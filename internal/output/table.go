package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"natron/internal/module"
	"natron/internal/value"
)

// tableStyle holds the out.table.* options.
type tableStyle struct {
	Indent       int    `arg:"nested_indent"`
	RowsKey      string `arg:"rows_key"`
	LabelsKey    string `arg:"labels_key"`
	HasHeader    bool   `arg:"has_header" default:"True"`
	RowDelimiter string `arg:"row_delimiter" default:"-"`
	Delimiter    string `arg:"delim" default:" | "`
	Justify      string `arg:"justify" default:"center"`
	SeparateRows bool   `arg:"separate_rows" default:"True"`
	Prefix       string `arg:"prefix" default:"| "`
	Suffix       string `arg:"suffix" default:" |"`
	Width        int    `arg:"width" default:"50"`
}

type tabler struct {
	Options
	style tableStyle
	out   strings.Builder
}

func newTabler(o Options) (*tabler, error) {
	given := value.NewDict()
	for name, v := range o.Config.All() {
		if name, ok := strings.CutPrefix(name, "out.table."); ok {
			given.Put(name, v)
		}
	}
	t := &tabler{Options: o}
	if err := module.Bind(&t.style, given); err != nil {
		return nil, fmt.Errorf("the out.table options: %w", err)
	}
	return t, nil
}

// table draws each list in the data as a table. As in Salt, other values do not show.
func table(data any, o Options) (string, error) {
	t, err := newTabler(o)
	if err != nil {
		return "", err
	}
	t.write(value.Clone(data), t.style.Indent) // Clone refuses data that is too deep
	return t.out.String(), nil
}

func (t *tabler) line(indent int, c Color, text, suffix string) {
	t.out.WriteString(strings.Repeat(" ", max(indent, 0)) + t.Paint(c, text) + suffix + "\n")
}

func (t *tabler) write(data any, indent int) {
	d, isDict := data.(*value.Dict)
	switch rowsKey := t.style.RowsKey; {
	case !isDict:
		if items, ok := value.Items(data); ok && rowsKey == "" {
			t.rows(items, nil, indent)
		}
	case rowsKey == "":
		for _, e := range d.Sorted() {
			t.line(indent, DarkGray, value.Str(e.Key), ":")
			t.line(indent, DarkGray, "----------", "")
			t.member(d, e.Value, indent)
		}
	case d.Has(rowsKey):
		t.member(d, d.Get(rowsKey), indent)
	default:
		for _, e := range d.Sorted() {
			t.write(e.Value, indent)
		}
	}
}

func (t *tabler) member(parent *value.Dict, v any, indent int) {
	if items, ok := value.Items(v); ok {
		t.rows(items, cells(parent.Get(t.style.LabelsKey)), indent)
	} else {
		t.write(v, indent+4)
	}
}

func cells(row any) []string {
	d, ok := row.(*value.Dict)
	if !ok {
		return value.Strings(row)
	}
	var texts []string
	for _, e := range d.Sorted() {
		texts = append(texts, value.Str(e.Value))
	}
	return texts
}

func (t *tabler) rows(items []any, labels []string, indent int) {
	if len(items) == 0 {
		return
	}
	if first, ok := items[0].(*value.Dict); ok && len(labels) == 0 {
		for _, e := range first.Sorted() {
			labels = append(labels, heading(value.Str(e.Key)))
		}
	}
	var rows [][]string
	if len(labels) > 0 {
		rows = append(rows, labels)
	}
	for _, item := range items {
		rows = append(rows, cells(item))
	}
	t.draw(rows, len(labels) > 0 && t.style.HasHeader, indent+4)
}

func heading(key string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		starts := !inWord
		if inWord = unicode.IsLetter(r); starts {
			return unicode.ToUpper(r)
		}
		return unicode.ToLower(r)
	}, strings.ReplaceAll(key, "_", " "))
}

func (t *tabler) draw(rows [][]string, hasHeader bool, indent int) {
	var widths []int
	wrapped := make([][][]string, len(rows)) // row, column, line
	for i, row := range rows {
		for column, cell := range row {
			lines := wrapCell(cell, t.style.Width)
			wrapped[i] = append(wrapped[i], lines)
			if column == len(widths) {
				widths = append(widths, 0)
			}
			for _, line := range lines {
				widths[column] = max(widths[column], width(line))
			}
		}
	}
	rule := strings.Repeat(t.style.RowDelimiter, width(t.rowLine(nil, 0, widths)))
	if t.style.SeparateRows {
		t.line(indent, LightGray, rule, "")
	}
	for i, row := range wrapped {
		for n := 0; slices.ContainsFunc(row, func(lines []string) bool { return n < len(lines) }); n++ {
			t.line(indent, White, t.rowLine(row, n, widths), "")
		}
		if t.style.SeparateRows || hasHeader && i == 0 {
			t.line(indent, LightGray, rule, "")
		}
	}
}

// rowLine joins the nth line of each cell. Salt drops the lines that not every cell has; here they stay.
func (t *tabler) rowLine(row [][]string, n int, widths []int) string {
	parts := make([]string, len(widths))
	for column, room := range widths {
		text := ""
		if column < len(row) && n < len(row[column]) {
			text = row[column][n]
		}
		spare := room - width(text)
		left := spare/2 + spare&room&1 // as Python's str.center
		switch strings.ToLower(t.style.Justify) {
		case "left":
			left = 0
		case "right":
			left = spare
		}
		parts[column] = strings.Repeat(" ", left) + text + strings.Repeat(" ", spare-left)
	}
	return t.style.Prefix + strings.Join(parts, t.style.Delimiter) + t.style.Suffix
}

func wrapCell(text string, room int) []string {
	var lines []string
	for paragraph := range strings.SplitSeq(text, "\n") {
		words := strings.Split(paragraph, " ")
		line := words[0]
		for _, word := range words[1:] {
			if width(line)+width(word) >= room {
				lines, line = append(lines, line), word
			} else {
				line += " " + word
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// profile lists the states of a run, slowest last.
func profile(data any, o Options) (string, error) {
	const longestName, durationLabel = 60, "duration (ms)"
	t, err := newTabler(o)
	if err != nil {
		return "", err
	}
	returns, _ := data.(*value.Dict)
	var rows [][]string
	for _, id := range returns.Keys() {
		states := returns.Dict(id)
		if states == nil {
			return nested(data, o)
		}
		for _, key := range states.Keys() {
			result, parts := states.Dict(key), strings.Split(key, "_|-")
			name := cmp.Or(result.Text("name"), result.Text("__id__"), "<>")
			if width(name) > longestName {
				name = string([]rune(name)[:longestName-3]) + "..."
			}
			duration, timed := value.Float(result.Get("duration"))
			if !timed {
				duration = -1
			}
			rows = append(rows, []string{name, parts[0] + "." + parts[len(parts)-1], fmt.Sprintf("%*.4f", len(durationLabel), duration)})
		}
	}
	slices.SortFunc(rows, func(a, b []string) int { return cmp.Or(cmp.Compare(a[2], b[2]), slices.Compare(a, b)) })
	t.rows(value.ListOf(rows).Items, []string{"name", "mod.fun", durationLabel}, t.style.Indent)
	return t.out.String(), nil
}
