package value

import "fmt"

// MergeBy merges a copy of from into dest, in place, by one of Salt's merging strategies:
//
//	smart, recurse   as [MergeInto]
//	none             the same, and lists are never joined
//	overwrite        a top-level key of from replaces dest's
//	list             a key on both sides gets a list of the two values, and from's other keys are dropped
func MergeBy(strategy string, dest, from *Dict, joinLists bool) error {
	switch from = Clone(from); strategy {
	case "smart", "recurse", "none":
		MergeInto(dest, from, joinLists && strategy != "none")
	case "overwrite":
		dest.Update(from)
	case "list":
		for i, e := range dest.Entries() {
			if other, ok := from.LookupKey(e.Key); ok {
				dest.entries[i].Value = NewList(e.Value, other)
			}
		}
	default:
		return fmt.Errorf("natron does not support the merging strategy '%s'", strategy)
	}
	return nil
}
