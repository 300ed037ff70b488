package compile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/value"
)

// draft is a declaration with its arguments in one dict, on its way to becoming chunks.
type draft struct {
	*block
	module    string
	functions []string
	args      *value.Dict
}

// drafts is the working copy of high data, which is left as it is.
type drafts struct {
	ids      []*block
	byID     map[string][]*draft
	byText   map[Ref][]*draft // by module and the text of an argument; made on first use
	bySLS    map[string][]*draft
	excluded exclusions
	faults   Errors
}

// Verify checks the declarations as they stand, before anything is extended.
func (h *High) Verify() error {
	ds := h.drafts()
	ds.verify()
	return ds.faults.orNil()
}

// Chunks applies extend, the reversed requisites, use, exclude and names, and sorts the states by their order.
// Requisites may still move a state forward when it runs.
func (h *High) Chunks() ([]Chunk, error) {
	ds := h.drafts()
	for _, b := range h.extends {
		ds.extend(b)
	}
	if ds.verify(); len(ds.faults) > 0 {
		return nil, ds.faults
	}
	for d := range ds.all {
		for _, name := range h.DisabledRequisites {
			d.args.Delete(name)
		}
	}
	if ds.reverse(); len(ds.faults) > 0 {
		return nil, ds.faults
	}
	return ds.chunks(), nil
}

// OwnChunks is the states as each declares itself, with no extend, exclude or reversed requisite.
// After an error it holds those that are sound.
func (h *High) OwnChunks() ([]Chunk, error) {
	ds := (&High{blocks: h.blocks}).drafts()
	ds.verify()
	return ds.chunks(), ds.faults.orNil()
}

func (ds *drafts) chunks() []Chunk {
	chunks := make([]Chunk, 0, len(ds.ids))
	for d := range ds.all {
		if len(d.functions) > 0 && !ds.excluded.ids[d.id] && !ds.excluded.hasSLS(d.sls) {
			chunks = d.appendChunks(chunks)
		}
	}
	return sorted(chunks)
}

func (h *High) drafts() *drafts {
	ds := &drafts{ids: h.blocks, byID: make(map[string][]*draft, len(h.blocks)), excluded: h.exclusions()}
	for _, b := range h.blocks {
		for _, d := range b.declarations {
			ds.byID[b.id] = append(ds.byID[b.id], newDraft(b, d))
		}
	}
	return ds
}

// all ranges over the drafts in the order written.
func (ds *drafts) all(yield func(*draft) bool) {
	for _, b := range ds.ids {
		for _, d := range ds.byID[b.id] {
			if !yield(d) {
				return
			}
		}
	}
}

func newDraft(b *block, from declaration) *draft {
	d := &draft{block: b, module: from.module, args: value.DictWithRoom(len(from.items))}
	for _, item := range from.items {
		switch item := item.(type) {
		case string:
			d.functions = append(d.functions, item)
		case *value.Dict:
			for key, v := range item.All() {
				d.set(key, v)
			}
		}
	}
	return d
}

// set copies a requisite's list, so that the draft may add to it.
func (d *draft) set(key string, v any) {
	if items, ok := value.Items(v); ok && accumulates(key) {
		v = value.NewList(slices.Clone(items)...)
	} else if earlier, has := value.Items(d.args.Get("names")); ok && has && key == "names" {
		v = value.NewList(slices.Concat(earlier, items)...)
	}
	d.args.Put(key, v)
}

// extendWith adds to a requisite, and replaces any other argument.
func (d *draft) extendWith(key string, v any) {
	if list, ok := d.args.Get(key).(*value.List); ok && accumulates(key) {
		list.Append(value.OneOrMany(v)...)
		return
	}
	if key == "name" || key == "names" {
		d.args.Delete("names")
	}
	d.set(key, v)
}

// IsRequisite reports whether an argument only links states.
func IsRequisite(key string) bool {
	key = strings.TrimSuffix(key, "_in")
	return accumulates(key) || key == "use" || key == "onfail_stop"
}

func accumulates(key string) bool {
	switch key {
	case "require", "require_any", "watch", "watch_any", "onchanges", "onchanges_any",
		"onfail", "onfail_any", "onfail_all", "prereq", "prerequired", "listen":
		return true
	}
	return false
}

func (ds *drafts) extend(b *block) {
	if len(b.declarations) == 0 || ds.excluded.hasSLS(b.sls) {
		return
	}
	targets := ds.byID[b.id]
	if targets == nil {
		if targets = ds.find(Ref{b.declarations[0].module, b.id}); len(targets) != 1 {
			ds.faults = append(ds.faults, b.fault([]string{"extend", b.id},
				"cannot extend '%s': %d states of this run have that ID or name; is an include missing?", b.id, len(targets)))
			return
		}
	}
	target := targets[0].block
	for _, declared := range b.declarations {
		more := newDraft(target, declared)
		d := ds.under(target.id, declared.module)
		if d == nil {
			ds.byID[target.id] = append(ds.byID[target.id], more)
			continue
		}
		if len(more.functions) > 0 {
			d.functions = more.functions[len(more.functions)-1:]
		}
		for key, v := range more.args.All() {
			d.extendWith(key, v)
		}
	}
}

func (ds *drafts) under(id, module string) *draft {
	for _, d := range ds.byID[id] {
		if d.module == module {
			return d
		}
	}
	return nil
}

// edge is a requisite between two states of one module.
type edge struct{ module, from, to string }

func (ds *drafts) verify() {
	edges := map[edge]bool{}
	for d := range ds.all {
		if key, err := d.verify(edges); err != nil {
			ds.faults = append(ds.faults, d.faultAt(key, err))
			d.functions = nil // so it makes no chunk
		}
	}
}

func (d *draft) faultAt(key string, err error) error {
	return d.fault([]string{d.id, d.module + "." + strings.Join(d.functions, ""), key}, "ID '%s': %w", d.id, err)
}

// verify returns the first fault, with the argument that has it.
func (d *draft) verify(edges map[edge]bool) (string, error) {
	switch {
	case len(d.functions) == 0 && (d.module == "require" || d.module == "watch"):
		return "", nil // Salt passes over a requisite that is indented too little.
	case len(d.functions) == 0:
		return "", fmt.Errorf("'%s' names no function", d.module)
	case len(d.functions) > 1 || strings.Contains(strings.TrimSpace(d.functions[0]), " "):
		return "", fmt.Errorf("'%s' must name one function, not %q; does an argument lack its colon?", d.module, d.functions)
	}
	if names, given := d.args.Lookup("names"); given {
		if err := verifyNames(names); err != nil {
			return "names", err
		}
	}
	for _, key := range [...]string{"require", "watch", "onchanges", "prereq"} {
		if requisite, given := d.args.Lookup(key); given {
			if err := d.verifyRequisite(key, requisite, edges); err != nil {
				return key, err
			}
		}
	}
	return "", nil
}

func verifyNames(names any) error {
	items, ok := value.Items(names)
	if !ok {
		return errors.New("names must be a list")
	}
	for _, item := range items {
		if _, _, ok := parseName(item); !ok {
			return errors.New("each of names must be a name, or a name with a list of arguments")
		}
	}
	return nil
}

func (d *draft) verifyRequisite(key string, requisite any, edges map[edge]bool) error {
	items, ok := value.Items(requisite)
	if !ok {
		return fmt.Errorf("%s must be a list", key)
	}
	for _, item := range items {
		pair, _ := item.(*value.Dict)
		if _, bare := item.(string); !bare && (pair.Len() == 0 || !value.Hashable(pair.Entries()[0].Value)) {
			return fmt.Errorf("each item of %s must be an ID, or one 'module: ID'", key)
		}
	}
	for _, ref := range Refs(requisite) {
		if err := ref.verify(key); err != nil {
			return err
		}
		if ref.Key == d.module && key != "prereq" {
			if edges[edge{d.module, d.id, ref.Name}] = true; edges[edge{d.module, ref.Name, d.id}] {
				return fmt.Errorf("recursive requisite: it and '%s' each wait for the other", ref.Name)
			}
		}
	}
	return nil
}

func (r Ref) verify(requisite string) error {
	if module, _, dotted := strings.Cut(r.Key, "."); dotted {
		return fmt.Errorf("%s takes a module, not a function: write '%s: %s'", requisite, module, r.Name)
	}
	return nil
}
