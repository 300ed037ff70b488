package beacons

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

var diskusage = Poll("diskusage", pollDisks, "Report file systems that are as full as a limit, or fuller.")

type diskSettings struct {
	All    *percent    `arg:"percent" doc:"the limit for every writable local file system that has none of its own"`
	Mounts *value.Dict `arg:",rest" doc:"mount points, which are regular expressions, each with its limit"`

	limits []diskLimit
}

type diskLimit struct {
	mount *pattern.RE
	percent
}

func (s *diskSettings) prepare(*definition) (err error) {
	for mount, given := range s.Mounts.All() {
		var limit diskLimit
		if limit.mount, err = pattern.Regexp(mount+"$", 0); err == nil {
			err = limit.ParseArg(given)
		}
		if err != nil {
			return fmt.Errorf("'%s' %w", mount, err)
		}
		s.limits = append(s.limits, limit)
	}
	if s.All == nil && s.limits == nil {
		return errors.New("it needs a mount point and its limit, such as '/: 90%'")
	}
	return nil
}

// limitOf returns the lowest limit that names the mount.
func (s *diskSettings) limitOf(m *mountinfo.Info) *percent {
	var lowest *percent
	for _, limit := range s.limits {
		if found, _ := limit.mount.Match(m.Mountpoint); found != nil && (lowest == nil || limit.percent < *lowest) {
			lowest = &limit.percent
		}
	}
	if lowest == nil && isLocal(m) && strings.HasPrefix(m.Options, "rw") {
		return s.All
	}
	return lowest
}

// isLocal judges as df -l does.
func isLocal(m *mountinfo.Info) bool {
	return !strings.Contains(m.Source, ":") && !strings.HasPrefix(m.Source, "//") &&
		!slices.Contains([]string{"autofs", "afs", "gpfs", "ocfs2", "vxfs"}, m.FSType)
}

func pollDisks(_ context.Context, _ *host.View, s *diskSettings) (events []Event, err error) {
	mounts, err := mountinfo.GetMounts(nil)
	seen := map[string]bool{}
	for _, m := range slices.Backward(mounts) { // the last mount on a path hides the others
		limit, hidden := s.limitOf(m), seen[m.Mountpoint]
		if seen[m.Mountpoint] = true; hidden || limit == nil {
			continue
		}
		used, free, failure := spaceOf(m.Mountpoint)
		if failure != nil && !errors.Is(failure, fs.ErrPermission) && !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, fmt.Errorf("%s: %w", m.Mountpoint, failure))
		}
		if used+free == 0 {
			continue
		}
		if usage := math.Round(float64(used)/float64(used+free)*1000) / 10; usage >= float64(*limit) {
			events = append(events, Event{Data: value.NewDict("diskusage", usage, "mount", m.Mountpoint), Condition: m.Mountpoint})
		}
	}
	slices.Reverse(events)
	return events, err
}
