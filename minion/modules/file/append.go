package file

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// sourcedText holds the arguments with which an edit takes its text from files.
type sourcedText struct {
	Source       source.List `arg:"source" doc:"a file that holds the text"`
	SourceHash   string      `arg:"source_hash" doc:"its hash"`
	Sources      []string    `arg:"sources" doc:"several such files"`
	SourceHashes []string    `arg:"source_hashes" doc:"their hashes"`
	Engine       any         `arg:"template" default:"jinja" doc:"the engine that renders them, or False"`
	Defaults     *value.Dict `arg:"defaults" doc:"variables that context may override"`
	Context      *value.Dict `arg:"context" doc:"the templates' variables"`
}

func (s sourcedText) texts(ctx context.Context, v *host.View) (texts []string, err error) {
	lists, hashes := []source.List{s.Source}, []string{s.SourceHash}
	if !s.Source.Given() {
		lists, hashes = nil, s.SourceHashes
	} else if len(s.Sources) > 0 {
		return nil, errors.New("'source' and 'sources' cannot be used together")
	}
	for _, location := range s.Sources {
		lists = append(lists, source.ListOf(location))
	}
	template := source.Template{Defaults: s.Defaults, Context: s.Context}
	if value.Truth(s.Engine) {
		template.Engine = value.Str(s.Engine)
	}
	for i, list := range lists {
		var opts source.Options
		if i < len(hashes) {
			opts.Hash = hashes[i]
		}
		file, err := list.First(ctx, v, opts)
		if err != nil {
			return nil, err
		}
		text, err := file.Render(ctx, template.Engine, template.Vars(nil))
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

type addition struct {
	Name     Absolute `arg:"name,required" doc:"the file"`
	Text     any      `arg:"text" doc:"the text, or a list of texts; each is added only if the file lacks it"`
	MakeDirs bool     `arg:"makedirs" doc:"make missing parent folders"`
	sourcedText
}

// plan hands join the texts that are to be in the file.
func (a addition) plan(ctx context.Context, v *host.View, appends bool, join func(old string, texts []string) (string, error)) (state.Plan, error) {
	texts, err := a.texts(ctx, v)
	if texts == nil {
		texts = value.Strings(a.Text)
	}
	if err == nil && a.Text == nil && len(texts) == 0 {
		err = errors.New("'text' or 'source' is required")
	}
	if err != nil {
		return state.Plan{}, err
	}
	change := func(old string) (string, error) { return join(old, texts) }
	return edit{path: string(a.Name), change: change, create: true, makeDirs: a.MakeDirs, appends: appends}.plan()
}

var wordsOfText = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"[^"\n]*"|'[^'\n]*'|\S+`) })

// lacked joins, as lines, the texts that old does not hold. Unless exact, white space outside quotes does not count.
func lacked(old string, texts []string, exact bool) (string, error) {
	var added strings.Builder
	plain := strings.ReplaceAll(strings.TrimPrefix(old, "\uFEFF"), "\r\n", "\n")
	for _, text := range texts {
		found := strings.Contains("\n"+endLine(plain), "\n"+asLines(text, "\n"))
		if !found && !exact {
			words := wordsOfText().FindAllString(text, -1)
			for i, word := range words {
				words[i] = regexp.QuoteMeta(word)
			}
			re, err := regexp.Compile(`(?m)^\s*` + strings.Join(words, `\s*`) + `\s*$`)
			if err != nil {
				return "", fmt.Errorf("the text cannot be looked for: %w", err)
			}
			found = re.MatchString(plain)
		}
		if !found {
			added.WriteString(asLines(text, lineEnd(old)))
		}
	}
	return added.String(), nil
}

type appendState struct {
	addition
	IgnoreWhitespace bool `arg:"ignore_whitespace" default:"True" doc:"count a text as there although its spacing differs"`
}

func planAppend(ctx context.Context, v *host.View, a appendState) (state.Plan, error) {
	return a.plan(ctx, v, true, func(old string, texts []string) (string, error) {
		added, err := lacked(old, texts, !a.IgnoreWhitespace)
		if added == "" {
			return old, err
		}
		return endLine(old) + added, err
	})
}

type prependState struct {
	addition
	Header bool `arg:"header" doc:"the texts must be at the very start, not just anywhere"`
}

func planPrepend(ctx context.Context, v *host.View, a prependState) (state.Plan, error) {
	return a.plan(ctx, v, false, func(old string, texts []string) (string, error) {
		if !a.Header {
			added, err := lacked(old, texts, false)
			return prepended(added, old), err
		}
		var header string
		for _, text := range texts {
			header += asLines(text, lineEnd(old))
		}
		if strings.HasPrefix(endLine(strings.TrimPrefix(old, "\uFEFF")), header) {
			return old, nil
		}
		return prepended(header, old), nil
	})
}

type linesArgs struct {
	pathArgs
	Lines []any `arg:"args,variadic" doc:"the lines"`
}

func (a linesArgs) text() string {
	var text strings.Builder
	for _, line := range a.Lines {
		text.WriteString(value.Str(line) + "\n")
	}
	return text.String()
}

func (a linesArgs) did(verb string) string {
	return fmt.Sprintf(`%s %d lines to "%s"`, verb, len(a.Lines), a.Path)
}

func writeLines(_ context.Context, h *host.Host, a linesArgs) (string, error) {
	return a.did("Wrote"), h.WriteFile(string(a.Path), []byte(a.text()), host.WriteOptions{})
}

// appendLines reads only the last byte, since the file may be a large log.
func appendLines(_ context.Context, h *host.Host, a linesArgs) (string, error) {
	info, err := stat(string(a.Path), true)
	if err != nil {
		return "", err
	}
	text := a.text()
	if info.Size() > 0 {
		last, err := readAt(string(a.Path), info.Size()-1, 1)
		if err != nil {
			return "", err
		}
		if last != "\n" {
			text = "\n" + text
		}
	}
	return a.did("Wrote"), h.AppendFile(string(a.Path), []byte(text), host.WriteOptions{})
}

func prependLines(ctx context.Context, h *host.Host, a linesArgs) (string, error) {
	_, err := edit{path: string(a.Path), create: true, change: func(old string) (string, error) { return prepended(a.text(), old), nil }}.make(ctx, h)
	return a.did("Prepended"), err
}
