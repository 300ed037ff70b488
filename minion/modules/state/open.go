package state

import (
	"context"
	"fmt"

	"natron/minion/host"
	"natron/sls/compile"
	"natron/sls/run"
)

// Session is the compiler and the engine's options as a state function would set them up, for a caller that runs
// the states itself, as an orchestration does. It holds no turn among the machine's state runs.
type Session struct {
	Host     *host.Host
	Compiler *compile.Compiler
	Env      string
	Engine   run.Options
}

// Open compiles the pillar and settles the options of one run.
func Open(ctx context.Context, h *host.Host, a Common) (*Session, error) {
	s, err := newSession(ctx, h, a)
	if err != nil {
		return nil, err
	}
	if err := s.loadPillar(ctx); err != nil {
		return nil, fmt.Errorf("the pillar failed to render, so nothing was applied: %w", err)
	}
	err = s.settle(ctx, a)
	return &Session{s.Host, s.Compiler, s.env(), s.engine}, err
}

// SLS compiles the named files, less those that an exclude argument names.
func (s *Session) SLS(ctx context.Context, names []string, exclude any) ([]compile.Chunk, error) {
	return s.Compiler.SLS(ctx, s.Env, names, commaItems(exclude)...)
}
