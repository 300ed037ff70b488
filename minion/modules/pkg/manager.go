package pkg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/internal/systemd"
)

// manager is a package manager: apt, or dnf and yum.
type manager interface {
	compare(a, b string) int
	// database names the files that any change to the installed packages touches.
	database(ctx context.Context, v *host.View) ([]string, error)
	// sources gives globs for the files that name repositories.
	sources() []string
	inventory(ctx context.Context, v *host.View) (*inventory, error)
	offers(ctx context.Context, v *host.View, names []string, r Repos) (map[string]offer, error)
	upgrades(ctx context.Context, v *host.View, o UpgradeOptions) (map[string]string, error)
	holds(ctx context.Context, v *host.View) ([]string, error)
	versionOfFile(ctx context.Context, v *host.View, path string) (string, error)
	owner(ctx context.Context, v *host.View, path string) (string, error)
	files(ctx context.Context, v *host.View, name string) ([]string, error)
	// refresh changes only the manager's own cache, so a preview may do it too.
	refresh(ctx context.Context, v *host.View, r Repos) (any, error)

	install(ctx context.Context, h *host.Host, picks []pick, o InstallOptions) error
	remove(ctx context.Context, h *host.Host, picks []pick, purge bool) error
	upgrade(ctx context.Context, h *host.Host, o UpgradeOptions) error
	autoremove(ctx context.Context, h *host.Host, purge bool) error
	hold(ctx context.Context, h *host.Host, names []string, held bool) error
	// holdChange is how Salt words the change of a hold.
	holdChange(name string, held bool) *value.Dict
}

// versions lists each package's versions, oldest first. Only rpm has several at once, for kernels.
type versions map[string][]string

func (p versions) of(name string) string { return strings.Join(p[name], ",") }

// inventory is the package database at one moment. It never changes.
type inventory struct {
	installed versions
	remains   versions // removed but for their configuration, or left half installed
	held      []string // where the database itself has them
	arch      string   // the machine's own, which names leave out
}

// offer is what the repositories have of one package.
type offer struct {
	candidate string // what the manager would choose
	versions  []string
}

// pick is one package to act on: a file, a name with an exact version, or a name alone.
type pick struct {
	name, version, file string
	downgrade           bool
}

// session is one job's dealings with its package manager.
type session struct {
	manager
	view *host.View
	*memo
}

// memo is what a job has read, with the stamps of the files that it came from.
type memo struct {
	mu             sync.Mutex
	databaseFiles  []string
	current        *inventory
	currentStamp   string
	refreshedStamp string
}

func open(v *host.View) (*session, error) {
	m, err := choose(v)
	return &session{m, v, host.Memo[memo](v)}, err
}

func choose(v *host.View) (manager, error) {
	switch provider := v.Config.Options.Dict("providers").Text("pkg"); {
	case provider == "aptpkg" || provider == "apt" || provider == "" && lines.Exists("/etc/debian_version"):
		return apt{}, nil
	case provider != "" && provider != "yumpkg":
		return nil, fmt.Errorf("the pkg provider '%s' is not supported: use aptpkg or yumpkg", provider)
	}
	for _, program := range []string{"dnf", "yum"} {
		if host.Which(program) != "" {
			return dnf{program}, nil
		}
	}
	return nil, errors.New("no supported package manager was found: natron knows apt, dnf and yum")
}

// UsesApt reports whether the machine's package manager is apt, and not dnf or yum.
func UsesApt(v *host.View) (bool, error) {
	m, err := choose(v)
	return m == apt{}, err
}

// stamp changes whenever a file that the globs match does. Empty files are left out, since merely reading an
// SQLite database touches its empty log.
func stamp(globs []string) string {
	var text strings.Builder
	text.WriteString("files:")
	for _, glob := range globs {
		paths, _ := filepath.Glob(glob) // fails only for a bad pattern
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Size() > 0 {
				fmt.Fprintln(&text, path, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return text.String()
}

// read returns the package database, which is read again only once its files have changed, by whatever means.
func (s *session) read(ctx context.Context) (_ *inventory, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.databaseFiles == nil {
		if s.databaseFiles, err = s.database(ctx, s.view); err != nil {
			return nil, err
		}
	}
	if now := stamp(s.databaseFiles); now != s.currentStamp {
		fresh, err := s.inventory(ctx, s.view)
		if err != nil {
			return nil, err
		}
		s.current, s.currentStamp = fresh, now
	}
	return s.current, nil
}

// freshen updates the package lists: always, never, or if wanted is unset once for each set of repositories that
// the job sees.
func (s *session) freshen(ctx context.Context, wanted *bool, r Repos) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := stamp(s.sources())
	if wanted != nil && !*wanted || wanted == nil && now == s.refreshedStamp {
		return nil, nil
	}
	report, err := s.refresh(ctx, s.view, r)
	if err == nil {
		s.refreshedStamp = now
	}
	return report, err
}

// transact runs an action and returns the database from before and after it, also if it failed half way.
func (s *session) transact(ctx context.Context, action func() error) (before, after *inventory, err error) {
	if before, err = s.read(ctx); err != nil {
		return &inventory{}, &inventory{}, err
	}
	failure := action()
	s.mu.Lock()
	s.currentStamp = ""
	s.mu.Unlock()
	if after, err = s.read(ctx); err != nil {
		after = before
	}
	return before, after, errors.Join(failure, err)
}

func difference(before, after versions) *value.Dict {
	all := versions{}
	maps.Copy(all, after)
	maps.Copy(all, before)
	changes := value.NewDict()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !slices.Equal(before[name], after[name]) {
			changes.Set(name, steps.OldNew(before.of(name), after.of(name)))
		}
	}
	return changes
}

// transaction runs a package manager's command, which outlives the minion if it upgrades that.
func transaction(ctx context.Context, h *host.Host, env []string, argv ...string) error {
	_, err := steps.Text(h.RunWith(ctx, host.Command{Argv: systemd.Scoped(h.View, argv...), Env: env}))
	return err
}

// rows runs a query that prints fields with tabs between, and keeps the lines that have this many.
func rows(ctx context.Context, v *host.View, fields int, argv ...string) ([][]string, error) {
	text, err := steps.Text(v.Probe(ctx, argv...))
	var table [][]string
	for _, line := range lines.Split(text) {
		if row := strings.Split(line, "\t"); len(row) == fields {
			table = append(table, row)
		}
	}
	return table, err
}
