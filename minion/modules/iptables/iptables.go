// Package iptables manages the packet filter's chains and rules. Whether a rule is there is for iptables --check
// to say, so a rule is never added twice, however it is spelled.
package iptables

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// Module lists what package iptables offers.
var Module = module.New("iptables",
	module.Func("version", version, "Return the version of iptables.", "salt '*' iptables.version").Harmless(),
	module.Func("build_rule", buildRuleText, "Word a rule as iptables takes it.", "salt '*' iptables.build_rule proto=tcp dport=22 jump=ACCEPT").Harmless(),
	module.Func("check", check, "Tell whether a chain has a rule.", "salt '*' iptables.check filter INPUT rule='-p icmp -j ACCEPT'").Harmless(),
	module.Func("check_chain", checkChain, "Tell whether a chain exists.", "salt '*' iptables.check_chain filter INPUT").Harmless(),
	module.Func("get_policy", getPolicy, "Return a chain's policy.", "salt '*' iptables.get_policy filter INPUT").Harmless(),
	module.Func("append", appendRule, "Add a rule at the end of a chain, unless it is there.", "salt '*' iptables.append filter INPUT rule='-p icmp -j ACCEPT'"),
	module.Func("insert", insertRule, "Add a rule at a position, unless it is there.", "salt '*' iptables.insert filter INPUT position=1 rule='-p icmp -j ACCEPT'"),
	module.Func("delete", deleteRule, "Remove a rule, by its words or its position.", "salt '*' iptables.delete filter INPUT position=3"),
	module.Func("set_policy", setPolicy, "Set a chain's policy.", "salt '*' iptables.set_policy filter FORWARD DROP"),
	module.Func("flush", flush, "Remove all rules of a chain, or of a table.", "salt '*' iptables.flush filter FORWARD"),
	steps.Func("new_chain", func(c chain) steps.Action { return c.do("--new-chain") }, "Create a chain.", "salt '*' iptables.new_chain filter WEB"),
	steps.Func("delete_chain", chain.remove, "Remove an empty chain.", "salt '*' iptables.delete_chain filter WEB"),
	module.Func("save", save, "Save the rules for the next boot.", "salt '*' iptables.save"),
	ruleState("append", "Make sure that a chain has a rule, which is added at its end."),
	ruleState("insert", "Make sure that a chain has a rule, which is added at a position."),
	ruleState("delete", "Make sure that a chain does not have a rule."),
	steps.State("set_policy", policyState, "Make sure that a chain has a policy."),
	steps.State("flush", flushState, "Make sure that a chain, or a table, has no rules."),
	steps.State("chain_present", chainState(true), "Make sure that a chain exists."),
	steps.State("chain_absent", chainState(false), "Make sure that a chain does not exist."),
)

// family is the program for one version of IP.
type family string

// ParseArg implements [module.Parser].
func (f *family) ParseArg(v any) error {
	if *f = map[string]family{"ipv4": "iptables", "ipv6": "ip6tables"}[value.Str(v)]; *f == "" {
		return module.WrongType("ipv4 or ipv6", v)
	}
	return nil
}

type familyArg struct {
	Family family `arg:"family" default:"ipv4" doc:"ipv4 or ipv6"`
}

type place struct {
	Table string `arg:"table,word" default:"filter" doc:"the table"`
	Chain string `arg:"chain,word" doc:"the chain"`
}

type chain struct {
	place
	familyArg
}

var errNoChain = errors.New("'chain' is required")

func (c chain) argv(command string, words ...string) []string {
	argv := []string{string(c.Family), "--wait", "--table", c.Table, command}
	if c.Chain != "" {
		argv = append(argv, c.Chain)
	}
	return append(argv, words...)
}

func (c chain) do(command string, words ...string) steps.Action {
	if c.Chain == "" && command != "--flush" {
		return steps.Fail(errNoChain)
	}
	return steps.Command(c.argv(command, words...)...)
}

func (c chain) remove() steps.Action { return c.do("--delete-chain") }

// ask runs a query. Statuses 1 and 2 say that something which it names is not there; higher ones are failures.
func (c chain) ask(ctx context.Context, v *host.View, command string, words ...string) (listing []string, found bool, err error) {
	out, err := v.Probe(ctx, c.argv(command, words...)...)
	if err == nil && (out.Code < 0 || out.Code > 2) {
		err = out.Err()
	}
	return lines.Split(out.Stdout), out.Code == 0, err
}

func (c chain) has(ctx context.Context, v *host.View, rule []string) (bool, error) {
	if c.Chain == "" {
		return false, errNoChain
	}
	_, found, err := c.ask(ctx, v, "--check", rule...)
	return found, err
}

// contents returns the chain's policy, and how many rules it has.
func (c chain) contents(ctx context.Context, v *host.View) (policy string, rules int, exists bool, err error) {
	listing, exists, err := c.ask(ctx, v, "--list-rules")
	for _, line := range listing {
		if text, ok := strings.CutPrefix(line, "-P "+c.Chain+" "); ok {
			policy = text
		} else if strings.HasPrefix(line, "-A ") {
			rules++
		}
	}
	return policy, rules, exists, err
}

// insert counts a negative position from the end, where -1 appends.
func (c chain) insert(position int, rule []string) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		if position < 0 {
			_, rules, _, err := c.contents(ctx, h.View)
			if err != nil {
				return err
			}
			position += rules + 2
		}
		return c.do("--insert", append([]string{fmt.Sprint(max(position, 1))}, rule...)...)(ctx, h)
	}
}

func version(ctx context.Context, h *host.Host, a familyArg) (string, error) {
	words, err := steps.Fields(h.Probe(ctx, string(a.Family), "--version"))
	return append(words, "", "")[1], err
}

func buildRuleText(_ context.Context, _ *host.Host, a struct {
	place
	Command  string `arg:"command,word" doc:"with full: what to do, such as A or I"`
	Position string `arg:"position,word" doc:"with full: the position"`
	Full     bool   `arg:"full" doc:"give the whole command"`
	familyArg
	Rule *value.Dict `arg:",rest" doc:"the rule's options, without their dashes"`
}) (string, error) {
	words, err := buildRule(a.Rule)
	if a.Full {
		if a.Chain == "" || a.Command == "" {
			return "", errors.New("'full' needs 'chain' and 'command'")
		}
		words = append(chain{a.place, a.familyArg}.argv("--"[:min(len(a.Command), 2)]+a.Command, strings.Fields(a.Position)...), words...)
	}
	return quoteAll(words), err
}

type ruleText struct {
	Rule string `arg:"rule,line" doc:"the rule, as iptables takes it"`
	familyArg
}

func (r ruleText) in(ctx context.Context, v *host.View, p place) (c chain, words []string, found bool, err error) {
	c = chain{p, r.familyArg}
	if words, err = host.SplitWords(r.Rule); err != nil || len(words) == 0 {
		return c, nil, false, cmp.Or(err, errors.New("'rule' is required"))
	}
	found, err = c.has(ctx, v, words)
	return c, words, found, err
}

type textArgs struct {
	place
	ruleText
}

type positionArgs struct {
	place
	Position int `arg:"position" doc:"the position, from 1"`
	ruleText
}

func check(ctx context.Context, h *host.Host, a textArgs) (bool, error) {
	_, _, found, err := a.in(ctx, h.View, a.place)
	return found, err
}

func appendRule(ctx context.Context, h *host.Host, a textArgs) (bool, error) {
	c, words, found, err := a.in(ctx, h.View, a.place)
	if found || err != nil {
		return false, err
	}
	return true, c.do("--append", words...)(ctx, h)
}

func insertRule(ctx context.Context, h *host.Host, a positionArgs) (any, error) {
	c, words, found, err := a.in(ctx, h.View, a.place)
	if found || err != nil {
		return false, err
	}
	return "", c.insert(a.Position, words)(ctx, h)
}

func deleteRule(ctx context.Context, h *host.Host, a positionArgs) (string, error) {
	words, err := host.SplitWords(a.Rule)
	if err != nil || (a.Position > 0) == (len(words) > 0) {
		return "", cmp.Or(err, errors.New("give either 'position' or 'rule'"))
	} else if a.Position > 0 {
		words = []string{fmt.Sprint(a.Position)}
	}
	return "", chain{a.place, a.familyArg}.do("--delete", words...)(ctx, h)
}

func checkChain(ctx context.Context, h *host.Host, c chain) (bool, error) {
	_, _, exists, err := c.contents(ctx, h.View)
	return exists && c.Chain != "", err
}

func getPolicy(ctx context.Context, h *host.Host, c chain) (any, error) {
	policy, _, _, err := c.contents(ctx, h.View)
	if policy == "" {
		return nil, err
	}
	return policy, err
}

type policyArgs struct {
	place
	Policy string `arg:"policy,required,word" doc:"ACCEPT or DROP"`
	familyArg
}

func setPolicy(ctx context.Context, h *host.Host, a policyArgs) (string, error) {
	return "", chain{a.place, a.familyArg}.do("--policy", a.Policy)(ctx, h)
}

func flush(ctx context.Context, h *host.Host, c chain) (string, error) {
	return "", c.do("--flush")(ctx, h)
}

type saveArgs struct {
	File string `arg:"filename,line" doc:"the file; by default the one that the distribution loads at boot"`
	familyArg
}

func (a saveArgs) path() string {
	if lines.Exists("/etc/debian_version") {
		return cmp.Or(a.File, map[family]string{"iptables": "/etc/iptables/rules.v4", "ip6tables": "/etc/iptables/rules.v6"}[a.Family])
	}
	return cmp.Or(a.File, "/etc/sysconfig/"+string(a.Family))
}

// dump returns the rules in force, less the lines that the option iptables.save_filters matches.
func (a saveArgs) dump(ctx context.Context, v *host.View) ([]string, error) {
	filters, unread := steps.Option(ctx, v, "iptables.save_filters")
	text, err := steps.Text(v.Probe(ctx, string(a.Family)+"-save"))
	all := lines.Split(text)
	for _, expr := range slices.DeleteFunc(value.Strings(filters), func(expr string) bool { return expr == "" }) {
		re, bad := pattern.Regexp(expr, 0)
		if bad != nil {
			return nil, fmt.Errorf("iptables.save_filters: %w", bad)
		}
		all = slices.DeleteFunc(all, func(line string) bool {
			match, slow := re.Search(line)
			err = cmp.Or(err, slow)
			return match != nil
		})
	}
	return all, cmp.Or(unread, err)
}

// essence drops what differs between two dumps of the same rules: the comments and the counters.
func essence(dump []string) (kept []string) {
	for _, line := range dump {
		if strings.HasPrefix(line, ":") {
			line, _, _ = strings.Cut(line, " [")
		}
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			kept = append(kept, line)
		}
	}
	return kept
}

func (a saveArgs) upToDate(ctx context.Context, v *host.View) (bool, error) {
	now, err := a.dump(ctx, v)
	saved, unread := lines.Read(a.path())
	return slices.Equal(essence(now), essence(saved)), cmp.Or(err, unread)
}

func (a saveArgs) write(ctx context.Context, h *host.Host) error {
	dump, err := a.dump(ctx, h.View)
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(a.path()), 0o755)); err != nil {
		return err
	}
	return h.WriteFile(a.path(), []byte(lines.Join(dump)), host.WriteOptions{Perm: 0o640})
}

func save(ctx context.Context, h *host.Host, a saveArgs) (string, error) {
	return "Wrote the rules to " + a.path(), a.write(ctx, h)
}
