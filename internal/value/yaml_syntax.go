package value

import (
	"errors"
	"fmt"
	"io"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Private-use runes that stand in, on a second try, for text that libyaml accepts and yaml.v3 does not.
const (
	hiddenQuestion = "\uf8f0"
	hiddenSlash    = "\uf8f1"
)

// readYAMLTree returns the root of the only document, or nil if there is none. After an error, line is its place.
func readYAMLTree(text string) (root *yaml.Node, line int, err error) {
	if root, _, err = decodeYAML(text); err == nil {
		return root, 0, nil
	}
	eased := easeYAML(text)
	root, line, err = decodeYAML(eased)
	if err == nil {
		unhide(root)
	} else if !errors.Is(err, errSecondDocument) {
		line = firstFailingLine(eased, line, err)
		err = withHint(err, text, line)
	}
	return root, line, err
}

// withHint names what cannot be seen in an editor, if the failing line or the one before it has such a thing.
func withHint(err error, text string, line int) error {
	number := 0
	for content := range strings.Lines(text) {
		switch number++; {
		case number != line && number != line-1:
		case strings.HasPrefix(strings.TrimLeft(content, " "), "\t"):
			return fmt.Errorf("%w (line %d is indented with a tab, and YAML needs spaces)", err, number)
		case strings.Contains(content, "\u00a0"):
			return fmt.Errorf("%w (line %d has a no-break space, which YAML does not take for a space)", err, number)
		}
	}
	return err
}

var errSecondDocument = errors.New("a second document begins here, and a file may hold only one")

func decodeYAML(text string) (root *yaml.Node, line int, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var first, second yaml.Node
	if err = decoder.Decode(&first); err == nil {
		root = first.Content[0]
		if err = decoder.Decode(&second); err == nil {
			return nil, second.Line, errSecondDocument
		}
	}
	if errors.Is(err, io.EOF) {
		return root, 0, nil
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if place, rest, ok := strings.Cut(message, ": "); ok && strings.HasPrefix(place, "line ") {
		line, _ = strconv.Atoi(place[len("line "):])
		message = rest
	}
	return nil, line, errors.New(message)
}

// firstFailingLine finds the shortest run of lines that fails in the same way, since yaml.v3 often names the line
// where the enclosing block began.
func firstFailingLine(text string, reported int, cause error) int {
	var ends []int
	end := 0
	for line := range strings.Lines(text) {
		end += len(line)
		ends = append(ends, end)
	}
	from := max(min(reported, len(ends))-1, 0)
	return min(len(ends), 1+from+sort.Search(len(ends)-from, func(i int) bool {
		_, _, err := decodeYAML(text[:ends[from+i]])
		return err != nil && err.Error() == cause.Error()
	}))
}

func easeYAML(text string) string {
	if strings.Contains(text, hiddenQuestion) || strings.Contains(text, hiddenSlash) {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case strings.HasPrefix(rest, `\\`):
			out.WriteString(`\\`)
			i++
		case strings.HasPrefix(rest, `\/`):
			out.WriteString(hiddenSlash)
			i++
		case rest[0] == '?' && i > 0 && !strings.Contains(" \t\r\n[]{},", text[i-1:i]):
			out.WriteString(hiddenQuestion)
		case strings.HasPrefix(rest, "%YAML 1.2") && (i == 0 || text[i-1] == '\n'):
			out.WriteString("%YAML 1.1")
			i += len("%YAML 1.2") - 1
		default:
			out.WriteByte(rest[0])
		}
	}
	return out.String()
}

func unhide(node *yaml.Node) {
	if node == nil {
		return
	}
	slash := `\/`
	if node.Style&yaml.DoubleQuotedStyle != 0 {
		slash = "/"
	}
	node.Value = strings.ReplaceAll(strings.ReplaceAll(node.Value, hiddenQuestion, "?"), hiddenSlash, slash)
	for _, child := range node.Content {
		unhide(child)
	}
}
