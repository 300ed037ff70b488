package minion

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"natron/bus"
	"natron/internal/atomicfile"
	"natron/internal/config"
	"natron/internal/work"
	"natron/minion/host"
	"natron/minion/outbox"
)

// flushTimeout is how long a minion that is stopping waits for the master to take what is unsent.
const flushTimeout = time.Second

// daemon is a running minion.
type daemon struct {
	*host.Machine
	link   *link
	dialer *dialer
	outbox *outbox.Outbox
	jobs   *work.Group
	offers chan bus.Offer
	beats  heartbeat
	timers timerOptions
	jids   bus.JIDs // for the jobs that it begins itself
	// started is closed once the minion has connected, loaded its pillar and queued its start event.
	started chan struct{}
	joined  func() // called at each connection
}

// parts run side by side until their context ends. An error from one ends the minion.
func (d *daemon) parts() []func(context.Context) error {
	return []func(context.Context) error{
		d.jobs.Run,
		d.takeOffers,
		d.serveControl,
		d.runBeacons,
		d.runEngines,
		d.followPillar,
		d.runSchedule,
		d.afterStart(d.applyStartupStates),
		d.afterStart(d.updateMine),
		d.afterStart(d.watchGrains),
	}
}

// Run is the daemon: it serves its master until ctx ends. It calls ready, which may be nil, once it has started.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, ready func()) error {
	if err := cfg.ReportUnsupported(log); err != nil {
		return err
	}
	unlock, err := bus.ClaimDataDir(cfg.DataDir())
	if err != nil {
		return err
	}
	defer unlock()
	d, err := newDaemon(cfg, log, filepath.Join(cfg.DataDir(), "outbox"))
	if err != nil {
		return err
	}
	if ready != nil {
		ready()
	}
	return cmp.Or(d.run(ctx), d.outbox.Close())
}

func newDaemon(cfg *config.Config, log *slog.Logger, outboxPath string) (d *daemon, err error) {
	d = &daemon{
		Machine: newMachine(cfg, log), jobs: work.NewGroup(), offers: make(chan bus.Offer, maxOffersAtOnce),
		beats: heartbeat{due: make(chan struct{}, 1)}, started: make(chan struct{}),
	}
	if d.link, err = newLink(d.Machine); err != nil {
		return nil, err
	}
	host.Part[host.Connection](d.Machine).Up = d.link.isUp
	d.link.post = func(_ context.Context, entry bus.Entry) error { return d.outbox.Add(entry) }
	if isMasterless(cfg) {
		outboxPath, err = "", useOwnTrees(d.Machine)
	} else {
		d.dialer, err = newDialer(d.Machine)
	}
	if err != nil {
		return nil, err
	}
	var limits outbox.Limits
	if err := cmp.Or(cfg.Decode(&limits), cfg.Decode(&d.timers)); err != nil {
		return nil, err
	}
	if _, err := d.SharedGrains(); err != nil {
		return nil, err
	}
	d.keepID()
	d.outbox, err = outbox.Open(outboxPath, limits, log)
	return d, err
}

// keepID saves an id that was worked out from the host's name.
func (d *daemon) keepID() {
	_, err := os.Stat(d.Config.IDFile())
	if d.Config.IsSet("id") || d.Config.Options.Get("minion_id_caching") == false || !errors.Is(err, fs.ErrNotExist) {
		return
	}
	if err := atomicfile.Write(d.Config.IDFile(), []byte(d.Config.ID), atomicfile.Options{Perm: 0o644}); err != nil {
		d.Log.Warn("The minion's id could not be saved", "error", err)
	}
}

func (d *daemon) run(ctx context.Context) error {
	if d.delayStartup(ctx) != nil {
		return nil
	}
	parts, running := errgroup.WithContext(ctx)
	d.joined = sync.OnceFunc(func() { d.jobs.Go(running, d.announce) })
	for _, part := range d.parts() {
		parts.Go(func() error { return part(running) })
	}
	// The connection outlasts the parts, to deliver the returns of the jobs that were cut short.
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	var connection sync.WaitGroup
	connection.Go(func() {
		if d.dialer == nil {
			d.stayAlone(connected)
		} else {
			d.stayConnected(connected)
		}
	})
	err := parts.Wait()
	for deadline := time.Now().Add(flushTimeout); d.link.isUp() && !d.outbox.Empty() && time.Now().Before(deadline); {
		time.Sleep(flushTimeout / 200)
	}
	disconnect()
	connection.Wait()
	return err
}

// stayAlone is for file_client: local. Schedules and startup states run, and there is nobody to tell.
func (d *daemon) stayAlone(ctx context.Context) {
	d.joined()
	for batch, err := d.outbox.Next(ctx); err == nil; batch, err = d.outbox.Next(ctx) {
		d.outbox.Done(batch)
	}
}

// announce fires the start event, once for each run of the daemon, when a reaction to it would find the minion ready.
func (d *daemon) announce(ctx context.Context) {
	defer close(d.started)
	if _, err := d.NewHost(host.Job{}).Pillar(ctx); err != nil && ctx.Err() == nil {
		d.Log.Error("The pillar does not compile; no state will be applied until it does", "error", err)
	}
	var options struct {
		Legacy bool     `arg:"enable_legacy_startup_events" default:"true" doc:"also fire minion_start"`
		Grains []string `arg:"start_event_grains" doc:"grains to put in the start event"`
	}
	grains, err := d.SharedGrains()
	err = cmp.Or(err, d.Config.Decode(&options))
	tags := []string{"salt/minion/" + d.Config.ID + "/start"}
	if options.Legacy {
		tags = []string{"minion_start", tags[0]}
	}
	for _, tag := range tags {
		load := eventLoad(tag, "Minion "+d.Config.ID+" started at "+time.Now().Format(time.ANSIC))
		if len(options.Grains) > 0 {
			load.Set("grains", grains.Pick(options.Grains...))
		}
		err = cmp.Or(err, d.outbox.Add(bus.Entry{Kind: bus.EntryEvent, Tag: tag, Data: load}))
	}
	if err != nil {
		d.Log.Error("The start event could not be made", "error", err)
	}
}
