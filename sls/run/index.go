package run

import (
	"maps"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/sls/compile"
)

// Index finds the states that a requisite names, without looking at the others.
type Index struct {
	chunks     []compile.Chunk
	byText     table // by ID and by name
	bySLS      table
	byIncluder map[string][]int
}

// table holds positions by text, and searches its texts by glob.
type table struct {
	places map[string][]int
	sorted []string // made for the first glob
}

// NewIndex does no work until the first search.
func NewIndex(chunks []compile.Chunk) *Index { return &Index{chunks: chunks} }

func (x *Index) build() {
	x.byText.places, x.bySLS.places, x.byIncluder = make(map[string][]int, len(x.chunks)), map[string][]int{}, map[string][]int{}
	for i := range x.chunks {
		c := &x.chunks[i]
		x.byText.add(c.ID, i)
		if c.Name != c.ID {
			x.byText.add(c.Name, i)
		}
		x.bySLS.add(c.SLS, i)
		for _, includer := range c.IncludedFrom {
			x.byIncluder[includer] = append(x.byIncluder[includer], i)
		}
	}
}

func (t *table) add(text string, place int) { t.places[text] = append(t.places[text], place) }

// Find returns the positions of the states that ref names, in order.
func (x *Index) Find(ref compile.Ref) []int {
	if x.byIncluder == nil {
		x.build()
	}
	var found []int
	if ref.Key == "sls" {
		found = append(x.bySLS.find(ref.Name), x.byIncluder[ref.Name]...)
	} else {
		module, _, _ := strings.Cut(ref.Key, ".")
		found = slices.DeleteFunc(x.byText.find(ref.Name), func(i int) bool { return module != "id" && x.chunks[i].Module != module })
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// find also takes a glob for plain text, since commands and paths hold brackets.
func (t *table) find(glob string) []int {
	found := slices.Clone(t.places[glob])
	wildcard := strings.IndexAny(glob, pattern.Wildcards)
	if wildcard < 0 {
		return found
	}
	if t.sorted == nil {
		t.sorted = slices.Sorted(maps.Keys(t.places))
	}
	first, _ := slices.BinarySearch(t.sorted, glob[:wildcard])
	for _, text := range t.sorted[first:] {
		if !strings.HasPrefix(text, glob[:wildcard]) {
			break
		}
		if pattern.Glob(glob, text) {
			found = append(found, t.places[text]...)
		}
	}
	return found
}
