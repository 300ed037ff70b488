package output

import (
	"fmt"
	"strings"

	"natron/internal/value"
)

func jsonText(data any, o Options) (string, error) {
	options := value.JSONOptions{Indent: 4}
	if o.Indent != nil {
		options.Indent, options.Lines = max(*o.Indent, 0), *o.Indent >= 0
	}
	text, err := value.AppendJSON(nil, data, options)
	return escapeControls(string(text)), err
}

// escapeControls rewrites the controls that JSON allows in a string. Some terminals obey them.
func escapeControls(text string) string {
	var out strings.Builder
	for {
		i := strings.IndexFunc(text, drivesTerminal)
		if i < 0 {
			return out.String() + text
		}
		control := []rune(text[i:min(i+2, len(text))])[0]
		fmt.Fprintf(&out, `%s\u%04x`, text[:i], control)
		text = text[i+len(string(control)):]
	}
}

func yamlText(data any, o Options) (string, error) {
	var options value.YAMLOptions
	if o.Indent != nil {
		options.Flow, options.Indent = *o.Indent < 0, max(*o.Indent, 0)
	}
	return value.DumpYAML(data, options)
}
