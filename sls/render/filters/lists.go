package filters

import (
	"slices"
	"strings"

	"natron/internal/value"
	"natron/sls/render/py"
)

func listFilters() map[string]py.Func {
	return map[string]py.Func{
		"is_list":  py.Unary(isList),
		"is_iter":  py.Unary(isIterable),
		"sequence": py.Unary(sequence),
		"unique":   py.Unary(func(x any) any { return unique(py.Items(x)) }),
		"min":      py.Unary(func(x any) any { return slices.MinFunc(some(x), py.Order) }),
		"max":      py.Unary(func(x any) any { return slices.MaxFunc(some(x), py.Order) }),
		"avg":      py.Unary(average),
		"flatten": with(func(x any, p py.Bound) any {
			return value.NewList(flatten(nil, py.Data(x, py.Refuse), p.Int(0, -1), p.Bool(1))...)
		}, "levels?", "preserve_nulls?"),
		"union":      pair(func(a, b []any) []any { return slices.Concat(a, b) }),
		"intersect":  pair(func(a, b []any) []any { return among(a, b, true) }),
		"difference": pair(func(a, b []any) []any { return among(a, b, false) }),
		"symmetric_difference": pair(func(a, b []any) []any {
			return append(among(a, b, false), among(b, a, false)...)
		}),
		"compare_lists":    with(compareLists, "new"),
		"exactly_n_true":   with(func(x any, p py.Bound) bool { return countTrue(x) == p.Int(0, 1) }, "amount?"),
		"exactly_one_true": py.Unary(func(x any) bool { return countTrue(x) == 1 }),
		"substring_in_list": with(func(x any, p py.Bound) bool {
			return slices.ContainsFunc(py.Items(p.Get(0)), func(item any) bool { return py.Contains(item, x) })
		}, "list_to_search"),
		"sorted_ignorecase": py.Unary(func(x any) any {
			return value.NewList(py.Sorted(py.Items(x), func(item any) any { return strings.ToLower(py.AsText(item)) }, false)...)
		}),
		"random_sample":  with(func(x any, p py.Bound) any { return sample(x, p.Int(0, 0), p.Get(1)) }, "size", "seed?"),
		"random_shuffle": with(func(x any, p py.Bound) any { return sample(x, py.Len(x), p.Get(0)) }, "seed?"),

		"zip":                           zipper(false),
		"zip_longest":                   zipper(true),
		"compress":                      with(compress, "selectors"),
		"product":                       product,
		"permutations":                  chooser(func(before []int, i int) bool { return !slices.Contains(before, i) }),
		"combinations":                  chooser(func(before []int, i int) bool { return i > before[len(before)-1] }),
		"combinations_with_replacement": chooser(func(before []int, i int) bool { return i >= before[len(before)-1] }),
	}
}

func isList(x any) bool     { return py.TypeName(x) == "list" }
func isIterable(x any) bool { return py.TypeName(x) != "str" && py.Iterable(x) }
func countTrue(x any) int   { return len(py.Keep(py.Items(x), py.Truth)) }

func unique(items []any) *value.List { return value.NewList(py.Unique(items, py.Self)...) }

func sequence(x any) any {
	switch x.(type) {
	case *value.List, value.Tuple, *value.Dict:
		return x
	}
	return value.NewList(x)
}

func some(x any) []any {
	items := py.Items(x)
	if len(items) == 0 {
		py.Raise("the sequence is empty")
	}
	return items
}

func average(x any) float64 {
	if f, ok := py.Float(x); ok {
		return f
	}
	items, sum := some(x), 0.0
	for _, item := range items {
		sum += py.AsFloat(item)
	}
	return sum / float64(len(items))
}

func flatten(out []any, x any, levels int, keepNulls bool) []any {
	for _, item := range py.Items(x) {
		switch {
		case !keepNulls && (item == nil || item == "None" || item == "null"):
		case levels != 0 && isIterable(item):
			out = flatten(out, item, levels-1, keepNulls)
		default:
			py.CheckSize(len(out), 16)
			out = append(out, item)
		}
	}
	return out
}

func pair(combine func(a, b []any) []any) py.Func {
	return with(func(x any, p py.Bound) any { return unique(combine(py.Items(x), py.Items(p.Get(0)))) }, "lst2")
}

// among keeps the items that are in others, or those that are not.
func among(items, others []any, wanted bool) []any {
	var index value.Dict
	for _, other := range py.Keep(others, value.Hashable) {
		index.Put(other, nil)
	}
	return py.Keep(items, func(item any) bool {
		if value.Hashable(item) {
			return py.Contains(&index, item) == wanted
		}
		return py.Contains(value.Tuple(others), item) == wanted
	})
}

func compareLists(x any, p py.Bound) *value.Dict {
	before, after, changes := py.Items(x), py.Items(p.Get(0)), &value.Dict{}
	if added := among(after, before, false); len(added) > 0 {
		changes.Put("new", value.NewList(added...))
	}
	if removed := among(before, after, false); len(removed) > 0 {
		changes.Put("old", value.NewList(removed...))
	}
	return changes
}

func sequences(x any, a py.Args) [][]any { return py.Map(append([]any{x}, a.Positional...), py.Items) }

func zipper(longest bool) py.Func {
	return func(x any, a py.Args) any {
		all, rows := sequences(x, a), &py.Iterator{}
		lengths := py.Map(all, func(items []any) int { return len(items) })
		count, fill := slices.Min(lengths), py.Args{Named: a.Named}.Bind("fillvalue?").Get(0)
		if longest {
			count = slices.Max(lengths)
		}
		py.CheckSize(count, 16*len(all))
		for i := range count {
			rows.Items = append(rows.Items, value.Tuple(py.Map(all, func(items []any) any {
				if i < len(items) {
					return items[i]
				}
				return fill
			})))
		}
		return rows
	}
}

func compress(x any, p py.Bound) *py.Iterator {
	selectors, i := py.Items(p.Get(0)), 0
	return &py.Iterator{Items: py.Keep(py.Items(x), func(any) bool {
		i++
		return i <= len(selectors) && py.Truth(selectors[i-1])
	})}
}

func product(x any, a py.Args) any {
	return tuples(sequences(x, a), py.Args{Named: a.Named}.Bind("repeat?").Int(0, 1), func([]int, int) bool { return true })
}

func chooser(follows func(before []int, i int) bool) py.Func {
	return with(func(x any, p py.Bound) any {
		items := py.Items(x)
		return tuples([][]any{items}, p.Int(0, len(items)), follows)
	}, "r?")
}

// tuples takes one item of each pool, repeated, in every way in which each index may follow those before it.
func tuples(pools [][]any, repeat int, follows func(before []int, i int) bool) *py.Iterator {
	if repeat < 0 || repeat > value.MaxDepth || repeat*len(pools) > value.MaxDepth {
		py.Raise("the length of the tuples must be from 0 to %d", value.MaxDepth)
	}
	pools = slices.Repeat(pools, repeat)
	out, work := &py.Iterator{}, 0
	var extend func(chosen []int)
	extend = func(chosen []int) {
		if len(chosen) == len(pools) {
			tuple := make(value.Tuple, len(pools))
			for at, i := range chosen {
				tuple[at] = pools[at][i]
			}
			out.Items = append(out.Items, tuple)
			py.CheckSize(len(out.Items), 16*len(pools))
			return
		}
		for i := range pools[len(chosen)] {
			work++
			if py.CheckSize(work, 1); len(chosen) == 0 || follows(chosen, i) {
				extend(append(chosen, i))
			}
		}
	}
	extend(make([]int, 0, len(pools)))
	return out
}
