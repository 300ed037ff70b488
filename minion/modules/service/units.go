package service

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/internal/systemd"
)

// units manages services through systemctl.
type units struct{}

// In a chroot systemctl ignores a request to start a unit and exits with 0, so it must not be asked.
var errNoSystemd = errors.New("systemd is not running here")

func unitName(name string) string {
	switch filepath.Ext(name) {
	case ".service", ".socket", ".device", ".mount", ".automount", ".swap", ".target", ".path", ".timer", ".slice":
		return name
	}
	return name + ".service"
}

// hasUnitFile looks for the unit's own file, or for the template of which it is an instance.
func hasUnitFile(name string) bool {
	file := unitName(name)
	if template, _, ok := strings.Cut(file, "@"); ok {
		file = template + "@" + filepath.Ext(file)
	}
	return slices.ContainsFunc([]string{"/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib"}, func(dir string) bool {
		return lines.Exists(filepath.Join(dir, "systemd/system", file))
	})
}

func unitBoot(name, fileState string) boot {
	switch fileState {
	case "enabled", "enabled-runtime":
		return atBoot
	case "generated", "":
		if hasScript(name) {
			return scriptBoot(name, scriptsAtBoot())
		} else if fileState == "" {
			return notAtBoot
		}
		return static
	case "static", "indirect", "transient", "alias":
		return static
	}
	return notAtBoot
}

// properties asks for some of a unit's properties, or for all.
func properties(ctx context.Context, v *host.View, name string, keys ...string) (map[string]string, error) {
	argv := []string{"systemctl", "show"}
	for _, key := range keys {
		argv = append(argv, "--property="+key)
	}
	text, err := steps.Text(v.Probe(ctx, append(argv, "--", unitName(name))...))
	found := map[string]string{}
	for _, line := range lines.Split(text) {
		key, setting, _ := strings.Cut(line, "=")
		found[key] = setting
	}
	return found, err
}

func (units) inspect(ctx context.Context, v *host.View, name, _ string) (status, error) {
	if !systemd.Booted() {
		out, err := v.Probe(ctx, "systemctl", "is-enabled", "--", unitName(name))
		return status{available: hasUnitFile(name), boot: unitBoot(name, strings.TrimSpace(out.Stdout))}, err
	}
	p, err := properties(ctx, v, name, "LoadState", "ActiveState", "UnitFileState", "NeedDaemonReload")
	loaded := p["LoadState"] != "not-found"
	unseen := !loaded && (hasUnitFile(name) || hasScript(name))
	running := p["ActiveState"] == "active" || p["ActiveState"] == "reloading"
	return status{
		available: loaded || unseen || running,
		running:   running,
		boot:      unitBoot(name, p["UnitFileState"]),
		stale:     unseen || p["NeedDaemonReload"] == "yes",
	}, err
}

func daemonReload(ctx context.Context, h *host.Host) error {
	if !systemd.Booted() {
		return errNoSystemd
	}
	return h.Must(ctx, "systemctl", "daemon-reload")
}

func (u units) do(verb string, a ActionArgs) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		if !systemd.Booted() && verb != "enable" && verb != "disable" {
			return errNoSystemd
		}
		if err := u.prepare(ctx, h, a); err != nil {
			return err
		}
		argv := []string{"systemctl", verb}
		if a.background(verb) {
			argv = append(argv, "--no-block")
		}
		return h.Must(ctx, systemd.Scoped(h.View, append(argv, "--", unitName(a.Name))...)...)
	}
}

// prepare lifts the masks that the caller wants lifted, and has systemd read a unit that changed on disk.
func (u units) prepare(ctx context.Context, h *host.Host, a ActionArgs) error {
	for runtime, wanted := range map[bool]bool{false: a.Unmask, true: a.UnmaskRuntime} {
		if mask := (maskArgs{a.Name, runtime}); wanted && mask.masked() {
			if err := mask.do("unmask")(ctx, h); err != nil {
				return err
			}
		}
	}
	s, err := u.inspect(ctx, h.View, a.Name, "")
	if err == nil && s.stale {
		return daemonReload(ctx, h)
	}
	return err
}

// background reports whether to return before the action ends. A minion that waited for its own stop would never answer.
func (a ActionArgs) background(verb string) bool {
	if a.NoBlock != nil {
		return *a.NoBlock
	}
	return unitName(a.Name) == "salt-minion.service" && (verb == "stop" || verb == "restart")
}

func (units) list(ctx context.Context, v *host.View) (map[string]boot, error) {
	text, err := steps.Text(v.Probe(ctx, "systemctl", "list-unit-files", "--full", "--no-legend", "--no-pager"))
	all := map[string]boot{}
	for _, line := range lines.Split(text) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			name := strings.TrimSuffix(fields[0], ".service")
			all[name] = unitBoot(name, fields[1])
		}
	}
	return all, err
}

type maskArgs struct {
	Name    string `arg:"name,required,word" doc:"the unit"`
	Runtime bool   `arg:"runtime" doc:"the mask that lasts until the next boot, not the lasting one"`
}

func (a maskArgs) masked() bool {
	dir := "/etc"
	if a.Runtime {
		dir = "/run"
	}
	target, err := os.Readlink(filepath.Join(dir, "systemd/system", unitName(a.Name)))
	return err == nil && target == os.DevNull
}

// do is mask or unmask, which systemctl does whether or not systemd is running.
func (a maskArgs) do(verb string) steps.Action {
	argv := []string{"systemctl", verb}
	if a.Runtime {
		argv = append(argv, "--runtime")
	}
	return func(ctx context.Context, h *host.Host) error {
		err := h.Must(ctx, append(argv, "--", unitName(a.Name))...)
		if err == nil && a.masked() != (verb == "mask") {
			return errors.New("systemctl left the mask as it was")
		}
		return err
	}
}

func (units) running(ctx context.Context, v *host.View) ([]string, error) {
	text, err := steps.Text(v.Probe(ctx, "systemctl", "list-units", "--state=running", "--plain", "--full", "--no-legend", "--no-pager"))
	names := lines.Split(text)
	for i, line := range names {
		unit, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		names[i] = strings.TrimSuffix(unit, ".service")
	}
	slices.Sort(names)
	return names, err
}
