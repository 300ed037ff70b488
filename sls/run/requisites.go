package run

import (
	"context"
	"slices"
	"strings"

	"natron/sls/compile"
)

// family is what a requisite asks of its targets.
type family int8

const (
	require family = iota
	watch
	prereq
	onfail
	onchanges
)

// kind is one requisite.
type kind struct {
	key    string
	family family
	any    bool // one target that meets it makes up for the others
}

// kinds lists the requisites in the order in which Salt runs their targets.
func kinds() [10]kind {
	return [...]kind{
		{"require", require, false}, {"require_any", require, true},
		{"watch", watch, false}, {"watch_any", watch, true},
		{"prereq", prereq, false},
		{"onfail", onfail, true}, {"onfail_any", onfail, true}, {"onfail_all", onfail, false},
		{"onchanges", onchanges, false}, {"onchanges_any", onchanges, true},
	}
}

// group is the states that one item of a requisite names. All who write the same item share it, so a thousand
// states that require an SLS of a thousand cost two thousand steps.
type group struct {
	members []*node
	begun   int    // so many of the first members have had their turn
	tally   *tally // once all have ended
}

// tally sums up some outcomes.
type tally struct {
	failed                                   []string // as "sls.id"
	changed                                  []string // as "module: id"; failed states too
	succeeded, pending, ranWell, changedWell bool
}

func (t *tally) count(n *node, o *outcome) {
	if o.changes.Len() > 0 && len(t.changed) < mostNamed {
		t.changed = append(t.changed, n.Module+": "+n.ID)
	}
	if o.result == failed {
		t.failed = joined(t.failed, []string{strings.TrimPrefix(n.SLS+"."+n.ID, ".")})
		return
	}
	t.succeeded = t.succeeded || o.result == succeeded
	t.pending = t.pending || o.result == pending
	t.ranWell = t.ranWell || !o.notRun
	t.changedWell = t.changedWell || o.changes.Len() > 0
}

func (t *tally) add(other *tally) {
	t.failed, t.changed = joined(t.failed, other.failed), joined(t.changed, other.changed)
	t.succeeded, t.pending = t.succeeded || other.succeeded, t.pending || other.pending
	t.ranWell, t.changedWell = t.ranWell || other.ranWell, t.changedWell || other.changedWell
}

// mostNamed is how many failed or changed states a tally names, or a run's cost could grow with the square of its states.
const mostNamed = 50

// joined never writes into a or b, which other tallies share.
func joined(a, b []string) []string {
	if a == nil {
		return b
	}
	if room := min(mostNamed-len(a), len(b)); room > 0 {
		return slices.Concat(a, b[:room])
	}
	return a
}

func (r *runner) group(ref compile.Ref) *group {
	g := r.groups[ref]
	if g == nil {
		g = &group{}
		for _, i := range r.index.Find(ref) {
			g.members = append(g.members, r.nodes[i])
		}
		r.groups[ref] = g
	}
	return g
}

// realTally is for a group whose members have ended, or never will begin.
func (g *group) realTally() *tally {
	if g.tally == nil {
		g.tally = &tally{}
		for _, n := range g.members {
			g.tally.count(n, &n.outcome)
		}
	}
	return g.tally
}

// decision is what a state's requisites say.
type decision struct {
	instead *outcome // if set, the state is not called
	changed []string // watched states that changed
	heldBy  *node    // if set, nothing is decided: the state cannot run before that one, which awaits a trial
}

// ensure gives a state its turn, after its requisites. It returns a state that this one must wait for, if that
// one is itself waiting for a prereq trial; the trial then goes by predictions.
func (r *runner) ensure(ctx context.Context, n *node) (heldBy *node) {
	switch {
	case n.begun || r.stopped(ctx):
		return nil
	case n.depth > 0:
		return n
	case n.heldBy != nil && n.heldBy.depth > 0:
		return n.heldBy
	}
	r.depth++
	n.depth = r.depth
	d := r.decide(ctx, n, false)
	r.depth, n.depth, n.heldBy = r.depth-1, 0, d.heldBy
	if d.heldBy != nil || !r.begin(ctx, n) {
		return d.heldBy
	}
	if d.instead != nil {
		r.end(ctx, n, *d.instead)
	} else {
		r.start(ctx, n, d.changed)
	}
	return nil
}

// try predicts what a state would do, for those that name it under prereq. As in Salt, its own requisites run
// for real first, as far as they can.
func (r *runner) try(ctx context.Context, n *node) *outcome {
	if n.trial != nil {
		return n.trial
	}
	if n.trying {
		return &outcome{}
	}
	outer := r.trialDepth
	n.trying, r.trialDepth = true, r.depth
	d := r.decide(ctx, n, true)
	n.trying, r.trialDepth, n.trial = false, outer, d.instead
	switch {
	case r.stopped(ctx):
		n.trial = &outcome{}
	case n.trial == nil:
		predicted := r.newCall(n, d.changed, true).run(ctx)
		if d.changed != nil && predicted.result == succeeded && predicted.changes.Len() > 0 {
			predicted.result = pending // what a watch sets off is yet to happen
		}
		n.trial = &predicted
	}
	return n.trial
}

// need is one requisite of one state.
type need struct {
	kind
	groups []*group
	tally
}

func (r *runner) needs(n *node, trial bool) (needs []need, lost []string) {
	for _, kind := range kinds() {
		refs := compile.Refs(n.Args.Get(kind.key))
		if len(refs) == 0 {
			continue
		}
		groups := make([]*group, len(refs))
		for i, ref := range refs {
			if groups[i] = r.group(ref); len(groups[i].members) == 0 {
				lost = append(lost, kind.key+" "+ref.String())
			}
		}
		if kind.family == watch && r.watcher(n) == nil {
			needs = asRequire(needs, kind, groups)
		} else {
			needs = append(needs, need{kind: kind, groups: groups})
		}
	}
	if len(n.prerequired) > 0 && !trial {
		needs = append(needs, need{groups: []*group{{members: n.prerequired}}})
	}
	return needs, lost
}

// asRequire adds the watch of a state that has no mod_watch to its require, as Salt does.
func asRequire(needs []need, watching kind, groups []*group) []need {
	i := slices.IndexFunc(needs, func(nd need) bool { return nd.any == watching.any })
	if i < 0 {
		if i = len(needs); !watching.any {
			i = 0
		}
		needs = slices.Insert(needs, i, need{kind: kind{family: require, any: watching.any}})
	}
	needs[i].groups = append(needs[i].groups, groups...)
	return needs
}

func (r *runner) decide(ctx context.Context, n *node, trial bool) decision {
	needs, lost := r.needs(n, trial)
	if len(lost) > 0 {
		return decision{instead: new(failure("These requisites were not found:\n%s", strings.Join(lost, "\n")))}
	}
	// All targets start before any is waited for, so that parallel ones overlap.
	for _, nd := range needs {
		if stuck := r.advance(ctx, nd, trial); stuck != nil && stuck.depth <= r.trialDepth {
			return decision{heldBy: stuck}
		} else if stuck != nil {
			return decision{instead: new(failure("Recursive requisite found: it and '%s: %s' each wait for the other", stuck.Module, stuck.ID))}
		}
	}
	if r.stopped(ctx) {
		return decision{}
	}
	for i := range needs {
		for _, g := range needs[i].groups {
			needs[i].add(r.tallyOf(ctx, g))
		}
	}
	return judge(needs)
}

// advance runs or tries a requisite's targets. It returns a state that is waiting, if a target waits for that.
func (r *runner) advance(ctx context.Context, nd need, trial bool) *node {
	for _, g := range nd.groups {
		for g.begun < len(g.members) && g.members[g.begun].begun {
			g.begun++
		}
		for _, target := range g.members[g.begun:] {
			if nd.family != prereq {
				stuck := r.ensure(ctx, target)
				if stuck != nil && !trial {
					return stuck
				}
			}
			if !target.begun {
				r.try(ctx, target)
			}
		}
	}
	return nil
}

// tallyOf waits for parallel members, and goes by the trial of any that has not run.
func (r *runner) tallyOf(ctx context.Context, g *group) *tally {
	if g.tally != nil {
		return g.tally
	}
	t, settled := &tally{}, true
	for _, n := range g.members {
		if !n.begun {
			settled = false
			t.count(n, r.try(ctx, n))
			continue
		}
		if n.ended != nil {
			<-n.ended
		}
		t.count(n, &n.outcome)
	}
	if settled {
		g.tally = t
	}
	return t
}

// judge weighs the requisites in Salt's order of precedence.
func judge(needs []need) decision {
	var d decision
	var failures []string
	var noPrereq, noFailure, wantsChanges, hasChanges bool
	for _, nd := range needs {
		excused := nd.any && nd.ranWell
		switch nd.family {
		case onfail:
			noFailure = noFailure || nd.succeeded && (!nd.any || !nd.pending && len(nd.failed) == 0)
			excused = true
		case onchanges:
			wantsChanges, hasChanges = true, hasChanges || nd.changedWell
			excused = nd.any && nd.changedWell
		case prereq:
			noPrereq = !nd.pending
		case watch:
			if nd.changedWell {
				d.changed = joined(d.changed, nd.changed)
			}
		}
		if !excused {
			failures = joined(failures, nd.failed)
		}
	}
	switch {
	case len(failures) > 0:
		d.instead = new(failure("One or more requisite failed: %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(failures))), ", ")))
	case noPrereq:
		d.instead = &outcome{comment: "Not run: no prereq target would change"}
	case noFailure && (!hasChanges || d.changed == nil):
		d.instead = &outcome{comment: "State was not run because no onfail requisite failed", notRun: true}
	case wantsChanges && !hasChanges:
		d.instead = &outcome{comment: "State was not run because no onchanges requisite changed", notRun: true}
	}
	return d
}
