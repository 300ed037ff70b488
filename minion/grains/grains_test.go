package grains

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"natron/internal/config"
	"natron/internal/value"
)

func lay(t testing.TB, files map[string]string) root {
	r := root(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(r.path(name)), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(r.path(name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func shown(g *value.Dict, names string) string {
	var parts []string
	for name := range strings.FieldsSeq(names) {
		found, _ := value.Traverse(g, name, ":")
		parts = append(parts, value.Str(found))
	}
	return strings.Join(parts, "|")
}

func TestLinuxFromFiles(t *testing.T) {
	const release, system = "etc/os-release", "os os_family osrelease osmajorrelease oscodename osfinger osarch"
	for _, c := range []struct {
		files       map[string]string
		names, want string
	}{
		{map[string]string{release: "NAME=\"Debian GNU/Linux\"\nID=debian\nVERSION_ID=\"13\"\nVERSION_CODENAME=trixie"},
			system, "Debian|Debian|13|13|trixie|Debian-13|arm64"},
		{map[string]string{release: "NAME=Ubuntu\nID=ubuntu\nID_LIKE=debian\nVERSION_ID=24.04", "etc/lsb-release": "DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=24.04\nDISTRIB_CODENAME=noble"},
			system + " osrelease_info", "Ubuntu|Debian|24.04|24|noble|Ubuntu-24.04|arm64|(24, 4)"},
		{map[string]string{release: "NAME='Rocky Linux'\nID=rocky\nID_LIKE='rhel centos fedora'\nVERSION_ID=9.4\nPRETTY_NAME='Rocky Linux 9.4 (Blue Onyx)'"},
			system, "Rocky|RedHat|9.4|9|Blue Onyx|Rocky Linux-9|aarch64"},
		{map[string]string{release: "NAME='Red Hat Enterprise Linux'\nID=rhel\nVERSION='9.4 (Plow)'\nVERSION_ID=9.4\nPRETTY_NAME='Red Hat Enterprise Linux 9.4 (Plow)'"},
			system, "RedHat|RedHat|9.4|9|Plow|Red Hat Enterprise Linux-9|aarch64"},
		{map[string]string{release: "NAME='CentOS Linux'\nID=centos\nVERSION_ID=7\nPRETTY_NAME='CentOS Linux 7 (Core)'", "etc/centos-release": "CentOS Linux release 7.9.2009 (Core)"},
			"os osrelease osfinger", "CentOS|7.9.2009|CentOS Linux-7"},
		{map[string]string{release: "NAME='openSUSE Leap'\nID=opensuse-leap\nID_LIKE='suse opensuse'\nVERSION_ID=15.6"}, "os os_family osfinger", "SUSE|Suse|Leap-15"},
		{map[string]string{"usr/lib/os-release": "NAME='Alpine Linux'\nID=alpine\nVERSION_ID=3.20.1"}, "os os_family osrelease", "Alpine|Alpine|3.20.1"},
		{nil, "os virtual init num_cpus ip_gw", "Linux|physical|unknown|0|False"},
		{map[string]string{"proc/cpuinfo": "processor\t: 0\nmodel name\t: Z80\nflags\t: a hypervisor\n\nprocessor\t: 1\n", "proc/meminfo": "MemTotal:  2097152 kB"},
			"num_cpus cpu_model mem_total virtual", "2|Z80|2048|kvm"},
		{map[string]string{"sys/class/dmi/id/sys_vendor": "VMware, Inc.\n", "sys/class/dmi/id/product_uuid": "AB-CD\n"}, "virtual uuid", "VMware|ab-cd"},
		{map[string]string{"proc/1/environ": "a=b\x00container=lxc\x00", "run/systemd/system/x": "", "usr/lib64/systemd/libsystemd-shared-255.4-1.fc40.so": ""},
			"virtual virtual_subtype init systemd:version", "container|LXC|systemd|255"},
		{map[string]string{"proc/cmdline": `quiet a="b c"`}, "kernelparams", "[('quiet', None), ('a', 'b c')]"},
		{map[string]string{"proc/net/route": "Iface\tDestination\neth0 00000000 0A00000A 0003 0 0 0 00000000 0 0 0"}, "ip_gw ip4_gw ip6_gw", "True|10.0.0.10|False"},
		{map[string]string{"etc/resolv.conf": "# x\nnameserver 10.0.0.1 # y\nnameserver ::1\nsearch a b"}, "dns:ip4_nameservers dns:search", "['10.0.0.1']|['a', 'b']"},
	} {
		g, r := value.NewDict("cpuarch", "aarch64"), lay(t, c.files)
		r.addLinux(g)
		r.addResolver(g)
		if got := shown(g, c.names); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.names, got, c.want)
		}
	}
}

func TestNamesComeFromTheHostsFile(t *testing.T) {
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	g := value.NewDict()
	if err := addNetwork(g, lay(t, map[string]string{"etc/hosts": "# " + name + "\n192.0.2.7 api.example.com " + name + "\n2001:db8::7 api.example.com"}), dnsCache{}, false); err != nil {
		t.Fatal(err)
	}
	if got, want := shown(g, "fqdn host domain fqdn_ip4 fqdn_ip6"), "api.example.com|api|example.com|['192.0.2.7']|['2001:db8::7']"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNameComesFromAnIDInTheSearchDomain(t *testing.T) {
	name, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]string{name + ".lan.test": name + ".lan.test", name + ".prod": name} {
		g := value.NewDict("id", id)
		if err := addNetwork(g, lay(t, map[string]string{"etc/resolv.conf": "search lan.test"}), silentDNS(t), false); err != nil || g.Text("fqdn") != want {
			t.Errorf("%s: got %s, %v", id, g.Text("fqdn"), err)
		}
	}
}

func load(t testing.TB, files map[string]string) *config.Config {
	cfg, err := config.Load(string(lay(t, files)), config.Minion, value.NewDict("id", "box"))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestPrecedence(t *testing.T) {
	for options, want := range map[string]string{
		"":                              "file|{'b': 2}|box",
		"grains_deep_merge: True":       "file|{'a': 1, 'b': 2}|box",
		"grains_blacklist: [sh*, 'i.']": "None|{'b': 2}|None",
	} {
		g, err := Gather(load(t, map[string]string{"grains": "\ufeffshell: file\r\nsite: {a: 1}\r\n", "minion": "grains: {site: {b: 2}}\n" + options}))
		if got := shown(g, "shell site id"); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", options, got, err, want)
		}
	}
}

func TestBrokenGrainsFileIsAnError(t *testing.T) {
	for _, text := range []string{"a: 1\na: 2", "- web"} {
		if _, err := Gather(load(t, map[string]string{"grains": text})); err == nil || !strings.Contains(err.Error(), "grains, line ") {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func BenchmarkGather(b *testing.B) {
	cfg := load(b, nil)
	for b.Loop() {
		if _, err := Gather(cfg); err != nil {
			b.Fatal(err)
		}
	}
}
