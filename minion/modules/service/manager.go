package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/internal/systemd"
)

// boot says whether a service starts with the machine.
type boot string

const (
	atBoot    boot = "enabled"
	notAtBoot boot = "disabled"
	static    boot = "static" // other units decide, so it can be neither enabled nor disabled
)

// status is what a manager knows of one service.
type status struct {
	available bool
	running   bool
	boot      boot
	stale     bool // its definition on disk is not the one that the manager has loaded
}

// manager is an init system.
type manager interface {
	// inspect takes a pattern for the service's processes, for managers that cannot tell by themselves.
	inspect(ctx context.Context, v *host.View, name, sig string) (status, error)
	// do is start, stop, restart, reload, force-reload, enable or disable.
	do(verb string, a ActionArgs) steps.Action
	list(ctx context.Context, v *host.View) (map[string]boot, error)
}

// managerFor chooses by the providers option, or else by what runs the machine. Where systemd is installed but not
// running, it still answers for the units that have no init script, which can be enabled but not started.
func managerFor(v *host.View, name string) (manager, error) {
	switch provider := v.Config.Options.Dict("providers").Text("service"); provider {
	case "systemd", "systemd_service":
		return units{}, nil
	case "debian_service", "rh_service", "linux_service", "service":
		return scripts{}, nil
	case "":
	default:
		return nil, fmt.Errorf("the service provider '%s' is not supported: use systemd_service, debian_service or rh_service", provider)
	}
	if systemd.Booted() || name != "" && !hasScript(name) && hasUnitFile(name) && host.Which("systemctl") != "" {
		return units{}, nil
	}
	return scripts{}, nil
}

// scripts manages the init scripts of /etc/init.d.
type scripts struct{}

const scriptDir = "/etc/init.d"

func hasScript(name string) bool {
	info, err := os.Stat(filepath.Join(scriptDir, name))
	return err == nil && info.Mode().IsRegular() && name != "README" && !strings.Contains(name, "/")
}

// scriptsAtBoot names the scripts that the multi-user run levels start.
func scriptsAtBoot() []string {
	names, _ := filepath.Glob("/etc/rc[S2-5].d/S[0-9][0-9]*") // fails only for a bad pattern
	for i, link := range names {
		names[i] = filepath.Base(link)[len("S00"):]
	}
	return names
}

func scriptBoot(name string, started []string) boot {
	if slices.Contains(started, name) {
		return atBoot
	}
	return notAtBoot
}

func (scripts) inspect(ctx context.Context, v *host.View, name, sig string) (status, error) {
	s := status{available: hasScript(name), boot: scriptBoot(name, scriptsAtBoot())}
	switch {
	case sig != "":
		out, err := v.Probe(ctx, "pgrep", "-f", "--", sig)
		if err == nil && out.Code > 1 {
			err = out.Err()
		}
		self := strconv.Itoa(os.Getpid()) // salt-call has the pattern among its own arguments
		s.running = slices.ContainsFunc(strings.Fields(out.Stdout), func(pid string) bool { return pid != self })
		return s, err
	case s.available:
		out, err := v.Probe(ctx, "service", name, "status")
		s.running = out.Code == 0
		return s, err
	}
	return s, nil
}

func (scripts) do(verb string, a ActionArgs) steps.Action {
	switch {
	case verb != "enable" && verb != "disable":
		return steps.Command("service", a.Name, verb)
	case !lines.Exists("/usr/sbin/update-rc.d"):
		return steps.Command("chkconfig", a.Name, map[string]string{"enable": "on", "disable": "off"}[verb])
	}
	return func(ctx context.Context, h *host.Host) error {
		// The first makes the links of a script that has none, which the second only renames.
		if err := steps.Command("update-rc.d", a.Name, "defaults")(ctx, h); err != nil {
			return err
		}
		return steps.Command("update-rc.d", a.Name, verb)(ctx, h)
	}
}

func (scripts) list(context.Context, *host.View) (map[string]boot, error) {
	paths, err := filepath.Glob(scriptDir + "/*")
	all, started := map[string]boot{}, scriptsAtBoot()
	for _, path := range paths {
		if name := filepath.Base(path); hasScript(name) {
			all[name] = scriptBoot(name, started)
		}
	}
	return all, err
}
