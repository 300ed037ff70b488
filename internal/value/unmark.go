package value

// Unmark clears [Dict.Ordered] on every dict in v, in place.
func Unmark(v any) { unmark(v, 0) }

func unmark(v any, depth int) {
	if d, ok := v.(*Dict); ok && d != nil {
		d.Ordered = false
		for _, e := range d.entries {
			unmark(e.Value, descend(depth))
		}
	}
	items, _ := Items(v)
	for _, item := range items {
		unmark(item, descend(depth))
	}
}
