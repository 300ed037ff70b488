package value

import (
	"cmp"
	"fmt"
	"math/big"
	"reflect"
	"slices"
)

// Equal is Python's a == b.
func Equal(a, b any) bool { return equal(a, b, walk{visits: new(int)}) }

// walk bounds a comparison, which takes exponential time on lists that hold the same list twice, level after level.
type walk struct {
	depth  int
	visits *int
}

func (w walk) descend() walk {
	if *w.visits++; *w.visits > MaxText/16 {
		panic(ErrTooLarge)
	}
	return walk{descend(w.depth), w.visits}
}

func equal(a, b any, w walk) bool {
	switch a := a.(type) {
	case nil, string, Bytes:
		return a == b
	case float64:
		f, ok := Float(b)
		return ok && a == f
	case bool, int, *big.Int:
		order, ok := compareNumbers(a, b)
		return ok && order == 0
	case Tuple:
		b, ok := b.(Tuple)
		return ok && equalItems(a, b, w.descend())
	case *List:
		b, ok := b.(*List)
		return ok && (a == b || equalItems(a.Items, b.Items, w.descend()))
	case *Dict:
		b, ok := b.(*Dict)
		return ok && (a == b || equalDicts(a, b, w.descend()))
	}
	return reflect.TypeOf(a).Comparable() && a == b
}

func equalItems(a, b []any, w walk) bool {
	return slices.EqualFunc(a, b, func(x, y any) bool { return equal(x, y, w) })
}

func equalDicts(a, b *Dict, w walk) bool {
	return a.Len() == b.Len() && !slices.ContainsFunc(a.Entries(), func(e Entry) bool {
		other, ok := b.LookupKey(e.Key)
		return !ok || !equal(e.Value, other, w)
	})
}

// Contains reports whether an item is [Equal] to v.
func Contains(items []any, v any) bool {
	return slices.ContainsFunc(items, func(item any) bool { return Equal(item, v) })
}

// Compare orders two values as Python's < does, and fails where that raises a TypeError.
func Compare(a, b any) (int, error) { return compare(a, b, walk{visits: new(int)}) }

func compare(a, b any, w walk) (int, error) {
	if order, ok := compareNumbers(a, b); ok {
		return order, nil
	}
	if reflect.TypeOf(a) == reflect.TypeOf(b) {
		switch a := a.(type) {
		case string:
			return cmp.Compare(a, b.(string)), nil
		case Bytes:
			return cmp.Compare(a, b.(Bytes)), nil
		case Tuple:
			return compareItems(a, b.(Tuple), w.descend())
		case *List:
			return compareItems(a.Items, b.(*List).Items, w.descend())
		}
	}
	return 0, fmt.Errorf("'<' not supported between instances of '%s' and '%s'", TypeName(a), TypeName(b))
}

func compareItems(a, b []any, w walk) (int, error) {
	for i := range min(len(a), len(b)) {
		if !equal(a[i], b[i], w) {
			return compare(a[i], b[i], w)
		}
	}
	return cmp.Compare(len(a), len(b)), nil
}

func compareNumbers(a, b any) (int, bool) {
	switch a := a.(type) {
	case int:
		if b, ok := b.(int); ok {
			return cmp.Compare(a, b), true
		}
	case *big.Int:
		if b, ok := b.(*big.Int); ok {
			return a.Cmp(b), true
		}
	}
	x, isNumber := Float(a)
	y, isAlsoNumber := Float(b)
	return cmp.Compare(x, y), isNumber && isAlsoNumber
}

// Sorted returns the entries by key. Keys that Python cannot order go by their printed form.
func (d *Dict) Sorted() []Entry {
	entries := slices.Clone(d.Entries())
	slices.SortStableFunc(entries, func(a, b Entry) int {
		if order, err := Compare(a.Key, b.Key); err == nil {
			return order
		}
		return cmp.Compare(Str(a.Key), Str(b.Key))
	})
	return entries
}
