// Package access reads Salt's access rules, and decides what those who are not operators may run.
//
// A job is judged on the ids that its target resolved to, which are the ids that it is then sent to. An empty
// grant allows nothing. As in Salt, a pattern is a regular expression that is anchored at its start only.
package access

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/target"
	"natron/internal/value"
	"natron/master/jobs"
)

// Grant is what one user or minion may do.
type Grant []permit

// permit allows the functions that match, with the arguments that match, on the minions that match.
type permit struct {
	kind    module.Kind
	minions *target.Matcher // nil for any
	fun     *pattern.RE
	args    []*pattern.RE // nil for an argument that may be anything
	kwargs  map[string]*pattern.RE
}

// ParseGrant reads a list of function patterns, of targets with such lists, and of Salt's @ forms.
func ParseGrant(entries any, targets target.Options) (grant Grant, err error) {
	for _, entry := range value.OneOrMany(entries) {
		scopes, isDict := entry.(*value.Dict)
		switch text := value.Str(entry); {
		case isDict:
		case strings.HasPrefix(text, "@"):
			scopes = value.NewDict(text, ".*")
		default:
			scopes = value.NewDict("", entry)
		}
		for scope, functions := range scopes.All() {
			permits, err := parseScope(scope, functions, targets)
			if err != nil {
				return nil, err
			}
			grant = append(grant, permits...)
		}
	}
	return grant, nil
}

func parseScope(scope string, functions any, targets target.Options) (grant Grant, err error) {
	base, prefix := permit{}, ""
	kinds := []module.Kind{module.Execution}
	switch name, special := strings.CutPrefix(scope, "@"); {
	case name == "":
	case !special:
		// A rule means what it says in Salt, and never the wider thing that a tutorial's form would.
		targets.Literal = true
		if base.minions, err = target.Compile(scope, "compound", targets); err != nil {
			return nil, err
		}
	case name == "runner" || name == "runners":
		kinds = []module.Kind{module.Runner}
	case name == "wheel" || name == "wheels":
		kinds = []module.Kind{module.Wheel}
	default:
		kinds, prefix = []module.Kind{module.Runner, module.Wheel}, pattern.Escape(name+".")
	}
	for _, function := range value.OneOrMany(functions) {
		conditions, isDict := function.(*value.Dict)
		if !isDict {
			conditions = value.NewDict(value.Str(function), nil)
		}
		for fun, condition := range conditions.All() {
			p := base
			if err := p.parse(prefix+"(?:"+fun+")", condition); err != nil {
				return nil, fmt.Errorf("the rule for '%s': %w", fun, err)
			}
			for _, p.kind = range kinds {
				grant = append(grant, p)
			}
		}
	}
	return grant, nil
}

func (p *permit) parse(fun string, condition any) (err error) {
	var wanted struct {
		Args   []any       `arg:"args"`
		Kwargs *value.Dict `arg:"kwargs"`
	}
	if err := module.Convert(&wanted, condition); err != nil {
		return err
	}
	compile := func(expr any) (re *pattern.RE) {
		if expr != nil && err == nil {
			re, err = pattern.Regexp(value.Str(expr), 0)
		}
		return re
	}
	p.fun, p.kwargs = compile(fun), map[string]*pattern.RE{}
	for _, expr := range wanted.Args {
		p.args = append(p.args, compile(expr))
	}
	for name, expr := range wanted.Kwargs.All() {
		p.kwargs[name] = compile(expr)
	}
	return err
}

// matches takes a pattern that fails to run for one that does not match.
func matches(re *pattern.RE, v any) bool {
	if re == nil {
		return true
	}
	match, err := re.Match(value.Str(v))
	return err == nil && match != nil
}

func (p *permit) covers(kind module.Kind, fun string, args module.Args) bool {
	if p.kind != kind || !matches(p.fun, fun) || len(args.Positional) < len(p.args) {
		return false
	}
	for i, re := range p.args {
		if !matches(re, args.Positional[i]) {
			return false
		}
	}
	for name, re := range p.kwargs {
		if given, ok := args.Named.Lookup(name); !ok || !matches(re, given) {
			return false
		}
	}
	return true
}

// AllowCall fails with [bus.ErrRefused] unless the grant covers a runner or wheel call.
func (g Grant) AllowCall(kind module.Kind, fun string, args module.Args) error {
	if !slices.ContainsFunc(g, func(p permit) bool { return p.covers(kind, fun, args) }) {
		return fmt.Errorf("%w: no grant covers the %s %s with these arguments", bus.ErrRefused, kind, fun)
	}
	return nil
}

// Fleet tests minions against targets.
type Fleet interface {
	Matches(ctx context.Context, matcher *target.Matcher, id string) bool
}

// AllowJobs returns the check for a [jobs.Request]: every function must be covered on every id.
func (g Grant) AllowJobs(fleet Fleet) func(context.Context, jobs.Request, []string) error {
	return func(ctx context.Context, req jobs.Request, ids []string) error {
		calls := req.Calls()
		if len(calls) == 0 {
			return fmt.Errorf("%w: the job has no function", bus.ErrRefused)
		}
		for _, call := range calls {
			permits := slices.DeleteFunc(slices.Clone(g), func(p permit) bool { return !p.covers(module.Execution, call.Fun, call.Args) })
			uncovered := func(id string) bool {
				return !slices.ContainsFunc(permits, func(p permit) bool { return p.minions == nil || fleet.Matches(ctx, p.minions, id) })
			}
			if len(permits) == 0 || slices.ContainsFunc(ids, uncovered) {
				return fmt.Errorf("%w: no grant covers %s with these arguments on every minion of the target", bus.ErrRefused, call.Fun)
			}
		}
		return nil
	}
}
