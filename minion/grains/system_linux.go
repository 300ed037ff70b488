package grains

import (
	"cmp"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"natron/internal/value"
)

func addSystem(g *value.Dict) {
	var u unix.Utsname
	_ = unix.Uname(&u) // fails only for a bad pointer
	g.Set("kernel", unix.ByteSliceToString(u.Sysname[:])).Set("nodename", unix.ByteSliceToString(u.Nodename[:]))
	g.Set("kernelrelease", unix.ByteSliceToString(u.Release[:])).Set("kernelversion", unix.ByteSliceToString(u.Version[:]))
	g.Set("cpuarch", unix.ByteSliceToString(u.Machine[:])).Set("ps", "ps -efHww")
	if account, err := user.LookupId(strconv.Itoa(os.Geteuid())); err == nil {
		g.Set("username", account.Username)
	}
	if group, err := user.LookupGroupId(strconv.Itoa(os.Getegid())); err == nil {
		g.Set("groupname", group.Name)
	}
	root("/").addLinux(g)
}

// addresses lists every address by the index of its interface, in one request: package net makes one for each
// interface, and a host of containers has thousands.
func addresses([]net.Interface) (map[int][]Address, error) {
	dump, err := syscall.NetlinkRIB(syscall.RTM_GETADDR, syscall.AF_UNSPEC)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(dump)
	if err != nil {
		return nil, err
	}
	found := map[int][]Address{}
	for _, m := range messages {
		var header syscall.IfAddrmsg
		if _, err := binary.Decode(m.Data, binary.NativeEndian, &header); err != nil || m.Header.Type != syscall.RTM_NEWADDR {
			continue
		}
		attributes, err := syscall.ParseNetlinkRouteAttr(&m)
		if err != nil {
			return nil, err
		}
		if address := newAddress(header, attributes); address.IsValid() {
			found[int(header.Index)] = append(found[int(header.Index)], address)
		}
	}
	return found, nil
}

func newAddress(header syscall.IfAddrmsg, attributes []syscall.NetlinkRouteAttr) Address {
	var a Address
	var local, peer netip.Addr
	for _, attribute := range attributes {
		switch ip, _ := netip.AddrFromSlice(attribute.Value); attribute.Attr.Type {
		case syscall.IFA_LOCAL:
			local = ip
		case syscall.IFA_ADDRESS:
			peer = ip
		case syscall.IFA_BROADCAST:
			a.Broadcast = ip
		case syscall.IFA_LABEL:
			a.Label = strings.TrimRight(string(attribute.Value), "\x00")
		}
	}
	a.Prefix = netip.PrefixFrom(cmp.Or(local, peer), int(header.Prefixlen))
	a.Secondary = a.Addr().Is4() && header.Flags&syscall.IFA_F_SECONDARY != 0
	return a
}
