package file

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
	"natron/sls/state"
)

type managedArgs struct {
	Name   Absolute    `arg:"name,required" doc:"the file"`
	Source source.List `arg:"source" doc:"a salt:// or http(s) URL or a local path; of a list, the first that exists"`
	source.Verification
	KeepSource bool `arg:"keep_source" default:"True" doc:"keep a download in the cache"`
	Owner
	Mode  host.Mode `arg:"mode" doc:"the permissions in octal, or keep for those of the source"`
	Attrs *string   `arg:"attrs" doc:"the file's attributes, as chattr's letters"`
	source.Template
	inlineContents
	encoded
	writing
	Replace        bool        `arg:"replace" default:"True" doc:"False leaves the content of an existing file alone"`
	Create         bool        `arg:"create" default:"True" doc:"False leaves a missing file missing"`
	FollowSymlinks bool        `arg:"follow_symlinks" default:"True" doc:"False replaces a symbolic link with a file"`
	Extra          *value.Dict `arg:",rest" doc:"further variables of the template"`
}

type inlineContents struct {
	Contents   any      `arg:"contents" doc:"the content, as text or a list of lines"`
	FromPillar []string `arg:"contents_pillar" doc:"the pillar key, or keys, that hold the content"`
	FromGrains []string `arg:"contents_grains" doc:"the grain, or grains, that hold the content"`
	Newline    bool     `arg:"contents_newline" default:"True" doc:"end that content with a line end"`
	Delimiter  string   `arg:"contents_delimiter" default:":" doc:"what separates the levels of those keys"`
	AllowEmpty bool     `arg:"allow_empty" default:"True" doc:"False makes empty content an error"`
}

type encoded struct {
	Encoding       string `arg:"encoding" doc:"the encoding to write text in, if not UTF-8"`
	EncodingErrors string `arg:"encoding_errors" default:"strict" doc:"strict, replace or xmlcharrefreplace"`
}

func managed(ctx context.Context, v *host.View, a managedArgs) (state.Plan, error) {
	path := string(a.Name)
	if err := a.check(); err != nil {
		return state.Plan{}, err
	}
	exists := true
	if !a.Create || !a.Replace {
		info, err := look(path, true)
		if err != nil {
			return state.Plan{}, err
		}
		exists = info != nil
	}
	if !exists && !a.Create {
		return state.Unchanged("File %s is not present, and is not set for creation", path), nil
	}
	access, err := a.Access(ctx, v, a.Mode)
	if err != nil {
		return state.Plan{}, err
	}
	t, c := target{writing: a.writing, path: path, access: access, noFollow: !a.FollowSymlinks}, content{none: true}
	var file *source.File
	switch {
	case !a.Replace && exists:
	case a.Source.Given():
		if file, err = a.Source.First(ctx, v, a.Options(path)); err == nil {
			c, err = t.load(ctx, v, file, a.Template, a.Attrs, a.Extra)
		}
	default:
		c, err = a.inline(ctx, v)
	}
	if err == nil && c.file == nil && !c.none {
		c.text, err = a.encode(c.text)
	}
	if err != nil {
		return state.Plan{}, err
	}
	plan, err := t.plan(ctx, v, c)
	if err == nil && a.Attrs != nil {
		plan, err = withAttributes(ctx, v, plan, path, *a.Attrs)
	}
	if file != nil && !a.KeepSource {
		plan = andThen(plan, func(context.Context, *host.Host, *state.Outcome) error { return file.Forget() })
	}
	plan.Warnings = a.Unused(a.Extra)
	return plan, err
}

// andThen adds a step to a plan that changes something.
func andThen(plan state.Plan, step func(context.Context, *host.Host, *state.Outcome) error) state.Plan {
	if first := plan.Apply; first != nil {
		plan.Apply = func(ctx context.Context, h *host.Host) (state.Outcome, error) {
			outcome, err := first(ctx, h)
			if err == nil {
				err = step(ctx, h, &outcome)
			}
			return outcome, err
		}
	}
	return plan
}

func (a managedArgs) check() error {
	given := []bool{a.Source.Given(), a.Contents != nil, a.FromPillar != nil, a.FromGrains != nil}
	origins := len(slices.DeleteFunc(given, func(is bool) bool { return !is }))
	switch {
	case origins > 1:
		return errors.New("only one of 'source', 'contents', 'contents_pillar' and 'contents_grains' may be given")
	case origins == 1 && a.Mode.Keep && !a.Source.Given():
		return errors.New("'mode: keep' needs a source")
	}
	return nil
}

// load gets a source ready to be compared, and takes its mode if that is wanted.
func (t *target) load(ctx context.Context, v *host.View, file *source.File, template source.Template, attrs *string, extra *value.Dict) (content, error) {
	asked := t.access.Mode
	if template.Engine == "" || asked.Keep { // a template is read anyway, so asking first would be a wasted request
		if err := file.Measure(ctx); err != nil {
			return content{}, err
		}
	}
	if asked.Keep && !file.Remote() {
		t.access.Mode = modeOf(file.Mode)
	}
	if template.Engine == "" {
		return content{file: file, sourced: true}, nil
	}
	vars := value.NewDict("name", t.path, "source", file.URL, "user", t.access.User.given, "group", t.access.Group.given, "mode", nil, "attrs", attrs)
	if asked.Given {
		vars.Set("mode", host.ModeText(asked.Perm))
	}
	text, err := file.Render(ctx, template.Engine, withAccumulator(v, t.path, template.Vars(vars.Update(extra))))
	return content{text: text, sourced: true}, err
}

func (a managedArgs) inline(ctx context.Context, v *host.View) (content, error) {
	data, err := a.lookUp(ctx, v)
	if err != nil || data == nil {
		return content{none: true}, err
	}
	if !a.AllowEmpty && !value.Truth(data) {
		return content{}, errors.New("the content is empty, and allow_empty is False")
	}
	if binary, ok := data.(value.Bytes); ok {
		if !utf8.ValidString(string(binary)) || strings.Contains(string(binary), "\x00") {
			return content{text: string(binary)}, nil
		}
		data = string(binary)
	}
	var text strings.Builder
	for _, part := range value.Strings(data) {
		text.WriteString(asLines(part, "\n"))
	}
	c := content{text: text.String()}
	if !a.Newline {
		c.text = strings.TrimRight(c.text, "\n")
	}
	if a.Engine != "" {
		vars := withAccumulator(v, string(a.Name), a.Vars(a.Extra))
		c.text, err = source.RenderText(ctx, v, a.Engine, "the contents of "+string(a.Name), c.text, vars, "")
	}
	return c, err
}

// asLines ends each line of text with eol.
func asLines(text, eol string) string {
	var lines strings.Builder
	for line := range strings.Lines(text) {
		lines.WriteString(strings.TrimRight(line, "\r\n"))
		lines.WriteString(eol)
	}
	return lines.String()
}

func (a inlineContents) lookUp(ctx context.Context, v *host.View) (any, error) {
	var data *value.Dict
	var err error
	kind, keys := "pillar", a.FromPillar
	switch {
	case a.FromPillar != nil:
		data, err = v.Pillar(ctx)
	case a.FromGrains != nil:
		kind, keys = "grain", a.FromGrains
		data, err = v.Grains()
	default:
		return a.Contents, nil
	}
	if err != nil {
		return nil, err
	}
	parts := make([]string, len(keys))
	for i, key := range keys {
		found, ok := value.Traverse(data, key, a.Delimiter)
		if !ok {
			return nil, fmt.Errorf("%s %s does not exist", kind, key)
		}
		if len(keys) == 1 {
			return found, nil
		}
		parts[i] = value.Str(found)
	}
	return strings.Join(parts, "\n"), nil
}

func (e encoded) encode(text string) (string, error) {
	if e.Encoding == "" {
		return text, nil
	}
	charset, err := source.Encoding(e.Encoding)
	if err != nil {
		return "", err
	}
	encoder := charset.NewEncoder()
	switch e.EncodingErrors {
	case "strict":
	case "replace":
		text = strings.Map(func(r rune) rune {
			if _, err := encoder.String(string(r)); err != nil {
				return '?'
			}
			return r
		}, text)
	case "xmlcharrefreplace":
		encoder = encoding.HTMLEscapeUnsupported(encoder)
	default:
		return "", fmt.Errorf("natron does not support the encoding_errors '%s'", e.EncodingErrors)
	}
	if text, err = encoder.String(text); err != nil {
		return "", fmt.Errorf("the content cannot be written as %s: %w", e.Encoding, err)
	}
	return text, nil
}
