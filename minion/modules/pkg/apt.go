package pkg

import (
	"context"
	"errors"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// apt manages Debian's packages.
type apt struct{}

// A name with a dot or a plus that matches no package would otherwise be taken for a regular expression.
const literalNames = "-oAPT::Cmd::Pattern-Only=true"

func (apt) compare(a, b string) int { return compareDeb(a, b) }

func (apt) database(context.Context, *host.View) ([]string, error) {
	return []string{"/var/lib/dpkg/status", "/var/lib/dpkg/updates/*"}, nil
}

func (apt) sources() []string { return []string{"/etc/apt/sources.list", "/etc/apt/sources.list.d/*"} }

func (apt) inventory(ctx context.Context, v *host.View) (*inventory, error) {
	const name, arch, version, want, status = 0, 1, 2, 3, 4
	table, err := rows(ctx, v, 5, "dpkg-query", "-W", "-f", `${Package}\t${Architecture}\t${Version}\t${db:Status-Want}\t${db:Status-Status}\n`)
	inv := &inventory{installed: make(versions, len(table)), remains: versions{}}
	if i := slices.IndexFunc(table, func(row []string) bool { return row[name] == "dpkg" }); i >= 0 {
		inv.arch = ":" + table[i][arch]
	}
	for _, row := range table {
		key := row[name]
		if row[arch] != "all" && row[arch] != "" && ":"+row[arch] != inv.arch {
			key += ":" + row[arch]
		}
		switch row[status] {
		case "installed", "triggers-awaited", "triggers-pending":
			inv.installed[key] = []string{row[version]}
		case "not-installed":
		default:
			inv.remains[key] = []string{row[version]}
		}
		if row[want] == "hold" {
			inv.held = append(inv.held, key)
		}
	}
	return inv, err
}

func (apt) holds(ctx context.Context, v *host.View) ([]string, error) {
	inv, err := (&session{apt{}, v, host.Memo[memo](v)}).read(ctx)
	if err != nil {
		return nil, err
	}
	return inv.held, nil
}

func (r Repos) aptFlags() []string {
	return append(steps.Flags(map[string]bool{"--target-release=" + r.From: r.From != ""}), literalNames)
}

func (apt) offers(ctx context.Context, v *host.View, names []string, r Repos) (map[string]offer, error) {
	text, err := steps.Text(v.Probe(ctx, slices.Concat([]string{"apt-cache", "-q", "policy"}, r.aptFlags(), []string{"--"}, names)...))
	return parsePolicy(text), err
}

// parsePolicy reads apt-cache policy, which shows what a line is by its indent.
func parsePolicy(text string) map[string]offer {
	offers, name := map[string]offer{}, ""
	for _, line := range lines.Split(text) {
		line = strings.Replace(line, " *** ", "     ", 1)
		fields := strings.Fields(line)
		indent := len(line) - len(strings.TrimLeft(line, " "))
		if indent == 0 {
			name = strings.TrimSuffix(line, ":")
			continue
		}
		o := offers[name]
		if len(fields) == 2 && fields[0] == "Candidate:" && fields[1] != "(none)" {
			o.candidate = fields[1]
		} else if len(fields) == 2 && indent == 5 {
			o.versions = append(o.versions, fields[0])
		}
		offers[name] = o
	}
	return offers
}

func (o UpgradeOptions) aptVerb() string {
	if o.Dist != nil && *o.Dist {
		return "dist-upgrade"
	}
	return "upgrade"
}

func (apt) upgrades(ctx context.Context, v *host.View, o UpgradeOptions) (map[string]string, error) {
	text, err := steps.Text(v.Probe(ctx, append([]string{"apt-get", "--simulate", o.aptVerb()}, o.aptFlags()...)...))
	found := map[string]string{}
	for _, line := range lines.Split(text) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] == "Conf" {
			found[fields[1]] = strings.TrimPrefix(fields[2], "(")
		}
	}
	return found, err
}

func (apt) versionOfFile(ctx context.Context, v *host.View, path string) (string, error) {
	return steps.Text(v.Probe(ctx, "dpkg-deb", "--field", "--", path, "Version"))
}

func (apt) owner(ctx context.Context, v *host.View, path string) (string, error) {
	out, err := v.Probe(ctx, "dpkg-query", "--search", "--", path)
	for _, line := range lines.Split(out.Stdout) {
		if !strings.Contains(line, "diversion ") {
			name, _, _ := strings.Cut(line, ":")
			return name, err
		}
	}
	return "", err
}

func (apt) files(ctx context.Context, v *host.View, name string) ([]string, error) {
	text, err := steps.Text(v.Probe(ctx, "dpkg-query", "--listfiles", "--", name))
	return lines.Split(text), err
}

func (apt) refresh(ctx context.Context, v *host.View, _ Repos) (any, error) {
	text, err := steps.Text(v.Probe(ctx, "apt-get", "-q", "update"))
	report := value.NewDict()
	for _, line := range lines.Split(text) {
		label, source, _ := strings.Cut(line, " ")
		if i := strings.LastIndex(source, " ["); i >= 0 && strings.HasSuffix(source, "B]") {
			source = source[:i]
		}
		switch label, _, _ = strings.Cut(label, ":"); label {
		case "Get", "Ign", "Err":
			report.Set(source, label == "Get")
		case "Hit":
			report.Set(source, nil)
		}
	}
	return report, err
}

// aptGet runs apt-get so that it asks nothing, and waits a while for another that holds the lock.
func aptGet(ctx context.Context, h *host.Host, env *value.Dict, argv ...string) error {
	settings := []string{"DEBIAN_FRONTEND=noninteractive", "APT_LISTBUGS_FRONTEND=none", "APT_LISTCHANGES_FRONTEND=none", "UCF_FORCE_CONFFOLD=1"}
	return transaction(ctx, h, append(settings, steps.Environment(env)...), append([]string{"apt-get", "-q", "-y", "-oDPkg::Lock::Timeout=300"}, argv...)...)
}

func (o ChangeOptions) aptFlags() []string {
	return append(o.Repos.aptFlags(), steps.Flags(map[string]bool{
		"-oDPkg::Options::=--force-confnew": o.NewConfig,
		"-oDPkg::Options::=--force-confold": !o.NewConfig,
		"-oDPkg::Options::=--force-confdef": !o.NewConfig,
		"--force-yes":                       o.ForceYes,
		"--allow-unauthenticated":           o.SkipVerify,
		"--download-only":                   o.DownloadOnly,
		"--allow-downgrades":                o.AllowDowngrades,
	})...)
}

// install moves a held package that is asked for by name, and holds it again, whatever update_holds says. So does Salt.
func (a apt) install(ctx context.Context, h *host.Host, picks []pick, o InstallOptions) error {
	o.AllowDowngrades = slices.ContainsFunc(picks, func(p pick) bool { return p.downgrade })
	argv := append(o.aptFlags(), steps.Flags(map[string]bool{
		"--no-install-recommends": o.Recommends != nil && !*o.Recommends,
		"--install-recommends":    o.Recommends != nil && *o.Recommends,
		"--only-upgrade":          o.OnlyUpgrade,
		"--reinstall":             o.Reinstall,
	})...)
	argv = append(append(argv, "install", "--"), specs(picks, "=")...)
	return aroundHolds(ctx, h, a, picks, func() error { return aptGet(ctx, h, o.Env, argv...) })
}

// aroundHolds lifts the holds on these packages for the time of an action.
func aroundHolds(ctx context.Context, h *host.Host, m manager, picks []pick, action func() error) error {
	held, err := heldAmong(ctx, h.View, m, picks)
	if err != nil {
		return err
	} else if len(held) == 0 {
		return action()
	}
	if err := m.hold(ctx, h, held, false); err != nil {
		return err
	}
	return errors.Join(action(), m.hold(context.WithoutCancel(ctx), h, held, true))
}

func heldAmong(ctx context.Context, v *host.View, m manager, picks []pick) ([]string, error) {
	held, err := m.holds(ctx, v)
	return slices.DeleteFunc(slices.Clone(held), func(name string) bool {
		return !slices.ContainsFunc(picks, func(p pick) bool { return p.name == name })
	}), err
}

// specs words picks for a command line, with separator between a name and its version.
func specs(picks []pick, separator string) []string {
	words := make([]string, len(picks))
	for i, p := range picks {
		switch {
		case p.file != "":
			words[i] = p.file
		case p.version != "":
			words[i] = p.name + separator + p.version
		default:
			words[i] = p.name
		}
	}
	return words
}

func (apt) remove(ctx context.Context, h *host.Host, picks []pick, purge bool) error {
	argv := []string{literalNames, map[bool]string{false: "remove", true: "purge"}[purge], "--"}
	for _, p := range picks {
		argv = append(argv, p.name)
	}
	return aptGet(ctx, h, nil, argv...)
}

func (apt) upgrade(ctx context.Context, h *host.Host, o UpgradeOptions) error {
	if len(o.Only) > 0 {
		return aptGet(ctx, h, o.Env, slices.Concat(o.aptFlags(), []string{"--only-upgrade", "install", "--"}, o.Only)...)
	}
	return aptGet(ctx, h, o.Env, append(o.aptFlags(), o.aptVerb())...)
}

func (apt) hold(ctx context.Context, h *host.Host, names []string, held bool) error {
	return h.Must(ctx, append([]string{"apt-mark", literalNames, map[bool]string{true: "hold", false: "unhold"}[held], "--"}, names...)...)
}

func (apt) holdChange(_ string, held bool) *value.Dict {
	if held {
		return steps.OldNew("install", "hold")
	}
	return steps.OldNew("hold", "install")
}

func (apt) autoremove(ctx context.Context, h *host.Host, purge bool) error {
	return aptGet(ctx, h, nil, append(steps.Flags(map[string]bool{"--purge": purge}), "autoremove")...)
}
