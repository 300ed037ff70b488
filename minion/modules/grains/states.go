package grains

import (
	"context"
	"fmt"
	"slices"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

type named struct {
	Name string `arg:"name,required" doc:"the grain, or a path such as site:rack"`
	Delimited
}

func (n named) path() path { return path{n.Name, n.Delimiter} }

// current reads the machine's grains, not the job's, which a template may have changed.
func (n named) current(v *host.View) (grain any, found bool, err error) {
	grains, err := v.SharedGrains()
	grain, found = n.path().in(grains)
	return value.Clone(grain), found, err
}

func (n named) currentList(v *host.View) ([]any, error) {
	grain, _, err := n.current(v)
	if _, isList := grain.(*value.List); isList || !value.Truth(grain) {
		items, _ := value.Items(grain)
		return items, err
	}
	return nil, fmt.Errorf("grain %s is not a list", n.Name)
}

// editing is the plan of a change whose preview is its outcome. Its comments are "Grain NAME would be (or was) DONE".
func (n named) editing(done string, changes *value.Dict, destructive bool, change edit) state.Plan {
	return state.Plan{Comment: "Grain " + n.Name + " would be " + done, Preview: changes, Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		if _, err := (Storage{destructive, true}).store(ctx, h, change); err != nil {
			return state.Outcome{}, err
		}
		return state.Outcome{Comment: "Grain " + n.Name + " was " + done, Changes: changes}, nil
	}}
}

func exists(_ context.Context, v *host.View, a named) (state.Plan, error) {
	_, found, err := a.current(v)
	if err == nil && !found {
		err = fmt.Errorf("grain %s does not exist", a.Name)
	}
	return state.Unchanged("Grain %s exists", a.Name), err
}

type valued struct {
	named
	Value any `arg:"value,required" doc:"the value"`
}

type presentArgs struct {
	valued
	Forced
}

func present(_ context.Context, v *host.View, a presentArgs) (state.Plan, error) {
	old, found, err := a.current(v)
	if err != nil || found && value.Equal(old, a.Value) {
		return state.Unchanged("Grain %s is already set", a.Name), err
	}
	preview := value.NewDict("new", a.Name)
	if found {
		preview = value.NewDict("changed", value.NewDict(a.Name, a.Value))
	}
	return state.Plan{Comment: "Grain " + a.Name + " would be set", Preview: preview, Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		stored, err := Storage{RefreshPillar: true}.store(ctx, h, a.path().setting(a.Value, a.Force, false))
		if err != nil {
			return state.Outcome{}, err
		}
		return state.Outcome{Comment: "Set grain " + a.Name, Changes: stored}, nil
	}}, nil
}

type absentArgs struct {
	named
	destructiveArgs
	Forced
}

func absent(_ context.Context, v *host.View, a absentArgs) (state.Plan, error) {
	old, found, err := a.current(v)
	if err != nil || !found || old == nil && !a.Destructive {
		return state.Unchanged("Grain %s has no value", a.Name), err
	}
	changes := value.NewDict("grain", a.Name, "value", nil)
	if a.Destructive {
		changes = value.NewDict("deleted", a.Name)
	}
	return a.editing("deleted", changes, a.Destructive, a.path().setting(nil, a.Force, a.Destructive)), nil
}

// without returns the values that items lacks.
func without(values, items []any) []any {
	return slices.DeleteFunc(slices.Clone(values), func(v any) bool { return value.Contains(items, v) })
}

func listPresent(_ context.Context, v *host.View, a valued) (state.Plan, error) {
	have, err := a.currentList(v)
	if err != nil || len(without(itemsOf(a.Value), have)) == 0 {
		return state.Unchanged("Grain %s holds the value", a.Name), err
	}
	var before any = ""
	if have != nil {
		before = have
	}
	return state.Plan{Comment: "Grain " + a.Name + " would be added to", Preview: value.NewDict("new", before), Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		stored, err := Storage{RefreshPillar: true}.store(ctx, h, a.adding())
		if err != nil {
			return state.Outcome{}, err
		}
		return state.Changed("Grain %s was added to", a.Name).With("new", stored), nil
	}}, nil
}

func listAbsent(_ context.Context, v *host.View, a valued) (state.Plan, error) {
	have, err := a.currentList(v)
	unwanted := itemsOf(a.Value)
	held := without(unwanted, without(unwanted, have))
	if err != nil || len(held) == 0 {
		return state.Unchanged("Grain %s does not hold the value", a.Name), err
	}
	drop := a.path().editingList(false, func(items []any) ([]any, error) { return without(items, held), nil })
	return a.editing("shortened", value.NewDict("deleted", held), false, drop), nil
}

type appendedArgs struct {
	valued
	convertArgs
}

func appended(_ context.Context, v *host.View, a appendedArgs) (state.Plan, error) {
	old, found, err := a.current(v)
	have, isList := value.Items(old)
	switch {
	case err != nil:
		return state.Plan{}, err
	case !found:
		return state.Plan{}, fmt.Errorf("grain %s does not exist", a.Name)
	case !isList && !a.Convert:
		return state.Plan{}, fmt.Errorf("grain %s is not a list", a.Name)
	case isList && len(without(itemsOf(a.Value), have)) == 0:
		return state.Unchanged("Grain %s holds the value", a.Name), nil
	}
	return a.editing("added to", value.NewDict("added", a.Value), false, a.adding()), nil
}

func (a valued) adding() edit {
	return a.path().editingList(true, func(items []any) ([]any, error) {
		return append(items, without(itemsOf(a.Value), items)...), nil
	})
}
