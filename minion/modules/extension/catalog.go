package extension

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
)

// catalog is a set as a [module.Overlay].
type catalog struct {
	*Set
	use      purpose
	host     func() *host.Host // what files see while they load
	registry *module.Registry
}

func (s *Set) catalog(use purpose, loadOn func() *host.Host) *catalog {
	c := &catalog{Set: s, use: use, host: loadOn}
	c.registry = s.builtIn.With(c)
	return c
}

// folderOf gives "" for a kind that users cannot add to.
func folderOf(kind module.Kind) folder {
	switch kind {
	case module.Execution:
		return modules
	case module.State, module.Watch:
		return states
	case module.Runner:
		return runners
	case module.Beacon:
		return beaconFiles
	case module.Returner:
		return returners
	case module.Renderer:
		return renderers
	case module.PillarSource:
		return pillars
	case module.Proxy:
		return proxies
	}
	return ""
}

// claimants lists the files that may define a function.
func (s *Set) claimants(kind folder, name string) (found []*file) {
	if kind == "" {
		return nil
	}
	subject, _, _ := strings.Cut(name, ".")
	for _, f := range s.files(kind) {
		if slices.Contains(f.claims, subject) {
			found = append(found, f)
		}
	}
	return found
}

func (c *catalog) find(ctx context.Context, kind folder, name string) *function {
	subject, short, _ := strings.Cut(name, ".")
	for _, f := range c.claimants(kind, name) {
		l := c.load(ctx, f)
		at := slices.IndexFunc(l.Functions, func(fn function) bool { return fn.Name == short })
		if at >= 0 && slices.Contains(l.Names, subject) {
			return &l.Functions[at]
		}
	}
	return nil
}

// Find implements [module.Overlay].
func (c *catalog) Find(kind module.Kind, name string) *module.Function {
	ctx := context.Background() // a load has a time limit of its own
	fn := c.find(ctx, folderOf(kind), name)
	switch {
	case fn == nil && kind == module.Renderer:
		return c.ownRenderer(name)
	case fn == nil:
		return nil
	case kind == module.Watch:
		subject, _, _ := strings.Cut(name, ".")
		if fn = c.find(ctx, states, subject+".mod_watch"); fn == nil {
			return nil
		}
		return c.state(kind, name, fn)
	case kind == module.State:
		return c.state(kind, name, fn)
	case kind == module.Beacon:
		return c.beacon(name, fn)
	case kind == module.Renderer:
		return c.renderer(name, fn)
	}
	return c.plain(kind, name, fn)
}

// Names implements [module.Overlay].
func (c *catalog) Names(kind module.Kind, subject string) []string {
	names := c.names(context.Background(), folderOf(kind), subject)
	switch kind {
	case module.Beacon:
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".beacon") })
	case module.Renderer:
		return append(names, ownRenderers()...)
	}
	return names
}

func (c *catalog) names(ctx context.Context, kind folder, subject string) (names []string) {
	files := c.claimants(kind, subject)
	if subject == "" && kind != "" {
		files = c.files(kind)
	}
	for _, f := range files {
		l := c.load(ctx, f)
		for _, name := range l.Names {
			for _, fn := range l.Functions {
				if name == subject || subject == "" && slices.Contains(f.claims, name) {
					names = append(names, name+"."+fn.Name)
				}
			}
		}
	}
	return names
}

// Claims implements [module.Overlay].
func (s *Set) Claims(kind module.Kind, name string) bool {
	return len(s.claimants(folderOf(kind), name)) > 0
}

// Hides implements [module.Overlay]. In Salt a file replaces the built-in file of the same name.
func (s *Set) Hides(kind module.Kind, name string) bool {
	subject, _, _ := strings.Cut(name, ".")
	switch subject {
	case "cmd", "group", "ini", "locale", "log", "pkg", "random", "service", "shadow", "sys", "sysctl", "user":
		if kind == module.Execution {
			return false // Salt's files for these have other names, so a user's adds to them
		}
	}
	return slices.ContainsFunc(s.claimants(folderOf(kind), name), func(f *file) bool { return f.stem == subject })
}

// Explain implements [module.Overlay].
func (c *catalog) Explain(kind module.Kind, name string) string {
	return c.explain(context.Background(), folderOf(kind), name)
}

func (c *catalog) explain(ctx context.Context, kind folder, name string) string {
	for _, f := range c.claimants(kind, name) {
		if err := c.load(ctx, f).err; err != nil {
			return fmt.Sprintf("The extension _%s/%s did not load: %v", kind, f.stem, err)
		}
	}
	return ""
}

// require is find for a function that must be there.
func (c *catalog) require(ctx context.Context, kind folder, name string) (*function, error) {
	if fn := c.find(ctx, kind, name); fn != nil {
		return fn, nil
	}
	return nil, &module.UnknownError{Name: name, Hint: c.explain(ctx, kind, name)}
}
