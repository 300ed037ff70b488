package output

import (
	"fmt"
	"slices"
	"strings"

	"natron/internal/value"
)

func quiet(any, Options) (string, error) { return "", nil }

func raw(data any, o Options) (string, error) { return o.Safe(value.Str(data)), nil }

// txt puts the minion's id before each line, for grep.
func txt(data any, o Options) (string, error) {
	if text, ok := data.(string); ok {
		return o.Safe(text), nil
	}
	returns, ok := data.(*value.Dict)
	if !ok {
		return Pretty(data, 1), nil
	}
	var out strings.Builder
	for id, returned := range returns.All() {
		for line := range value.Lines(value.Str(returned)) {
			out.WriteString(id + ": " + line + "\n")
		}
	}
	return o.Safe(out.String()), nil
}

func valuesOnly(data any, o Options) (string, error) {
	returns, ok := data.(*value.Dict)
	if !ok {
		return nested(data, o)
	}
	var lines []string
	for _, returned := range returns.All() {
		if list, ok := returned.(*value.List); ok {
			lines = append(lines, value.Strings(list)...)
		} else {
			lines = append(lines, value.Str(returned))
		}
	}
	return o.Safe(strings.Join(lines, "\n")), nil
}

type keySection struct {
	title             string
	titleColor, color Color
}

// keys is the listing of salt-key. Each section holds a list of ids, or ids with their keys or fingerprints.
func keys(data any, o Options) (string, error) {
	sections := map[string]keySection{
		"local":            {"Local Keys:", LightMagenta, Magenta},
		"minions":          {"Accepted Keys:", LightGreen, Green},
		"minions_denied":   {"Denied Keys:", LightMagenta, Magenta},
		"minions_pre":      {"Unaccepted Keys:", LightRed, Red},
		"minions_rejected": {"Rejected Keys:", LightBlue, Blue},
	}
	listing, ok := data.(*value.Dict)
	if !ok || slices.ContainsFunc(listing.Keys(), func(name string) bool { return sections[name].title == "" }) {
		return nested(data, o)
	}
	var out strings.Builder
	for _, e := range listing.Sorted() {
		section := sections[value.Str(e.Key)]
		out.WriteString(o.Paint(section.titleColor, section.title) + "\n")
		for _, line := range keyLines(e.Value) {
			out.WriteString(o.Paint(section.color, line) + "\n")
		}
	}
	return out.String(), nil
}

func keyLines(section any) []string {
	details, ok := section.(*value.Dict)
	if !ok {
		return slices.Sorted(slices.Values(value.Strings(section)))
	}
	var lines []string
	for _, e := range details.Sorted() {
		lines = append(lines, fmt.Sprintf("%s:  %s", value.Str(e.Key), value.Str(e.Value)))
	}
	return lines
}
