// Package hosts edits the hosts file, which the option hosts.file names. Only the lines of the address in
// question are rewritten.
package hosts

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists the execution functions.
var Module = module.New("hosts",
	module.Func("list_hosts", listHosts, "Return the hosts file, by address.", "salt '*' hosts.list_hosts").Harmless(),
	module.Func("get_ip", getIP, "Return the first address of a name.", "salt '*' hosts.get_ip db").Harmless(),
	module.Func("get_alias", getAlias, "List the names of an address.", "salt '*' hosts.get_alias 10.0.0.5").Harmless(),
	module.Func("has_pair", hasPair, "Tell whether an address has a name, or all of several.", "salt '*' hosts.has_pair 10.0.0.5 db").Harmless(),
	module.Func("add_host", onPair(add), "Give an address a further name.", "salt '*' hosts.add_host 10.0.0.5 db"),
	module.Func("rm_host", onPair(remove), "Take a name from an address.", "salt '*' hosts.rm_host 10.0.0.5 db"),
	module.Func("set_host", setHost, "Replace the names of an address.", "salt '*' hosts.set_host 10.0.0.5 'db db.example.com'"),
	module.Func("set_comment", setComment, "Set the comment on an address's line.", "salt '*' hosts.set_comment 10.0.0.5 primary"),
)

// States lists the states, which Salt names in the singular.
var States = module.New("host",
	state.Func("present", present, "Make sure that the hosts file gives a name these addresses."),
	state.Func("absent", absent, "Make sure that the hosts file does not give a name these addresses."),
	state.Func("only", only, "Make sure that an address has these names and no others."),
)

type ipArg struct {
	IP string `arg:"ip,required,word" doc:"the address"`
}

func listHosts(_ context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	t, err := read(h.View)
	all, comments := value.NewDict(), 0
	for _, line := range t {
		e := parse(line)
		if e.ip == "" {
			if line = strings.TrimSpace(line); line != "" {
				all.Set(fmt.Sprintf("comment-%d", comments), []string{line})
				comments++
			}
			continue
		}
		known := all.Dict(e.ip).Copy()
		known.Set("aliases", append(value.Strings(known.Get("aliases")), e.names...))
		if e.comment != "" {
			known.Set("comment", e.comment)
		}
		all.Set(e.ip, known)
	}
	return all, err
}

func getIP(_ context.Context, h *host.Host, a struct {
	Name string `arg:"host,required" doc:"the name"`
}) (string, error) {
	t, err := read(h.View)
	return append(t.addressesOf(a.Name), "")[0], err
}

func getAlias(_ context.Context, h *host.Host, a ipArg) ([]string, error) {
	t, err := read(h.View)
	return t.at(a.IP).names, err
}

type pairArgs struct {
	ipArg
	Names []string `arg:"alias,required,word" doc:"the name"`
}

func hasPair(_ context.Context, h *host.Host, a pairArgs) (bool, error) {
	t, err := read(h.View)
	names := t.at(a.IP).names
	return !slices.ContainsFunc(a.Names, func(name string) bool { return !slices.Contains(names, name) }), err
}

func onPair(action func(ip, name string) steps.Action) func(context.Context, *host.Host, pairArgs) (bool, error) {
	return func(ctx context.Context, h *host.Host, a pairArgs) (bool, error) {
		for _, name := range a.Names {
			if err := action(a.IP, name)(ctx, h); err != nil {
				return false, err
			}
		}
		return true, nil
	}
}

type setArgs struct {
	ipArg
	Names   string `arg:"alias,line" doc:"the names, with spaces between; none removes the line"`
	Comment string `arg:"comment,line" doc:"a comment for the line"`
}

func setHost(ctx context.Context, h *host.Host, a setArgs) (bool, error) {
	return true, change(a.IP, func(e *entry) { e.names, e.comment = strings.Fields(a.Names), a.Comment })(ctx, h)
}

type commentArgs struct {
	ipArg
	Comment string `arg:"comment,line" doc:"the comment"`
}

func setComment(ctx context.Context, h *host.Host, a commentArgs) (bool, error) {
	if names, err := getAlias(ctx, h, a.ipArg); len(names) == 0 {
		return false, err
	}
	return true, comment(a.IP, a.Comment)(ctx, h)
}

type absentArgs struct {
	Name string   `arg:"name,required,word" doc:"the host name"`
	IPs  []string `arg:"ip,required,word" doc:"an address, or a list"`
}

type presentArgs struct {
	absentArgs
	Comment string `arg:"comment,line" doc:"a comment for the lines"`
	Clean   bool   `arg:"clean" doc:"take the name from all other addresses"`
}

func present(_ context.Context, v *host.View, a presentArgs) (state.Plan, error) {
	t, err := read(v)
	if err != nil {
		return state.Plan{}, err
	}
	var todo steps.List
	for _, ip := range a.IPs {
		e := t.at(ip)
		if !slices.Contains(e.names, a.Name) {
			todo.Add(describe(a.Name, ip), "added", add(ip, a.Name)).Reports("added", map[string][]string{ip: {a.Name}})
		}
		if text := strings.TrimSpace(a.Comment); text != "" && e.comment != text {
			todo.Add("The comment on "+ip, "set", comment(ip, text)).Reports("comment_added", map[string][]string{ip: {text}})
		}
	}
	var warnings []string
	for _, ip := range t.addressesOf(a.Name) {
		switch {
		case slices.Contains(a.IPs, ip):
		case a.Clean:
			todo.Add(describe(a.Name, ip), "removed", remove(ip, a.Name)).Reports("removed", map[string][]string{ip: {a.Name}})
		default:
			warnings = append(warnings, fmt.Sprintf("%s is also listed for %s: add that address to 'ip', or set 'clean'", a.Name, ip))
		}
	}
	plan := todo.Previewed("%s already present", describe(a.Name, a.IPs...))
	plan.Warnings = warnings
	return plan, nil
}

func describe(name string, ips ...string) string {
	return fmt.Sprintf("Host %s (%s)", name, strings.Join(ips, ", "))
}

func absent(_ context.Context, v *host.View, a absentArgs) (state.Plan, error) {
	t, err := read(v)
	var todo steps.List
	for _, ip := range a.IPs {
		if slices.Contains(t.at(ip).names, a.Name) {
			todo.Add(describe(a.Name, ip), "removed", remove(ip, a.Name)).Reports("host", a.Name)
		}
	}
	return todo.Plan("%s already absent", describe(a.Name, a.IPs...)), err
}

type onlyArgs struct {
	IP    string   `arg:"name,required,word" doc:"the address"`
	Names []string `arg:"hostnames,required,line" doc:"its names, in order; an empty list removes the line"`
}

func only(_ context.Context, v *host.View, a onlyArgs) (state.Plan, error) {
	t, err := read(v)
	names := strings.Fields(strings.Join(a.Names, " "))
	have, want := strings.Join(t.at(a.IP).names, " "), strings.Join(names, " ")
	var todo steps.List
	if have != want {
		todo.Add("Address "+a.IP, "set to '"+want+"'", change(a.IP, func(e *entry) { e.names = names })).Reports(a.IP, steps.OldNew(have, want))
	}
	return todo.Plan("Address %s is already set to '%s'", a.IP, want), err
}
