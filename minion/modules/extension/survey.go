package extension

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/check"
)

// Survey is [Attach] for natron check: it adds the functions of the files in the state trees, none of which is run.
func Survey(ctx context.Context, cfg *config.Config, log *slog.Logger, builtIn *module.Registry, served host.Files) (*module.Registry, error) {
	m := &host.Machine{Config: cfg, Log: log, Functions: builtIn}
	s := Attach(m)
	s.check = true
	for _, roots := range cfg.Options.Dict("file_roots").All() {
		for _, root := range value.Strings(roots) {
			trees, _ := filepath.Glob(root) // a malformed one has a check of its own
			s.trees = append(s.trees, trees...)
		}
	}
	if !value.Truth(cfg.Options.Get("gitfs_remotes")) {
		return m.Functions, nil
	}
	return m.Functions, s.addServed(ctx, served)
}

// addServed copies the extensions that are not on disk into a further tree, beside the cache of git's own.
func (s *Set) addServed(ctx context.Context, served host.Files) error {
	envs, err := served.Envs(ctx)
	if err != nil {
		return err
	}
	if at := slices.Index(envs, "base"); at >= 0 {
		envs = append(slices.Delete(slices.Clone(envs), at, at+1), "base") // the last wins
	}
	tree := filepath.Join(s.machine.Config.CacheDir, "checked-extensions")
	for _, kind := range loadable() {
		onDisk := value.NewList()
		for _, f := range s.list(kind) {
			onDisk.Append(f.stem)
		}
		m := mirror{
			options: &options{Clean: true}, selection: Selection{Envs: envs, Blacklist: onDisk},
			from: served, kind: string(kind), dir: filepath.Join(tree, "_"+string(kind)),
		}
		if err := m.update(ctx); err != nil {
			return err
		}
	}
	s.trees = append(s.trees, tree)
	return nil
}

// Check is a [check.Checker] for a site whose functions come from [Survey].
// It reports what users' Python imports or calls and would not find.
func Check(ctx context.Context, site *check.Site) {
	c := site.Functions.Overlay().(*catalog)
	site.Report(check.Error, c.Err())
	for _, kind := range loadable() {
		for _, dir := range c.searched(kind) {
			c.checkFolder(ctx, site, kind, dir)
		}
	}
	c.checkUnused(site)
	for _, cfg := range site.Configs {
		c.checkEngines(site, cfg)
	}
	site.Each(func(f *check.File) {
		first, _, _ := strings.Cut(value.TrimBOM(f.Text), "\n")
		language, _, _ := strings.Cut(first, "|")
		if slices.Contains([]string{"#!py", "#!pydsl", "#!pyobjects"}, strings.Join(strings.Fields(language), "")) {
			c.checkText(ctx, site, "", f.Source().Name, f.Text)
		}
	}, check.State, check.Pillar, check.Top, check.Reactor)
}

func (c *catalog) checkFolder(ctx context.Context, site *check.Site, kind folder, dir string) {
	site.Report(check.Error, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err == nil && entry.IsDir() && filepath.Dir(path) == filepath.Clean(dir) && slices.Contains(loadable(), folder(strings.TrimPrefix(entry.Name(), "_"))):
			return fs.SkipDir // a folder of module_dirs holds those of other kinds
		case err != nil || filepath.Ext(path) != ".py":
			return err
		}
		text, err := os.ReadFile(path)
		if err == nil {
			c.checkText(ctx, site, kind, path, string(text))
		}
		return err
	}))
}

func (c *catalog) checkText(ctx context.Context, site *check.Site, kind folder, path, text string) {
	findings, err := c.call(ctx, c.host(), "survey.findings", "folder", string(kind), "path", path, "text", value.TrimBOM(text))
	if err != nil {
		site.Report(check.Error, &value.SourceError{File: path, Err: err})
	}
	for _, finding := range value.OneOrMany(findings) {
		f := finding.(*value.Dict)
		site.Report(check.Severity(f.Text("severity")), &value.SourceError{File: path, Line: f.Int("line"), Err: errors.New(f.Text("message"))})
	}
}

func (c *catalog) checkUnused(site *check.Site) {
	for _, tree := range c.trees {
		found, _ := fs.Glob(os.DirFS(tree), "_*/*.py") // the pattern is sound
		for _, path := range found {
			if kind, _, _ := strings.Cut(path[1:], "/"); slices.Contains(Unused(), kind) {
				site.Report(check.Error, &value.SourceError{File: filepath.Join(tree, path), Err: fmt.Errorf("natron does not use extensions in _%s", kind)})
			}
		}
	}
}

// Unused lists the kinds that Salt loads and natron only syncs.
func Unused() []string {
	return []string{
		"cache", "clouds", "executors", "fileserver", "log_handlers", "matchers", "output", "queues", "roster", "sdb",
		"serializers", "thorium", "tokens", "tops", "wheel", "wrapper",
	}
}

func (c *catalog) checkEngines(site *check.Site, cfg *config.Config) {
	all, err := enginesOf(cfg)
	site.Report(check.Error, err)
	for _, e := range all {
		if e.module != "script" && len(c.claimants(engines, e.module)) == 0 {
			site.Report(check.Error, cfg.ErrorAt(fmt.Errorf("the engine '%s' is not built in, and not in _engines", e.module), "engines"))
		}
	}
}
