package grains

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"natron/internal/value"
)

// Interface is a network interface with its addresses.
type Interface struct {
	net.Interface
	Addresses []Address
}

// Address is an address with the size of its subnet.
type Address struct {
	netip.Prefix
	Broadcast netip.Addr // if it has one
	Label     string     // such as eth0:1; IPv4 only
	Secondary bool       // another address of the interface is in the same subnet
}

// Interfaces lists the machine's network interfaces.
func Interfaces() ([]Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("listing the network interfaces: %w", err)
	}
	assigned, err := addresses(links)
	if err != nil {
		return nil, fmt.Errorf("listing the network addresses: %w", err)
	}
	interfaces := make([]Interface, len(links))
	for i, link := range links {
		interfaces[i] = Interface{link, assigned[link.Index]}
	}
	return interfaces, nil
}

// MAC is the hardware address, or "" for a tunnel.
func (i Interface) MAC() string {
	if i.Flags&net.FlagLoopback != 0 {
		return "00:00:00:00:00:00"
	}
	return i.HardwareAddr.String()
}

// Texts prints addresses in order, each once.
func Texts(addresses []netip.Addr) []string {
	var texts []string
	for _, address := range slices.Compact(slices.SortedFunc(slices.Values(addresses), netip.Addr.Compare)) {
		texts = append(texts, address.String())
	}
	return texts
}

// addInterfaces returns all addresses.
func addInterfaces(g *value.Dict, interfaces []Interface) []netip.Addr {
	macs, both, only4, only6 := value.NewDict(), value.NewDict(), value.NewDict(), value.NewDict()
	var all []netip.Addr
	for _, i := range interfaces {
		var v4, v6, secondary []string
		for _, a := range i.Addresses {
			switch all = append(all, a.Addr()); {
			case a.Secondary:
				secondary = append(secondary, a.Addr().String())
			case a.Addr().Is4():
				v4 = append(v4, a.Addr().String())
			default:
				v6 = append(v6, a.Addr().String())
			}
		}
		setText(macs, i.Name, i.MAC())
		both.Set(i.Name, slices.Concat(v4, v6, secondary))
		only4.Set(i.Name, slices.Concat(v4, secondary))
		only6.Set(i.Name, v6)
	}
	g.Set("hwaddr_interfaces", macs).Set("ip_interfaces", both).Set("ip4_interfaces", only4).Set("ip6_interfaces", only6)
	setByFamily(g, "ipv", all)
	return all
}

// setByFamily sets the grains whose names are prefix and 4 or 6.
func setByFamily(g *value.Dict, prefix string, addresses []netip.Addr) {
	g.Set(prefix+"4", Texts(slices.DeleteFunc(slices.Clone(addresses), netip.Addr.Is6)))
	g.Set(prefix+"6", Texts(slices.DeleteFunc(slices.Clone(addresses), netip.Addr.Is4)))
}

// Route is an entry of the kernel's routing table.
type Route struct {
	Destination netip.Prefix
	Gateway     netip.Addr // unspecified for a direct route
	Interface   string
}

// Routes lists the routes that are up. It has none except on Linux.
func Routes() []Route { return root("/").routes() }

func (r root) routes() []Route {
	var routes []Route
	for line := range strings.Lines(r.read("proc/net/route")) {
		if f := strings.Fields(line); len(f) >= 8 && f[0] != "Iface" {
			bits, _ := net.IPMask(hexAddress(f[7]).AsSlice()).Size()
			routes = append(routes, Route{netip.PrefixFrom(hexAddress(f[1]), bits), hexAddress(f[2]), f[0]})
		}
	}
	for line := range strings.Lines(r.read("proc/net/ipv6_route")) {
		if f := strings.Fields(line); len(f) >= 10 && f[9] != "lo" {
			bits, _ := strconv.ParseUint(f[1], 16, 8)
			routes = append(routes, Route{netip.PrefixFrom(hexAddress(f[0]), int(bits)), hexAddress(f[4]), f[9]})
		}
	}
	return routes
}

// hexAddress reads an address of the routing tables, where IPv4 is a number in the machine's byte order.
func hexAddress(text string) netip.Addr {
	raw, _ := hex.DecodeString(text)
	if len(raw) == net.IPv4len {
		binary.NativeEndian.PutUint32(raw, binary.BigEndian.Uint32(raw))
	}
	address, _ := netip.AddrFromSlice(raw)
	return address
}

func (r root) addGateways(g *value.Dict) {
	g.Set("ip_gw", false).Set("ip4_gw", false).Set("ip6_gw", false)
	for _, route := range slices.Backward(r.routes()) {
		if route.Destination.Bits() != 0 {
			continue
		}
		name := "ip6_gw"
		if route.Gateway.Is4() {
			name = "ip4_gw"
		}
		if g.Set("ip_gw", true).Set(name, true); !route.Gateway.IsUnspecified() {
			g.Set(name, route.Gateway.String())
		}
	}
}
