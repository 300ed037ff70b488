package runners

import (
	"context"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/extension"
)

var saltutil = module.New("saltutil", append(syncRunners(),
	Func("sync_all", syncAll, "Fetch the master's own extensions of every kind.", "salt-run saltutil.sync_all"))...)

func masterKinds() []extension.Kind {
	names := slices.DeleteFunc(extension.Unused(), func(name string) bool { return name == "log_handlers" || name == "matchers" })
	return extension.Kinds(append(names, "engines", "grains", "modules", "pillar", "proxymodules", "renderers", "returners", "runners", "states", "utils")...)
}

func syncRunners() (functions []*module.Function) {
	for _, kind := range masterKinds() {
		one := func(ctx context.Context, m *Master, a extension.Selection) (any, error) {
			fetched, err := m.sync(ctx, a, kind)
			return fetched.Get(kind.Name), err
		}
		name := "sync_" + kind.Name
		f := Func(name, one, "Fetch salt://_"+kind.Folder+" for the master's own use, and list what changed.", "salt-run saltutil."+name)
		if kind.Name == "tokens" {
			f.Alias("sync_eauth_tokens")
		}
		functions = append(functions, f)
	}
	return functions
}

func syncAll(ctx context.Context, m *Master, a extension.Selection) (*value.Dict, error) {
	return m.sync(ctx, a, masterKinds()...)
}

func (m *Master) sync(ctx context.Context, a extension.Selection, kinds ...extension.Kind) (*value.Dict, error) {
	report, err := extension.Sync(ctx, m.Host(), kinds, a)
	if err == nil && report.Grains {
		err = m.Host().RefreshGrains()
	}
	return report.Fetched, err
}

// Host begins the call's work on the master's own machine.
func (m *Master) Host() *host.Host { return m.Machine.NewHost(host.Job{JID: m.JID, User: m.User}) }
