package minion

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"natron/bus"
	"natron/internal/value"
	"natron/internal/work"
)

const (
	firstPause = 50 * time.Millisecond
	// A master that is only restarting is found within shortPause. After shortOutage the pauses grow to longPause.
	shortPause  = time.Second
	shortOutage = 2 * time.Minute
	longPause   = 10 * time.Second

	// ackDelay lets the return of a quick job stand in for its acknowledgement.
	ackDelay = 100 * time.Millisecond
)

// stayConnected connects again and again, for ever. It logs each reason for failing once, not at every try.
func (d *daemon) stayConnected(ctx context.Context) {
	hello := bus.Hello{Instance: rand.Text()}
	pause, lostAt, logged := firstPause, time.Now(), ""
	complain := func(err error) {
		if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			d.Log.Warn("The minion is not connected, and keeps trying", "reason", err)
		}
	}
	for ctx.Err() == nil {
		client, err := d.dialer.dial(ctx, hello, func() { complain(bus.NotAccepted{Status: bus.Pending}) })
		if err == nil {
			began := time.Now()
			err = d.serve(ctx, client)
			if hello.Again, lostAt = true, time.Now(); time.Since(began) > shortPause {
				pause, logged = firstPause, ""
			}
		}
		complain(err)
		wait := pause/2 + mathrand.N(pause/2)
		if errors.As(err, new(bus.NotAccepted)) {
			hello.Again, wait = false, wait+d.dialer.AcceptanceWait
		}
		if pause = min(2*pause, longPause); time.Since(lostAt) < shortOutage {
			pause = min(pause, shortPause)
		}
		_ = work.Sleep(ctx, wait) // the loop sees that ctx has ended
	}
}

// serve uses one connection until it ends, and says why it did.
func (d *daemon) serve(ctx context.Context, client *bus.Client) error {
	ctx, end := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer client.Close()
	defer end()
	s := &session{daemon: d, client: client, masterAhead: time.Until(time.UnixMilli(client.Now))}
	grains, err := d.SharedGrains()
	if err != nil {
		return err
	}
	if err := client.TakeJobs(d.Config.ID, func(offer bus.Offer, err error) { s.receive(ctx, offer, err) }); err != nil {
		return err
	}
	if err := client.Call(ctx, bus.VerbReady, bus.Ready{Grains: grains}, nil); err != nil {
		return err
	}
	d.Log.Info("The minion is connected", "master", d.dialer.address)
	d.link.use(client, nil)
	d.joined()
	running.Go(func() { s.sendOutbox(ctx) })
	running.Go(func() { s.beat(ctx) })
	select {
	case <-client.Closed():
		return bus.ErrDisconnected
	case <-ctx.Done():
		return ctx.Err()
	}
}

// session is the daemon on one connection.
type session struct {
	*daemon
	client      *bus.Client
	masterAhead time.Duration // of this machine's clock
}

func (s *session) receive(ctx context.Context, offer bus.Offer, err error) {
	// Only the master knows whether an offer that looks late still stands, as when this clock has been set.
	late := time.Now().Add(s.masterAhead).UnixMilli() > int64(offer.Deadline)
	switch {
	case err != nil:
	case offer.JID == "":
		err = s.client.Call(ctx, bus.VerbBeat, bus.Beat{}, nil)
	case offer.Load == nil || late:
		err = s.client.Call(ctx, bus.VerbJob, bus.Beat{JIDs: []string{offer.JID}}, &offer)
	}
	if err != nil {
		s.Log.Warn("A job was not taken", "jid", offer.JID, "reason", err)
	} else if offer.JID != "" {
		select {
		case s.offers <- offer:
		case <-ctx.Done():
		}
	}
}

func (s *session) sendOutbox(ctx context.Context) {
	for failing := false; ; {
		batch, err := s.outbox.Next(ctx)
		if err == nil {
			err = deliver(ctx, s.client, batch.Parts)
		}
		switch {
		case ctx.Err() != nil || errors.Is(err, bus.ErrDisconnected):
			return
		case err == nil:
			s.reportDropped(s.outbox.Done(batch))
		case !failing:
			s.Log.Error("The master cannot store what this minion sends, which is kept until it can", "error", err)
		}
		if failing = err != nil; failing {
			_ = work.Sleep(ctx, shortPause/2+mathrand.N(shortPause)) // the next turn sees that ctx has ended
		}
	}
}

func (s *session) reportDropped(count int) {
	if count == 0 {
		return
	}
	s.Log.Error("Unsent messages were dropped, past outbox_max_bytes or outbox_max_age", "count", count)
	tag := "salt/minion/" + s.Config.ID + "/dropped"
	// If this is dropped in turn, it is counted in the next report.
	_ = s.outbox.Add(bus.Entry{Kind: bus.EntryEvent, Tag: tag, Data: eventLoad(tag, value.NewDict("count", count))})
}

// heartbeat is when to tell the master of open jobs.
type heartbeat struct {
	due      chan struct{} // a job has been offered
	interval atomic.Int64
}

func (h *heartbeat) offered(interval time.Duration) {
	h.interval.Store(int64(interval))
	select {
	case h.due <- struct{}{}:
	default:
	}
}

// beat acknowledges jobs, and confirms them while they are open. An idle minion sends nothing.
func (s *session) beat(ctx context.Context) {
	for {
		var again <-chan time.Time
		if jids := s.outbox.OpenJobs(); len(jids) > 0 {
			if err := s.client.Call(ctx, bus.VerbBeat, bus.Beat{JIDs: jids}, nil); err != nil {
				s.Log.Debug("A heartbeat failed", "error", err)
			}
			// Before its first offer, a daemon knows no interval for the jobs of its earlier life.
			again = time.After(cmp.Or(time.Duration(s.beats.interval.Load()), shortPause))
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-s.beats.due:
			if work.Sleep(ctx, ackDelay) != nil {
				return
			}
		}
	}
}
