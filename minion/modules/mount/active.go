package mount

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// resolved follows links, as far as the path exists.
func resolved(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return filepath.Clean(path)
}

// mountedAt returns what is uppermost at a mount point, or nil.
func mountedAt(point string) (*mountinfo.Info, error) {
	point = resolved(point)
	all, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != point, false })
	if len(all) == 0 {
		return nil, err
	}
	return all[len(all)-1], err
}

func optionsOf(m *mountinfo.Info) []string {
	options := module.SplitCommas(m.Options)
	for _, option := range module.SplitCommas(m.VFSOptions) {
		if option != "rw" && option != "ro" && !slices.Contains(options, option) {
			options = append(options, option)
		}
	}
	return options
}

func active(_ context.Context, _ *host.Host, a struct {
	Extended bool `arg:"extended" doc:"add ids, and give the file system's own options apart"`
}) (*value.Dict, error) {
	all, err := mountinfo.GetMounts(nil)
	table := value.NewDict()
	for _, m := range all {
		d := value.NewDict().Set("device", m.Source).Set("alt_device", m.Source).Set("fstype", m.FSType).Set("opts", optionsOf(m))
		if a.Extended {
			d.Set("opts", module.SplitCommas(m.Options)).Set("superopts", module.SplitCommas(m.VFSOptions)).Set("root", m.Root)
			for key, n := range value.NewDict().Set("mountid", m.ID).Set("parentid", m.Parent).Set("major", m.Major).Set("minor", m.Minor).All() {
				d.Set(key, value.Str(n))
			}
		}
		table.Set(m.Mountpoint, d)
	}
	return table, err
}

// devicePath finds the device that a tag such as UUID=... names.
func devicePath(ctx context.Context, v *host.View, device string) (string, error) {
	if tag, _, _ := strings.Cut(device, "="); slices.Contains([]string{"UUID", "LABEL", "PARTUUID", "PARTLABEL"}, tag) {
		path, err := steps.Text(v.Probe(ctx, "findfs", device))
		if err != nil {
			return "", steps.Lacking{Err: err}
		}
		device = path
	}
	if filepath.IsAbs(device) && !strings.HasPrefix(device, "//") {
		return filepath.EvalSymlinks(device)
	}
	return device, nil
}

// comesFrom reports whether a mount is of the wanted device. It fails if that cannot be told, as the answer "no"
// has the mount taken away.
func comesFrom(ctx context.Context, v *host.View, m *mountinfo.Info, want entry, alike []string) (bool, error) {
	for _, expr := range alike {
		re, err := pattern.Regexp(expr, 0)
		if err != nil {
			return false, err
		}
		if match, err := re.Match(m.Source); match != nil || err != nil {
			return true, err
		}
	}
	device := want[deviceField]
	_, fuseDevice, _ := strings.Cut(device, "#")
	if source := strings.TrimRight(m.Source, "/"); source == strings.TrimRight(device, "/") || fuseDevice != "" && source == fuseDevice {
		return true, nil
	}
	device, err := devicePath(ctx, v, device)
	if err != nil {
		return false, err
	}
	if slices.Contains(want.options(), "bind") || slices.Contains(want.options(), "rbind") {
		from, err := os.Stat(device)
		here, _ := os.Stat(m.Mountpoint) // nil is the same as nothing
		return os.SameFile(from, here), err
	}
	number := fmt.Sprintf("%d:%d", m.Major, m.Minor)
	backing, err := lines.Read("/sys/dev/block/" + number + "/loop/backing_file")
	return slices.Contains(append(backing, resolved(m.Source), resolved("/dev/block/"+number)), device), err
}

// optionRules say how the options that are asked for show among those of a mount.
type optionRules struct {
	Hidden        []string    `arg:"hidden_opts,commas" doc:"options that the kernel does not show, and that so cause no remount"`
	Invisible     []string    `arg:"extra_mount_invisible_options" doc:"as hidden_opts"`
	InvisibleKeys []string    `arg:"extra_mount_invisible_keys" doc:"as hidden_opts, for options of the form key=value"`
	IgnoredKeys   *value.Dict `arg:"extra_mount_ignore_fs_keys" doc:"as extra_mount_invisible_keys, by type of file system"`
	Translations  *value.Dict `arg:"extra_mount_translate_options" doc:"how the kernel shows options that it shows otherwise"`
}

const unshown = "_netdev actimeo auto backup-volfile-servers bg bind comment credentials defaults delay_connect direct-io-mode fg group intr " +
	"loop noauto nobootwait nofail nointr nonempty nouser owner pass password port rbind reconnect remount retry secretfile soft " +
	"strictatime transform_symlinks user users"

func (r optionRules) invisible(option, fstype string) bool {
	key, _, _ := strings.Cut(option, "=")
	known := slices.Concat(strings.Fields(unshown), r.Hidden, r.Invisible, r.InvisibleKeys, value.Strings(r.IgnoredKeys.Get(fstype)))
	return slices.Contains(known, key) || slices.Contains(known, option) || strings.HasPrefix(strings.ToLower(key), "x-") ||
		key == "size" && (fstype == "ramfs" || strings.HasSuffix(option, "%"))
}

// shown words an option as the kernel does.
func (r optionRules) shown(ctx context.Context, v *host.View, option string) string {
	if r.Translations.Has(option) {
		return r.Translations.Text(option)
	}
	switch key, text, _ := strings.Cut(option, "="); key {
	case "tcp", "udp":
		return "proto=" + key
	case "nfsvers":
		return "vers=" + text
	case "mode":
		return "mode=" + strings.TrimLeft(text, "0")
	case "size":
		digits := strings.TrimRight(text, "kmgtKMGT")
		if n, err := strconv.Atoi(digits); err == nil && len(text) == len(digits)+1 {
			return fmt.Sprintf("size=%dk", n<<(10*strings.Index("kmgt", strings.ToLower(text[len(digits):]))))
		}
	case "uid":
		if u, err := v.User(ctx, text); err == nil {
			return "uid=" + strconv.Itoa(u.UID)
		}
	case "gid":
		if g, err := v.Group(ctx, text); err == nil {
			return "gid=" + strconv.Itoa(g.GID)
		}
	}
	return option
}

// inEffect reports whether a mount has an option. The kernel leaves out those that are its defaults.
func inEffect(option string, have []string) bool {
	switch key, _, _ := strings.Cut(option, "="); option {
	case "exec", "suid", "dev", "atime", "diratime":
		return !slices.Contains(have, "no"+option)
	case "async":
		return !slices.Contains(have, "sync")
	case "uid=0", "gid=0", "mode=1777":
		if !slices.ContainsFunc(have, func(o string) bool { return strings.HasPrefix(o, key+"=") }) {
			return true
		}
	}
	return slices.ContainsFunc(have, func(o string) bool {
		return o == option || strings.HasPrefix(option, "vers=") && strings.HasPrefix(o, option+".")
	})
}

// differing lists the wanted options that a mount lacks, and those that it has only from its old fstab entry.
func (r optionRules) differing(ctx context.Context, v *host.View, m *mountinfo.Info, want, old entry) (options []string) {
	have := optionsOf(m)
	for i, option := range have {
		have[i] = optionRules{}.shown(ctx, v, option)
	}
	for _, option := range want.options() {
		if !r.invisible(option, want[typeField]) && !inEffect(r.shown(ctx, v, option), have) {
			options = append(options, option)
		}
	}
	for _, option := range old.options() {
		if option != "rw" && !slices.Contains(want.options(), option) && slices.Contains(have, option) {
			options = append(options, option)
		}
	}
	slices.Sort(options)
	return options
}

func swaps() (*value.Dict, error) {
	all, err := lines.Read("/proc/swaps")
	table := value.NewDict()
	for _, line := range all {
		if f := strings.Fields(line); len(f) == 5 && f[0] != "Filename" {
			table.Set(strings.ReplaceAll(f[0], `\040`, " "), value.NewDict().Set("type", f[1]).Set("size", f[2]).Set("used", f[3]).Set("priority", f[4]))
		}
	}
	return table, err
}
