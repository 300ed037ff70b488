package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/file"
	"natron/sls/state"
)

const heads, tags = "refs/heads/", "refs/tags/"

// resetPolicy is the force_reset argument.
type resetPolicy struct{ allowed, always bool }

// ParseArg implements [module.Parser].
func (r *resetPolicy) ParseArg(v any) error {
	if v == "remote-changes" {
		r.allowed = true
		return nil
	}
	err := module.Convert(&r.allowed, v)
	r.always = r.allowed
	return err
}

type latestArgs struct {
	Name          string        `arg:"name,required,line" doc:"the remote's URL"`
	Target        file.Absolute `arg:"target,required" doc:"the folder of the checkout"`
	Rev           string        `arg:"rev,word" default:"HEAD" doc:"a branch, a tag or a commit of the remote"`
	Branch        string        `arg:"branch,word" doc:"the local branch to be on; by default the current one"`
	UpdateHead    bool          `arg:"update_head" default:"True" doc:"False only fetches"`
	ForceCheckout bool          `arg:"force_checkout" doc:"discard local edits to change the branch"`
	ForceClone    bool          `arg:"force_clone" doc:"empty a target that is no repository"`
	ForceFetch    bool          `arg:"force_fetch" doc:"accept tags that the remote has moved"`
	ForceReset    resetPolicy   `arg:"force_reset" doc:"discard local edits and commits: True, or remote-changes for only when there is an update"`
	Submodules    bool          `arg:"submodules" doc:"update submodules along with the checkout"`
	Bare          bool          `arg:"bare" doc:"keep a bare clone"`
	Mirror        bool          `arg:"mirror" doc:"keep a bare clone with all references"`
	Remote        string        `arg:"remote,word" default:"origin" doc:"the remote's name"`
	FetchTags     bool          `arg:"fetch_tags" default:"True" doc:"fetch all tags"`
	SyncTags      bool          `arg:"sync_tags" default:"True" doc:"remove the tags that the remote does not have"`
	Depth         int           `arg:"depth" doc:"clone only so many commits"`
	login
}

// checkout is a git.latest under way.
type checkout struct {
	latestArgs
	git    client
	remote map[string]string // the remote's references
	// wanted is the commit to be at; perhaps shortened if rev gave it, and "" if the remote is empty.
	wanted string
	// upstream is the remote's branch that rev stands for, if any.
	upstream string
}

func latest(ctx context.Context, v *host.View, a latestArgs) (state.Plan, error) {
	a.Bare = a.Bare || a.Mirror
	c := &checkout{latestArgs: a, git: client{a.login, v, filepath.Clean(string(a.Target)), a.Name}}
	if a.Bare && (a.Rev != "HEAD" || a.Branch != "") {
		return state.Plan{}, errors.New("'rev' and 'branch' cannot be used with 'bare' or 'mirror'")
	}
	if !isRepository(c.git.folder, a.Bare) {
		return c.planClone()
	}
	if err := c.resolve(ctx); err != nil {
		return state.Plan{}, err
	}
	if a.Bare {
		return c.planMirror(ctx)
	}
	return c.planUpdate(ctx)
}

func (c *checkout) outside() client {
	outside := c.git
	outside.folder = ""
	return outside
}

// resolve asks the remote what rev stands for.
func (c *checkout) resolve(ctx context.Context) (err error) {
	if c.remote, err = c.outside().refs(ctx, "ls-remote", "--symref", "--", c.Name); err != nil {
		return err
	}
	switch {
	case c.Rev == "HEAD":
		c.wanted, c.upstream = c.remote["HEAD"], strings.TrimPrefix(c.remote["ref:HEAD"], heads)
		if c.wanted == "" && len(c.remote) > 1 && !c.Bare {
			return errors.New("the remote's HEAD names no branch that exists: set 'rev'")
		}
	case c.remote[heads+c.Rev] != "":
		c.wanted, c.upstream = c.remote[heads+c.Rev], c.Rev
	case c.remote[tags+c.Rev] != "":
		c.wanted = cmp.Or(c.remote[tags+c.Rev+"^{}"], c.remote[tags+c.Rev])
	case len(c.Rev) >= 4 && strings.Trim(strings.ToLower(c.Rev), "0123456789abcdef") == "":
		c.wanted = strings.ToLower(c.Rev)
	default:
		return fmt.Errorf("no revision matching '%s' exists in the remote repository", c.Rev)
	}
	return nil
}

// planClone leaves the remote to Apply, since an earlier state may be what installs git, its user or its key.
func (c *checkout) planClone() (state.Plan, error) {
	inTheWay, err := occupied(c.git.folder)
	if err == nil && inTheWay && !c.ForceClone {
		err = fmt.Errorf("%s is not empty and is no git repository; force_clone would empty it", c.git.folder)
	}
	if err != nil {
		return state.Plan{}, err
	}
	preview := value.NewDict("new", redact(c.Name)+" => "+c.git.folder)
	if inTheWay {
		preview.Set("forced clone", true)
	}
	apply := func(ctx context.Context, _ *host.Host) (state.Outcome, error) {
		err := c.resolve(ctx)
		if err == nil && inTheWay {
			err = empty(c.git.folder)
		}
		if err == nil {
			err = c.clone(ctx)
		}
		if err != nil {
			return state.Outcome{}, err
		}
		outcome := state.Outcome{Comment: redact(c.Name) + " cloned to " + c.git.folder, Changes: preview}
		head, err := c.git.commit(ctx, "HEAD")
		if head != "" && !c.Bare {
			outcome = outcome.With("revision", oldNew("", head))
		}
		return outcome, err
	}
	return state.Plan{Comment: redact(c.Name) + " would be cloned to " + c.git.folder, Preview: preview, Apply: apply}, nil
}

func oldNew(old, updated string) *value.Dict {
	change := value.NewDict("old", old, "new", updated)
	if old == "" {
		change.Set("old", nil)
	}
	return change
}

// clone leaves nothing behind after a failure, so that the next run starts afresh.
func (c *checkout) clone(ctx context.Context) error {
	named := c.Rev != "HEAD" && (c.upstream != "" || c.remote[tags+c.Rev] != "")
	_, err := c.outside().run(ctx, slices.Concat(
		[]string{"clone", "--quiet"}, when(c.Mirror, "--mirror"), when(c.Bare, "--bare"), when(!c.Bare, "--origin", c.Remote),
		when(c.Depth > 0, "--depth", strconv.Itoa(c.Depth)), when(named && (c.Depth > 0 || c.remote["HEAD"] == ""), "--branch", c.Rev),
		[]string{"--", c.Name, c.git.folder})...)
	if err != nil || c.Bare || c.wanted == "" {
		return err
	}
	if c.Branch != "" {
		_, err = c.git.run(ctx, "checkout", "--quiet", "-B", c.Branch, c.wanted, "--")
	} else {
		_, err = c.git.run(ctx, "reset", "--quiet", "--hard", c.wanted, "--")
	}
	if err == nil {
		err = c.settle(ctx)
	}
	if err != nil {
		return errors.Join(err, empty(c.git.folder))
	}
	return nil
}

// settle makes the branch track the remote's, and updates the submodules.
func (c *checkout) settle(ctx context.Context) error {
	branch, onBranch, err := c.git.ask(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if onBranch && c.upstream != "" {
		if _, err = c.git.run(ctx, "config", "branch."+branch+".remote", c.Remote); err == nil {
			_, err = c.git.run(ctx, "config", "branch."+branch+".merge", heads+c.upstream)
		}
	}
	if err == nil && c.Submodules {
		_, err = c.git.run(ctx, "submodule", "update", "--init", "--recursive")
	}
	return err
}

// pointRemote plans the remote's URL. The step is nil if it is right.
func (c *checkout) pointRemote(ctx context.Context, changes *value.Dict) (step []string, err error) {
	url, exists, err := c.git.ask(ctx, "config", "--get", "remote."+c.Remote+".url")
	// Salt stores the https login in the URL.
	if err != nil || url == c.Name || c.HTTPSUser != "" && urlLogin().ReplaceAllString(url, "$1") == c.Name {
		return nil, err
	}
	changes.Set("new", redact(c.Name)+" => "+c.Remote)
	if exists {
		return []string{"remote", "set-url", "--", c.Remote, c.Name}, nil
	}
	return []string{"remote", "add", "--", c.Remote, c.Name}, nil
}

func (c *checkout) runAll(ctx context.Context, steps ...[]string) error {
	for _, step := range steps {
		if len(step) > 0 {
			if _, err := c.git.run(ctx, step...); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *checkout) planMirror(ctx context.Context) (state.Plan, error) {
	changes, updated := value.NewDict(), value.NewDict()
	point, pointErr := c.pointRemote(ctx, changes)
	local, err := c.git.refs(ctx, "show-ref")
	scopes := []string{heads, tags}
	if c.Mirror {
		scopes = []string{"refs/"}
	}
	fetch := slices.Concat([]string{"fetch", "--quiet"}, when(c.Mirror, "--prune"), []string{c.Remote})
	for _, scope := range scopes {
		fetch = append(fetch, "+"+scope+"*:"+scope+"*")
		for _, ref := range slices.Sorted(maps.Keys(c.remote)) {
			if strings.HasPrefix(ref, scope) && !strings.HasSuffix(ref, "^{}") && local[ref] != c.remote[ref] {
				updated.Set(strings.TrimPrefix(ref, heads), oldNew(local[ref], c.remote[ref]))
			}
		}
	}
	if updated.Len() > 0 {
		changes.Set("updated branches", updated)
	}
	return c.planOf(changes, cmp.Or(pointErr, err), func(ctx context.Context) error { return c.runAll(ctx, point, fetch) })
}

// planOf reports changes as apply leaves them.
func (c *checkout) planOf(changes *value.Dict, err error, apply func(context.Context) error) (state.Plan, error) {
	if err != nil || changes.Len() == 0 {
		return state.Unchanged("Repository %s is up-to-date", c.git.folder), err
	}
	return planChange(c.git.folder+" would be updated", c.git.folder+" was updated", changes, apply), nil
}

func planChange(would, did string, changes *value.Dict, apply func(context.Context) error) state.Plan {
	return state.Plan{Comment: would, Preview: changes, Apply: func(ctx context.Context, _ *host.Host) (state.Outcome, error) {
		if err := apply(ctx); err != nil {
			return state.Outcome{}, err
		}
		return state.Outcome{Comment: did, Changes: changes}, nil
	}}
}
