package pattern

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Subnet reads an address, ADDRESS/BITS or ADDRESS/NETMASK.
func Subnet(text string) (netip.Prefix, error) {
	host, size, hasSize := strings.Cut(text, "/")
	address, err := netip.ParseAddr(host)
	if err == nil && !hasSize {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	if mask, err := netip.ParseAddr(size); err == nil {
		if ones, bits := net.IPMask(mask.AsSlice()).Size(); bits > 0 {
			size = strconv.Itoa(ones)
		}
	}
	subnet, err := netip.ParsePrefix(host + "/" + size)
	if err != nil {
		return netip.Prefix{}, fmt.Errorf("'%s' is not an IP address or a subnet", text)
	}
	return subnet, nil
}

// IsPrivate is Python's is_private, for which every reserved block but 100.64.0.0/10 counts.
func IsPrivate(a netip.Addr) bool {
	const reserved = "0.0.0.0/8 192.0.0.0/24 192.0.2.0/24 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4 " +
		"::/128 ::ffff:0:0/96 100::/64 2001::/23 2001:db8::/32"
	return a.IsPrivate() || a.IsLoopback() || a.IsLinkLocalUnicast() ||
		slices.ContainsFunc(strings.Fields(reserved), func(block string) bool { return netip.MustParsePrefix(block).Contains(a) })
}
