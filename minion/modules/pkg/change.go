package pkg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/source"
)

// request is a selection, checked and set beside the package database.
type request struct {
	*session
	matcher matcher
	have    *inventory
	targets []target
	env     string // of salt:// sources
}

func newRequest(ctx context.Context, v *host.View, s Selection, env string) (*request, error) {
	session, err := open(v)
	if err != nil {
		return nil, err
	}
	r := &request{session: session, matcher: matcher{session.compare, s.IgnoreEpoch}, env: env}
	if r.have, err = session.read(ctx); err != nil {
		return nil, err
	}
	r.targets, err = s.targets(r.have.arch)
	return r, err
}

// newer gives the version that the repositories would install, or "" if the installed one is as new.
func (s *session) newer(have []string, o offer) string {
	if slices.ContainsFunc(have, func(version string) bool { return s.compare(version, o.candidate) >= 0 }) {
		return ""
	}
	return o.candidate
}

// choose gives the version to install for a target: the manager's own choice if that will do, or else the newest
// that will. It is "" if there is none.
func (r *request) choose(t target, o offer) string {
	if t.latest {
		return r.newer(r.have.installed[t.name], o)
	}
	if o.candidate != "" && r.matcher.meets(o.candidate, t.wanted) {
		return o.candidate
	}
	fitting := slices.DeleteFunc(slices.Clone(o.versions), func(version string) bool { return !r.matcher.meets(version, t.wanted) })
	if len(fitting) == 0 {
		return ""
	}
	return slices.MaxFunc(fitting, r.compare)
}

// offersFor asks the repositories about those targets that keep wants, if there are any.
func (r *request) offersFor(ctx context.Context, targets []target, repos Repos, keep func(target) bool) (map[string]offer, error) {
	targets = slices.DeleteFunc(slices.Clone(targets), func(t target) bool { return t.source != "" || !keep(t) })
	if len(targets) == 0 {
		return nil, nil
	}
	return r.offers(ctx, r.view, namesOf(targets), repos)
}

func (t target) versioned() bool { return t.latest || len(t.wanted) > 0 }

// file fetches a target's package file.
func (r *request) file(ctx context.Context, t target) (pick, error) {
	path, err := source.Cache(ctx, r.view, t.source, source.Options{Env: r.env})
	if err != nil {
		return pick{}, err
	}
	version, err := r.versionOfFile(ctx, r.view, path)
	return pick{name: t.name, version: version, file: path}, err
}

// picks turns what is wanted into what to ask the manager for.
func (r *request) picks(ctx context.Context, targets []target, repos Repos) ([]pick, error) {
	offers, err := r.offersFor(ctx, targets, repos, target.versioned)
	if err != nil {
		return nil, err
	}
	picks := make([]pick, len(targets))
	for i, t := range targets {
		p, have := pick{name: t.name}, r.have.installed[t.name]
		if t.source != "" {
			if p, err = r.file(ctx, t); err != nil {
				return nil, err
			}
		} else if t.versioned() {
			if p.version = r.choose(t, offers[t.name]); p.version == "" && (!t.latest || len(have) == 0) {
				return nil, fmt.Errorf("the repositories have no fitting version of %s (they have: %s)",
					t.name, cmp.Or(strings.Join(offers[t.name].versions, ", "), "none"))
			}
		}
		p.downgrade = p.version != "" && len(have) > 0 && r.compare(p.version, have[len(have)-1]) < 0
		picks[i] = p
	}
	return picks, nil
}

// installAll returns the changes, with a failure too, and the picks that are not installed after all.
func (r *request) installAll(ctx context.Context, h *host.Host, targets []target, o InstallOptions) (*value.Dict, []string, error) {
	picks, err := r.picks(ctx, targets, o.Repos)
	if err != nil || len(picks) == 0 {
		return nil, nil, err
	}
	before, after, err := r.transact(ctx, func() error { return r.install(ctx, h, picks, o) })
	changes := difference(before.installed, after.installed)
	var lacking []string
	for _, p := range picks {
		if have := after.installed[p.name]; len(have) == 0 || p.version != "" && !slices.Contains(have, p.version) {
			lacking = append(lacking, p.name)
		} else if o.Reinstall && err == nil {
			changes.Set(p.name, steps.OldNew(before.installed.of(p.name), after.installed.of(p.name)))
		}
	}
	return changes, lacking, err
}

// removable lists what the targets match among the installed packages, and for a purge among their remains.
func (r *request) removable(have *inventory, purge bool) []pick {
	present := have.installed
	if purge {
		present = maps.Clone(have.remains)
		maps.Copy(present, have.installed)
	}
	var picks []pick
	for _, t := range r.targets {
		names := []string{t.name}
		if pattern.IsGlob(t.name) {
			names = slices.DeleteFunc(slices.Sorted(maps.Keys(present)), func(name string) bool { return !pattern.Glob(t.name, name) })
		}
		for _, name := range names {
			for _, version := range present[name] {
				if r.matcher.meets(version, t.wanted) {
					picks = append(picks, pick{name: name, version: version})
				}
			}
		}
	}
	return picks
}

func (r *request) removeAll(ctx context.Context, h *host.Host, purge bool) (*value.Dict, error) {
	picks := r.removable(r.have, purge)
	if len(picks) == 0 {
		return nil, nil
	}
	before, after, err := r.transact(ctx, func() error { return r.remove(ctx, h, picks, purge) })
	changes := difference(before.installed, after.installed)
	if purge && r.manager == (apt{}) {
		changes = value.NewDict().Set("removed", difference(before.remains, after.remains)).Set("installed", changes)
	}
	if left := r.removable(after, purge); err == nil && len(left) > 0 {
		err = fmt.Errorf("these packages are still there: %s", strings.Join(specs(left, " "), ", "))
	}
	return changes, err
}

func (s *session) upgradeAll(ctx context.Context, h *host.Host, o UpgradeOptions) (*value.Dict, error) {
	for _, name := range o.Only {
		if err := checkName(name); err != nil {
			return nil, err
		}
	}
	before, after, err := s.transact(ctx, func() error { return s.upgrade(ctx, h, o) })
	return difference(before.installed, after.installed), err
}

// unlike lists those of the names whose hold is not as wanted.
func (s *session) unlike(ctx context.Context, names []string, held bool) ([]string, error) {
	holds, err := s.holds(ctx, s.view)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(holds, name) == held }), err
}

// holdReport is the form in which Salt tells of one package's hold.
func (s *session) holdReport(name string, held, changed bool) *value.Dict {
	changes, comment := value.NewDict(), fmt.Sprintf("Package %s is already %s", name, holdWord(held))
	if changed {
		changes, comment = s.holdChange(name, held), fmt.Sprintf("Package %s is %s being held.", name, map[bool]string{true: "now", false: "no longer"}[held])
	}
	return value.NewDict().Set("name", name).Set("changes", changes).Set("result", true).Set("comment", comment)
}

func holdWord(held bool) string {
	if held {
		return "held"
	}
	return "unheld"
}
