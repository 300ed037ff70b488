package serial

import (
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
)

// writeSections is Python's configparser, which puts names in lower case and DEFAULT first.
func writeSections(data any, _ module.NoArgs) (string, error) {
	sections, ok := data.(*value.Dict)
	if !ok {
		return "", fmt.Errorf("the data %w", module.WrongType("a mapping of sections", data))
	}
	var out strings.Builder
	for name, section := range value.NewDict("DEFAULT", value.NewDict()).Update(sections).All() {
		settings, ok := section.(*value.Dict)
		if !ok {
			return "", fmt.Errorf("the section '%s' %w", name, module.WrongType("a mapping", section))
		}
		if name == "DEFAULT" && settings.Len() == 0 {
			continue
		}
		fmt.Fprintf(&out, "[%s]\n", name)
		for key, v := range settings.All() {
			if v == nil || strings.ContainsAny(name+key, "\r\n") {
				return "", fmt.Errorf("%q in the section %q is None, or a name holds a line break", key, name)
			}
			fmt.Fprintf(&out, "%s = %s\n", strings.ToLower(key), strings.ReplaceAll(value.Str(v), "\n", "\n\t"))
		}
		out.WriteString("\n")
	}
	return out.String(), nil
}

type pairOptions struct {
	Separator string `arg:"separator" default:"="`
	LineEnd   string `arg:"line_ending" default:"\n"`
}

func writePairs(data any, o pairOptions) (string, error) {
	pairs, ok := data.(*value.Dict)
	if !ok {
		return "", fmt.Errorf("the data %w", module.WrongType("a mapping", data))
	}
	var lines []string
	for key, v := range pairs.All() {
		if strings.ContainsAny(key+value.Str(v), "\r\n") {
			return "", fmt.Errorf("%q holds a line break, which would begin another setting", key)
		}
		lines = append(lines, key+o.Separator+value.Str(v))
	}
	return strings.Join(lines, o.LineEnd), nil
}
