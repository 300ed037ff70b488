package gitfs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

// fileSettings are what gitfs_remotes takes for each remote, and with gitfs_ before them for all.
type fileSettings struct {
	access
	place
	Base      string      `arg:"base" default:"master"`
	OnlyEnv   string      `arg:"env"`
	AllEnvs   string      `arg:"all_saltenvs"`
	Fallback  string      `arg:"fallback"`
	Envs      *value.Dict `arg:"saltenv"`
	Whitelist []string    `arg:"saltenv_whitelist" alias:"env_whitelist"`
	Blacklist []string    `arg:"saltenv_blacklist" alias:"env_blacklist"`
	RefTypes  []string    `arg:"ref_types,commas" default:"branch,tag,sha"`
	NoMapping bool        `arg:"disable_saltenv_mapping"`
}

type envSettings struct {
	Ref        string  `arg:"ref"`
	Root       *string `arg:"root"`
	Mountpoint *string `arg:"mountpoint"`
}

type source struct {
	fileSettings
	remote *remote
	mapped map[string]envSettings
}

// Backend is the remotes of gitfs_remotes.
type Backend struct {
	remotes
	sources []source

	mu     sync.Mutex
	latest Snapshot
}

// Snapshot is the backend as it was between two fetches.
type Snapshot struct {
	// Version is the same for the same commits, in any life of the master.
	Version string
	// Trees has one for each remote, in order.
	Trees []host.Files

	of []*refs
}

// NewBackend reads the options, and fetches nothing yet.
func NewBackend(cfg *config.Config, log *slog.Logger) (*Backend, error) {
	b := &Backend{}
	err := eachRemote(cfg, "gitfs_", cfg.Options.Get("gitfs_remotes"), func(location string, settings fileSettings) (err error) {
		s := source{fileSettings: settings, mapped: map[string]envSettings{}}
		for env, given := range settings.Envs.All() {
			var mapped envSettings
			err = cmp.Or(err, module.Convert(&mapped, given))
			s.mapped[env] = mapped
		}
		if err == nil {
			s.remote, err = b.add(cfg, location, settings.access, log)
		}
		b.sources = append(b.sources, s)
		return err
	})
	if err != nil {
		return nil, cfg.ErrorAt(fmt.Errorf("gitfs_remotes: %w", err), "gitfs_remotes")
	}
	return b, nil
}

// Snapshot returns the trees as they are now.
func (b *Backend) Snapshot(ctx context.Context) (Snapshot, error) {
	now := make([]*refs, len(b.sources))
	for i, s := range b.sources {
		var err error
		if now[i], err = s.remote.current(ctx); err != nil {
			return Snapshot{}, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(now, b.latest.of) {
		digest := sha256.New()
		b.latest = Snapshot{of: now}
		for i, s := range b.sources {
			fmt.Fprint(digest, *now[i]) // maps print in key order
			b.latest.Trees = append(b.latest.Trees, s.view(now[i]))
		}
		b.latest.Version = fmt.Sprintf("%.12x", digest.Sum(nil))
	}
	return b.latest, nil
}

func (s source) view(at *refs) view {
	names := slices.Collect(maps.Keys(s.mapped))
	if names = append(names, "base", s.OnlyEnv); !s.NoMapping && s.AllEnvs == "" {
		names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(at.branches)), maps.Keys(at.tags))
	}
	v := view{objects: &s.remote.objects, find: func(env string) (checkout, bool) { return s.checkout(at, env) }}
	for _, env := range slices.Compact(slices.Sorted(slices.Values(names))) {
		// The base branch has no environment of its own name, and a fallback makes none.
		if _, found := s.commit(at, s.refOf(env)); found && s.allows(env) && (env != s.Base || env == "base" || s.mapped[env].Ref != "") {
			v.envs = append(v.envs, env)
		}
	}
	return v
}

func (s source) allows(env string) bool {
	listed := func(expr string) bool { return pattern.GlobOrRegexp(expr, env) }
	return env != "" && (s.OnlyEnv == "" || env == s.OnlyEnv) &&
		(len(s.Whitelist) == 0 || slices.ContainsFunc(s.Whitelist, listed)) && !slices.ContainsFunc(s.Blacklist, listed)
}

func (s source) refOf(env string) string {
	switch {
	case s.AllEnvs != "":
		return s.AllEnvs
	case s.mapped[env].Ref != "":
		return s.mapped[env].Ref
	case env == "base":
		return s.Base
	case s.NoMapping:
		return ""
	}
	return env
}

func (s source) commit(at *refs, ref string) (plumbing.Hash, bool) {
	if hash, ok := at.branches[ref]; ok && slices.Contains(s.RefTypes, "branch") {
		return hash, true
	}
	if hash, ok := at.tags[ref]; ok && slices.Contains(s.RefTypes, "tag") {
		return hash, true
	}
	if !plumbing.IsHash(ref) || !slices.Contains(s.RefTypes, "sha") {
		return plumbing.ZeroHash, false
	}
	_, err := s.remote.objects.root(plumbing.NewHash(ref))
	return plumbing.NewHash(ref), err == nil
}

func (s source) checkout(at *refs, env string) (checkout, bool) {
	commit, found := s.commit(at, s.refOf(env))
	if !found {
		commit, found = s.commit(at, s.Fallback)
	}
	mapped := s.mapped[env]
	return checkout{place{*cmp.Or(mapped.Root, &s.Root), *cmp.Or(mapped.Mountpoint, &s.Mountpoint)}, commit}, found && s.allows(env)
}
