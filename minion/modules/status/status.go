// Package status reports the kernel's counters.
package status

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/proc"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/disk"
	"natron/sls/render/filters"
)

// Module lists what package status offers.
var Module = module.New("status",
	module.Func("uptime", uptime, "Return how long the machine has run.", "salt '*' status.uptime").Harmless(),
	module.Func("connected", connected, "Say whether the minion's daemon is running and can take jobs from its master.", "salt-call status.connected").
		Harmless().Daemon(),
	module.Func("loadavg", table("loadavg", addLoad), "Return the load averages.", "salt '*' status.loadavg").Harmless(),
	module.Func("meminfo", table("meminfo", addMemory), "Return the figures on memory.", "salt '*' status.meminfo").Harmless(),
	module.Func("cpustats", table("stat", addProcessor), "Return the processors' counters.", "salt '*' status.cpustats").Harmless(),
	module.Func("vmstats", table("vmstat", addFigure), "Return the counters of virtual memory.", "salt '*' status.vmstats").Harmless(),
	module.Func("diskstats", table("diskstats", addDisk), "Return the block devices' counters.", "salt '*' status.diskstats").Harmless(),
	module.Func("netdev", table("net/dev", addInterface), "Return the network interfaces' counters.", "salt '*' status.netdev").Harmless(),
	module.Func("netstats", netstats, "Return the counters of TCP and IP.", "salt '*' status.netstats").Harmless(),
	module.Func("cpuinfo", cpuinfo, "Describe the last processor.", "salt '*' status.cpuinfo").Harmless(),
	module.Func("nproc", processorCount, "Return how many processors the minion may use.", "salt '*' status.nproc").Harmless(),
	module.Func("version", version, "Return the kernel's version line.", "salt '*' status.version").Harmless(),
	module.Func("diskusage", diskUsage, "Return the free and total bytes of file systems.", "salt '*' status.diskusage / 'ext?'").Harmless(),
	module.Func("pid", pids, "Return the ids of the processes whose command lines match, one a line.", "salt '*' status.pid sshd").Harmless(),
	module.Func("time", clock, "Return the time.", "salt '*' status.time %H:%M").Harmless(),
	module.Func("all_status", all, "Return most of the other reports at once.", "salt '*' status.all_status").Harmless(),
)

func table(file string, add func(d *value.Dict, row []string)) func(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
	return func(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
		rows, err := proc.Rows(file)
		d := value.NewDict()
		for _, row := range rows {
			add(d, row)
		}
		return d, err
	}
}

func addLoad(d *value.Dict, row []string) {
	d.Update(proc.Named("1-min 5-min 15-min", proc.Numbers(row)))
}

func addMemory(d *value.Dict, row []string) {
	d.Put(row[0], proc.Named("- value unit", value.ListOf(row).Items))
}

func addFigure(d *value.Dict, row []string) { d.Put(row[0], proc.Numbers(row)[1]) }

func addProcessor(d *value.Dict, row []string) {
	switch figures := proc.Numbers(row[1:]); row[0] {
	case "cpu":
		d.Put(row[0], proc.Named("user nice system idle iowait irq softirq steal", figures))
	case "intr":
		d.Put(row[0], value.NewDict("total", figures[0], "irqs", figures[1:]))
	case "softirq":
		d.Put(row[0], value.NewDict("total", figures[0], "softirqs", figures[1:]))
	default:
		d.Put(row[0], figures[0])
	}
}

func addDisk(d *value.Dict, row []string) {
	counters := proc.Named(`major minor device reads_issued reads_merged sectors_read ms_spent_reading writes_completed
		writes_merged sectors_written ms_spent_writing io_in_progress ms_spent_in_io weighted_ms_spent_in_io`, proc.Numbers(row))
	d.Put(counters.Text("device"), counters)
}

func addInterface(d *value.Dict, row []string) {
	if !strings.Contains(strings.Join(row, ""), "|") { // not a heading
		d.Put(row[0], proc.Named(`iface rx_bytes rx_packets rx_errs rx_drop rx_fifo rx_frame rx_compressed rx_multicast
			tx_bytes tx_packets tx_errs tx_drop tx_fifo tx_colls tx_carrier tx_compressed`, proc.Numbers(row)))
	}
}

func netstats(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
	rows, err := proc.Rows("net/netstat")
	d := value.NewDict()
	for i := 0; i+1 < len(rows); i += 2 {
		d.Put(rows[i][0], proc.Named(strings.Join(rows[i][1:], " "), proc.Numbers(rows[i+1][1:])))
	}
	return d, err
}

func cpuinfo(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
	text, err := os.ReadFile("/proc/cpuinfo")
	d := value.NewDict()
	for line := range strings.Lines(string(text)) {
		if name, fact, ok := strings.Cut(line, ":"); ok {
			d.Put(strings.TrimSpace(name), strings.TrimSpace(fact))
		}
	}
	if d.Has("flags") {
		d.Set("flags", strings.Fields(d.Text("flags")))
	}
	return d, err
}

func processorCount(context.Context, *host.Host, module.NoArgs) (int, error) {
	return runtime.NumCPU(), nil
}

func version(context.Context, *host.Host, module.NoArgs) (string, error) {
	text, err := os.ReadFile("/proc/version")
	return strings.TrimSpace(string(text)), err
}

func uptime(ctx context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	const day = 24 * 3600
	text, err := os.ReadFile("/proc/uptime")
	if err != nil {
		return nil, err
	}
	whole, _, _ := strings.Cut(string(text), ".")
	seconds, err := strconv.Atoi(whole)
	since := time.Now().UTC().Add(-time.Duration(seconds) * time.Second)
	d := value.NewDict(
		"seconds", seconds, "since_iso", since.Format("2006-01-02T15:04:05.000000"), "since_t", since.Unix(),
		"days", seconds/day, "time", fmt.Sprintf("%d:%d", seconds%day/3600, seconds%3600/60),
	)
	if out, err := h.Probe(ctx, "who", "-s"); err == nil {
		d.Set("users", strings.Count(out.Stdout, "\n"))
	}
	return d, err
}

type clockArgs struct {
	Format string `arg:"format" default:"%A, %d. %B %Y %I:%M%p" doc:"as for strftime"`
}

func clock(_ context.Context, _ *host.Host, a clockArgs) (string, error) {
	return filters.Strftime(time.Now(), a.Format), nil
}

type diskArgs struct {
	Wanted []string `arg:"args,variadic" doc:"paths, or globs of file system types; all unless given"`
}

func diskUsage(ctx context.Context, h *host.Host, a diskArgs) (*value.Dict, error) {
	if len(a.Wanted) == 0 {
		a.Wanted = []string{"*"}
	}
	found := value.NewDict()
	for _, wanted := range a.Wanted {
		isPath, args := strings.HasPrefix(wanted, "/"), []string{"-B1", "-a"}
		if isPath {
			args[1] = wanted
		}
		rows, err := disk.Report(ctx, h.View, args...)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if isPath {
				row.Path = wanted
			}
			if row.Total != "-" && (isPath || pattern.Glob(wanted, row.Type)) {
				found.Put(row.Path, proc.Named("available total", proc.Numbers([]string{row.Free, row.Total})))
			}
		}
	}
	return found, nil
}

type pidArgs struct {
	Pattern string `arg:"sig,required" doc:"a regular expression"`
}

func pids(_ context.Context, _ *host.Host, a pidArgs) (string, error) {
	re, err := pattern.Regexp(a.Pattern, 0)
	if err != nil {
		return "", err
	}
	processes, err := proc.Processes()
	var ids []string
	for _, p := range slices.DeleteFunc(processes, func(p proc.Process) bool { return p.PID == os.Getpid() }) {
		found, err := re.Search(cmp.Or(strings.Join(p.Command, " "), "["+p.Name+"]"))
		if err != nil {
			return "", err
		}
		if found != nil {
			ids = append(ids, strconv.Itoa(p.PID))
		}
	}
	return strings.Join(ids, "\n"), err
}

func all(ctx context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	reports := value.NewDict()
	for name := range strings.FieldsSeq("cpuinfo cpustats diskstats diskusage loadavg meminfo netdev netstats uptime vmstats") {
		result, err := h.Call(ctx, "status."+name, module.Args{})
		if err != nil {
			return nil, err
		}
		reports.Put(name, result.Value)
	}
	return reports, nil
}
