package master

import (
	"context"

	"natron/internal/value"
	"natron/minion/modules/extension"
)

// wireExtensions offers the master to users' own Python, and runs its engines.
func (h *hub) wireExtensions(context.Context) error {
	set, err := extension.Of(h.Machine)
	if err != nil {
		return err
	}
	set.Services = h.ServePython
	engines, err := set.Engines(func(ctx context.Context, tag string, data *value.Dict) error {
		_, err := h.Store.Fire(ctx, tag, data)
		return err
	})
	h.parts = append(h.parts, engines)
	return err
}
