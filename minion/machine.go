// Package minion acts on one host: it is the daemon, and what salt-call runs in its place.
//
// A minion is a value with no process-wide state. A job is a goroutine, and a panic in it fails that job alone.
package minion

import (
	"log/slog"
	"sync"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/files"
	"natron/master/pillar"
	"natron/minion/grains"
	"natron/minion/host"
	"natron/minion/modules"
)

// builtIn never changes, so all the minions of a process share it.
var builtIn = sync.OnceValue(func() *module.Registry { return module.NewRegistry(modules.All()...) })

// newMachine has everything but a link.
func newMachine(cfg *config.Config, log *slog.Logger) *host.Machine {
	return &host.Machine{
		Config: cfg, Log: log, Functions: builtIn(),
		GatherGrains: func() (*value.Dict, error) { return grains.Gather(cfg) },
	}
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
	server, err := files.NewServer(m.Config, m.Log)
	m.Link = host.Link{Files: server.At(""), Pillar: pillar.New(m.Config, m.Functions, m.Log)}
	return err
}
