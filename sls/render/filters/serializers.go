package filters

import (
	"errors"
	"fmt"
	"strings"

	"natron/internal/value"
	"natron/sls/render/jinja"
	"natron/sls/render/py"
)

func serializers() map[string]py.Func {
	return map[string]py.Func{
		"yaml": with(func(x any, p py.Bound) string { return dumpYAML(x, p.Or(0, true)) }, "flow_style?"),
		"json": with(func(x any, p py.Bound) string {
			return dumpJSON(x, p.Get(1), value.JSONOptions{SortKeys: py.Truth(p.Or(0, true))})
		}, "sort_keys?", "indent?"),
		"tojson":      with(toJSON, "indent?", "sort_keys?", "ensure_ascii?", "separators?"),
		"xml":         py.Unary(toXML),
		"python":      py.Unary(jinja.Pretty),
		"load_yaml":   loader(func(file, text string) (any, error) { return value.ParseYAML(file, text, false) }),
		"load_json":   loader(value.ParseJSON),
		"load_text":   py.Unary(func(x any) any { _, text := sourceOf(x); return text }),
		"yaml_dquote": py.Unary(func(x any) string { return doubleQuoted(py.Str(x)) }),
		"yaml_squote": py.Unary(singleQuoted),
		"yaml_encode": py.Unary(encodeScalar),
		"dict_to_sls_yaml_params": with(func(x any, p py.Bound) string {
			params := py.Map(py.AsDict(x).Entries(), func(e value.Entry) any {
				param := &value.Dict{}
				param.Put(e.Key, e.Value)
				return param
			})
			return dumpYAML(value.Tuple(params), p.Or(0, false))
		}, "flow_style?"),
	}
}

func dumpYAML(x, flow any) string {
	return strings.TrimSpace(py.Must(value.DumpYAML(x, value.YAMLOptions{Flow: py.Truth(flow), FlowLeaves: flow == nil})))
}

func dumpJSON(x, indent any, o value.JSONOptions) string {
	if o.Lines = indent != nil; o.Lines {
		o.Indent = py.AsInt(indent)
	}
	text := py.Must(value.AppendJSON(nil, py.Data(x, py.Refuse), o))
	py.CheckSize(len(text), 1)
	return string(text)
}

func toJSON(x any, p py.Bound) string {
	o := value.JSONOptions{HTML: true, SortKeys: p.Bool(1), ASCII: py.Truth(p.Or(2, true))}
	if separators := value.Strings(p.Get(3)); len(separators) == 2 {
		o.Comma, o.Colon = separators[0], separators[1]
	}
	return dumpJSON(x, p.Get(0), o)
}

// sourceOf takes the text out of an imported template, and names it for errors. Any other value stays as it is.
func sourceOf(x any) (name string, text any) {
	if module, ok := x.(interface{ SourceName() string }); ok {
		return module.SourceName() + " (as rendered)", py.Str(x)
	}
	return "the text", x
}

func loader(parse func(file, text string) (any, error)) py.Func {
	return py.Unary(func(x any) any {
		name, text := sourceOf(x)
		data, err := parse(name, py.AsBytes(text))
		if fault, ok := errors.AsType[*value.SourceError](err); ok && text == x {
			panic(fmt.Errorf("cannot load %w", fault)) // wrapped, so that the template's own line comes first
		}
		return py.Must(data, err)
	})
}

func doubleQuoted(text string) string {
	return strings.TrimSpace(py.Must(value.DumpYAML(text, value.YAMLOptions{Style: '"', ASCII: true, Width: -1})))
}

// singleQuoted adds a line break to each run of them, since YAML folds the first away.
func singleQuoted(x any) string {
	var out strings.Builder
	text := py.Replace(py.Str(x), "'", "''", -1)
	for i := range len(text) {
		if text[i] == '\n' && (i == 0 || text[i-1] != '\n') {
			out.WriteByte('\n')
		}
		out.WriteByte(text[i])
	}
	return "'" + out.String() + "'"
}

func encodeScalar(x any) string {
	switch x := py.Defined(x).(type) {
	case string:
		return doubleQuoted(x)
	case value.Tuple, *value.List, *value.Dict, *py.Iterator, py.View, py.Range:
		py.Raise("yaml_encode takes a scalar, not a %s", py.TypeName(x))
	}
	return dumpYAML(x, true)
}
