package ps

import (
	"cmp"
	"context"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/proc"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/disk"
)

const kibibyte = 1024

func percentOf(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(part/whole*1000) / 10
}

type cpuArgs struct {
	Each bool `arg:"per_cpu" doc:"return a list, with an item for each processor"`
}

// times has one item for all processors together, or one for each.
func (a cpuArgs) times() ([]*value.Dict, error) {
	rows, err := proc.Rows("stat")
	var times []*value.Dict
	for _, row := range rows {
		if !strings.HasPrefix(row[0], "cpu") || a.Each == (row[0] == "cpu") {
			continue
		}
		var spent []any
		for _, word := range row[1:] {
			ticks, _ := strconv.Atoi(word)
			spent = append(spent, seconds(ticks))
		}
		times = append(times, proc.Named("user nice system idle iowait irq softirq steal guest guest_nice", spent))
	}
	return times, err
}

func oneOrEach[T any](a cpuArgs, items []T) any {
	if a.Each || len(items) == 0 {
		return items
	}
	return items[0]
}

func cpuTimes(_ context.Context, _ *host.Host, a cpuArgs) (any, error) {
	times, err := a.times()
	return oneOrEach(a, times), err
}

func cpuCount(context.Context, *host.Host, module.NoArgs) (int, error) {
	times, err := cpuArgs{Each: true}.times()
	return len(times), err
}

type percentArgs struct {
	Interval time.Duration `arg:"interval" default:"0.1" doc:"seconds to measure for"`
	cpuArgs
}

func cpuPercent(ctx context.Context, _ *host.Host, a percentArgs) (any, error) {
	before, after, err := twice(ctx, a.Interval, a.times)
	var percents []float64
	for i := range min(len(before), len(after)) {
		spent := func(kinds ...string) (total float64) {
			for _, kind := range kinds {
				from, _ := value.Float(before[i].Get(kind))
				to, _ := value.Float(after[i].Get(kind))
				total += max(0, to-from)
			}
			return total
		}
		busy := spent("user", "nice", "system", "irq", "softirq", "steal")
		percents = append(percents, percentOf(busy, busy+spent("idle", "iowait")))
	}
	return oneOrEach(a.cpuArgs, percents), err
}

func memoryBytes() (map[string]int, error) {
	m, err := proc.Figures("meminfo")
	for name := range m {
		m[name] *= kibibyte
	}
	return m, err
}

func memory(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
	m, err := memoryBytes()
	total, available := m["MemTotal"], m["MemAvailable"]
	return value.NewDict(
		"total", total, "available", available, "percent", percentOf(float64(total-available), float64(total)),
		"used", total-available, "free", m["MemFree"], "active", m["Active"], "inactive", m["Inactive"],
		"buffers", m["Buffers"], "cached", m["Cached"]+m["SReclaimable"], "shared", m["Shmem"], "slab", m["Slab"],
	), err
}

func swap(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
	m, err := memoryBytes()
	pages, pagesErr := proc.Figures("vmstat")
	total, free := m["SwapTotal"], m["SwapFree"]
	return value.NewDict(
		"total", total, "used", total-free, "free", free, "percent", percentOf(float64(total-free), float64(total)),
		"sin", pages["pswpin"]*os.Getpagesize(), "sout", pages["pswpout"]*os.Getpagesize(),
	), cmp.Or(err, pagesErr)
}

func totalMemory(context.Context, *host.Host, module.NoArgs) (int, error) {
	m, err := memoryBytes()
	return m["MemTotal"], err
}

func bootTime(context.Context, *host.Host, module.NoArgs) (int, error) {
	figures, err := proc.Figures("stat")
	return figures["btime"], err
}

type pathArgs struct {
	Path string `arg:"path,required" doc:"any path"`
}

func diskUsage(ctx context.Context, h *host.Host, a pathArgs) (*value.Dict, error) {
	rows, err := disk.Report(ctx, h.View, "-B1", "--", a.Path)
	if len(rows) == 0 {
		return nil, cmp.Or(err, host.ErrNotFound)
	}
	d := proc.Named("total used free", proc.Numbers([]string{rows[0].Total, rows[0].Used, rows[0].Free}))
	return d.Set("percent", percentOf(float64(d.Int("used")), float64(d.Int("used")+d.Int("free")))), err
}
