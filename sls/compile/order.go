package compile

import (
	"cmp"
	"slices"

	"natron/internal/value"
)

// parseName reads one item of names, with the arguments that only it has.
func parseName(item any) (name string, own []any, ok bool) {
	pair, isPair := item.(*value.Dict)
	if !isPair {
		return value.Str(item), nil, item != nil && value.Hashable(item)
	}
	if pair.Len() == 0 {
		return "", nil, false
	}
	own = value.OneOrMany(pair.Entries()[0].Value)
	return pair.Keys()[0], own, !slices.ContainsFunc(own, func(arg any) bool {
		_, isDict := arg.(*value.Dict)
		return !isDict
	})
}

func (d *draft) appendChunks(chunks []Chunk) []Chunk {
	names, _ := d.args.Delete("names")
	if !value.Truth(names) {
		return append(chunks, d.chunk(d.args, 0))
	}
	seen := map[string]bool{}
	for _, item := range value.OneOrMany(names) {
		name, own, _ := parseName(item)
		args := d.args.Copy().Set("name", name)
		for _, arg := range own {
			for key, v := range arg.(*value.Dict).All() {
				args.Put(key, v)
			}
		}
		if name = args.Text("name"); !seen[name] {
			seen[name] = true
			chunks = append(chunks, d.chunk(args, len(seen)))
		}
	}
	return chunks
}

// pendingOrder stands in a chunk's Order until all orders are known.
type pendingOrder struct {
	written any
	place   int // among names, from 1
}

// chunk takes over args.
func (d *draft) chunk(args *value.Dict, place int) Chunk {
	c := Chunk{
		Module: d.module, Function: d.functions[0], ID: d.id, Name: d.id,
		SLS: d.sls, Env: cmp.Or(args.Text("__env__"), d.env), IncludedFrom: d.includedFrom, Args: args, File: d.file,
	}
	if name, ok := args.Get("name").(string); ok {
		c.Name = name
	}
	if order, given := args.Lookup("order"); given {
		c.Order = pendingOrder{order, place}
	}
	// Low data has these keys for itself.
	for _, key := range [...]string{"order", "name", "state", "fun", "__id__", "__sls__", "__env__", "__sls_included_from__"} {
		if key != "fun" || c.State() != takesFun {
			args.Delete(key)
		}
	}
	return c
}

// sorted turns each order into Salt's number, and sorts by it.
func sorted(chunks []Chunk) []Chunk {
	unordered := 1
	for i := range chunks {
		pending, _ := chunks[i].Order.(pendingOrder)
		if n, ok := pending.written.(int); ok && n >= unordered {
			unordered = n + 100
		}
	}
	type key struct {
		order float64
		index int
	}
	keys := make([]key, len(chunks))
	for i := range chunks {
		pending, _ := chunks[i].Order.(pendingOrder)
		chunks[i].Order = pending.number(unordered)
		keys[i].order, _ = value.Float(chunks[i].Order)
		keys[i].index = i
	}
	slices.SortFunc(keys, func(x, y key) int {
		if x.order != y.order {
			return cmp.Compare(x.order, y.order)
		}
		a, b := &chunks[x.index], &chunks[y.index]
		return cmp.Or(cmp.Compare(a.Module+a.Name+a.Function, b.Module+b.Name+b.Function), x.index-y.index)
	})
	ordered := make([]Chunk, len(chunks))
	for i, k := range keys {
		ordered[i] = chunks[k.index]
	}
	return ordered
}

func (p pendingOrder) number(unordered int) any {
	last := float64(unordered + 1000000)
	order, isNumber := value.Float(p.written)
	switch {
	case p.written == "last":
		order = last
	case !isNumber && p.written != "first":
		order = float64(unordered)
	}
	if order += float64(p.place) / 10000; order < 0 {
		order += last
	}
	if _, isFloat := p.written.(float64); isFloat || p.place > 0 {
		return order
	}
	return int(order)
}
