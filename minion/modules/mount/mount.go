// Package mount mounts file systems and keeps their entries in fstab. An entry is written only after its mount
// succeeded, so that a wrong one cannot stop the next boot.
package mount

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists what package mount offers.
var Module = module.New("mount",
	module.Func("active", active, "Return what is mounted, by mount point.", "salt '*' mount.active").Harmless(),
	module.Func("is_mounted", isMounted, "Tell whether anything is mounted at a path.", "salt '*' mount.is_mounted /srv").Harmless(),
	module.Func("fstab", listFstab, "Return the entries of fstab, by mount point.", "salt '*' mount.fstab").Harmless(),
	module.Func("swaps", listSwaps, "Return the swap areas in use.", "salt '*' mount.swaps").Harmless(),
	module.Func("set_fstab", setFstab, "Add or change an entry of fstab.", "salt '*' mount.set_fstab /srv /dev/sdb1 ext4"),
	module.Func("rm_fstab", rmFstab, "Remove an entry from fstab.", "salt '*' mount.rm_fstab /srv /dev/sdb1"),
	module.Func("mount", doMount, "Mount a file system.", "salt '*' mount.mount /srv /dev/sdb1 mkmnt=True").Refusing("util"),
	module.Func("remount", doRemount, "Mount a file system again with other options, or for the first time.", "salt '*' mount.remount /srv /dev/sdb1 opts=ro"),
	module.Func("umount", doUnmount, "Unmount a file system.", "salt '*' mount.umount /srv").Refusing("util"),
	steps.Func("swapon", swapArg.on, "Begin to use a swap area.", "salt '*' mount.swapon /swapfile").Refusing("priority"),
	steps.Func("swapoff", swapArg.off, "Stop using a swap area.", "salt '*' mount.swapoff /swapfile"),
	steps.State("mounted", mounted, "Make sure that a file system is mounted, and in fstab.").Ignoring("bind_mount_copy_active_opts"),
	state.OnWatch("mounted", watchMounted).Ignoring("bind_mount_copy_active_opts"),
	state.Func("unmounted", unmounted, "Make sure that nothing is mounted at a path."),
	steps.State("swap", swap, "Make sure that a swap area is in use, and in fstab."),
	state.Func("fstab_present", fstabPresent, "Make sure that fstab has an entry.").Refusing("mount_by").Ignoring("fs_mount"),
	state.Func("fstab_absent", fstabAbsent, "Make sure that fstab does not have an entry.").Refusing("mount_by"),
)

type pointArg struct {
	Name string `arg:"name,required,line" doc:"the mount point"`
}

type userArg struct {
	User string `arg:"user,line" doc:"whom to run mount and umount as"`
}

func (a userArg) run(argv ...string) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		_, err := steps.Text(h.RunWith(ctx, host.Command{Argv: argv, User: a.User}))
		return err
	}
}

type mountArgs struct {
	pointArg
	Device  string   `arg:"device,line" doc:"what to mount; by default what fstab says"`
	Make    bool     `arg:"mkmnt" doc:"create the mount point if it is missing"`
	Type    string   `arg:"fstype,word" doc:"the type of file system"`
	Options []string `arg:"opts,commas,line" default:"defaults" doc:"the options"`
	userArg
}

func (a mountArgs) makePoint(ctx context.Context, h *host.Host) error {
	if !a.Make || lines.Exists(a.Name) {
		return nil
	}
	if err := os.MkdirAll(a.Name, 0o755); err != nil || a.User == "" {
		return err
	}
	u, err := h.User(ctx, a.User)
	if err != nil {
		return err
	}
	return os.Lchown(a.Name, u.UID, -1)
}

func (a mountArgs) mount(extra ...string) steps.Action {
	argv := []string{"mount", "--target", a.Name}
	if a.Device != "" {
		argv = append(argv, "--source", a.Device, "-o", strings.Join(append(extra, a.Options...), ","))
	} else if len(extra) > 0 {
		argv = append(argv, "-o", strings.Join(extra, ","))
	}
	if a.Type != "" && a.Device != "" {
		argv = append(argv, "-t", a.Type)
	}
	return steps.All(a.makePoint, a.run(argv...))
}

// remount mounts anew the file systems that cannot change their options in place.
func (a mountArgs) remount() steps.Action {
	if strings.HasPrefix(a.Type, "nfs") || strings.HasPrefix(a.Type, "fuse") || a.Type == "cvfs" {
		return steps.All(a.run("umount", "--", a.Name), a.mount())
	}
	return a.mount("remount")
}

func doMount(ctx context.Context, h *host.Host, a mountArgs) (bool, error) {
	return true, a.mount()(ctx, h)
}

func doRemount(ctx context.Context, h *host.Host, a mountArgs) (bool, error) {
	if m, err := mountedAt(a.Name); err != nil {
		return false, err
	} else if m == nil {
		return doMount(ctx, h, a)
	}
	return true, a.remount()(ctx, h)
}

func doUnmount(ctx context.Context, h *host.Host, a struct {
	pointArg
	Device string `arg:"device,line" doc:"unmount by this device instead"`
	userArg
	Lazy bool `arg:"lazy" doc:"detach it now, even if it is in use"`
}) (bool, error) {
	argv := []string{"umount", "--", a.Name}
	if a.Device != "" {
		argv[2] = a.Device
	}
	if a.Lazy {
		argv = slices.Insert(argv, 1, "--lazy")
	}
	return true, a.run(argv...)(ctx, h)
}

func isMounted(_ context.Context, _ *host.Host, a pointArg) (bool, error) {
	m, err := mountedAt(a.Name)
	return m != nil, err
}

type mountedArgs struct {
	entryArgs
	Make    bool `arg:"mkmnt" doc:"create the mount point if it is missing"`
	Persist bool `arg:"persist" default:"true" doc:"keep it in fstab"`
	Mount   bool `arg:"mount" default:"true" doc:"mount it now"`
	userArg
	matchArg
	Alike []string `arg:"device_name_regex" doc:"patterns for other names under which the device may be mounted"`
	optionRules
}

func (a mountedArgs) call() mountArgs {
	e := a.entry()
	return mountArgs{a.pointArg, e[deviceField], a.Make, a.Type, e.options(), a.userArg}
}

func mounted(ctx context.Context, v *host.View, a mountedArgs) (state.Plan, error) {
	r, err := a.Config.plan(a.entry(), a.MatchOn)
	if err != nil {
		return state.Plan{}, err
	}
	if !a.Persist {
		r = record{}
	}
	var todo steps.List
	m, err := mountedAt(a.Name)
	switch {
	case err != nil:
	case !a.Mount && a.Make && !lines.Exists(a.Name):
		todo.Add(a.Name, "created", a.call().makePoint)
	case a.Mount && m == nil:
		todo.Add(a.Name, "mounted", a.call().mount()).Reports("mount", true)
	case a.Mount && m.FSType != "autofs": // an automount stands in for the file system until its first use
		err = a.correct(ctx, v, m, r.old, &todo)
	}
	r.addTo(&todo, a.Name, "update")
	return todo.Plan("Target was already mounted"), err
}

// correct plans for a mount point that has something mounted.
func (a mountedArgs) correct(ctx context.Context, v *host.View, m *mountinfo.Info, old entry, todo *steps.List) error {
	if same, err := comesFrom(ctx, v, m, a.entry(), a.Alike); err != nil {
		return err
	} else if !same {
		todo.Add(a.Name, "unmounted", a.run("umount", "--", a.Name)).
			Reports("umount", fmt.Sprintf("Forced unmount because devices don't match. Wanted: %s, current: %s", a.Device, m.Source))
		todo.Add(a.Name, "mounted", a.call().mount()).Reports("mount", true)
	} else if options := a.differing(ctx, v, m, a.entry(), old); len(options) > 0 {
		todo.Add(a.Name, "remounted", a.call().remount()).
			Reports("umount", fmt.Sprintf("Forced remount because options (%s) changed", strings.Join(options, ",")))
	}
	return nil
}

func watchMounted(_ context.Context, _ *host.View, a mountedArgs) (state.Plan, error) {
	var todo steps.List
	if a.Mount {
		todo.Add(a.Name, "remounted", a.call().mount("remount"))
	}
	return todo.Plan("%s is not to be mounted", a.Name), nil
}

func unmounted(_ context.Context, _ *host.View, a struct {
	pointArg
	Device string `arg:"device,line" doc:"remove only the fstab entry of this device"`
	tableArg
	Persist bool `arg:"persist" doc:"remove it from fstab too"`
	userArg
}) (state.Plan, error) {
	var todo steps.List
	m, err := mountedAt(a.Name)
	if m != nil {
		todo.Add(a.Name, "unmounted", a.run("umount", "--", a.Name)).Reports("umount", true)
	}
	if err == nil && a.Persist {
		err = a.Config.forget(&todo, a.Name, at(a.Name, a.Device), "purged")
	}
	return todo.Plan("Target was already unmounted"), err
}

type swapArg struct {
	Name string `arg:"name,required,line" doc:"the device or file"`
}

func (a swapArg) on() steps.Action  { return steps.Command("swapon", "--", a.Name) }
func (a swapArg) off() steps.Action { return steps.Command("swapoff", "--", a.Name) }

func listSwaps(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) { return swaps() }

func swap(ctx context.Context, v *host.View, a struct {
	swapArg
	Persist bool `arg:"persist" default:"true" doc:"keep it in fstab"`
	tableArg
}) (state.Plan, error) {
	device, err := devicePath(ctx, v, a.Name)
	if err != nil {
		return state.Plan{}, steps.Lacking{Err: err}
	}
	var todo steps.List
	inUse, err := swaps()
	if !inUse.Has(device) {
		todo.AddReporting("Swap "+a.Name, "activated", func(ctx context.Context, h *host.Host, step *steps.Step) error {
			if err := a.on()(ctx, h); err != nil {
				return err
			}
			inUse, err := swaps()
			for key, field := range inUse.Dict(device).All() {
				step.Reports(key, field)
			}
			return err
		})
	}
	if err == nil && a.Persist {
		var r record
		if r, err = a.Config.plan(entry{a.Name, "none", "swap", "defaults", "0", "0"}, []string{"device"}); r.old[typeField] != "swap" {
			r.addTo(&todo, a.Name, "update")
		}
	}
	return todo.Plan("Swap %s already active", a.Name), err
}

type fstabArgs struct {
	Device string `arg:"name,required,line" doc:"the device"`
	Point  string `arg:"fs_file,required,line" doc:"the mount point"`
	tableArg
}

func fstabPresent(_ context.Context, _ *host.View, a struct {
	fstabArgs
	Type    string   `arg:"fs_vfstype,required,word" doc:"the type of file system"`
	Options []string `arg:"fs_mntops,commas,line" default:"defaults" doc:"the options"`
	numberArgs
	Mount bool `arg:"mount" default:"true" doc:"mount a new entry"`
	matchArg
	Keep bool `arg:"not_change" doc:"leave an entry that exists as it is"`
}) (state.Plan, error) {
	e := entryArgs{pointArg{a.Point}, a.Device, a.Type, a.Options, a.numberArgs, a.tableArg}
	r, err := a.Config.plan(e.entry(), a.MatchOn)
	if err != nil {
		return state.Plan{}, err
	}
	var todo steps.List
	m, err := mountedAt(a.Point)
	if r.verdict == "new" && a.Mount && m == nil && a.Type != "swap" {
		todo.Add(a.Point, "mounted", mountedArgs{entryArgs: e}.call().mount())
	}
	if r.verdict == "new" || !a.Keep {
		r.addTo(&todo, a.Point, "change")
	}
	return todo.Plan("%s entry was already in %s", a.Point, a.Config), err
}

func fstabAbsent(_ context.Context, _ *host.View, a fstabArgs) (state.Plan, error) {
	var todo steps.List
	err := a.Config.forget(&todo, a.Point, at(a.Point, a.Device), "removed")
	return todo.Plan("%s entry is already missing in %s", a.Point, a.Config), err
}
