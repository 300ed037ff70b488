//go:build !linux

package grains

import (
	"cmp"
	"net"
	"net/netip"
	"os"
	"os/user"
	"runtime"

	"natron/internal/value"
)

func addSystem(g *value.Dict) {
	kernel, name, cpu := runtime.GOOS, runtime.GOOS, runtime.GOARCH
	switch runtime.GOOS {
	case "darwin":
		kernel, name, cpu = "Darwin", "MacOS", cmp.Or(map[string]string{"amd64": "x86_64"}[cpu], cpu)
	case "windows":
		kernel, name, cpu = "Windows", "Windows", cmp.Or(os.Getenv("PROCESSOR_ARCHITECTURE"), cpu)
	}
	g.Set("kernel", kernel).Set("os", name).Set("os_family", name).Set("osfullname", name)
	g.Set("cpuarch", cpu).Set("osarch", cpu).Set("num_cpus", runtime.NumCPU())
	if node, err := os.Hostname(); err == nil {
		g.Set("nodename", node)
	}
	if account, err := user.Current(); err == nil {
		g.Set("username", account.Username)
	}
}

func addresses(links []net.Interface) (map[int][]Address, error) {
	found := map[int][]Address{}
	for _, link := range links {
		assigned, err := link.Addrs()
		if err != nil {
			return nil, err
		}
		for _, address := range assigned {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil {
				found[link.Index] = append(found[link.Index], Address{Prefix: prefix, Label: link.Name})
			}
		}
	}
	return found, nil
}
