package rules

import (
	"slices"
	"strings"

	"natron/internal/pattern"
)

// Set is rules in their order. It does not change, and the zero Set has none.
type Set struct {
	Rules []*Rule

	// A tag can only match a glob if it has each of the glob's plain segments, so each glob is filed under its
	// rarest one, and a tag is tried on a few of them.
	bySegment map[string][]watch
	unfiled   []watch
}

// watch is one glob that a rule has.
type watch struct {
	glob     string
	rule     int
	follower bool
}

func newSet(rules []*Rule) *Set {
	var watches []watch
	for i, rule := range rules {
		// An event that is both ends the old wait before it begins a new one.
		if follower := rule.follower(); follower != nil {
			watches = append(watches, watch{follower.Tag, i, true})
		}
		watches = append(watches, watch{rule.Tag, i, false})
	}
	uses := map[string]int{}
	for _, w := range watches {
		for _, segment := range plainSegments(w.glob) {
			uses[segment]++
		}
	}
	s := &Set{Rules: rules, bySegment: map[string][]watch{}}
	for _, w := range watches {
		if segments := plainSegments(w.glob); len(segments) == 0 {
			s.unfiled = append(s.unfiled, w)
		} else {
			rarest := slices.MinFunc(segments, func(a, b string) int { return uses[a] - uses[b] })
			s.bySegment[rarest] = append(s.bySegment[rarest], w)
		}
	}
	return s
}

func plainSegments(glob string) []string {
	if before, _, hasSet := strings.Cut(glob, "["); hasSet { // which may hold a slash
		glob = before + "*"
	}
	return slices.DeleteFunc(strings.Split(glob, "/"), pattern.IsGlob)
}

// match appends the watches that a tag sets off, in order.
func (s *Set) match(tag string, found []watch) []watch {
	try := func(watches []watch) {
		for _, w := range watches {
			if pattern.Glob(w.glob, tag) && !slices.Contains(found, w) { // a tag may repeat a segment
				found = append(found, w)
			}
		}
	}
	try(s.unfiled)
	for segment := range strings.SplitSeq(tag, "/") {
		try(s.bySegment[segment])
	}
	slices.SortStableFunc(found, func(a, b watch) int { return a.rank() - b.rank() })
	return found
}

func (w watch) rank() int {
	if w.follower {
		return 2 * w.rule
	}
	return 2*w.rule + 1
}

// Wants reports whether any rule has a use for events with a tag.
func (s *Set) Wants(tag string) bool {
	var room [8]watch
	return len(s.match(tag, room[:0])) > 0
}

// Named returns the rules with a name, which are several only if it is their tag.
func (s *Set) Named(name string) []*Rule {
	return slices.DeleteFunc(slices.Clone(s.Rules), func(r *Rule) bool { return r.Name != name })
}
