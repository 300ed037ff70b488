package filters

import (
	"slices"
	"strings"

	"natron/internal/value"
	"natron/sls/render/jmespath"
	"natron/sls/render/py"
)

func dictFilters() map[string]py.Func {
	encode := py.Unary(func(x any) any { return encodeText(value.Clone(py.Data(x, py.Refuse))) })
	return map[string]py.Func{
		"traverse":              with(traverse, "key", "default?", "delimiter?"),
		"json_query":            with(func(x any, p py.Bound) any { return jmespath.Search(py.AsText(p.Get(0)), py.Data(x, py.Refuse)) }, "expr"),
		"compare_dicts":         with(compareDicts, "new"),
		"set_dict_key_value":    editor(""),
		"update_dict_key_value": editor("update"),
		"append_dict_key_value": editor("append"),
		"extend_dict_key_value": editor("extend"),
		"to_entries":            py.Unary(toEntries),
		"from_entries":          py.Unary(fromEntries),
		"mysql_to_dict":         with(tableToDict, "key"),
		"json_encode_dict":      encode, "json_decode_dict": encode, "json_encode_list": encode, "json_decode_list": encode,
	}
}

func traverse(x any, p py.Bound) any {
	path, delimiter := py.Str(p.Get(0)), p.Text(2, ":")
	if steps, ok := value.Items(p.Get(0)); ok {
		delimiter = "\x00"
		path = py.Join(py.Map(steps, py.Str), delimiter)
	}
	if v, ok := value.Traverse(py.Defined(x), path, delimiter); ok {
		return v
	}
	return p.Get(1)
}

func compareDicts(x any, p py.Bound) *value.Dict {
	before, after, changes := py.AsDict(x), py.AsDict(p.Get(0)), &value.Dict{}
	for _, e := range before.Copy().Update(after).Entries() {
		change := &value.Dict{}
		old, was := before.LookupKey(e.Key)
		switch _, is := after.LookupKey(e.Key); {
		case !was:
			change.Put("old", "")
			change.Put("new", e.Value)
		case !is:
			change.Put("new", "")
			change.Put("old", old)
		case py.Equal(old, e.Value):
			continue
		default:
			change.Put("old", old)
			change.Put("new", e.Value)
		}
		changes.Put(e.Key, change)
	}
	return changes
}

// editor makes a filter that calls a method of what a path such as "a:b" leads to, or with no method sets it.
func editor(method string) py.Func {
	return with(func(x any, p py.Bound) any {
		d, keys := py.AsDict(x), strings.SplitN(py.AsText(p.Get(0)), p.Text(2, ":"), value.MaxDepth)
		last := keys[len(keys)-1]
		for _, key := range keys[:len(keys)-1] {
			if d.Dict(key) == nil {
				d.Put(key, &value.Dict{Ordered: p.Bool(3)})
			}
			d = d.Dict(key)
		}
		switch {
		case method == "":
			d.Put(last, p.Get(1))
			return x
		case d.Get(last) != nil:
		case method == "update":
			d.Put(last, &value.Dict{Ordered: p.Bool(3)})
		default:
			d.Put(last, &value.List{})
		}
		change := py.Method(d.Get(last), method)
		if change == nil {
			py.Raise("'%s' holds a %s, which cannot %s", last, py.TypeName(d.Get(last)), method)
		}
		change(d.Get(last), py.Args{Positional: []any{p.Get(1)}})
		return x
	}, "keys", "value", "delimiter?", "ordered_dict?")
}

func toEntries(x any) *value.List {
	entries := &value.List{}
	add := func(key, v any) {
		entry := value.NewDict("key", key)
		entry.Put("value", v)
		entries.Append(entry)
	}
	if list, ok := x.(*value.List); ok {
		for i, item := range list.Items {
			add(i, item)
		}
		return entries
	}
	for _, e := range py.AsDict(x).Entries() {
		add(e.Key, e.Value)
	}
	return entries
}

func fromEntries(x any) *value.Dict {
	d := &value.Dict{}
	for _, item := range py.Items(x) {
		entry := &value.Dict{}
		for key, v := range py.AsDict(item).All() {
			entry.Put(strings.ToLower(key), v)
		}
		if keys := py.Keep([]any{entry.Get("key"), entry.Get("name")}, py.Truth); len(keys) > 0 {
			d.Put(py.Key(keys[0]), entry.Get("value"))
		}
	}
	return d
}

// tableToDict reads the lines of a table that the mysql client printed.
func tableToDict(x any, p py.Bound) *value.Dict {
	rows := &value.Dict{}
	var headers []string
	for _, line := range py.Map(py.Items(x), py.AsText) {
		cells := py.Map(strings.Split(line, "|"), strings.TrimSpace)
		if strings.HasPrefix(line, "+") || len(cells) < 2 {
			continue
		}
		if cells = cells[1 : len(cells)-1]; headers == nil {
			headers = cells
			continue
		}
		if len(cells) < len(headers) || !slices.Contains(headers, py.Str(p.Get(0))) {
			py.Raise("a row is too short, or there is no column '%s'", py.Str(p.Get(0)))
		}
		row := &value.Dict{}
		for i, header := range headers {
			row.Put(header, toNumber(cells[i]))
		}
		rows.Put(row.Get(py.Str(p.Get(0))), row)
	}
	return rows
}

// encodeText turns each string in x into bytes.
func encodeText(x any) any {
	switch x := x.(type) {
	case string:
		return value.Bytes(x)
	case *value.List, value.Tuple:
		return value.NewList(py.Map(py.Items(x), encodeText)...)
	case *value.Dict:
		d := &value.Dict{}
		for _, e := range x.Entries() {
			if text, ok := e.Key.(string); ok {
				e.Key = value.Bytes(text)
			}
			d.Put(e.Key, encodeText(e.Value))
		}
		return d
	}
	return x
}
