package value

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"slices"
	"strings"
)

func isLineBreak(r rune) bool {
	return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029
}

func hasLineBreak(text string) bool { return strings.ContainsFunc(text, isLineBreak) }

func (e *emitter) printable(r rune) bool {
	return r == '\n' || ' ' <= r && r <= '~' || !e.ASCII && 0xa0 <= r && r <= 0xfffd && r != 0xfeff
}

func (e *emitter) scalar(v any, isKey bool) {
	var text, tag string
	switch v := v.(type) {
	case string:
		e.text(v, e.Style, isKey)
		return
	case Bytes:
		e.mark("!!binary", true, false, false)
		var lines strings.Builder
		for chunk := range slices.Chunk([]byte(v), 57) {
			lines.WriteString(base64.StdEncoding.EncodeToString(chunk) + "\n")
		}
		e.text(lines.String(), '|', isKey)
		return
	case nil:
		text, tag = "null", "!!null"
	case bool:
		text, tag = strings.ToLower(Str(v)), "!!bool"
	case int, *big.Int:
		text, tag = Str(v), "!!int"
	case float64:
		text, tag = yamlFloatText(v), "!!float"
	default: // an object of a template's, such as an undefined, which Salt writes so
		text, tag = "NULL", "!!null"
	}
	if e.Style == 0 {
		e.mark(text, true, false, false)
		return
	}
	e.mark(tag, true, false, false)
	e.text(text, e.Style, isKey)
}

func yamlFloatText(f float64) string {
	text := Str(f)
	switch {
	case strings.Contains(text, "n"):
		return strings.NewReplacer("inf", ".inf", "nan", ".nan").Replace(text)
	case !strings.Contains(text, "."):
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text
}

// yamlStyles says how a text can be written. Double quotes always do.
type yamlStyles struct{ plain, single, literal bool }

func (e *emitter) styles(text string) yamlStyles {
	if text == "" {
		return yamlStyles{single: true}
	}
	flow := e.flowLevel > 0
	can := yamlStyles{true, true, !flow && !strings.HasSuffix(text, " ")}
	if text[0] == ' ' || strings.HasSuffix(text, " ") || strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...") ||
		strings.Contains("#,[]{}&*!|>'\"%@`", text[:1]) {
		can.plain = false
	}
	var previous rune
	for i, r := range text {
		beforeSpace := i+1 == len(text) || text[i+1] == ' '
		switch {
		case !e.printable(r), isLineBreak(r) && previous == ' ':
			return yamlStyles{}
		case r == ' ' && isLineBreak(previous):
			can.single = false
		case isLineBreak(r), r == '#' && previous == ' ', flow && strings.ContainsRune(",?[]{}:", r),
			beforeSpace && (r == ':' || i == 0 && (r == '-' || r == '?')):
			can.plain = false
		}
		previous = r
	}
	return can
}

func (e *emitter) text(text string, style byte, isKey bool) {
	switch can := e.styles(text); {
	case style == 0 && can.plain && readsAsText(text):
		e.mark("", true, false, false)
		e.folded(text, !isKey, false)
	case (style == 0 || style == '\'') && can.single:
		e.mark("'", true, false, false)
		e.folded(text, !isKey, true)
		e.mark("'", false, false, false)
	case style == '|' && can.literal && !isKey:
		e.literal(text)
	default:
		e.doubleQuoted(text, !isKey)
	}
}

// foldsAt reports whether a line may be broken at the space text[i].
func (e *emitter) foldsAt(text string, i int) bool {
	return e.column > e.Width && i > 0 && i < len(text)-1 && text[i-1] != ' '
}

func (e *emitter) folded(text string, mayFold, quoted bool) {
	afterBreak := false
	for i, r := range text {
		switch {
		case r == ' ' && mayFold && e.foldsAt(text, i) && text[i+1] != ' ':
			e.newLine()
		case isLineBreak(r):
			if !afterBreak && r == '\n' {
				e.lineBreak(r)
			}
			e.lineBreak(r)
			e.inIndent, afterBreak = true, true
		default:
			if afterBreak {
				e.newLine()
			}
			if quoted && r == '\'' {
				e.write("'")
			}
			e.write(string(r))
			e.inIndent, afterBreak = false, false
		}
	}
	if afterBreak {
		e.newLine()
	}
	e.afterSpace, e.inIndent = false, false
}

func (e *emitter) doubleQuoted(text string, mayFold bool) {
	e.mark(`"`, true, false, false)
	for i, r := range text {
		switch {
		case !e.printable(r) || isLineBreak(r) || r == '"' || r == '\\':
			e.write(yamlEscape(r))
		case r == ' ' && mayFold && e.foldsAt(text, i):
			if e.newLine(); text[i+1] == ' ' {
				e.write(`\`)
			}
		default:
			e.write(string(r))
		}
	}
	e.mark(`"`, false, false, false)
}

func yamlEscape(r rune) string {
	if i := slices.Index([]rune("\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u00a0\u2028\u2029"), r); i >= 0 {
		return `\` + `0abtnvfre"\N_LP`[i:i+1]
	}
	switch {
	case r <= 0xff:
		return fmt.Sprintf(`\x%02X`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04X`, r)
	}
	return fmt.Sprintf(`\U%08X`, r)
}

func (e *emitter) literal(text string) {
	header := "|"
	if text[0] == ' ' || text[0] == '\n' {
		header += Str(e.Indent)
	}
	if !strings.HasSuffix(text, "\n") {
		header += "-"
	} else if text == "\n" || strings.HasSuffix(text, "\n\n") {
		header += "+"
	}
	e.mark(header, true, false, false)
	e.lineBreak('\n')
	e.afterSpace, e.inIndent = true, true
	for _, r := range text {
		if isLineBreak(r) {
			e.lineBreak(r)
			e.inIndent = true
			continue
		}
		if e.column == 0 {
			e.newLine()
		}
		e.write(string(r))
		e.inIndent = false
	}
}
