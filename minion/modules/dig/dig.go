// Package dig asks DNS through the dig program, which, unlike the system's resolver, never answers from
// /etc/hosts. A name with no record gives an empty list; a server that fails or does not answer is an error.
package dig

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
)

// Module lists what package dig offers.
var Module = module.New("dig",
	module.Func("A", records("A"), "List a name's IPv4 addresses.", "salt '*' dig.A example.com").Alias("a").Harmless(),
	module.Func("AAAA", records("AAAA"), "List a name's IPv6 addresses.", "salt '*' dig.AAAA example.com").Alias("aaaa").Harmless(),
	module.Func("TXT", records("TXT"), "List a name's text records.", "salt '*' dig.TXT example.com").Harmless(),
	module.Func("PTR", records("PTR"), "List an address's names.", "salt '*' dig.PTR 192.0.2.1").Alias("ptr").Harmless(),
	module.Func("CNAME", canonicalName, "Return what a name is an alias of.", "salt '*' dig.CNAME www.example.com").Alias("cname").Harmless(),
	module.Func("NS", NameServers, "List a domain's name servers.", "salt '*' dig.NS example.com").Alias("ns").Harmless(),
	module.Func("MX", MailServers, "List a domain's mail servers, each with its preference.", "salt '*' dig.MX example.com").Alias("mx").Harmless(),
	module.Func("check_ip", CheckIP, "Tell whether a text is an address or a subnet.", "salt '*' dig.check_ip 10.0.0.0/8").Harmless(),
)

// noReply is the exit status of a dig that reached no server.
const noReply = 9

// Server is the argument that says whom to ask.
type Server struct {
	Server string `arg:"nameserver" doc:"the server to ask; the system's unless given"`
}

// Ask returns the data of a name's records of one type.
func (s Server) Ask(ctx context.Context, v *host.View, name, recordType string) ([]string, error) {
	argv := []string{"dig", "+noall", "+comments", "+answer", "-t", recordType, "-q", name}
	if recordType == "PTR" {
		argv = append(argv[:4], "-x", name)
	}
	if s.Server != "" {
		argv = append(argv, "@"+s.Server)
	}
	out, err := v.Probe(ctx, argv...)
	if out.Code == noReply {
		// Formulas look up names that may not resolve, and rely on Salt's empty answer.
		v.Log.Warn("No name server replied to dig, so the name counts as having no records")
		return nil, err
	}
	if err := cmp.Or(err, out.Err()); err != nil {
		return nil, err
	}
	var found []string
	for line := range strings.Lines(out.Stdout) {
		if _, rest, ok := strings.Cut(line, ", status: "); ok && strings.HasPrefix(line, ";;") {
			if status, _, _ := strings.Cut(rest, ","); status != "NOERROR" && status != "NXDOMAIN" {
				return nil, fmt.Errorf("the name server answered %s for %s", status, name)
			}
		}
		if f := strings.Fields(line); len(f) > 4 && f[0][0] != ';' && f[3] == recordType {
			for _, word := range f[:4] {
				_, line, _ = strings.Cut(line, word)
			}
			found = append(found, strings.TrimSpace(line))
		}
	}
	return found, nil
}

// HostArgs name a host.
type HostArgs struct {
	Host string `arg:"host,required" doc:"what to look up"`
	Server
}

func records(recordType string) func(context.Context, *host.Host, HostArgs) ([]string, error) {
	return func(ctx context.Context, h *host.Host, a HostArgs) ([]string, error) {
		return a.Ask(ctx, h.View, a.Host, recordType)
	}
}

func canonicalName(ctx context.Context, h *host.Host, a HostArgs) (string, error) {
	names, err := a.Ask(ctx, h.View, a.Host, "CNAME")
	return strings.Join(names, "\n"), err
}

// DomainArgs name a domain.
type DomainArgs struct {
	Domain  string `arg:"domain,required" doc:"what to look up"`
	Resolve *bool  `arg:"resolve" doc:"give addresses in place of names; NS does unless told otherwise"`
	Server
}

// NameServers is dig.NS.
func NameServers(ctx context.Context, h *host.Host, a DomainArgs) ([]string, error) {
	names, err := a.Ask(ctx, h.View, a.Domain, "NS")
	if err != nil || a.Resolve != nil && !*a.Resolve {
		return names, err
	}
	addresses := make([][]string, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		addresses[i], err = a.Ask(ctx, h.View, names[i], "A")
	}
	return slices.Concat(addresses...), err
}

// MailServers is dig.MX. One that has no address keeps its name.
func MailServers(ctx context.Context, h *host.Host, a DomainArgs) ([][]string, error) {
	found, err := a.Ask(ctx, h.View, a.Domain, "MX")
	var servers [][]string
	for _, record := range found {
		preference, name, _ := strings.Cut(record, " ")
		if a.Resolve != nil && *a.Resolve {
			addresses, err := a.Ask(ctx, h.View, name, "A")
			if err != nil {
				return nil, err
			}
			name = append(addresses, name)[0]
		}
		servers = append(servers, []string{preference, name})
	}
	return servers, err
}

// AddressArgs hold a text to check.
type AddressArgs struct {
	Text string `arg:"addr,required" alias:"ip_addr" doc:"the text"`
}

// CheckIP is dig.check_ip.
func CheckIP(_ context.Context, _ *host.Host, a AddressArgs) (bool, error) {
	_, addressErr := netip.ParseAddr(a.Text)
	subnet, subnetErr := netip.ParsePrefix(a.Text)
	return addressErr == nil || subnetErr == nil && subnet.Bits() > 0, nil
}
