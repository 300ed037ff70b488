package filters

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/render/py"
)

func textFilters() map[string]py.Func {
	return map[string]py.Func{
		"skip":         py.Unary(func(any) string { return "" }),
		"to_bool":      py.Unary(toBool),
		"to_num":       py.Unary(toNumber),
		"str_to_num":   py.Unary(toNumber),
		"to_bytes":     with(toBytes, "encoding?", "errors?"),
		"quote":        py.Unary(quote),
		"path_join":    joinPath,
		"regex_escape": onText(pattern.Escape),
		"regex_search": func(x any, a py.Args) any { return groups(regexpOf(a).Search(py.AsText(x))) },
		"regex_match":  func(x any, a py.Args) any { return groups(regexpOf(a).Match(py.AsText(x))) },
		"regex_replace": with(func(x any, p py.Bound) string {
			text, _, err := compile(p.Get(0), p.Bool(2), p.Bool(3)).Sub(py.AsText(p.Get(1)), py.AsText(x), 0)
			return py.Must(text, err)
		}, "rgx", "val", "ignorecase?", "multiline?"),
		"is_hex":                    py.Unary(func(x any) bool { text, _ := x.(string); _, ok := py.Int(text, 16); return ok }),
		"contains_whitespace":       onText(func(text string) bool { return strings.ContainsFunc(text, py.IsSpace) }),
		"human_to_bytes":            with(humanToBytes, "default_unit?", "handle_metric?"),
		"check_whitelist_blacklist": with(permitted, "whitelist?", "blacklist?"),
		"to_snake_case":             onText(snakeCase),
		"to_camelcase":              with(camelCase, "uppercamel?"),
		"strftime":                  with(formatTime, "format?"),
		"date_format":               with(formatTime, "format?"),
		"method_call":               callMethod,
	}
}

func compile(expr any, ignoreCase, multiline bool) *pattern.RE {
	var flags pattern.Flags
	if ignoreCase {
		flags |= pattern.IgnoreCase
	}
	if multiline {
		flags |= pattern.Multiline
	}
	return py.Must(pattern.Regexp(py.AsText(expr), flags))
}

func regexpOf(a py.Args) *pattern.RE {
	p := a.Bind("rgx", "ignorecase?", "multiline?")
	return compile(p.Get(0), p.Bool(1), p.Bool(2))
}

func groups(m *pattern.Match, err error) any {
	if py.Must(m, err) == nil {
		return nil
	}
	return m.Groups()
}

func toBool(x any) bool {
	switch x := x.(type) {
	case string:
		return slices.Contains([]string{"yes", "1", "true"}, strings.ToLower(x))
	case *value.List, *value.Dict, py.View:
		return py.Truth(x)
	}
	kind := py.TypeName(x)
	return (kind == "int" || kind == "bool") && py.AsFloat(x) > 0
}

func toNumber(x any) any {
	if n, ok := py.Int(x, 10); ok {
		return n
	}
	if f, ok := py.Float(x); ok {
		return f
	}
	return py.AsText(x)
}

func toBytes(x any, p py.Bound) value.Bytes {
	if data, ok := x.(value.Bytes); ok {
		return data
	}
	return py.Encode(py.AsText(x), p)
}

func quote(x any) string {
	if !py.Truth(x) {
		return "''"
	}
	py.CheckSize(strings.Count(py.AsText(x), "'"), 5)
	return host.QuoteWord(py.AsText(x))
}

// joinPath differs from os.path.join in that an absolute part does not drop those before it.
func joinPath(x any, a py.Args) any {
	py.Args{Named: a.Named}.Bind("use_posixpath?")
	parts := py.Map(append([]any{x}, a.Positional...), func(part any) string { return path.Clean(py.AsBytes(part)) })
	joined := path.Clean(py.Join(parts, "/"))
	if first := py.AsBytes(x); len(first)-len(strings.TrimLeft(first, "/")) == 2 { // a share, as in //server/data
		return "/" + joined
	}
	return joined
}

func humanToBytes(x any, p py.Bound) any {
	text := strings.TrimSpace(py.Str(x))
	unit := strings.TrimLeft(text, "0123456789.")
	size := toNumber(text[:len(text)-len(unit)])
	if unit = strings.TrimSpace(unit); unit == "" {
		unit = p.Text(0, "B")
	}
	unit = strings.ToLower(unit)
	if _, isText := size.(string); isText || py.Must(compile(`b|[kmgtpezy](i?b)?`, false, false).FullMatch(unit)) == nil {
		return 0
	}
	base := 1024
	if len(unit) == 2 && p.Bool(1) {
		base = 1000
	}
	n, _ := py.Int(py.Binary("*", size, py.Binary("**", base, strings.IndexByte("bkmgtpezy", unit[0]))), 10)
	return n
}

func permitted(x any, p py.Bound) bool {
	text := py.AsText(x)
	matches := func(expr string) bool {
		re, err := pattern.Regexp(`\A`+expr+`\Z`, 0) // a glob need not be a valid expression
		return pattern.Glob(expr, text) || err == nil && py.Must(re.Match(text)) != nil
	}
	listed := func(i int) bool { return p.Bool(i) && slices.ContainsFunc(value.Strings(p.Get(i)), matches) }
	return !listed(1) && (!p.Bool(0) || listed(0))
}

func snakeCase(text string) string {
	var out strings.Builder
	runes := []rune(text)
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && (unicode.IsLower(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			out.WriteByte('_')
		}
		out.WriteRune(unicode.ToLower(r))
	}
	return out.String()
}

func camelCase(x any, p py.Bound) string {
	words := strings.Split(py.AsText(x), "_")
	for i, word := range words {
		if i > 0 || p.Bool(0) {
			words[i] = py.Capitalize(word)
		}
	}
	return strings.Join(words, "")
}

func callMethod(x any, a py.Args) any {
	name := py.Args{Positional: a.Positional[:min(1, len(a.Positional))]}.Bind("f_name").Text(0, "")
	method, ok := py.Attr(py.Defined(x), name)
	if !ok {
		return nil
	}
	return py.As[py.Callable](method, "a method").Call(py.Args{Positional: a.Positional[1:], Named: a.Named})
}
