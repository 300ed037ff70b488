package value

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
)

// YAMLOptions are those of PyYAML's dumpers. The zero value is block style with sorted keys.
type YAMLOptions struct {
	Flow          bool // default_flow_style=True
	FlowLeaves    bool // default_flow_style=None: flow style for a list or dict that holds only scalars
	Indent        int  // 2 to 9; anything else is 2
	Width         int  // where to fold; 0 is 80, and a negative width never folds
	IndentLists   bool // indent a list under its key
	KeepOrder     bool // sort_keys=False; a dict marked Ordered keeps its order anyway
	ASCII         bool // allow_unicode=False
	Style         byte // default_style for strings: 0, '\'', '"' or '|'
	NoAliases     bool // write a list or dict again each time it is met
	ExplicitStart bool // begin with ---
	ExplicitEnd   bool // end with ...
}

// DumpYAML writes v byte for byte as PyYAML's safe dumper on libyaml does, with a final newline.
func DumpYAML(v any, o YAMLOptions) (text string, err error) {
	defer RecoverLimit(&err)
	if o.Indent < 2 || o.Indent > 9 {
		o.Indent = 2
	}
	if o.Width < 0 {
		o.Width = math.MaxInt
	} else if o.Width <= 2*o.Indent {
		o.Width = 80
	}
	e := emitter{YAMLOptions: o, indent: -1, afterSpace: true, inIndent: true}
	if !o.NoAliases {
		e.shared = map[any]*yamlAnchor{}
		e.findShared(v, 0)
	}
	if o.ExplicitStart {
		e.mark("---", true, false, false)
	}
	e.node(v, inSequence)
	e.newLine()
	if o.ExplicitEnd {
		e.out = append(e.out, "...\n"...)
	}
	return string(e.out), nil
}

// RecoverLimit, when deferred, turns a panic with [ErrTooDeep] or [ErrTooLarge] into an error in *err.
func RecoverLimit(err *error) {
	switch cause := recover(); cause {
	case nil:
	case ErrTooDeep, ErrTooLarge:
		*err = cause.(error)
	default:
		panic(cause)
	}
}

// yamlPlace is what holds a node.
type yamlPlace int

const (
	inSequence yamlPlace = iota
	inMapping
	asSimpleKey
)

type yamlAnchor struct {
	name    string // empty for what is met only once
	written bool
}

type emitter struct {
	YAMLOptions
	out        []byte
	column     int
	indent     int
	depth      int
	flowLevel  int
	afterSpace bool // the last thing written separates tokens
	inIndent   bool // the line holds only indentation and indicators that count as such
	shared     map[any]*yamlAnchor
	anchors    int
}

func (e *emitter) entries(d *Dict) []Entry {
	if e.KeepOrder || d.Len() < 2 || d.Ordered {
		return d.Entries()
	}
	first := d.entries[0].Key
	if slices.ContainsFunc(d.entries[1:], func(other Entry) bool { _, err := Compare(first, other.Key); return err != nil }) {
		return d.entries // PyYAML leaves keys that it cannot sort as they are
	}
	return d.Sorted()
}

// findShared numbers lists and dicts in the order in which they are met a second time.
func (e *emitter) findShared(v any, depth int) {
	switch v.(type) {
	case *List, *Dict:
		if anchor := e.shared[v]; anchor != nil {
			if anchor.name == "" {
				e.anchors++
				anchor.name = fmt.Sprintf("id%03d", e.anchors)
			}
			return
		}
		e.shared[v] = &yamlAnchor{}
	}
	if d, ok := v.(*Dict); ok {
		for _, entry := range e.entries(d) {
			e.findShared(entry.Value, descend(depth))
		}
	}
	items, _ := Items(v)
	for _, item := range items {
		e.findShared(item, descend(depth))
	}
}

// alias writes the anchor or the alias that v needs, and reports whether that is all of it.
func (e *emitter) alias(v any) bool {
	anchor := e.shared[v]
	if anchor == nil || anchor.name == "" {
		return false
	}
	if anchor.written {
		e.mark("*"+anchor.name, true, false, false)
		return true
	}
	anchor.written = true
	e.mark("&"+anchor.name, true, false, false)
	return false
}

func (e *emitter) node(v any, place yamlPlace) {
	if len(e.out) > MaxText {
		panic(ErrTooLarge)
	}
	indent, depth := e.indent, e.depth
	e.depth = descend(depth)
	switch v := v.(type) {
	case *Dict:
		if !e.alias(v) {
			e.mapping(e.entries(v))
		}
	case *List:
		if !e.alias(v) {
			e.sequence(v.Items, place)
		}
	case Tuple:
		e.sequence(v, place)
	default:
		e.deepen(true)
		e.scalar(v, place == asSimpleKey)
	}
	e.indent, e.depth = indent, depth
}

func (e *emitter) deepen(flow bool) {
	if e.indent >= 0 {
		e.indent += e.Indent
	} else if e.indent = 0; flow {
		e.indent = e.Indent
	}
}

func isCollection(v any) bool {
	switch v.(type) {
	case *List, *Dict, Tuple, Bytes: // bytes have a block style, which PyYAML counts the same way
		return true
	}
	return false
}

func (e *emitter) flows(size int, nested func() bool) bool {
	return e.Flow || e.flowLevel > 0 || size == 0 || e.FlowLeaves && e.Style == 0 && !nested()
}

func (e *emitter) flow(open, shut string, size int, item func(i int)) {
	e.mark(open, true, true, false)
	e.deepen(true)
	e.flowLevel++
	for i := range size {
		if i > 0 {
			e.mark(",", false, false, false)
		}
		if e.column > e.Width {
			e.newLine()
		}
		item(i)
	}
	e.flowLevel--
	e.mark(shut, false, false, false)
}

func (e *emitter) sequence(items []any, place yamlPlace) {
	if e.flows(len(items), func() bool { return slices.ContainsFunc(items, isCollection) }) {
		e.flow("[", "]", len(items), func(i int) { e.node(items[i], inSequence) })
		return
	}
	if e.IndentLists || place == inSequence || e.inIndent {
		e.deepen(false)
	}
	for _, item := range items {
		e.newLine()
		e.mark("-", true, false, true)
		e.node(item, inSequence)
	}
}

func (e *emitter) mapping(entries []Entry) {
	nested := func(entry Entry) bool { return isCollection(entry.Key) || isCollection(entry.Value) }
	if e.flows(len(entries), func() bool { return slices.ContainsFunc(entries, nested) }) {
		e.flow("{", "}", len(entries), func(i int) { e.pair(entries[i], false) })
		return
	}
	e.deepen(false)
	for _, entry := range entries {
		e.newLine()
		e.pair(entry, true)
	}
}

func (e *emitter) pair(entry Entry, block bool) {
	if text := Str(entry.Key); !isCollection(entry.Key) && len(text) <= 128 && !hasLineBreak(text) {
		e.node(entry.Key, asSimpleKey)
		e.mark(":", false, false, false)
	} else {
		e.mark("?", true, false, block)
		e.node(entry.Key, inMapping)
		if block || e.column > e.Width {
			e.newLine()
		}
		e.mark(":", true, false, block)
	}
	e.node(entry.Value, inMapping)
}

// mark writes an indicator: after a space if it needs one, and noting whether it counts as a space or as indentation.
func (e *emitter) mark(text string, needsSpace, isSpace, isIndent bool) {
	if needsSpace && !e.afterSpace {
		e.write(" ")
	}
	e.write(text)
	e.afterSpace, e.inIndent = isSpace, e.inIndent && isIndent
}

func (e *emitter) write(text string) {
	e.out = append(e.out, text...)
	e.column += utf8.RuneCountInString(text)
}

func (e *emitter) lineBreak(r rune) {
	e.out, e.column = utf8.AppendRune(e.out, r), 0
}

// newLine moves to the current indentation, on a new line unless this one is still short of it.
func (e *emitter) newLine() {
	indent := max(e.indent, 0)
	if !e.inIndent || e.column > indent || e.column == indent && !e.afterSpace {
		e.lineBreak('\n')
	}
	for e.column < indent {
		e.write(" ")
	}
	e.afterSpace, e.inIndent = true, true
}
