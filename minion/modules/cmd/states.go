package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// stateful is True, or a list that holds test_name.
type stateful struct {
	on       bool
	testName string
}

// ParseArg implements [module.Parser].
func (s *stateful) ParseArg(v any) error {
	if _, isList := value.Items(v); !isList {
		return module.Convert(&s.on, v)
	}
	var options *value.Dict
	err := module.Convert(&options, v)
	*s = stateful{true, options.Text("test_name")}
	return err
}

type verdictOptions struct {
	Stateful      stateful `arg:"stateful" doc:"read changed=yes|no and comment= from the last line of output, or from JSON; a test_name runs in previews"`
	IgnoreTimeout bool     `arg:"ignore_timeout" doc:"count running out of time as success"`
}

type runState struct {
	Name Line `arg:"name,required" doc:"the command line"`
	Options
	Template string `arg:"template" doc:"render the command and cwd with this engine first"`
	verdictOptions
}

type scriptState struct {
	Name   string      `arg:"name,required" doc:"the script's URL, unless source gives it, and then any arguments"`
	Source source.List `arg:"source" doc:"a salt:// or http(s) URL, or a local path"`
	scriptOptions
	verdictOptions
}

func wait[A any](context.Context, *host.View, A) (state.Plan, error) { return state.Plan{}, nil }

func planRun(_ context.Context, v *host.View, a runState) (state.Plan, error) {
	a.PythonShell = new(true)
	plan := a.plan(v, a.Name, func(ctx context.Context, h *host.Host, name Line) (Result, error) {
		args := Args{Cmd: name, Options: a.Options, Template: a.Template}
		if err := args.render(ctx, h.View); err != nil {
			return Result{}, err
		}
		return Execute(ctx, h, args.Cmd, args.Options)
	})
	if !a.Stateful.on {
		plan.Preview = value.NewDict("cmd", a.Name.String())
	}
	return plan, nil
}

func planScript(_ context.Context, v *host.View, a scriptState) (state.Plan, error) {
	a.PythonShell = new(true)
	plan := a.plan(v, Line{Text: a.Name}, func(ctx context.Context, h *host.Host, name Line) (Result, error) {
		from, options := a.Source, a.scriptOptions
		location, args, _ := strings.Cut(name.Text, " ")
		if !from.Given() {
			from = source.ListOf(location)
		}
		if options.Args.String() == "" {
			options.Args = Line{Text: args}
		}
		return runScript(ctx, h, from, options)
	})
	plan.Warnings = a.Unused(a.Vars)
	return plan, nil
}

func (o verdictOptions) plan(v *host.View, name Line, run func(context.Context, *host.Host, Line) (Result, error)) state.Plan {
	apply := func(ctx context.Context, h *host.Host, name Line) (state.Outcome, error) {
		r, err := run(ctx, h, name)
		if r.unfetched(err) {
			return state.Outcome{Changes: r.dict().Set("cache_error", true)}, err
		}
		if err != nil {
			return state.Outcome{}, err
		}
		return o.judge(name, r)
	}
	plan := state.Plan{
		Comment: fmt.Sprintf(`Command "%s" would have been executed`, name),
		Apply:   func(ctx context.Context, h *host.Host) (state.Outcome, error) { return apply(ctx, h, name) },
	}
	if o.Stateful.testName != "" {
		// That it changes nothing is its author's promise.
		plan.Rehearse = func(ctx context.Context) (state.Outcome, error) {
			return apply(ctx, &host.Host{View: v}, Line{Text: o.Stateful.testName})
		}
	}
	return plan
}

func (o verdictOptions) judge(name Line, r Result) (state.Outcome, error) {
	if r.timedOut && o.IgnoreTimeout {
		r.Retcode = 0
	}
	outcome := state.Outcome{Comment: fmt.Sprintf(`Command "%s" run`, name), Changes: r.dict()}
	if o.Stateful.on && !r.timedOut {
		reported, err := reportOf(r)
		if err != nil {
			return state.Outcome{Changes: outcome.Changes}, err
		}
		outcome = reported
	}
	if r.Retcode != 0 {
		failure := cmp.Or(outcome.Comment, fmt.Sprintf(`Command "%s" exited with status %d`, name, r.Retcode))
		return state.Outcome{Changes: outcome.Changes}, errors.New(failure)
	}
	return outcome, nil
}

// reportOf reads what a stateful command says of itself.
func reportOf(r Result) (state.Outcome, error) {
	if r.Stdout == "" {
		return state.Outcome{Comment: r.Stderr}, nil
	}
	report, rest, err := parseReport(r.Stdout)
	if err != nil {
		return state.Outcome{}, err
	}
	outcome := state.Outcome{Comment: report.Text("comment")}
	switch strings.ToLower(report.Text("changed")) {
	case "false", "no", "0", "":
	case "true", "yes", "1":
		report.Delete("comment")
		outcome.Changes = r.dict().Update(report).Set("stdout", rest)
	default:
		return outcome, errors.New("a stateful command's 'changed' must be yes or no")
	}
	return outcome, nil
}

// parseReport also returns the output that comes before the report.
func parseReport(stdout string) (*value.Dict, string, error) {
	malformed := errors.New("a stateful command must print a JSON object, or end with a line of name=value pairs")
	if data, err := value.ParseJSON("stdout", stdout); err == nil {
		if report, ok := data.(*value.Dict); ok {
			return report, "", nil
		}
		return nil, "", malformed
	}
	stdout = strings.TrimRight(stdout, "\r\n")
	lastLine := strings.LastIndexByte(stdout, '\n') + 1
	words, err := host.SplitWords(stdout[lastLine:])
	if err != nil {
		return nil, "", malformed
	}
	report := value.NewDict()
	for _, word := range words {
		name, text, ok := strings.Cut(word, "=")
		if !ok {
			return nil, "", malformed
		}
		report.Set(name, text)
	}
	return report, strings.TrimRight(stdout[:lastLine], "\r\n"), nil
}
