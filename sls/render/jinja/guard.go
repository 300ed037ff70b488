package jinja

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"natron/internal/value"
	"natron/sls/render/jinja/syntax"
	"natron/sls/render/py"
)

// Guard keeps untrusted text from being read as YAML. Where a template would write such text, it writes a random
// word instead; [Guard.ParseYAML] parses the output, and only then puts the values in.
//
// An expression is tainted if it reads an untrusted name or key, a name bound from one, or a list, dict or namespace
// that was given a tainted value. A nil Guard trusts everything.
type Guard struct {
	names   []string
	partly  map[*value.Dict][]string
	spoiled map[any]bool
	tainted bool // the expression under evaluation
	visits  int
	marker  string
	held    []held
}

// held is what a placeholder stands for.
type held struct {
	text   string
	value  any
	format string // the filter that wrote text, if text is data in itself
}

// NewGuard distrusts the globals of these names.
func NewGuard(names []string) *Guard {
	return &Guard{
		names: names, partly: map[*value.Dict][]string{}, spoiled: map[any]bool{},
		marker: "untrusted" + strings.ToLower(rand.Text()[:16]),
	}
}

// DistrustKeys distrusts what d holds under some keys.
func (g *Guard) DistrustKeys(d *value.Dict, keys []string) {
	if g != nil && len(keys) > 0 {
		g.partly[d] = keys
	}
}

// Taint is for a function to say that its result is untrusted.
func (g *Guard) Taint() { g.taintIf(true) }

func (g *Guard) taintIf(tainted bool) {
	if g != nil && tainted {
		g.tainted = true
	}
}

func (g *Guard) reset(tainted bool) (was bool) {
	if g != nil {
		was, g.tainted = g.tainted, tainted
	}
	return was
}

func (g *Guard) read(global string) { g.taintIf(g != nil && slices.Contains(g.names, global)) }

// traced is [renderer.pass], and also says whether the expression itself is tainted.
func (r *renderer) traced(e *syntax.Expr, in *scope) (v any, tainted bool) {
	before := r.Guard.reset(false)
	v = r.pass(e, in)
	tainted = r.Guard.reset(before)
	r.Guard.taintIf(tainted)
	return v, tainted
}

// revealed is [renderer.eval], and also says whether the value is tainted.
func (r *renderer) revealed(e *syntax.Expr, in *scope) (v any, tainted bool) {
	r.Guard.reset(false)
	v = r.eval(e, in)
	return v, r.Guard.reset(false)
}

func (g *Guard) spoil(container any) {
	switch container.(type) {
	case *value.List, *value.Dict, *namespace:
		g.spoiled[container] = true
	}
}

// mayStore notes that a tainted call could have put its arguments anywhere in these values.
func (g *Guard) mayStore(values ...any) {
	if g == nil || !g.tainted {
		return
	}
	for left, seen := slices.Clone(values), map[any]bool{}; len(left) > 0; left = left[1:] {
		switch v := left[0].(type) {
		case *value.List, *value.Dict:
			if d, isDict := v.(*value.Dict); isDict && !seen[v] {
				left = append(left, py.Items(py.View{Dict: d, Of: "values"})...)
			}
			seen[v], g.spoiled[v] = true, true
		}
	}
}

// stores reports whether a method of lists or dicts keeps its arguments.
func stores(method any) bool {
	return method == "append" || method == "extend" || method == "insert" || method == "update" || method == "setdefault"
}

// open prepares a value for being computed with as a whole.
func (g *Guard) open(v any) any {
	if g == nil {
		return v
	}
	g.taintIf(!g.tainted && g.holdsTaint(v, 0))
	return g.openAt(v, nil)
}

// openAt prepares a value for having one key or attribute taken.
func (g *Guard) openAt(v, key any) any {
	if g == nil {
		return v
	}
	if stores(key) { // the method is taken to be called later, with who knows what
		g.spoil(v)
	}
	switch v := v.(type) {
	case string:
		if strings.Contains(v, g.marker) {
			g.tainted = true
			return g.Reveal(v)
		}
	case *value.Dict:
		name, _ := key.(string)
		keys := g.partly[v]
		g.taintIf(g.spoiled[v] || slices.Contains(keys, name) || keys != nil && py.Method(v, name) != nil)
	case *value.List, *namespace:
		g.taintIf(g.spoiled[v])
	}
	return v
}

func (g *Guard) holdsTaint(v any, depth int) bool {
	if depth == 0 {
		g.visits = 0
	}
	if g.visits++; len(g.partly)+len(g.spoiled) == 0 {
		return false
	}
	if depth > value.MaxDepth || g.visits > py.MaxItems {
		return true
	}
	holds := func(item any) bool { return g.holdsTaint(item, depth+1) }
	switch v := v.(type) {
	case *value.Dict:
		return g.spoiled[v] || g.partly[v] != nil || slices.ContainsFunc(v.Entries(), func(e value.Entry) bool { return holds(e.Value) })
	case *value.List:
		return g.spoiled[v] || slices.ContainsFunc(v.Items, holds)
	case value.Tuple:
		return slices.ContainsFunc(v, holds)
	case py.View:
		return holds(v.Dict)
	case *namespace:
		return g.spoiled[v]
	}
	return false
}

func (g *Guard) hold(h held) string {
	h.text = g.Reveal(h.text)
	switch h.value.(type) {
	case *value.List, *value.Dict, value.Tuple: // the template may yet change it
		h.value = value.Clone(py.Data(h.value, py.Refuse))
	case int, float64:
	default:
		h.value = nil
	}
	g.held = append(g.held, h)
	return g.marker + strconv.Itoa(len(g.held)-1) + "z"
}

// filter applies a filter to untrusted input where that needs care, and reports whether it did.
func (g *Guard) filter(name string, f py.Func, input any, tainted bool, args py.Args) (any, bool) {
	switch tainted = tainted || g.holdsTaint(input, 0); name {
	case "indent", "trim", "load_text":
		if tainted && name == "indent" {
			return input, true
		}
		return f(input, args), true
	case "load_yaml", "load_json":
		if text := py.Str(input); !tainted && strings.Contains(text, g.marker) {
			g.Taint()
			return py.Must(g.ParseYAML("the text given to "+name, text, false)), true
		}
	case "json", "tojson", "yaml", "yaml_encode", "yaml_dquote", "yaml_squote", "python", "dict_to_sls_yaml_params":
		if input = g.open(input); tainted || g.tainted {
			g.tainted = false
			return g.hold(held{text: py.Str(f(input, args)), format: name}), true
		}
	case "attr":
		g.spoil(input)
	case "join":
		if tainted && args.Named.Len() == 0 && len(args.Positional) < 2 {
			return f(value.Tuple(py.Map(py.Items(input), func(item any) any {
				return g.hold(held{text: py.Str(item)})
			})), args), true
		}
	}
	return nil, false
}

// cut finds the first placeholder in text. h is nil if there is none.
func (g *Guard) cut(text string) (before string, h *held, after string) {
	before, rest, found := strings.Cut(text, g.marker)
	if !found {
		return text, nil, ""
	}
	number, after, _ := strings.Cut(rest, "z")
	i, err := strconv.Atoi(number)
	if err != nil || i < 0 || i >= len(g.held) {
		return text, nil, ""
	}
	return before, &g.held[i], after
}

// Reveal puts the text of each value in the place of its placeholder.
func (g *Guard) Reveal(text string) string {
	if g == nil {
		return text
	}
	var parts []string
	for {
		before, h, after := g.cut(text)
		if parts = append(parts, before); h == nil {
			return py.Join(parts, "")
		}
		parts, text = append(parts, h.text), after
	}
}

// Used reports whether any placeholder has been written.
func (g *Guard) Used() bool { return g != nil && len(g.held) > 0 }

// ParseYAML is [value.ParseYAML] for a template's output.
func (g *Guard) ParseYAML(file, text string, ordered bool) (data any, err error) {
	if !g.Used() {
		return value.ParseYAML(file, text, ordered)
	}
	defer value.RecoverLimit(&err)
	return value.YAMLParser{Ordered: ordered, Resolve: g.resolve}.Parse(file, text)
}

func (g *Guard) resolve(s value.YAMLScalar) (any, bool, error) {
	before, h, after := g.cut(s.Text)
	if h == nil {
		return nil, false, nil
	}
	text, isTarget := g.Reveal(s.Text), s.Under == "tgt" || s.Under == "match"
	if whole := s.Plain && before == "" && after == ""; whole && strings.HasSuffix(h.format, "json") {
		v, err := value.ParseJSON("the output of "+h.format, text)
		return v, true, err
	} else if whole && h.format != "" {
		v, err := value.ParseYAML("the output of "+h.format, text, true)
		return v, true, err
	} else if _, isNumber := value.Float(h.value); whole && h.value != nil && !s.IsKey && (!isNumber || !isTarget) {
		return h.value, true, nil
	}
	if !s.Plain || isTarget {
		return text, true, nil
	}
	typed := value.PlainScalar(text)
	if _, isBool := typed.(bool); typed == nil || isBool || value.Str(typed) == text {
		return typed, true, nil
	}
	return text, true, nil
}
