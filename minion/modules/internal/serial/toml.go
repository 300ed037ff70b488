package serial

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"natron/internal/module"
	"natron/internal/value"
)

// table is a TOML table, with its whole name.
type table struct {
	name    string
	content *value.Dict
}

// writeTOML lays tables out level by level, as Python's toml package does.
func writeTOML(data any, _ module.NoArgs) (string, error) {
	top, ok := data.(*value.Dict)
	if !ok {
		return "", fmt.Errorf("TOML holds a mapping, not a %s", value.TypeName(data))
	}
	text, tables, err := table{"", top}.body()
	if err != nil {
		return "", err
	}
	out := []byte(text)
	err = eachTable(tables, func(section string) {
		if len(out) > 0 && !strings.HasSuffix(string(out[max(0, len(out)-2):]), "\n\n") {
			out = append(out, '\n')
		}
		out = append(out, section...)
	})
	return string(out), err
}

// eachTable writes the tables and those in them, less any that holds only tables.
func eachTable(tables []table, write func(section string)) error {
	for i := 0; i < len(tables); i++ {
		text, inner, err := tables[i].body()
		if err != nil {
			return err
		}
		if tables = append(tables, inner...); text != "" || inner == nil {
			write("[" + tables[i].name + "]\n" + text)
		}
	}
	return nil
}

// body writes the values and then the arrays of tables, and returns the tables that are left. None is left out.
func (t table) body() (text string, inner []table, err error) {
	var values, arrays strings.Builder
	for key, v := range t.content.All() {
		name := strings.TrimPrefix(t.name+"."+tomlKey(key), ".")
		items, _ := value.Items(v)
		if content, ok := v.(*value.Dict); ok {
			inner = append(inner, table{name, content})
		} else if len(items) > 0 && !slices.ContainsFunc(items, func(item any) bool { return value.TypeName(item) != "dict" }) {
			err = cmp.Or(err, writeArray(&arrays, name, items))
		} else if v != nil {
			written, problem := tomlValue(v)
			values.WriteString(tomlKey(key) + " = " + written + "\n")
			err = cmp.Or(err, problem)
		}
	}
	return values.String() + arrays.String(), inner, err
}

func writeArray(out *strings.Builder, name string, items []any) error {
	for _, item := range items {
		text, inner, err := table{name, item.(*value.Dict)}.body()
		if strings.HasPrefix(text, "[") {
			out.WriteString("[[" + name + "]]\n\n" + text)
		} else {
			out.WriteString("[[" + name + "]]\n" + text + "\n")
		}
		if err = cmp.Or(err, eachTable(inner, func(section string) { out.WriteString(section) })); err != nil {
			return err
		}
	}
	return nil
}

func tomlKey(key string) string {
	if key != "" && strings.Trim(key, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") == "" {
		return key
	}
	return tomlString(key)
}

// tomlString relies on JSON's escapes being TOML's too.
func tomlString(text string) string {
	quoted, _ := value.AppendJSON(nil, text, value.JSONOptions{}) // a string cannot fail
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}

func tomlValue(v any) (string, error) {
	switch v := v.(type) {
	case string:
		return tomlString(v), nil
	case bool, int, *big.Int, float64:
		return strings.NewReplacer("e+0", "e+", "e-0", "e-").Replace(strings.ToLower(value.Str(v))), nil
	}
	items, ok := value.Items(v)
	if !ok {
		return "", fmt.Errorf("a %s cannot be written here in TOML", value.TypeName(v))
	}
	var list strings.Builder
	for _, item := range items {
		text, err := tomlValue(item)
		if err != nil {
			return "", err
		}
		list.WriteString(" " + text + ",")
	}
	return "[" + list.String() + "]", nil
}

func readTOML(name, text string) (any, error) {
	var data map[string]any
	found, err := toml.Decode(text, &data)
	if fault, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, &value.SourceError{File: name, Line: fault.Position.Line, Text: text, Err: errors.New(fault.Message)}
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	order := keyOrder{}
	for _, key := range found.Keys() {
		for i := range key {
			path := "\x00" + strings.Join(key[:i+1], "\x00")
			order[path] = cmp.Or(order[path], len(order)+1)
		}
	}
	converted := order.convert(data, "", &err)
	return converted, err
}

// keyOrder says where in the text each path of keys first stands.
type keyOrder map[string]int

func (o keyOrder) convert(v any, path string, err *error) any {
	switch v := v.(type) {
	case map[string]any:
		d := value.NewDict()
		for _, key := range slices.SortedFunc(maps.Keys(v), func(a, b string) int { return o[path+"\x00"+a] - o[path+"\x00"+b] }) {
			d.Put(key, o.convert(v[key], path+"\x00"+key, err))
		}
		return d
	case []map[string]any:
		return convertAll(o, v, path, err)
	case []any:
		return convertAll(o, v, path, err)
	case time.Time: // as a string it would be written back in quotes
		*err = errors.New("natron does not read TOML's dates and times")
		return nil
	}
	return value.From(v)
}

func convertAll[T any](o keyOrder, items []T, path string, err *error) *value.List {
	list := value.NewList()
	for _, item := range items {
		list.Append(o.convert(item, path, err))
	}
	return list
}
