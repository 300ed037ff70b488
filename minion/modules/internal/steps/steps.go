// Package steps builds a state's plan from the separate things that it would do.
//
// Steps run in order and stop at the first failure. The changes of those that were done are reported either way.
package steps

import (
	"context"
	"fmt"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// Action changes the machine.
type Action func(ctx context.Context, h *host.Host) error

// Step is one action, with what to say of it.
type Step struct {
	subject, done string
	action        Action
	changes       *value.Dict
}

// List is the steps of one state. The zero value has none.
type List struct{ steps []*Step }

// Add appends a step that reads "SUBJECT would be DONE" beforehand and "SUBJECT was DONE" afterwards.
func (l *List) Add(subject, done string, action Action) *Step {
	step := &Step{subject: subject, done: done, action: action, changes: value.NewDict()}
	l.steps = append(l.steps, step)
	return step
}

// AddReporting is [List.Add] for an action that learns its changes only by acting.
func (l *List) AddReporting(subject, done string, action func(context.Context, *host.Host, *Step) error) {
	step := l.Add(subject, done, nil)
	step.action = func(ctx context.Context, h *host.Host) error { return action(ctx, h, step) }
}

// Len counts the steps.
func (l *List) Len() int { return len(l.steps) }

// Reports adds to the step's changes.
func (s *Step) Reports(key string, change any) *Step {
	s.changes.Set(key, change)
	return s
}

// Plan is the plan of these steps, or one that says settled if there are none. It previews no changes.
func (l *List) Plan(settled string, args ...any) state.Plan {
	if len(l.steps) == 0 {
		return state.Unchanged(settled, args...)
	}
	return state.Plan{Comment: describe(l.steps, "would be"), Apply: l.apply}
}

// Previewed is [List.Plan] for the states in which Salt previews the changes that it then reports.
func (l *List) Previewed(settled string, args ...any) state.Plan {
	plan := l.Plan(settled, args...)
	if len(l.steps) > 0 {
		plan.Preview = changesOf(l.steps)
	}
	return plan
}

func (l *List) apply(ctx context.Context, h *host.Host) (state.Outcome, error) {
	for i, step := range l.steps {
		if err := step.action(ctx, h); err != nil {
			return state.Outcome{Changes: changesOf(l.steps[:i])}, fmt.Errorf("%s was not %s: %w", step.subject, step.done, err)
		}
	}
	return state.Outcome{Comment: describe(l.steps, "was"), Changes: changesOf(l.steps)}, nil
}

func describe(steps []*Step, verb string) string {
	sentences := make([]string, len(steps))
	for i, step := range steps {
		sentences[i] = step.subject + " " + verb + " " + step.done
	}
	return strings.Join(sentences, "\n")
}

func changesOf(steps []*Step) *value.Dict {
	changes := value.NewDict()
	for _, step := range steps {
		value.MergeInto(changes, value.Clone(step.changes), true)
	}
	return changes
}

// OldNew is the usual form of one change.
func OldNew(before, after any) *value.Dict {
	return value.NewDict().Set("old", before).Set("new", after)
}
