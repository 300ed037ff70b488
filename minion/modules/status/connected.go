package status

import (
	"context"

	"natron/internal/module"
	"natron/minion/host"
)

func connected(_ context.Context, h *host.Host, _ module.NoArgs) (bool, error) {
	up := host.Part[host.Connection](h.Machine).Up
	return up != nil && up(), nil
}
