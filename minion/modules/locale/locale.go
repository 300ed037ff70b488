// Package locale generates locales and sets the machine's default one.
package locale

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists what package locale offers.
var Module = module.New("locale",
	module.Func("get_locale", getLocale, "Name the machine's default locale.", "salt '*' locale.get_locale").Harmless(),
	module.Func("list_avail", listAvailable, "List the locales that can be used.", "salt '*' locale.list_avail").Harmless(),
	module.Func("avail", available, "Tell whether a locale can be used.", "salt '*' locale.avail en_US.UTF-8").Harmless(),
	steps.Func("set_locale", nameArg.set, "Set the machine's default locale.", "salt '*' locale.set_locale en_US.UTF-8"),
	steps.Func("gen_locale", nameArg.generate, "Generate a locale.", "salt '*' locale.gen_locale en_US.UTF-8"),
	state.Func("present", present, "Make sure that a locale can be used."),
	state.Func("system", system, "Make sure that the machine has this default locale."),
)

const generated = "/etc/locale.gen"

type nameArg struct {
	Name string `arg:"name,required,line" alias:"locale" doc:"the locale, such as en_US.UTF-8"`
}

// plain drops the character map that may follow the name, as in locale.gen, and allows nothing that a shell would run.
func (a nameArg) plain() (string, error) {
	name, _, _ := strings.Cut(a.Name, " ")
	if module.CheckWord(name) != nil || host.QuoteWord(name) != name || strings.Contains(name, "/") {
		return "", fmt.Errorf("%q is not the name of a locale", a.Name)
	}
	return name, nil
}

// normal is the same for the spellings of a locale, such as en_US.UTF-8 and en_US.utf8.
func normal(name string) string {
	name, _, _ = strings.Cut(name, " ")
	return strings.ToLower(strings.ReplaceAll(name, "-", ""))
}

func defaultsFile() string {
	if lines.Exists("/etc/debian_version") {
		return "/etc/default/locale"
	}
	return "/etc/locale.conf"
}

func setsLang(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "LANG=") }

func current() (name string, err error) {
	all, err := lines.Read(defaultsFile())
	for _, line := range all {
		if setsLang(line) {
			name = strings.Trim(strings.TrimSpace(line)[len("LANG="):], `"'`)
		}
	}
	return name, err
}

func getLocale(context.Context, *host.Host, module.NoArgs) (string, error) { return current() }

func listAvailable(ctx context.Context, h *host.Host, _ module.NoArgs) ([]string, error) {
	return steps.Fields(h.Probe(ctx, "locale", "-a"))
}

func (a nameArg) usable(ctx context.Context, v *host.View) (bool, error) {
	names, err := steps.Fields(v.Probe(ctx, "locale", "-a"))
	return slices.ContainsFunc(names, func(name string) bool { return normal(name) == normal(a.Name) }), err
}

func available(ctx context.Context, h *host.Host, a nameArg) (bool, error) {
	return a.usable(ctx, h.View)
}

func (a nameArg) set() steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		name, err := a.plain()
		if err != nil {
			return err
		}
		if ok, err := a.usable(ctx, h.View); err != nil {
			return err
		} else if !ok {
			return fmt.Errorf("the locale %s is not available; locale.present generates it", name)
		}
		return lines.Edit(defaultsFile(), func(all []string) ([]string, error) { return lines.Put(all, setsLang, "LANG="+name), nil })(ctx, h)
	}
}

// generate compiles one locale. Where there is a locale.gen it is listed there too, or an upgrade would drop it.
func (a nameArg) generate() steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		name, err := a.plain()
		if err != nil {
			return err
		}
		supported, err := lines.Read("/usr/share/i18n/SUPPORTED")
		if err != nil {
			return err
		}
		base, modifier, _ := strings.Cut(name, "@")
		language, charmap, _ := strings.Cut(base, ".")
		if i := slices.IndexFunc(supported, func(line string) bool { return normal(line) == normal(name) }); i >= 0 {
			name, charmap, _ = strings.Cut(supported[i], " ")
		}
		charmap = strings.Replace(strings.ToUpper(charmap), "UTF8", "UTF-8", 1)
		argv := []string{"localedef", "--inputfile=" + strings.TrimSuffix(language+"@"+modifier, "@"), "--charmap=" + charmap, name}
		if err := steps.Command(argv...)(ctx, h); err != nil || !lines.Exists(generated) {
			return err
		}
		return lines.Edit(generated, func(all []string) ([]string, error) {
			return lines.Put(all, func(line string) bool { return strings.Trim(line, "# \r") == name+" "+charmap }, name+" "+charmap), nil
		})(ctx, h)
	}
}

func present(ctx context.Context, v *host.View, a nameArg) (state.Plan, error) {
	ok, err := a.usable(ctx, v)
	var todo steps.List
	if !ok {
		todo.Add("Locale "+a.Name, "generated", a.generate()).Reports("locale", a.Name)
	}
	return todo.Plan("Locale %s is already present", a.Name), err
}

func system(_ context.Context, _ *host.View, a nameArg) (state.Plan, error) {
	name, err := current()
	var todo steps.List
	if normal(name) != normal(a.Name) {
		todo.Add("The system locale", "set to "+a.Name, a.set()).Reports("locale", a.Name)
	}
	return todo.Plan("System locale %s already set", a.Name), err
}
