// Package alternatives chooses which of several programs a common name stands for, through update-alternatives.
package alternatives

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists what package alternatives offers.
var Module = module.New("alternatives",
	module.Func("display", display, "Describe a name's alternatives.", "salt '*' alternatives.display editor").Harmless(),
	module.Func("show_link", showLink, "Return a name's link, or False.", "salt '*' alternatives.show_link editor").Harmless(),
	module.Func("show_current", showCurrent, "Return the path that a name stands for, or False.", "salt '*' alternatives.show_current editor").Harmless(),
	module.Func("check_exists", checkExists, "Tell whether a path is one of a name's alternatives.", "salt '*' alternatives.check_exists editor /usr/bin/vim").Harmless(),
	module.Func("check_installed", checkInstalled, "Tell whether a name stands for a path.", "salt '*' alternatives.check_installed editor /usr/bin/vim").Harmless(),
	command("install", installArgs.install, "Add an alternative.", "editor /usr/bin/editor /usr/bin/vim 50"),
	command("remove", pathArgs.remove, "Remove an alternative.", "editor /usr/bin/vim"),
	command("set", pathArgs.set, "Choose an alternative.", "editor /usr/bin/vim"),
	command("auto", nameArg.auto, "Let priority choose.", "editor"),
	state.Func("install", install, "Make sure that a path is one of a name's alternatives."),
	state.Func("remove", remove, "Make sure that a path is not one of a name's alternatives."),
	state.Func("set", set, "Make sure that a name stands for a path."),
	state.Func("auto", auto, "Make sure that priority chooses what a name stands for."),
)

const program = "update-alternatives"

type nameArg struct {
	Name string `arg:"name,required,word" doc:"the common name, such as editor"`
}

type pathArgs struct {
	nameArg
	Path string `arg:"path,required,line" doc:"the alternative"`
}

type installArgs struct {
	nameArg
	Link     string `arg:"link,required,line" doc:"the link that has the common name, such as /usr/bin/editor"`
	Path     string `arg:"path,required,line" doc:"the alternative"`
	Priority int    `arg:"priority,required" doc:"the highest is chosen, unless one was set"`
}

func (a installArgs) install() []string {
	return []string{program, "--install", a.Link, a.Name, a.Path, strconv.Itoa(a.Priority)}
}
func (a pathArgs) remove() []string { return []string{program, "--remove", a.Name, a.Path} }
func (a pathArgs) set() []string    { return []string{program, "--set", a.Name, a.Path} }
func (a nameArg) auto() []string    { return []string{program, "--auto", a.Name} }

func command[A any](name string, argv func(A) []string, doc, example string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a A) (string, error) {
		return steps.Text(h.Run(ctx, argv(a)...))
	}, doc, "salt '*' alternatives."+name+" "+example)
}

// current is "" for a name that has no alternatives.
func (a nameArg) current() string {
	target, _ := os.Readlink(filepath.Join("/etc/alternatives", filepath.Base(a.Name)))
	return target
}

// choices reads the priority of each path from Debian's or Red Hat's listing, and whether they decide.
func (a nameArg) choices(ctx context.Context, v *host.View) (priorities map[string]string, auto bool, err error) {
	out, err := v.Probe(ctx, program, "--display", a.Name)
	priorities = map[string]string{}
	for i, line := range lines.Split(out.Stdout) {
		if path, rest, ok := strings.Cut(line, " - "); ok && i == 0 {
			auto = strings.Contains(rest, "auto")
		} else if ok && strings.HasPrefix(path, "/") {
			priorities[path] = rest[strings.LastIndexByte(rest, ' ')+1:]
		}
	}
	return priorities, auto, err
}

func display(ctx context.Context, h *host.Host, a nameArg) (string, error) {
	return steps.Text(h.Probe(ctx, program, "--display", a.Name))
}

func showLink(_ context.Context, _ *host.Host, a nameArg) (any, error) {
	for _, dir := range []string{"/var/lib/dpkg/alternatives", "/var/lib/alternatives"} {
		if all, err := lines.Read(filepath.Join(dir, filepath.Base(a.Name))); err != nil {
			return nil, err
		} else if len(all) > 1 {
			return all[1], nil
		}
	}
	return false, nil
}

func showCurrent(_ context.Context, _ *host.Host, a nameArg) (any, error) {
	if path := a.current(); path != "" {
		return path, nil
	}
	return false, nil
}

func checkExists(ctx context.Context, h *host.Host, a pathArgs) (bool, error) {
	priorities, _, err := a.choices(ctx, h.View)
	return priorities[a.Path] != "", err
}

func checkInstalled(_ context.Context, _ *host.Host, a pathArgs) (bool, error) {
	return a.current() == a.Path, nil
}

func install(ctx context.Context, v *host.View, a installArgs) (state.Plan, error) {
	priorities, _, err := a.choices(ctx, v)
	var todo steps.List
	if priorities[a.Path] != strconv.Itoa(a.Priority) {
		todo.Add("Alternative "+a.Path+" for "+a.Name, "installed", steps.Command(a.install()...)).
			Reports("name", a.Name).Reports("link", a.Link).Reports("path", a.Path).Reports("priority", a.Priority)
	}
	return todo.Plan("Alternative %s for %s is already registered", a.Path, a.Name), err
}

func remove(ctx context.Context, v *host.View, a pathArgs) (state.Plan, error) {
	priorities, _, err := a.choices(ctx, v)
	var todo steps.List
	if priorities[a.Path] != "" {
		todo.AddReporting("Alternative "+a.Path+" for "+a.Name, "removed", func(ctx context.Context, h *host.Host, step *steps.Step) error {
			err := h.Must(ctx, a.remove()...)
			step.Reports("path", a.current())
			return err
		})
	}
	return todo.Plan("%s is not an alternative for %s", a.Path, a.Name), err
}

func set(_ context.Context, _ *host.View, a pathArgs) (state.Plan, error) {
	var todo steps.List
	if a.current() != a.Path {
		todo.Add("The alternative for "+a.Name, "set to "+a.Path, steps.Command(a.set()...)).Reports("path", a.Path)
	}
	return todo.Plan("Alternative for %s already set to %s", a.Name, a.Path), nil
}

func auto(ctx context.Context, v *host.View, a nameArg) (state.Plan, error) {
	_, settled, err := a.choices(ctx, v)
	var todo steps.List
	if !settled {
		todo.AddReporting(a.Name, "put in auto mode", func(ctx context.Context, h *host.Host, step *steps.Step) error {
			text, err := steps.Text(h.Run(ctx, a.auto()...))
			step.Reports("result", cmp.Or(text, "auto mode"))
			return err
		})
	}
	return todo.Plan("%s already in auto mode", a.Name), err
}
