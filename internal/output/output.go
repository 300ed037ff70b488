// Package output lays data out for people and scripts, as Salt's outputters do.
//
// Whatever the data holds, the only control sequences in the result are the outputter's own colours, unless the
// operator has set strip_colors to False. Formatting never changes the data.
package output

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"natron/internal/module"
	"natron/internal/value"
)

// Options are the operator's choices.
type Options struct {
	Color bool
	// Indent is --out-indent. A negative one puts json and yaml on one line.
	Indent *int
	// Failed turns the keys of nested output red, for a return whose retcode is not 0.
	Failed bool
	// Config holds the options that outputters read, such as state_output and strip_colors. It may be nil.
	Config *value.Dict
}

// An outputter's text may end in white space, which [Format] removes.
type outputter func(data any, o Options) (string, error)

func outputters() map[string]outputter {
	return map[string]outputter{
		"":                    nested,
		"grains":              nested,
		"highstate":           highstate,
		"json":                jsonText,
		"key":                 keys,
		"nested":              nested,
		"newline_values_only": valuesOnly,
		"no_return":           noReturn,
		"pprint":              pprint,
		"profile":             profile,
		"quiet":               quiet,
		"raw":                 raw,
		"table":               table,
		"text":                txt,
		"tree":                tree,
		"txt":                 txt,
		"yaml":                yamlText,
	}
}

// Names lists the outputters, in order.
func Names() []string { return slices.Sorted(maps.Keys(outputters()))[1:] }

// Check fails unless name is an outputter, so that a command can refuse it before anything runs.
func Check(name string) error {
	if outputters()[name] == nil {
		return fmt.Errorf("natron has no outputter '%s'; it has %s", name, strings.Join(Names(), ", "))
	}
	return nil
}

// Format lays data out with the named outputter, or with nested if name is empty. The text has no final line
// break; callers print one after it, unless it is empty.
func Format(name string, data any, o Options) (text string, err error) {
	format := outputters()[name]
	if format == nil {
		return "", Check(name)
	}
	defer module.Recover("the outputter", &err)
	text, err = format(value.From(data), o)
	return strings.TrimRightFunc(text, unicode.IsSpace), err
}
