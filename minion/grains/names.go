package grains

import (
	"cmp"
	"context"
	"iter"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"natron/internal/value"
)

func addNetwork(g *value.Dict, r root, dns dnsCache, reverse bool) error {
	interfaces, err := Interfaces()
	if err != nil {
		return err
	}
	name, err := os.Hostname()
	if err != nil {
		return err
	}
	outward := slices.DeleteFunc(addInterfaces(g, interfaces), func(a netip.Addr) bool { return !a.IsGlobalUnicast() })
	fqdn, addresses := r.hostsEntry(name)
	r.addResolver(g)
	if fqdn == "" {
		fqdn, addresses = dns.resolve(name, value.Repr(g.Get("dns")))
	}
	if fqdn == "" {
		fqdn, addresses = qualifiedByID(g, name), outward
	}
	var fqdns []string
	if reverse {
		ctx, cancel := context.WithTimeout(context.Background(), dnsTimeout)
		defer cancel()
		fqdns = ReverseNames(ctx, outward)
	}
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	fqdn = cmp.Or(fqdn, name)
	host, domain, _ := strings.Cut(fqdn, ".")
	g.Set("localhost", name).Set("fqdn", fqdn).Set("host", host).Set("domain", domain).Set("fqdns", fqdns)
	setByFamily(g, "fqdn_ip", addresses)
	return nil
}

// qualifiedByID returns the id if it is the host's name in one of the resolver's domains. A minion's default id is
// what DNS answered at its first start.
func qualifiedByID(g *value.Dict, name string) string {
	resolver := g.Dict("dns")
	domain, ok := strings.CutPrefix(g.Text("id"), name+".")
	if ok && slices.Contains(append(value.Strings(resolver.Get("search")), resolver.Text("domain")), domain) {
		return g.Text("id")
	}
	return ""
}

// ReverseNames returns the qualified names that the addresses have in DNS, in order. One with none adds nothing.
func ReverseNames(ctx context.Context, addresses []netip.Addr) []string {
	answers := make([][]string, len(addresses))
	var lookups sync.WaitGroup
	for i, address := range addresses {
		lookups.Go(func() { answers[i], _ = net.DefaultResolver.LookupAddr(ctx, address.String()) })
	}
	lookups.Wait()
	var names []string
	for _, name := range slices.Concat(answers...) {
		if name = strings.TrimSuffix(name, "."); strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ConfigLines yields the first word and the others of each line of a file such as /etc/hosts, less comments.
func ConfigLines(text string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for line := range strings.Lines(text) {
			if end := strings.IndexAny(line, "#;"); end >= 0 {
				line = line[:end]
			}
			if words := strings.Fields(line); len(words) > 1 && !yield(words[0], words[1:]) {
				return
			}
		}
	}
}

// hostsEntry returns the canonical name that /etc/hosts has for a name, and the addresses of that.
func (r root) hostsEntry(name string) (canonical string, addresses []netip.Addr) {
	for first, names := range ConfigLines(r.read("etc/hosts")) {
		address, err := netip.ParseAddr(first)
		if err == nil && slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) }) {
			canonical, name = cmp.Or(canonical, names[0]), cmp.Or(canonical, names[0])
			addresses = append(addresses, address)
		}
	}
	return canonical, addresses
}

func (r root) addResolver(g *value.Dict) {
	lists := map[string][]string{}
	add := func(list, item string) {
		if !slices.Contains(lists[list], item) {
			lists[list] = append(lists[list], item)
		}
	}
	domain := ""
	for directive, words := range ConfigLines(cmp.Or(r.read("run/systemd/resolve/resolv.conf"), r.read("etc/resolv.conf"))) {
		switch server, _ := netip.ParseAddr(words[0]); {
		case directive == "nameserver" && server.Is4():
			add("nameservers", server.String())
			add("ip4_nameservers", server.String())
		case directive == "nameserver" && server.Is6():
			add("nameservers", server.String())
			add("ip6_nameservers", server.String())
		case directive == "domain":
			domain = words[0]
		case directive == "options":
			add(directive, words[0])
		case directive == "search" || directive == "sortlist":
			lists[directive] = words
		}
	}
	g.Set("dns", value.NewDict(
		"nameservers", lists["nameservers"], "ip4_nameservers", lists["ip4_nameservers"], "ip6_nameservers", lists["ip6_nameservers"],
		"sortlist", lists["sortlist"], "domain", domain, "search", lists["search"], "options", lists["options"],
	))
}
