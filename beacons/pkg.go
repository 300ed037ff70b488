package beacons

import (
	"context"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

var pkg = Poll("pkg", pollPackages, "Report when a package is installed or removed, or an upgrade appears.")

type pkgSettings struct {
	Names   []string `arg:"pkgs,required" doc:"the packages"`
	Refresh bool     `arg:"refresh" doc:"update the package lists at each poll"`

	statuses map[string]string
}

func (s *pkgSettings) prepare(*definition) error {
	s.statuses = map[string]string{}
	return nil
}

func pollPackages(ctx context.Context, v *host.View, s *pkgSettings) (events []Event, err error) {
	for i, name := range s.Names {
		status, version, err := packageStatus(ctx, v, name, s.Refresh && i == 0)
		if err != nil {
			return events, err
		}
		if was := s.statuses[name]; was != "" && was != status {
			events = append(events, Data("pkg", name, "version", version, "status", status))
		}
		s.statuses[name] = status
	}
	return events, nil
}

func packageStatus(ctx context.Context, v *host.View, name string, refresh bool) (status string, version any, err error) {
	latest, err := v.Call(ctx, "pkg.latest_version", module.Args{Positional: []any{name}, Named: value.NewDict("refresh", refresh)})
	if err != nil {
		return "", nil, err
	}
	switch version, err = call(ctx, v, "pkg.version", name); {
	case !value.Truth(version):
		return "not-installed", nil, err
	case value.Truth(latest.Value):
		return "upgrade", latest.Value, err
	}
	return "installed", version, err
}
