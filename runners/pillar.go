package runners

import (
	"context"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

var pillarModule = module.New("pillar",
	Func("show_pillar", showPillar, "Compile a minion's pillar from the grains that the master holds.", "salt-run pillar.show_pillar web1"),
	Func("show_top", showTop, "Show the pillar's top file as it renders for a minion.", "salt-run pillar.show_top web1"),
)

var gitPillar = module.New("git_pillar",
	Func("update", updateGitPillar, "Fetch the pillar's git remotes now. It fails if one cannot be reached.", "salt-run git_pillar.update").
		Ignoring("branch", "repo"),
)

func updateGitPillar(ctx context.Context, m *Master, _ module.NoArgs) (bool, error) {
	return true, m.Pillar.UpdateGit(ctx)
}

type pillarArgs struct {
	Minion    string      `arg:"minion" default:"*" doc:"the minion's id"`
	SaltEnv   string      `arg:"saltenv" doc:"the environment of the states"`
	PillarEnv string      `arg:"pillarenv" doc:"use only this pillar environment"`
	Grains    *value.Dict `arg:",rest" doc:"grains to assume"`
}

func (m *Master) pillarRequest(a pillarArgs) host.PillarRequest {
	grains := m.Minions.Grains(a.Minion).Copy().Update(a.Grains)
	return host.PillarRequest{ID: a.Minion, Grains: grains, SaltEnv: a.SaltEnv, PillarEnv: a.PillarEnv}
}

func showPillar(ctx context.Context, m *Master, a pillarArgs) (*value.Dict, error) {
	return m.Pillar.Compile(ctx, m.pillarRequest(a))
}

func showTop(ctx context.Context, m *Master, a pillarArgs) (*value.Dict, error) {
	return m.Pillar.ShowTop(ctx, m.pillarRequest(a))
}
