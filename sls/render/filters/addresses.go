package filters

import (
	"encoding/hex"
	"math"
	"net/netip"
	"slices"
	"strings"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/sls/render/py"
)

func addressFilters() map[string]py.Func {
	filters := map[string]py.Func{
		"ip_host":            perAddress(func(a address) any { return a.prefix().String() }),
		"network_size":       perAddress(func(a address) any { return py.Binary("**", 2, a.BitLen()-a.prefix().Bits()) }),
		"network_hosts":      perAddress(hosts),
		"ipwrap":             py.Unary(bracket),
		"filter_by_networks": with(inNetworks, "networks"),
		"mac_str_to_bytes": onText(func(mac string) value.Bytes {
			if len(mac) == 17 {
				mac = strings.ReplaceAll(mac, mac[2:3], "")
			}
			if len(mac) != 12 {
				py.Raise("'%.40s' is not a MAC address", mac)
			}
			return value.Bytes(py.Must(hex.DecodeString(mac)))
		}),
	}
	for version, names := range map[int][2]string{0: {"is_ip", "ipaddr"}, 4: {"is_ipv4", "ipv4"}, 6: {"is_ipv6", "ipv6"}} {
		filters[names[0]] = with(func(x any, p py.Bound) bool {
			return len(addresses([]any{x}, version, p.Text(0, ""))) > 0
		}, "options?")
		filters[names[1]] = with(func(x any, p py.Bound) any {
			return eachAddress(x, version, p.Text(0, ""), func(a address) any { return a.String() })
		}, "options?")
	}
	return filters
}

// address may have the length of its network.
type address struct {
	netip.Addr
	bits int // -1 if there is none
}

func (a address) prefix() netip.Prefix {
	if a.bits < 0 {
		return netip.PrefixFrom(a.Addr, a.BitLen())
	}
	return netip.PrefixFrom(a.Addr, a.bits)
}

func (a address) String() string {
	if a.bits < 0 {
		return a.Addr.String()
	}
	return a.prefix().String()
}

func parseAddress(x any) (address, bool) {
	if n, ok := x.(int); ok && n >= 0 && n <= math.MaxUint32 {
		return address{netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}), -1}, true
	}
	text, _ := x.(string)
	if !strings.Contains(text, "/") {
		addr, err := netip.ParseAddr(text)
		return address{addr, -1}, err == nil
	}
	prefix, err := pattern.Subnet(text)
	return address{prefix.Addr(), prefix.Bits()}, err == nil
}

func (a address) within(networks string) bool {
	return slices.ContainsFunc(strings.Fields(networks), func(network string) bool {
		return netip.MustParsePrefix(network).Contains(a.Addr)
	})
}

// is tests an option of the address filters. Like Salt, it lets an unknown one pass.
func (a address) is(option string) bool {
	switch option {
	case "private":
		return pattern.IsPrivate(a.Addr)
	case "global", "public":
		return !a.is("private")
	case "link-local", "linklocal", "link_local", "ll":
		return a.IsLinkLocalUnicast()
	case "loopback", "lo":
		return a.IsLoopback()
	case "multicast":
		return a.IsMulticast()
	case "reserved":
		return a.within("240.0.0.0/4") || a.Is6() && !a.within("2000::/3 fc00::/7 fe80::/9 ff00::/8")
	case "site-local", "site_local", "sl":
		return a.within("fec0::/10")
	case "unspecified":
		return a.IsUnspecified()
	}
	return true
}

// addresses keeps the items that are addresses of a version, or of any for 0, with IPv4 first.
func addresses(items []any, version int, options string) (kept []address) {
	for _, item := range items {
		a, ok := parseAddress(item)
		if ok && (version == 0 || a.Is4() == (version == 4)) &&
			!slices.ContainsFunc(strings.Split(options, ","), func(option string) bool { return !a.is(strings.TrimSpace(option)) }) {
			kept = append(kept, a)
		}
	}
	slices.SortStableFunc(kept, func(a, b address) int { return a.BitLen() - b.BitLen() })
	return kept
}

// eachAddress gives a list for a sequence, and one result or None for anything else.
func eachAddress(x any, version int, options string, f func(address) any) any {
	switch x.(type) {
	case *value.List, value.Tuple, *py.Iterator:
		return value.NewList(py.Map(addresses(py.Items(x), version, options), f)...)
	case string:
		if kept := addresses([]any{x}, version, options); len(kept) > 0 {
			return f(kept[0])
		}
	}
	return nil
}

func perAddress(f func(address) any) py.Func {
	return with(func(x any, p py.Bound) any {
		if result := eachAddress(x, p.Int(1, 0), p.Text(0, ""), f); py.Truth(result) {
			return result
		}
		return nil
	}, "options?", "version?")
}

func hosts(a address) any {
	network := a.prefix().Masked()
	hostBits := a.BitLen() - network.Bits()
	py.CheckSize(1<<min(hostBits, 30), 64)
	var all []any
	for at := network.Addr(); network.Contains(at); at = at.Next() {
		all = append(all, at.String())
	}
	if hostBits > 1 { // the first is the network's own, and in IPv4 the last is for broadcasts
		if all = all[1:]; a.Is4() {
			all = all[:len(all)-1]
		}
	}
	return value.NewList(all...)
}

func bracket(x any) any {
	wrap := func(item any) any {
		if a, ok := parseAddress(item); ok && a.Is6() {
			return "[" + a.String() + "]"
		}
		return item
	}
	if items, ok := value.Items(x); ok {
		return value.NewList(py.Map(items, wrap)...)
	}
	return wrap(x)
}

func inNetworks(x any, p py.Bound) any {
	if p.Get(0) == nil {
		return x
	}
	parse := func(item any) address {
		a, ok := parseAddress(item)
		if !ok {
			py.Raise("'%.60s' is not an address or a network", py.Str(item))
		}
		return a
	}
	networks := py.Map(py.Items(p.Get(0)), parse)
	keep := func(items any) *value.List {
		kept := &value.List{}
		for _, item := range py.Items(items) {
			for _, network := range networks {
				if network.prefix().Contains(parse(item).Addr) {
					kept.Append(item)
				}
			}
		}
		return kept
	}
	d, ok := x.(*value.Dict)
	if !ok {
		return keep(x)
	}
	d = d.Copy()
	for i, e := range d.Entries() {
		d.Entries()[i].Value = keep(e.Value)
	}
	return d
}
