package iptables

import (
	"context"
	"fmt"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Salt reports every change of these states under this key, and scripts read it there.
const changeKey = "locale"

type label struct {
	Name string `arg:"name,line" doc:"only a label"`
	Save any    `arg:"save" doc:"True, or a file's path, to save the rules for the next boot"`
}

// finish adds the saving of the rules, if they change or are not those that are saved.
func (l label) finish(ctx context.Context, v *host.View, f familyArg, todo *steps.List) (plan state.Plan, err error) {
	file, _ := l.Save.(string)
	target, changing := saveArgs{file, f}, todo.Len() > 0
	saved := !value.Truth(l.Save)
	if !saved && !changing {
		saved, err = target.upToDate(ctx, v)
	}
	if !saved {
		todo.Add("The rule set", "saved to "+target.path(), target.write)
	}
	plan = todo.Plan("%s for %s is already in the correct state", f.Family, l.Name)
	if !saved && !changing {
		// Rules that others added are no change of this state's.
		plan.Rehearse = func(context.Context) (state.Outcome, error) { return state.Outcome{Comment: plan.Comment}, nil }
	}
	return plan, err
}

type ruleArgs struct {
	label
	chain
	Position any         `arg:"position" doc:"insert: the position, from 1, or from -1 for the end; delete: the rule at this position"`
	Rules    []ruleArgs  `arg:"rules" doc:"several rules, each with these arguments"`
	Rule     *value.Dict `arg:",rest" doc:"the rule's options without their dashes, such as jump, protocol, dport, source, match, connstate, comment"`
}

func ruleState(verb, doc string) *module.Function {
	return steps.State(verb, func(ctx context.Context, v *host.View, a ruleArgs) (state.Plan, error) {
		var todo steps.List
		if a.Rules == nil {
			if err := a.plan(ctx, v, verb, &todo, a.Name); err != nil {
				return state.Plan{}, err
			}
		}
		for _, rule := range a.Rules {
			if err := rule.plan(ctx, v, verb, &todo, []string{rule.Name}); err != nil {
				return state.Plan{}, err
			} else if value.Truth(rule.Save) {
				a.Save, a.familyArg = rule.Save, rule.familyArg
			}
		}
		return a.finish(ctx, v, a.familyArg, &todo)
	}, doc).Ignoring("aggregate")
}

func (a ruleArgs) plan(ctx context.Context, v *host.View, verb string, todo *steps.List, change any) error {
	words, err := buildRule(a.Rule)
	position := 0
	if err == nil && verb != "append" && a.Position != nil { // formulas append with "position: last"
		if err = module.Convert(&position, a.Position); err != nil {
			err = fmt.Errorf("'position' %w", err)
		}
	}
	if err != nil {
		return err
	}
	if verb == "delete" && position > 0 && len(words) == 0 {
		todo.Add(fmt.Sprintf("Rule %d of %s", position, a.Chain), "deleted", a.do("--delete", fmt.Sprint(position))).Reports(changeKey, change)
		return nil
	}
	found, err := a.has(ctx, v, words)
	subject := fmt.Sprintf("The rule '%s' of %s", quoteAll(words), a.Chain)
	switch {
	case verb == "delete" && found:
		todo.Add(subject, "deleted", a.do("--delete", words...)).Reports(changeKey, change)
	case verb == "append" && !found:
		todo.Add(subject, "appended", a.do("--append", words...)).Reports(changeKey, change)
	case verb == "insert" && !found:
		todo.Add(subject, "inserted", a.insert(position, words)).Reports(changeKey, change)
	}
	return err
}

func policyState(ctx context.Context, v *host.View, a struct {
	label
	policyArgs
}) (state.Plan, error) {
	c := chain{a.place, a.familyArg}
	policy, _, _, err := c.contents(ctx, v)
	if err != nil {
		return state.Plan{}, err
	}
	var todo steps.List
	if policy != a.Policy {
		todo.Add("The policy of "+a.Chain, "set to "+a.Policy, c.do("--policy", a.Policy)).Reports(changeKey, a.Name)
	}
	return a.finish(ctx, v, a.familyArg, &todo)
}

func flushState(ctx context.Context, v *host.View, a struct {
	label
	chain
}) (state.Plan, error) {
	_, rules, _, err := a.contents(ctx, v)
	if err != nil {
		return state.Plan{}, err
	}
	var todo steps.List
	if rules > 0 {
		todo.Add(fmt.Sprintf("Table %s %s", a.Table, a.Chain), "flushed", a.do("--flush")).Reports(changeKey, a.Name)
	}
	return a.finish(ctx, v, a.familyArg, &todo)
}

type chainArgs struct {
	Name  string `arg:"name,required,word" doc:"the chain"`
	Table string `arg:"table,word" default:"filter" doc:"the table"`
	familyArg
}

func chainState(want bool) func(context.Context, *host.View, chainArgs) (state.Plan, error) {
	return func(ctx context.Context, v *host.View, a chainArgs) (state.Plan, error) {
		c := chain{place{a.Table, a.Name}, a.familyArg}
		_, _, exists, err := c.contents(ctx, v)
		var todo steps.List
		if want && !exists {
			todo.Add("Chain "+a.Name, "created", c.do("--new-chain")).Reports(changeKey, a.Name)
		} else if exists && !want {
			todo.Add("Chain "+a.Name, "deleted", steps.All(c.do("--flush"), c.remove())).Reports(changeKey, a.Name)
		}
		return todo.Plan("Chain %s is already in the correct state", a.Name), err
	}
}
