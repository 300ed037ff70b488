package returners

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/internal/work"
	"natron/minion/host"
)

const (
	maxBatch = 200
	maxPause = 15 * time.Second
	// saveAfter is how many events may pass unselected before the position is stored anyway.
	saveAfter = 10_000
)

type feedOptions struct {
	Events    []string `arg:"event_return,commas" doc:"returners that get the master's events"`
	Whitelist []string `arg:"event_return_whitelist" doc:"globs of the only tags that they get"`
	Blacklist []string `arg:"event_return_blacklist" doc:"globs of tags that they do not"`
	JobCache  string   `arg:"master_job_cache" default:"local_cache" doc:"a returner that gets every job and return"`
	External  string   `arg:"ext_job_cache" doc:"the same"`
}

// Feed passes part of the log to one returner.
type Feed struct {
	name    string
	wants   func(tag string) bool
	deliver func(ctx context.Context, events []bus.Event) error

	machine   *host.Machine
	store     *bus.Store
	positions *bus.Bucket
	leases    *bus.Leases
	saved     atomic.Uint64
}

// Feeds makes those that the master's config asks for. A new one begins at the end of the log.
func Feeds(ctx context.Context, m *host.Machine, store *bus.Store) (feeds []*Feed, err error) {
	var o feedOptions
	if err := m.Config.Decode(&o); err != nil {
		return nil, err
	}
	for _, name := range o.Events {
		feeds = append(feeds, eventFeed(m, name, o))
	}
	if name := cmp.Or(o.External, o.JobCache); name != "local_cache" {
		feeds = append(feeds, jobFeed(m, name))
	}
	for _, f := range feeds {
		if err := f.open(ctx, m, store); err != nil {
			return nil, err
		}
	}
	return feeds, nil
}

func eventFeed(m *host.Machine, name string, o feedOptions) *Feed {
	listed := func(globs []string, tag string) bool {
		return slices.ContainsFunc(globs, func(glob string) bool { return pattern.Glob(glob, tag) })
	}
	return &Feed{
		name: "event_return/" + name,
		wants: func(tag string) bool {
			return (len(o.Whitelist) == 0 || listed(o.Whitelist, tag)) && !listed(o.Blacklist, tag)
		},
		deliver: func(ctx context.Context, events []bus.Event) error {
			list := value.NewList()
			for _, e := range events {
				list.Append(value.NewDict("tag", e.Tag, "data", e.Data))
			}
			return call(ctx, m, name+".event_return", list)
		},
	}
}

func jobFeed(m *host.Machine, name string) *Feed {
	// One event a batch, since a batch is tried again as a whole.
	return &Feed{
		name: "job_cache/" + name,
		wants: func(tag string) bool {
			return strings.HasPrefix(tag, "salt/job/") && slices.Contains([]string{"new", "ret"}, fourth(tag))
		},
		deliver: func(ctx context.Context, events []bus.Event) error {
			switch e := events[0]; {
			case len(events) > 1:
				return errOneByOne
			case fourth(e.Tag) == "ret":
				return call(ctx, m, name+".returner", e.Data)
			case m.Functions.Find(module.Returner, name+".save_load") != nil:
				return call(ctx, m, name+".save_load", e.Data.Get("jid"), e.Data)
			}
			return nil
		},
	}
}

var errOneByOne = unstorable{errors.New("the events must come one by one")}

func fourth(tag string) string { return append(strings.SplitN(tag, "/", 5), "", "", "")[3] }

func (f *Feed) open(ctx context.Context, m *host.Machine, store *bus.Store) (err error) {
	f.machine, f.store = m, store
	if f.leases, err = store.Leases(ctx); err != nil {
		return err
	}
	if f.positions, err = store.Bucket(ctx, "returners", 0); err != nil {
		return err
	}
	if err := f.load(ctx); !errors.Is(err, bus.ErrNotFound) {
		return err
	}
	span, err := store.Span(ctx)
	if err != nil {
		return err
	}
	return f.save(ctx, span.Last)
}

func (f *Feed) load(ctx context.Context) error {
	stored, _, err := f.positions.Get(ctx, f.name)
	position, _ := stored.(int)
	f.saved.Store(uint64(position))
	return err
}

func (f *Feed) save(ctx context.Context, seq uint64) error {
	err := f.positions.Put(context.WithoutCancel(ctx), f.name, seq)
	if err == nil {
		f.saved.Store(seq)
	}
	return err
}

// Position is the last event that the feed will not need again.
func (f *Feed) Position() uint64 { return f.saved.Load() }

// Run feeds the returner until ctx ends.
func (f *Feed) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := f.leases.Hold(ctx, f.name, f.follow); ctx.Err() == nil {
			f.machine.Log.Error("A returner's reading of the log broke off, and begins again", "returner", f.name, "error", err)
			_ = work.Sleep(ctx, time.Second) // the loop sees that ctx has ended
		}
	}
	return nil
}

func (f *Feed) follow(ctx context.Context) error {
	if err := f.load(ctx); err != nil {
		return err
	}
	// An event without a tag only moves the position.
	queue := make(chan bus.Event, maxBatch)
	both, ctx := errgroup.WithContext(ctx)
	enqueue := func(e bus.Event) error {
		select {
		case queue <- e:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	query := bus.Query{After: f.Position(), Want: f.wants}
	query.Passed = func(seq uint64) {
		if seq%saveAfter == 0 {
			_ = enqueue(bus.Event{Seq: seq}) // the reader sees that ctx has ended
		}
	}
	query.Gap = func(first, last uint64) {
		f.machine.Log.Error("Events left the log before a returner had read them", "returner", f.name, "first", first, "last", last)
	}
	both.Go(func() error { return f.store.Follow(ctx, query, enqueue) })
	both.Go(func() error { return f.drain(ctx, queue) })
	return both.Wait()
}

func (f *Feed) drain(ctx context.Context, queue chan bus.Event) error {
	for {
		var batch []bus.Event
		select {
		case <-ctx.Done():
			return ctx.Err()
		case e := <-queue:
			batch = append(batch, e)
		}
		for range len(queue) {
			batch = append(batch, <-queue)
		}
		last := batch[len(batch)-1].Seq
		if err := f.persist(ctx, slices.DeleteFunc(batch, func(e bus.Event) bool { return e.Tag == "" })); err != nil {
			return err
		}
		if err := f.save(ctx, last); err != nil {
			return err
		}
	}
}

// persist tries until the store has the batch. An event that it can never take is logged and left out.
func (f *Feed) persist(ctx context.Context, batch []bus.Event) error {
	for pause := time.Duration(0); len(batch) > 0; pause = min(max(2*pause, time.Second/4), maxPause) {
		if err := work.Sleep(ctx, pause); err != nil {
			return err
		}
		switch err := f.deliver(ctx, batch); {
		case err == nil:
			return nil
		case isUnstorable(err) && len(batch) > 1:
			if err := f.persist(ctx, batch[:len(batch)/2]); err != nil {
				return err
			}
			return f.persist(ctx, batch[len(batch)/2:])
		case isUnstorable(err):
			f.machine.Log.Error("A returner cannot store an event, which is left out", "returner", f.name, "seq", batch[0].Seq, "error", err)
			return nil
		case pause == 0 && ctx.Err() == nil:
			f.machine.Log.Error("A returner failed, and will catch up once it works", "returner", f.name, "error", err)
		}
	}
	return nil
}
