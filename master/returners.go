package master

import (
	"context"

	"natron/master/returners"
)

func (h *hub) wireReturners(ctx context.Context) error {
	feeds, err := returners.Feeds(ctx, h.Machine, h.Store)
	for _, feed := range feeds {
		h.Jobs.KeepFor(feed.Position)
		h.parts = append(h.parts, feed.Run)
	}
	return err
}
