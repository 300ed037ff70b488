// Package retry waits for something to become true.
package retry

import (
	"context"
	"time"

	"natron/internal/work"
)

// Until calls try, with a pause between calls, until it reports true or fails, or until a call ends after the
// limit. It reports whether try ever reported true.
func Until(ctx context.Context, limit, pause time.Duration, try func() (bool, error)) (bool, error) {
	for deadline := time.Now().Add(limit); ; {
		if done, err := try(); done || err != nil || !time.Now().Before(deadline) {
			return done && err == nil, err
		}
		if err := work.Sleep(ctx, min(pause, time.Until(deadline))); err != nil {
			return false, err
		}
	}
}
