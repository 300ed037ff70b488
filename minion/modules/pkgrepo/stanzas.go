package pkgrepo

import (
	"slices"
	"strings"

	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// stanzaSuffix marks a list in the deb822 form of sources.list(5).
const stanzaSuffix = ".sources"

// renamedOptions pairs the options of a line with the fields that are called otherwise.
var renamedOptions = [...][2]string{
	{"arch", "Architectures"}, {"arch+", "Architectures-Add"}, {"arch-", "Architectures-Remove"},
	{"lang", "Languages"}, {"lang+", "Languages-Add"}, {"lang-", "Languages-Remove"},
	{"target", "Targets"}, {"target+", "Targets-Add"}, {"target-", "Targets-Remove"},
}

// stanza is one paragraph of a .sources file.
type stanza struct {
	text    []string
	entries []string // the same, in the one-line form
	rest    []string // what that form cannot hold: comments, an inline key, X- fields
}

// readList returns a list of either form as lines of the one-line form.
func readList(path string) ([]string, error) {
	all, err := lines.Read(path)
	if strings.HasSuffix(path, stanzaSuffix) {
		all = entriesOf(parseStanzas(all))
	}
	return all, err
}

// editList changes a list of either form as if it had the one-line form.
func editList(path string, change func([]string) ([]string, error)) steps.Action {
	if !strings.HasSuffix(path, stanzaSuffix) {
		return lines.Edit(path, change)
	}
	return lines.Edit(path, func(old []string) ([]string, error) {
		stanzas := parseStanzas(old)
		entries, err := change(entriesOf(stanzas))
		return rewriteStanzas(stanzas, entries), err
	})
}

func entriesOf(stanzas []stanza) (entries []string) {
	for _, s := range stanzas {
		entries = append(entries, s.entries...)
	}
	return entries
}

func parseStanzas(all []string) (stanzas []stanza) {
	var text []string
	for _, line := range append(slices.Clip(all), "") {
		if strings.TrimSpace(line) != "" {
			text = append(text, line)
		} else if text != nil {
			stanzas, text = append(stanzas, parseStanza(text)), nil
		}
	}
	return stanzas
}

// splitFields gives the lines of each field, and apart from them the comments, which may stand inside a field.
func splitFields(text []string) (fields [][]string, comments []string) {
	for _, line := range text {
		switch last := len(fields) - 1; {
		case line[0] == '#':
			comments = append(comments, line)
		case last >= 0 && (line[0] == ' ' || line[0] == '\t'):
			fields[last] = append(fields[last], line)
		default:
			fields = append(fields, []string{line})
		}
	}
	return fields, comments
}

func parseStanza(text []string) stanza {
	fields, rest := splitFields(text)
	var entry aptSource
	lists := map[string][]string{}
	for _, field := range fields {
		name, content, _ := strings.Cut(strings.Join(field, " "), ":")
		words := strings.Fields(content)
		switch name = strings.ToLower(name); {
		case name == "types" || name == "uris" || name == "suites" || name == "components":
			lists[name] = words
		case name == "enabled":
			entry.disabled = slices.Contains([]string{"no", "false", "off", "0"}, strings.ToLower(strings.TrimSpace(content)))
		case strings.HasPrefix(name, "x-") || strings.Contains(content, "-----BEGIN") || strings.ContainsAny(content, "#]"):
			rest = append(rest, field...)
		default:
			entry.options = append(entry.options, renamed(name, 1, 0)+"="+strings.Join(words, ","))
		}
	}
	s := stanza{text: text, rest: rest}
	entry.comps = lists["components"]
	for _, entry.kind = range lists["types"] {
		for _, entry.uri = range lists["uris"] {
			for _, entry.dist = range lists["suites"] {
				s.entries = append(s.entries, entry.String())
			}
		}
	}
	return s
}

func renamed(name string, from, to int) string {
	for _, pair := range renamedOptions {
		if strings.EqualFold(pair[from], name) {
			return pair[to]
		}
	}
	return name
}

// rewriteStanzas makes the text that holds just these entries. A stanza whose entries all remain keeps its text.
func rewriteStanzas(stanzas []stanza, entries []string) (text []string) {
	add := func(paragraph []string) {
		if text != nil {
			text = append(text, "")
		}
		text = append(text, paragraph...)
	}
	kept, rests := map[string]bool{}, map[string][]string{}
	for _, s := range stanzas {
		whole := !slices.ContainsFunc(s.entries, func(entry string) bool { return !slices.Contains(entries, entry) })
		if whole {
			add(s.text)
		}
		for _, entry := range s.entries {
			source, _ := parseSource(entry)
			kept[entry] = kept[entry] || whole
			if archive := strings.TrimRight(source.uri, "/"); !whole {
				rests[archive] = s.rest
			}
		}
	}
	for _, entry := range entries {
		if source, ok := parseSource(entry); ok && !kept[entry] {
			add(source.stanza(rests[strings.TrimRight(source.uri, "/")]))
		}
	}
	return text
}

func (s aptSource) stanza(rest []string) []string {
	text := []string{"Types: " + s.kind, "URIs: " + s.uri, "Suites: " + s.dist}
	if len(s.comps) > 0 {
		text = append(text, "Components: "+strings.Join(s.comps, " "))
	}
	if s.disabled {
		text = append(text, "Enabled: no")
	}
	for _, option := range s.options {
		name, content, _ := strings.Cut(option, "=")
		text = append(text, fieldName(name)+": "+strings.ReplaceAll(content, ",", " "))
	}
	fields, comments := splitFields(rest)
	if own := "# " + s.comment; s.comment != "" && !slices.Contains(comments, own) {
		comments = append(comments, own)
	}
	for _, field := range fields {
		if name, _, _ := strings.Cut(field[0], ":"); s.option(strings.ToLower(name)) == "" {
			text = append(text, field...)
		}
	}
	return append(comments, text...)
}

// fieldName turns signed-by into Signed-By.
func fieldName(option string) string {
	words := strings.Split(renamed(option, 0, 1), "-")
	for i, word := range words {
		first := min(1, len(word))
		words[i] = strings.ToUpper(word[:first]) + word[first:]
	}
	return strings.Join(words, "-")
}
