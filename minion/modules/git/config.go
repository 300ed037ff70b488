package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// scope holds the arguments that say which config is meant.
type scope struct {
	Repo   string `arg:"cwd" alias:"repo" doc:"the repository, unless global is set"`
	User   string `arg:"user" doc:"the user to run git as, whose global config it is"`
	Global bool   `arg:"global" doc:"use the user's global config"`
	All    bool   `arg:"all" doc:"take all values of a key that has several"`
}

func (s scope) config(ctx context.Context, v *host.View, args ...string) (string, bool, error) {
	if s.Global {
		s.Repo = ""
	} else if s.Repo == "" {
		return "", false, errors.New("give a repository, or set 'global' to True")
	}
	return login{User: s.User}.in(v, s.Repo).ask(ctx, append([]string{"config", either(s.Global, "--global", "--local"), "--null"}, args...)...)
}

// write is for the changes, whose status 1 is a failure too.
func (s scope) write(ctx context.Context, v *host.View, action, key string, rest ...string) error {
	_, done, err := s.config(ctx, v, append([]string{action, "--", key}, rest...)...)
	if err == nil && !done {
		err = fmt.Errorf("git does not take '%s' for a key", key)
	}
	return err
}

func records(text string) []string {
	return strings.Split(text, "\x00")[:strings.Count(text, "\x00")]
}

func (s scope) values(ctx context.Context, v *host.View, key string) ([]string, error) {
	text, _, err := s.config(ctx, v, "--get-all", "--", key)
	return records(text), err
}

func (s scope) matches(ctx context.Context, v *host.View, key, valueRegex string) (*value.Dict, error) {
	text, _, err := s.config(ctx, v, append([]string{"--get-regexp", "--", key}, when(valueRegex != "", valueRegex)...)...)
	found := value.NewDict()
	for _, record := range records(text) {
		name, text, _ := strings.Cut(record, "\n")
		found.Set(name, append(value.Strings(found.Get(name)), text))
	}
	return found, err
}

type keyArgs struct {
	Key string `arg:"key,required" doc:"the key"`
	scope
}

func configGet(ctx context.Context, h *host.Host, a keyArgs) (any, error) {
	values, err := a.values(ctx, h.View, a.Key)
	switch {
	case len(values) == 0:
		return nil, err
	case a.All:
		return values, err
	}
	return values[len(values)-1], err
}

type matchArgs struct {
	Key        string `arg:"key,required" alias:"name" doc:"the key; for config_get_regexp and the state, a regular expression"`
	ValueRegex string `arg:"value_regex" doc:"take only the values that this regular expression matches"`
	scope
}

func configGetRegexp(ctx context.Context, h *host.Host, a matchArgs) (*value.Dict, error) {
	return a.matches(ctx, h.View, a.Key, a.ValueRegex)
}

func configUnset(ctx context.Context, h *host.Host, a matchArgs) (bool, error) {
	return true, a.write(ctx, h.View, either(a.All, "--unset-all", "--unset"), a.Key, when(a.ValueRegex != "", a.ValueRegex)...)
}

type setArgs struct {
	Key      string   `arg:"key,required" alias:"name" doc:"the key"`
	Value    *string  `arg:"value" doc:"its value"`
	Multivar []string `arg:"multivar,commas" doc:"or its several values"`
	scope
	Add bool `arg:"add" doc:"keep the values that it has"`
}

func (a setArgs) wanted() ([]string, error) {
	if (a.Value == nil) == (len(a.Multivar) == 0) {
		return nil, errors.New("give either 'value' or 'multivar'")
	}
	if a.Value != nil {
		return []string{*a.Value}, nil
	}
	return a.Multivar, nil
}

func configSet(ctx context.Context, h *host.Host, a setArgs) ([]string, error) {
	wanted, err := a.wanted()
	for i := 0; i < len(wanted) && err == nil; i++ {
		err = a.write(ctx, h.View, either(a.Add || i > 0, "--add", "--replace-all"), a.Key, wanted[i])
	}
	if err != nil {
		return nil, err
	}
	return a.values(ctx, h.View, a.Key)
}

func planConfigSet(ctx context.Context, v *host.View, a setArgs) (state.Plan, error) {
	wanted, wantedErr := a.wanted()
	old, err := a.values(ctx, v, a.Key)
	if err = cmp.Or(wantedErr, err); err != nil || slices.Equal(old, wanted) {
		return state.Unchanged("'%s' is already set", a.Key), err
	}
	change := value.NewDict("old", old, "new", wanted)
	if len(old) == 0 {
		change.Set("old", nil)
	}
	return state.Plan{Comment: "'" + a.Key + "' would be set", Preview: change, Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		a.Add = false
		if _, err := configSet(ctx, h, a); err != nil {
			return state.Outcome{}, err
		}
		return state.Changed("'%s' was set", a.Key).With(a.Key, change), nil
	}}, nil
}

func planConfigUnset(ctx context.Context, v *host.View, a matchArgs) (state.Plan, error) {
	found, err := a.matches(ctx, v, "^"+strings.Trim(a.Key, "^$")+"$", a.ValueRegex)
	if err != nil || found.Len() == 0 {
		return state.Unchanged("No matching keys are set"), err
	}
	for key, values := range found.All() {
		if len(value.Strings(values)) > 1 && !a.All {
			return state.Plan{}, fmt.Errorf("'%s' has several values; set 'all' to True to remove them", key)
		}
	}
	return state.Plan{Comment: "Matching keys would be unset", Preview: found, Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		outcome := state.Changed("Matching keys were unset")
		for key, values := range found.All() {
			if _, err := configUnset(ctx, h, matchArgs{key, a.ValueRegex, a.scope}); err != nil {
				return state.Outcome{Changes: outcome.Changes}, err
			}
			outcome = outcome.With(key, values)
		}
		return outcome, nil
	}}, nil
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
