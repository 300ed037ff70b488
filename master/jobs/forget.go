package jobs

import (
	"context"
	"time"

	"natron/bus"
	"natron/internal/work"
)

const forgetEvery = time.Minute

// KeepFor names a reader of the log: with job_cache off, returns after the sequence number that position gives are
// kept for it. Call it before the master serves.
func (s *Service) KeepFor(position func() uint64) { s.readers = append(s.readers, position) }

// Forget runs until ctx ends. With job_cache off, it removes returns once they are a minute old, which is time for
// a tail to show them, and neither an open job nor a named reader needs them.
func (s *Service) Forget(ctx context.Context) error {
	var aMinuteAgo bus.Span
	for forgotten := uint64(0); !s.Cache && work.Sleep(ctx, forgetEvery) == nil; {
		var err error
		if upTo := s.needless(aMinuteAgo.Last); upTo > forgotten {
			if err = s.store.Forget(ctx, "salt/job", "ret", upTo+1); err == nil {
				forgotten = upTo
			}
		}
		if err == nil {
			aMinuteAgo, err = s.store.Span(ctx)
		}
		if err != nil && ctx.Err() == nil {
			s.log.Error("Old returns could not be removed", "error", err)
		}
	}
	return nil
}

func (s *Service) needless(upTo uint64) uint64 {
	for _, position := range s.readers {
		upTo = min(upTo, position())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, j := range s.active {
		upTo = min(upTo, j.Seq)
	}
	return upTo
}
