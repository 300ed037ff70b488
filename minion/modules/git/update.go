package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/sls/state"
)

// worktree is the condition of a checkout.
type worktree struct {
	head, branch string
	edited       bool
	hasWanted    bool
}

func (c *checkout) inspect(ctx context.Context) (w worktree, err error) {
	var branchErr, wantedErr, statusErr error
	w.head, err = c.git.commit(ctx, "HEAD")
	if err != nil {
		return w, err
	}
	w.branch, _, branchErr = c.git.ask(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	if w.hasWanted = c.wanted == "" || c.wanted == w.head; !w.hasWanted {
		var full string
		full, wantedErr = c.git.commit(ctx, c.wanted)
		c.wanted, w.hasWanted = cmp.Or(full, c.wanted), full != ""
	}
	status, statusErr := c.git.run(ctx, "status", "--porcelain", "--untracked-files=no", "--ignore-submodules")
	w.edited = status != ""
	return w, errors.Join(branchErr, wantedErr, statusErr)
}

func (c *checkout) planUpdate(ctx context.Context) (state.Plan, error) {
	w, err := c.inspect(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	changes := value.NewDict()
	point, pointErr := c.pointRemote(ctx, changes)
	dropTags, tagsErr := c.compareTags(ctx, changes)
	moves := c.UpdateHead && c.wanted != "" && w.head != c.wanted
	switches := c.UpdateHead && c.wanted != "" && c.Branch != "" && c.Branch != w.branch
	discards := w.edited && (moves || switches || c.UpdateHead && c.ForceReset.always)
	switch {
	case discards && !c.ForceReset.allowed && (!switches || !c.ForceCheckout):
		return state.Plan{}, fmt.Errorf("%s has uncommitted changes; force_reset would discard them", c.git.folder)
	case discards:
		changes.Set("forced update", true)
	case !c.UpdateHead && !w.hasWanted:
		changes.Set("fetched", c.wanted)
	}
	if switches {
		changes.Set("local branch", oldNew(w.branch, c.Branch))
	}
	if moves {
		changes.Set("revision", oldNew(w.head, c.wanted))
	}
	if (moves || switches) && w.hasWanted {
		err = c.checkForward(ctx, w, changes)
	}
	return c.planOf(changes, errors.Join(pointErr, tagsErr, err), func(ctx context.Context) error {
		if err := c.runAll(ctx, point, dropTags, c.fetchStep()); err != nil || !moves && !switches && !discards {
			return err
		}
		return c.move(ctx, w, changes)
	})
}

// compareTags notes the tags that come and go, and gives the step that removes the latter.
func (c *checkout) compareTags(ctx context.Context, changes *value.Dict) (step []string, err error) {
	local, err := c.git.refs(ctx, "show-ref", "--tags")
	var added, dropped []string
	for _, ref := range slices.Sorted(maps.Keys(c.remote)) {
		name, isTag := strings.CutPrefix(ref, tags)
		if isTag && !strings.HasSuffix(ref, "^{}") && local[ref] == "" && c.fetchesTags() {
			added = append(added, name)
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(local)) {
		if c.SyncTags && c.remote[ref] == "" {
			dropped = append(dropped, strings.TrimPrefix(ref, tags))
		}
	}
	if added != nil {
		changes.Set("new_tags", added)
	}
	if dropped != nil {
		changes.Set("deleted_tags", dropped)
		step = append([]string{"tag", "--delete", "--"}, dropped...)
	}
	return step, err
}

// fetchesTags is false for a shallow clone, which all tags would fill with history.
func (c *checkout) fetchesTags() bool { return c.FetchTags && c.Depth == 0 }

func (c *checkout) fetchStep() []string {
	branches := "*"
	if c.Depth > 0 && c.upstream != "" {
		branches = c.upstream
	}
	return slices.Concat(
		[]string{"fetch", "--quiet"}, when(c.ForceFetch, "--force"), when(c.fetchesTags(), "--tags"),
		[]string{c.Remote, "+" + heads + branches + ":refs/remotes/" + c.Remote + "/" + branches},
		when(c.remote[tags+c.Rev] != "" && !c.fetchesTags(), tags+c.Rev+":"+tags+c.Rev))
}

// checkForward refuses a move that would drop commits from a branch, unless that is allowed.
func (c *checkout) checkForward(ctx context.Context, w worktree, changes *value.Dict) (err error) {
	base := w.head
	if c.Branch != "" && c.Branch != w.branch {
		base, err = c.git.commit(ctx, heads+c.Branch)
	}
	if err != nil || base == "" {
		return err
	}
	_, forward, err := c.git.ask(ctx, "merge-base", "--is-ancestor", base, c.wanted)
	switch {
	case err != nil || forward:
		return err
	case !c.ForceReset.allowed:
		return fmt.Errorf("going from %.7s to %.7s is not a fast-forward; force_reset would allow it", base, c.wanted)
	}
	changes.Set("forced update", true)
	return nil
}

func (c *checkout) move(ctx context.Context, w worktree, changes *value.Dict) error {
	full, err := c.git.commit(ctx, cmp.Or(c.wanted, "HEAD"))
	if err != nil || full == "" {
		return cmp.Or(err, fmt.Errorf("no revision matching '%s' exists in the remote repository", c.Rev))
	}
	if c.wanted = full; changes.Has("revision") {
		changes.Set("revision", oldNew(w.head, full))
	}
	if err := c.checkForward(ctx, w, changes); err != nil {
		return err
	}
	// Without --hard or --force, git refuses to overwrite a file that it does not track.
	forced := changes.Has("forced update") || c.ForceReset.allowed
	step := []string{"merge", "--quiet", "--ff-only", full}
	switch {
	case c.Branch != "" && c.Branch != w.branch:
		step = slices.Concat([]string{"checkout", "--quiet"}, when(forced, "--force"), []string{"-B", c.Branch, full, "--"})
	case forced:
		step = []string{"reset", "--quiet", "--hard", full, "--"}
	}
	if err := c.runAll(ctx, step); err != nil {
		return err
	}
	return c.settle(ctx)
}
