package grains

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"natron/internal/value"
)

func (r root) addProcessors(g *value.Dict) {
	text := r.read("proc/cpuinfo")
	info := fields(text, ":")
	count := strings.Count("\n"+text, "\nprocessor")
	if n, err := strconv.Atoi(info["# processors"]); err == nil {
		count = n
	}
	g.Set("num_cpus", count).Set("cpu_model", cmp.Or(info["model name"], info["cpu"], info["vendor_id"], "Unknown"))
	g.Set("cpu_flags", strings.Fields(cmp.Or(info["flags"], info["Features"])))
}

func (r root) addMemory(g *value.Dict) {
	info := fields(r.read("proc/meminfo"), ":")
	mebibytes := func(key string) int {
		kibibytes, _ := strconv.Atoi(strings.TrimSuffix(info[key], " kB"))
		return kibibytes / 1024
	}
	g.Set("mem_total", mebibytes("MemTotal")).Set("swap_total", mebibytes("SwapTotal"))
}

func (r root) addDisks(g *value.Dict) {
	byRotation := map[string][]string{}
	devices, _ := os.ReadDir(r.path("sys/block"))
	for _, device := range devices {
		folder := "sys/block/" + device.Name()
		if link, _ := os.Readlink(r.path(folder)); !strings.HasPrefix(link, "../devices/virtual/") {
			rotates := r.read(folder + "/queue/rotational")
			byRotation[rotates] = append(byRotation[rotates], device.Name())
		}
	}
	g.Set("disks", byRotation["1"]).Set("ssds", byRotation["0"])
}

func (r root) addFirmware(g *value.Dict) {
	const dmi = "sys/class/dmi/id/"
	if r.has(dmi) {
		for _, fact := range [][2]string{
			{"biosversion", "bios_version"}, {"biosvendor", "bios_vendor"}, {"boardname", "board_name"},
			{"productname", "product_name"}, {"manufacturer", "sys_vendor"}, {"biosreleasedate", "bios_date"},
			{"uuid", "product_uuid"}, {"serialnumber", "product_serial"},
		} {
			if text, err := os.ReadFile(r.path(dmi + fact[1])); err == nil {
				g.Set(fact[0], strings.ToValidUTF8(strings.TrimSpace(string(text)), "\ufffd"))
			}
		}
		setText(g, "uuid", strings.ToLower(g.Text("uuid")))
	}
	const secureBoot = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	g.Set("efi", r.has("sys/firmware/efi/efivars")).Set("efi-secure-boot", strings.HasSuffix(r.read(secureBoot), "\x01"))
}

// addVirtual reads the signs that systemd-detect-virt does, and gives them Salt's names. It needs the firmware
// and processor grains.
func (r root) addVirtual(g *value.Dict) {
	kind, subtype := r.container()
	if kind == "" {
		kind, subtype = r.hypervisor(g)
	}
	g.Set("virtual", kind)
	setText(g, "virtual_subtype", subtype)
}

func (r root) container() (kind, subtype string) {
	manager := cmp.Or(r.read("run/systemd/container"), fields(strings.ReplaceAll(r.read("proc/1/environ"), "\x00", "\n"), "=")["container"])
	switch {
	case manager == "systemd-nspawn":
		return manager, ""
	case strings.HasPrefix(manager, "lxc"):
		return "container", "LXC"
	case manager == "podman" || r.has("run/.containerenv"):
		return "container", "Podman"
	case manager == "docker" || r.has(".dockerenv"):
		return "container", "Docker"
	case r.has("proc/vz/version"):
		return "openvzhn", ""
	case r.has("proc/vz/veinfo"):
		return "openvzve", ""
	}
	return "", ""
}

func (r root) hypervisor(g *value.Dict) (kind, subtype string) {
	product := g.Text("productname")
	if r.read("sys/hypervisor/type") == "xen" {
		switch {
		case product == "HVM domU":
			return "xen", "Xen HVM DomU"
		case strings.Contains(r.read("proc/xen/capabilities"), "control_d"):
			return "xen", "Xen Dom0"
		}
		return "xen", "Xen PV DomU"
	}
	maker := g.Text("manufacturer") + " " + product
	for _, sign := range [][3]string{
		{"VirtualBox", "VirtualBox"}, {"VMware", "VMware"}, {"Google", "gce"}, {"BHYVE", "bhyve"}, {"Parallels", "Parallels"},
		{"RHEV Hypervisor", "kvm", "rhev"}, {"oVirt Node", "kvm", "ovirt"}, {"Microsoft Corporation Virtual", "VirtualPC"},
		{"Amazon EC2", "Nitro", "Amazon EC2"}, {"QEMU", "kvm"}, {"KVM", "kvm"}, {"OpenStack", "kvm"},
	} {
		if strings.Contains(maker, sign[0]) {
			return sign[1], sign[2]
		}
	}
	if slices.Contains(value.Strings(g.Get("cpu_flags")), "hypervisor") {
		return "kvm", ""
	}
	return "physical", ""
}

func (r root) addKernelParameters(g *value.Dict) {
	quoted := false
	words := strings.FieldsFunc(r.read("proc/cmdline"), func(c rune) bool {
		quoted = quoted != (c == '"')
		return c == ' ' && !quoted
	})
	parameters := value.NewList()
	for _, word := range words {
		// As in Salt, root=UUID=1 has no value.
		parts := strings.Split(strings.ReplaceAll(word, `"`, ""), "=")
		if len(parts) == 2 {
			parameters.Append(value.Tuple{parts[0], parts[1]})
		} else {
			parameters.Append(value.Tuple{parts[0], nil})
		}
	}
	g.Set("kernelparams", parameters)
}

// addServices adds init, systemd and selinux.
func (r root) addServices(g *value.Dict) {
	g.Set("init", r.initSystem())
	for _, folder := range []string{"usr/lib/" + g.Text("cpuarch") + "-linux-gnu", "usr/lib64", "usr/lib", "lib"} {
		const prefix = "libsystemd-shared-"
		if libraries, _ := filepath.Glob(r.path(folder + "/systemd/" + prefix + "*.so")); len(libraries) > 0 {
			name := strings.TrimPrefix(filepath.Base(slices.Max(libraries)), prefix)
			g.Set("systemd", value.NewDict("version", name[:strings.IndexAny(name, ".-~")]))
			break
		}
	}
	if r.has("usr/sbin/selinuxenabled") {
		mode := map[string]string{"1": "Enforcing", "0": "Permissive"}[r.read("sys/fs/selinux/enforce")]
		g.Set("selinux", value.NewDict("enabled", mode != "", "enforced", cmp.Or(mode, "Disabled")))
	}
}

func (r root) initSystem() string {
	if r.has("run/systemd/system") {
		return "systemd"
	}
	for word := range strings.SplitSeq(r.read("proc/1/cmdline"), "\x00") {
		switch name := filepath.Base(word); {
		case name == "supervisord" || name == "dumb-init" || name == "tini" || name == "runit":
			return name
		case name == "my_init":
			return "runit"
		case strings.HasPrefix(name, "init") && r.has("run/initctl"):
			return "sysvinit"
		}
	}
	return "unknown"
}

// addLinux adds all that is read from files, given cpuarch.
func (r root) addLinux(g *value.Dict) {
	setText(g, "machine_id", cmp.Or(r.read("etc/machine-id"), r.read("var/lib/dbus/machine-id")))
	g.Set("transactional", r.has("usr/sbin/transactional-update"))
	for _, add := range []func(*value.Dict){
		r.addDistribution, r.addProcessors, r.addMemory, r.addDisks, r.addFirmware, r.addVirtual,
		r.addKernelParameters, r.addServices, r.addGateways,
	} {
		add(g)
	}
}
