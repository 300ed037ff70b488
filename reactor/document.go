package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/sls/render"
)

// document is a rendered reactor file.
type document struct {
	file string
	*render.Traced
	functions *module.Registry
}

// faultAt places an error at the keys that lead to it. Finding a line takes a parse, so only faults do it.
func (d document) faultAt(err error, keys ...any) error {
	return &value.SourceError{File: d.file, Line: value.YAMLLine(d.Text, keys...), Err: err}
}

// actions ranges over the faults of the file's reactions, and then over the sound ones, by order and then as written.
func (d document) actions() iter.Seq2[*action, error] {
	return func(yield func(*action, error) bool) {
		ids, ok := d.Data.(*value.Dict)
		if !ok {
			yield(nil, d.faultAt(fmt.Errorf("a reactor file maps IDs to reactions, and this is a %s", value.TypeName(d.Data))))
			return
		}
		var sound []*action
		for i, entry := range ids.Entries() {
			actions, err := d.read(entry, i)
			if sound = append(sound, actions...); err != nil && !yield(nil, err) {
				return
			}
		}
		slices.SortStableFunc(sound, func(a, b *action) int { return cmp.Compare(a.order, b.order) })
		for _, a := range sound {
			if !yield(a, nil) {
				return
			}
		}
	}
}

// read returns the actions of one ID, or none of them.
func (d document) read(entry value.Entry, position int) ([]*action, error) {
	id := value.Str(entry.Key)
	if strings.HasPrefix(id, "__") {
		return nil, nil
	}
	calls, ok := entry.Value.(*value.Dict)
	if name, short := entry.Value.(string); short {
		calls = value.NewDict(name, nil)
	} else if !ok {
		return nil, d.faultAt(fmt.Errorf("'%s' must hold a reaction, such as local.state.apply", id), entry.Key)
	}
	var actions []*action
	for i, call := range calls.Entries() {
		a := &action{document: d, id: id, keys: []any{entry.Key, call.Key}, order: math.MaxInt32}
		if err := a.read(value.Str(call.Key), call.Value, []int{position, i}); err != nil {
			return nil, a.fault(err)
		}
		actions = append(actions, a)
	}
	return actions, nil
}

// items are the `- key: value` lines of a reaction, with the place of each value in the document.
type items struct {
	*value.Dict
	places map[string][]int
}

// readItems also returns the function, if that is written as an item.
func readItems(body any, place []int) (found items, fun string, err error) {
	list, ok := value.Items(body)
	if !ok && body != nil {
		return found, "", errors.New("its arguments must be a list, with a dash before each")
	}
	found = items{value.NewDict(), map[string][]int{}}
	for i, item := range list {
		pairs, ok := item.(*value.Dict)
		if name, isText := item.(string); isText && fun == "" {
			fun = name
		} else if !ok {
			return found, "", fmt.Errorf("item %d must be `key: value`", i+1)
		}
		for j, pair := range pairs.Entries() {
			key := value.Str(pair.Key)
			found.Put(key, pair.Value)
			found.places[key] = append(slices.Clip(place), i, j)
		}
	}
	return found, fun, nil
}

func (it items) take(key string) any {
	v, _ := it.Delete(key)
	return v
}

// words reads the positional arguments of a job as Salt's minion would: key=value is a keyword, whose value is YAML.
// But only what the file's author wrote is read so. Text from the event stays text.
func (d document) words(list any, place []int) (module.Args, error) {
	args := module.Args{Named: value.NewDict()}
	_, isList := value.Items(list)
	for i, item := range value.OneOrMany(list) {
		here := place
		if isList {
			here = append(slices.Clip(place), i)
		}
		if pairs, ok := item.(*value.Dict); ok && pairs.Has("__kwarg__") {
			return args, errors.New("keywords go under `kwarg`, not into `arg`")
		}
		if key, v, isKeyword := d.keyword(item, here); isKeyword {
			args.Named.Put(key, v)
		} else {
			args.Positional = append(args.Positional, item)
		}
	}
	return args, nil
}

func (d document) keyword(item any, place []int) (key string, v any, isKeyword bool) {
	word, _ := item.(string)
	if !strings.Contains(word, "=") {
		return "", nil, false
	}
	written, trusted := d.Written(place...)
	key, text, isKeyword := module.SplitKeyword(written)
	if !isKeyword || d.Reveal(key) != key || d.Reveal(written) != word {
		return "", nil, false
	}
	// Placeholders are plain words, so the shape is the author's alone.
	shape := module.ParseWord(text)
	if trusted {
		return key, shape, true
	}
	if _, isText := shape.(string); isText {
		if parsed, err := value.ParseYAML("", text, false); err != nil || parsed != shape {
			return key, d.Reveal(text), true
		}
	}
	v, err := d.Fill(text)
	if err != nil {
		return key, d.Reveal(text), true
	}
	return key, v, true
}
