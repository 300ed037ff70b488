package hosts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// entry is one line of the hosts file. A comment or a blank line has no ip.
type entry struct {
	ip      string
	names   []string
	comment string
}

func parse(line string) entry {
	text, comment, _ := strings.Cut(line, "#")
	e := entry{comment: strings.TrimSpace(comment)}
	if fields := strings.Fields(text); len(fields) > 0 {
		e.ip, e.names = fields[0], fields[1:]
	}
	return e
}

func (e entry) String() string {
	line := e.ip + "\t\t" + strings.Join(e.names, " ")
	if e.comment != "" {
		line += "\t\t# " + e.comment
	}
	return line
}

// table is the lines of the hosts file.
type table []string

func path(v *host.View) string { return cmp.Or(v.Config.Options.Text("hosts.file"), "/etc/hosts") }

func read(v *host.View) (table, error) { return lines.Read(path(v)) }

// at joins all the lines of an address.
func (t table) at(ip string) entry {
	joined := entry{ip: ip}
	for _, line := range t {
		if e := parse(line); e.ip == ip {
			joined.names, joined.comment = append(joined.names, e.names...), cmp.Or(e.comment, joined.comment)
		}
	}
	return joined
}

func (t table) addressesOf(name string) []string {
	var ips []string
	for _, line := range t {
		if e := parse(line); slices.Contains(e.names, name) && !slices.Contains(ips, e.ip) {
			ips = append(ips, e.ip)
		}
	}
	return ips
}

// change edits all that the file says of an address, and leaves it on one line, or on none if it has no names.
func change(ip string, edit func(*entry)) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		return lines.Edit(path(h.View), func(old []string) ([]string, error) {
			before := table(old).at(ip)
			e := entry{ip, slices.Clone(before.names), before.comment}
			edit(&e)
			atIP := func(line string) bool { return parse(line).ip == ip }
			switch {
			case e.String() == before.String():
				return old, nil
			case len(e.names) == 0:
				return slices.DeleteFunc(old, atIP), nil
			}
			return lines.Put(old, atIP, e.String()), e.check()
		})(ctx, h)
	}
}

func (e entry) check() error {
	if _, err := netip.ParseAddr(e.ip); err != nil {
		return fmt.Errorf("'%s' is not an IP address", e.ip)
	}
	if strings.Contains(strings.Join(e.names, ""), "#") {
		return errors.New("a host name must not hold '#'")
	}
	return nil
}

func add(ip, name string) steps.Action {
	return change(ip, func(e *entry) {
		if !slices.Contains(e.names, name) {
			e.names = append(e.names, name)
		}
	})
}

func remove(ip, name string) steps.Action {
	return change(ip, func(e *entry) {
		e.names = slices.DeleteFunc(e.names, func(n string) bool { return n == name })
	})
}

func comment(ip, text string) steps.Action { return change(ip, func(e *entry) { e.comment = text }) }
