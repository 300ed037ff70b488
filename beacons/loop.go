package beacons

import (
	"context"
	"slices"
	"sync"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/minion/host"
)

// Option is the name of the beacons in config and pillar.
const Option = "beacons"

// Switch is the key that turns all beacons on or off, or within a beacon's settings that one.
const Switch = "enabled"

// patience bounds the wait for a beacon to begin or to end, since it may hang on a dead file system.
const patience = time.Second

// Send takes an event for the master, and returns once it cannot be lost.
type Send func(tag string, data *value.Dict) error

type loopOptions struct {
	Interval time.Duration `arg:"loop_interval" default:"1" doc:"seconds between the polls of a beacon that has no interval"`
}

// loop keeps what runs in step with what is configured.
type loop struct {
	loopOptions
	machine *host.Machine
	send    Send
	group   *work.Group
	running map[string]started // guarded by the lock of the entries, within which apply is called
}

type started struct {
	settings any
	stop     func()
}

// Serve runs the machine's beacons until ctx ends.
func Serve(ctx context.Context, m *host.Machine, send Send) error {
	l := &loop{machine: m, send: send, group: work.NewGroup(), running: map[string]started{}}
	if err := m.Config.Decode(&l.loopOptions); err != nil {
		return err
	}
	m.Entries(Option).Follow(func(all *value.Dict) { l.apply(ctx, all) })
	<-ctx.Done()
	ended := make(chan error, 1)
	go func() { ended <- l.group.Run(ctx) }()
	select {
	case err := <-ended:
		return err
	case <-time.After(patience):
		return nil
	}
}

func (l *loop) apply(ctx context.Context, all *value.Dict) {
	if on, given := all.Delete(Switch); given && !value.Truth(on) {
		all.Clear()
	}
	for name, s := range l.running {
		if settings, kept := all.Lookup(name); !kept || !value.Equal(settings, s.settings) {
			s.stop()
			delete(l.running, name)
		}
	}
	for name, settings := range all.All() {
		if _, runs := l.running[name]; !runs {
			l.running[name] = started{settings, l.start(ctx, name, settings)}
		}
	}
}

// start returns when the beacon is watching, so that nothing done after beacons.add is missed.
func (l *loop) start(ctx context.Context, name string, settings any) (stop func()) {
	ready := make(chan struct{})
	r := &Run{Machine: l.machine, name: name, send: l.send, Ready: sync.OnceFunc(func() { close(ready) })}
	life, stop := context.WithCancel(ctx)
	if l.group.Go(ctx, func(context.Context) {
		defer r.Ready()
		l.run(life, r, settings)
	}) {
		select {
		case <-ready:
		case <-time.After(patience):
		}
	}
	return stop
}

// run begins a beacon anew after a failure, at growing intervals.
func (l *loop) run(ctx context.Context, r *Run, settings any) {
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		d := awaitDefinition(ctx, r, settings)
		if d == nil || !d.Enabled {
			return
		}
		for _, warning := range d.warnings {
			r.Log.Warn("A beacon has a setting without effect", "beacon", r.name, "warning", warning)
		}
		if r.Options = d.Options; r.Interval == 0 {
			r.Interval = max(l.Interval, time.Millisecond)
		}
		err := watchSafely(ctx, r, d.watch)
		if r.Ready(); ctx.Err() != nil {
			return
		}
		if err == nil {
			r.Report(l.retire(r.name, settings))
			return
		}
		if r.Report(err); work.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// awaitDefinition tries again after each sync, which may bring or mend a user's own beacon. It gives nil in the end.
func awaitDefinition(ctx context.Context, r *Run, settings any) *definition {
	for {
		var reloaded <-chan struct{}
		if overlay := r.Functions.Overlay(); overlay != nil {
			reloaded = overlay.Reloaded()
		}
		d, err := define(ctx, r.Functions, r.name, settings)
		if err == nil {
			return d
		}
		r.Report(err)
		r.Ready()
		select {
		case <-reloaded:
		case <-ctx.Done():
			return nil
		}
	}
}

func watchSafely(ctx context.Context, r *Run, watch watchFunc) (err error) {
	defer module.Recover("the beacon", &err)
	return watch(ctx, r)
}

// retire shows that a beacon with run_once has run, and lets enable_beacon run it again.
func (l *loop) retire(name string, settings any) error {
	return l.machine.Entries(Option).Edit("", func(own, _ *value.Dict) error {
		if value.Equal(own.Get(name), settings) {
			own.Put(name, Switched(settings, false))
		}
		return nil
	})
}

// Switched returns a beacon's settings with the beacon turned on or off.
func Switched(settings any, on bool) any {
	if d, ok := settings.(*value.Dict); ok {
		return d.Copy().Set(Switch, on)
	}
	items, _ := value.Items(value.Clone(settings))
	for _, item := range slices.Backward(items) {
		if d, ok := item.(*value.Dict); ok && d.Has(Switch) {
			d.Set(Switch, on)
			return value.NewList(items...)
		}
	}
	return value.NewList(append(items, value.NewDict(Switch, on))...)
}

// IsOn reports whether a beacon's settings leave it turned on.
func IsOn(settings any) bool {
	return !value.Equal(settings, Switched(settings, false))
}
