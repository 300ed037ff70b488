package git

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

type revisionArgs struct {
	cwd
	Rev   string `arg:"rev,word" default:"HEAD" doc:"the revision"`
	Short bool   `arg:"short" doc:"shorten the hash"`
	rest
}

func revision(ctx context.Context, h *host.Host, a revisionArgs) (string, error) {
	return a.call(ctx, h, a.cwd, append([]string{"rev-parse"}, when(a.Short, "--short")...), a.Rev)
}

type branchesArgs struct {
	cwd
	Remote bool `arg:"remote" doc:"list those of the remotes"`
	rest
}

func listBranches(ctx context.Context, h *host.Host, a branchesArgs) ([]string, error) {
	text, err := a.call(ctx, h, a.cwd, []string{"for-each-ref", "--format=%(refname:short)"}, either(a.Remote, "refs/remotes/", heads))
	return strings.Fields(text), err
}

func listTags(ctx context.Context, h *host.Host, a plainArgs) ([]string, error) {
	text, err := plain("tag", "--list")(ctx, h, a)
	return strings.Fields(text), err
}

func status(ctx context.Context, h *host.Host, a plainArgs) (map[string][]string, error) {
	text, err := plain("status", "--porcelain", "-z", "--no-renames")(ctx, h, a)
	names := map[string]string{"M": "modified", "D": "deleted", "A": "new", "??": "untracked"}
	paths := map[string][]string{}
	for _, record := range records(text) {
		code := strings.TrimSpace(record[:2])
		code = cmp.Or(names[code], code)
		paths[code] = append(paths[code], record[3:])
	}
	return paths, err
}

type diffArgs struct {
	cwd
	First  string `arg:"item1,word" doc:"a revision"`
	Second string `arg:"item2,word" doc:"another"`
	rest
	Cached bool     `arg:"cached" doc:"compare what is staged"`
	Paths  []string `arg:"paths,commas" doc:"only these paths"`
}

func diff(ctx context.Context, h *host.Host, a diffArgs) (string, error) {
	operands := slices.Concat(when(a.First != "", a.First), when(a.Second != "", a.Second), []string{"--"}, a.Paths)
	return a.call(ctx, h, a.cwd, append([]string{"diff"}, when(a.Cached, "--cached")...), operands...)
}

type remoteArgs struct {
	cwd
	Remote string `arg:"remote" default:"origin" doc:"the remote's name"`
	login
	Redact bool `arg:"redact_auth" default:"True" doc:"hide a login in the URLs"`
}

func remotes(ctx context.Context, h *host.Host, a remoteArgs) (*value.Dict, error) {
	text, err := a.in(h.View, string(a.Cwd)).run(ctx, "remote", "--verbose")
	if a.Redact {
		text = redact(text)
	}
	all := value.NewDict()
	for line := range strings.Lines(text) {
		name, urlAndUse, _ := strings.Cut(line, "\t")
		if url, use, ok := strings.Cut(urlAndUse, " ("); ok {
			use, _, _ = strings.Cut(use, ")")
			all.Set(name, all.Dict(name).Copy().Set(use, url))
		}
	}
	return all, err
}

func remoteGet(ctx context.Context, h *host.Host, a remoteArgs) (*value.Dict, error) {
	all, err := remotes(ctx, h, a)
	if err == nil && !all.Has(a.Remote) {
		err = errors.New("there is no remote called " + a.Remote)
	}
	return all.Dict(a.Remote), err
}

type lsRemoteArgs struct {
	Cwd    string `arg:"cwd" doc:"a repository, if remote is a name"`
	Remote string `arg:"remote,line" default:"origin" doc:"a URL, or a remote's name"`
	Ref    string `arg:"ref" doc:"list only the references that match"`
	rest
}

func lsRemote(ctx context.Context, h *host.Host, a lsRemoteArgs) (map[string]string, error) {
	options, err := a.words()
	if err != nil {
		return nil, err
	}
	args := slices.Concat([]string{"ls-remote"}, options, []string{"--", a.Remote}, when(a.Ref != "", a.Ref))
	return client{a.login, h.View, a.Cwd, a.Remote}.refs(ctx, args...)
}

func isWorktree(ctx context.Context, h *host.Host, a plainArgs) (bool, error) {
	out, err := a.in(h.View, "").try(ctx, "-C", string(a.Cwd), "rev-parse", "--is-inside-work-tree")
	return strings.TrimSpace(out.Stdout) == "true", err
}

func version(ctx context.Context, h *host.Host, _ module.NoArgs) (string, error) {
	text, err := login{}.in(h.View, "").run(ctx, "--version")
	number, _, _ := strings.Cut(strings.TrimPrefix(text, "git version "), " ")
	return number, err
}
