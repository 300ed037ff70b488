package filters

import (
	"strings"

	"natron/internal/value"
	"natron/sls/render/py"
)

// toXML writes {tag: content}. In a dict, scalars are attributes and the rest are children; a list repeats its tag.
func toXML(x any) string {
	entries := py.AsDict(py.Data(x, py.Refuse)).Entries()
	if len(entries) == 0 || isList(entries[len(entries)-1].Value) {
		py.Raise("xml needs a dict whose key is the one root element")
	}
	var out strings.Builder
	out.WriteString("<?xml version=\"1.0\" ?>\n")
	writeElement(&out, entries[len(entries)-1], "")
	return out.String()
}

func writeElement(out *strings.Builder, e value.Entry, margin string) {
	py.CheckSize(out.Len(), 1)
	if list, ok := e.Value.(*value.List); ok {
		for _, item := range list.Items {
			writeElement(out, value.Entry{Key: e.Key, Value: item}, margin)
		}
		return
	}
	tag := py.AsText(e.Key)
	out.WriteString(margin + "<" + tag)
	d, isDict := e.Value.(*value.Dict)
	if !isDict && e.Value != "" {
		out.WriteString(">" + escapeXML(e.Value) + "</" + tag + ">\n")
		return
	}
	var children []value.Entry
	for _, child := range d.Entries() {
		if kind := py.TypeName(child.Value); kind != "dict" && kind != "list" {
			out.WriteString(" " + py.AsText(child.Key) + `="` + escapeXML(child.Value) + `"`)
		} else if kind == "dict" || py.Truth(child.Value) {
			children = append(children, child)
		}
	}
	if len(children) == 0 {
		out.WriteString("/>\n")
		return
	}
	out.WriteString(">\n")
	for _, child := range children {
		writeElement(out, child, margin+" ")
	}
	out.WriteString(margin + "</" + tag + ">\n")
}

func escapeXML(v any) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;").Replace(py.Str(v))
}
