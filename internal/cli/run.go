package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/modules/sys"
	"natron/runners"
)

func runRunner(ctx context.Context, in *invocation) error {
	flags := in.configFlags()
	out := flags.outputFlags()
	login := in.authFlags()
	async := in.flags.Bool("async", false, "print the job id, and do not wait")
	showDocs := in.flags.BoolP("doc", "d", false, "show the documentation of all runners, or of a module or function")
	noParse := in.flags.StringSlice("no-parse", nil, "keywords whose values stay text")
	in.flags.Float64P("timeout", "t", 0, "has no effect, as in Salt; give the runner timeout=")
	words, err := in.parse()
	if err != nil {
		return err
	}
	functions := module.NewRegistry(runners.All()...)
	if *showDocs {
		return in.printRunnerDocs(functions, append(words, "")[0])
	}
	if len(words) == 0 {
		return in.usageError("name a runner")
	}
	cfg, err := flags.load(config.Master)
	if err != nil {
		return err
	}
	if err := out.open(cfg); err != nil {
		return err
	}
	args := module.ParseWords(words[1:], *noParse)
	var result module.Result
	terminal := in.terminal(cfg, out)
	terminal.Request = bus.Run{Fun: words[0], Arg: value.Clone(args.Pack()).Items, SudoUser: os.Getenv("SUDO_USER"), Async: *async}
	if terminal.Request.As, err = login.credentials(ctx, cfg); err != nil {
		return err
	}
	// What runs in this process would have its caller's rights, and not those of the login.
	if f := functions.Find(module.Runner, words[0]); f != nil && f.AtTerminal && !*async && terminal.Request.As == nil {
		result, err = f.Call(ctx, &runners.Master{Config: cfg, Terminal: terminal}, args)
	} else {
		var jid string
		if result, err = terminal.Run(ctx, terminal.Request, func(begun string) { jid = begun }); *async {
			result.Value = value.NewDict("jid", jid, "tag", "salt/run/"+jid)
		}
	}
	if err == nil && result.Value != nil {
		err = out.print(result.Value, result.Outputter, result.Retcode != 0)
	}
	if fmt.Fprint(in.stderr, terminal.Afterword); err != nil {
		return err
	}
	return exit(result.Retcode)
}

func (in *invocation) terminal(cfg *config.Config, out *printer) *runners.Terminal {
	dial := func(ctx context.Context) (*bus.Client, error) { return bus.DialLocal(ctx, cfg.SockDir) }
	terminal := &runners.Terminal{Dial: dial, Stdout: out.to, Stderr: in.stderr, Color: out.options.Color}
	if isTerminal(in.stderr) && os.Getenv("TERM") != "dumb" {
		terminal.Screen, terminal.ScreenColor = in.stderr.(*os.File), out.colorFor(in.stderr)
	}
	return terminal
}

func (in *invocation) printRunnerDocs(functions *module.Registry, wanted string) error {
	found := false
	for _, name := range functions.Names(module.Runner) {
		if wanted == "" || name == wanted || strings.HasPrefix(name, wanted+".") {
			found = true
			fmt.Fprintf(in.stdout, "%s:\n%s\n", name, sys.Doc(functions.Find(module.Runner, name)))
		}
	}
	if !found {
		return &module.UnknownError{Kind: module.Runner, Name: wanted}
	}
	return nil
}
