package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/grains"
	"natron/minion/host"
)

type route struct {
	Family      string `value:"addr_family"`
	Destination string `value:"destination"`
	Gateway     string `value:"gateway"`
	Netmask     string `value:"netmask"`
	Flags       string `value:"flags"`
	Interface   string `value:"interface"`
}

type familyArgs struct {
	Family string `arg:"family" doc:"inet or inet6; both unless given"`
}

func routes(_ context.Context, _ *host.Host, a familyArgs) ([]route, error) {
	if a.Family != "" && a.Family != "inet" && a.Family != "inet6" {
		return nil, fmt.Errorf("'family' must be inet or inet6, not '%s'", a.Family)
	}
	if _, err := os.Stat("/proc/net/route"); err != nil {
		return nil, err
	}
	var found []route
	for _, r := range grains.Routes() {
		shown := route{"inet6", r.Destination.String(), r.Gateway.String(), "", "UG", r.Interface}
		if r.Gateway.Is4() {
			shown.Family, shown.Destination, shown.Netmask = "inet", r.Destination.Addr().String(), netmask(r.Destination)
		}
		if r.Gateway.IsUnspecified() {
			shown.Flags = "U"
		}
		if a.Family == "" || a.Family == shown.Family {
			found = append(found, shown)
		}
	}
	return found, nil
}

func defaultRoutes(ctx context.Context, h *host.Host, a familyArgs) ([]route, error) {
	all, err := routes(ctx, h, a)
	return slices.DeleteFunc(all, func(r route) bool { return r.Netmask != "0.0.0.0" && r.Destination != "::/0" }), err
}

func routeTo(ctx context.Context, h *host.Host, a addressArgs) (*value.Dict, error) {
	out, err := h.Probe(ctx, "ip", "route", "get", a.Address.String())
	words := strings.Fields(out.Stdout)
	after := func(keyword string) any {
		if i := slices.Index(words, keyword); i >= 0 && i+1 < len(words) {
			return words[i+1]
		}
		return nil
	}
	found := value.NewDict("destination", a.Address.String(), "gateway", after("via"), "interface", after("dev"), "source", after("src"))
	return found, cmp.Or(err, out.Err())
}

func neighbours(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
	const incomplete = "0x0"
	table, err := os.ReadFile("/proc/net/arp")
	found := value.NewDict()
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) == 6 && f[2] != incomplete {
			found.Put(f[3], f[0])
		}
	}
	return found, err
}

type socket struct {
	Protocol string `value:"proto"`
	Received string `value:"recv-q"`
	Unsent   string `value:"send-q"`
	Local    string `value:"local-address"`
	Remote   string `value:"remote-address"`
	State    string `value:"state,omitempty"`
	User     string `value:"user"`
	Inode    string `value:"inode"`
	Program  string `value:"program"`
}

func sockets(ctx context.Context, h *host.Host, _ module.NoArgs) ([]socket, error) {
	out, err := h.Probe(ctx, "ss", "-tuapneH")
	var found []socket
	for line := range strings.Lines(out.Stdout) {
		f := strings.Fields(line)
		if len(f) < 6 {
			continue
		}
		between := func(opening, closing string) string {
			_, text, _ := strings.Cut(line, opening)
			text, _, _ = strings.Cut(text, closing)
			return strings.TrimSpace(text)
		}
		s := socket{f[0], f[2], f[3], f[4], f[5], f[1], cmp.Or(between(" uid:", " "), "0"), between(" ino:", " "), "-"}
		if s.State == "ESTAB" {
			s.State = "ESTABLISHED"
		}
		if s.Protocol == "udp" {
			s.State = ""
		}
		if pid := between(",pid=", ","); pid != "" {
			s.Program = pid + "/" + between(`(("`, `"`)
		}
		found = append(found, s)
	}
	return found, cmp.Or(err, out.Err())
}

func connections(ctx context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	all, err := sockets(ctx, h, module.NoArgs{})
	found := value.NewDict()
	for _, s := range all {
		local, localErr := netip.ParseAddrPort(s.Local)
		remote, remoteErr := netip.ParseAddrPort(s.Remote)
		if s.State == "ESTABLISHED" && localErr == nil && remoteErr == nil {
			found.Put(found.Len(), value.NewDict(
				"local_addr", local.Addr().Unmap().String(), "local_port", local.Port(),
				"remote_addr", remote.Addr().Unmap().String(), "remote_port", remote.Port(),
			))
		}
	}
	return found, err
}

type hostArgs struct {
	Host string `arg:"host,required" doc:"a name or an address"`
}

type pingArgs struct {
	hostArgs
	Timeout float64 `arg:"timeout" doc:"seconds to wait for each answer"`
	Boolean bool    `arg:"return_boolean" doc:"return only whether it answered"`
}

func ping(ctx context.Context, h *host.Host, a pingArgs) (any, error) {
	argv := []string{"ping", "-c", "4"}
	if a.Timeout > 0 {
		argv = append(argv, "-W", strconv.FormatFloat(a.Timeout, 'f', -1, 64))
	}
	out, err := h.ProbeWith(ctx, host.Command{Argv: append(argv, "--", a.Host), MergeStderr: true})
	if a.Boolean {
		return out.Code == 0, err
	}
	return strings.TrimSpace(out.Stdout), err
}

type connectArgs struct {
	hostArgs
	Port     string        `arg:"port,required" doc:"the port"`
	Protocol string        `arg:"proto" default:"tcp" doc:"tcp, the only one"`
	Timeout  time.Duration `arg:"timeout" default:"5" doc:"seconds to wait"`
	Family   string        `arg:"family" doc:"ipv4 or ipv6; either unless given"`
}

func connect(ctx context.Context, _ *host.Host, a connectArgs) (*value.Dict, error) {
	if a.Protocol != "tcp" {
		return nil, errors.New("natron supports only proto=tcp")
	}
	dialer := net.Dialer{Timeout: a.Timeout}
	conn, err := dialer.DialContext(ctx, "tcp"+strings.TrimPrefix(a.Family, "ipv"), net.JoinHostPort(a.Host, a.Port))
	if err != nil {
		return value.NewDict("result", false, "comment", fmt.Sprintf("Unable to connect to %s on tcp port %s: %v", a.Host, a.Port, err)), ctx.Err()
	}
	ip, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	return value.NewDict("result", true, "comment", fmt.Sprintf("Successfully connected to %s (%s) on tcp port %s", a.Host, ip, a.Port)), conn.Close()
}
