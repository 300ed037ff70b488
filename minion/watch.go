package minion

import (
	"context"
	"errors"
	"time"

	"natron/beacons"
	"natron/bus"
	"natron/internal/schedule"
	"natron/internal/value"
	"natron/minion/host"
)

// pillarRetry is how long beacons, the schedule and the mine wait for a pillar that did not compile.
const pillarRetry = time.Minute

func (d *daemon) runBeacons(ctx context.Context) error {
	return beacons.Serve(ctx, d.Machine, func(tag string, data *value.Dict) error {
		return d.outbox.Add(bus.Entry{Kind: bus.EntryBeacon, Tag: tag, Data: data})
	})
}

// followPillar hands each new pillar to the parts that take settings from it. While it does not compile, they go on
// with the last.
func (d *daemon) followPillar(ctx context.Context) error {
	next := (<-chan struct{})(d.started)
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-next:
		case <-retry:
		}
		next, retry = host.Part[host.Refreshes](d.Machine).Next(), nil
		pillar, err := d.NewHost(host.Job{}).Pillar(ctx)
		if err != nil {
			retry = time.After(pillarRetry)
			continue
		}
		if err := errors.Join(d.Entries(beacons.Option).UsePillar(pillar), d.Entries(schedule.Option).UsePillar(pillar)); err != nil {
			d.Log.Error("Settings from the pillar are not used", "error", err)
		}
	}
}
