// Package systemd holds what several modules need to know of systemd.
package systemd

import (
	"os"

	"natron/minion/host"
	"natron/minion/modules/internal/lines"
)

// Booted reports whether systemd runs this machine, by the test that sd_booted(3) documents.
func Booted() bool { return lines.Exists("/run/systemd/system") }

// Scoped puts a command into a scope of its own, so that it survives if it restarts the minion's unit.
// The option systemd.scope turns this off.
func Scoped(v *host.View, argv ...string) []string {
	if !Booted() || os.Geteuid() != 0 || v.Config.Options.Get("systemd.scope") == false {
		return argv
	}
	return append([]string{"systemd-run", "--quiet", "--scope", "--"}, argv...)
}
