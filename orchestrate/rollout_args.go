package orchestrate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"natron/internal/expression"
	"natron/internal/module"
	"natron/internal/value"
)

// ChangeArgs are a rollout's change, or its rollback: states, or a function.
type ChangeArgs struct {
	StateArgs
	Fun string `arg:"fun" doc:"an execution function to run in place of states"`
	CallArgs
}

type rolloutArgs struct {
	TargetArgs
	ChangeArgs
	ToleranceArgs
	Waves    []Size      `arg:"waves" default:"1" doc:"the size of each wave: a number, or a share that is rounded up; the last repeats"`
	Before   *hook       `arg:"before" doc:"fun, arg, kwarg, tgt and tgt_type of a function to run ahead of each minion's change; {minion} is its id"`
	Health   *healthGate `arg:"health" doc:"as before, with until, interval, hold and timeout: what must be true after the change"`
	After    *hook       `arg:"after" doc:"as before, for when the minion is healthy"`
	AbortOn  []tripwire  `arg:"abort_on" doc:"the tag, and a condition when, of an event that stops the rollout; or a list of such"`
	Approve  *approvals  `arg:"approve" doc:"after which waves to wait for rollout.approve, and a timeout"`
	Rollback *ChangeArgs `arg:"rollback" doc:"the sls, or fun, that undoes the change if the rollout stops"`
}

// hook is a function that is run for one minion: on that minion, or on those of its own target.
type hook struct {
	Fun string `arg:"fun,required"`
	CallArgs
	Target any    `arg:"tgt"`
	Type   string `arg:"tgt_type" default:"glob"`
}

type healthGate struct {
	hook
	Until    healthTest    `arg:"until"`
	Interval time.Duration `arg:"interval" default:"1"`
	Hold     time.Duration `arg:"hold"`
	Timeout  time.Duration `arg:"timeout" default:"5m"`
}

type tripwire struct {
	Tag  string    `arg:"tag,required"`
	When eventTest `arg:"when"`
}

type approvals struct {
	After   []int         `arg:"after,required"`
	Timeout time.Duration `arg:"timeout"`
}

type healthTest struct{ *expression.Expr }

// ParseArg implements [module.Parser].
func (t *healthTest) ParseArg(v any) (err error) {
	t.Expr, err = compileTest(v, "ret", "retcode", "minion", "grains")
	return err
}

type eventTest struct{ *expression.Expr }

// ParseArg implements [module.Parser].
func (t *eventTest) ParseArg(v any) (err error) {
	t.Expr, err = compileTest(v, "tag", "data", "minion", "grains")
	return err
}

func compileTest(v any, names ...string) (*expression.Expr, error) {
	switch v := v.(type) {
	case string:
		return expression.Compile(v, names...)
	case bool:
		return expression.Compile(fmt.Sprint(v), names...)
	}
	return nil, module.WrongType("an expression", v)
}

func (c ChangeArgs) check() error {
	switch {
	case c.given() == (c.Fun != ""):
		return errors.New("needs one of sls, top, highstate and fun")
	case c.given() && len(c.Arg)+c.Kwarg.Len() > 0:
		return errors.New("has arg or kwarg, which go only with fun")
	case !c.given() && (c.Pillar.Len() > 0 || c.PillarEnv != "" || value.Truth(c.Exclude)):
		return errors.New("has pillar, pillarenv or exclude, which do not go with fun; use kwarg")
	}
	return nil
}

// check finds what is wrong with arguments that are each right alone.
func (a rolloutArgs) check() error {
	if err := a.ChangeArgs.check(); err != nil {
		return fmt.Errorf("the rollout %w", err)
	}
	if a.Rollback != nil {
		if err := a.Rollback.check(); err != nil {
			return fmt.Errorf("'rollback' %w", err)
		}
	}
	switch {
	case len(a.Waves) == 0:
		return errors.New("'waves' must not be empty")
	case a.Approve != nil && slices.ContainsFunc(a.Approve.After, func(wave int) bool { return wave < 1 }):
		return errors.New("'approve' counts waves from 1; to approve ahead of the first, put a salt.approval step before the rollout")
	case a.Health != nil && a.Health.Interval == 0:
		return errors.New("'health' needs an interval of more than zero")
	case a.Health != nil && a.Health.Hold >= a.Health.Timeout:
		return errors.New("'health' could never pass: its timeout must be longer than its hold")
	}
	return nil
}
