package live

import (
	"strings"
	"unicode/utf8"

	"natron/internal/output"
)

// span is text of one colour.
type span struct {
	color output.Color
	text  string
}

// line is one row of the screen.
type line []span

func colored(color output.Color, text string) span {
	return span{color, strings.NewReplacer("\n", " ", "\r", " ", "\t", " ").Replace(output.Defuse(text))}
}

func plain(text string) span { return colored("", text) }
func faint(text string) span { return colored(output.DarkGray, text) }

func (l line) width() (width int) {
	for _, s := range l {
		width += utf8.RuneCountInString(s.text)
	}
	return width
}

// cut ends a line that is too long with an ellipsis.
func (l line) cut(width int) line {
	if l.width() <= width {
		return l
	}
	var kept line
	for _, s := range l {
		runes := []rune(s.text)
		if len(runes) >= width {
			return append(kept, span{s.color, string(runes[:max(width-1, 0)]) + "…"})
		}
		kept, width = append(kept, s), width-len(runes)
	}
	return kept
}

// flow sets items side by side, on as many indented lines as they need.
func flow(items []line, gap string, width int) (lines []line) {
	used := width
	for _, item := range items {
		lead := gap
		if used+len(gap)+item.width() > width {
			lines, lead, used = append(lines, nil), indent, 0
		}
		last := &lines[len(lines)-1]
		*last, used = append(append(*last, span{text: lead}), item...), used+len(lead)+item.width()
	}
	return lines
}

func paint(lines []line, color bool, end string) string {
	var text strings.Builder
	for _, l := range lines {
		var current output.Color
		for _, s := range append(l, span{text: end}) {
			if s.text == "" {
				continue
			}
			if color && s.color != current {
				text.WriteString(string(output.Reset + s.color))
				current = s.color
			}
			text.WriteString(s.text)
		}
	}
	return text.String()
}
