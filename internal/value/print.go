package value

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

// Str is Python's str(v). A type from outside the model prints as fmt prints it.
func Str(v any) string {
	switch v := v.(type) {
	case string:
		return v
	case int:
		return strconv.Itoa(v)
	}
	return Repr(v)
}

// Repr is Python's repr(v).
func Repr(v any) string { return string(appendRepr(nil, v, 0)) }

func appendRepr(out []byte, v any, depth int) []byte {
	if len(out) > MaxText {
		panic(ErrTooLarge)
	}
	switch v := v.(type) {
	case nil:
		return append(out, "None"...)
	case bool:
		if v {
			return append(out, "True"...)
		}
		return append(out, "False"...)
	case int:
		return strconv.AppendInt(out, int64(v), 10)
	case float64:
		return AppendFloat(out, v)
	case string:
		return appendQuoted(out, v, []rune(v), unicode.IsPrint)
	case Bytes:
		runes := make([]rune, len(v))
		for i := range runes {
			runes[i] = rune(v[i])
		}
		return appendQuoted(append(out, 'b'), string(v), runes, func(r rune) bool { return ' ' <= r && r <= '~' })
	case Tuple:
		out = appendItems(append(out, '('), v, descend(depth))
		if len(v) == 1 {
			out = append(out, ',')
		}
		return append(out, ')')
	case *List:
		return append(appendItems(append(out, '['), v.Items, descend(depth)), ']')
	case *Dict:
		depth = descend(depth)
		out = append(out, '{')
		for i, e := range v.Entries() {
			if i > 0 {
				out = append(out, ", "...)
			}
			out = appendRepr(append(appendRepr(out, e.Key, depth), ": "...), e.Value, depth)
		}
		return append(out, '}')
	case fmt.Stringer: // not through fmt, which would print a panic instead of passing it on
		return append(out, v.String()...)
	}
	return fmt.Append(out, v)
}

func appendItems(out []byte, items []any, depth int) []byte {
	for i, item := range items {
		if i > 0 {
			out = append(out, ", "...)
		}
		out = appendRepr(out, item, depth)
	}
	return out
}

// AppendFloat writes f as Python does: the shortest form that reads back the same, and never as an integer.
func AppendFloat(out []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(out, "nan"...)
	case math.IsInf(f, 1):
		return append(out, "inf"...)
	case math.IsInf(f, -1):
		return append(out, "-inf"...)
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.AppendFloat(out, f, 'e', -1, 64)
	}
	start := len(out)
	out = strconv.AppendFloat(out, f, 'f', -1, 64)
	if bytes.IndexByte(out[start:], '.') < 0 {
		out = append(out, ".0"...)
	}
	return out
}

func appendQuoted(out []byte, text string, runes []rune, printable func(rune) bool) []byte {
	quote := '\''
	if strings.Contains(text, "'") && !strings.Contains(text, `"`) {
		quote = '"'
	}
	out = append(out, byte(quote))
	for _, r := range runes {
		switch {
		case r == quote || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r == '\r':
			out = append(out, `\r`...)
		case r == '\t':
			out = append(out, `\t`...)
		case printable(r):
			out = append(out, string(r)...)
		case r <= 0xff:
			out = fmt.Appendf(out, `\x%02x`, r)
		case r <= 0xffff:
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = fmt.Appendf(out, `\U%08x`, r)
		}
	}
	return append(out, byte(quote))
}
