package git

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/file"
	"natron/sls/state"
)

type initOptions struct {
	Template    string `arg:"template" doc:"the template folder"`
	SeparateDir string `arg:"separate_git_dir" doc:"where to keep the repository, apart from the checkout"`
	Shared      any    `arg:"shared" doc:"git's --shared: True, group, all or a mode"`
}

func (o initOptions) args(bare bool) []string {
	shared := value.Str(o.Shared)
	if mode, isMode := o.Shared.(int); isMode {
		shared = fmt.Sprintf("0%d", mode)
	}
	return slices.Concat([]string{"init"}, when(bare, "--bare"), when(o.Template != "", "--template="+o.Template),
		when(o.SeparateDir != "", "--separate-git-dir="+o.SeparateDir), when(value.Truth(o.Shared), "--shared="+shared))
}

type presentArgs struct {
	Name  file.Absolute `arg:"name,required" doc:"the folder"`
	Force bool          `arg:"force" doc:"empty a folder that is no repository"`
	Bare  bool          `arg:"bare" default:"True" doc:"make a bare repository"`
	initOptions
	login
}

func present(_ context.Context, v *host.View, a presentArgs) (state.Plan, error) {
	folder := filepath.Clean(string(a.Name))
	if isRepository(folder, a.Bare) {
		return state.Unchanged("%s is a repository", folder), nil
	}
	inTheWay, err := occupied(folder)
	if err == nil && inTheWay && !a.Force {
		err = fmt.Errorf("%s is not empty and is no git repository; force would empty it", folder)
	}
	if err != nil {
		return state.Plan{}, err
	}
	changes := value.NewDict("new", folder)
	if inTheWay {
		changes.Set("forced init", true)
	}
	return planChange("A repository would be made in "+folder, "Initialized a repository in "+folder, changes, func(ctx context.Context) (err error) {
		if inTheWay {
			err = empty(folder)
		}
		if err == nil {
			_, err = a.in(v, "").run(ctx, append(a.args(a.Bare), "--", folder)...)
		}
		return err
	}), nil
}

type clonedArgs struct {
	Name   string        `arg:"name,required,line" doc:"the remote's URL"`
	Target file.Absolute `arg:"target,required" doc:"the folder of the checkout"`
	Branch string        `arg:"branch,word" doc:"the branch to be on"`
	login
}

func cloned(ctx context.Context, v *host.View, a clonedArgs) (state.Plan, error) {
	folder, shown := filepath.Clean(string(a.Target)), redact(a.Name)
	git := client{a.login, v, "", a.Name}
	step := slices.Concat([]string{"clone"}, when(a.Branch != "", "--branch", a.Branch), []string{"--", a.Name, folder})
	apply := func(ctx context.Context) error { _, err := git.run(ctx, step...); return err }
	if !isRepository(folder, false) {
		return planChange(shown+" would be cloned to "+folder, shown+" cloned to "+folder, value.NewDict("new", shown+" => "+folder), apply), nil
	}
	git.folder, step = folder, []string{"checkout", a.Branch, "--"}
	current, _, err := git.ask(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if err != nil || a.Branch == "" || a.Branch == current {
		return state.Unchanged("Repository already exists at %s", folder), err
	}
	return planChange("The branch would be changed to "+a.Branch, "Branch changed to "+a.Branch, value.NewDict("branch", oldNew(current, a.Branch)), apply), nil
}
