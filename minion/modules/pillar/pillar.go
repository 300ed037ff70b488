// Package pillar reads a minion's pillar. A pillar that failed to compile is an error, never a default.
package pillar

import (
	"context"
	"errors"
	"fmt"

	"natron/internal/module"
	"natron/internal/value"
	"natron/master/files"
	"natron/minion/host"
	"natron/minion/modules/internal/lookup"
	"natron/sls/render"
)

// Module lists what package pillar offers.
var Module = module.New("pillar",
	module.Func("get", get, "Return a value from the pillar that the minion holds.", "salt '*' pillar.get nginx:port 80").Alias("fetch").Harmless(),
	module.Func("item", item, "Return several values from the pillar that the minion holds.", "salt '*' pillar.item users nginx:port").Harmless(),
	module.Func("items", items, "Compile the pillar anew, and return it.", "salt '*' pillar.items").Alias("data").Harmless(),
	module.Func("ls", list, "Compile the pillar anew, and list its keys.", "salt '*' pillar.ls").Harmless(),
	module.Func("obfuscate", obfuscate, "Compile the pillar anew, and return it with types in place of values.", "salt '*' pillar.obfuscate").Harmless(),
	module.Func("raw", raw, "Return the pillar that the minion holds, or one top-level key of it.", "salt '*' pillar.raw").Harmless(),
	module.Func("keys", keys, "List the keys of a dict in the pillar.", "salt '*' pillar.keys nginx").Harmless(),
	module.Func("filter_by", filterBy, "Pick the entry of a table whose key matches a pillar value.", "salt '*' pillar.filter_by '{web: 80, db: 5432}' role").Harmless(),
	module.Func("file_exists", fileExists, "Tell whether pillar_roots has a file; for pillar templates.", "salt-call --local pillar.file_exists hosts/web1.sls").Harmless(),
)

type environments struct {
	PillarEnv string `arg:"pillarenv" doc:"compile anew from this pillar environment"`
	SaltEnv   string `arg:"saltenv" doc:"the same, under pillarenv_from_saltenv"`
}

func (e environments) compile(ctx context.Context, h *host.Host, override *value.Dict) (*value.Dict, error) {
	if e.PillarEnv == "" && value.Truth(h.Config.Options.Get("pillarenv_from_saltenv")) {
		e.PillarEnv = e.SaltEnv
	}
	return h.CompilePillar(ctx, host.PillarRequest{PillarEnv: e.PillarEnv, Override: override})
}

func (e environments) pillar(ctx context.Context, h *host.Host) (*value.Dict, error) {
	if e == (environments{}) {
		return h.Pillar(ctx)
	}
	return e.compile(ctx, h, nil)
}

type keyArgs struct {
	Key lookup.Key `arg:"key,required" doc:"a path such as nginx:port"`
}

type delimited struct {
	Delimiter string `arg:"delimiter" default:":" doc:"what separates the steps of a key"`
}

type getArgs struct {
	keyArgs
	Default    module.Optional `arg:"default" doc:"what to return if it is missing; empty text unless given"`
	Merge      bool            `arg:"merge" doc:"merge the value over a default that is a dict or a list"`
	MergeLists *bool           `arg:"merge_nested_lists" doc:"join the lists within; pillar_merge_lists unless given"`
	delimited
	environments
}

func get(ctx context.Context, h *host.Host, a getArgs) (any, error) {
	pillar, err := a.pillar(ctx, h)
	if err != nil {
		return nil, err
	}
	found, ok := a.Key.In(pillar, a.Delimiter)
	switch {
	case !ok && !a.Default.Given && value.Truth(h.Config.Options.Get("pillar_raise_on_missing")):
		return nil, missing(a.Key)
	case !ok && a.Merge:
		return value.Clone(a.Default.Or("")), nil
	case !ok:
		return a.Default.Or(""), nil
	case a.Merge:
		joinLists := value.Truth(h.Config.Options.Get("pillar_merge_lists"))
		if a.MergeLists != nil {
			joinLists = *a.MergeLists
		}
		_, isList := found.(*value.List)
		// A dict or a list merges with its like, and anything else replaces the default.
		return value.MergeInto(value.NewDict("", value.Clone(a.Default.Value)), value.NewDict("", found), joinLists || isList).Get(""), nil
	}
	return found, nil
}

func missing(key lookup.Key) error { return fmt.Errorf("the pillar has no key '%s'", key) }

type keysArgs struct {
	Keys []lookup.Key `arg:"keys,variadic" doc:"paths such as nginx:port"`
}

type itemArgs struct {
	keysArgs
	Default any `arg:"default" doc:"what to return for a missing one; empty text unless given"`
	delimited
	environments
}

func item(ctx context.Context, h *host.Host, a itemArgs) (*value.Dict, error) {
	if a.Default == nil {
		a.Default = ""
	}
	pillar, err := a.pillar(ctx, h)
	return lookup.Each(a.Keys, pillar, a.Delimiter, a.Default), err
}

type itemsArgs struct {
	keysArgs
	Override   *value.Dict `arg:"pillar" doc:"data to merge over the result"`
	Encryption string      `arg:"pillar_enc" doc:"gpg, if that data is encrypted"`
	environments
}

func (a itemsArgs) selected(ctx context.Context, h *host.Host) (*value.Dict, error) {
	if len(a.Keys) > 0 {
		return item(ctx, h, itemArgs{a.keysArgs, nil, delimited{":"}, a.environments})
	}
	if a.Encryption != "" {
		if _, err := render.Decrypt(ctx, h.View, a.Encryption, a.Override); err != nil {
			return nil, err
		}
	}
	return a.compile(ctx, h, a.Override)
}

// items reports a failure under _errors, where people and scripts look for it. A template gets the error.
func items(ctx context.Context, h *host.Host, a itemsArgs) (module.Result, error) {
	pillar, err := a.selected(ctx, h)
	if err != nil && !host.Nested(ctx) {
		return module.Result{Value: value.NewDict("_errors", []string{err.Error()}), Retcode: 1}, nil
	}
	return module.Result{Value: pillar}, err
}

func list(ctx context.Context, h *host.Host, a itemsArgs) ([]any, error) {
	pillar, err := a.selected(ctx, h)
	return keysOf(pillar), err
}

func keysOf(d *value.Dict) []any {
	var keys []any
	for _, e := range d.Entries() {
		keys = append(keys, e.Key)
	}
	return keys
}

func obfuscate(ctx context.Context, h *host.Host, a itemsArgs) (any, error) {
	pillar, err := a.selected(ctx, h)
	return typesOf(value.Clone(pillar)), err
}

// typesOf works in place.
func typesOf(v any) any {
	if d, ok := v.(*value.Dict); ok {
		for i, e := range d.Entries() {
			d.Entries()[i].Value = typesOf(e.Value)
		}
		return d
	}
	items, ok := value.Items(v)
	if !ok {
		return "<" + value.TypeName(v) + ">"
	}
	for i, item := range items {
		items[i] = typesOf(item)
	}
	return v
}

type rawArgs struct {
	Key string `arg:"key" doc:"a top-level key"`
}

func raw(ctx context.Context, h *host.Host, a rawArgs) (any, error) {
	pillar, err := h.Pillar(ctx)
	if a.Key == "" {
		return pillar.Copy(), err
	}
	if found, ok := pillar.Lookup(a.Key); ok {
		return found, nil
	}
	return value.NewDict(), err
}

type dictArgs struct {
	keyArgs
	delimited
}

func keys(ctx context.Context, h *host.Host, a dictArgs) ([]any, error) {
	pillar, err := h.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	found, ok := a.Key.In(pillar, a.Delimiter)
	if !ok {
		return nil, missing(a.Key)
	}
	d, ok := found.(*value.Dict)
	if !ok {
		return nil, fmt.Errorf("the pillar's '%s' is not a dict", a.Key)
	}
	return keysOf(d), nil
}

type filterArgs struct {
	Table *value.Dict `arg:"lookup_dict,required" doc:"entries by the pillar's value; a key may be a glob"`
	Key   lookup.Key  `arg:"pillar,required" doc:"the pillar value to look at"`
	lookup.Filter
}

func filterBy(ctx context.Context, h *host.Host, a filterArgs) (any, error) {
	pillar, err := h.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	return a.Pick(a.Table, pillar, a.Key)
}

type fileArgs struct {
	Path string `arg:"path,required" doc:"from the root of the pillar tree"`
	Env  string `arg:"saltenv" doc:"the only environment to look in"`
}

func fileExists(_ context.Context, h *host.Host, a fileArgs) (bool, error) {
	roots, err := files.NewRoots(h.Config, "pillar_roots")
	if err != nil {
		return false, err
	}
	envs := []string{a.Env}
	if a.Env == "" {
		envs = h.Config.Options.Dict("pillar_roots").Keys()
	}
	for _, env := range envs {
		if _, _, err := roots.Find(env, a.Path); !errors.Is(err, host.ErrNotFound) {
			return err == nil, err
		}
	}
	return false, nil
}
