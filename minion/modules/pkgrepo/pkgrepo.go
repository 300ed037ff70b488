// Package pkgrepo manages the repositories of apt, and of dnf or yum, with apt's signing keys.
//
// Only the lines of the repository in question are rewritten. The next pkg state that installs anything sees that
// the repositories changed, and fetches the package lists again.
package pkgrepo

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/pkg"
	"natron/sls/state"
)

// Module lists the states.
var Module = module.New("pkgrepo",
	state.Func("managed", managed, "Make sure that a package repository is configured.").Refusing("consolidate", "ppa_auth", "beacon").Ignoring("aptkey", "strict_config"),
	state.Func("absent", absent, "Make sure that a package repository is not configured.").Refusing("keyid_ppa", "ppa_auth").Ignoring("aptkey"),
)

// Functions lists the execution functions, which Salt has in its pkg module.
var Functions = module.New("pkg",
	module.Func("list_repos", listRepos, "Return the configured repositories.", "salt '*' pkg.list_repos").Harmless(),
	module.Func("get_repo", getRepo, "Return one repository's settings, or nothing.", "salt '*' pkg.get_repo epel").Harmless(),
	module.Func("mod_repo", modRepo, "Add or change a repository.", "salt '*' pkg.mod_repo 'deb http://deb.example.com stable main'").
		Refusing("consolidate", "ppa_auth").Ignoring("aptkey", "strict_config"),
	module.Func("del_repo", delRepo, "Remove a repository.", "salt '*' pkg.del_repo epel"),
	module.Func("add_repo_key", addRepoKey, "Have apt trust a signing key.", "salt '*' pkg.add_repo_key salt://keys/vendor.asc").Ignoring("aptkey"),
	module.Func("del_repo_key", delRepoKey, "Have apt no longer trust a signing key.", "salt '*' pkg.del_repo_key keyid=0E08A149DE57BFBE").Ignoring("aptkey"),
)

type repoArg struct {
	Name string `arg:"name,required,line" alias:"repo" doc:"apt: the whole line of a sources list; dnf: the repository's id"`
	PPA  string `arg:"ppa,word" doc:"apt: a Launchpad archive, as owner/name"`
	Copr string `arg:"copr,word" doc:"dnf: a Copr project, as owner/name"`
}

type managedArgs struct {
	repoArg
	Enabled   *bool    `arg:"enabled" doc:"whether it is used; by default it is"`
	Disabled  *bool    `arg:"disabled" doc:"the opposite of enabled"`
	HumanName string   `arg:"humanname,line" doc:"dnf: its name, if not its id"`
	Comments  []string `arg:"comments,line" doc:"comments to keep with it"`
	File      string   `arg:"file,line" doc:"the file for it; by default /etc/apt/sources.list, or ID.repo in /etc/yum.repos.d"`
	CleanFile bool     `arg:"clean_file" doc:"apt: when writing the line, empty its file first"`
	Dist      string   `arg:"dist,word" doc:"apt: the release, in place of the line's"`
	Comps     []string `arg:"comps,commas,word" doc:"apt: the components, in place of the line's"`
	Archs     []string `arg:"architectures,commas,word" doc:"apt: the architectures, in place of the line's"`
	Refresh   bool     `arg:"refresh" alias:"refresh_db" default:"true" doc:"apt: fetch the package lists after a change"`
	keyArgs
	Settings *value.Dict `arg:",rest" doc:"dnf: any setting of a repository, such as baseurl, gpgcheck or gpgkey"`
}

func (a managedArgs) enabled() bool {
	return (a.Enabled == nil || *a.Enabled) && (a.Disabled == nil || !*a.Disabled)
}

type absentArgs struct {
	repoArg
	KeyIDs keyIDs `arg:"keyid" doc:"apt: keys to stop trusting along with it"`
}

// backend is one package manager's way to keep repositories.
type backend interface {
	list() (*value.Dict, error)
	// get returns nil for a repository that is not there.
	get(name string) (*value.Dict, error)
	manage(a managedArgs, todo *steps.List) error
	remove(a absentArgs, todo *steps.List) error
}

// choose also turns the ppa and copr arguments into a name, as they may be given too.
func choose(v *host.View, a *repoArg) (backend, error) {
	usesApt, err := pkg.UsesApt(v)
	switch {
	case usesApt && a.PPA != "":
		a.Name = "ppa:" + strings.TrimPrefix(a.PPA, "ppa:")
	case !usesApt && a.Copr != "":
		a.Name = "copr:" + strings.TrimPrefix(a.Copr, "copr:")
	}
	switch {
	case usesApt && strings.HasPrefix(a.Name, "ppa:"):
		return launchpad{}, err
	case usesApt:
		return aptLists{}, err
	case strings.HasPrefix(a.Name, "copr:"):
		return copr{}, err
	}
	return yumRepos{}, err
}

func managed(_ context.Context, v *host.View, a managedArgs) (state.Plan, error) {
	if a.Enabled != nil && a.Disabled != nil {
		return state.Plan{}, errors.New("give either 'enabled' or 'disabled', not both")
	}
	var todo steps.List
	b, err := choose(v, &a.repoArg)
	if err == nil {
		err = b.manage(a, &todo)
	}
	return todo.Previewed("Package repo '%s' already configured", a.Name), err
}

func absent(_ context.Context, v *host.View, a absentArgs) (state.Plan, error) {
	var todo steps.List
	b, err := choose(v, &a.repoArg)
	if err == nil {
		err = b.remove(a, &todo)
	}
	return todo.Plan("Package repo %s is absent", a.Name), err
}

func listRepos(_ context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	b, err := choose(h.View, &repoArg{})
	if err != nil {
		return nil, err
	}
	return b.list()
}

func getRepo(_ context.Context, h *host.Host, a repoArg) (*value.Dict, error) {
	b, err := choose(h.View, &a)
	if err != nil {
		return nil, err
	}
	return b.get(a.Name)
}

func modRepo(ctx context.Context, h *host.Host, a managedArgs) (*value.Dict, error) {
	plan, err := managed(ctx, h.View, a)
	if _, err := steps.Carry(ctx, h, plan, err); err != nil {
		return nil, err
	}
	settings, err := getRepo(ctx, h, a.repoArg)
	return value.NewDict().Set(a.Name, settings), err
}

func delRepo(ctx context.Context, h *host.Host, a absentArgs) (string, error) {
	plan, err := absent(ctx, h.View, a)
	if err != nil {
		return "", err
	} else if plan.Apply == nil {
		return "", fmt.Errorf("the repository '%s' is not configured", a.Name)
	}
	outcome, err := plan.Apply(ctx, h)
	return outcome.Comment, err
}

// reportDifference gives a step the changes between a repository's settings, or its name if it is new.
func reportDifference(step *steps.Step, name string, before, after *value.Dict) {
	if before == nil {
		step.Reports("repo", name)
		return
	}
	for _, key := range before.Copy().Update(after).Keys() {
		if !value.Equal(before.Get(key), after.Get(key)) {
			step.Reports(key, steps.OldNew(before.Get(key), after.Get(key)))
		}
	}
}
