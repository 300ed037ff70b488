// Package rules decides which events fire which rules.
//
// An [Engine] is a pure function of the events that it is given and their times: it reads no clock, stores
// nothing and starts nothing. So one piece of code serves the live reactor, recovery after a restart and
// reactor.test. What it keeps for keys is bounded, and expires.
package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"natron/internal/expression"
	"natron/internal/module"
	"natron/internal/value"
)

// Rule is one entry of the reactor option.
type Rule struct {
	Settings
	// ID is the name, with a number after it if an earlier rule has the same default name.
	ID  string
	Tag string
	// Entry is the rule as it was written.
	Entry *value.Dict
}

// Settings are the keys of a rule that is a mapping.
type Settings struct {
	Name          string          `arg:"name,line" doc:"for runners and metrics; the tag pattern by default"`
	Files         []string        `arg:"sls,required" doc:"the reactor files: paths, salt:// URLs, or globs of either"`
	When          Expr            `arg:"when" doc:"only events for which this is true count"`
	Per           Expr            `arg:"per" doc:"the key that windows are kept by; minion by default"`
	FollowedBy    *Follower       `arg:"followed_by" doc:"fire when another event follows in time"`
	NotFollowedBy *Follower       `arg:"not_followed_by" doc:"fire when no such event follows in time"`
	Threshold     expression.Rate `arg:"threshold" doc:"fire on so many events within a time, then count anew"`
	Debounce      time.Duration   `arg:"debounce" doc:"fire once, after so long a quiet"`
	Throttle      Throttle        `arg:"throttle" doc:"drop firings past one in a duration, past a rate, or after the first"`
	Breaker       expression.Rate `arg:"breaker" doc:"past this rate over all keys, drop all firings until a reset"`
	Concurrency   *int            `arg:"concurrency" doc:"how many firings may be in flight; the rest queue"`
	Retry         Retry           `arg:"retry" doc:"try a reaction again where it failed"`
	MaxAge        time.Duration   `arg:"max_age" doc:"an older event is a dead letter; reactor_max_age by default"`
}

// Follower is the event that a rule waits for.
type Follower struct {
	Tag    string        `arg:"tag,required"`
	Per    Expr          `arg:"per"`
	Within time.Duration `arg:"within,required"`
}

// Retry says how often a reaction is tried, and how far apart.
type Retry struct {
	Attempts int           `arg:"attempts" default:"2"`
	Interval time.Duration `arg:"interval" default:"30"`
	Splay    time.Duration `arg:"splay"`
}

// Throttle is a rate. One whose time is 0 never ends.
type Throttle struct{ expression.Rate }

// ParseArg implements [module.Parser].
func (t *Throttle) ParseArg(v any) error {
	t.Count = 1
	if v == "once" || t.Rate.ParseArg(v) == nil {
		return nil
	}
	if _, isBool := v.(bool); isBool || module.Convert(&t.Within, v) != nil || t.Within == 0 {
		return errors.New("must be a duration such as 5m, a rate such as 3/1h, or once")
	}
	return nil
}

// Expr is an expression over an event. It is an argument type, and nil inside if it was not given.
type Expr struct{ *expression.Expr }

// ParseArg implements [module.Parser].
func (e *Expr) ParseArg(v any) (err error) {
	var source string
	if truth, isBool := v.(bool); isBool {
		source = fmt.Sprint(truth)
	} else if err := module.Convert(&source, v); err != nil {
		return err
	}
	e.Expr, err = expression.Compile(source, "tag", "data", "minion", "grains")
	return err
}

// IsKey reports whether a word is one of the keys that control a rule.
func IsKey(word string) bool {
	return word != "name" && word != "sls" && slices.ContainsFunc(module.ParamsOf[Settings](), func(p module.Param) bool { return p.Name == word })
}

func (r *Rule) follower() *Follower { return cmp.Or(r.FollowedBy, r.NotFollowedBy) }

// Place puts an error at an entry of the list, or at the part of it that keys lead to.
type Place func(err error, entry int, keys ...any) error

// Parse reads the entries of the reactor option, and reports every one that is wrong.
func Parse(entries []any, place Place) (*Set, error) {
	var rules []*Rule
	var faults []error
	first, count := map[string]*Rule{}, map[string]int{}
	for i, entry := range entries {
		rule, keys, err := parseEntry(entry)
		if err == nil && first[rule.Name] != nil && (rule.Name != rule.Tag || first[rule.Name].Name != first[rule.Name].Tag) {
			keys, err = []any{rule.Tag, "name"}, fmt.Errorf("two rules are named '%s'", rule.Name)
		}
		if err != nil {
			faults = append(faults, place(err, i, keys...))
			continue
		}
		rule.ID, first[rule.Name] = rule.Name, rule
		if count[rule.Name]++; count[rule.Name] > 1 {
			rule.ID = fmt.Sprintf("%s\t%d", rule.Name, count[rule.Name]) // no name ends so by chance
		}
		rules = append(rules, rule)
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return newSet(rules), nil
}

// NameOf is the name of the rule with an ID.
func NameOf(id string) string {
	name, _, _ := strings.Cut(id, "\t")
	return name
}

func parseEntry(entry any) (rule *Rule, keys []any, err error) {
	d, _ := entry.(*value.Dict)
	if d.Len() != 1 {
		return nil, nil, errors.New("a reactor rule is one tag with its files or its settings indented below it")
	}
	tag, body := d.Entries()[0].Key, d.Entries()[0].Value
	rule = &Rule{Tag: value.Str(tag), Entry: d}
	settings, isMapping := body.(*value.Dict)
	if !isMapping {
		settings = value.NewDict("sls", value.OneOrMany(body))
	}
	key, err := rule.bind(settings)
	if err != nil {
		return nil, []any{tag, key}, fmt.Errorf("in the reactor rule for '%s': %w", rule.Tag, err)
	}
	rule.Name = cmp.Or(rule.Name, rule.Tag)
	return rule, nil, nil
}

// bind returns the key that is wrong with its error.
func (r *Rule) bind(settings *value.Dict) (string, error) {
	for key, v := range settings.All() {
		if key != "name" && key != "sls" && !IsKey(key) {
			return key, fmt.Errorf("unknown key '%s'", key)
		}
		if v == nil && key != "per" {
			return key, fmt.Errorf("'%s' has no value", key)
		}
	}
	if settings.Has("per") && settings.Get("per") == nil {
		settings = settings.Copy().Set("per", "nil")
	}
	if err := module.Bind(&r.Settings, settings); err != nil {
		if bad, ok := errors.AsType[*module.FieldError](err); ok {
			return bad.Name, err
		}
		return "", err
	}
	for _, check := range []struct {
		key, fault string
		wrong      bool
	}{
		{"not_followed_by", "cannot stand with 'followed_by'", r.FollowedBy != nil},
		{"debounce", "cannot stand with 'threshold'", r.Threshold.Count > 0},
		{"debounce", "must be more than 0", r.Debounce == 0},
		{"max_age", "must be more than 0", r.MaxAge == 0},
		{"threshold", fmt.Sprint("can count at most ", maxGathered, " events"), r.Threshold.Count > maxGathered},
		{"followed_by", "needs a 'within' of more than 0", r.FollowedBy != nil && r.FollowedBy.Within == 0},
		{"not_followed_by", "needs a 'within' of more than 0", r.NotFollowedBy != nil && r.NotFollowedBy.Within == 0},
		{"concurrency", "must be 1 or more", r.Concurrency != nil && *r.Concurrency < 1},
		{"retry", "needs 1 or more 'attempts'", r.Retry.Attempts < 1},
	} {
		if check.wrong && settings.Has(check.key) {
			return check.key, fmt.Errorf("'%s' %s", check.key, check.fault)
		}
	}
	return "", nil
}
