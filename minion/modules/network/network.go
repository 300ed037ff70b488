// Package network describes a machine's interfaces, routes and connections, and works with addresses.
package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/grains"
	"natron/minion/host"
)

// Module lists what package network offers.
var Module = module.New("network",
	module.Func("interfaces", interfaces, "Describe every interface.", "salt '*' network.interfaces").Harmless(),
	module.Func("interface", ofInterface(inet), "Describe the IPv4 addresses of an interface.", "salt '*' network.interface eth0").Harmless(),
	module.Func("interface_ip", ofInterface(firstAddress), "Return the first IPv4 address of an interface.", "salt '*' network.interface_ip eth0").Harmless(),
	module.Func("hw_addr", ofInterface(hardwareAddress), "Return the hardware address of an interface.", "salt '*' network.hw_addr eth0").Alias("hwaddr").Harmless(),
	module.Func("ip_addrs", addressesOf(netip.Addr.Is4), "List the IPv4 addresses.", "salt '*' network.ip_addrs cidr=10.0.0.0/8").Alias("ipaddrs").Harmless(),
	module.Func("ip_addrs6", addressesOf(netip.Addr.Is6), "List the IPv6 addresses.", "salt '*' network.ip_addrs6").Alias("ipaddrs6").Harmless(),
	module.Func("subnets", subnetsOf(netip.Addr.Is4), "List the IPv4 subnets that the machine is in.", "salt '*' network.subnets").Alias("ip_networks").Refusing("verbose").Harmless(),
	module.Func("subnets6", subnetsOf(netip.Addr.Is6), "List the IPv6 subnets that the machine is in.", "salt '*' network.subnets6").Alias("ip_networks6").Refusing("verbose").Harmless(),
	module.Func("in_subnet", inSubnet, "Tell whether the machine has an address in a subnet.", "salt '*' network.in_subnet 10.0.0.0/8").Harmless(),
	module.Func("ip_in_subnet", addressInSubnet, "Tell whether an address is in a subnet.", "salt '*' network.ip_in_subnet 10.1.2.3 10.0.0.0/8").Harmless(),
	module.Func("calc_net", subnetOf, "Return the subnet of an address.", "salt '*' network.calc_net 10.1.2.3 255.255.0.0").Harmless(),
	module.Func("convert_cidr", convertCIDR, "Return the network address, mask and broadcast address of a subnet.", "salt '*' network.convert_cidr 10.1.0.0/16").Harmless(),
	module.Func("is_private", ofAddress(pattern.IsPrivate), "Tell whether an address is not routed on the internet.", "salt '*' network.is_private 10.1.2.3").Harmless(),
	module.Func("is_loopback", ofAddress(netip.Addr.IsLoopback), "Tell whether an address is a loopback one.", "salt '*' network.is_loopback 127.0.0.1").Harmless(),
	module.Func("reverse_ip", ofAddress(reversePointer), "Return the name of an address's PTR record.", "salt '*' network.reverse_ip 10.1.2.3").Harmless(),
	module.Func("get_hostname", hostname, "Return the host name.", "salt '*' network.get_hostname").Harmless(),
	module.Func("mod_hostname", rename, "Change the host name, now and in /etc/hostname and /etc/hosts.", "salt web1 network.mod_hostname web1.example.com"),
	module.Func("get_fqdn", fqdn, "Return the fqdn grain.", "salt '*' network.get_fqdn").Harmless(),
	module.Func("fqdns", fqdns, "Ask DNS for the names of the machine's addresses.", "salt '*' network.fqdns").Harmless(),
	module.Func("routes", routes, "List the routes.", "salt '*' network.routes inet").Harmless(),
	module.Func("default_route", defaultRoutes, "List the default routes.", "salt '*' network.default_route").Harmless(),
	module.Func("get_route", routeTo, "Return the route to an address.", "salt '*' network.get_route 10.1.2.3").Harmless(),
	module.Func("arp", neighbours, "Return the neighbours' addresses, by hardware address.", "salt '*' network.arp").Harmless(),
	module.Func("netstat", sockets, "List the TCP and UDP sockets.", "salt '*' network.netstat").Harmless(),
	module.Func("active_tcp", connections, "List the established TCP connections.", "salt '*' network.active_tcp").Harmless(),
	module.Func("ping", ping, "Ping a host four times.", "salt '*' network.ping localhost return_boolean=True").Harmless(),
	module.Func("connect", connect, "Tell whether a TCP port takes connections.", "salt '*' network.connect localhost 22").Harmless(),
)

func netmask(p netip.Prefix) string {
	mask, _ := netip.AddrFromSlice(net.CIDRMask(p.Bits(), p.Addr().BitLen()))
	return mask.String()
}

func describe(i grains.Interface) *value.Dict {
	d := value.NewDict("up", i.Flags&net.FlagUp != 0)
	if i.MAC() != "" {
		d.Set("hwaddr", i.MAC())
	}
	for _, a := range i.Addresses {
		list, entry := "inet", value.NewDict("address", a.Addr().String())
		if a.Addr().Is6() {
			list = "inet6"
			entry.Set("prefixlen", strconv.Itoa(a.Bits())).Set("scope", scope(a.Addr()))
		} else if entry.Set("netmask", netmask(a.Prefix)).Set("broadcast", nil).Set("label", a.Label); a.Broadcast.IsValid() {
			entry.Set("broadcast", a.Broadcast.String())
		}
		if a.Secondary {
			entry.Set("type", list)
			list = "secondary"
		}
		d.Set(list, append(value.OneOrMany(d.Get(list)), entry))
	}
	return d
}

func scope(a netip.Addr) string {
	switch {
	case a.IsLoopback():
		return "host"
	case a.IsLinkLocalUnicast():
		return "link"
	}
	return "global"
}

func interfaces(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
	all, err := grains.Interfaces()
	described := value.NewDict()
	for _, i := range all {
		described.Put(i.Name, describe(i))
	}
	return described, err
}

type interfaceArgs struct {
	Name string `arg:"iface,required" doc:"the interface"`
}

// ofInterface gives empty text for what an interface lacks, as Salt does.
func ofInterface(pick func(*value.Dict) any) func(context.Context, *host.Host, interfaceArgs) (any, error) {
	return func(ctx context.Context, h *host.Host, a interfaceArgs) (any, error) {
		all, err := interfaces(ctx, h, module.NoArgs{})
		if err == nil && !all.Has(a.Name) {
			err = fmt.Errorf("there is no interface '%s'; there are %s", a.Name, strings.Join(all.Keys(), ", "))
		}
		if picked := pick(all.Dict(a.Name)); picked != nil {
			return picked, err
		}
		return "", err
	}
}

func inet(i *value.Dict) any            { return i.Get("inet") }
func hardwareAddress(i *value.Dict) any { return i.Get("hwaddr") }

func firstAddress(i *value.Dict) any {
	address, _ := value.Traverse(i, "inet:0:address", ":")
	return address
}

type selection struct {
	Interfaces []string `arg:"interface,commas" alias:"interfaces" doc:"names or globs; all unless given"`
	Loopback   bool     `arg:"include_loopback" doc:"list loopback addresses too"`
}

func (s selection) assigned(family func(netip.Addr) bool) ([]netip.Prefix, error) {
	all, err := grains.Interfaces()
	var found []netip.Prefix
	for _, i := range all {
		if len(s.Interfaces) > 0 && !slices.ContainsFunc(s.Interfaces, func(glob string) bool { return pattern.Glob(glob, i.Name) }) {
			continue
		}
		for _, a := range i.Addresses {
			if family(a.Addr()) && (s.Loopback || !a.Addr().IsLoopback()) {
				found = append(found, a.Prefix)
			}
		}
	}
	return found, err
}

type addressesArgs struct {
	selection
	Subnet *subnet `arg:"cidr" doc:"only those in this subnet"`
	Type   string  `arg:"type" doc:"only those that are public, or private"`
}

func (a addressesArgs) admits(ip netip.Addr) bool {
	if a.Subnet != nil && a.Subnet.IsValid() {
		return a.Subnet.Contains(ip)
	}
	return a.Type == "" || pattern.IsPrivate(ip) == (a.Type == "private")
}

func (a addressesArgs) list(family func(netip.Addr) bool) ([]netip.Addr, error) {
	if a.Type != "" && a.Type != "public" && a.Type != "private" {
		return nil, fmt.Errorf("'type' must be public or private, not '%s'", a.Type)
	}
	assigned, err := a.assigned(family)
	var found []netip.Addr
	for _, p := range assigned {
		if a.admits(p.Addr()) {
			found = append(found, p.Addr())
		}
	}
	return found, err
}

func addressesOf(family func(netip.Addr) bool) func(context.Context, *host.Host, addressesArgs) ([]string, error) {
	return func(_ context.Context, _ *host.Host, a addressesArgs) ([]string, error) {
		found, err := a.list(family)
		return grains.Texts(found), err
	}
}

func subnetsOf(family func(netip.Addr) bool) func(context.Context, *host.Host, selection) ([]string, error) {
	return func(_ context.Context, _ *host.Host, a selection) ([]string, error) {
		assigned, err := a.assigned(family)
		slices.SortFunc(assigned, netip.Prefix.Compare)
		var subnets []string
		for _, p := range assigned {
			subnets = append(subnets, p.Masked().String())
		}
		return slices.Compact(subnets), err
	}
}

func inSubnet(_ context.Context, _ *host.Host, a subnetArgs) (bool, error) {
	assigned, err := selection{}.assigned(a.Subnet.Contains)
	return len(assigned) > 0, err
}

func hostname(context.Context, *host.Host, module.NoArgs) (string, error) { return os.Hostname() }

func fqdn(_ context.Context, h *host.Host, _ module.NoArgs) (string, error) {
	facts, err := h.SharedGrains()
	return facts.Text("fqdn"), err
}

func fqdns(ctx context.Context, _ *host.Host, _ module.NoArgs) (*value.Dict, error) {
	outward, err := addressesArgs{}.list(netip.Addr.IsGlobalUnicast)
	return value.NewDict("fqdns", grains.ReverseNames(ctx, outward)), err
}
