package extension

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"natron/internal/atomicfile"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Selection says what a sync fetches. Embed it in an argument struct.
type Selection struct {
	Envs      []string `arg:"saltenv,commas" doc:"the environments; by default base, or on a minion those of its top file"`
	Whitelist any      `arg:"extmod_whitelist" doc:"the only extensions to sync, or by kind a list of them"`
	Blacklist any      `arg:"extmod_blacklist" doc:"extensions not to sync, or by kind a list of them"`
}

// Kind is a kind of extension as saltutil names it.
type Kind struct {
	Name   string // in sync_NAME, and in the result of sync_all
	Folder string
}

// Kinds makes kinds of names. Most have the folder of that name.
func Kinds(names ...string) []Kind {
	kinds := make([]Kind, len(names))
	for i, name := range names {
		if kinds[i] = (Kind{name, name}); name == "proxymodules" {
			kinds[i].Folder = string(proxies)
		}
	}
	return kinds
}

// Report tells of a sync.
type Report struct {
	// Fetched lists, by the kind's name, the files that are new or changed, as "modules.NAME".
	Fetched *value.Dict
	// Grains says that a file of grains came, changed or went.
	Grains bool
}

// Sync makes the machine's copy of some kinds that of the state tree, and reloads if that changed anything.
// A kind whose listing fails keeps what it has.
func Sync(ctx context.Context, h *host.Host, kinds []Kind, selection Selection) (Report, error) {
	s, err := Of(h.Machine)
	if err != nil {
		return Report{}, err
	}
	if err := s.Err(); err != nil {
		return Report{}, err
	}
	if len(selection.Envs) == 0 {
		selection.Envs = []string{"base"}
	}
	s.syncing.Lock()
	defer s.syncing.Unlock()
	defer s.syncs.Add(1)
	var all errgroup.Group
	mirrors := make([]mirror, len(kinds))
	for i, kind := range kinds {
		mirrors[i] = mirror{options: s.settings(), selection: selection, from: h.Files, kind: kind.Folder, dir: filepath.Join(s.settings().Synced, kind.Folder)}
		all.Go(func() error { return mirrors[i].update(ctx) })
	}
	err = all.Wait()
	report := Report{Fetched: value.NewDict()}
	for i, m := range mirrors {
		report.Fetched.Set(kinds[i].Name, m.fetched)
		report.Grains = report.Grains || m.changed && folder(m.kind) == grainFiles
		if len(m.fetched) > 0 && !slices.Contains(loadable(), folder(m.kind)) {
			h.Log.Warn("natron syncs this kind of extension, and does not use it", "folder", "_"+m.kind)
		}
	}
	if slices.ContainsFunc(mirrors, func(m mirror) bool { return m.changed }) {
		s.Reload()
	}
	return report, err
}

// Autoload is the sync before a highstate. It reports whether the grains changed, and has then gathered them.
func Autoload(ctx context.Context, h *host.Host, envs []string) (newGrains bool, err error) {
	if s, err := Of(h.Machine); err != nil || !s.settings().Autoload || len(envs) == 0 {
		return false, nil
	}
	kinds := Kinds("modules", "states", "grains", "renderers", "returners", "utils", "beacons", "engines", "proxymodules")
	if h.Master == nil {
		kinds = append(kinds, Kinds("pillar")...)
	}
	report, err := Sync(ctx, h, kinds, Selection{Envs: envs})
	if report.Grains {
		err = errors.Join(err, h.RefreshGrains())
	}
	return report.Grains, err
}

// mirror is one sync of one kind.
type mirror struct {
	*options
	selection Selection
	from      host.Files
	kind, dir string

	fetched []string
	changed bool
}

type served struct {
	env string
	host.FileInfo
}

func (m *mirror) update(ctx context.Context) error {
	wanted, err := m.wanted(ctx)
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if err == nil {
			err = m.fetch(ctx, name, wanted[name])
		}
	}
	if err == nil && m.Clean {
		err = m.clean(wanted)
	}
	if err != nil {
		return fmt.Errorf("cannot sync _%s: %w", m.kind, err)
	}
	return nil
}

// wanted lists the files by their path within the kind. A later environment wins.
func (m *mirror) wanted(ctx context.Context) (map[string]served, error) {
	wanted := map[string]served{}
	only, restricted := m.listed(m.selection.Whitelist, m.Whitelist)
	never, _ := m.listed(m.selection.Blacklist, m.Blacklist)
	for _, env := range m.selection.Envs {
		entries, err := m.from.List(ctx, env, "_"+m.kind, true)
		if err != nil && !errors.Is(err, host.ErrNotFound) {
			return nil, err
		}
		for _, entry := range entries {
			name, below := strings.CutPrefix(entry.Path, "_"+m.kind+"/")
			if below && filepath.IsLocal(name) && !entry.Mode.IsDir() && slices.Contains([]string{".py", ".pyx", ".so", ".zip"}, path.Ext(name)) &&
				(!restricted || slices.Contains(only, dotted(name))) && !slices.Contains(never, dotted(name)) {
				wanted[name] = served{env, entry}
			}
		}
	}
	return wanted, nil
}

// listed reads a white or black list: the call's, or else the option's.
func (m *mirror) listed(given any, option *value.Dict) (names []string, applies bool) {
	switch given := given.(type) {
	case nil:
	case *value.Dict:
		option = given
	case string:
		return module.SplitCommas(given), true
	default:
		return value.Strings(given), true
	}
	return value.Strings(option.Get(m.kind)), option.Has(m.kind)
}

func dotted(name string) string {
	return strings.ReplaceAll(strings.TrimSuffix(name, path.Ext(name)), "/", ".")
}

func (m *mirror) fetch(ctx context.Context, name string, source served) error {
	local := filepath.Join(m.dir, name)
	if text, err := os.ReadFile(local); err == nil {
		if sum := sha256.Sum256(text); hex.EncodeToString(sum[:]) == source.SHA256 {
			return nil
		}
	}
	text, err := host.ReadServed(ctx, m.from, source.env, source.Path)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(local), 0o700)
	}
	if err == nil {
		err = atomicfile.Write(local, text, atomicfile.Options{Perm: 0o600})
	}
	if err == nil {
		m.fetched, m.changed = append(m.fetched, m.kind+"."+dotted(name)), true
	}
	return err
}

func (m *mirror) clean(wanted map[string]served) error {
	return fs.WalkDir(os.DirFS(m.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		// A name with a dot before it is a file that another process is syncing.
		if _, keep := wanted[name]; err != nil || keep || entry.IsDir() || entry.Name()[0] == '.' {
			return err
		}
		m.changed = true
		if err := os.Remove(filepath.Join(m.dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}

// Synced lists the synced extensions by kind.
func (s *Set) Synced() *value.Dict {
	listed := value.NewDict()
	paths, _ := fs.Glob(os.DirFS(s.settings().Synced), "*/[^.]*") // the pattern is sound
	for _, found := range paths {
		kind, name, _ := strings.Cut(found, "/")
		listed.Set(kind, append(value.Strings(listed.Get(kind)), dotted(name)))
	}
	return listed
}
