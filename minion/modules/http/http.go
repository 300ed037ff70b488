// Package http makes web requests, and has the states that check the answers.
package http

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/retry"
	"natron/sls/state"
)

// Module lists what package http offers.
var Module = module.New("http",
	partial(module.Func("query", Query, "Make a web request.", "salt '*' http.query http://localhost/health status=True")),
	partial(module.Func("wait_for_successful_query", waitForAnswer, "Repeat a web request until it succeeds.", "salt '*' http.wait_for_successful_query http://localhost/health wait_for=60")),
	partial(state.Func("query", check, "Make a web request, and fail unless the answer has some text or status.")),
	partial(state.Func("wait_for_successful_query", waitForMatch, "Repeat http.query until it passes.")),
)

func partial(f *module.Function) *module.Function {
	return f.Refusing(Refused()...).Ignoring(Ignored()...)
}

type urlArgs struct {
	URL string `arg:"url,required" doc:"the address"`
}

type statusArgs struct {
	Status bool `arg:"status" doc:"return the status code"`
}

// QueryArgs are the arguments of [Query].
type QueryArgs struct {
	urlArgs
	Request
	statusArgs
}

// Query is http.query.
func Query(ctx context.Context, h *host.Host, a QueryArgs) (*value.Dict, error) {
	return a.Do(ctx, h, a.URL, a.Status)
}

type patience struct {
	Limit *time.Duration `arg:"wait_for" doc:"seconds to keep trying; 300 where the name says wait"`
	Pause time.Duration  `arg:"request_interval" default:"0.25" doc:"seconds between requests"`
}

// repeat returns the last result.
func (p patience) repeat(ctx context.Context, usual time.Duration, ask func() (*value.Dict, error), good func(*value.Dict) bool) (result *value.Dict, err error) {
	if p.Limit != nil {
		usual = *p.Limit
	}
	_, err = retry.Until(ctx, usual, p.Pause, func() (bool, error) {
		result, err = ask()
		return good(result), err
	})
	return result, err
}

const usualWait = 300 * time.Second

func answered(result *value.Dict) bool { return !result.Has("error") }

type waitArgs struct {
	urlArgs
	patience
	Request
	statusArgs
}

func waitForAnswer(ctx context.Context, h *host.Host, a waitArgs) (*value.Dict, error) {
	return a.repeat(ctx, usualWait, func() (*value.Dict, error) { return a.Do(ctx, h, a.URL, a.Status) }, answered)
}

type checkArgs struct {
	Name       string   `arg:"name,required" doc:"the address"`
	Match      *string  `arg:"match" doc:"text that the body must hold"`
	MatchType  string   `arg:"match_type" default:"string" doc:"string or pcre"`
	Status     []string `arg:"status" doc:"the status code, or a list of those allowed"`
	StatusType string   `arg:"status_type" default:"string" doc:"string, list or pcre"`
	patience
	Request
}

// finder compiles a test of text.
func finder(kind, wanted string, plain func(text, wanted string) bool) (func(string) bool, error) {
	switch kind {
	case "string", "list":
		return func(text string) bool { return plain(text, wanted) }, nil
	case "pcre":
		re, err := pattern.Regexp(wanted, 0)
		return func(text string) bool {
			found, err := re.Search(text)
			return err == nil && found != nil
		}, err
	}
	return nil, fmt.Errorf("'%s' is not a way to match; use string, list or pcre", kind)
}

// judge returns what says why a result does not pass.
func (a checkArgs) judge() (func(*value.Dict) error, error) {
	if a.Match == nil && len(a.Status) == 0 {
		return nil, errors.New("it needs match or status, to know what to expect")
	}
	inBody, err := finder(a.MatchType, *cmp.Or(a.Match, new(string)), strings.Contains)
	statuses := make([]func(string) bool, len(a.Status))
	for i := 0; i < len(statuses) && err == nil; i++ {
		statuses[i], err = finder(a.StatusType, a.Status[i], strings.EqualFold)
	}
	return func(result *value.Dict) error {
		status := result.Text("status")
		switch {
		case len(statuses) > 0 && !slices.ContainsFunc(statuses, func(is func(string) bool) bool { return is(status) }):
			return fmt.Errorf("the status is %s, not %s. %s", status, strings.Join(a.Status, " or "), result.Text("error"))
		case a.Match != nil && !inBody(result.Text("text")):
			return fmt.Errorf("the answer does not match '%s'. %s", *a.Match, result.Text("error"))
		}
		return nil
	}, err
}

func (a checkArgs) plan(usual time.Duration, untilItPasses bool) (state.Plan, error) {
	fault, err := a.judge()
	good := answered
	if untilItPasses {
		good = func(result *value.Dict) bool { return fault(result) == nil }
	}
	a.Text = true
	return state.Plan{Comment: "The request would be made", Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		result, err := a.repeat(ctx, usual, func() (*value.Dict, error) { return a.Do(ctx, h, a.Name, true) }, good)
		outcome := state.Outcome{Extra: value.NewDict("data", result)}
		if err = cmp.Or(err, fault(result)); err == nil {
			outcome.Comment = "The answer is as expected, with status " + result.Text("status")
		}
		return outcome, err
	}}, err
}

func check(_ context.Context, _ *host.View, a checkArgs) (state.Plan, error) { return a.plan(0, false) }

func waitForMatch(_ context.Context, _ *host.View, a checkArgs) (state.Plan, error) {
	return a.plan(usualWait, true)
}
