package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

type installedArgs struct {
	Selection
	Refresh      *bool `arg:"refresh" doc:"fetch the package lists first; by default once a run, and again after the repositories change"`
	AllowUpdates bool  `arg:"allow_updates" doc:"accept an installed version that is newer than the one asked for"`
	Hold         *bool `arg:"hold" doc:"whether the packages are held; by default that is left alone"`
	InstallOptions
	oldInPreview bool // Salt previews the installed version for pkg.latest only
}

func installState(name string, plan func(context.Context, *host.View, installedArgs) (state.Plan, error), doc string) *module.Function {
	return state.Func(name, plan, doc).Refusing("pkg_verify", "resolve_capabilities", "debconf", "beacon").
		Ignoring("skip_suggestions", "normalize", "cache_valid_time", "watch_flags", "aggregate")
}

// installation is the plan of pkg.installed and pkg.latest.
type installation struct {
	*request
	installedArgs
	pending []target
	holding []string // the packages whose hold must change
}

func installed(ctx context.Context, v *host.View, a installedArgs) (state.Plan, error) {
	r, err := newRequest(ctx, v, a.Selection, "")
	if err != nil {
		return state.Plan{}, err
	}
	return (&installation{request: r, installedArgs: a}).plan(ctx)
}

func latest(ctx context.Context, v *host.View, a installedArgs) (state.Plan, error) {
	if len(a.Sources) > 0 {
		return state.Plan{}, errors.New("'sources' is for pkg.installed: a file has only one version")
	}
	r, err := newRequest(ctx, v, a.Selection, "")
	if err != nil {
		return state.Plan{}, err
	}
	for i, t := range r.targets {
		r.targets[i] = target{name: t.name, latest: true}
	}
	a.oldInPreview = true
	return (&installation{request: r, installedArgs: a}).plan(ctx)
}

func (p *installation) plan(ctx context.Context) (plan state.Plan, err error) {
	if err := p.findPending(ctx); err != nil {
		return plan, err
	}
	if p.Hold != nil {
		if p.holding, err = p.unlike(ctx, namesOf(p.targets), *p.Hold); err != nil {
			return plan, err
		}
	}
	if len(p.pending)+len(p.holding) == 0 {
		return state.Unchanged("All specified packages are already installed"), nil
	}
	return state.Plan{Comment: p.describe("would be"), Rehearse: p.preview, Apply: p.apply}, nil
}

// freshLists refreshes at most once for this state.
func (p *installation) freshLists(ctx context.Context) error {
	_, err := p.freshen(ctx, p.Refresh, p.Repos)
	p.Refresh = new(false)
	return err
}

func (p *installation) findPending(ctx context.Context) error {
	upgradable := func(t target) bool { return t.latest && len(p.have.installed[t.name]) > 0 }
	if slices.ContainsFunc(p.targets, upgradable) {
		if err := p.freshLists(ctx); err != nil {
			return err
		}
	}
	offers, err := p.offersFor(ctx, p.targets, p.Repos, upgradable)
	for i := 0; err == nil && i < len(p.targets); i++ {
		var done bool
		if done, err = p.satisfied(ctx, p.targets[i], offers[p.targets[i].name]); !done {
			p.pending = append(p.pending, p.targets[i])
		}
	}
	return err
}

func (p *installation) satisfied(ctx context.Context, t target, o offer) (bool, error) {
	have := p.have.installed[t.name]
	switch {
	case len(have) == 0:
		return p.OnlyUpgrade, nil
	case p.Reinstall:
		return false, nil
	case t.latest:
		return p.newer(have, o) == "", nil
	case t.source != "":
		file, err := p.file(ctx, t)
		return slices.Contains(have, file.version), err
	}
	return p.matcher.anyMeets(have, t.wanted) || p.AllowUpdates && p.matcher.anyMeets(have, t.wanted.orNewer()), nil
}

func (p *installation) describe(verb string) string {
	var sentences []string
	if len(p.pending) > 0 {
		sentences = append(sentences, fmt.Sprintf("The following packages %s installed/updated: %s", verb, strings.Join(namesOf(p.pending), ", ")))
	}
	if len(p.holding) > 0 {
		sentences = append(sentences, fmt.Sprintf("The following packages %s %s: %s", verb, holdWord(*p.Hold), strings.Join(p.holding, ", ")))
	}
	return strings.Join(sentences, "\n")
}

// preview does not fail for a package that the repositories lack, as an earlier state may add one that has it.
func (p *installation) preview(ctx context.Context) (state.Outcome, error) {
	outcome := state.Outcome{Comment: p.describe("would be"), Changes: value.NewDict()}
	if p.Refresh != nil || slices.ContainsFunc(p.pending, func(t target) bool { return t.latest }) {
		if err := p.freshLists(ctx); err != nil {
			return outcome, err
		}
	}
	offers, err := p.offersFor(ctx, p.pending, p.Repos, func(target) bool { return true })
	if err != nil {
		outcome.Comment += "\nTheir versions are not known: " + err.Error()
	}
	for _, name := range p.holding {
		outcome.Changes.Set(name, p.holdChange(name, *p.Hold))
	}
	for _, t := range p.pending {
		old := ""
		if p.oldInPreview {
			old = p.have.installed.of(t.name)
		}
		outcome.Changes.Set(t.name, steps.OldNew(old, cmp.Or(p.choose(t, offers[t.name]), "installed")))
	}
	return outcome, nil
}

func (p *installation) apply(ctx context.Context, h *host.Host) (state.Outcome, error) {
	outcome := state.Outcome{Comment: p.describe("were"), Changes: value.NewDict()}
	if len(p.pending) > 0 {
		if err := p.freshLists(ctx); err != nil {
			return state.Outcome{}, err
		}
		changes, lacking, err := p.installAll(ctx, h, p.pending, p.InstallOptions)
		if err == nil && len(lacking) > 0 && !p.DownloadOnly {
			err = fmt.Errorf("the package manager succeeded, yet these are not installed as asked (a virtual package needs its provider's name): %s", strings.Join(lacking, ", "))
		}
		if outcome.Changes.Update(changes); err != nil {
			return state.Outcome{Changes: changes}, err
		}
	}
	if len(p.holding) == 0 {
		return outcome, nil
	}
	if err := p.hold(ctx, h, p.holding, *p.Hold); err != nil {
		return state.Outcome{Changes: outcome.Changes}, err
	}
	for _, name := range p.holding {
		outcome.Changes.Set(name, joinChanges(outcome.Changes.Dict(name), p.holdChange(name, *p.Hold)))
	}
	return outcome, nil
}

// joinChanges puts a hold's change on a line below the version's, as Salt does.
func joinChanges(version, hold *value.Dict) *value.Dict {
	join := func(key string) string { return strings.TrimPrefix(version.Text(key)+"\n"+hold.Text(key), "\n") }
	return steps.OldNew(join("old"), join("new"))
}

func removedState(purge bool) func(context.Context, *host.View, Selection) (state.Plan, error) {
	done := map[bool]string{false: "removed", true: "purged"}[purge]
	return func(ctx context.Context, v *host.View, a Selection) (state.Plan, error) {
		r, err := newRequest(ctx, v, a, "")
		if err != nil {
			return state.Plan{}, err
		}
		preview := value.NewDict()
		for _, p := range r.removable(r.have, purge) {
			preview.Set(p.name, steps.OldNew("", done))
		}
		if preview.Len() == 0 {
			return state.Unchanged("All specified packages are already absent"), nil
		}
		return changePlan(preview, done, func(ctx context.Context, h *host.Host) (*value.Dict, error) { return r.removeAll(ctx, h, purge) }), nil
	}
}

// changePlan is the plan of one transaction on the packages in preview.
func changePlan(preview *value.Dict, done string, change func(context.Context, *host.Host) (*value.Dict, error)) state.Plan {
	names := strings.Join(preview.Keys(), ", ")
	return state.Plan{
		Comment: fmt.Sprintf("The following packages would be %s: %s", done, names),
		Preview: preview,
		Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
			changes, err := change(ctx, h)
			if err != nil {
				return state.Outcome{Changes: changes}, err
			}
			return state.Outcome{Comment: fmt.Sprintf("The following packages were %s: %s", done, names), Changes: changes}, nil
		},
	}
}

type uptodateArgs struct {
	Name    string `arg:"name" doc:"only a label"`
	Refresh bool   `arg:"refresh" doc:"fetch the package lists first"`
	UpgradeOptions
}

func uptodate(ctx context.Context, v *host.View, a uptodateArgs) (state.Plan, error) {
	s, err := refreshed(ctx, v, a.Refresh, a.Repos)
	if err != nil {
		return state.Plan{}, err
	}
	have, err := s.read(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	upgrades, err := s.upgrades(ctx, v, a.UpgradeOptions)
	preview := value.NewDict()
	for name, version := range value.From(upgrades).(*value.Dict).All() {
		if len(a.Only) == 0 || slices.Contains(a.Only, name) {
			preview.Set(name, steps.OldNew(have.installed.of(name), version))
		}
	}
	if preview.Len() == 0 {
		return state.Unchanged("System is already up-to-date"), err
	}
	if len(a.Only) > 0 {
		a.Only = preview.Keys()
	}
	return changePlan(preview, "upgraded", func(ctx context.Context, h *host.Host) (*value.Dict, error) {
		return s.upgradeAll(ctx, h, a.UpgradeOptions)
	}), err
}

func held(ctx context.Context, v *host.View, a struct {
	Selection
	Replace bool `arg:"replace" doc:"lift the holds on all other packages"`
}) (state.Plan, error) {
	return planHolds(ctx, v, a.Selection, true, a.Replace)
}

func unheld(ctx context.Context, v *host.View, a struct {
	Selection
	All bool `arg:"all" doc:"lift every hold"`
}) (state.Plan, error) {
	if a.All {
		a.Selection = Selection{}
	}
	return planHolds(ctx, v, a.Selection, false, a.All)
}

func planHolds(ctx context.Context, v *host.View, s Selection, want, liftOthers bool) (state.Plan, error) {
	r, err := newRequest(ctx, v, s, "")
	if err != nil {
		return state.Plan{}, err
	}
	holds, err := r.holds(ctx, v)
	var todo steps.List
	change := func(name string, held bool) {
		todo.Add("Package "+name, holdWord(held), func(ctx context.Context, h *host.Host) error {
			return r.hold(ctx, h, []string{name}, held)
		}).Reports(name, r.holdReport(name, held, true))
	}
	names := namesOf(r.targets)
	for _, name := range names {
		if slices.Contains(holds, name) != want {
			change(name, want)
		}
	}
	for _, name := range holds {
		if liftOthers && !slices.Contains(names, name) {
			change(name, false)
		}
	}
	return todo.Plan("No changes made"), err
}
