package runners

import (
	"context"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/minions"
)

var cache = module.New("cache",
	Func("grains", cachedGrains, "Return the grains that the master holds for minions.", "salt-run cache.grains 'web*'"),
	Func("pillar", cachedPillar, "Return the pillar that the master holds for minions.", "salt-run cache.pillar 'web*'"),
	Func("clear_grains", clearer(true), "Drop minions' grains, until they next connect or refresh their pillar.", "salt-run cache.clear_grains web1"),
	Func("clear_pillar", clearer(false), "Drop minions' pillar, which is compiled again when a target needs it.", "salt-run cache.clear_pillar web1"),
	Func("clear_all", clearAll, "Drop all that the master holds for minions.", "salt-run cache.clear_all web1"),
)

// WhichArgs choose minions whose data the master holds.
type WhichArgs struct {
	Target any    `arg:"tgt,required" doc:"the minions"`
	Type   string `arg:"tgt_type" default:"glob" doc:"how to read tgt"`
}

// eachMinion returns what describe gives for each minion of a target, unless that is nil.
func (m *Master) eachMinion(ctx context.Context, a WhichArgs, describe func(id string) (*value.Dict, error)) (*value.Dict, error) {
	selection, err := m.Minions.Resolve(ctx, minions.Target{Expr: a.Target, Type: a.Type})
	described := value.NewDict()
	for _, id := range selection.IDs {
		data, err := describe(id)
		if err != nil {
			return nil, err
		}
		if data != nil {
			described.Put(id, value.Clone(data))
		}
	}
	return described, err
}

func cachedGrains(ctx context.Context, m *Master, a WhichArgs) (*value.Dict, error) {
	return m.eachMinion(ctx, a, func(id string) (*value.Dict, error) { return m.Minions.Grains(id), nil })
}

func cachedPillar(ctx context.Context, m *Master, a WhichArgs) (*value.Dict, error) {
	return m.eachMinion(ctx, a, func(id string) (*value.Dict, error) { return m.Minions.Pillar(ctx, id) })
}

func clearer(grains bool) func(context.Context, *Master, WhichArgs) (bool, error) {
	return func(ctx context.Context, m *Master, a WhichArgs) (bool, error) {
		_, err := m.eachMinion(ctx, a, func(id string) (*value.Dict, error) {
			m.Minions.Clear(id, grains)
			return nil, nil
		})
		return true, err
	}
}

func clearAll(ctx context.Context, m *Master, a WhichArgs) (bool, error) {
	_, err := m.eachMinion(ctx, a, func(id string) (*value.Dict, error) { return nil, m.Minions.Forget(ctx, id) })
	return true, err
}
