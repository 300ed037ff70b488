package auth

import (
	"context"
	"hash/maphash"
	"time"

	"natron/internal/work"
)

const (
	lanes       = 256
	triesAtOnce = 4
	failureTime = time.Second
)

// throttle gives each source a few places in which to try a password. A failure keeps its place for a second, so
// guessing in parallel gains nothing, and nobody can lock an account by failing in its name.
type throttle struct {
	seed   maphash.Seed
	places [lanes]chan struct{}
}

func newThrottle() *throttle {
	t := &throttle{seed: maphash.MakeSeed()}
	for i := range t.places {
		t.places[i] = make(chan struct{}, triesAtOnce)
	}
	return t
}

func (t *throttle) try(ctx context.Context, source string, attempt func() error) error {
	places := t.places[maphash.String(t.seed, source)%lanes]
	select {
	case places <- struct{}{}:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	began, leave := time.Now(), func() { <-places }
	err := attempt()
	if err == nil {
		leave()
		return nil
	}
	left := failureTime - time.Since(began)
	time.AfterFunc(left, leave) // also if the caller hangs up
	_ = work.Sleep(ctx, left)   // the failure stands either way
	return err
}
