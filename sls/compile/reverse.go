package compile

import (
	"fmt"
	"slices"
	"strings"

	"natron/internal/value"
)

// addition is an argument that one state gives to another. All are worked out before any is made, so that use
// does not chain.
type addition struct {
	to    *draft
	key   string
	value any
}

// reverse turns each requisite_in into the plain requisite on its targets, and applies use.
func (ds *drafts) reverse() {
	ds.byText = nil // extend may have changed names
	var additions []addition
	for d := range ds.all {
		for key, v := range d.args.All() {
			if !reverses(key) {
				continue
			}
			for _, ref := range Refs(v) {
				targets, err := ds.targets(key, ref)
				if err != nil {
					ds.faults = append(ds.faults, d.faultAt(key, err))
				}
				for _, target := range targets {
					additions = ds.appendAdditions(additions, key, d, target)
				}
			}
		}
	}
	for _, a := range additions {
		a.to.extendWith(a.key, a.value)
	}
}

func reverses(key string) bool {
	switch key {
	case "require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in", "prereq", "use", "use_in":
		return true
	}
	return false
}

// targets fails only where Salt does: it passes over a bare name or an SLS that matches nothing.
func (ds *drafts) targets(key string, ref Ref) ([]*draft, error) {
	targets := ds.find(ref)
	if len(targets) > 0 || ref.Key == "id" || ref.Key == "sls" {
		return targets, nil
	}
	if err := ref.verify(key); err != nil || key == "prereq" || strings.HasPrefix(key, "use") {
		return nil, err
	}
	return nil, fmt.Errorf("%s names '%s', which is not a state of this run; is an include missing?", key, ref)
}

func (ds *drafts) appendAdditions(additions []addition, key string, d, target *draft) []addition {
	switch key {
	case "use":
		return appendUsed(additions, d, target)
	case "use_in":
		return appendUsed(additions, target, d)
	case "prereq":
		return append(additions, addition{target, "prerequired", d.asRequisite()})
	}
	if ds.excluded.hasSLS(d.sls) {
		return additions
	}
	if key == "prereq_in" {
		additions = append(additions, addition{d, "prerequired", target.asRequisite()})
	}
	return append(additions, addition{target, strings.TrimSuffix(key, "_in"), d.asRequisite()})
}

func (d *draft) asRequisite() *value.List { return value.NewList(value.NewDict(d.module, d.id)) }

func appendUsed(additions []addition, user, model *draft) []addition {
	kept := []string{"name", "names", "require", "watch", "onchanges", "onfail", "onfail_stop"}
	for key, v := range model.args.All() {
		if !user.args.Has(key) && !reverses(key) && !slices.Contains(kept, key) {
			additions = append(additions, addition{user, key, value.Clone(v)})
		}
	}
	return additions
}

// find looks for states by SLS, by ID, by name, and last, as Salt does, by the text of any argument.
func (ds *drafts) find(ref Ref) []*draft {
	if d := ds.under(ref.Name, ref.Key); d != nil {
		return []*draft{d}
	}
	if declared := ds.byID[ref.Name]; ref.Key == "id" && declared != nil {
		return declared[:1]
	}
	if ds.byText == nil {
		ds.index()
	}
	if ref.Key == "sls" {
		return ds.bySLS[ref.Name]
	}
	if named := ds.byText[ref]; named != nil {
		return named
	}
	if loose := ds.byText[Ref{ref.Key + anyArgument, ref.Name}]; len(loose) == 1 {
		return loose
	}
	return nil
}

// anyArgument follows the module in the keys of byText that stand for arguments other than the name.
const anyArgument = ".*"

func (ds *drafts) index() {
	ds.byText, ds.bySLS = map[Ref][]*draft{}, map[string][]*draft{}
	add := func(key, text string, d *draft) { ds.byText[Ref{key, text}] = append(ds.byText[Ref{key, text}], d) }
	for d := range ds.all {
		ds.bySLS[d.sls] = append(ds.bySLS[d.sls], d)
		loose := d.module + anyArgument
		for key, v := range d.args.All() {
			switch text, isText := v.(string); {
			case isText && key == "name":
				add(d.module, text, d)
				add("id", text, d)
			case isText:
				add(loose, text, d)
			}
		}
	}
}
