package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"natron/internal/diff"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/cmd"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// maxDiffed is the largest file whose changes are shown. Larger ones are only streamed.
const maxDiffed = 2 << 20

// content is what a file should hold: text, or else a source that is fetched only if it is needed.
type content struct {
	text    string
	file    *source.File
	sourced bool // it came from a source, rendered or not
	none    bool // any content will do
}

func (c content) open(ctx context.Context) (io.ReadCloser, error) {
	if c.file != nil {
		return c.file.Open(ctx)
	}
	return io.NopCloser(strings.NewReader(c.text)), nil
}

// heldBy reads the whole file unless its size already tells.
func (c content) heldBy(ctx context.Context, path string, info fs.FileInfo) (bool, error) {
	size := int64(len(c.text))
	if c.file != nil {
		size = c.file.Size
	}
	switch {
	case c.none:
		return true, nil
	case size >= 0 && size != info.Size() && !looksVirtual(info):
		return false, nil
	case c.file == nil:
		old, err := os.ReadFile(path)
		return string(old) == c.text, err
	}
	sum, err := c.file.Digest(ctx)
	if err != nil {
		return false, err
	}
	return sum.Matches(path)
}

// looksVirtual knows the sizes that the files of /proc and /sys claim, whatever they hold.
func looksVirtual(info fs.FileInfo) bool {
	return info.Size() == 0 || info.Size() == int64(os.Getpagesize())
}

// writing holds the arguments of the states that write a whole file.
type writing struct {
	MakeDirs    bool      `arg:"makedirs" doc:"make missing parent folders"`
	DirMode     host.Mode `arg:"dir_mode" doc:"the mode of those folders; by default it follows mode"`
	Backup      string    `arg:"backup" doc:"minion keeps the old content below the cachedir; by default the backup_mode option"`
	ShowChanges bool      `arg:"show_changes" alias:"show_diff" default:"True" doc:"show the differences"`
	CheckCmd    string    `arg:"check_cmd" doc:"a command that must accept a file with the new content, given as its last argument"`
	TmpDir      string    `arg:"tmp_dir" doc:"where that file is put"`
	TmpExt      string    `arg:"tmp_ext" doc:"how that file's name ends"`
}

// target is a file whose whole content is managed.
type target struct {
	writing
	path     string
	access   Access
	noFollow bool // a symbolic link at path gives way to a file
	displace bool // so does a folder
}

func (t target) plan(ctx context.Context, v *host.View, c content) (state.Plan, error) {
	info, err := look(t.path, !t.noFollow)
	switch {
	case err != nil:
		return state.Plan{}, err
	case info == nil:
		return t.planNew(c, false), nil
	case info.IsDir() && t.displace:
		return t.planNew(c, true), nil
	case info.IsDir():
		return state.Plan{}, fmt.Errorf("%s is a directory", t.path)
	case !c.none && !isLink(info) && !info.Mode().IsRegular():
		return state.Plan{}, fmt.Errorf("%s is not a regular file", t.path)
	}
	changes, same := t.access.Drift(info), c.none
	if !isLink(info) {
		if same, err = c.heldBy(ctx, t.path, info); err != nil {
			return state.Plan{}, err
		}
	}
	if !same {
		difference, err := t.difference(ctx, v, &c, info)
		if err != nil {
			return state.Plan{}, err
		}
		changes = value.NewDict("diff", difference).Update(changes)
	}
	if changes.Len() == 0 {
		return state.Plan{Comment: "File " + t.path + " is in the correct state"}, nil
	}
	return change("File "+t.path+" would be updated", "File "+t.path+" updated", changes, func(ctx context.Context, h *host.Host) error {
		if same {
			return t.access.Enforce(t.path, info)
		}
		return t.write(ctx, h, c, !isLink(info))
	}), nil
}

// change is the plan of a state whose preview and outcome have the same changes.
func change(would, did string, changes *value.Dict, apply func(context.Context, *host.Host) error) state.Plan {
	return state.Plan{Comment: would, Preview: changes, Apply: func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		if err := apply(ctx, h); err != nil {
			return state.Outcome{}, err
		}
		return state.Outcome{Comment: did, Changes: changes}, nil
	}}
}

func (t target) planNew(c content, displaces bool) state.Plan {
	apply := func(ctx context.Context, h *host.Host) (state.Outcome, error) {
		if displaces {
			if err := os.RemoveAll(t.path); err != nil {
				return state.Outcome{}, err
			}
		}
		if err := t.write(ctx, h, c, false); err != nil {
			return state.Outcome{}, err
		}
		changes := value.NewDict("diff", "New file")
		if c.none {
			changes = value.NewDict("new", "file "+t.path+" created")
		}
		changes.Update(t.access.ownerDrift(os.Geteuid(), os.Getegid()))
		if t.access.Mode.Given {
			changes.Set("mode", host.ModeText(t.access.Mode.Perm))
		} else if c.sourced {
			if info, err := os.Stat(t.path); err == nil {
				changes.Set("mode", host.ModeText(info.Mode()))
			}
		}
		return state.Outcome{Comment: "File " + t.path + " updated", Changes: changes}, nil
	}
	return state.Plan{Comment: "File " + t.path + " would be created", Preview: value.NewDict("newfile", t.path), Apply: apply}
}

// difference describes the change of content. What it fetches for that stays in c, so it is fetched once.
func (t target) difference(ctx context.Context, v *host.View, c *content, info fs.FileInfo) (string, error) {
	switch {
	case isLink(info):
		return "Replace symbolic link with regular file", nil
	case value.Truth(v.Config.Options.Get("obfuscate_templates")):
		return "<Obfuscated Template>", nil
	case !t.ShowChanges:
		return "<show_changes=False>", nil
	}
	old, err := readStart(os.Open(t.path))
	if err != nil {
		return "", err
	}
	updated := c.text
	if c.file != nil {
		if len(old) > maxDiffed || c.file.Size > maxDiffed {
			return describeLarge(old), nil
		}
		if updated, err = readStart(c.file.Open(ctx)); err != nil {
			return "", err
		}
		if len(updated) <= maxDiffed {
			c.text, c.file = updated, nil
		}
	}
	return describeChange(old, updated), nil
}

// readStart reads one byte more than a diff may have.
func readStart(content io.ReadCloser, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, maxDiffed+1))
	return string(data), err
}

func describeLarge(old string) string {
	if !isText(old) {
		return "Replace binary file"
	}
	return "Replace large file"
}

func describeChange(old, updated string) string {
	switch wasText, nowText := isText(old), isText(updated); {
	case !wasText && nowText:
		return "Replace binary file with text file"
	case wasText && !nowText:
		return "Replace text file with binary file"
	case !wasText || max(len(old), len(updated)) > maxDiffed:
		return describeLarge(old)
	}
	return strings.ToValidUTF8(diff.Unified(old, updated), "\uFFFD")
}

// isText judges by the first block, as Salt does: no NUL, and UTF-8 or mostly ASCII.
func isText(data string) bool {
	block, odd := data[:min(len(data), 512)], 0
	for _, r := range block {
		if r == utf8.RuneError {
			odd++
		}
	}
	return !strings.Contains(block, "\x00") && odd*10 <= len(block)*3
}

func (t target) write(ctx context.Context, h *host.Host, c content, exists bool) error {
	if t.access.Missing != nil {
		return t.access.Missing
	}
	stream, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	if t.CheckCmd != "" && !c.none {
		candidate, err := os.CreateTemp(t.TmpDir, "natron-*"+t.TmpExt)
		if err != nil {
			return err
		}
		defer func() { _, _ = candidate.Close(), os.Remove(candidate.Name()) }()
		if err := t.vet(ctx, h, stream, candidate); err != nil {
			return err
		}
		// What was checked is what gets written, also if the command has tidied it.
		_ = stream.Close()
		if stream, err = os.Open(candidate.Name()); err != nil {
			return err
		}
	}
	if exists {
		err = backUp(h, t.path, t.Backup)
	} else {
		err = t.access.withMode(searchable(t.DirMode, t.access.Mode)).needParent(t.path, t.MakeDirs)
	}
	if err != nil {
		return err
	}
	opts := t.access.writeOptions()
	opts.NoFollow = t.noFollow
	return h.WriteFrom(t.path, stream, opts)
}

func (t target) vet(ctx context.Context, h *host.Host, content io.Reader, candidate *os.File) error {
	_, err := io.Copy(candidate, content)
	// The temporary folder is open to all, so the file stays private whatever its mode will be.
	private := t.access.withMode(modeOf(cmp.Or(t.access.Mode.Perm, 0o600) & 0o700))
	if err = cmp.Or(err, candidate.Close(), private.enforceAt(candidate.Name(), false)); err != nil {
		return err
	}
	line := cmd.Line{Text: t.CheckCmd + " " + host.QuoteWord(candidate.Name())}
	result, err := cmd.Execute(ctx, h, line, cmd.Options{PythonShell: new(true), RedirectStderr: new(true)})
	if err == nil && result.Retcode != 0 {
		err = errors.New(strings.TrimSpace("check_cmd execution failed\n" + result.Stdout))
	}
	return err
}
