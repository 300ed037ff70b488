package network

import (
	"context"
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

type subnet struct{ netip.Prefix }

// ParseArg leaves empty text as an invalid subnet, which holds no address.
func (s *subnet) ParseArg(v any) (err error) {
	if s.Prefix, err = pattern.Subnet(value.Str(v)); err != nil && v != "" {
		return module.WrongType("a subnet such as 10.0.0.0/8", v)
	}
	return nil
}

type address struct{ netip.Addr }

func (a *address) ParseArg(v any) (err error) {
	if a.Addr, err = netip.ParseAddr(value.Str(v)); err != nil {
		return module.WrongType("an IP address", v)
	}
	return nil
}

type subnetArgs struct {
	Subnet subnet `arg:"cidr,required" doc:"the subnet"`
}

type addressArgs struct {
	Address address `arg:"ip_addr,required" alias:"ip" doc:"the address"`
}

func ofAddress[R any](answer func(netip.Addr) R) func(context.Context, *host.Host, addressArgs) (R, error) {
	return func(_ context.Context, _ *host.Host, a addressArgs) (R, error) { return answer(a.Address.Addr), nil }
}

func reversePointer(a netip.Addr) string {
	labels, zone := strings.Split(a.String(), "."), ".in-addr.arpa"
	if a.Is6() {
		labels, zone = strings.Split(hex.EncodeToString(a.AsSlice()), ""), ".ip6.arpa"
	}
	slices.Reverse(labels)
	return strings.Join(labels, ".") + zone
}

type memberArgs struct {
	Addresses []address `arg:"ip_addr,required" doc:"the address, or a list of which one will do"`
	subnetArgs
}

func addressInSubnet(_ context.Context, _ *host.Host, a memberArgs) (bool, error) {
	return slices.ContainsFunc(a.Addresses, func(ip address) bool { return a.Subnet.Contains(ip.Addr) }), nil
}

type maskArgs struct {
	Address string `arg:"ip_addr,required" doc:"the address, with /BITS or without"`
	Mask    string `arg:"netmask" doc:"a mask, or a number of bits"`
}

func subnetOf(_ context.Context, _ *host.Host, a maskArgs) (string, error) {
	p, err := pattern.Subnet(strings.TrimSuffix(a.Address+"/"+a.Mask, "/"))
	return p.Masked().String(), err
}

func convertCIDR(_ context.Context, _ *host.Host, a subnetArgs) (*value.Dict, error) {
	if !a.Subnet.IsValid() {
		return nil, &module.FieldError{Name: "cidr", Err: module.WrongType("a subnet", "")}
	}
	first := a.Subnet.Masked().Addr()
	last := first.AsSlice()
	for i, bits := range net.CIDRMask(a.Subnet.Bits(), first.BitLen()) {
		last[i] |= ^bits
	}
	return value.NewDict("network", first.String(), "netmask", netmask(a.Subnet.Prefix), "broadcast", net.IP(last).String()), nil
}
