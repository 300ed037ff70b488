// Package minion acts on one host: it is the daemon, and what salt-call runs in its place.
//
// A minion is a value with no process-wide state. A job is a goroutine, and a panic in it fails that job alone.
package minion

import (
	"log/slog"
	"slices"
	"sync"

	"natron/internal/config"
	"natron/internal/module"
	"natron/master/files"
	"natron/master/pillar"
	"natron/minion/host"
	"natron/minion/modules"
	"natron/minion/modules/extension"
	"natron/orchestrate"
)

// builtIn never changes, so all the minions of a process share it.
var builtIn = sync.OnceValue(func() *module.Registry {
	return module.NewRegistry(slices.Concat(modules.All(), orchestrate.Masterless(), []module.Module{besideMaster})...)
})

// newMachine has everything but a link.
func newMachine(cfg *config.Config, log *slog.Logger) *host.Machine {
	m := &host.Machine{Config: cfg, Log: log, Functions: builtIn()}
	m.GatherGrains = extension.Attach(m).GatherGrains
	return m
}

// Masterless makes a machine that reads its own file_roots and pillar_roots.
func Masterless(cfg *config.Config, log *slog.Logger) (*host.Machine, error) {
	m := newMachine(cfg, log)
	return m, useOwnTrees(m)
}

func isMasterless(cfg *config.Config) bool {
	return cfg.Options.Text("file_client") == "local" || cfg.Options.Text("master_type") == "disable"
}

func useOwnTrees(m *host.Machine) error {
	set, err := extension.Of(m)
	if err != nil {
		return err
	}
	if err := set.Err(); err != nil {
		return err
	}
	server, err := files.NewServer(m.Config, m.Log)
	m.Link = host.Link{Files: server.At(""), Pillar: pillar.New(m.Config, set.ForPillar(), m.Log)}
	return err
}
