package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"natron/internal/pattern"
	"natron/minion/host"
	"natron/sls/state"
)

type lineEdit struct {
	Content     *string `arg:"content" doc:"the line"`
	Match       string  `arg:"match" doc:"text or a regular expression that finds the line to replace or delete; by default content"`
	Mode        string  `arg:"mode,required" doc:"ensure, insert, replace or delete"`
	Location    string  `arg:"location" doc:"start or end, for insert"`
	Before      string  `arg:"before" doc:"finds the one line that it goes before"`
	After       string  `arg:"after" doc:"finds the one line that it goes after"`
	ShowChanges bool    `arg:"show_changes" default:"True" doc:"show the differences"`
	Backup      bool    `arg:"backup" doc:"keep the old file under its name and the time"`
	Quiet       bool    `arg:"quiet" doc:"do nothing if the file is missing"`
	Indent      bool    `arg:"indent" default:"True" doc:"indent the line as its neighbour is"`
}

func (l lineEdit) edit(path string) edit {
	e := edit{path: path, change: l.apply, hidden: !l.ShowChanges, optional: l.Quiet}
	if l.Backup {
		e.backup = suffix(time.Now().Format(".2006-01-02-15-04-05"))
	}
	return e
}

func (l lineEdit) apply(old string) (string, error) {
	mode := strings.ToLower(l.Mode)
	if l.Content == nil && mode != "delete" {
		return "", errors.New("'content' is required unless mode is delete")
	}
	lines := slices.Collect(strings.Lines(old))
	var err error
	switch mode {
	case "delete", "replace":
		lines, err = l.replace(lines, mode == "delete")
	case "insert", "ensure":
		lines, err = l.insert(lines, mode == "ensure")
	default:
		err = fmt.Errorf("'mode' must be ensure, insert, replace or delete, not '%s'", l.Mode)
	}
	eol := lineEnd(old)
	for i := range lines {
		if !strings.HasSuffix(lines[i], "\n") && (i < len(lines)-1 || old == endLine(old)) {
			lines[i] += eol
		}
	}
	return strings.Join(lines, ""), err
}

// matching finds the lines that hold probe, as text or as a regular expression.
func matching(lines []string, probe string) (found []int, err error) {
	re, reErr := pattern.Regexp(probe, pattern.DotAll)
	for i, line := range lines {
		var match *pattern.Match
		if reErr == nil {
			if match, err = re.Search(chomp(line) + "\n"); err != nil {
				return nil, err
			}
		}
		if match != nil || strings.Contains(line, probe) {
			found = append(found, i)
		}
	}
	if found == nil {
		return nil, reErr
	}
	return found, nil
}

// anchor finds the one line that an argument stands for, or gives -1 if the argument is not given.
func anchor(lines []string, name, probe string) (int, error) {
	if probe == "" {
		return -1, nil
	}
	found, err := matching(lines, probe)
	if err != nil || len(found) != 1 {
		return 0, cmp.Or(err, fmt.Errorf("'%s' must match exactly one line, and matches %d", name, len(found)))
	}
	return found[0], nil
}

// like is the content, indented as a neighbour is.
func (l lineEdit) like(neighbour string) string {
	if !l.Indent {
		return *l.Content
	}
	return neighbour[:len(neighbour)-len(strings.TrimLeft(neighbour, " \t"))] + strings.TrimLeft(*l.Content, " \t")
}

func (l lineEdit) replace(lines []string, remove bool) ([]string, error) {
	probe := l.Match
	if probe == "" && l.Before == "" && l.After == "" && l.Content != nil {
		probe = *l.Content
	}
	if probe == "" {
		return lines, nil
	}
	found, err := matching(lines, probe)
	if len(found) == 0 {
		return lines, err
	}
	first := lines[found[0]]
	if remove { // as in Salt: the first match, and its exact repeats
		return slices.DeleteFunc(lines, func(line string) bool { return line == first }), nil
	}
	lines[found[0]] = l.like(first)
	return lines, nil
}

func (l lineEdit) insert(lines []string, ensure bool) ([]string, error) {
	if l.Location != "" && !ensure {
		switch l.Location {
		case "start":
			return l.put(lines, 0, 0, *l.Content), nil
		case "end":
			return l.put(lines, len(lines), len(lines)-1, *l.Content), nil
		}
		return nil, fmt.Errorf("'location' must be start or end, not '%s'", l.Location)
	}
	before, beforeErr := anchor(lines, "before", l.Before)
	after, afterErr := anchor(lines, "after", l.After)
	switch err := errors.Join(beforeErr, afterErr); {
	case err != nil:
		return nil, err
	case before < 0 && after < 0:
		return nil, errors.New("'before' or 'after' must say where the line goes; for insert, 'location' will do too")
	case before < 0:
		return l.put(lines, after+1, after+1, l.like(lines[after])), nil
	case !ensure:
		return l.put(lines, before, before-1, l.like(lines[before])), nil
	case after < 0:
		return l.put(lines, before, before-1, l.like(lines[max(0, before-1)])), nil
	case before == after+1:
		return slices.Insert(lines, before, l.like(lines[after])), nil
	case before > after && slices.ContainsFunc(lines[after+1:before], l.is):
		return lines, nil
	case before == after+2:
		lines[after+1] = l.like(lines[after])
		return lines, nil
	}
	return nil, errors.New("there must be no more than one line from 'after' to 'before'")
}

func (l lineEdit) is(line string) bool {
	return strings.TrimSpace(line) == strings.TrimSpace(*l.Content)
}

// put inserts a line, unless an earlier run has left it at the index settled.
func (l lineEdit) put(lines []string, at, settled int, line string) []string {
	count := strings.Count(chomp(line), "\n") + 1
	if settled < at {
		settled -= count - 1
	}
	if settled >= 0 && settled+count <= len(lines) && l.is(strings.Join(lines[settled:settled+count], "")) {
		return lines
	}
	return slices.Insert(lines, at, line)
}

type lineState struct {
	Name Absolute `arg:"name,required" doc:"the file"`
	lineEdit
	Create bool `arg:"create" doc:"make the file if it is missing"`
	Owner
	FileMode host.Mode `arg:"file_mode" doc:"the file's permissions"`
}

func planLine(ctx context.Context, v *host.View, a lineState) (plan state.Plan, err error) {
	e := a.edit(string(a.Name))
	e.create = a.Create
	if e.access, err = a.Access(ctx, v, a.FileMode); err != nil {
		return plan, err
	}
	if plan, err = e.plan(); err != nil || plan.Apply != nil {
		return plan, err
	}
	if info, err := look(e.path, true); info == nil && !a.Create {
		return plan, err
	}
	return target{path: e.path, access: e.access}.plan(ctx, v, content{none: true})
}

type lineArgs struct {
	pathArgs
	lineEdit
}

func line(ctx context.Context, h *host.Host, a lineArgs) (any, error) {
	report, err := a.edit(string(a.Path)).run(ctx, h, false)
	if report == "" {
		return false, err
	}
	return report, err
}
