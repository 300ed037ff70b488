// Package publish runs functions on other minions, and runners on the master, as far as peer and peer_run allow.
package publish

import (
	"context"
	"errors"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/minion/host"
)

// Module lists what package publish offers.
var Module = module.New("publish",
	module.Func("publish", publish, "Run a function on other minions, and return what each returned in time.",
		"salt web1 publish.publish 'db*' network.ip_addrs").Refusing("returner", "via_master"),
	module.Func("full_data", fullData, "The same, with each return under ret.", "salt web1 publish.full_data 'db*' test.ping").Refusing("returner"),
	module.Func("runner", runner, "Call a runner on the master.", "salt web1 publish.runner manage.up").Ignoring("timeout"),
)

// words are arguments as on a command line: a list, or text divided by commas.
type words []any

func (w *words) ParseArg(v any) error {
	if text, ok := v.(string); ok {
		v = module.ParseWord(text)
	}
	if text, ok := v.(string); ok {
		v = value.ListOf(module.SplitCommas(text))
	}
	*w = module.ParseItems(value.OneOrMany(v)).Pack().Items
	return nil
}

type jobArgs struct {
	Target  any           `arg:"tgt,required" doc:"the minions"`
	Fun     string        `arg:"fun,required" doc:"the function"`
	Arg     words         `arg:"arg" doc:"its arguments: a list, or text divided by commas"`
	Type    string        `arg:"tgt_type" default:"glob" doc:"how to read tgt"`
	Timeout time.Duration `arg:"timeout" default:"5" doc:"how long to wait for returns"`
}

// request gives a job that the master refuses Salt's empty dict, as a failure. A template gets the error.
func request(ctx context.Context, h *host.Host, verb string, load any, read func(answer any) (any, error)) (module.Result, error) {
	answer, err := h.Ask(ctx, verb, load)
	if errors.Is(err, bus.ErrRefused) && !host.Nested(ctx) {
		h.Log.Error("The master refused a peer call", "reason", err)
		return module.Result{Value: value.NewDict(), Retcode: 1}, nil
	}
	if err == nil {
		answer, err = read(answer)
	}
	return module.Result{Value: answer}, err
}

func ask(ctx context.Context, h *host.Host, a jobArgs, show func(jobs.Ending) any) (module.Result, error) {
	job := bus.Publish{Target: a.Target, TargetType: a.Type, Fun: a.Fun, Arg: a.Arg, Timeout: a.Timeout}
	return request(ctx, h, bus.VerbPeerPublish, job, func(answer any) (any, error) {
		var endings []jobs.Ending
		err := module.Convert(&endings, answer)
		returns := value.NewDict()
		for _, e := range endings {
			returns.Put(e.Minion, show(e))
		}
		return returns, err
	})
}

func publish(ctx context.Context, h *host.Host, a jobArgs) (module.Result, error) {
	return ask(ctx, h, a, func(e jobs.Ending) any { return e.Return })
}

func fullData(ctx context.Context, h *host.Host, a jobArgs) (module.Result, error) {
	return ask(ctx, h, a, func(e jobs.Ending) any {
		if e.Outputter != "" {
			return value.NewDict("ret", e.Return, "out", e.Outputter)
		}
		return value.NewDict("ret", e.Return)
	})
}

type runnerArgs struct {
	Fun string `arg:"fun,required" doc:"the runner"`
	Arg words  `arg:"arg" doc:"its arguments: a list, or text divided by commas"`
}

func runner(ctx context.Context, h *host.Host, a runnerArgs) (module.Result, error) {
	return request(ctx, h, bus.VerbPeerRun, bus.Run{Fun: a.Fun, Arg: a.Arg}, func(answer any) (any, error) { return answer, nil })
}
