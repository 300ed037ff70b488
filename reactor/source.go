package reactor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"natron/internal/config"
	"natron/internal/value"
	"natron/reactor/rules"
)

// settleTime lets an editor finish writing before the files are read.
const settleTime = 500 * time.Millisecond

// source is the rules as the files have them.
type source struct {
	entries []any
	place   rules.Place
	folders []string
}

// edit is a rule that was added while the master runs, or, with no entry, a tag whose rules were deleted.
type edit struct {
	tag   string
	entry *value.Dict
}

// sourceOf reads the reactor option, which is a list or the path of a file that holds one.
func sourceOf(cfg *config.Config) (source, error) {
	option := cfg.Options.Get("reactor")
	if path, isPath := option.(string); isPath {
		src, err := readSource(path)
		src.folders = append(cfg.Folders(), filepath.Dir(path))
		return src, err
	}
	src := source{folders: cfg.Folders()}
	var isList bool
	if src.entries, isList = value.Items(option); !isList && value.Truth(option) {
		return src, cfg.ErrorAt(errNoList, "reactor")
	}
	src.place = func(err error, i int, keys ...any) error {
		return cfg.ErrorAtItem(err, "reactor", src.entries[i], keys...)
	}
	return src, nil
}

var errNoList = errors.New("'reactor' must be a list of rules, with a dash before each tag")

// readSource reads a file that holds a list of rules, or a config file that has one.
func readSource(path string) (src source, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return src, err
	}
	data, err := value.ParseYAML(path, string(text), false)
	if err != nil {
		return src, err
	}
	var above []any
	if options, isConfig := data.(*value.Dict); isConfig && options.Has("reactor") {
		data, above = options.Get("reactor"), []any{"reactor"}
	}
	src.place = func(err error, i int, keys ...any) error {
		return &value.SourceError{File: path, Line: value.YAMLLine(string(text), slices.Concat(above, []any{i}, keys)...), Err: err}
	}
	var isList bool
	if src.entries, isList = value.Items(data); !isList && data != nil {
		return src, src.place(errNoList, 0)
	}
	return src, nil
}

func (src source) parse() (*rules.Set, error) { return rules.Parse(src.entries, src.place) }

// Reload reads the config files again. If a rule in them is wrong it fails, and the old rules go on.
func (r *Reactor) Reload(ctx context.Context) error {
	cfg, err := r.Config.Reload()
	if err != nil {
		return err
	}
	return r.use(ctx, cfg)
}

func (r *Reactor) use(ctx context.Context, cfg *config.Config) error {
	src, err := sourceOf(cfg)
	if err != nil {
		return err
	}
	r.editing.Lock()
	defer r.editing.Unlock()
	return r.install(ctx, src, r.edits)
}

func (r *Reactor) install(ctx context.Context, src source, edits []edit) error {
	set, err := src.parse()
	if err == nil && len(edits) > 0 {
		set, err = edited(set, edits)
	}
	if err != nil {
		return err
	}
	old := r.set.Load()
	if s := r.live.Load(); s == nil {
		r.set.Store(set)
	} else if !value.Equal(entriesOf(old), entriesOf(set)) {
		if err := s.change(ctx, set); err != nil {
			return err
		}
		r.Log.Info("The reactor's rules have changed", "rules", len(set.Rules))
	}
	r.source, r.edits = src, edits
	return nil
}

func entriesOf(set *rules.Set) *value.List {
	entries := value.NewList()
	for _, rule := range set.Rules {
		entries.Append(rule.Entry)
	}
	return entries
}

func edited(set *rules.Set, edits []edit) (*rules.Set, error) {
	entries := entriesOf(set).Items
	for _, e := range edits {
		entries = slices.DeleteFunc(entries, func(entry any) bool { return entry.(*value.Dict).Keys()[0] == e.tag })
		if e.entry != nil {
			entries = append(entries, e.entry)
		}
	}
	return rules.Parse(entries, func(err error, _ int, _ ...any) error { return err })
}

// List returns the rules as they were written.
func (r *Reactor) List() *value.List { return value.Clone(entriesOf(r.set.Load())) }

// Edit adds a rule for a tag that has none, or with a nil body deletes a tag's rules. That lasts until the master
// stops. It reports whether there was anything to do.
func (r *Reactor) Edit(ctx context.Context, tag string, body any) (bool, error) {
	r.editing.Lock()
	defer r.editing.Unlock()
	if r.Store.Replicas > 1 && r.live.Load() == nil {
		return false, errors.New("another master of the cluster runs the reactor; change the config files instead")
	}
	if exists := slices.ContainsFunc(r.set.Load().Rules, func(rule *rules.Rule) bool { return rule.Tag == tag }); exists == (body != nil) {
		return false, nil
	}
	e := edit{tag: tag}
	if body != nil {
		e.entry = value.NewDict(tag, body)
	}
	edits := slices.DeleteFunc(slices.Clone(r.edits), func(old edit) bool { return old.tag == tag })
	return true, r.install(ctx, r.source, append(edits, e))
}

// Watch reloads the rules when a config file changes or a signal comes, until ctx ends.
func (r *Reactor) Watch(ctx context.Context, signals <-chan os.Signal) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching the config files: %w", err)
	}
	defer func() { _ = watcher.Close() }()
	r.watchFolders(watcher)
	var settled <-chan time.Time
	for reported := ""; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Errors: //nolint:errcheck // whatever was missed, all is read again
			settled = time.After(settleTime)
		case event := <-watcher.Events:
			if event.Op != fsnotify.Chmod {
				settled = time.After(settleTime)
			}
		case <-signals:
			settled, reported = time.After(0), ""
		case <-settled:
			reported = r.reloadOrReport(ctx, reported)
			r.watchFolders(watcher)
		}
	}
}

func (r *Reactor) watchFolders(watcher *fsnotify.Watcher) {
	r.editing.Lock()
	defer r.editing.Unlock()
	for _, folder := range r.source.folders {
		_ = watcher.Add(folder) // if it is missing, its coming is seen from above
	}
}

// reloadOrReport returns the fault, which it reports unless it is the one reported last.
func (r *Reactor) reloadOrReport(ctx context.Context, reported string) string {
	err := r.Reload(ctx)
	if err == nil || ctx.Err() != nil {
		return ""
	}
	if err.Error() != reported {
		r.Log.Error("The reactor goes on with its old rules", "error", err)
		_, _ = r.Store.Fire(ctx, rules.ReportPrefix+rules.ReportError, value.NewDict("rule", nil, "seq", nil, "reason", err.Error())) // it is logged
	}
	return err.Error()
}
