// Package pkg installs, removes, upgrades and holds packages, with apt or with dnf or yum.
//
// A job reads the package database once, and again only after its files have changed. A state that has nothing to
// do runs nothing else. The only thing that a preview writes is the package manager's own cache of the repositories.
package pkg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// Module lists what package pkg offers.
var Module = module.New("pkg",
	module.Func("install", Install, "Install packages, and return what changed.", "salt '*' pkg.install nginx", `salt '*' pkg.install pkgs='[vim, {curl: "8.*"}]'`).
		Refusing("debconf", "resolve_capabilities").Ignoring("cache_valid_time", "normalize"),
	module.Func("remove", removal(false), "Remove packages, and return what changed.", "salt '*' pkg.remove nginx"),
	module.Func("purge", removal(true), "Remove packages with their configuration.", "salt '*' pkg.purge nginx"),
	module.Func("upgrade", upgrade, "Upgrade all packages, and return what changed.", "salt '*' pkg.upgrade").Ignoring("cache_valid_time"),
	module.Func("autoremove", autoremove, "Remove the packages that were installed for others and are no longer needed.", "salt '*' pkg.autoremove").Refusing("list_only"),
	module.Func("hold", holding(true), "Keep packages at their version.", "salt '*' pkg.hold nginx"),
	module.Func("unhold", holding(false), "Let held packages be upgraded again.", "salt '*' pkg.unhold nginx"),
	module.Func("refresh_db", RefreshDB, "Fetch the repositories' package lists.", "salt '*' pkg.refresh_db").Refusing("failhard").Ignoring("cache_valid_time"),
	module.Func("list_pkgs", listPkgs, "Return the installed packages with their versions.", "salt '*' pkg.list_pkgs").Harmless(),
	module.Func("version", version, "Return a package's installed version, or a dict for several.", "salt '*' pkg.version nginx").Harmless(),
	module.Func("latest_version", latestVersion, "Return the version that a package could be installed at or upgraded to, or a dict for several.", "salt '*' pkg.latest_version nginx").
		Alias("available_version").Harmless().Ignoring("cache_valid_time"),
	module.Func("upgrade_available", upgradeAvailable, "Tell whether a newer version can be had.", "salt '*' pkg.upgrade_available nginx").Harmless(),
	module.Func("list_upgrades", listUpgrades, "Return the upgrades that can be had.", "salt '*' pkg.list_upgrades").Harmless().Ignoring("cache_valid_time"),
	module.Func("list_repo_pkgs", listRepoPkgs, "Return the versions that the repositories have, newest first.", "salt '*' pkg.list_repo_pkgs nginx").Harmless(),
	module.Func("list_holds", listHolds, "List the held packages.", "salt '*' pkg.list_holds").Harmless(),
	module.Func("version_cmp", versionCmp, "Compare two versions: -1, 0 or 1.", "salt '*' pkg.version_cmp 1.0-1 1.0-2").Harmless(),
	module.Func("owner", owner, "Name the package that a file belongs to, or a dict for several.", "salt '*' pkg.owner /bin/sh").Harmless(),
	module.Func("file_list", fileList, "List the files of packages.", "salt '*' pkg.file_list nginx").Harmless(),

	installState("installed", installed, "Make sure that packages are installed."),
	installState("latest", latest, "Make sure that packages are installed, at the newest version that the repositories have."),
	state.Func("removed", removedState(false), "Make sure that packages are not installed.").Ignoring("normalize", "refresh"),
	state.Func("purged", removedState(true), "Make sure that packages are gone, with their configuration.").Ignoring("normalize", "refresh"),
	state.Func("uptodate", uptodate, "Make sure that no upgrades are pending.").Ignoring("cache_valid_time"),
	state.Func("held", held, "Make sure that packages are held at their version."),
	state.Func("unheld", unheld, "Make sure that packages are not held."),
)

// InstallArgs are the arguments of pkg.install.
type InstallArgs struct {
	Selection
	Refresh bool   `arg:"refresh" doc:"fetch the package lists first"`
	SaltEnv string `arg:"saltenv" doc:"the environment of salt:// sources"`
	InstallOptions
}

var errNoPackage = errors.New("give 'name', 'pkgs' or 'sources'")

func selected(ctx context.Context, v *host.View, s Selection, env string) (*request, error) {
	if s.Name == "" && s.Pkgs == nil && s.Sources == nil {
		return nil, errNoPackage
	}
	return newRequest(ctx, v, s, env)
}

// Install returns the old and new version of each package that changed.
func Install(ctx context.Context, h *host.Host, a InstallArgs) (*value.Dict, error) {
	r, err := selected(ctx, h.View, a.Selection, a.SaltEnv)
	if err != nil {
		return nil, err
	}
	if _, err := r.freshen(ctx, &a.Refresh, a.Repos); err != nil {
		return nil, err
	}
	changes, _, err := r.installAll(ctx, h, r.targets, a.InstallOptions)
	return changes, err
}

func removal(purge bool) func(context.Context, *host.Host, Selection) (*value.Dict, error) {
	return func(ctx context.Context, h *host.Host, a Selection) (*value.Dict, error) {
		r, err := selected(ctx, h.View, a, "")
		if err != nil {
			return nil, err
		}
		return r.removeAll(ctx, h, purge)
	}
}

// refreshed opens a session with package lists as fresh as the caller wants.
func refreshed(ctx context.Context, v *host.View, refresh bool, repos Repos) (*session, error) {
	s, err := open(v)
	if err == nil {
		_, err = s.freshen(ctx, &refresh, repos)
	}
	return s, err
}

type upgradeArgs struct {
	Refresh bool `arg:"refresh" default:"true" doc:"fetch the package lists first"`
	UpgradeOptions
}

func upgrade(ctx context.Context, h *host.Host, a upgradeArgs) (*value.Dict, error) {
	s, err := refreshed(ctx, h.View, a.Refresh, a.Repos)
	if err != nil {
		return nil, err
	}
	return s.upgradeAll(ctx, h, a.UpgradeOptions)
}

func listUpgrades(ctx context.Context, h *host.Host, a upgradeArgs) (map[string]string, error) {
	s, err := refreshed(ctx, h.View, a.Refresh, a.Repos)
	if err != nil {
		return nil, err
	}
	a.Dist = cmp.Or(a.Dist, new(true))
	return s.upgrades(ctx, h.View, a.UpgradeOptions)
}

func autoremove(ctx context.Context, h *host.Host, a struct {
	Purge bool `arg:"purge" doc:"apt: remove their configuration too"`
}) (*value.Dict, error) {
	s, err := open(h.View)
	if err != nil {
		return nil, err
	}
	before, after, err := s.transact(ctx, func() error { return s.autoremove(ctx, h, a.Purge) })
	return difference(before.installed, after.installed), err
}

func holding(held bool) func(context.Context, *host.Host, Selection) (*value.Dict, error) {
	return func(ctx context.Context, h *host.Host, a Selection) (*value.Dict, error) {
		r, err := selected(ctx, h.View, a, "")
		if err != nil {
			return nil, err
		}
		changing, err := r.unlike(ctx, namesOf(r.targets), held)
		if err == nil && len(changing) > 0 {
			err = r.hold(ctx, h, changing, held)
		}
		reports := value.NewDict()
		for _, t := range r.targets {
			reports.Set(t.name, r.holdReport(t.name, held, slices.Contains(changing, t.name)))
		}
		return reports, err
	}
}

// RefreshDB returns, for apt, whether each list was fetched, and for dnf true if there are upgrades.
func RefreshDB(ctx context.Context, h *host.Host, repos Repos) (any, error) {
	s, err := open(h.View)
	if err != nil {
		return nil, err
	}
	return s.freshen(ctx, new(true), repos)
}

type listArgs struct {
	AsList  bool `arg:"versions_as_list" doc:"give each package a list of versions"`
	Removed bool `arg:"removed" doc:"apt: list instead the packages of which only the configuration is left"`
}

func listPkgs(ctx context.Context, h *host.Host, a listArgs) (*value.Dict, error) {
	r, err := newRequest(ctx, h.View, Selection{}, "")
	if err != nil {
		return nil, err
	}
	all := r.have.installed
	if a.Removed {
		all = r.have.remains
	}
	list := value.DictWithRoom(len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list.Set(name, a.show(all, name))
	}
	return list, nil
}

func (a listArgs) show(all versions, name string) any {
	if a.AsList {
		return all[name]
	}
	return all.of(name)
}
