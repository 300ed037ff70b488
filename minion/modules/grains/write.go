package grains

import (
	"context"
	"errors"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

type setvalsArgs struct {
	Grains *value.Dict `arg:"grains,required" doc:"the grains, by name"`
	Storage
}

func setvals(ctx context.Context, h *host.Host, a setvalsArgs) (*value.Dict, error) {
	return a.store(ctx, h, func(*value.Dict) (*value.Dict, error) { return a.Grains, nil })
}

type nameArgs struct {
	Key string `arg:"key,required" doc:"the grain"`
}

type valueArgs struct {
	nameArgs
	Value any `arg:"val,required" doc:"the value"`
}

type setvalArgs struct {
	valueArgs
	Storage
}

func setval(ctx context.Context, h *host.Host, a setvalArgs) (*value.Dict, error) {
	return setvals(ctx, h, setvalsArgs{value.NewDict(a.Key, a.Value), a.Storage})
}

// Forced is the argument that allows replacing a list or dict.
type Forced struct {
	Force bool `arg:"force" doc:"go ahead even if the old or the new value is a list or a dict"`
}

type destructiveArgs struct {
	Destructive bool `arg:"destructive" doc:"remove the key instead of leaving it with None"`
}

type setArgs struct {
	nameArgs
	Value module.Optional `arg:"val" doc:"the value; empty text unless given"`
	Forced
	destructiveArgs
	Delimited
}

type setResult struct {
	Comment string      `value:"comment"`
	Changes *value.Dict `value:"changes"`
	Result  bool        `value:"result"`
}

func set(ctx context.Context, h *host.Host, a setArgs) (setResult, error) {
	stored, err := Storage{a.Destructive, true}.store(ctx, h, path{a.Key, a.Delimiter}.setting(a.Value.Or(""), a.Force, a.Destructive))
	if reason, ok := errors.AsType[refusal](err); ok {
		return setResult{Comment: string(reason)}, nil
	}
	if stored == nil {
		return setResult{Comment: "Grain is already set", Result: true}, err
	}
	return setResult{Changes: stored, Result: true}, err
}

type delvalArgs struct {
	nameArgs
	destructiveArgs
	Forced
}

func delval(ctx context.Context, h *host.Host, a delvalArgs) (setResult, error) {
	return set(ctx, h, setArgs{a.nameArgs, module.Optional{Given: true}, a.Forced, a.destructiveArgs, Delimited{":"}})
}

type delkeyArgs struct {
	nameArgs
	Forced
}

func delkey(ctx context.Context, h *host.Host, a delkeyArgs) (setResult, error) {
	return delval(ctx, h, delvalArgs{a.nameArgs, destructiveArgs{true}, a.Forced})
}

type convertArgs struct {
	Convert bool `arg:"convert" doc:"make a grain that is no list into one"`
}

type appendArgs struct {
	valueArgs
	convertArgs
	Delimited
}

func appendTo(ctx context.Context, h *host.Host, a appendArgs) (any, error) {
	return orText(storeList(ctx, h, path{a.Key, a.Delimiter}, a.Convert, func(items []any) ([]any, error) {
		if value.Contains(items, a.Value) {
			return nil, refuse("The val %s was already in the list %s", value.Str(a.Value), a.Key)
		}
		return append(items, itemsOf(a.Value)...), nil
	}))
}

type removeArgs struct {
	valueArgs
	Delimited
}

func remove(ctx context.Context, h *host.Host, a removeArgs) (any, error) {
	return orText(storeList(ctx, h, path{a.Key, a.Delimiter}, false, func(items []any) ([]any, error) {
		i := slices.IndexFunc(items, func(item any) bool { return value.Equal(item, a.Value) })
		if i < 0 {
			return nil, refuse("The val %s was not in the list %s", value.Str(a.Value), a.Key)
		}
		return slices.Delete(items, i, i+1), nil
	}))
}

func storeList(ctx context.Context, h *host.Host, p path, convert bool, change func([]any) ([]any, error)) (*value.Dict, error) {
	return Storage{RefreshPillar: true}.store(ctx, h, p.editingList(convert, change))
}

// itemsOf is [value.OneOrMany], except that None is a value too.
func itemsOf(v any) []any {
	if items, ok := value.Items(v); ok {
		return items
	}
	return []any{v}
}
