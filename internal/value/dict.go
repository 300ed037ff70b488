package value

import (
	"iter"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
)

// Most dicts are small, and a scan of a few keys beats a map.
const indexFrom = 12

// Entry is one key of a dict with its value.
type Entry struct{ Key, Value any }

// Dict is a mapping that keeps insertion order. Keys are scalars or tuples, and 1, 1.0 and True are one key.
// The zero Dict is empty, and a nil *Dict reads as empty.
type Dict struct {
	// Ordered marks what Python would hold as an OrderedDict. The YAML dumper sorts the keys of any other dict.
	Ordered bool

	entries []Entry
	byText  map[string]int
	byOther map[any]int
}

// NewDict makes a dict from alternating keys and values. The values are converted with [From].
func NewDict(pairs ...any) *Dict {
	d := DictWithRoom(len(pairs) / 2)
	for i := 0; i < len(pairs); i += 2 {
		d.Put(pairs[i], From(pairs[i+1]))
	}
	return d
}

// DictWithRoom makes an empty dict that takes n keys without growing.
func DictWithRoom(n int) *Dict { return &Dict{entries: make([]Entry, 0, n)} }

// Hashable reports whether v can be a key.
func Hashable(v any) bool {
	switch v := v.(type) {
	case nil, bool, int, *big.Int, float64, string, Bytes:
		return true
	case Tuple:
		return !slices.ContainsFunc(v, func(item any) bool { return !Hashable(item) })
	}
	return false
}

// Len is the number of keys.
func (d *Dict) Len() int { return len(d.Entries()) }

// Entries returns the dict's own entries in order. Callers may change a Value in place, but not a Key.
func (d *Dict) Entries() []Entry {
	if d == nil {
		return nil
	}
	return d.entries
}

// All ranges over the entries, with each key printed by [Str].
func (d *Dict) All() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for _, e := range d.Entries() {
			if !yield(Str(e.Key), e.Value) {
				return
			}
		}
	}
}

// Keys returns the keys in order, printed by [Str].
func (d *Dict) Keys() []string {
	keys := make([]string, d.Len())
	for i, e := range d.Entries() {
		keys[i] = Str(e.Key)
	}
	return keys
}

// Get returns the value under a string key, or None.
func (d *Dict) Get(key string) any {
	v, _ := d.Lookup(key)
	return v
}

// Lookup returns the value under a string key, and whether the key is there.
func (d *Dict) Lookup(key string) (any, bool) { return d.at(d.findText(key)) }

// LookupKey is [Dict.Lookup] for a key of any type.
func (d *Dict) LookupKey(key any) (any, bool) { return d.at(d.find(key)) }

// Has reports whether the string key is there.
func (d *Dict) Has(key string) bool { return d.findText(key) >= 0 }

// Text returns the value under key printed by [Str], or "" if it is missing or None.
func (d *Dict) Text(key string) string {
	if v := d.Get(key); v != nil {
		return Str(v)
	}
	return ""
}

// Int returns the value under key if it is an int, or else 0.
func (d *Dict) Int(key string) int {
	n, _ := d.Get(key).(int)
	return n
}

// Dict returns the value under key if it is a dict, or else nil, which reads as empty.
func (d *Dict) Dict(key string) *Dict {
	child, _ := d.Get(key).(*Dict)
	return child
}

// Set stores a Go value, converted with [From], and returns d so that calls can be chained.
func (d *Dict) Set(key string, v any) *Dict {
	d.Put(key, From(v))
	return d
}

// Put stores v as it is under a [Hashable] key. A key that is there already keeps its place.
func (d *Dict) Put(key, v any) {
	if i := d.find(key); i >= 0 {
		d.entries[i].Value = v
		return
	}
	d.entries = append(d.entries, Entry{key, v})
	switch {
	case d.byText != nil:
		d.indexFrom(len(d.entries) - 1)
	case len(d.entries) > indexFrom:
		d.byText = make(map[string]int, cap(d.entries))
		d.indexFrom(0)
	}
}

// Delete removes a key and returns its value, and whether it was there.
func (d *Dict) Delete(key any) (any, bool) {
	i := d.find(key)
	if i < 0 {
		return nil, false
	}
	removed := d.entries[i].Value
	d.entries = slices.Delete(d.entries, i, i+1)
	if d.byText != nil {
		if text, ok := key.(string); ok {
			delete(d.byText, text)
		} else {
			delete(d.byOther, canonical(key))
		}
		d.indexFrom(i)
	}
	return removed, true
}

// Clear removes every key.
func (d *Dict) Clear() { *d = Dict{Ordered: d.Ordered} }

// Update stores every entry of other in d, and returns d.
func (d *Dict) Update(other *Dict) *Dict {
	for _, e := range other.Entries() {
		d.Put(e.Key, e.Value)
	}
	return d
}

// Copy returns a dict with the same keys and values. The values are shared; see [Clone].
func (d *Dict) Copy() *Dict {
	if d == nil {
		return &Dict{}
	}
	return &Dict{d.Ordered, slices.Clone(d.entries), maps.Clone(d.byText), maps.Clone(d.byOther)}
}

// Pick returns a dict of those of the keys that d has.
func (d *Dict) Pick(keys ...string) *Dict {
	picked := DictWithRoom(len(keys))
	for _, key := range keys {
		if v, ok := d.Lookup(key); ok {
			picked.Put(key, v)
		}
	}
	return picked
}

func (d *Dict) at(i int) (any, bool) {
	if i < 0 {
		return nil, false
	}
	return d.entries[i].Value, true
}

func (d *Dict) findText(key string) int {
	if d == nil {
		return -1
	}
	if d.byText != nil {
		return position(d.byText, key)
	}
	for i := range d.entries {
		if text, ok := d.entries[i].Key.(string); ok && text == key {
			return i
		}
	}
	return -1
}

func (d *Dict) find(key any) int {
	if text, ok := key.(string); ok {
		return d.findText(text)
	}
	if d == nil || !Hashable(key) {
		return -1
	}
	if d.byText != nil {
		return position(d.byOther, canonical(key))
	}
	return slices.IndexFunc(d.entries, func(e Entry) bool { return Equal(e.Key, key) })
}

func position[K comparable](index map[K]int, key K) int {
	if i, ok := index[key]; ok {
		return i
	}
	return -1
}

func (d *Dict) indexFrom(first int) {
	for i := first; i < len(d.entries); i++ {
		if text, ok := d.entries[i].Key.(string); ok {
			d.byText[text] = i
			continue
		}
		if d.byOther == nil {
			d.byOther = map[any]int{}
		}
		d.byOther[canonical(d.entries[i].Key)] = i
	}
}

// printedKey stands in for a key that Go cannot compare.
type printedKey string

// canonical maps keys that Python finds equal to one comparable Go value.
func canonical(key any) any {
	switch key := key.(type) {
	case bool, float64:
		if f, _ := Float(key); f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
			return int(f)
		}
	case *big.Int:
		return printedKey(key.String())
	case Tuple:
		parts := make([]string, len(key))
		for i, item := range key {
			parts[i] = Repr(canonical(item))
		}
		return printedKey("(" + strings.Join(parts, ",") + ")")
	}
	return key
}
