package file

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// reFlags is an argument that gives the flags of a regular expression. Unset, it is MULTILINE.
type reFlags struct{ given *pattern.Flags }

// ParseArg implements [module.Parser].
func (f *reFlags) ParseArg(v any) error {
	flags, err := pattern.ParseFlags(v)
	f.given = &flags
	return err
}

func (f reFlags) get() pattern.Flags {
	if f.given == nil {
		return pattern.Multiline
	}
	return *f.given
}

type replacement struct {
	Pattern          string  `arg:"pattern,required" doc:"a Python regular expression"`
	Repl             string  `arg:"repl,required" doc:"the replacement, in which \\1 and \\g<name> stand for groups"`
	Count            int     `arg:"count" doc:"replace only the first so many matches"`
	Flags            reFlags `arg:"flags" doc:"flags of Python's re, by name or number; by default MULTILINE"`
	Append           bool    `arg:"append_if_not_found" doc:"add a line at the end if nothing matches"`
	Prepend          bool    `arg:"prepend_if_not_found" doc:"add a line at the start if nothing matches"`
	NotFoundContent  *string `arg:"not_found_content" doc:"that line; by default repl"`
	Backup           suffix  `arg:"backup" default:".bak" doc:"keep the old file under its name and this ending; False for none"`
	ShowChanges      bool    `arg:"show_changes" default:"True" doc:"show the differences"`
	IgnoreIfMissing  bool    `arg:"ignore_if_missing" doc:"do nothing if the file is missing"`
	BackslashLiteral bool    `arg:"backslash_literal" doc:"take repl as it is"`
}

func (r replacement) edit(path string) edit {
	return edit{path: path, change: r.apply, backup: r.Backup, hidden: !r.ShowChanges, optional: r.IgnoreIfMissing}
}

func (r replacement) apply(old string) (string, error) {
	if r.Append && r.Prepend {
		return "", errors.New("'append_if_not_found' and 'prepend_if_not_found' cannot be used together")
	}
	re, err := pattern.Regexp(r.Pattern, r.Flags.get())
	if err != nil {
		return "", err
	}
	repl := r.Repl
	if r.BackslashLiteral {
		repl = strings.ReplaceAll(repl, `\`, `\\`)
	}
	updated, count, err := re.Sub(repl, old, r.Count)
	if err != nil || count > 0 || !r.Append && !r.Prepend {
		return updated, err
	}
	line := r.Repl
	if r.NotFoundContent != nil {
		line = *r.NotFoundContent
	}
	switch plain := "\n" + strings.ReplaceAll(strings.TrimPrefix(old, "\uFEFF"), "\r\n", "\n") + "\n"; {
	case strings.Contains(plain, "\n"+line+"\n") && old != "":
		return old, nil
	case r.Prepend:
		return prepended(line+lineEnd(old), old), nil
	}
	return endLine(old) + line + lineEnd(old), nil
}

type replaceState struct {
	Name Absolute `arg:"name,required" doc:"the file"`
	replacement
}

func planReplace(_ context.Context, _ *host.View, a replaceState) (state.Plan, error) {
	return a.edit(string(a.Name)).plan()
}

type replaceArgs struct {
	pathArgs
	replacement
	DryRun     bool `arg:"dry_run" doc:"only show what would change"`
	SearchOnly bool `arg:"search_only" doc:"only say whether the pattern matches"`
}

func replace(ctx context.Context, h *host.Host, a replaceArgs) (any, error) {
	if a.SearchOnly {
		return search(ctx, h, searchArgs{pathArgs: a.pathArgs, Pattern: a.Pattern, Flags: a.Flags, IgnoreIfMissing: a.IgnoreIfMissing})
	}
	return a.edit(string(a.Path)).run(ctx, h, a.DryRun)
}

type searchArgs struct {
	pathArgs
	Pattern         string  `arg:"pattern,required" doc:"a Python regular expression"`
	Flags           reFlags `arg:"flags" doc:"flags of Python's re, by name or number; by default MULTILINE"`
	IgnoreIfMissing bool    `arg:"ignore_if_missing" doc:"False instead of an error if the file is missing"`
	Multiline       bool    `arg:"multiline" doc:"add the flag MULTILINE"`
}

func search(_ context.Context, _ *host.Host, a searchArgs) (bool, error) {
	text, err := readText(string(a.Path))
	if isAbsence(err) && a.IgnoreIfMissing {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	flags := a.Flags.get()
	if a.Multiline {
		flags |= pattern.Multiline
	}
	return searchText(a.Pattern, flags, text)
}

type containsArgs struct {
	pathArgs
	Text string `arg:"text,required" alias:"regex" doc:"what to look for"`
}

func containsRegex(ctx context.Context, h *host.Host, a containsArgs) (bool, error) {
	return search(ctx, h, searchArgs{pathArgs: a.pathArgs, Pattern: a.Text, IgnoreIfMissing: true})
}

func contains(ctx context.Context, h *host.Host, a containsArgs) (bool, error) {
	a.Text = pattern.Escape(strings.TrimSpace(a.Text))
	return containsRegex(ctx, h, a)
}

type commenting struct {
	Regex  string `arg:"regex,required" doc:"what the lines start with, after any comment sign: a Python regular expression"`
	Char   string `arg:"char" default:"#" doc:"the comment sign"`
	Backup suffix `arg:"backup" default:".bak" doc:"keep the old file under its name and this ending; False for none"`
}

// toggle comments or uncomments the lines that match. If there are none, settled says whether some are as wanted already.
func (c commenting) toggle(old string, comment bool) (updated string, settled bool, err error) {
	re, err := pattern.Regexp(c.Regex, 0)
	if err != nil {
		return "", false, err
	}
	matches := func(text string) bool {
		for _, candidate := range []string{text, strings.TrimLeft(text, " \t")} {
			match, failure := re.Match(chomp(candidate))
			if err = errors.Join(err, failure); match != nil {
				return true
			}
		}
		return false
	}
	var out strings.Builder
	for line := range strings.Lines(old) {
		body := strings.TrimLeft(line, " \t")
		indent := line[:len(line)-len(body)]
		bare, commented := strings.CutPrefix(body, c.Char)
		switch {
		case commented && matches(bare), !commented && matches(line):
			if commented == comment {
				settled = true
			} else if comment {
				line = c.Char + line
			} else {
				line = indent + bare
			}
		}
		out.WriteString(line)
	}
	return out.String(), settled, err
}

type commentState struct {
	Name Absolute `arg:"name,required" doc:"the file"`
	commenting
	IgnoreMissing bool `arg:"ignore_missing" doc:"succeed also if no line matches"`
}

func planToggle(comment bool) func(context.Context, *host.View, commentState) (state.Plan, error) {
	return func(_ context.Context, _ *host.View, a commentState) (state.Plan, error) {
		plan, err := edit{path: string(a.Name), backup: a.Backup, change: func(old string) (string, error) {
			updated, settled, err := a.toggle(old, comment)
			if err == nil && updated == old && !settled && !a.IgnoreMissing {
				err = fmt.Errorf("%s: Pattern not found", a.Regex)
			}
			return updated, err
		}}.plan()
		if plan.Apply != nil {
			plan.Preview = value.NewDict(string(a.Name), "updated")
		}
		return plan, err
	}
}

type commentArgs struct {
	pathArgs
	commenting
}

func runToggle(comment bool) func(context.Context, *host.Host, commentArgs) (any, error) {
	return func(ctx context.Context, h *host.Host, a commentArgs) (any, error) {
		report, err := edit{path: string(a.Path), backup: a.Backup, change: func(old string) (string, error) {
			updated, _, err := a.toggle(old, comment)
			return updated, err
		}}.run(ctx, h, false)
		if report == "" {
			return false, err
		}
		return report, err
	}
}

type commentLineArgs struct {
	commentArgs
	Comment bool `arg:"cmnt" default:"True" doc:"False uncomments"`
}

func commentLine(ctx context.Context, h *host.Host, a commentLineArgs) (any, error) {
	return runToggle(a.Comment)(ctx, h, a.commentArgs)
}
