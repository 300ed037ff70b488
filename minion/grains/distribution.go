package grains

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"natron/internal/value"
)

// addDistribution adds os, os_family and their kin. Like Salt, it prefers /etc/lsb-release for the release and
// the code name.
func (r root) addDistribution(g *value.Dict) {
	release := fields(cmp.Or(r.read("etc/os-release"), r.read("usr/lib/os-release")), "=")
	fullName := cmp.Or(release["NAME"], "Linux")
	name := osName(release["ID"], fullName)
	if name == "SUSE" {
		fullName = strings.TrimPrefix(fullName, "openSUSE ")
	}
	lsb := fields(r.read("etc/lsb-release"), "=")
	if lsb["DISTRIB_ID"] == "" {
		lsb = lsbFrom(release, name)
	}
	number := cmp.Or(lsb["DISTRIB_RELEASE"], release["VERSION_ID"])
	codename := cmp.Or(lsb["DISTRIB_CODENAME"], bracketed(release["VERSION"]))
	if strings.Contains(codename, "Red Hat") {
		codename = bracketed(release["VERSION"])
	}
	if name == "CentOS" {
		// Its os-release has only the major number.
		if _, full, ok := strings.Cut(r.read("etc/centos-release"), "release "); ok {
			number, _, _ = strings.Cut(full, " ")
			delete(lsb, "DISTRIB_RELEASE")
		}
	}
	family := osFamily(name, release["ID"]+" "+release["ID_LIKE"])
	g.Set("os", name).Set("os_family", family).Set("osfullname", fullName).Set("oscodename", codename)
	for _, key := range []string{"DISTRIB_ID", "DISTRIB_RELEASE", "DISTRIB_CODENAME", "DISTRIB_DESCRIPTION"} {
		setText(g, "lsb_"+strings.ToLower(key), lsb[key])
	}
	g.Set("osarch", osArch(family, g.Text("cpuarch")))
	addRelease(g, number)
}

func lsbFrom(release map[string]string, name string) map[string]string {
	codename, ok := release["VERSION_CODENAME"]
	if !ok {
		codename = release["PRETTY_NAME"]
	}
	if name == "Rocky" || name == "AlmaLinux" {
		codename = cmp.Or(bracketed(codename), codename)
	}
	return map[string]string{"DISTRIB_ID": release["NAME"], "DISTRIB_RELEASE": release["VERSION_ID"], "DISTRIB_CODENAME": codename}
}

func bracketed(text string) string {
	_, inside, _ := strings.Cut(text, "(")
	inside, _, _ = strings.Cut(inside, ")")
	return inside
}

func osName(id, fullName string) string {
	known := map[string]string{
		"almalinux": "AlmaLinux", "alinux": "Alinux", "altlinux": "ALT", "arch": "Arch", "archarm": "Arch ARM",
		"cloudlinux": "CloudLinux", "linuxmint": "Mint", "ol": "OEL", "pop": "Pop", "rhel": "RedHat",
		"scientific": "ScientificLinux", "sled": "SUSE", "sles": "SUSE", "sles_sap": "SUSE",
	}
	if strings.HasPrefix(id, "opensuse") {
		return "SUSE"
	}
	return cmp.Or(known[id], strings.NewReplacer(" GNU/Linux", "", " Linux", "").Replace(fullName))
}

func osFamily(name, ids string) string {
	families := map[string]string{
		"debian": "Debian", "ubuntu": "Debian", "arch": "Arch", "gentoo": "Gentoo", "suse": "Suse", "sles": "Suse",
		"rhel": "RedHat", "fedora": "RedHat", "centos": "RedHat", "amzn": "RedHat", "photon": "RedHat", "altlinux": "RedHat",
	}
	for id := range strings.FieldsSeq(ids) {
		if family := families[id]; family != "" {
			return family
		}
	}
	return name
}

// osArch is the machine's type as its packages name it.
func osArch(family, cpu string) string {
	if family != "Debian" {
		return cpu
	}
	if strconv.IntSize == 32 { // 32-bit packages under a 64-bit kernel
		cpu = cmp.Or(map[string]string{"x86_64": "i686", "aarch64": "armv7l"}[cpu], cpu)
	}
	names := map[string]string{"x86_64": "amd64", "aarch64": "arm64", "i686": "i386", "armv7l": "armhf", "armv6l": "armhf", "ppc64le": "ppc64el"}
	return cmp.Or(names[cpu], cpu)
}

// addRelease adds osrelease and what follows from it.
func addRelease(g *value.Dict, release string) {
	if g.Set("osrelease", release); release == "" {
		return
	}
	var info value.Tuple
	for part := range strings.SplitSeq(release, ".") {
		if n, err := strconv.Atoi(part); err == nil {
			info = append(info, n)
		} else {
			info = append(info, part)
		}
	}
	g.Set("osrelease_info", info)
	if major, ok := info[0].(int); ok {
		g.Set("osmajorrelease", major)
	}
	name, short := g.Text("osfullname"), value.Str(info[0])
	switch os := g.Text("os"); {
	case slices.Contains([]string{"Debian", "Raspbian"}, os):
		name = os
	case slices.Contains([]string{"Ubuntu", "Pop"}, os):
		short = release
	}
	g.Set("osfinger", name+"-"+short)
}
