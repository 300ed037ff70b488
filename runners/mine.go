package runners

import (
	"context"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/mine"
	"natron/master/minions"
)

var mineModule = module.New("mine",
	Func("get", mineGet, "Return the values that minions have put in the mine.", "salt-run mine.get 'web*' network.ip_addrs"),
	Func("update", mineUpdate, "Have minions run their mine functions again.", "salt-run mine.update 'web*'"),
)

var mineCache = module.New("cache",
	Func("mine", cachedMine, "Return all that minions have put in the mine, whoever may read it.", "salt-run cache.mine 'web*'"),
	Func("clear_mine", clearMine, "Drop what minions have put in the mine.", "salt-run cache.clear_mine 'web*'"),
	Func("clear_mine_func", clearMineFunction, "Drop one of minions' mine functions.",
		"salt-run cache.clear_mine_func 'web*' clear_mine_func_flag=network.ip_addrs"),
)

// mineGet asks under the master's id, as Salt does: pillar files call it on behalf of any minion.
func mineGet(ctx context.Context, m *Master, q mine.Query) (*value.Dict, error) {
	return m.Mine.Get(ctx, m.Config.ID, q)
}

type mineTarget struct {
	Target any    `arg:"tgt,required" doc:"the minions"`
	Type   string `arg:"tgt_type" default:"glob" doc:"how to read tgt"`
}

type mineUpdateArgs struct {
	mineTarget
	Clear     bool `arg:"clear" doc:"drop their other entries"`
	Functions any  `arg:"mine_functions" doc:"run these instead of the configured ones"`
}

func mineUpdate(ctx context.Context, m *Master, a mineUpdateArgs) (*value.Dict, error) {
	returns, args := value.NewDict(), module.Args{Named: value.NewDict("clear", a.Clear, "mine_functions", a.Functions)}
	return returns, m.Ask(ctx, TargetArgs{Target: a.Target, Type: a.Type}, "mine.update", args, func(e jobs.Ending) error {
		if returns.Put(e.Minion, false); e.Fate == jobs.Returned {
			returns.Put(e.Minion, e.Return)
		}
		return nil
	})
}

func (a mineTarget) each(ctx context.Context, m *Master, visit func(id string) error) (bool, error) {
	selection, err := m.Minions.Resolve(ctx, minions.Target{Expr: a.Target, Type: a.Type})
	for _, id := range selection.IDs {
		if err == nil {
			err = visit(id)
		}
	}
	return err == nil, err
}

func cachedMine(ctx context.Context, m *Master, a mineTarget) (*value.Dict, error) {
	all := value.NewDict()
	_, err := a.each(ctx, m, func(id string) error {
		all.Put(id, value.Clone(m.Mine.Of(id).Copy()))
		return nil
	})
	return all, err
}

func clearMine(ctx context.Context, m *Master, a mineTarget) (bool, error) {
	return a.each(ctx, m, func(id string) error { return m.Mine.Flush(ctx, id) })
}

type mineFunctionArgs struct {
	mineTarget
	Function string `arg:"clear_mine_func_flag,required" doc:"the mine function"`
}

func clearMineFunction(ctx context.Context, m *Master, a mineFunctionArgs) (bool, error) {
	return a.each(ctx, m, func(id string) error { return m.Mine.Change(ctx, id, mine.Change{Delete: []string{a.Function}}) })
}
