package value

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// JSONOptions are those of Python's json.dumps.
type JSONOptions struct {
	Indent   int  // spaces for each level; 0 is one line
	Lines    bool // an item a line even with no Indent: Python's indent=0
	SortKeys bool
	ASCII    bool   // escape everything else
	HTML     bool   // escape < > & and '
	Comma    string // between items; empty is ", " on one line and "," otherwise
	Colon    string // after a key; empty is ": "
}

// AppendJSON writes v as Python's json.dumps does. Bytes are written as text, with U+FFFD for what is not UTF-8.
func AppendJSON(out []byte, v any, o JSONOptions) (result []byte, err error) {
	defer RecoverLimit(&err)
	if o.Lines = o.Lines || o.Indent > 0; o.Lines {
		o.Comma = cmp.Or(o.Comma, ",")
	}
	o.Comma, o.Colon = cmp.Or(o.Comma, ", "), cmp.Or(o.Colon, ": ")
	w := jsonWriter{JSONOptions: o, out: out}
	w.value(v, 0)
	return w.out, w.err
}

// maxJSON is above MaxText since a return, which may be twice that, grows when it is escaped and indented.
const maxJSON = 8 * MaxText

type jsonWriter struct {
	JSONOptions
	out []byte
	err error
}

func (w *jsonWriter) value(v any, depth int) {
	switch v := v.(type) {
	case string:
		w.quoted(v)
	case Bytes:
		w.quoted(string(v))
	case nil:
		w.out = append(w.out, "null"...)
	case bool:
		w.out = strconv.AppendBool(w.out, v)
	case int:
		w.out = strconv.AppendInt(w.out, int64(v), 10)
	case *big.Int:
		w.out = v.Append(w.out, 10)
	case float64:
		w.float(v)
	case *List:
		w.array(v.Items, depth)
	case Tuple:
		w.array(v, depth)
	case *Dict:
		w.object(v, depth)
	default:
		w.err = fmt.Errorf("an %s cannot be written as JSON", TypeName(v))
	}
}

func (w *jsonWriter) float(f float64) {
	switch {
	case math.IsNaN(f):
		w.out = append(w.out, "NaN"...)
	case math.IsInf(f, 1):
		w.out = append(w.out, "Infinity"...)
	case math.IsInf(f, -1):
		w.out = append(w.out, "-Infinity"...)
	default:
		w.out = AppendFloat(w.out, f)
	}
}

func (w *jsonWriter) array(items []any, depth int) {
	w.out = append(w.out, '[')
	for i, item := range items {
		w.next(i > 0, depth+1)
		w.value(item, descend(depth))
	}
	if len(items) > 0 {
		w.next(false, depth)
	}
	w.out = append(w.out, ']')
}

func (w *jsonWriter) object(d *Dict, depth int) {
	entries := d.Entries()
	if w.SortKeys && len(entries) > 1 {
		entries = d.Sorted()
	}
	w.out = append(w.out, '{')
	for i, e := range entries {
		w.next(i > 0, depth+1)
		switch key := e.Key.(type) {
		case string, Bytes:
			w.value(key, depth)
		case Tuple:
			w.quoted(Str(key))
		default:
			w.out = append(w.out, '"')
			w.value(key, depth)
			w.out = append(w.out, '"')
		}
		w.out = append(w.out, w.Colon...)
		w.value(e.Value, descend(depth))
	}
	if len(entries) > 0 {
		w.next(false, depth)
	}
	w.out = append(w.out, '}')
}

func (w *jsonWriter) next(comma bool, depth int) {
	if len(w.out) > maxJSON || w.Indent > MaxText/MaxDepth {
		panic(ErrTooLarge)
	}
	if cap(w.out)-len(w.out) < len(w.out)/16 { // append would grow a large buffer in small steps
		w.out = slices.Grow(w.out, len(w.out))
	}
	if comma {
		w.out = append(w.out, w.Comma...)
	}
	if w.Lines {
		w.out = append(w.out, '\n')
		const spaces = "                                "
		for left := depth * w.Indent; left > 0; left -= len(spaces) {
			w.out = append(w.out, spaces[:min(left, len(spaces))]...)
		}
	}
}

func (w *jsonWriter) quoted(text string) {
	out, start := append(w.out, '"'), 0
	for i := 0; i < len(text); {
		c := text[i]
		if ' ' <= c && c <= '~' && c != '"' && c != '\\' && (!w.HTML || c != '<' && c != '>' && c != '&' && c != '\'') {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if c <= '~' || w.ASCII || r == utf8.RuneError && size == 1 {
			out = appendJSONEscape(append(out, text[start:i]...), r)
			start = i + size
		}
		i += size
	}
	w.out = append(append(out, text[start:]...), '"')
}

func appendJSONEscape(out []byte, r rune) []byte {
	switch r {
	case '"', '\\':
		return append(out, '\\', byte(r))
	case '\b', '\t', '\n', '\f', '\r':
		return append(out, '\\', "btn?fr"[r-'\b'])
	}
	if r > 0xffff {
		high, low := utf16.EncodeRune(r)
		return appendJSONEscape(appendJSONEscape(out, high), low)
	}
	const hex = "0123456789abcdef"
	return append(out, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}
