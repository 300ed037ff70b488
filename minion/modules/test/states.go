package test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

func states() []*module.Function {
	functions := []*module.Function{
		state.Func("nop", fixed(true, false), "Do nothing: an anchor for requisites."),
		state.Func("succeed_without_changes", fixed(true, false), "Succeed, and change nothing."),
		state.Func("succeed_with_changes", fixed(true, true), "Succeed, and pretend to change something."),
		state.Func("fail_without_changes", fixed(false, false), "Fail, in a preview too."),
		state.Func("fail_with_changes", fixed(false, true), "Fail, and pretend to change something."),
		state.Func("configurable_test_state", configurable, "End as the arguments say.").Lenient(false),
		state.Func("show_notification", notify, "Show a text as the state's comment."),
		state.Func("check_pillar", checkPillar, "Fail unless pillar keys are there and have the right types.").Lenient(false),
	}
	for _, f := range functions {
		functions = append(functions, state.OnWatch(f.Name, onWatch))
	}
	return functions
}

type fixedArgs struct {
	Name    string `arg:"name" doc:"anything"`
	Comment string `arg:"comment" doc:"the result's comment"`
	keywords
}

func pretendedChanges() *value.Dict {
	return value.NewDict("testing", value.NewDict("old", "Unchanged", "new", "Something pretended to change"))
}

// pretend plans to end with this result and these changes.
func pretend(succeeds bool, comment string, changes *value.Dict) state.Plan {
	return state.Plan{Comment: comment, Preview: changes, Apply: func(context.Context, *host.Host) (state.Outcome, error) {
		if !succeeds {
			return state.Outcome{Changes: changes}, errors.New(comment)
		}
		return state.Outcome{Comment: comment, Changes: changes}, nil
	}}
}

func fixed(succeeds, changes bool) func(context.Context, *host.View, fixedArgs) (state.Plan, error) {
	comment := "Failure!"
	if succeeds {
		comment = "Success!"
	}
	return func(_ context.Context, _ *host.View, a fixedArgs) (state.Plan, error) {
		comment := cmp.Or(a.Comment, comment)
		switch {
		case changes:
			return pretend(succeeds, comment, pretendedChanges()), nil
		case succeeds:
			return state.Plan{Comment: comment}, nil
		}
		return state.Plan{}, errors.New(comment)
	}
}

// coin is True, False or Random.
type coin bool

// ParseArg implements [module.Parser].
func (c *coin) ParseArg(v any) error {
	if strings.EqualFold(value.Str(v), "random") {
		*c = rand.N(2) == 0
		return nil
	}
	return module.Convert((*bool)(c), v)
}

type configurableArgs struct {
	Name           string   `arg:"name" doc:"anything"`
	Changes        coin     `arg:"changes" default:"true" doc:"whether to report a change: True, False or Random"`
	Result         coin     `arg:"result" default:"true" doc:"the result: True, False or Random"`
	Comment        string   `arg:"comment" doc:"the result's comment"`
	Warnings       []string `arg:"warnings" doc:"the result's warnings"`
	FailInPreviews bool     `arg:"allow_test_mode_failure" doc:"let a False result stand under test=True"`
}

func configurable(_ context.Context, _ *host.View, a configurableArgs) (state.Plan, error) {
	var changes *value.Dict
	if a.Changes {
		changes = pretendedChanges()
	}
	plan := pretend(bool(a.Result), a.Comment, changes)
	plan.Warnings = a.Warnings
	plan.Rehearse = func(ctx context.Context) (state.Outcome, error) {
		return pretend(bool(a.Result) || !a.FailInPreviews, cmp.Or(a.Comment, "This is a test"), changes).Apply(ctx, nil)
	}
	return plan, nil
}

type notifyArgs struct {
	Name string `arg:"name" doc:"anything"`
	Text any    `arg:"text,required" doc:"the text, or a list of lines"`
	keywords
}

func notify(_ context.Context, _ *host.View, a notifyArgs) (state.Plan, error) {
	if !value.Truth(a.Text) {
		return state.Plan{}, errors.New("'text' must not be empty")
	}
	return state.Plan{Comment: strings.Join(value.Strings(a.Text), "\n")}, nil
}

type watchArgs struct {
	Name    string `arg:"name"`
	Result  coin   `arg:"result" default:"true"`
	Comment string `arg:"comment" default:"Watch statement fired."`
	keywords
}

func onWatch(ctx context.Context, _ *host.View, a watchArgs) (state.Plan, error) {
	changes := value.NewDict("Requisites with changes", state.Current(ctx).Changed)
	if !a.Result {
		return state.Plan{Preview: changes}, errors.New(a.Comment)
	}
	return state.Plan{Comment: a.Comment, Report: changes}, nil
}

type pillarArgs struct {
	Name       string   `arg:"name" doc:"anything"`
	Present    []string `arg:"present" doc:"keys, such as db:host, that must be there"`
	Boolean    []string `arg:"boolean" doc:"keys that must be True or False"`
	Integer    []string `arg:"integer" doc:"keys that must be whole numbers"`
	String     []string `arg:"string" doc:"keys that must be text"`
	Listing    []string `arg:"listing" doc:"keys that must be lists"`
	Dictionary []string `arg:"dictionary" doc:"keys that must be mappings"`
	Verbose    bool     `arg:"verbose" doc:"also list the keys that pass"`
}

func checkPillar(ctx context.Context, v *host.View, a pillarArgs) (state.Plan, error) {
	pillar, err := v.Pillar(ctx)
	if err != nil {
		return state.Plan{}, err
	}
	var passed []string
	var problems []error
	for _, check := range []struct {
		keys []string
		want string
	}{{a.Present, ""}, {a.Boolean, "bool"}, {a.Integer, "int"}, {a.String, "str"}, {a.Listing, "list"}, {a.Dictionary, "dict"}} {
		for _, key := range check.keys {
			found, _ := value.Traverse(pillar, key, ":")
			switch got := value.TypeName(found); {
			case found == nil:
				problems = append(problems, fmt.Errorf("the pillar has no key %q", key))
			case check.want != "" && got != check.want && (got != "bool" || check.want != "int"):
				problems = append(problems, fmt.Errorf("the pillar key %q has the type %s, not %s", key, got, check.want))
			default:
				passed = append(passed, key)
			}
		}
	}
	switch {
	case len(passed)+len(problems) == 0:
		return state.Plan{}, errors.New("no pillar key is named")
	case a.Verbose:
		return state.Unchanged("These keys passed: %s", strings.Join(passed, ", ")), errors.Join(problems...)
	}
	return state.Plan{}, errors.Join(problems...)
}
