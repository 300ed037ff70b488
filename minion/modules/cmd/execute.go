package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
)

// Line is an argument that gives a command: as text, or as a list of words.
type Line struct {
	Text  string
	Words []string
}

// ParseArg implements [module.Parser].
func (l *Line) ParseArg(v any) error {
	if _, isList := value.Items(v); isList {
		return module.Convert(&l.Words, v)
	}
	if truth, ok := v.(bool); ok { // YAML has read the command true or false
		v = strconv.FormatBool(truth)
	}
	return module.Convert(&l.Text, v)
}

func (l Line) String() string { return l.Text + strings.Join(l.Words, " ") }

// Options shape how a command runs.
type Options struct {
	Cwd         string      `arg:"cwd" doc:"the folder to run in; by default the user's home"`
	Stdin       string      `arg:"stdin" doc:"text for standard input; a backslash and n become a line end"`
	RunAs       string      `arg:"runas" doc:"the user to run as, with the environment of their login"`
	Group       string      `arg:"group" doc:"the group to run as"`
	Shell       string      `arg:"shell" doc:"the shell; by default the shell grain"`
	PythonShell *bool       `arg:"python_shell" doc:"whether to use a shell; by default yes, except from a template"`
	Env         *value.Dict `arg:"env" doc:"environment variables"`
	CleanEnv    bool        `arg:"clean_env" doc:"give the command none of the minion's variables"`

	PrependPath      string        `arg:"prepend_path" doc:"folders to put before PATH"`
	Umask            host.Mode     `arg:"umask" doc:"the umask, in octal"`
	Timeout          time.Duration `arg:"timeout" doc:"seconds after which the command and its children are killed"`
	Background       bool          `arg:"bg" doc:"do not wait for the command"`
	RedirectStderr   *bool         `arg:"redirect_stderr" doc:"put standard error into standard output"`
	RStrip           *bool         `arg:"rstrip" doc:"drop white space from the end of the output; by default yes"`
	HideOutput       bool          `arg:"hide_output" doc:"leave the output out of the result"`
	OutputEncoding   string        `arg:"output_encoding" doc:"the output's encoding, if not UTF-8"`
	ResetLocale      *bool         `arg:"reset_system_locale" doc:"run in the C locale; by default yes"`
	StdinRawNewlines bool          `arg:"stdin_raw_newlines" doc:"leave stdin as it is"`
	IgnoreRetcode    bool          `arg:"ignore_retcode" doc:"do not fail the job for the command's exit status"`
	SuccessRetcodes  []int         `arg:"success_retcodes,commas" doc:"further exit statuses that count as 0"`
	SuccessStdout    []string      `arg:"success_stdout,commas" doc:"texts in standard output that make the status 0"`
	SuccessStderr    []string      `arg:"success_stderr,commas" doc:"texts in standard error that make the status 0"`
	SaltEnv          string        `arg:"saltenv" doc:"the environment of salt:// files"`
}

// Result is what came of a command.
type Result struct {
	PID     int
	Retcode int
	Stdout  string
	Stderr  string

	timedOut, background bool
}

// Value implements [value.Valuer].
func (r Result) Value() any { return r.dict() }

func (r Result) dict() *value.Dict {
	d := value.NewDict("pid", r.PID, "retcode", r.Retcode, "stdout", r.Stdout, "stderr", r.Stderr)
	if r.background {
		d.Set("retcode", nil)
	}
	return d
}

func (o Options) retcodeOf(r Result) int {
	if o.IgnoreRetcode {
		return 0
	}
	return r.Retcode
}

func orTrue(flag *bool) bool { return flag == nil || *flag }

func (a *Args) render(ctx context.Context, v *host.View) (err error) {
	texts := []*string{&a.Cmd.Text, &a.Cwd}
	for i := range a.Cmd.Words {
		texts = append(texts, &a.Cmd.Words[i])
	}
	for _, text := range texts {
		if *text, err = source.RenderText(ctx, v, a.Template, "the command", *text, nil, a.SaltEnv); err != nil {
			return err
		}
	}
	return nil
}

// permitted holds a job's command to cmd_blacklist_glob and cmd_whitelist_glob of the config, grains or pillar.
func permitted(ctx context.Context, v *host.View, line string) error {
	if host.Nested(ctx) {
		return nil
	}
	grains, _ := v.SharedGrains()
	pillar, _ := v.Pillar(ctx) // commands are how a broken minion gets repaired
	globs := func(name string) []string {
		for _, layer := range []*value.Dict{v.Config.Options, grains, pillar} {
			if value.Truth(layer.Get(name)) {
				return value.Strings(layer.Get(name))
			}
		}
		return nil
	}
	matches := func(glob string) bool { return pattern.Glob(glob, line) }
	allowed := globs("cmd_whitelist_glob")
	if slices.ContainsFunc(globs("cmd_blacklist_glob"), matches) || len(allowed) > 0 && !slices.ContainsFunc(allowed, matches) {
		return fmt.Errorf(`the shell command "%s" is not permitted`, line)
	}
	return nil
}

// Execute runs a command as the cmd functions do. Running out of time is no error, but a result with retcode 1.
func Execute(ctx context.Context, h *host.Host, line Line, o Options) (Result, error) {
	charset, err := source.Encoding(o.OutputEncoding)
	if err != nil {
		return Result{}, err
	}
	command, err := o.command(ctx, h.View, line)
	if err != nil {
		return Result{}, err
	}
	out, err := h.RunWith(ctx, command)
	timedOut := errors.Is(err, host.ErrTimeout)
	if err != nil && !timedOut {
		return Result{}, err
	}
	tidy := func(output string) string {
		output, _ = charset.NewDecoder().String(output) // these decoders replace what they cannot read
		if output = strings.ToValidUTF8(output, "\uFFFD"); orTrue(o.RStrip) {
			return strings.TrimRightFunc(output, unicode.IsSpace)
		}
		return output
	}
	r := Result{out.PID, out.Code, tidy(out.Stdout), tidy(out.Stderr), timedOut, o.Background}
	switch {
	case timedOut: // scripts look for these words
		r.Retcode, r.Stdout = 1, strings.TrimLeft(fmt.Sprintf("%s\n%s : Timed out after %g seconds", r.Stdout, line, o.Timeout.Seconds()), "\n")
	case slices.Contains(o.SuccessRetcodes, r.Retcode), containsAny(r.Stdout, o.SuccessStdout), containsAny(r.Stderr, o.SuccessStderr):
		r.Retcode = 0
	}
	if o.HideOutput {
		r.Stdout, r.Stderr = "", ""
	}
	return r, nil
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func (o Options) command(ctx context.Context, v *host.View, line Line) (c host.Command, err error) {
	if o.Background && o.Timeout > 0 {
		return c, errors.New("'timeout' and 'bg' cannot be used together")
	}
	c = host.Command{
		Argv: line.Words, Stdin: o.Stdin, User: o.RunAs, Group: o.Group, Umask: o.Umask.Pointer(), Timeout: o.Timeout,
		CleanEnv: o.CleanEnv, KeepLocale: true, MergeStderr: o.RedirectStderr != nil && *o.RedirectStderr, Background: o.Background,
	}
	if !o.StdinRawNewlines {
		c.Stdin = strings.ReplaceAll(c.Stdin, `\n`, "\n")
	}
	switch {
	case line.Words != nil:
	case o.usesShell(ctx):
		c.Argv = shellCommand(o.shell(v), line.Text)
	default:
		if c.Argv, err = host.SplitWords(line.Text); err != nil {
			return c, err
		}
	}
	if c.Dir, err = o.folder(ctx, v); err != nil {
		return c, err
	}
	c.Env, err = o.environment(ctx, v, c.Dir)
	return c, err
}

func (o Options) usesShell(ctx context.Context) bool {
	if o.PythonShell != nil {
		return *o.PythonShell
	}
	return o.Shell != "" || !host.Nested(ctx)
}

func (o Options) shell(v *host.View) string {
	if o.Shell != "" {
		return o.Shell
	}
	if runtime.GOOS == "windows" {
		return cmp.Or(os.Getenv("COMSPEC"), "cmd.exe")
	}
	grains, _ := v.SharedGrains() // without grains, the default below will do
	return cmp.Or(grains.Text("shell"), "/bin/sh")
}

func shellCommand(shell, line string) []string {
	if name := strings.ToLower(filepath.Base(shell)); name == "cmd" || name == "cmd.exe" {
		return []string{shell, "/c", line}
	}
	return []string{shell, "-c", line}
}

func (o Options) folder(ctx context.Context, v *host.View) (string, error) {
	if o.Cwd != "" {
		if !filepath.IsAbs(o.Cwd) {
			return "", fmt.Errorf("cwd '%s' is not an absolute path", o.Cwd)
		}
		return o.Cwd, nil
	}
	home, _ := os.UserHomeDir() // without one, the root will do
	if o.RunAs != "" || home == "" {
		user, err := v.User(ctx, cmp.Or(o.RunAs, strconv.Itoa(os.Geteuid())))
		if err != nil && o.RunAs != "" {
			return "", err
		}
		home = user.Home
	}
	if info, err := os.Stat(home); err != nil || !info.IsDir() {
		return string(filepath.Separator), nil
	}
	return home, nil
}

func (o Options) environment(ctx context.Context, v *host.View, folder string) (env []string, err error) {
	if o.RunAs != "" {
		if env, err = o.loginEnvironment(ctx, v, folder); err != nil {
			return nil, err
		}
	}
	if orTrue(o.ResetLocale) {
		// Not LC_ALL, so that env can still set any one of these.
		for name := range strings.FieldsSeq(`LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_PAPER
			LC_NAME LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE`) {
			env = append(env, name+"=C")
		}
	}
	for name := range o.Env.All() {
		env = append(env, name+"="+o.Env.Text(name))
	}
	if o.PrependPath != "" {
		var path string
		for _, pair := range slices.Concat(v.Environ(), env) {
			if later, ok := strings.CutPrefix(pair, "PATH="); ok {
				path = later
			}
		}
		env = append(env, "PATH="+o.PrependPath+string(os.PathListSeparator)+path)
	}
	return env, nil
}

// loginEnvironment asks a login shell, since people's profiles set the PATH to their rbenv or nvm. A profile
// that breaks the shell leaves the command with the plain environment.
func (o Options) loginEnvironment(ctx context.Context, v *host.View, folder string) ([]string, error) {
	const marker = "natron-environment"
	out, err := v.ProbeWith(ctx, host.Command{
		Argv: []string{o.shell(v), "-l", "-c", "echo " + marker + "; /usr/bin/env -0"},
		User: o.RunAs, Group: o.Group, Dir: folder, KeepLocale: true, Timeout: cmp.Or(o.Timeout, time.Minute),
	})
	_, listing, _ := strings.Cut(out.Stdout, marker+"\n")
	return slices.DeleteFunc(strings.Split(listing, "\x00"), func(pair string) bool { return !strings.Contains(pair, "=") }), err
}
