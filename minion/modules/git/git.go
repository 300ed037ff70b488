// Package git keeps checkouts and runs git: the git functions and states. It needs the git program.
//
// No state discards an edit or a commit unless an argument allows it. An https login goes to git through its
// environment, and is neither stored in the repository nor shown in a message.
package git

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/file"
	"natron/sls/state"
)

// Module lists what package git offers.
var Module = module.New("git", common(
	state.Func("latest", latest, "Keep a checkout at a branch, tag or commit of a remote.").Refusing("refspec_branch", "refspec_tag"),
	state.Func("cloned", cloned, "Clone a remote once, and keep the checkout on a branch."),
	state.Func("present", present, "Make sure that a folder is a repository."),
	state.Func("config_set", planConfigSet, "Set a key in git's config.").Lenient(false),
	state.Func("config_unset", planConfigUnset, "Remove keys from git's config.").Lenient(false),

	module.Func("clone", clone, "Clone a remote.", "salt '*' git.clone /srv/app https://example.com/app.git"),
	module.Func("init", initialize, "Make a repository.", "salt '*' git.init /srv/app"),
	module.Func("fetch", fetch, "Fetch from a remote, and return what is new.", "salt '*' git.fetch /srv/app origin"),
	module.Func("checkout", checkOut, "Check out a branch or a commit.", "salt '*' git.checkout /srv/app main"),
	module.Func("push", push, "Push to a remote.", "salt '*' git.push /srv/app origin main"),
	module.Func("commit", commit, "Commit what is staged.", "salt '*' git.commit /srv/app 'Update the config'"),
	module.Func("add", withPath("add", "--verbose"), "Stage a path.", "salt '*' git.add /srv/app config.yml"),
	module.Func("rm", withPath("rm"), "Remove a path.", "salt '*' git.rm /srv/app old.yml"),
	module.Func("pull", plain("pull"), "Fetch and merge.", "salt '*' git.pull /srv/app opts=--rebase"),
	module.Func("reset", plain("reset"), "Run git reset.", "salt '*' git.reset /srv/app opts='--hard HEAD'"),
	module.Func("merge", withWord("", "merge"), "Merge a revision.", "salt '*' git.merge /srv/app origin/main"),
	module.Func("rebase", withWord("master", "rebase"), "Rebase onto a revision.", "salt '*' git.rebase /srv/app origin/main"),
	module.Func("stash", subcommand("stash"), "Run git stash.", "salt '*' git.stash /srv/app pop"),
	module.Func("submodule", subcommand("submodule"), "Run git submodule.", "salt '*' git.submodule /srv/app update opts='--init --recursive'"),
	module.Func("branch", branch, "Make, move or delete a branch.", "salt '*' git.branch /srv/app topic"),
	module.Func("config_set", configSet, "Set a key, and return its values.", "salt '*' git.config_set user.name Deploy global=True"),
	module.Func("config_unset", configUnset, "Remove a key.", "salt '*' git.config_unset user.name global=True"),
	module.Func("config_get", configGet, "Return a key's value, or None.", "salt '*' git.config_get user.name global=True").Harmless(),
	module.Func("config_get_regexp", configGetRegexp, "Return the keys that match, with their values.", "salt '*' git.config_get_regexp '^user' global=True").Alias("config_get_regex").Harmless(),
	module.Func("revision", revision, "Return the commit that a revision stands for.", "salt '*' git.revision /srv/app").Harmless(),
	module.Func("rev_parse", withWord("", "rev-parse"), "Run git rev-parse.", "salt '*' git.rev_parse /srv/app HEAD").Harmless(),
	module.Func("describe", withWord("HEAD", "describe"), "Name a revision after the nearest tag.", "salt '*' git.describe /srv/app").Harmless(),
	module.Func("current_branch", plain("rev-parse", "--abbrev-ref", "HEAD"), "Return the current branch, or HEAD.", "salt '*' git.current_branch /srv/app").Harmless(),
	module.Func("list_branches", listBranches, "List the branches.", "salt '*' git.list_branches /srv/app").Harmless(),
	module.Func("list_tags", listTags, "List the tags.", "salt '*' git.list_tags /srv/app").Harmless(),
	module.Func("status", status, "List the new, modified, deleted and untracked paths.", "salt '*' git.status /srv/app").Harmless(),
	module.Func("diff", diff, "Return differences.", "salt '*' git.diff /srv/app HEAD~1 HEAD").Refusing("no_index").Harmless(),
	module.Func("remotes", remotes, "Return each remote's fetch and push URL.", "salt '*' git.remotes /srv/app").Harmless(),
	module.Func("remote_get", remoteGet, "Return one remote's fetch and push URL.", "salt '*' git.remote_get /srv/app origin").Harmless(),
	module.Func("ls_remote", lsRemote, "Return a remote's references.", "salt '*' git.ls_remote remote=https://example.com/app.git").Harmless(),
	module.Func("is_worktree", isWorktree, "Say whether a folder is in a checkout.", "salt '*' git.is_worktree /srv/app").Harmless(),
	module.Func("version", version, "Return git's version.", "salt '*' git.version").Refusing("versioninfo").Harmless(),
)...)

func common(functions ...*module.Function) []*module.Function {
	for _, f := range functions {
		f.Ignoring("password", "ignore_retcode", "output_encoding")
	}
	return functions
}

type cwd struct {
	Cwd file.Absolute `arg:"cwd,required" doc:"the repository"`
}

// rest holds the arguments that most functions end with.
type rest struct {
	Opts any `arg:"opts" doc:"further options of the command, as one line or a list"`
	login
}

// call runs git with opts between the command and its operands.
func (r rest) call(ctx context.Context, h *host.Host, in cwd, command []string, operands ...string) (string, error) {
	options, err := r.words()
	if err != nil {
		return "", err
	}
	return r.in(h.View, string(in.Cwd)).run(ctx, slices.Concat(command, options, operands)...)
}

func (r rest) words() ([]string, error) {
	if text, ok := r.Opts.(string); ok {
		return host.SplitWords(text)
	}
	return value.Strings(r.Opts), nil
}

type plainArgs struct {
	cwd
	rest
}

func plain(command ...string) func(context.Context, *host.Host, plainArgs) (string, error) {
	return func(ctx context.Context, h *host.Host, a plainArgs) (string, error) {
		return a.call(ctx, h, a.cwd, command)
	}
}

type wordArgs struct {
	cwd
	Word string `arg:"rev,word" alias:"name,action,command" doc:"the revision, branch or subcommand"`
	rest
}

func withWord(fallback string, command ...string) func(context.Context, *host.Host, wordArgs) (string, error) {
	return func(ctx context.Context, h *host.Host, a wordArgs) (string, error) {
		word := cmp.Or(a.Word, fallback)
		return a.call(ctx, h, a.cwd, command, when(word != "", word)...)
	}
}

func subcommand(command string) func(context.Context, *host.Host, wordArgs) (string, error) {
	return func(ctx context.Context, h *host.Host, a wordArgs) (string, error) {
		return a.call(ctx, h, a.cwd, append([]string{command}, when(a.Word != "", a.Word)...))
	}
}

func branch(ctx context.Context, h *host.Host, a wordArgs) (bool, error) {
	_, err := withWord("", "branch")(ctx, h, a)
	return true, err
}

type pathArgs struct {
	cwd
	Path string `arg:"filename,required" doc:"the path"`
	rest
}

func withPath(command ...string) func(context.Context, *host.Host, pathArgs) (string, error) {
	return func(ctx context.Context, h *host.Host, a pathArgs) (string, error) {
		return a.call(ctx, h, a.cwd, command, "--", a.Path)
	}
}

type cloneArgs struct {
	cwd
	URL  string `arg:"url,required,line" doc:"the remote"`
	Name string `arg:"name" doc:"clone into this folder below cwd, not into cwd"`
	rest
}

func clone(ctx context.Context, h *host.Host, a cloneArgs) (bool, error) {
	options, err := a.words()
	if err == nil {
		operands := []string{"--", a.URL, filepath.Join(string(a.Cwd), a.Name)}
		_, err = client{a.login, h.View, "", a.URL}.run(ctx, slices.Concat([]string{"clone"}, options, operands)...)
	}
	return true, err
}

type initArgs struct {
	cwd
	Bare bool `arg:"bare" doc:"make a bare repository"`
	initOptions
	rest
}

func initialize(ctx context.Context, h *host.Host, a initArgs) (string, error) {
	return a.call(ctx, h, cwd{}, a.args(a.Bare), "--", string(a.Cwd))
}

type fetchArgs struct {
	cwd
	Remote   string   `arg:"remote,word" doc:"the remote; by default the branch's"`
	Force    bool     `arg:"force" doc:"accept updates that are no fast-forward"`
	Refspecs []string `arg:"refspecs,commas,word" doc:"what to fetch"`
	rest
}

func fetch(ctx context.Context, h *host.Host, a fetchArgs) (*value.Dict, error) {
	git := a.in(h.View, string(a.Cwd))
	before, beforeErr := git.refs(ctx, "show-ref")
	_, err := a.call(ctx, h, a.cwd, append([]string{"fetch"}, when(a.Force, "--force")...), append(when(a.Remote != "", a.Remote), a.Refspecs...)...)
	after, afterErr := git.refs(ctx, "show-ref")
	news := value.NewDict()
	for ref, hash := range value.From(after).(*value.Dict).All() {
		kind, name := "tags", strings.TrimPrefix(ref, tags)
		if parts := strings.SplitN(ref, "/", 4); name == ref {
			kind, name = "branches", parts[len(parts)-1]
		}
		if before[ref] == "" {
			news.Set("new "+kind, append(value.Strings(news.Get("new "+kind)), name))
		} else if before[ref] != hash {
			news.Set("updated "+kind, news.Dict("updated "+kind).Copy().Set(name, oldNew(before[ref], after[ref])))
		}
	}
	return news, cmp.Or(beforeErr, err, afterErr)
}

type checkoutArgs struct {
	cwd
	Rev   string `arg:"rev,word" doc:"the branch or commit"`
	Force bool   `arg:"force" doc:"discard local edits"`
	rest
}

func checkOut(ctx context.Context, h *host.Host, a checkoutArgs) (string, error) {
	return a.call(ctx, h, a.cwd, append([]string{"checkout"}, when(a.Force, "--force")...), when(a.Rev != "", a.Rev)...)
}

type pushArgs struct {
	cwd
	Remote string `arg:"remote,word" doc:"the remote"`
	Ref    string `arg:"ref,word" doc:"what to push"`
	rest
}

func push(ctx context.Context, h *host.Host, a pushArgs) (string, error) {
	return a.call(ctx, h, a.cwd, []string{"push"}, append(when(a.Remote != "", a.Remote), when(a.Ref != "", a.Ref)...)...)
}

type commitArgs struct {
	cwd
	Message string `arg:"message,required" doc:"the commit's message"`
	rest
	Path string `arg:"filename" doc:"commit only this path"`
}

func commit(ctx context.Context, h *host.Host, a commitArgs) (string, error) {
	return a.call(ctx, h, a.cwd, []string{"commit", "-m", a.Message}, when(a.Path != "", "--", a.Path)...)
}
