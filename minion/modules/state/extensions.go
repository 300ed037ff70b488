package state

import (
	"context"
	"fmt"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/extension"
	"natron/sls/top"
)

// TopEnvs lists the environments in which the top file gives the minion states.
func TopEnvs(ctx context.Context, h *host.Host) ([]string, error) {
	s, err := newSession(ctx, h, Common{})
	if err != nil {
		return nil, err
	}
	pillar, err := h.Pillar(ctx)
	if err != nil {
		pillar = value.NewDict() // it may be waiting for the very extension that is to be synced
	}
	s.UsePillar(pillar)
	matches, err := s.Top(ctx, s.options.SaltEnv)
	if err != nil {
		return nil, fmt.Errorf("cannot tell the environments from the top file; name them with saltenv: %w", err)
	}
	return byEnv(matches).Keys(), nil
}

// highstateMatches reads the top file and syncs the extensions of its environments. New grains make a new pillar,
// and either may change what the top file selects.
func (s *session) highstateMatches(ctx context.Context) ([]top.Match, error) {
	matches, err := s.Top(ctx, s.options.SaltEnv)
	if err != nil {
		return nil, err
	}
	newGrains, err := extension.Autoload(ctx, s.Host, byEnv(matches).Keys())
	if err != nil || !newGrains {
		return matches, err
	}
	if err := s.RefreshPillar(ctx); err != nil {
		return nil, err
	}
	if err := s.loadPillar(ctx); err != nil {
		return nil, err
	}
	return s.Top(ctx, s.options.SaltEnv)
}
