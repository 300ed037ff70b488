package bus

import (
	"context"
	"errors"
	"time"

	"natron/internal/work"
)

const (
	// leaseTTL outlasts the election of a new leader for the bucket.
	leaseTTL   = 20 * time.Second
	leaseRenew = leaseTTL / 4
)

// ErrLeaseLost is the cause with which work is cancelled when another master may have taken it over.
var ErrLeaseLost = errors.New("the lease has passed to another master")

// Leases sees to it that a piece of work, such as the reactor or one orchestration, runs on one master at a time.
type Leases struct {
	bucket *Bucket
	node   string
	// alone says that no other master shares the store.
	alone bool
}

// Leases opens the store's leases.
func (s *Store) Leases(ctx context.Context) (*Leases, error) {
	bucket, err := s.Bucket(ctx, "leases", leaseTTL)
	return &Leases{bucket, s.Node, s.Replicas <= 1}, err
}

// Hold waits for a lease, runs task and gives the lease up. A master takes over at once from its own earlier life.
// If the lease is lost, task's ctx is cancelled with [ErrLeaseLost].
func (l *Leases) Hold(ctx context.Context, name string, task func(context.Context) error) error {
	if l.alone { // there is nobody to keep out, and renewals would keep an idle master's disk busy
		return task(ctx)
	}
	for l.take(ctx, name) != nil {
		if err := work.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	held, lose := context.WithCancelCause(ctx)
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		lose(l.renew(held, name))
	}()
	err := task(held)
	lose(nil)
	<-renewing
	if !errors.Is(context.Cause(held), ErrLeaseLost) {
		_ = l.bucket.Delete(context.WithoutCancel(ctx), name) // it expires anyway
	}
	return err
}

// take writes the lease if it is free or this node's own.
func (l *Leases) take(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, leaseRenew)
	defer cancel()
	holder, revision, err := l.bucket.Get(ctx, name)
	if err == nil && holder != l.node {
		return ErrConflict
	}
	if err == nil || errors.Is(err, ErrNotFound) {
		_, err = l.bucket.Swap(ctx, name, l.node, revision)
	}
	return err
}

func (l *Leases) renew(ctx context.Context, name string) error {
	for renewed := time.Now(); work.Sleep(ctx, leaseRenew) == nil; {
		began := time.Now()
		switch err := l.take(ctx, name); {
		case err == nil:
			renewed = began
		case errors.Is(err, ErrConflict), time.Since(renewed) > leaseTTL-2*leaseRenew:
			return ErrLeaseLost
		}
	}
	return nil
}
