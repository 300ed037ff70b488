package cmd

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
)

type scriptOptions struct {
	Args Line `arg:"args" doc:"the script's arguments, as one line or a list"`
	Options
	source.Template
	Vars *value.Dict `arg:",rest" doc:"further variables of the template"`
}

type scriptArgs struct {
	Source string `arg:"source,required" doc:"a salt:// or http(s) URL, or a local path"`
	scriptOptions
}

func script(ctx context.Context, h *host.Host, a scriptArgs) (module.Result, error) {
	if err := permitted(ctx, h.View, a.Source+" "+a.Args.String()); err != nil {
		return module.Result{}, err
	}
	r, err := runScript(ctx, h, source.ListOf(a.Source), a.scriptOptions)
	if r.unfetched(err) {
		return module.Result{Value: r.dict().Set("cache_error", true), Retcode: r.Retcode}, nil
	}
	return module.Result{Value: r, Retcode: a.retcodeOf(r)}, err
}

// unfetched tells a missing script from a missing user, by what [runScript] returned.
func (r Result) unfetched(err error) bool { return errors.Is(err, host.ErrNotFound) && r.Retcode != 0 }

func scriptRetcode(ctx context.Context, h *host.Host, a scriptArgs) (module.Result, error) {
	result, err := script(ctx, h, a)
	if err == nil {
		result.Value = value.From(result.Value).(*value.Dict).Get("retcode")
	}
	return result, err
}

// runScript gives retcode 1 beside the error if the script could not be fetched.
func runScript(ctx context.Context, h *host.Host, from source.List, o scriptOptions) (Result, error) {
	file, err := from.First(ctx, h.View, source.Options{Env: o.SaltEnv})
	if err != nil {
		return Result{Retcode: 1}, err
	}
	text, err := file.Render(ctx, o.Engine, o.Template.Vars(o.Vars))
	if err != nil {
		return Result{Retcode: 1}, err
	}
	// A cwd is the usual way round a /tmp that is mounted noexec.
	return withFile(ctx, h, o.Options, o.Cwd, filepath.Ext(file.Base()), text, func(path string) (Line, error) {
		if o.Args.Words == nil && o.usesShell(ctx) && runtime.GOOS != "windows" {
			return Line{Text: host.QuoteWord(path) + " " + o.Args.Text}, nil
		}
		words, err := host.SplitWords(o.Args.Text)
		// The shell also runs a script that has no #! line.
		starter := []string{o.shell(h.View), "-c", `"$0" "$@"`}
		if runtime.GOOS == "windows" {
			starter = nil
		}
		return Line{Words: slices.Concat(starter, []string{path}, words, o.Args.Words)}, err
	})
}

type codeArgs struct {
	Lang string `arg:"lang,required" doc:"the interpreter"`
	Code string `arg:"code,required" doc:"the program's text"`
	Options
	Args []string `arg:"args" doc:"the program's arguments"`
}

func runCode(ctx context.Context, h *host.Host, a codeArgs, pick func(Result) any) (module.Result, error) {
	if err := permitted(ctx, h.View, a.Lang+" "+a.Code); err != nil {
		return module.Result{}, err
	}
	r, err := withFile(ctx, h, a.Options, "", "", a.Code, func(path string) (Line, error) {
		return Line{Words: append([]string{a.Lang, path}, a.Args...)}, nil
	})
	return module.Result{Value: pick(r), Retcode: a.retcodeOf(r)}, err
}

func execCode(ctx context.Context, h *host.Host, a codeArgs) (module.Result, error) {
	return runCode(ctx, h, a, stdoutOf)
}

func execCodeAll(ctx context.Context, h *host.Host, a codeArgs) (module.Result, error) {
	return runCode(ctx, h, a, whole)
}

// withFile runs a command that needs text in a file, which only the command's user can read and which is then removed.
func withFile(ctx context.Context, h *host.Host, o Options, folder, suffix, text string, lineFor func(path string) (Line, error)) (Result, error) {
	uid := -1
	if o.RunAs != "" {
		user, err := h.User(ctx, o.RunAs)
		if err != nil {
			return Result{}, err
		}
		uid = user.UID
	}
	path, err := writeProgram(folder, suffix, text, uid)
	if err != nil {
		return Result{}, err
	}
	var r Result
	line, err := lineFor(path)
	if err == nil {
		if o.Background {
			line = removingAfter(line, o.shell(h.View), path)
		}
		r, err = Execute(ctx, h, line, o)
	}
	if err != nil || !o.Background {
		_ = os.Remove(path) // a script may remove itself
	}
	return r, err
}

// removingAfter leaves the file to a command that outlives the job.
func removingAfter(line Line, shell, path string) Line {
	if line.Words == nil {
		line.Words = shellCommand(shell, line.Text)
	}
	return Line{Words: append([]string{"/bin/sh", "-c", `"$@"; rm -f -- "$0"`, path}, line.Words...)}
}

func writeProgram(folder, suffix, text string, uid int) (string, error) {
	// A child forked by another job would inherit the open file, and make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	file, err := os.CreateTemp(folder, ".natron-*"+suffix)
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err = cmp.Or(err, file.Chmod(0o700)); err == nil && uid >= 0 {
		err = file.Chown(uid, -1)
	}
	if err = cmp.Or(err, file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}
