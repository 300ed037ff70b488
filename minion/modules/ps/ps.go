// Package ps finds and signals processes, and reports the use of processors, memory and disks as psutil does.
package ps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/proc"
	"natron/internal/value"
	"natron/internal/work"
	"natron/minion/host"
)

// Module lists what package ps offers.
var Module = module.New("ps",
	module.Func("get_pid_list", pidList, "List the ids of all processes.", "salt '*' ps.get_pid_list").Harmless(),
	module.Func("pgrep", pgrep, "List the ids of the processes whose names hold some text.", "salt '*' ps.pgrep nginx user=www-data").Harmless(),
	module.Func("proc_info", info, "Describe a process.", "salt '*' ps.proc_info 1 attrs='[name, status]'").Harmless(),
	module.Func("top", top, "Describe the processes that use the most CPU.", "salt '*' ps.top 5 1").Harmless(),
	module.Func("kill_pid", kill, "Send a signal to a process.", "salt '*' ps.kill_pid 4242 signal=9"),
	module.Func("pkill", pkill, "Send a signal to the processes whose names hold some text.", "salt '*' ps.pkill nginx signal=1"),
	module.Func("cpu_percent", cpuPercent, "Measure how busy the processors are.", "salt '*' ps.cpu_percent 1").Harmless(),
	module.Func("cpu_times", cpuTimes, "Return the seconds that the processors have spent, by kind.", "salt '*' ps.cpu_times").Harmless(),
	module.Func("num_cpus", cpuCount, "Return the number of processors.", "salt '*' ps.num_cpus").Harmless(),
	module.Func("virtual_memory", memory, "Return the use of memory, in bytes.", "salt '*' ps.virtual_memory").Harmless(),
	module.Func("swap_memory", swap, "Return the use of swap, in bytes.", "salt '*' ps.swap_memory").Harmless(),
	module.Func("total_physical_memory", totalMemory, "Return the size of memory, in bytes.", "salt '*' ps.total_physical_memory").Harmless(),
	module.Func("disk_usage", diskUsage, "Return the use of the file system that holds a path, in bytes.", "salt '*' ps.disk_usage /var").Harmless(),
	module.Func("boot_time", bootTime, "Return when the machine started, in seconds since 1970.", "salt '*' ps.boot_time").Refusing("time_format").Harmless(),
)

func pidList(context.Context, *host.Host, module.NoArgs) ([]int, error) { return proc.PIDs() }

type selector struct {
	Text string `arg:"pattern,required" doc:"text that the name holds"`
	User string `arg:"user" doc:"only this user's"`
}

type fullArgs struct {
	Full bool `arg:"full" doc:"look in the whole command line"`
}

// find leaves out this process, whose own command line may hold the text.
func (s selector) find(ctx context.Context, h *host.Host, full bool, expr string) ([]int, error) {
	re, err := pattern.Regexp(expr, 0)
	if err != nil {
		return nil, err
	}
	var owner host.User
	if s.User != "" {
		if owner, err = h.User(ctx, s.User); err != nil {
			return nil, err
		}
	}
	processes, err := proc.Processes()
	var pids []int
	for _, p := range processes {
		if full {
			p.Name = strings.Join(p.Command, " ")
		}
		found, err := re.Search(p.Name)
		if err != nil {
			return nil, err
		}
		if found != nil && (s.User == "" || p.UID == owner.UID) && p.PID != os.Getpid() {
			pids = append(pids, p.PID)
		}
	}
	return pids, err
}

type pgrepArgs struct {
	selector
	fullArgs
	IsRegexp bool `arg:"pattern_is_regex" doc:"the pattern is a regular expression"`
}

func pgrep(ctx context.Context, h *host.Host, a pgrepArgs) (any, error) {
	if !a.IsRegexp {
		a.Text = pattern.Escape(a.Text)
	}
	pids, err := a.find(ctx, h, a.Full, a.Text)
	if len(pids) == 0 {
		return nil, err
	}
	return pids, err
}

type signalArgs struct {
	Signal int `arg:"signal" default:"15" doc:"the signal's number"`
}

// send reports whether the process was there.
func (a signalArgs) send(pid int) (bool, error) {
	if pid <= 0 || pid > math.MaxInt32 {
		return false, fmt.Errorf("%d is not the id of one process", pid) // to the kernel, 0 and less mean many
	}
	process, err := os.FindProcess(pid)
	if err != nil {
		return false, err
	}
	defer func() { _ = process.Release() }()
	if err = process.Signal(syscall.Signal(a.Signal)); errors.Is(err, os.ErrProcessDone) {
		return false, nil
	}
	return err == nil, err
}

type pidArgs struct {
	PID int `arg:"pid,required" doc:"the process"`
}

type killArgs struct {
	pidArgs
	signalArgs
}

func kill(_ context.Context, _ *host.Host, a killArgs) (bool, error) { return a.send(a.PID) }

type pkillArgs struct {
	selector
	signalArgs
	fullArgs
}

func pkill(ctx context.Context, h *host.Host, a pkillArgs) (any, error) {
	if a.Text == "" && a.User == "" {
		return nil, errors.New("an empty pattern would match every process")
	}
	pids, err := a.find(ctx, h, a.Full, pattern.Escape(a.Text))
	var killed []int
	for _, pid := range pids {
		sent, failure := a.send(pid)
		if err = errors.Join(err, failure); sent {
			killed = append(killed, pid)
		}
	}
	if killed == nil {
		return nil, err
	}
	return value.NewDict("killed", killed), err
}

func seconds(ticks int) float64 { return float64(ticks) / proc.TicksPerSecond }

func describe(ctx context.Context, h *host.Host, p proc.Process, booted int) *value.Dict {
	states := map[byte]string{'R': "running", 'S': "sleeping", 'D': "disk-sleep", 'T': "stopped", 't': "tracing-stop", 'Z': "zombie", 'I': "idle"}
	owner, _ := h.UserByID(ctx, p.UID) // one with no name goes by its number
	return value.NewDict(
		"pid", p.PID, "ppid", p.Parent, "name", p.Name, "cmdline", p.Command, "username", cmp.Or(owner.Name, strconv.Itoa(p.UID)),
		"status", cmp.Or(states[p.State], "?"), "create_time", float64(booted)+seconds(p.Started),
	)
}

type infoArgs struct {
	pidArgs
	Names []string `arg:"attrs" doc:"some of pid, ppid, name, cmdline, username, status and create_time"`
}

func info(ctx context.Context, h *host.Host, a infoArgs) (*value.Dict, error) {
	booted, bootErr := bootTime(ctx, h, module.NoArgs{})
	p, err := proc.Read(a.PID)
	all := describe(ctx, h, p, booted)
	if err = cmp.Or(err, bootErr); err != nil || len(a.Names) == 0 {
		return all, err
	}
	wanted := value.NewDict()
	for _, name := range a.Names {
		if !all.Has(name) {
			return nil, fmt.Errorf("natron does not report a process's '%s'", name)
		}
		wanted.Put(name, all.Get(name))
	}
	return wanted, nil
}

type topArgs struct {
	Count    int           `arg:"num_processes" default:"5" doc:"how many to list"`
	Interval time.Duration `arg:"interval" default:"3" doc:"seconds to measure for"`
}

// twice reads something before and after a pause.
func twice[T any](ctx context.Context, pause time.Duration, read func() (T, error)) (before, after T, err error) {
	if before, err = read(); err == nil {
		err = work.Sleep(ctx, pause)
	}
	if err == nil {
		after, err = read()
	}
	return before, after, err
}

func top(ctx context.Context, h *host.Host, a topArgs) ([]*value.Dict, error) {
	before, after, err := twice(ctx, a.Interval, proc.Processes)
	booted, bootErr := bootTime(ctx, h, module.NoArgs{})
	earlier := map[int]int{}
	for _, p := range before {
		earlier[p.PID] = p.User + p.System
	}
	used := func(p proc.Process) int { return p.User + p.System - earlier[p.PID] }
	slices.SortStableFunc(after, func(a, b proc.Process) int { return used(b) - used(a) })
	var busiest []*value.Dict
	for _, p := range after[:max(0, min(a.Count, len(after)))] {
		d := describe(ctx, h, p, booted)
		if len(p.Command) == 0 {
			d.Set("cmdline", p.Name)
		}
		busiest = append(busiest, value.NewDict(
			"cmd", d.Get("cmdline"), "user", d.Get("username"), "status", d.Get("status"), "pid", p.PID, "create_time", d.Get("create_time"),
			"cpu", value.NewDict("user", seconds(p.User), "system", seconds(p.System)), "mem", value.NewDict("rss", p.Resident, "vms", p.Virtual),
		))
	}
	return busiest, cmp.Or(err, bootErr)
}
