package module

import (
	"slices"
	"strings"
	"unicode"

	"natron/internal/value"
)

// ParseWords reads the arguments of a command line: KEY=VALUE is a keyword, and values are typed by [ParseWord].
// Keywords listed in raw keep their text.
func ParseWords(words, raw []string) Args {
	args := Args{Named: value.NewDict()}
	for _, word := range words {
		switch name, text, ok := SplitKeyword(word); {
		case !ok:
			args.Positional = append(args.Positional, ParseWord(word))
		case slices.Contains(raw, name):
			args.Named.Put(name, text)
		default:
			args.Named.Put(name, ParseWord(text))
		}
	}
	return args
}

// ParseItems is [ParseWords] for a list whose items may have their types already.
func ParseItems(items []any) Args {
	args := Unpack(items)
	positional := args.Positional
	args.Positional, args.Named = nil, args.Named.Copy()
	for _, item := range positional {
		if word, isText := item.(string); isText {
			parsed := ParseWords([]string{word}, nil)
			args.Positional = append(args.Positional, parsed.Positional...)
			args.Named.Update(parsed.Named)
		} else {
			args.Positional = append(args.Positional, item)
		}
	}
	return args
}

// SplitKeyword splits KEY=VALUE. As in Salt, a word with a second = right after the first, or of several lines, is none.
func SplitKeyword(word string) (name, text string, ok bool) {
	name, text, ok = strings.Cut(word, "=")
	if !ok || name == "" || strings.HasPrefix(text, "=") || strings.Contains(strings.TrimSuffix(text, "\n"), "\n") {
		return "", "", false
	}
	for i, r := range name {
		if !unicode.IsLetter(r) && r != '_' && (i == 0 || !unicode.IsDigit(r) && r != '.' && r != '-') {
			return "", "", false
		}
	}
	return name, text, true
}

// ParseWord reads a word as a YAML scalar or flow collection. What only looks like YAML stays text.
func ParseWord(word string) any {
	trimmed := strings.TrimSpace(word)
	digitsWithBars := strings.Contains(word, "_") && strings.Trim(trimmed, "0123456789_") == ""
	if trimmed == "" || digitsWithBars || strings.ContainsAny(word, "\t\r\n") {
		return word
	}
	if word == "None" {
		return nil
	}
	parsed, err := value.ParseYAML("argument", word, false)
	if err != nil {
		return word
	}
	keep := true
	switch parsed.(type) {
	case *value.Dict:
		keep = strings.HasPrefix(word, "{")
	case *value.List:
		keep = strings.HasPrefix(word, "[")
	case string, nil:
		keep = !strings.Contains(word, "#") && !slices.Contains([]string{"|", "!", ">"}, word)
	}
	if !keep {
		return word
	}
	return parsed
}
