package gitfs

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"

	"natron/internal/config"
	"natron/minion/host"
)

// followEnv, as a branch, stands for the one that the minion's pillarenv names.
const followEnv = "__env__"

// pillarSettings are what the git ext_pillar takes for each remote, and with git_pillar_ before them for all.
type pillarSettings struct {
	access
	place
	Branch   string `arg:"branch" default:"master"`
	Base     string `arg:"base" default:"master"`
	Env      string `arg:"env"`
	AllEnvs  string `arg:"all_saltenvs"`
	Fallback string `arg:"fallback"`
}

type pillarSource struct {
	pillarSettings
	remote *remote
}

// Pillar is the remotes of one git entry of ext_pillar.
type Pillar struct {
	remotes
	sources []pillarSource
}

// PillarTree is one remote's files, in one environment.
type PillarTree struct {
	host.Files
	Env string
	// Mounted says that it has no top file of its own, and is there for the others to include.
	Mounted bool
}

// NewPillar reads a list of "BRANCH URL", each perhaps with settings, and fetches nothing yet.
func NewPillar(cfg *config.Config, list any, log *slog.Logger) (*Pillar, error) {
	p := &Pillar{}
	err := eachRemote(cfg, "git_pillar_", list, func(location string, settings pillarSettings) (err error) {
		s := pillarSource{pillarSettings: settings}
		if branch, url, named := strings.Cut(location, " "); named {
			s.Branch, location = branch, strings.TrimSpace(url)
		}
		s.remote, err = p.add(cfg, location, settings.access, log)
		p.sources = append(p.sources, s)
		return err
	})
	if err != nil {
		return nil, cfg.ErrorAt(fmt.Errorf("the git ext_pillar: %w", err), "ext_pillar")
	}
	return p, nil
}

// Trees returns the trees of a pillarenv, or of all if that is "". A named branch that is missing is an error.
func (p *Pillar) Trees(ctx context.Context, pillarEnv, saltEnv string) (trees []PillarTree, err error) {
	for _, s := range p.sources {
		branch, env := s.branchAndEnv(cmp.Or(pillarEnv, saltEnv, "base"))
		if pillarEnv != "" && env != pillarEnv {
			continue
		}
		at, err := s.remote.current(ctx)
		if err != nil {
			return nil, err
		}
		commit := cmp.Or(at.branches[branch], at.tags[branch], at.branches[s.Fallback], at.tags[s.Fallback])
		if commit.IsZero() && s.Branch == followEnv {
			continue
		} else if commit.IsZero() {
			return nil, fmt.Errorf("git remote %s has no branch or tag '%s'", s.remote, branch)
		}
		find := func(asked string) (checkout, bool) { return checkout{s.place, commit}, asked == env }
		trees = append(trees, PillarTree{view{&s.remote.objects, []string{env}, find}, env, s.Mountpoint != ""})
	}
	return trees, nil
}

func (s pillarSource) branchAndEnv(asked string) (branch, env string) {
	switch {
	case s.Branch != followEnv && s.Branch == s.Base:
		return s.Branch, cmp.Or(s.Env, "base")
	case s.Branch != followEnv:
		return s.Branch, cmp.Or(s.Env, s.Branch)
	case asked == "base":
		return cmp.Or(s.AllEnvs, s.Base), cmp.Or(s.Env, asked)
	}
	return cmp.Or(s.AllEnvs, asked), cmp.Or(s.Env, asked)
}
