package render

import (
	"context"
	"strings"
)

func (r *Run) jinja(_ context.Context, text string) (string, error) {
	if strings.Contains(text, "{{") || strings.Contains(text, "{%") || strings.Contains(text, "{#") {
		return "", r.fail(0, unknownRenderer("jinja"))
	}
	return text, nil
}
