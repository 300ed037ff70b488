package work

import (
	"context"
	"time"
)

// Sleep waits, unless ctx ends first; it then returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
