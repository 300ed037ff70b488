// Package environ reads and changes the environment that commands start from. A change lasts until the end of the
// job or, with update_minion, of the minion.
package environ

import (
	"context"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// Module lists what package environ offers.
var Module = module.New("environ",
	module.Func("get", get, "Return a variable.", "salt '*' environ.get PATH").Harmless(),
	module.Func("item", item, "Return some variables.", "salt '*' environ.item '[HOME, PATH]'").Harmless(),
	module.Func("items", items, "Return all variables.", "salt '*' environ.items").Harmless(),
	module.Func("has_value", hasValue, "Tell whether a variable is set, or has a value.", "salt '*' environ.has_value LANG C").Harmless(),
	module.Func("setval", setval, "Set a variable for the rest of the job.", "salt '*' environ.setval MODE live").Ignoring("permanent"),
	module.Func("setenv", setenv, "Set several variables.", "salt '*' environ.setenv '{MODE: live}' update_minion=True").Ignoring("permanent"),
	state.Func("setenv", ensure, "Make sure that later states run their commands with some variables.").Ignoring("permanent").Lenient(false),
)

func variables(v *host.View) *value.Dict {
	all := value.NewDict()
	for _, pair := range v.Environ() {
		name, text, _ := strings.Cut(pair, "=")
		all.Put(name, text)
	}
	return all
}

type keyArgs struct {
	Key string `arg:"key,required" doc:"the variable"`
}

type fallback struct {
	Default module.Optional `arg:"default" doc:"what to return if it is not set; empty text unless given"`
}

func (f fallback) read(v *host.View, name string) any {
	if text, ok := variables(v).Lookup(name); ok {
		return text
	}
	return f.Default.Or("")
}

type getArgs struct {
	keyArgs
	fallback
}

func get(_ context.Context, h *host.Host, a getArgs) (any, error) { return a.read(h.View, a.Key), nil }

type itemArgs struct {
	Keys []string `arg:"keys,required" doc:"the variables"`
	fallback
}

func item(_ context.Context, h *host.Host, a itemArgs) (*value.Dict, error) {
	found := value.NewDict()
	for _, name := range a.Keys {
		found.Put(name, a.read(h.View, name))
	}
	return found, nil
}

func items(_ context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	return variables(h.View), nil
}

type hasValueArgs struct {
	keyArgs
	Value *string `arg:"value" doc:"what it must be"`
}

func hasValue(_ context.Context, h *host.Host, a hasValueArgs) (bool, error) {
	text, ok := variables(h.View).Lookup(a.Key)
	return ok && (a.Value == nil || text == *a.Value), nil
}

type unsetting struct {
	FalseUnsets bool `arg:"false_unsets" doc:"False unsets a variable instead of emptying it"`
}

type scope struct {
	unsetting
	ClearAll bool `arg:"clear_all" doc:"treat every other variable as False"`
	Lasting  bool `arg:"update_minion" doc:"keep the change for later jobs"`
}

// resolve returns the text that each variable is to have, or None if it is to be unset.
func (s scope) resolve(v *host.View, given *value.Dict) (*value.Dict, error) {
	wanted := value.NewDict()
	if s.ClearAll {
		for name := range variables(v).All() {
			wanted.Put(name, false)
		}
	}
	for name, setting := range wanted.Update(given).Copy().All() {
		text, isText := setting.(string)
		switch {
		case name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(text, "\x00"):
			return nil, fmt.Errorf("'%s' cannot be a variable, or its value holds a NUL", name)
		case setting == false && s.FalseUnsets:
			wanted.Put(name, nil)
		case setting == false:
			wanted.Put(name, "")
		case !isText:
			return nil, fmt.Errorf("the variable %s %w", name, module.WrongType("quoted text or False", setting))
		}
	}
	return wanted, nil
}

func (s scope) apply(h *host.Host, wanted *value.Dict) {
	for name, setting := range wanted.All() {
		if text, ok := setting.(string); ok {
			h.Setenv(name, &text, s.Lasting)
		} else {
			h.Setenv(name, nil, s.Lasting)
		}
	}
}

type setenvArgs struct {
	Variables *value.Dict `arg:"environ,required" doc:"text or False, by name"`
	scope
}

func setenv(_ context.Context, h *host.Host, a setenvArgs) (*value.Dict, error) {
	wanted, err := a.resolve(h.View, a.Variables)
	a.apply(h, wanted)
	return wanted, err
}

type setvalArgs struct {
	keyArgs
	Value any `arg:"val,required" doc:"text or False"`
	unsetting
}

func setval(ctx context.Context, h *host.Host, a setvalArgs) (any, error) {
	wanted, err := setenv(ctx, h, setenvArgs{value.NewDict(a.Key, a.Value), scope{unsetting: a.unsetting}})
	return wanted.Get(a.Key), err
}

type ensureArgs struct {
	Name  string `arg:"name,required" doc:"the variable, unless value is a dict"`
	Value any    `arg:"value,required" doc:"text, False, or a dict of those by name"`
	scope
}

func ensure(_ context.Context, v *host.View, a ensureArgs) (state.Plan, error) {
	given, ok := a.Value.(*value.Dict)
	if !ok {
		given = value.NewDict(a.Name, a.Value)
	}
	wanted, err := a.resolve(v, given)
	if err != nil {
		return state.Plan{}, err
	}
	have, differing := variables(v), value.NewDict()
	for name, text := range wanted.All() {
		if have.Get(name) != text {
			differing.Put(name, text)
		}
	}
	if differing.Len() == 0 {
		return state.Unchanged("The variables are already set"), nil
	}
	return state.Plan{Comment: "The variables would be set", Preview: differing, Apply: func(_ context.Context, h *host.Host) (state.Outcome, error) {
		a.apply(h, wanted)
		return state.Outcome{Comment: "The variables were set", Changes: wanted}, nil
	}}, nil
}
