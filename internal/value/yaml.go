package value

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// MaxYAMLNodes limits a document, with its aliases expanded.
const MaxYAMLNodes = 5_000_000

// TrimBOM drops the byte order mark that Windows editors put before a text.
func TrimBOM(text string) string { return strings.TrimPrefix(text, "\ufeff") }

// ParseYAML reads one document as Salt does: YAML 1.1, with dates as strings, 0644 as decimal, and a repeated key
// as an error. An empty document is None. ordered sets [Dict.Ordered]. It fails with a [*SourceError].
func ParseYAML(file, text string, ordered bool) (any, error) {
	return YAMLParser{Ordered: ordered}.Parse(file, text)
}

// YAMLParser is [ParseYAML] with more control.
type YAMLParser struct {
	Ordered bool
	// Resolve, if set, sees each scalar first. Where it reports true, its result is the scalar's value.
	Resolve func(YAMLScalar) (any, bool, error)
}

// YAMLScalar is a scalar before it has a type.
type YAMLScalar struct {
	Text  string
	Plain bool // neither quoted, a block nor tagged
	IsKey bool
	Under any // the key of the nearest mapping around it
}

// Parse reads one document.
func (p YAMLParser) Parse(file, text string) (any, error) {
	text = TrimBOM(text)
	if p.Resolve == nil {
		if v, ok := parseSimpleYAML(text, p.Ordered); ok {
			return v, nil
		}
	}
	root, line, err := readYAMLTree(text)
	if err != nil {
		return nil, &SourceError{File: file, Line: line, Text: text, Err: err}
	}
	if root == nil {
		return nil, nil
	}
	b := yamlBuilder{YAMLParser: p}
	v, err := b.build(root, nil)
	if err != nil {
		return nil, &SourceError{File: file, Line: b.line, Text: text, Err: err}
	}
	return v, nil
}

// YAMLLine gives the line of what a path of keys and indexes leads to, or of the deepest part of it that is there.
// It is 0 if there is none, or if the text is not YAML.
func YAMLLine(text string, path ...any) int { return YAMLLines(text)(path...) }

// YAMLLines is [YAMLLine] for many questions about one text, which it parses once.
func YAMLLines(text string) func(path ...any) int {
	root, _, _ := readYAMLTree(TrimBOM(text))
	return func(path ...any) int {
		node, line := root, 0
		for _, step := range path {
			var at *yaml.Node
			if at, node = yamlChild(node, step); at == nil {
				break
			}
			line = at.Line
		}
		return line
	}
}

// yamlChild returns where a step is written, and what it leads to.
func yamlChild(node *yaml.Node, step any) (at, child *yaml.Node) {
	if node == nil {
		return nil, nil
	}
	node = cmp.Or(node.Alias, node)
	if i, ok := step.(int); ok && node.Kind == yaml.SequenceNode && i >= 0 && i < len(node.Content) {
		return node.Content[i], node.Content[i]
	}
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if key := node.Content[i]; key.Value == Str(step) || Equal(PlainScalar(key.Value), step) {
			return key, node.Content[i+1]
		}
	}
	return nil, nil
}

type yamlBuilder struct {
	YAMLParser
	line    int // of the node being built
	depth   int
	nodes   int
	deepest int
	anchors map[*yaml.Node]anchored
}

// anchored is a finished node that aliases share, with what each of them counts against the limits.
type anchored struct {
	value         any
	nodes, height int
}

func (b *yamlBuilder) build(node *yaml.Node, under any) (any, error) {
	b.line = node.Line
	if node.Kind == yaml.AliasNode {
		return b.alias(node)
	}
	if node.Anchor == "" {
		return b.fresh(node, under)
	}
	nodes, deepest := b.nodes, b.deepest
	b.deepest = b.depth
	v, err := b.fresh(node, under)
	if b.anchors == nil {
		b.anchors = map[*yaml.Node]anchored{}
	}
	b.anchors[node] = anchored{v, b.nodes - nodes, b.deepest - b.depth}
	b.deepest = max(b.deepest, deepest)
	return v, err
}

func (b *yamlBuilder) alias(node *yaml.Node) (any, error) {
	target, finished := b.anchors[node.Alias]
	if !finished {
		return nil, fmt.Errorf("the alias *%s is inside what it names", node.Value)
	}
	return target.value, b.count(target.nodes, b.depth+target.height)
}

func (b *yamlBuilder) count(nodes, depth int) error {
	b.nodes += nodes
	b.deepest = max(b.deepest, depth)
	if b.nodes > MaxYAMLNodes {
		return errors.New("the document has more than 5 million nodes, with its aliases expanded")
	}
	if depth >= MaxDepth {
		return ErrTooDeep
	}
	return nil
}

func (b *yamlBuilder) fresh(node *yaml.Node, under any) (any, error) {
	if err := b.count(1, b.depth); err != nil {
		return nil, err
	}
	if node.Kind == yaml.ScalarNode {
		return b.scalar(node, false, under)
	}
	b.depth++
	defer func() { b.depth-- }()
	tag := ""
	if node.Style&yaml.TaggedStyle != 0 {
		tag = node.Tag
	}
	switch {
	case node.Kind == yaml.MappingNode && (tag == "" || tag == "!!map" || tag == "!!omap"):
		return b.mapping(node)
	case node.Kind == yaml.SequenceNode && (tag == "" || tag == "!!seq"):
		list := &List{Items: make([]any, len(node.Content))}
		for i, item := range node.Content {
			var err error
			if list.Items[i], err = b.build(item, under); err != nil {
				return nil, err
			}
		}
		return list, nil
	}
	return nil, fmt.Errorf("the tag %s is not supported here", tag)
}

func (b *yamlBuilder) scalar(node *yaml.Node, isKey bool, under any) (any, error) {
	if b.Resolve != nil {
		if v, ok, err := b.Resolve(YAMLScalar{node.Value, node.Style == 0, isKey, under}); ok || err != nil {
			return v, err
		}
	}
	switch {
	case node.Style&yaml.TaggedStyle != 0:
		return taggedScalar(node.Tag, node.Value)
	case node.Style != 0:
		return node.Value, nil
	case !isKey && (node.Value == "=" || node.Value == "<<"):
		return nil, fmt.Errorf("%s has a special meaning in YAML; put it in quotes", node.Value)
	}
	return PlainScalar(node.Value), nil
}

func (b *yamlBuilder) key(node *yaml.Node) (key any, err error) {
	if node.Kind == yaml.ScalarNode && node.Anchor == "" {
		b.line = node.Line
		key, err = b.scalar(node, true, nil)
	} else {
		key, err = b.build(node, nil)
	}
	if err == nil && !Hashable(key) {
		b.line = node.Line
		err = fmt.Errorf("a %s cannot be a key (is this an unrendered {{ ... }}?)", TypeName(key))
	}
	return key, err
}

func (b *yamlBuilder) mapping(node *yaml.Node) (any, error) {
	d := DictWithRoom(len(node.Content) / 2)
	d.Ordered = b.Ordered
	var merged []any
	for i := 0; i+1 < len(node.Content); i += 2 {
		keyNode := node.Content[i]
		key, err := b.key(keyNode)
		if err != nil {
			return nil, err
		}
		if d.find(key) >= 0 {
			return nil, conflict(key)
		}
		v, err := b.build(node.Content[i+1], key)
		if err != nil {
			return nil, err
		}
		if keyNode.Value != "<<" || keyNode.Style != 0 {
			d.Put(key, v)
		} else if list, ok := v.(*List); ok {
			for _, item := range slices.Backward(list.Items) {
				merged = append(merged, item)
			}
		} else {
			merged = append(merged, v)
		}
	}
	if merged == nil {
		return d, nil
	}
	b.line = node.Line
	return mergeUnder(d, merged)
}

// mergeUnder puts the keys of `<<` sources before a mapping's own, less those that it sets itself.
func mergeUnder(own *Dict, sources []any) (any, error) {
	d := &Dict{Ordered: own.Ordered}
	for _, source := range sources {
		from, ok := source.(*Dict)
		if !ok {
			return nil, fmt.Errorf("<< merges mappings, not a %s", TypeName(source))
		}
		for _, e := range from.Entries() {
			if d.find(e.Key) >= 0 {
				return nil, conflict(e.Key)
			}
			if own.find(e.Key) < 0 {
				d.Put(e.Key, e.Value)
			}
		}
	}
	return d.Update(own), nil
}

func conflict(key any) error { return fmt.Errorf("found conflicting ID '%s'", Str(key)) }
