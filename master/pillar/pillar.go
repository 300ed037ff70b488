// Package pillar compiles a minion's pillar, on a master or in a masterless run.
package pillar

import (
	"context"
	"errors"
	"log/slog"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Compiler is a [host.PillarSource].
type Compiler struct{}

// New makes a compiler for the pillar_roots and ext_pillar of cfg. Templates can call functions.
func New(*config.Config, *module.Registry, *slog.Logger) *Compiler { return &Compiler{} }

// Compile implements [host.PillarSource].
func (c *Compiler) Compile(context.Context, host.PillarRequest) (*value.Dict, error) {
	return nil, errors.New("pillar needs the file server, which this build lacks")
}
