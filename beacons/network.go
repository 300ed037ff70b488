package beacons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/proc"
	"natron/internal/value"
	"natron/minion/host"
)

var networkInfo = Poll("network_info", pollNetwork, "Report an interface's counters when one has reached a figure.")

// netColumns gives psutil's names to the columns of /proc/net/dev.
const netColumns = "bytes_recv packets_recv errin dropin - - - - bytes_sent packets_sent errout dropout"

type networkSettings struct {
	Interfaces mapping `arg:"interfaces,required" doc:"names, each with a type (equal or greater) and figures such as bytes_sent"`

	watched map[string]*watchedInterface
}

type watchedInterface struct {
	Type    string      `arg:"type" default:"equal"`
	Figures *value.Dict `arg:",rest"`
}

func (s *networkSettings) prepare(d *definition) error {
	s.watched = map[string]*watchedInterface{}
	return bindEach(d, s.Interfaces.Dict, func(name string, w *watchedInterface) error {
		if s.watched[name] = w; w.Type != "equal" && w.Type != "greater" {
			return errors.New("'type' must be equal or greater")
		}
		for _, counter := range w.Figures.Keys() {
			var figure int
			if !slices.Contains(strings.Fields(netColumns), counter) {
				return fmt.Errorf("there is no counter '%s'", counter)
			} else if err := module.Convert(&figure, w.Figures.Get(counter)); err != nil {
				return fmt.Errorf("'%s' %w", counter, err)
			}
			w.Figures.Put(counter, figure)
		}
		return nil
	})
}

func pollNetwork(_ context.Context, _ *host.View, s *networkSettings) (events []Event, err error) {
	rows, err := proc.Rows("net/dev")
	for _, row := range rows {
		w, counters := s.watched[row[0]], proc.Named(netColumns, proc.Numbers(row[1:]))
		if w != nil && slices.ContainsFunc(w.Figures.Keys(), func(name string) bool {
			excess := counters.Int(name) - w.Figures.Int(name)
			return excess == 0 && w.Type == "equal" || excess > 0 && w.Type == "greater"
		}) {
			events = append(events, Event{Data: value.NewDict("interface", row[0], "network_info", counters), Condition: row[0]})
		}
	}
	return events, err
}
