package firewalld

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// parseInfo reads what --info-zone and --info-service print. Rules, which hold spaces, have a line each after a tab.
func parseInfo(text string) map[string][]string {
	info, key := map[string][]string{}, ""
	for _, line := range lines.Split(text) {
		if item, ok := strings.CutPrefix(line, "\t"); ok {
			info[key] = append(info[key], strings.TrimSpace(item))
		} else if name, items, ok := strings.Cut(line, ":"); ok {
			key = strings.TrimSpace(name)
			info[key] = strings.Fields(items)
		}
	}
	return info
}

// list is one of the lists of a zone or a service.
type list struct {
	heading, option, reported string
	want                      []string
	prune                     bool
}

// without returns the items that others lacks. firewalld puts quotes into a rule that was given none.
func without(items, others []string) []string {
	bare := func(item string) string {
		return strings.Join(strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(item)), " ")
	}
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return bare(other) == bare(item) })
	})
}

// definitionPlan collects the steps for one zone or service.
type definitionPlan struct {
	steps.List
	kind, name string
	info       map[string][]string
}

func newPlan(ctx context.Context, v *host.View, kind, name string) (*definitionPlan, error) {
	text, exists, err := query(ctx, v, permanent, "--info-"+kind+"="+name)
	p := &definitionPlan{kind: kind, name: name, info: parseInfo(text)}
	if !exists {
		p.Add("The "+kind+" "+name, "created", steps.Command(program, permanent, "--new-"+kind+"="+name)).Reports(name, steps.OldNew(nil, name))
	}
	return p, err
}

func (p *definitionPlan) change(options ...string) steps.Action {
	return steps.Command(append([]string{program, permanent, "--" + p.kind + "=" + p.name}, options...)...)
}

func (p *definitionPlan) settle(l list) {
	have := p.info[l.heading]
	missing, surplus := without(l.want, have), without(have, l.want)
	if !l.prune {
		surplus = nil
	}
	var actions []steps.Action
	for i, items := range [][]string{surplus, missing} {
		var options []string
		for _, item := range items {
			options = append(options, []string{"--remove-", "--add-"}[i]+l.option+"="+item)
		}
		if options != nil {
			actions = append(actions, p.change(options...))
		}
	}
	if actions != nil {
		p.Add("The list of "+l.heading, "updated", steps.All(actions...)).Reports(l.reported, steps.OldNew(have, append(without(have, surplus), missing...)))
	}
}

func (p *definitionPlan) reload() {
	if p.Len() > 0 {
		p.Add("The configuration", "reloaded", steps.Command(program, "--reload"))
	}
}

type presentArgs struct {
	Name            string   `arg:"name,required,word" doc:"the zone"`
	Default         bool     `arg:"default" doc:"make it the default zone"`
	Masquerade      *bool    `arg:"masquerade" doc:"whether it masquerades; by default that is left alone"`
	ICMP            []string `arg:"block_icmp,word" doc:"types of ICMP message to block"`
	PruneICMP       bool     `arg:"prune_block_icmp" doc:"and no others"`
	Ports           []string `arg:"ports,word" doc:"ports to allow, such as 443/tcp"`
	PrunePorts      bool     `arg:"prune_ports" doc:"and no others"`
	Forwards        []string `arg:"port_fwd,word" doc:"ports to forward, as from:to:protocol or from:to:protocol:address"`
	PruneForwards   bool     `arg:"prune_port_fwd" doc:"and no others"`
	Services        []string `arg:"services,word" doc:"services to allow"`
	PruneServices   bool     `arg:"prune_services" doc:"and no others"`
	Interfaces      []string `arg:"interfaces,word" doc:"interfaces to bind to it"`
	PruneInterfaces bool     `arg:"prune_interfaces" doc:"and no others"`
	Sources         []string `arg:"sources,word" doc:"sources to bind to it"`
	PruneSources    bool     `arg:"prune_sources" doc:"and no others"`
	Rules           []string `arg:"rich_rules,line" doc:"rich rules, in the order of words that firewalld lists them in"`
	PruneRules      bool     `arg:"prune_rich_rules" doc:"and no others"`
}

func (a presentArgs) lists() ([]list, error) {
	forwards := make([]string, len(a.Forwards))
	for i, text := range a.Forwards {
		f := append(strings.SplitN(text, ":", 4), "")
		if len(f) < 4 {
			return nil, fmt.Errorf("'%s' in 'port_fwd' is not of the form from:to:protocol", text)
		}
		forwards[i] = fmt.Sprintf("port=%s:proto=%s:toport=%s:toaddr=%s", f[0], f[2], f[1], f[3])
	}
	return []list{
		{"icmp-blocks", "icmp-block", "icmp_types", a.ICMP, a.PruneICMP},
		{"ports", "port", "ports", a.Ports, a.PrunePorts},
		{"forward-ports", "forward-port", "port_fwd", forwards, a.PruneForwards},
		{"services", "service", "services", a.Services, a.PruneServices},
		{"interfaces", "interface", "interfaces", a.Interfaces, a.PruneInterfaces},
		{"sources", "source", "sources", a.Sources, a.PruneSources},
		{"rich rules", "rich-rule", "rich_rules", a.Rules, a.PruneRules},
	}, nil
}

func present(ctx context.Context, v *host.View, a presentArgs) (state.Plan, error) {
	lists, err := a.lists()
	if err != nil {
		return state.Plan{}, err
	}
	p, err := newPlan(ctx, v, "zone", a.Name)
	for _, l := range lists {
		p.settle(l)
	}
	if on := slices.Contains(p.info["masquerade"], "yes"); a.Masquerade != nil && *a.Masquerade != on {
		option := map[bool]string{false: "--add-masquerade", true: "--remove-masquerade"}[on]
		p.Add("Masquerading", "switched", p.change(option)).Reports("masquerade", steps.OldNew(on, !on))
	}
	p.reload()
	if err == nil && a.Default {
		var zone string
		if zone, _, err = query(ctx, v, "--get-default-zone"); zone != a.Name {
			p.Add("The zone "+a.Name, "made the default", steps.Command(program, "--set-default-zone="+a.Name)).Reports("default", steps.OldNew(zone, a.Name))
		}
	}
	return p.Plan("'%s' is already in the desired state", a.Name), err
}

func service(ctx context.Context, v *host.View, a struct {
	Name      string   `arg:"name,required,word" doc:"the service"`
	Ports     []string `arg:"ports,word" doc:"its ports, such as 443/tcp"`
	Protocols []string `arg:"protocols,word" doc:"its protocols"`
}) (state.Plan, error) {
	p, err := newPlan(ctx, v, "service", a.Name)
	p.settle(list{"ports", "port", "ports", a.Ports, true})
	p.settle(list{"protocols", "protocol", "protocols", a.Protocols, true})
	p.reload()
	return p.Previewed("'%s' is already in the desired state", a.Name), err
}
