// Package entries holds what beacons.* and schedule.* share: both edit a [host.Entries] of the running minion.
package entries

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// Table names an option, and the file that its entries are saved in.
type Table struct{ Option, File string }

// Mode says how far an edit goes.
type Mode struct {
	Test bool // only say whether it would work
	Save bool
}

// EditFunc changes the minion's own entries, and returns what to answer.
type EditFunc func(own, pillar *value.Dict) (*value.Dict, error)

// Done is the answer of an edit that worked.
func Done(format string, args ...any) *value.Dict {
	return value.NewDict("result", true, "comment", fmt.Sprintf(format, args...))
}

// Refusal is the answer of one that did not: as in Salt, a false result and not an error.
func Refusal(err error) *value.Dict { return value.NewDict("result", false, "comment", err.Error()) }

// Switched is the word for on or off.
func Switched(on bool) string {
	if on {
		return "enabled"
	}
	return "disabled"
}

// Edit makes an edit, and answers with its [Refusal] if it fails.
func (t Table) Edit(ctx context.Context, h *host.Host, mode Mode, edit EditFunc) (answer *value.Dict, err error) {
	e, err := h.CurrentEntries(ctx, t.Option)
	if err != nil {
		return nil, err
	}
	change := func(own, pillar *value.Dict) (err error) {
		answer, err = edit(own, pillar)
		return err
	}
	switch {
	case mode.Test:
		if err = change(e.List(false, true), e.List(true, false)); err == nil {
			answer.Set("comment", "This is a test, and nothing was done. The answer would be: "+answer.Text("comment"))
		}
	case mode.Save:
		err = e.Edit(t.File, change)
	case e.Live():
		err = e.Edit("", change)
	default:
		err = errors.New("the minion is not running, so only a change that is saved would have an effect")
	}
	if err != nil {
		return Refusal(err), nil
	}
	return answer, nil
}

// Own returns an entry that may be edited, or says why there is none.
func Own(own, pillar *value.Dict, name string) (any, error) {
	entry, found := own.Lookup(name)
	switch {
	case found:
		return entry, nil
	case pillar.Has(name):
		return nil, fmt.Errorf("%s is configured in the pillar, and can be changed only there", name)
	}
	return nil, fmt.Errorf("%s is not configured", name)
}

// Show returns a listing as it is, or as YAML under the option's name.
func (t Table) Show(listing any, asYAML bool) (any, error) {
	if !asYAML {
		return listing, nil
	}
	return value.DumpYAML(value.NewDict(t.Option, listing), value.YAMLOptions{NoAliases: true})
}

// Saved returns the entries in the table's file.
func (t Table) Saved(v *host.View) (*value.Dict, error) {
	path := v.Entries(t.Option).Path(t.File)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	data, err := value.ParseYAML(path, string(text), false)
	d, _ := data.(*value.Dict)
	return d.Dict(t.Option), err
}

// Ask calls one of the option's functions by name, which reaches the daemon from salt-call too. A refusal is an error.
func (t Table) Ask(ctx context.Context, v *host.View, function string, args *value.Dict) (*value.Dict, error) {
	result, err := v.Call(ctx, t.Option+"."+function, module.Args{Named: args})
	answer, _ := result.Value.(*value.Dict)
	if answer.Get("result") == false {
		err = errors.New(answer.Text("comment"))
	}
	return answer, err
}

// Plan is a state that calls a function. It first calls it as a test, so that a preview fails where a run would.
func (t Table) Plan(ctx context.Context, v *host.View, function string, args *value.Dict, doing string, changes *value.Dict) (state.Plan, error) {
	_, err := t.Ask(ctx, v, function, args.Copy().Set("test", true))
	return state.Plan{
		Comment: fmt.Sprintf("%s would be %s", args.Text("name"), doing), Preview: changes,
		Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
			answer, err := t.Ask(ctx, h.View, function, args)
			if err != nil {
				return state.Outcome{}, err
			}
			return state.Outcome{Comment: answer.Text("comment"), Changes: changes}, nil
		},
	}, err
}
