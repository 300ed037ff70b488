package minion

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/master/returners"
	"natron/minion/host"
)

// Call runs one function as salt-call does. Unless file_client is local it connects to the master beside the
// daemon, with the same key; it takes no jobs there, and its return goes into the job cache. Extra holds
// further fields of the job, such as ret.
func Call(ctx context.Context, cfg *config.Config, log *slog.Logger, fun string, args module.Args, extra *value.Dict) (module.Result, error) {
	m := newMachine(cfg, log)
	// A user's file cannot load before there is a link.
	f := builtIn().Find(module.Execution, fun)
	if f == nil && !m.Functions.Claimed(module.Execution, fun) && !m.Functions.Claimed(module.State, fun) {
		_, err := builtIn().Lookup(module.Execution, fun)
		return module.Result{}, err
	}
	job := host.Job{JID: new(bus.JIDs).Next(), Fun: fun, Args: args}
	defer besideDaemon(ctx, m)()
	defer callerExtensions(ctx, m)()
	if f != nil && f.OnDaemon {
		if result, err := m.Daemon(ctx, job); !errors.Is(err, host.ErrNoDaemon) {
			return result, err
		}
	}
	load := value.NewDict("jid", job.JID, "fun", fun, "arg", value.Clone(args.Pack())).Update(extra)
	run := func() (module.Result, error) {
		result, err := Execute(ctx, m, job)
		returners.Send(ctx, m, load, returnOf(load, orError(result, err)).Data)
		return result, err
	}
	if isMasterless(cfg) {
		if err := useOwnTrees(m); err != nil {
			return module.Result{}, err
		}
		return run()
	}
	l, disconnect, err := connectCaller(ctx, m)
	if err != nil {
		return module.Result{}, err
	}
	defer disconnect()
	result, err := run()
	if cfg.Options.Get("pub_ret") != false && ctx.Err() == nil {
		entry := returnOf(load, orError(result, err))
		entry.Kind = bus.EntryOwnJob
		if err := l.post(ctx, entry); err != nil {
			log.Warn("The return did not reach the master's job cache", "error", err)
		}
	}
	return result, err
}

// connectCaller fails at once if the master is away, and connects again if it goes away later.
func connectCaller(ctx context.Context, m *host.Machine) (l *link, disconnect func(), err error) {
	if l, err = newLink(m); err != nil {
		return nil, nil, err
	}
	d, err := newDialer(m)
	if err != nil {
		return nil, nil, err
	}
	client, err := d.dial(ctx, bus.Hello{}, nil)
	if err != nil {
		return nil, nil, err
	}
	ctx, disconnect = context.WithCancel(ctx)
	l.use(client, nil)
	go l.redial(ctx, d, client)
	l.post = func(ctx context.Context, entry bus.Entry) error {
		entry.ID = rand.Text()
		encoded, err := entry.Encode()
		if err != nil {
			return err
		}
		return l.retry(ctx, func(c *bus.Client) error { return deliver(ctx, c, bus.AppendPart(nil, encoded)) })
	}
	return l, disconnect, nil
}

func (l *link) redial(ctx context.Context, d *dialer, client *bus.Client) {
	for {
		select {
		case <-ctx.Done():
			client.Close()
			return
		case <-client.Closed():
		}
		if work.Sleep(ctx, shortPause) != nil {
			return
		}
		switch next, err := d.dial(ctx, bus.Hello{Again: true}, nil); {
		case err == nil:
			client = next
			l.use(client, nil)
		case errors.As(err, new(bus.NotAccepted)):
			l.use(nil, err)
			return
		}
	}
}
