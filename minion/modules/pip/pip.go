// Package pip installs and removes Python packages. A name, or name==version, is checked against pip's list of what
// is installed; whether anything more intricate is satisfied, pip itself decides.
package pip

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists what package pip offers.
var Module = module.New("pip",
	withoutOldOptions(module.Func("install", install, "Install Python packages.", "salt '*' pip.install 'django>=4' bin_env=/srv/venv")),
	module.Func("uninstall", uninstall, "Remove Python packages.", "salt '*' pip.uninstall django").Ignoring("use_vt"),
	module.Func("list", list, "Return the installed packages with their versions.", "salt '*' pip.list").Harmless(),
	module.Func("list_upgrades", listUpgrades, "Return the packages that have a newer version.", "salt '*' pip.list_upgrades").Harmless(),
	module.Func("is_installed", isInstalled, "Tell whether a package is installed.", "salt '*' pip.is_installed django").Harmless(),
	module.Func("freeze", freeze, "List the installed packages as requirements.", "salt '*' pip.freeze").Harmless().Ignoring("use_vt"),
	module.Func("version", version, "Return pip's version.", "salt '*' pip.version").Harmless(),
	withoutOldOptions(steps.State("installed", installed, "Make sure that Python packages are installed.")),
	steps.State("removed", removed, "Make sure that Python packages are not installed.").Ignoring("use_vt"),
	steps.State("uptodate", uptodate, "Make sure that no Python package has a newer version.").Ignoring("use_vt"),
)

// withoutOldOptions refuses the arguments whose options pip no longer has.
func withoutOldOptions(f *module.Function) *module.Function {
	return f.Ignoring("use_vt", "use_wheel", "disable_version_check").Refusing("no_use_wheel", "repo", "mirrors", "build", "download", "download_cache",
		"no_install", "no_download", "install_options", "global_options", "allow_all_external", "allow_external", "allow_unverified", "process_dependency_links")
}

func report(out host.Output, err error) (*value.Dict, error) {
	return value.NewDict().Set("pid", out.PID).Set("retcode", out.Code).Set("stdout", strings.TrimSpace(out.Stdout)).Set("stderr", strings.TrimSpace(out.Stderr)), err
}

func install(ctx context.Context, h *host.Host, a installArgs) (*value.Dict, error) {
	return report(a.execute(ctx, h.View, h.RunWith, a.options()))
}

func uninstall(ctx context.Context, h *host.Host, r request) (*value.Dict, error) {
	return report(r.execute(ctx, h.View, h.RunWith, options{"uninstall", "--yes"}))
}

func list(ctx context.Context, h *host.Host, a struct {
	Prefix string `arg:"prefix" doc:"only names that begin so"`
	environment
}) (map[string]string, error) {
	all, err := a.list(ctx, h.View)
	versions := map[string]string{}
	for _, d := range all {
		if strings.HasPrefix(normal(d.Name), normal(a.Prefix)) {
			versions[d.Name] = d.Version
		}
	}
	return versions, err
}

func listUpgrades(ctx context.Context, h *host.Host, e environment) (map[string]string, error) {
	all, err := e.list(ctx, h.View, "--outdated")
	versions := map[string]string{}
	for _, d := range all {
		versions[d.Name] = d.Latest
	}
	return versions, err
}

func isInstalled(ctx context.Context, h *host.Host, a struct {
	Name string `arg:"pkgname,required" doc:"the package"`
	environment
}) (bool, error) {
	all, err := a.list(ctx, h.View)
	_, found := all.find(a.Name)
	return found, err
}

func freeze(ctx context.Context, h *host.Host, e environment) ([]string, error) {
	text, err := e.probe(ctx, h.View, "freeze", "--all")
	return lines.Split(text), err
}

func version(ctx context.Context, h *host.Host, e environment) (string, error) {
	text, err := e.probe(ctx, h.View, "--version")
	return append(strings.Fields(text), "", "")[1], err
}

// splitSpec gives the project that a requirement names, and the rest. For an address, that is its egg, if it has one.
func splitSpec(spec string) (name, rest string) {
	if _, egg, ok := strings.Cut(spec, "#egg="); ok {
		name, _, _ = strings.Cut(egg, "&")
		return name, ""
	}
	end := strings.IndexAny(spec+" ", " <>=!~[;@")
	if name = spec[:end]; strings.ContainsAny(name, "/:") || strings.HasSuffix(name, ".whl") {
		return "", spec
	}
	return name, strings.ReplaceAll(spec[end:], " ", "")
}

// judge tells whether the specs are surely satisfied, or surely not; it may be neither.
func judge(specs []string, have distributions) (satisfied, lacking bool) {
	satisfied = true
	for _, spec := range specs {
		name, rest := splitSpec(spec)
		d, found := have.find(name)
		satisfied = satisfied && found && (rest == "" || rest == "=="+d.Version)
		lacking = lacking || !found && name != "" && !strings.Contains(rest, ";")
	}
	return satisfied, lacking
}

type nameArg struct {
	Name string `arg:"name,line" doc:"the package, unless pkgs or requirements is given"`
}

func (r request) or(name string) request {
	if r.Pkgs == nil && r.Requirements == nil {
		r.Pkgs = []string{name}
	}
	return r
}

// changing is the Apply that runs pip and reports, with this word, the packages that came or went.
func (r request) changing(o options, list []string, word string) func(context.Context, *host.Host) (state.Outcome, error) {
	return func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		before, err := r.list(ctx, h.View, list...)
		if err != nil {
			return state.Outcome{}, err
		}
		_, failure := r.execute(ctx, h.View, h.RunWith, o)
		after, err := r.list(ctx, h.View, list...)
		if err != nil {
			return state.Outcome{}, cmp.Or(failure, err)
		} else if word == "Removed" {
			before, after = after, before
		}
		outcome := state.Changed("Ran pip %s", o[0])
		for _, d := range after {
			if !slices.Contains(before, d) || slices.Contains(o, "--force-reinstall") && r.names(d) {
				outcome = outcome.With(d.Name+"=="+d.Version, word)
			}
		}
		return outcome, failure
	}
}

func (r request) names(d distribution) bool {
	return slices.ContainsFunc(r.specs(), func(spec string) bool { name, _ := splitSpec(spec); return normal(name) == normal(d.Name) })
}

func installed(ctx context.Context, v *host.View, a struct {
	nameArg
	installArgs
}) (state.Plan, error) {
	if a.Editable == nil {
		a.request = a.or(a.Name)
	}
	var where options
	where.each("--path", a.Target)
	have, err := a.list(ctx, v, where...)
	satisfied, lacking := judge(a.specs(), have)
	if err != nil || satisfied && len(a.Requirements)+len(a.Editable) == 0 && !a.Upgrade && !a.Force && !a.Ignore {
		return state.Unchanged("All specified packages are already installed"), err
	}
	plan := state.Plan{Comment: "Python packages would be installed: " + strings.Join(a.specs(), ", "), Apply: a.changing(a.options(), where, "Installed")}
	if !lacking {
		plan.Rehearse = func(ctx context.Context) (state.Outcome, error) { return a.rehearse(ctx, v), nil }
	}
	return plan, nil
}

// rehearse asks pip what it would install. If it cannot say, as before release 22.2, a change is predicted.
func (a installArgs) rehearse(ctx context.Context, v *host.View) state.Outcome {
	out, err := a.execute(ctx, v, v.ProbeWith, append(a.options(), "--dry-run"))
	if err != nil {
		return state.Changed("pip cannot tell what it would install: %v", err).With("requirements", true)
	}
	outcome := state.Changed("All specified packages are already installed")
	for _, line := range lines.Split(out.Stdout) {
		if releases, ok := strings.CutPrefix(line, "Would install "); ok {
			outcome.Comment = line
			for release := range strings.FieldsSeq(releases) {
				i := max(strings.LastIndexByte(release, '-'), 0)
				outcome = outcome.With(release[:i]+"=="+release[i+1:], "Installed")
			}
		}
	}
	return outcome
}

func removed(ctx context.Context, v *host.View, a struct {
	nameArg
	request
}) (state.Plan, error) {
	r := a.or(a.Name)
	have, err := r.list(ctx, v)
	if err != nil || r.Requirements == nil && !slices.ContainsFunc(have, r.names) {
		return state.Unchanged("Package is not installed."), err
	}
	return state.Plan{Comment: "Python packages would be removed", Apply: r.changing(options{"uninstall", "--yes"}, nil, "Removed")}, nil
}

func uptodate(ctx context.Context, v *host.View, a struct {
	Name string `arg:"name" doc:"only a label"`
	environment
}) (state.Plan, error) {
	outdated, err := a.list(ctx, v, "--outdated")
	if len(outdated) == 0 {
		return state.Unchanged("System is already up-to-date."), err
	}
	r := request{environment: a.environment}
	for _, d := range outdated {
		r.Pkgs = append(r.Pkgs, d.Name)
	}
	return state.Plan{
		Comment: "Python packages would be upgraded: " + strings.Join(r.Pkgs, ", "),
		Apply:   r.changing(options{"install", "--upgrade"}, nil, "Installed"),
	}, nil
}
