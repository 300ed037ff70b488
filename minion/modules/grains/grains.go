// Package grains reads a minion's grains, and keeps changes to them in the grains file.
//
// Each change reads, edits and replaces that file under a lock, so changes made at once are all kept.
package grains

import (
	"context"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lookup"
	"natron/sls/state"
)

// Module lists what package grains offers.
var Module = module.New("grains",
	module.Func("get", get, "Return a grain, or a part of one.", "salt '*' grains.get ip_interfaces:eth0").Alias("fetch").Ignoring("ordered").Harmless(),
	module.Func("item", item, "Return the named grains.", "salt '*' grains.item os osrelease").Harmless(),
	module.Func("items", items, "Return all grains.", "salt '*' grains.items").Harmless(),
	module.Func("ls", list, "List the names of all grains.", "salt '*' grains.ls").Harmless(),
	module.Func("has_value", hasValue, "Tell whether a grain exists.", "salt '*' grains.has_value site:rack").Harmless(),
	module.Func("equals", equals, "Tell whether a grain prints the same as a value.", "salt '*' grains.equals os Debian").Harmless(),
	module.Func("filter_by", filterBy, "Pick the entry of a table whose key matches a grain.", "salt '*' grains.filter_by '{Debian: apache2, RedHat: httpd}'").Harmless(),
	module.Func("setval", setval, "Store a grain in the grains file.", "salt '*' grains.setval role web").Daemon(),
	module.Func("setvals", setvals, "Store several grains in the grains file.", "salt '*' grains.setvals '{role: web, tier: 1}'").Daemon(),
	module.Func("set", set, "Store a grain or a part of one, but replace a list or dict only by force.", "salt '*' grains.set site:rack 12").Daemon(),
	module.Func("append", appendTo, "Add a value to a grain that is a list.", "salt '*' grains.append roles cache").Daemon(),
	module.Func("remove", remove, "Take a value out of a grain that is a list.", "salt '*' grains.remove roles cache").Daemon(),
	module.Func("delval", delval, "Set a stored grain to None.", "salt '*' grains.delval role").Daemon(),
	module.Func("delkey", delkey, "Remove a grain from the grains file.", "salt '*' grains.delkey role").Daemon(),
	state.Func("exists", exists, "Fail unless a grain exists.").Lenient(false),
	state.Func("present", present, "Make sure that a grain has a value.").Lenient(false),
	state.Func("absent", absent, "Make sure that a grain is None or, with destructive, gone.").Lenient(false),
	state.Func("list_present", listPresent, "Make sure that a list grain holds some values.").Lenient(false),
	state.Func("list_absent", listAbsent, "Make sure that a list grain lacks some values.").Lenient(false),
	state.Func("append", appended, "Make sure that an existing list grain holds a value.").Lenient(false),
)

// Delimited is the argument that several functions end with.
type Delimited struct {
	Delimiter string `arg:"delimiter" default:":" doc:"what separates the steps of a key"`
}

type keyArgs struct {
	Key lookup.Key `arg:"key,required" doc:"the grain, or a path such as site:rack"`
}

type getArgs struct {
	keyArgs
	Default module.Optional `arg:"default" doc:"what to return if it is missing; empty text unless given"`
	Delimited
}

func get(_ context.Context, h *host.Host, a getArgs) (any, error) {
	grains, err := h.Grains()
	return a.Key.Or(grains, a.Delimiter, a.Default.Or("")), err
}

type itemsArgs struct {
	Sanitize bool `arg:"sanitize" doc:"hide names and most of the serial number"`
}

type itemArgs struct {
	Keys    []lookup.Key    `arg:"keys,variadic" doc:"the grains"`
	Default module.Optional `arg:"default" doc:"what to return for a missing one; empty text unless given"`
	Delimited
	itemsArgs
}

func item(_ context.Context, h *host.Host, a itemArgs) (*value.Dict, error) {
	grains, err := h.Grains()
	return a.shown(lookup.Each(a.Keys, grains, a.Delimiter, a.Default.Or(""))), err
}

func items(_ context.Context, h *host.Host, a itemsArgs) (*value.Dict, error) {
	grains, err := h.Grains()
	return a.shown(grains.Copy()), err
}

func (a itemsArgs) shown(grains *value.Dict) *value.Dict {
	if !a.Sanitize {
		return grains
	}
	serial := grains.Text("serialnumber")
	kept := len(serial) * 3 / 4
	for name, mask := range map[string]string{
		"serialnumber": serial[:kept] + strings.Repeat("X", len(serial)-kept), "domain": "DOMAINNAME",
		"fqdn": "MINION.DOMAINNAME", "id": "MINION.DOMAINNAME", "host": "MINION", "localhost": "MINION", "nodename": "MINION",
	} {
		if grains.Has(name) {
			grains.Put(name, mask)
		}
	}
	return grains
}

func list(_ context.Context, h *host.Host, _ module.NoArgs) ([]string, error) {
	grains, err := h.Grains()
	return slices.Sorted(slices.Values(grains.Keys())), err
}

func hasValue(_ context.Context, h *host.Host, a keyArgs) (bool, error) {
	grains, err := h.Grains()
	_, found := a.Key.In(grains, ":")
	return found, err
}

type equalsArgs struct {
	keyArgs
	Value any `arg:"value,required" doc:"what to compare it with"`
}

func equals(_ context.Context, h *host.Host, a equalsArgs) (bool, error) {
	grains, err := h.Grains()
	return value.Str(a.Key.Or(grains, ":", "")) == value.Str(a.Value), err
}

type filterArgs struct {
	Table *value.Dict `arg:"lookup_dict,required" doc:"entries by the grain's value; a key may be a glob"`
	Grain lookup.Key  `arg:"grain" default:"os_family" doc:"the grain to look at"`
	lookup.Filter
}

func filterBy(_ context.Context, h *host.Host, a filterArgs) (any, error) {
	grains, err := h.Grains()
	if err != nil {
		return nil, err
	}
	return a.Pick(a.Table, grains, a.Grain)
}
