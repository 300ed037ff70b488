package saltutil

import (
	"context"
	"errors"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/extension"
	"natron/minion/modules/state"
)

// Extensions lists the functions that fetch and reload users' own Python.
var Extensions = module.New("saltutil", append(syncFunctions(),
	module.Func("sync_all", syncAll, "Fetch the extensions of every kind, and refresh grains and pillar.", "salt '*' saltutil.sync_all").
		Ignoring("clean_pillar_cache"),
	module.Func("refresh_modules", refreshModules, "Load the synced extensions anew.", "salt '*' saltutil.refresh_modules").
		Ignoring("async").Daemon(),
	module.Func("list_extmods", listSynced, "List the synced extensions by kind.", "salt '*' saltutil.list_extmods").Harmless(),
)...)

func kinds(masterless bool) []extension.Kind {
	names := []string{
		"beacons", "clouds", "engines", "executors", "grains", "log_handlers", "matchers", "modules", "output",
		"proxymodules", "renderers", "returners", "sdb", "serializers", "states", "thorium", "utils",
	}
	if masterless {
		names = append(names, "pillar", "tops", "wrapper")
	}
	return extension.Kinds(names...)
}

type syncArgs struct {
	Envs      []string `arg:"saltenv,commas" doc:"the environments; by default those in which the top file names this minion, or base"`
	Refresh   bool     `arg:"refresh" default:"true" doc:"after a sync of grains, of pillar or of all, compile the pillar again"`
	Whitelist any      `arg:"extmod_whitelist" doc:"the only extensions to sync, or by kind a list of them"`
	Blacklist any      `arg:"extmod_blacklist" doc:"extensions not to sync, or by kind a list of them"`
}

func syncFunctions() (functions []*module.Function) {
	for _, kind := range kinds(true) {
		one := func(ctx context.Context, h *host.Host, a syncArgs) (any, error) {
			if !slices.Contains(kinds(h.Master == nil), kind) {
				return nil, errors.New("only a masterless minion syncs _" + kind.Folder)
			}
			a.Refresh = a.Refresh && (kind.Name == "grains" || kind.Name == "pillar")
			fetched, err := sync(ctx, h, a, kind)
			return fetched.Get(kind.Name), err
		}
		name := "sync_" + kind.Name
		functions = append(functions, module.Func(name, one, "Fetch the extensions in salt://_"+kind.Folder+", and list those that changed.",
			"salt '*' saltutil."+name).Ignoring("clean_pillar_cache"))
	}
	return functions
}

func syncAll(ctx context.Context, h *host.Host, a syncArgs) (*value.Dict, error) {
	return sync(ctx, h, a, kinds(h.Master == nil)...)
}

func sync(ctx context.Context, h *host.Host, a syncArgs, kinds ...extension.Kind) (_ *value.Dict, err error) {
	if len(a.Envs) == 0 {
		if a.Envs, err = state.TopEnvs(ctx, h); err != nil {
			return nil, err
		}
	}
	report, err := extension.Sync(ctx, h, kinds, extension.Selection{Envs: a.Envs, Whitelist: a.Whitelist, Blacklist: a.Blacklist})
	if report.Grains || a.Refresh {
		err = errors.Join(err, h.RefreshGrains())
	}
	// The pillar may need what a later sync brings, so this one has not failed.
	if err == nil && a.Refresh {
		if err := h.RefreshPillar(ctx); err != nil {
			h.Log.Error("The extensions are synced, but the pillar does not compile", "error", err)
		}
	}
	return report.Fetched, err
}

func refreshModules(_ context.Context, h *host.Host, _ module.NoArgs) (bool, error) {
	set, err := extension.Of(h.Machine)
	if err == nil {
		set.Reload()
	}
	return err == nil, err
}

func listSynced(_ context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	set, err := extension.Of(h.Machine)
	if err != nil {
		return nil, err
	}
	return set.Synced(), nil
}
