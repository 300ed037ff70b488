package proc

import (
	"os"
	"strconv"
	"strings"
)

// longestName is where the kernel cuts a process's name off.
const longestName = 15

// Names returns the names of all processes, for a third of what [Processes] costs.
func Names() (map[string]bool, error) {
	pids, err := PIDs()
	names := map[string]bool{}
	for _, pid := range pids {
		text, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/comm") // it may have ended
		name := strings.TrimSuffix(string(text), "\n")
		if len(name) == longestName {
			if p, err := Read(pid); err == nil {
				name = p.Name
			}
		}
		names[name] = true
	}
	return names, err
}
