package beacons

import (
	"context"
	"errors"
	"os"
	"time"

	"natron/internal/value"
	"natron/minion/host"
)

var service = Poll("service", pollServices, "Report whether services are running.")

type serviceSettings struct {
	Services mapping `arg:"services,required" doc:"names, each with onchangeonly, emitatstartup, delay and uncleanshutdown"`

	watched []*watchedService
}

type watchedService struct {
	OnChangeOnly  bool          `arg:"onchangeonly"`
	EmitAtStartup bool          `arg:"emitatstartup" default:"true"`
	Delay         time.Duration `arg:"delay"`
	PIDFile       string        `arg:"uncleanshutdown"`

	name    string
	running any       // nil before the first poll
	changed time.Time // zero once the change is reported
}

func (s *serviceSettings) prepare(d *definition) error {
	return bindEach(d, s.Services.Dict, func(name string, w *watchedService) error {
		w.name, s.watched = name, append(s.watched, w)
		return nil
	})
}

func pollServices(ctx context.Context, v *host.View, s *serviceSettings) (events []Event, failures error) {
	for _, w := range s.watched {
		running, err := call(ctx, v, "service.status", w.name)
		if failures = errors.Join(failures, err); err != nil || w.OnChangeOnly && !w.isNews(running) {
			continue
		}
		state := value.NewDict("running", running)
		if w.PIDFile != "" && !value.Truth(running) {
			_, err := os.Stat(w.PIDFile)
			state.Set("uncleanshutdown", err == nil)
		}
		events = append(events, Event{Tag: w.name, Data: value.NewDict(w.name, state, "service_name", w.name)})
	}
	return events, failures
}

// isNews reports a change once, when it has lasted for the delay.
func (w *watchedService) isNews(running any) bool {
	if !value.Equal(running, w.running) && (w.running != nil || w.EmitAtStartup) {
		w.changed = time.Now()
	}
	if w.running = running; w.changed.IsZero() || time.Since(w.changed) < w.Delay {
		return false
	}
	w.changed = time.Time{}
	return true
}
