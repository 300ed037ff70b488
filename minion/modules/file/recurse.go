package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// maxReported is how many failures of single files a tree's comment names.
const maxReported = 20

// recurseSelection holds the arguments that say which paths a tree has.
type recurseSelection struct {
	Source source.List `arg:"source,required" doc:"a salt:// folder; of a list, the first that exists"`
	Filter
	IncludeEmpty bool        `arg:"include_empty" doc:"also make the folders that hold no file"`
	MaxDepth     *int        `arg:"maxdepth" doc:"how many levels of folders to copy; 0 is the top's own files"`
	KeepSymlinks bool        `arg:"keep_symlinks" doc:"copy symbolic links as links"`
	Extra        *value.Dict `arg:",rest" doc:"further variables of the templates"`
}

type recurseArgs struct {
	Name Absolute `arg:"name,required" doc:"the folder"`
	recurseSelection
	Clean bool `arg:"clean" doc:"remove what neither the source has nor a required file state manages"`
	Owner
	DirMode  host.Mode `arg:"dir_mode" doc:"the permissions of folders"`
	FileMode host.Mode `arg:"file_mode" doc:"the permissions of files, or keep for those of the source"`
	SymMode  host.Mode `arg:"sym_mode" doc:"the permissions of folders that are made only to hold links"`
	source.Template
	Replace        bool   `arg:"replace" default:"True" doc:"False leaves the content of existing files alone"`
	Backup         string `arg:"backup" doc:"minion keeps old content below the cachedir"`
	ShowChanges    bool   `arg:"show_changes" alias:"show_diff" default:"True" doc:"show the differences"`
	ForceSymlinks  bool   `arg:"force_symlinks" doc:"replace what is in a link's way"`
	FollowSymlinks bool   `arg:"follow_symlinks" default:"True" doc:"False replaces a symbolic link with a file"`
	CheckCmd       string `arg:"check_cmd" doc:"a command that must accept each new content, as in file.managed"`
}

func (a recurseSelection) entries(ctx context.Context, v *host.View, env string) ([]source.Entry, error) {
	all, err := a.Source.FirstTree(ctx, v, source.Options{Env: env})
	if err != nil {
		return nil, err
	}
	var chosen []source.Entry
	inLink := map[string]bool{}
	for _, entry := range all {
		if !a.KeepSymlinks {
			entry.Link = ""
		}
		relative := filepath.FromSlash(entry.Relative)
		hidden := inLink[filepath.Dir(relative)]
		if hidden || entry.Link != "" {
			inLink[relative] = true
		}
		takes, err := a.Takes(entry.Relative)
		if err != nil {
			return nil, err
		}
		tooDeep := a.MaxDepth != nil && strings.Count(entry.Relative, "/") > *a.MaxDepth
		if takes && !hidden && !tooDeep && (a.IncludeEmpty || entry.Link != "" || !entry.Mode.IsDir()) {
			chosen = append(chosen, entry)
		}
	}
	return chosen, nil
}

// part is the plan for one path of a tree.
type part struct {
	path    string
	plan    state.Plan
	outcome state.Outcome
	err     error
}

// tree is a file.recurse under way.
type tree struct {
	root                  string
	rootIsNew             bool
	folders, links, files []part
	stray                 []string
}

func recurse(ctx context.Context, v *host.View, a recurseArgs) (state.Plan, error) {
	if a.Extra.Has("mode") {
		return state.Plan{}, errors.New("file.recurse takes 'file_mode' and 'dir_mode', not 'mode'")
	}
	t := &tree{root: filepath.Clean(string(a.Name))}
	info, err := look(t.root, true)
	if info != nil && !info.IsDir() {
		err = fmt.Errorf("%s exists and is not a directory", t.root)
	}
	if err != nil {
		return state.Plan{}, err
	}
	t.rootIsNew = info == nil
	entries, err := a.entries(ctx, v, "")
	if err == nil {
		err = a.compare(ctx, v, t, entries)
	}
	if err == nil && a.Clean {
		t.stray, err = a.strays(ctx, v, t.root, entries)
	}
	if err != nil {
		return state.Plan{}, err
	}
	plan, err := t.plan()
	plan.Warnings = a.Unused(a.Extra)
	return plan, err
}

func (a recurseArgs) compare(ctx context.Context, v *host.View, t *tree, entries []source.Entry) error {
	access, err := a.Access(ctx, v, a.FileMode)
	if err != nil {
		return err
	}
	folders := map[string]bool{t.root: true}
	var files []*source.File
	for _, entry := range entries {
		p := part{path: filepath.Join(t.root, entry.Relative)}
		switch {
		case entry.Link != "":
			p.plan, p.err = symlink(ctx, v, symlinkArgs{
				Name: Absolute(p.path), Target: entry.Link, Force: a.ForceSymlinks, MakeDirs: true, Owner: a.Owner, Mode: a.SymMode,
			})
			t.links = append(t.links, p)
		case entry.Mode.IsDir():
			folders[p.path] = true
		default:
			folders[filepath.Dir(p.path)] = true
			t.files, files = append(t.files, p), append(files, entry.File)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(folders)) {
		plan, err := directory(ctx, v, directoryArgs{
			Name: Absolute(path), Owner: a.Owner, DirMode: a.DirMode, MakeDirs: true, AllowSymlink: true,
			Force: a.Clean && !isFolder(path), FollowSymlinks: path == t.root,
		})
		t.folders = append(t.folders, part{path: path, plan: plan, err: err})
	}
	compareFile := func(i int) error {
		t.files[i].plan, t.files[i].err = a.planFile(ctx, v, t.files[i].path, files[i], access)
		return nil
	}
	if a.Engine == "" {
		return source.Each(ctx, len(files), compareFile)
	}
	for i := range files { // templates share the job's pillar and grains, and may change them
		_ = compareFile(i)
	}
	return ctx.Err()
}

func (a recurseArgs) planFile(ctx context.Context, v *host.View, path string, file *source.File, access Access) (state.Plan, error) {
	t := target{
		writing: writing{MakeDirs: true, DirMode: a.DirMode, Backup: a.Backup, ShowChanges: a.ShowChanges, CheckCmd: a.CheckCmd},
		path:    path, access: access, noFollow: !a.FollowSymlinks, displace: a.Clean && a.Replace,
	}
	if !a.Replace {
		if info, _ := look(path, true); info != nil { // the plan reports a failure to look
			return t.plan(ctx, v, content{none: true})
		}
	}
	c, err := t.load(ctx, v, file, a.Template, nil, a.Extra)
	if err != nil {
		return state.Plan{}, err
	}
	return t.plan(ctx, v, c)
}

func (a recurseArgs) strays(ctx context.Context, v *host.View, root string, entries []source.Entry) ([]string, error) {
	keep := keepSet{}
	for _, entry := range entries {
		keep.add(filepath.Join(root, entry.Relative), !entry.Mode.IsDir())
	}
	if err := keep.addRequired(ctx, v, root); err != nil {
		return nil, err
	}
	return strays(root, keep, a.Exclude)
}

// plan fails if any file cannot be planned, so that a broken template leaves no tree half updated.
func (t *tree) plan() (state.Plan, error) {
	if err := t.failures(); err != nil {
		return state.Plan{}, err
	}
	preview := value.NewDict()
	for _, p := range slices.Concat(t.folders, t.links, t.files) {
		if p.plan.Apply != nil {
			preview.Set(p.path, p.plan.Preview)
		}
	}
	if len(t.stray) > 0 {
		preview.Set("removed", t.stray)
	}
	if preview.Len() == 0 {
		return state.Unchanged("The directory %s is in the correct state", t.root), nil
	}
	return state.Plan{Comment: "Directory " + t.root + " would be updated", Preview: preview, Apply: t.apply}, nil
}

func (t *tree) apply(ctx context.Context, h *host.Host) (state.Outcome, error) {
	finish := h.BatchWrites()
	for _, parts := range [][]part{t.folders, t.links} {
		for i := range parts {
			parts[i].apply(ctx, h)
		}
	}
	var err error
	if t.folders[0].err == nil {
		err = source.Each(ctx, len(t.files), func(i int) error { t.files[i].apply(ctx, h); return nil })
	}
	changes := value.NewDict()
	for _, p := range slices.Concat(t.folders, t.links, t.files) {
		if p.outcome.Changes.Len() > 0 {
			changes.Set(p.path, p.outcome.Changes)
		}
	}
	if t.rootIsNew && changes.Len() > 1 {
		changes.Delete(t.root) // Salt does not count it
	}
	if err = cmp.Or(err, finish(), t.failures()); err == nil {
		err = removeStrays(t.stray, changes)
	}
	if err != nil {
		return state.Outcome{Changes: changes}, err
	}
	return state.Outcome{Comment: "Recursively updated " + t.root, Changes: changes}, nil
}

func (p *part) apply(ctx context.Context, h *host.Host) {
	if p.plan.Apply != nil {
		p.outcome, p.err = p.plan.Apply(ctx, h)
	}
}

func (t *tree) failures() error {
	var failures []error
	for _, p := range slices.Concat(t.folders, t.links, t.files) {
		if p.err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", p.path, p.err))
		}
	}
	if more := len(failures) - maxReported; more > 0 {
		failures = append(failures[:maxReported], fmt.Errorf("and %d more", more))
	}
	return errors.Join(failures...)
}
