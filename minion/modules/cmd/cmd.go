// Package cmd runs commands and scripts: the cmd functions and states.
//
// A command line goes to a shell when a job or a state gives it, and is only split into words when a template
// does, unless python_shell says otherwise. A list is never given to a shell. A timeout, or the end of the job,
// kills the command's whole process group.
package cmd

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
	"natron/sls/state"
)

// Module lists what package cmd offers.
var Module = module.New("cmd",
	runs(module.Func("run", run, "Run a command, and return its standard output and error.", "salt '*' cmd.run 'ls -l | wc -l' cwd=/tmp")),
	runs(module.Func("shell", shell, "Run a command in a shell, also from a template.", "salt '*' cmd.shell 'ls /etc | wc -l'")),
	runs(module.Func("run_stdout", runStdout, "Run a command, and return its standard output.", "salt '*' cmd.run_stdout uptime")),
	runs(module.Func("run_stderr", runStderr, "Run a command, and return its standard error.", "salt '*' cmd.run_stderr 'nginx -t'")),
	runs(module.Func("run_all", runAll, "Run a command, and return its pid, retcode, stdout and stderr.", "salt '*' cmd.run_all 'nginx -t'")),
	runs(module.Func("retcode", retcode, "Run a command, and return its exit status.", "salt '*' cmd.retcode 'test -d /srv'")),
	runs(module.Func("run_bg", runInBackground, "Start a command, and return its pid at once.", "salt '*' cmd.run_bg 'sleep 60'")),
	runs(module.Func("script", script, "Fetch a script and run it; the result is that of cmd.run_all.", "salt '*' cmd.script salt://setup.sh 'one two'")),
	runs(module.Func("script_retcode", scriptRetcode, "Fetch a script, run it, and return its exit status.", "salt '*' cmd.script_retcode salt://check.sh")),
	runs(module.Func("exec_code", execCode, "Run code with an interpreter, and return its standard output.", "salt '*' cmd.exec_code sh 'echo hello'")),
	runs(module.Func("exec_code_all", execCodeAll, "Run code with an interpreter; the result is that of cmd.run_all.", "salt '*' cmd.exec_code_all sh 'echo hello'")),
	module.Func("which", which, "Return a program's path, or None.", "salt '*' cmd.which nginx").Harmless(),
	module.Func("which_bin", whichBin, "Return the path of the first program that is installed, or None.", "salt '*' cmd.which_bin '[pip3, pip]'").Harmless(),
	module.Func("has_exec", hasExec, "Say whether a program is installed.", "salt '*' cmd.has_exec nginx").Harmless(),
	module.Func("shells", shells, "List the login shells of /etc/shells.", "salt '*' cmd.shells").Harmless(),

	runs(state.Func("run", planRun, "Run a command. With stateful, the command says whether it changed anything.")),
	runs(state.OnWatch("run", planRun)),
	runs(state.Func("wait", wait[runState], "Run a command only when a watched state has changed.")).Alias("watch"),
	runs(state.OnWatch("wait", planRun)).Alias("watch"),
	runs(state.Func("script", planScript, "Fetch a script and run it.")),
	runs(state.OnWatch("script", planScript)),
	runs(state.Func("wait_script", wait[scriptState], "Fetch a script and run it only when a watched state has changed.")),
	runs(state.OnWatch("wait_script", planScript)),
)

// runs gives a function what all that run something share. natron never logs a command or its output.
func runs(f *module.Function) *module.Function {
	return f.Lenient(true).Refusing("root", "encoded_cmd").
		Ignoring("output_loglevel", "log_callback", "use_vt", "password", "windows_codepage", "quiet")
}

// Args are the arguments of cmd.run and its kin.
type Args struct {
	Cmd Line `arg:"cmd,required" doc:"a command line, or a list of a program and its arguments"`
	Options
	Template string `arg:"template" doc:"render cmd and cwd with this engine first"`
	RaiseErr bool   `arg:"raise_err" doc:"make a failure of the command an error of the call"`
}

// answer runs the command, and returns what pick takes from the result.
func answer(ctx context.Context, h *host.Host, a Args, pick func(Result) any) (module.Result, error) {
	if err := a.render(ctx, h.View); err != nil {
		return module.Result{}, err
	}
	if err := permitted(ctx, h.View, a.Cmd.String()); err != nil {
		return module.Result{}, err
	}
	result, err := Execute(ctx, h, a.Cmd, a.Options)
	if err == nil && a.RaiseErr && a.retcodeOf(result) != 0 {
		err = errors.New("the command failed: " + result.Stdout)
	}
	return module.Result{Value: pick(result), Retcode: a.retcodeOf(result)}, err
}

func stdoutOf(r Result) any { return r.Stdout }
func codeOf(r Result) any   { return r.Retcode }
func whole(r Result) any    { return r }

func run(ctx context.Context, h *host.Host, a Args) (module.Result, error) {
	if a.RedirectStderr == nil {
		a.RedirectStderr = new(true)
	}
	return answer(ctx, h, a, stdoutOf)
}

func shell(ctx context.Context, h *host.Host, a Args) (module.Result, error) {
	if a.PythonShell == nil {
		a.PythonShell = new(true)
	}
	return run(ctx, h, a)
}

func runStdout(ctx context.Context, h *host.Host, a Args) (module.Result, error) {
	return answer(ctx, h, a, stdoutOf)
}

func runStderr(ctx context.Context, h *host.Host, a Args) (module.Result, error) {
	return answer(ctx, h, a, func(r Result) any { return r.Stderr })
}

func runAll(ctx context.Context, h *host.Host, a Args) (module.Result, error) {
	return answer(ctx, h, a, whole)
}

func retcode(ctx context.Context, h *host.Host, a Args) (module.Result, error) {
	return answer(ctx, h, a, codeOf)
}

func runInBackground(ctx context.Context, h *host.Host, a Args) (module.Result, error) {
	a.Background = true
	return answer(ctx, h, a, func(r Result) any { return map[string]int{"pid": r.PID} })
}

type programArgs struct {
	Program string `arg:"cmd,required" doc:"the program's name"`
}

type programsArgs struct {
	Programs []string `arg:"cmds,required" doc:"the programs' names"`
}

func which(ctx context.Context, h *host.Host, a programArgs) (any, error) {
	return whichBin(ctx, h, programsArgs{[]string{a.Program}})
}

func whichBin(_ context.Context, _ *host.Host, a programsArgs) (any, error) {
	for _, program := range a.Programs {
		if path := host.Which(program); path != "" {
			return path, nil
		}
	}
	return nil, nil
}

func hasExec(_ context.Context, _ *host.Host, a programArgs) (bool, error) {
	return host.Which(a.Program) != "", nil
}

func shells(context.Context, *host.Host, module.NoArgs) ([]string, error) {
	text, err := os.ReadFile("/etc/shells")
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(line string) bool { return line == "" || line[0] == '#' }), err
}
