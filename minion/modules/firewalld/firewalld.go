// Package firewalld manages firewalld's zones and services, through firewall-cmd. States change the permanent
// configuration, and then reload it once.
package firewalld

import (
	"context"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// Module lists what package firewalld offers.
var Module = module.New("firewalld",
	plain("version", "--version", "Return firewalld's version.").Harmless(),
	plain("default_zone", "--get-default-zone", "Name the default zone.").Harmless(),
	plain("reload_rules", "--reload", "Put the permanent configuration in force."),
	plain("make_permanent", "--runtime-to-permanent", "Make the configuration in force the permanent one."),
	listing("get_zones", "--get-zones", "List the zones."),
	listing("get_services", "--get-services", "List the services that are defined."),
	listing("get_icmp_types", "--get-icmptypes", "List the types of ICMP message."),
	listing("list_services", "--list-services", "List the services that a zone allows."),
	listing("list_ports", "--list-ports", "List the ports that a zone allows."),
	listing("list_icmp_block", "--list-icmp-blocks", "List the types of ICMP message that a zone blocks."),
	listing("get_interfaces", "--list-interfaces", "List a zone's interfaces."),
	listing("get_sources", "--list-sources", "List a zone's sources."),
	listing("get_rich_rules", "--list-rich-rules", "List a zone's rich rules."),
	definition("new_zone", "--new-zone", "Create a zone."),
	definition("delete_zone", "--delete-zone", "Remove a zone."),
	definition("new_service", "--new-service", "Define a service."),
	definition("delete_service", "--delete-service", "Remove a service's definition."),
	module.Func("set_default_zone", setDefaultZone, "Make a zone the default one.", "salt '*' firewalld.set_default_zone public"),
	serviceChange("add_service", "--add-service", "Allow a service in a zone."),
	serviceChange("remove_service", "--remove-service", "No longer allow a service in a zone."),
	zoneChange("add_port", "--add-port", "Allow a port in a zone.", "443/tcp"),
	zoneChange("remove_port", "--remove-port", "No longer allow a port in a zone.", "443/tcp"),
	zoneChange("add_interface", "--add-interface", "Bind an interface to a zone.", "eth0"),
	zoneChange("remove_interface", "--remove-interface", "Take an interface from a zone.", "eth0"),
	zoneChange("add_source", "--add-source", "Bind a source to a zone.", "10.0.0.0/24"),
	zoneChange("remove_source", "--remove-source", "Take a source from a zone.", "10.0.0.0/24"),
	zoneChange("add_rich_rule", "--add-rich-rule", "Add a rich rule to a zone.", "'rule service name=ftp reject'"),
	zoneChange("remove_rich_rule", "--remove-rich-rule", "Take a rich rule from a zone.", "'rule service name=ftp reject'"),
	zoneChange("block_icmp", "--add-icmp-block", "Block a type of ICMP message in a zone.", "echo-request"),
	zoneChange("allow_icmp", "--remove-icmp-block", "No longer block a type of ICMP message in a zone.", "echo-request"),
	steps.State("present", present, "Make sure that a zone exists and allows these things."),
	steps.State("service", service, "Make sure that a service is defined with just these ports and protocols."),
)

const (
	program   = "firewall-cmd"
	permanent = "--permanent"
)

// Exit statuses, from firewall-cmd(1) and its list of errors.
const (
	invalidService = 101
	invalidZone    = 112
	notRunning     = 252
	noBus          = 36
)

// query returns false if what it asks about does not exist.
func query(ctx context.Context, v *host.View, options ...string) (text string, exists bool, err error) {
	out, err := v.Probe(ctx, append([]string{program}, options...)...)
	switch {
	case err != nil || out.Code == invalidService || out.Code == invalidZone:
		return "", false, err
	case out.Code == notRunning || out.Code == noBus:
		return "", false, steps.Lacking{Err: out.Err()}
	}
	return strings.TrimSpace(out.Stdout), true, out.Err()
}

func run(ctx context.Context, h *host.Host, options ...string) (string, error) {
	return steps.Text(h.Run(ctx, append([]string{program}, options...)...))
}

func plain(name, option, doc string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, _ module.NoArgs) (string, error) {
		return run(ctx, h, option)
	}, doc, "salt '*' firewalld."+name)
}

type zoneArg struct {
	Zone string `arg:"zone,word" doc:"the zone; by default the default one"`
}

type lasting struct {
	Permanent bool `arg:"permanent" default:"true" doc:"the permanent configuration, not the one in force"`
}

func scope(z zoneArg, l lasting, option string) []string {
	options := []string{option}
	if z.Zone != "" {
		options = append(options, "--zone="+z.Zone)
	}
	if l.Permanent {
		options = append(options, permanent)
	}
	return options
}

func listing(name, option, doc string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a struct {
		zoneArg
		lasting
	}) ([]string, error) {
		text, err := run(ctx, h, scope(a.zoneArg, a.lasting, option)...)
		if option == "--list-rich-rules" {
			return lines.Split(text), err
		}
		return strings.Fields(text), err
	}, doc, "salt '*' firewalld."+name).Harmless()
}

func definition(name, option, doc string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a struct {
		Name   string `arg:"name,required,word" alias:"zone" doc:"its name"`
		Reload bool   `arg:"restart" default:"true" doc:"put the change in force"`
	}) (string, error) {
		text, err := run(ctx, h, permanent, option+"="+a.Name)
		if err != nil || !a.Reload {
			return text, err
		}
		return run(ctx, h, "--reload")
	}, doc, "salt '*' firewalld."+name+" web")
}

func setDefaultZone(ctx context.Context, h *host.Host, a struct {
	Zone string `arg:"zone,required,word" doc:"the zone"`
}) (string, error) {
	return run(ctx, h, "--set-default-zone="+a.Zone)
}

func serviceChange(name, option, doc string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a struct {
		Service string `arg:"service,required,word" doc:"the service"`
		zoneArg
		lasting
	}) (string, error) {
		return run(ctx, h, scope(a.zoneArg, a.lasting, option+"="+a.Service)...)
	}, doc, "salt '*' firewalld."+name+" https public")
}

func zoneChange(name, option, doc, example string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a struct {
		zoneArg
		Item string `arg:"item,required,line" alias:"port,interface,source,rule,icmp" doc:"what to add or remove"`
		lasting
	}) (string, error) {
		return run(ctx, h, scope(a.zoneArg, a.lasting, option+"="+a.Item)...)
	}, doc, fmt.Sprintf("salt '*' firewalld.%s public %s", name, example)).Refusing("force_masquerade")
}
