// Package system restarts and stops the machine, and tells its time.
package system

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"natron/internal/module"
	"natron/minion/host"
)

// Module lists what package system offers.
var Module = module.New("system",
	module.Func("reboot", shutdown("-r"), "Restart the machine.", "salt web1 system.reboot 5"),
	module.Func("shutdown", shutdown("-h"), "Shut the machine down.", "salt web1 system.shutdown 5"),
	module.Func("halt", command("halt"), "Halt the machine.", "salt web1 system.halt"),
	module.Func("poweroff", command("poweroff"), "Turn the machine off.", "salt web1 system.poweroff"),
	module.Func("init", runLevel, "Change the run level.", "salt web1 system.init 3"),
	module.Func("get_system_time", clock("03:04:05 PM"), "Return the time of day.", "salt '*' system.get_system_time").Harmless(),
	module.Func("get_system_date", clock("Mon 01/02/2006"), "Return the date.", "salt '*' system.get_system_date").Harmless(),
	module.Func("get_system_date_time", clock(time.DateTime), "Return the date and the time.", "salt '*' system.get_system_date_time").Harmless(),
	module.Func("get_computer_name", computerName, "Return the host name.", "salt '*' system.get_computer_name").Harmless(),
)

func run(ctx context.Context, h *host.Host, argv ...string) (string, error) {
	out, err := h.RunWith(ctx, host.Command{Argv: argv, MergeStderr: true})
	return strings.TrimSpace(out.Stdout), cmp.Or(err, out.Err())
}

func command(program string) func(context.Context, *host.Host, module.NoArgs) (string, error) {
	return func(ctx context.Context, h *host.Host, _ module.NoArgs) (string, error) { return run(ctx, h, program) }
}

type shutdownArgs struct {
	When string `arg:"at_time" default:"now" doc:"minutes from now, or a time such as 03:30"`
}

func shutdown(flag string) func(context.Context, *host.Host, shutdownArgs) (string, error) {
	return func(ctx context.Context, h *host.Host, a shutdownArgs) (string, error) {
		return run(ctx, h, "shutdown", flag, "--", cmp.Or(a.When, "now"))
	}
}

type levelArgs struct {
	Level string `arg:"runlevel,required" doc:"0 to 6, or S"`
}

func runLevel(ctx context.Context, h *host.Host, a levelArgs) (string, error) {
	return run(ctx, h, "init", "--", a.Level)
}

type clockArgs struct {
	Offset string `arg:"utc_offset" doc:"such as '+0200', in quotes; the machine's zone unless given"`
}

func clock(layout string) func(context.Context, *host.Host, clockArgs) (string, error) {
	return func(_ context.Context, _ *host.Host, a clockArgs) (string, error) {
		if a.Offset == "" {
			return time.Now().Format(layout), nil
		}
		if a.Offset[0] != '-' {
			a.Offset = "+" + strings.TrimPrefix(a.Offset, "+")
		}
		there, err := time.ParseInLocation("-0700", a.Offset, time.UTC)
		if err != nil {
			return "", fmt.Errorf("'utc_offset' must be a sign and four digits, not '%s'", a.Offset)
		}
		return time.Now().In(there.Location()).Format(layout), nil
	}
}

func computerName(context.Context, *host.Host, module.NoArgs) (string, error) { return os.Hostname() }
