// Package dnsutil looks names up, and keeps the serial numbers of zones.
package dnsutil

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/grains"
	"natron/minion/host"
	"natron/minion/modules/dig"
)

// Module lists what package dnsutil offers.
var Module = module.New("dnsutil",
	module.Func("A", addresses("A", "ip4"), "List a name's IPv4 addresses, through dig if that is installed.", "salt '*' dnsutil.A example.com").Harmless(),
	module.Func("AAAA", addresses("AAAA", "ip6"), "List a name's IPv6 addresses, through dig if that is installed.", "salt '*' dnsutil.AAAA example.com").Harmless(),
	module.Func("NS", dig.NameServers, "The same as dig.NS.", "salt '*' dnsutil.NS example.com").Harmless(),
	module.Func("MX", dig.MailServers, "The same as dig.MX.", "salt '*' dnsutil.MX example.com").Harmless(),
	module.Func("check_ip", dig.CheckIP, "The same as dig.check_ip.", "salt '*' dnsutil.check_ip 10.1.2.3").Harmless(),
	module.Func("parse_hosts", parseHosts, "Return the names in a hosts file, by address.", "salt '*' dnsutil.parse_hosts").Harmless(),
	module.Func("serial", serial, "Return a zone's serial number, which is kept in a grain.", "salt '*' dnsutil.serial example.com update=True"),
)

func addresses(recordType, family string) func(context.Context, *host.Host, dig.HostArgs) ([]string, error) {
	return func(ctx context.Context, h *host.Host, a dig.HostArgs) ([]string, error) {
		if a.Server.Server != "" || host.Which("dig") != "" {
			return a.Ask(ctx, h.View, a.Host, recordType)
		}
		found, err := net.DefaultResolver.LookupNetIP(ctx, family, a.Host)
		if failure, ok := errors.AsType[*net.DNSError](err); ok && failure.IsNotFound {
			return nil, nil
		}
		for i := range found {
			found[i] = found[i].Unmap()
		}
		return grains.Texts(found), err
	}
}

type hostsArgs struct {
	Path string `arg:"hostsfile" default:"/etc/hosts" doc:"the file"`
	Text string `arg:"hosts" doc:"text to read in its place"`
}

func parseHosts(_ context.Context, _ *host.Host, a hostsArgs) (*value.Dict, error) {
	if a.Text == "" {
		text, err := os.ReadFile(a.Path)
		if err != nil {
			return nil, err
		}
		a.Text = string(text)
	}
	names := value.NewDict()
	for address, more := range grains.ConfigLines(value.TrimBOM(a.Text)) {
		names.Set(address, append(value.Strings(names.Get(address)), more...))
	}
	return names, nil
}

type serialArgs struct {
	Zone   string `arg:"zone" doc:"the zone"`
	Update bool   `arg:"update" doc:"raise the number, and store it"`
}

func serial(ctx context.Context, h *host.Host, a serialArgs) (string, error) {
	facts, err := h.SharedGrains()
	if err != nil {
		return "", err
	}
	grain := strings.TrimSuffix("dnsserial_"+a.Zone, "_")
	stored, today := facts.Text(grain), time.Now().Format("20060102")+"01"
	if !a.Update {
		return cmp.Or(stored, today), nil
	}
	next := today
	if stored >= today {
		n, err := strconv.Atoi(stored)
		if err != nil {
			return "", fmt.Errorf("the grain %s is not a number", grain)
		}
		next = strconv.Itoa(n + 1)
	}
	_, err = h.Call(ctx, "grains.setval", module.Positional(grain, next))
	return next, err
}
