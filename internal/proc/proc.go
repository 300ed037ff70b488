// Package proc reads Linux's /proc. On other systems every call fails, and names the file.
package proc

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"natron/internal/value"
)

// TicksPerSecond is the unit of CPU times, which is the same on every Linux.
const TicksPerSecond = 100

// Rows returns the words of each line of a file below /proc that has at least two. A colon separates words too.
func Rows(name string) ([][]string, error) {
	text, err := os.ReadFile("/proc/" + name)
	var rows [][]string
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(strings.Replace(line, ":", " ", 1)); len(words) > 1 {
			rows = append(rows, words)
		}
	}
	return rows, err
}

// Figures reads a file whose lines are a name and a whole number.
func Figures(name string) (map[string]int, error) {
	rows, err := Rows(name)
	figures := map[string]int{}
	for _, row := range rows {
		figures[row[0]], _ = strconv.Atoi(row[1])
	}
	return figures, err
}

// Numbers turns the words that are numbers into numbers.
func Numbers(words []string) []any {
	items := make([]any, len(words))
	for i, word := range words {
		items[i] = word
		if n, ok := value.ParseInteger(word, 10); ok {
			items[i] = n
		} else if f, err := strconv.ParseFloat(word, 64); err == nil && strings.Contains(word, ".") {
			items[i] = f
		}
	}
	return items
}

// Named gives columns their names, which are separated by spaces. A column named "-" is left out.
func Named(names string, columns []any) *value.Dict {
	d := value.NewDict()
	for i, name := range strings.Fields(names) {
		if name != "-" && i < len(columns) {
			d.Put(name, columns[i])
		}
	}
	return d
}

// Process is a running program, as it was when read.
type Process struct {
	PID, Parent, UID int
	Name             string
	State            byte
	Command          []string // empty for a kernel thread
	User, System     int      // CPU time, in ticks
	Started          int      // ticks after boot
	Resident         int      // bytes
	Virtual          int      // bytes
}

// PIDs lists the processes, in order.
func PIDs() ([]int, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids, err
}

// Processes reads every process. One that ends meanwhile is left out.
func Processes() ([]Process, error) {
	pids, err := PIDs()
	var all []Process
	for _, pid := range pids {
		if p, err := Read(pid); err == nil {
			all = append(all, p)
		}
	}
	return all, err
}

// Read reads one process.
func Read(pid int) (Process, error) {
	folder := strconv.Itoa(pid)
	stat, err := os.ReadFile("/proc/" + folder + "/stat")
	if err != nil {
		return Process{}, err
	}
	// The name is in brackets, and may hold any character.
	text := string(stat)
	start, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	f := strings.Fields(text[end+1:])
	if start < 0 || end < start || len(f) < 22 {
		return Process{}, fmt.Errorf("/proc/%d/stat is malformed", pid)
	}
	number := func(i int) int { n, _ := strconv.Atoi(f[i]); return n }
	status, err := Figures(folder + "/status")
	p := Process{
		PID: pid, Parent: number(1), UID: status["Uid"], Name: text[start+1 : end], State: f[0][0],
		User: number(11), System: number(12), Started: number(19), Virtual: number(20), Resident: number(21) * os.Getpagesize(),
	}
	if command, _ := os.ReadFile("/proc/" + folder + "/cmdline"); len(command) > 0 {
		p.Command = strings.Split(strings.TrimRight(string(command), "\x00"), "\x00")
		if whole := path.Base(p.Command[0]); len(p.Name) == longestName && strings.HasPrefix(whole, p.Name) {
			p.Name = whole
		}
	}
	return p, err
}
