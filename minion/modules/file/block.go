package file

import (
	"context"
	"errors"
	"slices"
	"strings"

	"natron/minion/host"
	"natron/sls/state"
)

type block struct {
	Start         string `arg:"marker_start" default:"#-- start managed zone --" doc:"text in the line that opens the block"`
	End           string `arg:"marker_end" default:"#-- end managed zone --" doc:"text in the line that closes it"`
	Content       string `arg:"content" doc:"what goes between them"`
	Append        bool   `arg:"append_if_not_found" doc:"add a missing block at the end"`
	Prepend       bool   `arg:"prepend_if_not_found" doc:"add a missing block at the start"`
	Backup        suffix `arg:"backup" default:".bak" doc:"keep the old file under its name and this ending; False for none"`
	ShowChanges   bool   `arg:"show_changes" default:"True" doc:"show the differences"`
	AppendNewline *bool  `arg:"append_newline" doc:"add a line end to content; the state does where there is none, the function does not"`
	InsertBefore  string `arg:"insert_before_match" doc:"add a missing block before the first line that this regular expression finds"`
	InsertAfter   string `arg:"insert_after_match" doc:"or after it"`
}

func (b block) edit(path string) edit {
	return edit{path: path, change: b.apply, backup: b.Backup, hidden: !b.ShowChanges}
}

func (b block) apply(old string) (string, error) {
	if places := slices.DeleteFunc([]bool{b.Append, b.Prepend, b.InsertBefore != "", b.InsertAfter != ""}, func(is bool) bool { return !is }); len(places) > 1 {
		return "", errors.New("only one of append_if_not_found, prepend_if_not_found, insert_before_match and insert_after_match may be given")
	}
	eol := lineEnd(old)
	body := strings.ReplaceAll(strings.ReplaceAll(b.Content, "\r\n", "\n"), "\n", eol)
	if b.AppendNewline == nil && !strings.HasSuffix(body, "\n") || b.AppendNewline != nil && *b.AppendNewline {
		body += eol
	}
	var out strings.Builder
	inside, found := false, false
	for line := range strings.Lines(old) {
		end := strings.Index(line, b.End)
		switch {
		case strings.Contains(line, b.Start) && (!inside || end < 0):
			if inside {
				return "", errors.New("a block opens before the one above it has closed")
			}
			inside = true
			out.WriteString(line)
		case inside && end >= 0:
			inside, found = false, true
			out.WriteString(body + chomp(line[end:]) + eol)
		case !inside:
			out.WriteString(line)
		}
	}
	switch {
	case inside:
		return "", errors.New("the file ends before marker_end closes the block")
	case found:
		return out.String(), nil
	}
	return b.add(old, b.Start+eol+body+chomp(b.End)+eol)
}

func (b block) add(old, whole string) (string, error) {
	switch {
	case b.Prepend:
		return prepended(whole, old), nil
	case b.Append:
		return endLine(old) + whole, nil
	}
	offset := 0
	for line := range strings.Lines(old) {
		if expr := b.InsertBefore + b.InsertAfter; expr != "" {
			if found, err := searchText(expr, 0, line); err != nil || found {
				if b.InsertAfter != "" {
					offset += len(line)
				}
				return endLine(old[:offset]) + whole + old[offset:], err
			}
		}
		offset += len(line)
	}
	return "", errors.New("the markers were not found in the file, nor a place to add them")
}

type blockState struct {
	Name Absolute `arg:"name,required" doc:"the file"`
	block
	sourcedText
}

func planBlock(ctx context.Context, v *host.View, a blockState) (state.Plan, error) {
	for _, line := range accumulatedLines(ctx, v, string(a.Name)) {
		if a.Content != "" {
			a.Content += "\n"
		}
		a.Content += line
	}
	texts, err := a.texts(ctx, v)
	if err != nil {
		return state.Plan{}, err
	}
	a.Content += strings.Join(texts, "")
	return a.edit(string(a.Name)).plan()
}

type blockArgs struct {
	pathArgs
	block
	DryRun bool `arg:"dry_run" doc:"only show what would change"`
}

func blockReplace(ctx context.Context, h *host.Host, a blockArgs) (any, error) {
	if a.AppendNewline == nil {
		a.AppendNewline = new(false)
	}
	return a.edit(string(a.Path)).run(ctx, h, a.DryRun)
}
