package value

// MergeInto merges from into dest, in place, and returns dest. Dicts on both sides are merged in turn; any other
// value of from replaces dest's and is then shared with from. With joinLists, two lists become dest's items
// followed by those of from that dest lacks.
func MergeInto(dest, from *Dict, joinLists bool) *Dict {
	mergeInto(dest, from, joinLists, 0)
	return dest
}

func mergeInto(dest, from *Dict, joinLists bool, depth int) {
	depth = descend(depth)
	for _, e := range from.Entries() {
		old, _ := dest.LookupKey(e.Key)
		switch old := old.(type) {
		case *Dict:
			if update, ok := e.Value.(*Dict); ok {
				mergeInto(old, update, joinLists, depth)
				continue
			}
		case *List:
			if update, ok := e.Value.(*List); ok && joinLists {
				dest.Put(e.Key, joined(old, update))
				continue
			}
		}
		dest.Put(e.Key, e.Value)
	}
}

func joined(first, second *List) *List {
	list := Clone(first)
	for _, item := range second.Items {
		if !Contains(first.Items, item) {
			list.Append(item)
		}
	}
	return list
}
