package pkg

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// dnf manages rpm packages through dnf or yum. Holds need the versionlock plugin.
type dnf struct{ program string }

const rpmVersion = `%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}`

func rpmArch() string {
	if arch, ok := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "386": "i686", "arm": "armv7hl"}[runtime.GOARCH]; ok {
		return arch
	}
	return runtime.GOARCH
}

// rpmKey is a package's name, with its architecture only if that is foreign.
func rpmKey(name, arch string) string {
	if arch == "noarch" || arch == "(none)" || arch == rpmArch() {
		return name
	}
	return name + "." + arch
}

func (dnf) compare(a, b string) int { return compareRPM(a, b) }

func (dnf) database(ctx context.Context, v *host.View) ([]string, error) {
	dir, err := steps.Text(v.Probe(ctx, "rpm", "--eval", "%{_dbpath}"))
	if err != nil {
		return nil, err
	}
	return []string{dir + "/rpmdb.sqlite", dir + "/rpmdb.sqlite-wal", dir + "/Packages*"}, nil
}

func (dnf) sources() []string { return []string{"/etc/yum.repos.d/*.repo"} }

func (dnf) inventory(ctx context.Context, v *host.View) (*inventory, error) {
	table, err := rows(ctx, v, 3, "rpm", "-qa", "--nodigest", "--nosignature", "--queryformat", `%{NAME}\t%{ARCH}\t`+rpmVersion+`\n`)
	inv := &inventory{installed: make(versions, len(table)), remains: versions{}, arch: "." + rpmArch()}
	for _, row := range table {
		key := rpmKey(row[0], row[1])
		inv.installed[key] = append(inv.installed[key], strings.TrimPrefix(row[2], "0:"))
		slices.SortFunc(inv.installed[key], compareRPM)
	}
	return inv, err
}

func (d dnf) command(r Repos, words ...string) []string {
	argv := []string{d.program, "-q", "-y"}
	if r.From != "" {
		r.Disable, r.Enable = []string{"*"}, []string{r.From}
	}
	for _, option := range []struct {
		flag   string
		values []string
	}{{"--disablerepo=", r.Disable}, {"--enablerepo=", r.Enable}, {"--disableexcludes=", r.DisableExcludes}, {"--setopt=", r.SetOpt}} {
		for _, text := range option.values {
			argv = append(argv, option.flag+text)
		}
	}
	return append(argv, words...)
}

// parseListing reads the columns name.arch, version and repository. Long ones wrap, so it goes by words.
func parseListing(text string) versions {
	text, _, _ = strings.Cut(text, "Obsoleting ")
	found := versions{}
	for words := strings.Fields(text); len(words) >= 3; {
		dot := strings.LastIndexByte(words[0], '.')
		if dot <= 0 || dot == len(words[0])-1 || !strings.Contains(words[1], "-") {
			words = words[1:]
			continue
		}
		if name, arch := words[0][:dot], words[0][dot+1:]; arch != "src" {
			key := rpmKey(name, arch)
			found[key] = append(found[key], strings.TrimPrefix(words[1], "0:"))
		}
		words = words[3:]
	}
	return found
}

func (d dnf) offers(ctx context.Context, v *host.View, names []string, r Repos) (map[string]offer, error) {
	which := map[string]string{"dnf": "--available", "yum": "available"}[d.program]
	out, err := v.Probe(ctx, d.command(r, append([]string{"list", "--showduplicates", which}, names...)...)...)
	if err == nil && !strings.Contains(strings.ToLower(out.Stderr), "no matching packages") {
		err = out.Err()
	}
	offers := map[string]offer{}
	for name, all := range parseListing(out.Stdout) {
		offers[name] = offer{slices.MaxFunc(all, compareRPM), all}
	}
	return offers, err
}

// checkUpdate gives what could be upgraded, which the program signals with a status of its own.
func (d dnf) checkUpdate(ctx context.Context, v *host.View, r Repos) (versions, error) {
	const upgradesExist = 100
	out, err := v.Probe(ctx, d.command(r, "check-update")...)
	if err == nil && out.Code != upgradesExist {
		err = out.Err()
	}
	return parseListing(out.Stdout), err
}

func (d dnf) upgrades(ctx context.Context, v *host.View, o UpgradeOptions) (map[string]string, error) {
	listing, err := d.checkUpdate(ctx, v, o.Repos)
	found := map[string]string{}
	for name, all := range listing {
		found[name] = slices.MaxFunc(all, compareRPM)
	}
	return found, err
}

func (d dnf) refresh(ctx context.Context, v *host.View, r Repos) (any, error) {
	if _, err := steps.Text(v.Probe(ctx, d.command(r, "clean", "expire-cache")...)); err != nil {
		return nil, err
	}
	if listing, err := d.checkUpdate(ctx, v, r); len(listing) == 0 {
		return nil, err
	}
	return true, nil
}

// holds gives none where the plugin is missing, since nothing can then be held.
func (d dnf) holds(ctx context.Context, v *host.View) ([]string, error) {
	out, err := v.Probe(ctx, d.program, "-q", "versionlock", "list")
	if err == nil && !strings.Contains(out.Stderr, "No such command") {
		err = out.Err()
	}
	return parseLocks(out.Stdout), err
}

// parseLocks reads yum's "0:name-1.2-3.*", dnf 4's "name-0:1.2-3.*" and dnf 5's "Package name: name".
func parseLocks(text string) []string {
	var names []string
	for _, line := range lines.Split(text) {
		if name, ok := strings.CutPrefix(line, "Package name: "); ok {
			names = append(names, name)
		} else if parts := strings.Split(line, "-"); len(parts) > 2 && !strings.ContainsAny(line, " !#") {
			names = append(names, withoutEpoch(strings.Join(parts[:len(parts)-2], "-")))
		}
	}
	return names
}

func (dnf) versionOfFile(ctx context.Context, v *host.View, path string) (string, error) {
	version, err := steps.Text(v.Probe(ctx, "rpm", "-qp", "--nosignature", "--queryformat", rpmVersion, "--", path))
	return strings.TrimPrefix(version, "0:"), err
}

func (dnf) owner(ctx context.Context, v *host.View, path string) (string, error) {
	out, err := v.Probe(ctx, "rpm", "-qf", "--queryformat", `%{NAME}\n`, "--", path)
	if out.Code != 0 {
		return "", err
	}
	name, _, _ := strings.Cut(out.Stdout, "\n")
	return name, err
}

func (dnf) files(ctx context.Context, v *host.View, name string) ([]string, error) {
	text, err := steps.Text(v.Probe(ctx, "rpm", "-ql", "--", name))
	return lines.Split(text), err
}

func (d dnf) change(ctx context.Context, h *host.Host, o ChangeOptions, verb string, words []string) error {
	options := steps.Flags(map[string]bool{"--nogpgcheck": o.SkipVerify, "--downloadonly": o.DownloadOnly})
	return transaction(ctx, h, steps.Environment(o.Env), d.command(o.Repos, slices.Concat([]string{verb}, options, words)...)...)
}

// rpmSpecs keeps a foreign architecture at the end, where rpm wants it.
func rpmSpecs(picks []pick) []string {
	picks = slices.Clone(picks)
	for i, p := range picks {
		if name, ok := strings.CutSuffix(p.name, ".i686"); ok && p.version != "" {
			picks[i].name, picks[i].version = name, p.version+".i686"
		}
	}
	return specs(picks, "-")
}

func (d dnf) install(ctx context.Context, h *host.Host, picks []pick, o InstallOptions) error {
	inv, err := (&session{d, h.View, host.Memo[memo](h.View)}).read(ctx)
	if err != nil {
		return err
	}
	byVerb := map[string][]pick{}
	for _, p := range picks {
		verb, have := "install", inv.installed[p.name]
		if p.downgrade && d.program == "yum" {
			verb = "downgrade"
		} else if o.Reinstall && len(have) > 0 && (p.version == "" || slices.Contains(have, p.version)) {
			verb = "reinstall"
		}
		byVerb[verb] = append(byVerb[verb], p)
	}
	action := func() error { return d.installByVerb(ctx, h, byVerb, o.ChangeOptions) }
	if o.UpdateHolds {
		return aroundHolds(ctx, h, d, picks, action)
	}
	if err = action(); err != nil {
		if held, _ := heldAmong(ctx, h.View, d, picks); len(held) > 0 { // only to explain the failure
			return fmt.Errorf("%w (held: %s; update_holds lifts a hold)", err, strings.Join(held, ", "))
		}
	}
	return err
}

func (d dnf) installByVerb(ctx context.Context, h *host.Host, byVerb map[string][]pick, o ChangeOptions) error {
	for _, verb := range []string{"install", "downgrade", "reinstall"} {
		if len(byVerb[verb]) == 0 {
			continue
		}
		words := rpmSpecs(byVerb[verb])
		if d.program == "dnf" {
			words = append([]string{"--best", "--allowerasing"}, words...)
		}
		if err := d.change(ctx, h, o, verb, words); err != nil {
			return err
		}
	}
	return nil
}

func (d dnf) remove(ctx context.Context, h *host.Host, picks []pick, _ bool) error {
	return d.change(ctx, h, ChangeOptions{}, "remove", rpmSpecs(picks))
}

func (d dnf) upgrade(ctx context.Context, h *host.Host, o UpgradeOptions) error {
	return d.change(ctx, h, o.ChangeOptions, "upgrade", o.Only)
}

func (d dnf) hold(ctx context.Context, h *host.Host, names []string, held bool) error {
	return h.Must(ctx, append([]string{d.program, "-q", "versionlock", map[bool]string{true: "add", false: "delete"}[held]}, names...)...)
}

func (dnf) holdChange(name string, held bool) *value.Dict {
	if held {
		return steps.OldNew("", name)
	}
	return steps.OldNew(name, "")
}

func (d dnf) autoremove(ctx context.Context, h *host.Host, _ bool) error {
	return d.change(ctx, h, ChangeOptions{}, "autoremove", nil)
}
