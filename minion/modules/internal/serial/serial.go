// Package serial writes and reads data as Salt's serializers do, byte for byte.
package serial

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"natron/internal/module"
	"natron/internal/output"
	"natron/internal/value"
)

// Write turns data into text. The options are those of the Python library behind the
// format; one that natron lacks is an error.
func Write(format string, data any, options *value.Dict) (text string, err error) {
	switch format {
	case "yaml":
		return withOptions(options, data, writeYAML)
	case "json":
		return withOptions(options, data, writeJSON)
	case "python":
		return withOptions(options, data, writePython)
	case "configparser":
		return withOptions(options, data, writeSections)
	case "toml":
		return withOptions(options, data, writeTOML)
	case "keyvalue":
		return withOptions(options, data, writePairs)
	}
	return "", unknown(format)
}

// Read turns text into data. The name is for errors.
func Read(format, name, text string) (any, error) {
	switch format {
	case "yaml":
		return value.ParseYAML(name, text, false)
	case "json":
		return value.ParseJSON(name, text)
	case "toml":
		return readTOML(name, text)
	}
	return nil, unknown(format)
}

func unknown(format string) error {
	return fmt.Errorf("natron does not support the serializer '%s'", format)
}

func withOptions[O any](given *value.Dict, data any, write func(any, O) (string, error)) (string, error) {
	var options O
	if err := module.Bind(&options, given); err != nil {
		return "", fmt.Errorf("the serializer's options: %w", err)
	}
	return write(value.Clone(data), options)
}

type yamlOptions struct {
	Flow          *bool   `arg:"default_flow_style"`
	Style         string  `arg:"default_style"`
	Indent        int     `arg:"indent"`
	Width         float64 `arg:"width"`
	Unicode       bool    `arg:"allow_unicode"`
	SortKeys      bool    `arg:"sort_keys" default:"True"`
	ExplicitStart bool    `arg:"explicit_start"`
	ExplicitEnd   bool    `arg:"explicit_end"`
}

func writeYAML(data any, o yamlOptions) (string, error) {
	value.Unmark(data) // unlike the yaml filter, the serializer sorts an OrderedDict too
	text, err := value.DumpYAML(data, value.YAMLOptions{
		Flow: o.Flow != nil && *o.Flow, FlowLeaves: o.Flow == nil, Indent: o.Indent, Width: int(min(o.Width, math.MaxInt32)),
		KeepOrder: !o.SortKeys, ASCII: !o.Unicode, Style: (o.Style + "\x00")[0], ExplicitStart: o.ExplicitStart, ExplicitEnd: o.ExplicitEnd,
	})
	if trimmed, ok := strings.CutSuffix(text, "\n...\n"); ok {
		return trimmed, err
	}
	return strings.TrimSuffix(text, "\n"), err
}

type jsonOptions struct {
	Indent     *int     `arg:"indent"`
	SortKeys   bool     `arg:"sort_keys"`
	ASCII      bool     `arg:"ensure_ascii"`
	Separators []string `arg:"separators"`
}

func writeJSON(data any, o jsonOptions) (string, error) {
	options := value.JSONOptions{Indent: max(0, *cmp.Or(o.Indent, new(int))), Lines: o.Indent != nil, SortKeys: o.SortKeys, ASCII: o.ASCII}
	if len(o.Separators) == 2 {
		options.Comma, options.Colon = o.Separators[0], o.Separators[1]
	} else if o.Separators != nil {
		return "", errors.New("separators must be a list of two")
	}
	text, err := value.AppendJSON(nil, data, options)
	return string(text), err
}

type pythonOptions struct {
	Indent int `arg:"indent" default:"1"`
}

func writePython(data any, o pythonOptions) (string, error) {
	return output.Pretty(data, max(0, o.Indent)), nil
}
