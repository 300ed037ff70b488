package runners

import (
	"context"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
)

var test = module.New("test",
	Func("arg", testArg, "Return the arguments, to show how they are read.", "salt-run test.arg one two=2").Alias("raw_arg"),
	Func("sleep", testSleep, "Wait, then return True.", "salt-run test.sleep 2"),
	Func("get_opts", getOptions, "Return the master's options.", "salt-run test.get_opts"),
)

type anyArgs struct {
	Args   []any       `arg:"args,variadic" doc:"any arguments"`
	Kwargs *value.Dict `arg:",rest" doc:"any keywords"`
}

func testArg(_ context.Context, _ *Master, a anyArgs) (*value.Dict, error) {
	return value.NewDict("args", a.Args, "kwargs", a.Kwargs), nil
}

type sleepArgs struct {
	Time time.Duration `arg:"s_time" default:"10" doc:"how long"`
}

func testSleep(ctx context.Context, _ *Master, a sleepArgs) (bool, error) {
	return true, work.Sleep(ctx, a.Time)
}

func getOptions(_ context.Context, m *Master, _ module.NoArgs) (*value.Dict, error) {
	return value.Clone(m.Config.Options), nil
}
