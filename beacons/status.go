package beacons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"natron/internal/value"
	"natron/minion/host"
)

var status = Poll("status", pollStatus, "Report what functions of the status module return.")

type statusSettings struct {
	Reports *value.Dict `arg:",rest" doc:"functions such as loadavg, each with the keys to report, or 'all'"`
}

func (s *statusSettings) prepare(*definition) error {
	if s.Reports.Len() == 0 {
		s.Reports = value.NewDict("loadavg", "all", "cpustats", "all", "meminfo", "all", "vmstats", "all", "time", "all")
	}
	return nil
}

func pollStatus(ctx context.Context, v *host.View, s *statusSettings) (_ []Event, failures error) {
	reports := value.NewDict()
	for name, keys := range s.Reports.All() {
		report, err := call(ctx, v, "status."+name)
		if err == nil && !slices.Contains(value.Strings(keys), "all") {
			report, err = pick(report, value.OneOrMany(keys))
		}
		if err != nil {
			report, failures = value.NewDict(), errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
		reports.Put(name, report)
	}
	return []Event{{Tag: time.Now().UTC().Format("2006-01-02T15:04:05.000000"), Data: value.NewDict("data", reports)}}, failures
}

func pick(report any, keys []any) (*value.Dict, error) {
	picked := value.NewDict()
	for _, key := range keys {
		part, found := value.Traverse(report, value.Str(key), "\x00")
		if !found {
			return nil, fmt.Errorf("it has no '%s'", value.Str(key))
		}
		picked.Put(key, part)
	}
	return picked, nil
}
