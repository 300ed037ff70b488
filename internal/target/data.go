package target

import (
	"fmt"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/internal/value"
)

// Limits on one grain or pillar test. Each "*" key multiplies the places to look in.
const (
	maxPathParts = 100
	maxAnyKeys   = 8
)

// dataPath is a test such as "site:dc:ams". Keys and values may both hold the delimiter, so every place to split
// it is tried, the longest key first.
type dataPath []split

type split struct {
	key, delimiter string
	wanted         *wanted
}

// wanted is the part of a test after its key.
type wanted struct {
	scalar func(any) bool
	// What follows applies to a dict.
	anyKey bool    // the text began with "*:"
	key    string  // the text after that
	rest   *wanted // the same, compiled
	below  dataPath
}

func (p dataPath) in(data *value.Dict) bool {
	for _, s := range p {
		var found any = data
		if s.key != "*" {
			var ok bool
			if found, ok = value.Traverse(data, s.key, s.delimiter); !ok {
				continue
			}
		}
		if d, ok := found.(*value.Dict); ok {
			if d.Len() > 0 && s.wanted.inDict(d) {
				return true
			}
		} else if s.wanted.inItems(found, true) {
			return true
		}
	}
	return false
}

func (w *wanted) inItems(v any, intoDicts bool) bool {
	items, isList := value.Items(v)
	if !isList {
		return w.scalar(v)
	}
	return slices.ContainsFunc(items, func(item any) bool {
		d, isDict := item.(*value.Dict)
		return intoDicts && isDict && w.inDict(d) || w.scalar(item)
	})
}

func (w *wanted) inDict(d *value.Dict) bool {
	if w.key == "*" || d.Has(w.key) || w.below.in(d) {
		return true
	}
	return w.anyKey && slices.ContainsFunc(d.Entries(), func(e value.Entry) bool {
		if child, ok := e.Value.(*value.Dict); ok {
			return w.rest.inDict(child)
		}
		return w.rest.inItems(e.Value, false)
	})
}

// pathCompiler shares the compiled form of each tail of one test.
type pathCompiler struct {
	*compiler
	kind  string
	tails map[string]*wanted
	valid bool  // some tail is a well-formed pattern
	err   error // why one is not
}

func (c *compiler) dataPath(text, kind, delimiter string) (dataPath, error) {
	switch {
	case !strings.Contains(text, delimiter):
		return nil, fmt.Errorf("'%s' is not of the form key%svalue", text, delimiter)
	case strings.Count(text, delimiter) > maxPathParts || strings.Count(text, ":") > maxPathParts:
		return nil, fmt.Errorf("it has more than %d keys", maxPathParts)
	case strings.Count(text, "*:") > maxAnyKeys:
		return nil, fmt.Errorf("it has more than %d '*' keys", maxAnyKeys)
	}
	p := pathCompiler{compiler: c, kind: kind, tails: map[string]*wanted{}}
	path := p.path(text, delimiter)
	if !p.valid {
		return nil, p.err
	}
	return path, nil
}

func (p *pathCompiler) path(text, delimiter string) dataPath {
	var path dataPath
	for end := strings.LastIndex(text, delimiter); end >= 0; end = strings.LastIndex(text[:end], delimiter) {
		key, tail := text[:end], text[end+len(delimiter):]
		if key == "*" {
			tail = text
		}
		path = append(path, split{key, delimiter, p.wanted(tail)})
	}
	return path
}

func (p *pathCompiler) wanted(text string) *wanted {
	if w := p.tails[text]; w != nil {
		return w
	}
	w := &wanted{scalar: p.scalar(text)}
	p.tails[text] = w
	w.key, w.anyKey = strings.CutPrefix(text, "*:")
	p.valid = p.valid || w.key == "*" // any dict will do
	w.rest = p.wanted(w.key)
	w.below = p.path(w.key, ":") // Salt forgets a custom delimiter here
	return w
}

// scalar compiles the test of one value. Salt puts both sides in lower case, even a regular expression.
func (p *pathCompiler) scalar(text string) func(any) bool {
	text = strings.ToLower(text)
	matches := func(have string) bool { return pattern.Glob(text, have) }
	var compares func(any) bool
	switch {
	case strings.HasSuffix(p.kind, "_exact"):
		matches = func(have string) bool { return have == text }
	case strings.HasSuffix(p.kind, "_pcre"):
		var err error
		if matches, err = startsLike(text); err != nil {
			p.err = err
			return func(any) bool { return false }
		}
	case !p.Literal:
		if compares = comparison(text); compares != nil {
			p.used(Comparison)
		}
	}
	p.valid = true
	return func(v any) bool { return compares != nil && compares(v) || matches(strings.ToLower(value.Str(v))) }
}
