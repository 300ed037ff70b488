package file

import (
	"context"
	"fmt"
	"os"
	"strings"

	"natron/internal/atomicfile"
	"natron/internal/diff"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

// suffix is an argument that says how a backup's name ends, or False for no backup.
type suffix string

// ParseArg implements [module.Parser].
func (s *suffix) ParseArg(v any) error {
	if v == true {
		v = ".bak"
	}
	if !value.Truth(v) {
		v = ""
	}
	return module.Convert((*string)(s), v)
}

// edit is a change to part of a text file. It is worked out again under the file's lock when it is made.
type edit struct {
	path     string
	change   func(old string) (string, error)
	backup   suffix
	hidden   bool   // report True in place of the differences
	optional bool   // a missing file is left missing
	create   bool   // a missing file reads as empty
	makeDirs bool   // and its folders are made
	access   Access // what a file that is created gets
	appends  bool   // the change only adds to the end, and others may be appending too
	// describe, if set, replaces the unified diff.
	describe func(old string) string
}

// draft is an edit worked out.
type draft struct {
	old, updated string
	missing      bool
}

func (d draft) changes() bool { return d.old != d.updated }

func (e edit) draft() (draft, error) {
	old, err := readText(e.path)
	d := draft{old: old, updated: old, missing: isAbsence(err)}
	switch {
	case d.missing && e.optional && !e.create:
		return d, nil
	case err != nil && (!d.missing || !e.create):
		return d, err
	case !isText(old):
		return d, fmt.Errorf("%s is a binary file, and cannot be edited as text", e.path)
	}
	d.updated, err = e.change(old)
	return d, err
}

// readText reads a whole regular file, of up to 128 MiB.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", path)
	case info.Size() > value.MaxText:
		return "", fmt.Errorf("%s: %w", path, value.ErrTooLarge)
	}
	data, err := os.ReadFile(path)
	return string(data), err
}

func (e edit) report(d draft) any {
	if e.hidden {
		return d.changes()
	}
	if e.describe != nil {
		return e.describe(d.old)
	}
	return strings.ToValidUTF8(diff.Unified(d.old, d.updated), "\uFFFD")
}

func (e edit) make(ctx context.Context, h *host.Host) (draft, error) {
	if e.access.Missing != nil {
		return draft{}, e.access.Missing
	}
	if e.create {
		if err := e.access.withMode(host.Mode{}).needParent(e.path, e.makeDirs); err != nil {
			return draft{}, err
		}
	}
	unlock, err := atomicfile.Lock(ctx, e.path)
	if isAbsence(err) {
		return e.draft()
	}
	if err != nil {
		return draft{}, err
	}
	defer unlock()
	d, err := e.draft()
	if err != nil || !d.changes() {
		return d, err
	}
	if e.backup != "" && !d.missing {
		target, err := atomicfile.Resolve(e.path)
		if err == nil {
			err = duplicate(h, target, target+string(e.backup))
		}
		if err != nil {
			return d, err
		}
	}
	if e.appends {
		return d, h.AppendFile(e.path, []byte(d.updated[len(d.old):]), e.access.writeOptions())
	}
	return d, h.WriteFile(e.path, []byte(d.updated), e.access.writeOptions())
}

// run is the edit as an execution function.
func (e edit) run(ctx context.Context, h *host.Host, dryRun bool) (any, error) {
	d, err := e.draft()
	if err == nil && d.changes() && !dryRun {
		d, err = e.make(ctx, h)
	}
	if d.missing && !d.changes() {
		return false, err
	}
	return e.report(d), err
}

// plan is the edit as a state.
func (e edit) plan() (state.Plan, error) {
	d, err := e.draft()
	if err != nil || !d.changes() {
		return state.Unchanged("No changes needed to be made"), err
	}
	report := e.report(d)
	apply := func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		made, err := e.make(ctx, h)
		if err != nil || !made.changes() {
			return state.Outcome{}, err
		}
		if made != d {
			report = e.report(made)
		}
		return state.Changed("Changes were made").With("diff", report), nil
	}
	preview := value.NewDict("diff", report)
	if d.missing && e.describe == nil {
		preview = value.NewDict("new", e.path)
	}
	return state.Plan{Comment: "Changes would be made", Preview: preview, Apply: apply}, nil
}

// lineEnd is the line end that a text uses.
func lineEnd(text string) string {
	if first, _, found := strings.Cut(text, "\n"); found && strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}

// endLine makes sure that more lines can follow text.
func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + lineEnd(text)
}

func chomp(line string) string { return strings.TrimRight(line, "\r\n") }

// prepended keeps a byte order mark at the very start.
func prepended(head, text string) string {
	const mark = "\uFEFF"
	if rest, marked := strings.CutPrefix(text, mark); marked {
		return mark + head + rest
	}
	return head + text
}

func searchText(expr string, flags pattern.Flags, text string) (bool, error) {
	re, err := pattern.Regexp(expr, flags)
	if err != nil {
		return false, err
	}
	match, err := re.Search(text)
	return match != nil, err
}
