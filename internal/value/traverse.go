package value

import (
	"strconv"
	"strings"
)

// Traverse follows a path such as "a:b:0" through dicts and lists, as pillar.get does.
func Traverse(data any, path, delimiter string) (any, bool) {
	for step := range strings.SplitSeq(path, delimiter) {
		var found bool
		if data, found = child(data, step); !found {
			return nil, false
		}
	}
	return data, true
}

func child(data any, step string) (any, bool) {
	if d, ok := data.(*Dict); ok {
		if v, found := d.Lookup(step); found {
			return v, true
		}
		// A path is text, but the key that it names may be a number or a boolean.
		for _, e := range d.Entries() {
			if _, isText := e.Key.(string); !isText && strings.EqualFold(Str(e.Key), step) {
				return e.Value, true
			}
		}
		return nil, false
	}
	items, _ := Items(data)
	for _, item := range items {
		if d, ok := item.(*Dict); ok {
			if v, found := child(d, step); found {
				return v, true
			}
		}
	}
	i, err := strconv.Atoi(step)
	if i < 0 {
		i += len(items)
	}
	if err != nil || i < 0 || i >= len(items) {
		return nil, false
	}
	return items[i], true
}
