package pillar

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/target"
	"natron/internal/value"
	"natron/master/files"
	"natron/sls/render"
)

type fileTree struct {
	Root        string `arg:"root_dir,required"`
	FollowLinks bool   `arg:"follow_dir_links"`
	KeepNewline any    `arg:"keep_newline"` // True, or globs
	Template    bool   `arg:"template"`
	Pipe        string `arg:"render_default"`
	Debug       bool   `arg:"debug"` // it only adds to Salt's log
}

// fromFileTree makes a key of each file under nodegroups/GROUP, for the minion's groups, and then under hosts/ID.
func fromFileTree(ctx context.Context, run *Run, settings any, _ *value.Dict) (*value.Dict, error) {
	var t fileTree
	if err := module.Convert(&t, settings); err != nil {
		return nil, fmt.Errorf("its setting %w", err)
	}
	id := run.Host.Config.ID
	if !filepath.IsAbs(t.Root) || !files.ValidPath(id) {
		return nil, errors.New("root_dir must be an absolute path, and the minion's id a file's name")
	}
	if _, err := os.Stat(t.Root); err != nil {
		return nil, err
	}
	var folders []string
	options := target.OptionsFrom(run.config.Options)
	for _, group := range options.Nodegroups.Keys() {
		matcher, err := target.Compile(group, "nodegroup", options)
		if err != nil {
			return nil, err
		}
		if matcher.Match(target.Minion{ID: id, Grains: run.grains}) {
			folders = append(folders, filepath.Join("nodegroups", group))
		}
	}
	pillar := value.NewDict()
	for _, folder := range append(folders, filepath.Join("hosts", id)) {
		data, err := t.read(ctx, run, filepath.Join(t.Root, folder), "")
		if err != nil {
			return nil, err
		}
		value.MergeInto(pillar, data, false)
	}
	return pillar, nil
}

func (t fileTree) read(ctx context.Context, run *Run, top, dir string) (*value.Dict, error) {
	entries, err := os.ReadDir(filepath.Join(top, dir))
	if dir == "" && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	data := value.NewDict()
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := os.Stat(filepath.Join(top, name))
		var content any
		switch {
		case err != nil:
		case !info.IsDir():
			content, err = t.content(ctx, run, top, name)
		case entry.IsDir() || t.FollowLinks:
			content, err = t.read(ctx, run, top, name)
		default:
			content = value.NewDict()
		}
		if err != nil {
			return nil, err
		}
		data.Put(entry.Name(), content)
	}
	return data, err
}

func (t fileTree) content(ctx context.Context, run *Run, top, name string) (any, error) {
	raw, err := os.ReadFile(filepath.Join(top, name))
	if err != nil || !utf8.Valid(raw) {
		return value.Bytes(raw), err
	}
	text := string(raw)
	if t.KeepNewline != true && !slices.ContainsFunc(value.Strings(t.KeepNewline), func(glob string) bool { return pattern.Glob(glob, name) }) {
		text = strings.TrimSuffix(text, "\n")
	}
	if !t.Template {
		return text, nil
	}
	return render.Data(ctx, run.Host.View, render.Source{Name: filepath.Join(top, name), Text: text, Pipe: t.Pipe})
}
