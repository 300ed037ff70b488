package beacons

import (
	"context"
	"fmt"

	"natron/internal/proc"
	"natron/minion/host"
)

var ps = Poll("ps", pollProcesses, "Report processes for as long as they are running, or stopped.")

type psSettings struct {
	Processes mapping `arg:"processes,required" doc:"names, each with 'running' or 'stopped'"`
}

func (s *psSettings) prepare(d *definition) error {
	for name, wanted := range s.Processes.All() {
		if wanted != "running" && wanted != "stopped" {
			d.warnings = append(d.warnings, fmt.Sprintf("'%s' is neither 'running' nor 'stopped', so its absence is reported as False", name))
		}
	}
	return nil
}

func pollProcesses(_ context.Context, _ *host.View, s *psSettings) (events []Event, err error) {
	running, err := proc.Names()
	if err != nil {
		return nil, err
	}
	for name, wanted := range s.Processes.All() {
		switch {
		case running[name] != (wanted == "running"):
		case wanted == "running":
			events = append(events, Data(name, "Running"))
		case wanted == "stopped":
			events = append(events, Data(name, "Stopped"))
		default:
			events = append(events, Data(name, false))
		}
	}
	return events, nil
}
