// Package service starts, stops, enables and masks services: through systemd where it runs, and through init
// scripts elsewhere. Nothing here reports success for an action that was not carried out.
package service

import (
	"context"
	"maps"
	"slices"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists what package service offers.
var Module = module.New("service",
	action("start", "start", "Start a service."),
	action("stop", "stop", "Stop a service."),
	action("restart", "restart", "Restart a service."),
	action("reload", "reload", "Have a service read its configuration again."),
	action("force_reload", "force-reload", "Reload a service, or restart it if it cannot reload."),
	action("enable", "enable", "Have a service start at boot."),
	action("disable", "disable", "Keep a service from starting at boot."),
	module.Func("status", Status, "Tell whether a service is running; for a glob, each one that matches.", "salt '*' service.status nginx").Harmless(),
	question("available", "Tell whether a service exists.", func(s status) bool { return s.available }),
	question("missing", "Tell whether a service does not exist.", func(s status) bool { return !s.available }),
	question("enabled", "Tell whether a service starts at boot.", func(s status) bool { return s.boot != notAtBoot }),
	question("disabled", "Tell whether a service does not start at boot.", func(s status) bool { return s.boot == notAtBoot }),
	listing("get_all", "List all services.", atBoot, notAtBoot, static),
	listing("get_enabled", "List the services that start at boot.", atBoot),
	listing("get_disabled", "List the services that do not start at boot.", notAtBoot),
	listing("get_static", "List the units that cannot be enabled or disabled.", static),
	module.Func("get_running", getRunning, "List the services that are running.", "salt '*' service.get_running").Harmless(),
	masking("mask", "Keep a unit from being started by any means."),
	masking("unmask", "Lift a unit's mask."),
	module.Func("masked", isMasked, "Tell whether a unit is masked.", "salt '*' service.masked nginx").Harmless().Refusing("root"),
	module.Func("show", show, "Return a unit's properties.", "salt '*' service.show nginx").Harmless().Refusing("root"),
	module.Func("systemctl_reload", systemctlReload, "Have systemd read its units again.", "salt '*' service.systemctl_reload"),

	state.Func("running", running, "Make sure that a service is running.").Refusing("beacon", "enabled").Ignoring("timeout"),
	state.Func("dead", dead, "Make sure that a service is not running.").Refusing("beacon", "enabled").Ignoring("timeout"),
	state.Func("enabled", bootState(true), "Make sure that a service starts at boot.").Refusing("root"),
	state.Func("disabled", bootState(false), "Make sure that a service does not start at boot.").Refusing("root"),
	state.Func("masked", maskState(true), "Make sure that a unit is masked."),
	state.Func("unmasked", maskState(false), "Make sure that a unit is not masked."),
	state.OnWatch("running", watchRunning).Ignoring("timeout"),
	state.OnWatch("dead", dead).Ignoring("timeout"),
)

// ActionArgs name a service to act on.
type ActionArgs struct {
	Name          string `arg:"name,required,word" doc:"the service"`
	NoBlock       *bool  `arg:"no_block" doc:"systemd: return without waiting; by default only to stop or restart salt-minion"`
	Unmask        bool   `arg:"unmask" doc:"systemd: first lift the unit's lasting mask"`
	UnmaskRuntime bool   `arg:"unmask_runtime" doc:"systemd: first lift the unit's runtime mask"`
}

// StatusArgs name a service to ask about.
type StatusArgs struct {
	Name string `arg:"name,required,word" doc:"the service"`
	Sig  string `arg:"sig" doc:"init scripts: a pattern for its processes' command lines, in place of the script's status"`
}

func action(name, verb, doc string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a ActionArgs) (bool, error) {
		m, err := managerFor(h.View, a.Name)
		if err != nil {
			return false, err
		}
		return steps.Verdict(ctx, h, m.do(verb, a))
	}, doc, "salt '*' service."+name+" nginx").Refusing("root")
}

func inspect(ctx context.Context, v *host.View, name, sig string) (manager, status, error) {
	m, err := managerFor(v, name)
	if err != nil {
		return nil, status{}, err
	}
	s, err := m.inspect(ctx, v, name, sig)
	return m, s, err
}

func question(name, doc string, answer func(status) bool) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a StatusArgs) (bool, error) {
		_, s, err := inspect(ctx, h.View, a.Name, a.Sig)
		return answer(s), err
	}, doc, "salt '*' service."+name+" nginx").Harmless().Refusing("root")
}

func listing(name, doc string, kinds ...boot) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, _ module.NoArgs) ([]string, error) {
		all, err := listAll(ctx, h.View)
		maps.DeleteFunc(all, func(_ string, b boot) bool { return !slices.Contains(kinds, b) })
		return slices.Sorted(maps.Keys(all)), err
	}, doc, "salt '*' service."+name).Harmless().Refusing("root")
}

func listAll(ctx context.Context, v *host.View) (map[string]boot, error) {
	m, err := managerFor(v, "")
	if err != nil {
		return nil, err
	}
	return m.list(ctx, v)
}

// Status returns a boolean, or for a glob one for each service.
func Status(ctx context.Context, h *host.Host, a StatusArgs) (any, error) {
	if pattern.IsGlob(a.Name) {
		return statusOfMatches(ctx, h.View, a.Name)
	}
	_, s, err := inspect(ctx, h.View, a.Name, a.Sig)
	return s.running, err
}

func statusOfMatches(ctx context.Context, v *host.View, glob string) (map[string]bool, error) {
	all, err := listAll(ctx, v)
	found := map[string]bool{}
	for name := range all {
		if pattern.Glob(glob, name) && !isTemplate(name) {
			_, s, err := inspect(ctx, v, name, "")
			if err != nil {
				return nil, err
			}
			found[name] = s.running
		}
	}
	return found, err
}

// isTemplate reports whether the name is one like getty@, which only its instances run.
func isTemplate(name string) bool { return pattern.Glob("*@.*", unitName(name)) }

func getRunning(ctx context.Context, h *host.Host, _ module.NoArgs) ([]string, error) {
	m, err := managerFor(h.View, "")
	if u, ok := m.(units); ok {
		return u.running(ctx, h.View)
	} else if err != nil {
		return nil, err
	}
	all, err := statusOfMatches(ctx, h.View, "*")
	maps.DeleteFunc(all, func(_ string, running bool) bool { return !running })
	return slices.Sorted(maps.Keys(all)), err
}

func masking(verb, doc string) *module.Function {
	return module.Func(verb, func(ctx context.Context, h *host.Host, a maskArgs) (bool, error) {
		return true, a.do(verb)(ctx, h)
	}, doc, "salt '*' service."+verb+" nginx").Refusing("root")
}

func isMasked(_ context.Context, _ *host.Host, a maskArgs) (bool, error) { return a.masked(), nil }

func show(ctx context.Context, h *host.Host, a StatusArgs) (map[string]string, error) {
	return properties(ctx, h.View, a.Name)
}

func systemctlReload(ctx context.Context, h *host.Host, _ module.NoArgs) (bool, error) {
	return true, daemonReload(ctx, h)
}
