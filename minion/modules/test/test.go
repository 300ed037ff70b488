// Package test holds the functions by which people check a minion, and the states that SLS authors use as anchors,
// notices and assertions. None changes the machine.
package test

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"runtime"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/version"
	"natron/internal/work"
	"natron/minion/host"
)

// Module lists what package test offers.
var Module = module.New("test", append(states(),
	module.Func("ping", constant(true), "Answer True.", "salt '*' test.ping").Harmless(),
	module.Func("true", constant(true), "Answer True.", "salt '*' test.true").Alias("true_").Harmless(),
	module.Func("false", constant(false), "Answer False.", "salt '*' test.false").Alias("false_").Harmless(),
	module.Func("version", constant(version.Salt), "Give the Salt release that natron follows.", "salt '*' test.version").Harmless(),
	module.Func("versions_information", versions, "Give the versions of natron and what it is built with.",
		"salt '*' test.versions_information").Harmless(),
	module.Func("versions_report", versionsReport, "Give those versions as text.", "salt '*' test.versions_report").
		Alias("versions").Harmless(),
	module.Func("echo", echo, "Give back the text.", "salt '*' test.echo hello").Harmless(),
	module.Func("outputter", outputter, "Give back the data.", "salt '*' test.outputter '[1, 2]'").Harmless(),
	module.Func("arg", arg, "Give back the arguments as they arrived.", "salt '*' test.arg 1 two=2").Alias("arg_clean").Harmless(),
	module.Func("kwarg", kwarg, "Give back the keywords as they arrived.", "salt '*' test.kwarg one=1").Harmless(),
	module.Func("arg_type", argType, "Give the types of the arguments.", "salt '*' test.arg_type 1 two=2").Harmless(),
	module.Func("arg_repr", argRepr, "Give the arguments as Python would print them.", "salt '*' test.arg_repr 1 two=2").Harmless(),
	module.Func("sleep", sleep, "Wait, then answer True.", "salt '*' test.sleep 5").Harmless(),
	module.Func("rand_sleep", randomSleep, "Wait for a random time, then answer True.", "salt '*' test.rand_sleep 60").Harmless(),
	module.Func("retcode", retcode, "Answer True, with a retcode.", "salt '*' test.retcode 42").Harmless(),
	module.Func("exception", exception, "Fail with a message.", "salt '*' test.exception oops").Harmless(),
	module.Func("raise_exception", raise, "Fail with the name of an exception.", "salt '*' test.raise_exception TypeError oops").Harmless(),
	module.Func("assertion", assertion, "Fail unless the argument is true.", "salt '*' test.assertion True").Harmless(),
	module.Func("fib", fibonacci, "Give a Fibonacci number, and the seconds that it took.", "salt '*' test.fib 30").Harmless(),
	module.Func("collatz", collatz, "Give a number's Collatz sequence, and the seconds that it took.", "salt '*' test.collatz 27").Harmless(),
	module.Func("random_hash", randomHash, "Give the hash of a random number.", "salt '*' test.random_hash").Alias("rand_str").Harmless(),
	module.Func("get_opts", getOptions, "Give the minion's options.", "salt '*' test.get_opts").Harmless(),
	module.Func("opts_pkg", optionsWithGrains, "Give the minion's options with its grains.", "salt '*' test.opts_pkg").Harmless(),
	module.Func("conf_test", confTest, "Give the option test.foo.", "salt '*' test.conf_test").Harmless(),
	module.Func("cross_test", crossTest, "Call another function.", "salt '*' test.cross_test test.echo '[hello]'"),
	module.Func("try", try, "Call another function, and give None if it fails.", "salt '*' test.try test.exception").Alias("try_"),
)...)

func constant(v any) func(context.Context, *host.Host, module.NoArgs) (any, error) {
	return func(context.Context, *host.Host, module.NoArgs) (any, error) { return v, nil }
}

func versions(context.Context, *host.Host, module.NoArgs) (*value.Dict, error) {
	return value.NewDict(
		"Salt Version", value.NewDict("Salt", version.Salt, "natron", version.Natron()),
		"Dependency Versions", value.NewDict("Go", runtime.Version()),
		"System Versions", value.NewDict("system", runtime.GOOS, "machine", runtime.GOARCH),
	), nil
}

func versionsReport(ctx context.Context, h *host.Host, a module.NoArgs) (string, error) {
	sections, err := versions(ctx, h, a)
	var report strings.Builder
	for title, section := range sections.All() {
		report.WriteString(title + ":\n")
		for name, number := range section.(*value.Dict).All() {
			fmt.Fprintf(&report, "%14s: %s\n", name, number)
		}
		report.WriteString("\n")
	}
	return strings.TrimSpace(report.String()), err
}

type echoArgs struct {
	Text any `arg:"text,required" doc:"what to give back"`
}

func echo(_ context.Context, _ *host.Host, a echoArgs) (any, error) { return a.Text, nil }

type dataArgs struct {
	Data any `arg:"data,required" doc:"what to give back"`
}

func outputter(_ context.Context, _ *host.Host, a dataArgs) (any, error) { return a.Data, nil }

type keywords struct {
	Named *value.Dict `arg:",rest" doc:"any keywords"`
}

// anyArgs has a name for its positional arguments that no one gives as a keyword.
type anyArgs struct {
	Positional []any `arg:"*args,variadic" doc:"anything"`
	keywords
}

func kwarg(_ context.Context, _ *host.Host, a keywords) (*value.Dict, error) { return a.Named, nil }

func arg(_ context.Context, _ *host.Host, a anyArgs) (*value.Dict, error) {
	return value.NewDict("args", a.Positional, "kwargs", a.Named), nil
}

func argType(ctx context.Context, h *host.Host, a anyArgs) (*value.Dict, error) {
	class := func(v any) any { return "<class '" + value.TypeName(v) + "'>" }
	for i, v := range a.Positional {
		a.Positional[i] = class(v)
	}
	for i, e := range a.Named.Entries() {
		a.Named.Entries()[i].Value = class(e.Value)
	}
	return arg(ctx, h, a)
}

func argRepr(_ context.Context, _ *host.Host, a anyArgs) (*value.Dict, error) {
	return value.NewDict("args", value.Repr(value.Tuple(a.Positional)), "kwargs", value.Repr(a.Named)), nil
}

type sleepArgs struct {
	Length time.Duration `arg:"length,required" doc:"seconds"`
}

func sleep(ctx context.Context, _ *host.Host, a sleepArgs) (bool, error) {
	err := work.Sleep(ctx, a.Length)
	return err == nil, err
}

type randomSleepArgs struct {
	Max time.Duration `arg:"max" default:"60" doc:"the longest wait, in seconds"`
}

func randomSleep(ctx context.Context, h *host.Host, a randomSleepArgs) (bool, error) {
	return sleep(ctx, h, sleepArgs{rand.N(a.Max + 1)})
}

type retcodeArgs struct {
	Code int `arg:"code" default:"42" doc:"the retcode"`
}

func retcode(_ context.Context, _ *host.Host, a retcodeArgs) (module.Result, error) {
	return module.Result{Value: true, Retcode: a.Code}, nil
}

type exceptionArgs struct {
	Message string `arg:"message" default:"Test Exception" doc:"the error's text"`
}

func exception(_ context.Context, _ *host.Host, a exceptionArgs) (any, error) {
	return nil, errors.New(a.Message)
}

type raiseArgs struct {
	Name string `arg:"name,required" doc:"the exception's name"`
	anyArgs
}

func raise(_ context.Context, _ *host.Host, a raiseArgs) (any, error) {
	return nil, fmt.Errorf("%s: %s", a.Name, strings.Join(value.Strings(value.Tuple(a.Positional)), " "))
}

type assertionArgs struct {
	Assertion any `arg:"assertion,required" doc:"what must be true"`
}

func assertion(_ context.Context, _ *host.Host, a assertionArgs) (any, error) {
	if !value.Truth(a.Assertion) {
		return nil, errors.New("the assertion is false")
	}
	return nil, nil
}

type fibonacciArgs struct {
	N int `arg:"num,required" doc:"which number of the series, from 0 to 20000"`
}

func fibonacci(_ context.Context, _ *host.Host, a fibonacciArgs) (value.Tuple, error) {
	if a.N < 0 || a.N > 20000 {
		return nil, errors.New("'num' must be from 0 to 20000")
	}
	start := time.Now()
	current, next := big.NewInt(0), big.NewInt(1)
	for range a.N {
		current, next = next, current.Add(current, next)
	}
	return value.Tuple{value.Integer(current), time.Since(start).Seconds()}, nil
}

type collatzArgs struct {
	Start int `arg:"start,required" doc:"the first number, from 1 to a thousand million"`
}

func collatz(_ context.Context, _ *host.Host, a collatzArgs) (value.Tuple, error) {
	if a.Start < 1 || a.Start > 1e9 {
		return nil, errors.New("'start' must be from 1 to 1000000000")
	}
	start, steps := time.Now(), value.NewList()
	for n := a.Start; n != 1; {
		steps.Append(n)
		if n%2 == 0 {
			n /= 2
		} else {
			n = 3*n + 1
		}
	}
	return value.Tuple{steps, time.Since(start).Seconds()}, nil
}

type randomHashArgs struct {
	Size     int    `arg:"size" default:"9999999999" doc:"the largest number"`
	HashType string `arg:"hash_type" default:"sha256" doc:"md5, sha256 or sha512"`
}

func randomHash(ctx context.Context, h *host.Host, a randomHashArgs) (module.Result, error) {
	number := rand.N(max(a.Size, 0) + 1)
	return h.Call(ctx, "hashutil.digest", module.Positional(value.Str(number), a.HashType))
}

func getOptions(_ context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	return value.Clone(h.Config.Options), nil
}

func optionsWithGrains(_ context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	grains, err := h.Grains()
	return value.Clone(h.Config.Options).Set("grains", grains), err
}

func confTest(ctx context.Context, h *host.Host, _ module.NoArgs) (module.Result, error) {
	return h.Call(ctx, "config.option", module.Positional("test.foo"))
}

type crossArgs struct {
	Function string `arg:"func,required" doc:"the function to call"`
	Args     []any  `arg:"args" doc:"its positional arguments"`
}

func crossTest(ctx context.Context, h *host.Host, a crossArgs) (module.Result, error) {
	return h.Call(ctx, a.Function, module.Args{Positional: a.Args})
}

type tryArgs struct {
	Function  string `arg:"module,required" doc:"the function to call; further keywords are its own"`
	WantError bool   `arg:"return_try_exception" doc:"give the error's text instead of None"`
	keywords
}

func try(ctx context.Context, h *host.Host, a tryArgs) (any, error) {
	result, err := h.Call(ctx, a.Function, module.Args{Named: a.Named})
	if err != nil && a.WantError {
		return err.Error(), nil
	}
	return result.Value, nil
}
