package output

import (
	"strings"

	"natron/internal/value"
)

// tree draws a dict that has a text, and more such dicts below it. Other data is shown nested.
func tree(data any, o Options) (string, error) {
	root, _ := data.(*value.Dict)
	if !root.Has("text") {
		return nested(data, o)
	}
	var text strings.Builder
	drawTree(&text, root, "", o)
	return text.String(), nil
}

func drawTree(text *strings.Builder, node *value.Dict, indent string, o Options) {
	color := Green
	if node.Get("failed") == true {
		color = LightRed
	} else if node.Has("rule") {
		color = Cyan
	}
	text.WriteString(o.Paint(color, strings.ReplaceAll(node.Text("text"), "\n", " ")) + "\n")
	below := value.OneOrMany(node.Get("below"))
	for i, item := range below {
		branch, trunk := "├─ ", "│  "
		if i == len(below)-1 {
			branch, trunk = "└─ ", "   "
		}
		child, _ := item.(*value.Dict)
		text.WriteString(indent + branch)
		drawTree(text, child, indent+trunk, o)
	}
}
