package extension

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// An engine that ends is started again after a pause that doubles, unless it had run for the longest pause.
const (
	shortestPause = time.Second
	longestPause  = time.Minute
)

// engine is one entry of the engines option.
type engine struct {
	name, module string
	settings     *value.Dict
}

// Fire is how an engine of natron's own sends an event.
type Fire func(ctx context.Context, tag string, data *value.Dict) error

// Engines reads the engines option, and returns the daemon's part that runs them until its context ends.
func (s *Set) Engines(fire Fire) (func(context.Context) error, error) {
	all, err := enginesOf(s.machine.Config)
	return func(ctx context.Context) error {
		var running sync.WaitGroup
		for _, e := range all {
			running.Go(func() { s.supervise(ctx, e, fire) })
		}
		<-ctx.Done()
		running.Wait()
		s.pool().Close()
		return nil
	}, errors.Join(s.Err(), err)
}

func enginesOf(cfg *config.Config) (all []engine, err error) {
	var o struct {
		Engines []any `arg:"engines" doc:"programs that run beside the daemon: users' own, and script"`
	}
	if err := cfg.Decode(&o); err != nil {
		return nil, err
	}
	for i, item := range o.Engines {
		named, ok := item.(*value.Dict)
		if !ok {
			named = value.NewDict(value.Str(item), nil)
		}
		for name, given := range named.All() {
			e := engine{name: name, module: name}
			if err := module.Convert(&e.settings, value.Clone(given)); err != nil {
				return nil, cfg.ErrorAt(fmt.Errorf("the settings of the engine '%s' %w", name, err), "engines", i)
			}
			if other, ok := e.settings.Delete("engine_module"); ok {
				e.module = value.Str(other)
			}
			all = append(all, e)
		}
	}
	return all, nil
}

func (s *Set) supervise(ctx context.Context, e engine, fire Fire) {
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		began, reloaded := time.Now(), s.Reloaded()
		err := s.runEngine(ctx, e, fire)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) >= longestPause {
			pause = shortestPause
		}
		if err == nil {
			err = errors.New("its start function returned")
		}
		s.machine.Log.Error("An engine is not running, and will be started again", "engine", e.name, "after", pause, "error", err)
		if !errors.As(err, new(*module.UnknownError)) {
			reloaded = nil // only one that is missing has reason to hurry
		}
		select {
		case <-ctx.Done():
			return
		case <-reloaded:
		case <-time.After(pause):
		}
	}
}

func (s *Set) runEngine(ctx context.Context, e engine, fire Fire) (err error) {
	defer module.Recover("the engine", &err)
	job := func() *host.Host { return s.machine.NewHost(host.Job{User: "engine " + e.name}) } // anew, for the latest pillar
	if name := e.module + ".start"; e.module == "script" && len(s.claimants(engines, name)) == 0 {
		return runScript(ctx, job(), e.settings, fire)
	}
	ctx, end := s.pool().BeginOwn(ctx)
	defer end()
	c := s.machine.Functions.Overlay().(*catalog)
	fn, err := c.require(ctx, engines, e.module+".start")
	if unknown, ok := errors.AsType[*module.UnknownError](err); ok && unknown.Hint == "" {
		unknown.Hint = "The only built-in engine is script; any other must be synced from _engines."
	}
	if err == nil {
		_, err = c.callOn(ctx, job, "calls.function", "at", fn.at(), "args", value.NewList(), "kwargs", e.settings, "names", nil)
	}
	return err
}
