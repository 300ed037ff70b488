// Package sysctl reads and sets the kernel's parameters, straight through /proc/sys. A value that the kernel
// refuses is not saved for the next boot.
package sysctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/internal/systemd"
	"natron/sls/state"
)

// Module lists what package sysctl offers.
var Module = module.New("sysctl",
	module.Func("get", get, "Return a kernel parameter.", "salt '*' sysctl.get net.ipv4.ip_forward").Harmless(),
	module.Func("show", show, "Return all kernel parameters, or those that a file sets.", "salt '*' sysctl.show").Harmless(),
	module.Func("default_config", defaultConfig, "Name the file in which parameters are saved.", "salt '*' sysctl.default_config").Harmless(),
	module.Func("assign", assign, "Set a kernel parameter until the next boot.", "salt '*' sysctl.assign net.ipv4.ip_forward 1"),
	module.Func("persist", persist, "Set a kernel parameter, and save it.", "salt '*' sysctl.persist net.ipv4.ip_forward 1"),
	state.Func("present", present, "Make sure that a kernel parameter has a value, now and after a boot."),
)

const root = "/proc/sys"

type nameArg struct {
	Name string `arg:"name,required,word" doc:"the parameter"`
}

// swapSeparators turns a name into its path or back. A slash in a name stands for a dot, as in a VLAN's interface.
func swapSeparators(text string) string { return strings.NewReplacer(".", "/", "/", ".").Replace(text) }

func (a nameArg) path() (string, error) {
	path := a.Name
	if i := strings.IndexAny(path, "./"); i >= 0 && path[i] == '.' {
		path = swapSeparators(path)
	}
	if !filepath.IsLocal(path) || strings.ContainsAny(path, "=#;") {
		return "", fmt.Errorf("'%s' is not the name of a kernel parameter", a.Name)
	}
	return filepath.Join(root, path), nil
}

func (a nameArg) read() (string, error) {
	path, err := a.path()
	if err != nil {
		return "", err
	}
	data, err := os.ReadFile(path)
	return strings.TrimRight(string(data), "\n"), err
}

func get(_ context.Context, _ *host.Host, a nameArg) (string, error) { return a.read() }

func parseSetting(line string) (name, text string) {
	name, text, ok := strings.Cut(strings.TrimSpace(line), "=")
	if !ok || name == "" || name[0] == '#' || name[0] == ';' {
		return "", ""
	}
	return strings.TrimSpace(name), strings.TrimSpace(text)
}

func saved(file string) (map[string]string, error) {
	all, err := lines.Read(file)
	settings := map[string]string{}
	for _, line := range all {
		if name, text := parseSetting(line); name != "" {
			settings[name] = text
		}
	}
	return settings, err
}

func show(_ context.Context, _ *host.Host, a struct {
	File string `arg:"config_file" doc:"a file to read in place of the kernel"`
}) (map[string]string, error) {
	if a.File != "" {
		return saved(a.File)
	}
	all := map[string]string{}
	return all, fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		// Folders, and the parameters that can only be written, are not read. Reading stat_refresh makes the kernel work.
		if name := swapSeparators(path); name != "vm.stat_refresh" {
			if text, err := (nameArg{name}).read(); err == nil {
				all[name] = text
			}
		}
		return err
	})
}

func defaultConfig(context.Context, *host.Host, module.NoArgs) (string, error) {
	return defaultFile(), nil
}

func defaultFile() string {
	if systemd.Booted() {
		return "/etc/sysctl.d/99-salt.conf"
	}
	return "/etc/sysctl.conf"
}

type assignArgs struct {
	nameArg
	Value any `arg:"value,required" doc:"its value"`
}

func (a assignArgs) text() (text string, err error) {
	if err = module.Convert(&text, a.Value); err == nil {
		text = strings.TrimSpace(text)
		err = module.CheckLine(text)
	}
	if err != nil {
		return "", &module.FieldError{Name: "value", Err: err}
	}
	return text, nil
}

func (a assignArgs) write(context.Context, *host.Host) error {
	path, bad := a.path()
	text, err := a.text()
	if err = cmp.Or(bad, err); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text+"\n"), 0)
}

func assign(ctx context.Context, h *host.Host, a assignArgs) (map[string]string, error) {
	return map[string]string{a.Name: value.Str(a.Value)}, a.write(ctx, h)
}

type presentArgs struct {
	assignArgs
	Config string `arg:"config,line" doc:"the file to save it in; by default /etc/sysctl.d/99-salt.conf under systemd, else /etc/sysctl.conf"`
}

func same(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) }

func present(_ context.Context, _ *host.View, a presentArgs) (state.Plan, error) {
	file := cmp.Or(a.Config, defaultFile())
	want, bad := a.text()
	settings, unread := saved(file)
	now, err := a.read()
	missing := errors.Is(err, fs.ErrNotExist) // an earlier state may yet load its module
	if missing {
		err = nil
	}
	var todo steps.List
	if missing || !same(now, want) {
		todo.Add("Sysctl "+a.Name, "set to "+want, a.write).Reports(a.Name, a.Value)
	}
	if text, ok := settings[a.Name]; !ok || !same(text, want) {
		todo.Add("Sysctl "+a.Name, "saved in "+file, lines.Edit(file, func(all []string) ([]string, error) {
			if len(all) == 0 {
				all = []string{"#", "# Kernel sysctl configuration", "#"}
			}
			return lines.Put(all, func(line string) bool { name, _ := parseSetting(line); return name == a.Name }, a.Name+" = "+want), nil
		})).Reports(a.Name, a.Value)
	}
	return todo.Plan("Sysctl value %s = %s is already set", a.Name, want), cmp.Or(bad, unread, err)
}

func persist(ctx context.Context, h *host.Host, a presentArgs) (string, error) {
	plan, err := present(ctx, h.View, a)
	if _, err = steps.Carry(ctx, h, plan, err); plan.Apply == nil {
		return "Already set", err
	}
	return "Updated", err
}
