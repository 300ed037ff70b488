package top

import (
	"cmp"
	"fmt"
	"slices"
)

// Strategy is a way to combine the top files of several environments.
type Strategy string

// The values of top_file_merging_strategy, and the one way that pillar has.
const (
	// Merge takes all of base's top file, and from another its own section, unless base has that.
	Merge Strategy = "merge"
	// Same takes from each top file its own section.
	Same Strategy = "same"
	// MergeAll takes everything, and joins the lists of a target that several files have.
	MergeAll Strategy = "merge_all"
	// Pillar takes everything, lets a later file replace a target, and sorts each section by its entries' order.
	Pillar Strategy = "pillar"
)

// envTop is the top file of one environment.
type envTop struct {
	env     string
	entries []Entry
}

// sections holds entries by environment, each in the order first seen.
type sections struct {
	envs    []string
	entries map[string][]Entry
	places  map[Ref]int
}

func merge(tops []envTop, o Options) ([]Entry, error) {
	s := sections{entries: map[string][]Entry{}, places: map[Ref]int{}}
	strategy := cmp.Or(o.Strategy, Merge)
	if strategy == Merge {
		s.take(entriesOf(tops, "base"), "", false)
	}
	for _, top := range tops {
		switch strategy {
		case Merge:
			if s.entries[top.env] == nil {
				s.take(top.entries, top.env, false)
			}
		case Same:
			if top.entries == nil {
				top.entries = entriesOf(tops, o.DefaultTop)
			}
			s.take(top.entries, top.env, false)
		case MergeAll, Pillar:
			s.take(top.entries, "", strategy == MergeAll)
		default:
			return nil, fmt.Errorf("top_file_merging_strategy must be merge, same or merge_all, not '%s'", strategy)
		}
	}
	var all []Entry
	for _, env := range s.envs {
		if strategy == Pillar {
			slices.SortStableFunc(s.entries[env], func(a, b Entry) int { return cmp.Compare(a.Order, b.Order) })
		}
		all = append(all, s.entries[env]...)
	}
	return all, nil
}

func entriesOf(tops []envTop, env string) []Entry {
	if i := slices.IndexFunc(tops, func(top envTop) bool { return top.env == env }); i >= 0 {
		return tops[i].entries
	}
	return nil
}

// take adds the entries of one section, or of all if only is empty. A target seen before keeps its place.
func (s *sections) take(entries []Entry, only string, join bool) {
	for _, entry := range entries {
		if only != "" && entry.Env != only {
			continue
		}
		section := s.entries[entry.Env]
		if section == nil {
			s.envs = append(s.envs, entry.Env)
		}
		key := Ref{entry.Env, entry.Target}
		i, seen := s.places[key]
		if !seen {
			s.places[key], s.entries[entry.Env] = len(section), append(section, entry)
			continue
		}
		if join {
			entry.SLS = slices.Concat(section[i].SLS, entry.SLS)
			if !entry.kindGiven {
				entry.Kind, entry.kindGiven = section[i].Kind, section[i].kindGiven
			}
		}
		section[i] = entry
	}
}
