package minion

import (
	"context"
	"errors"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/extension"
)

// runEngines starts them once the minion has its pillar. Their events wait in the outbox like any other.
func (d *daemon) runEngines(ctx context.Context) error {
	set, err := extension.Of(d.Machine)
	if err != nil {
		return err
	}
	run, err := set.Engines(func(ctx context.Context, tag string, data *value.Dict) error {
		if d.Link.Master == nil {
			return host.ErrNoMaster
		}
		return d.Link.Master.Send(ctx, tag, data)
	})
	if err != nil {
		return err
	}
	select {
	case <-d.started:
	case <-ctx.Done():
	}
	return run(ctx)
}

// callerExtensions is for salt-call. Call finish after the job: it ends Python, and has a daemon that shares the
// synced files load them anew if this job did.
func callerExtensions(ctx context.Context, m *host.Machine) (finish func()) {
	set, err := extension.Of(m)
	if err != nil {
		return func() {}
	}
	reloaded := set.Reloaded()
	return func() {
		set.Pool().Close()
		select {
		case <-reloaded:
			if _, err := m.Daemon(ctx, host.Job{Fun: "saltutil.refresh_modules"}); err != nil && !errors.Is(err, host.ErrNoDaemon) {
				m.Log.Warn("The running minion could not reload its extensions", "error", err)
			}
		default:
		}
	}
}
