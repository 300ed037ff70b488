package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"natron/internal/atomicfile"
	"natron/internal/value"
)

// Entries is an option that maps names to definitions, as beacons and schedule do. The minion's own entries begin as
// the config's and may be edited while it runs. They hide those of the same name in the pillar.
type Entries struct {
	machine *Machine
	option  string

	mu          sync.Mutex
	own, pillar *value.Dict // only replaced, never changed
	apply       func(all *value.Dict)
}

type entriesKey string

// Entries returns the machine's one table for an option.
func (m *Machine) Entries(option string) *Entries {
	e, _ := m.parts.LoadOrStore(entriesKey(option), &Entries{machine: m, option: option, own: m.Config.Options.Dict(option)})
	return e.(*Entries)
}

// CurrentEntries is [Machine.Entries] for a function, which may be running where no daemon has filled in the pillar's.
func (v *View) CurrentEntries(ctx context.Context, option string) (*Entries, error) {
	e := v.Entries(option)
	if e.Live() {
		return e, nil
	}
	pillar, err := v.Pillar(ctx)
	if err != nil {
		return nil, err
	}
	return e, e.UsePillar(pillar)
}

// Follow is for the daemon. It calls apply now and within each later change. Apply must not change its argument.
func (e *Entries) Follow(apply func(all *value.Dict)) {
	if given := e.machine.Config.Options.Get(e.option); value.Truth(given) && e.machine.Config.Options.Dict(e.option) == nil {
		e.machine.Log.Error("An option is not used", "error", e.machine.Config.ErrorAt(e.notMapping(), e.option))
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.apply = apply
	e.changed()
}

func (e *Entries) notMapping() error {
	return fmt.Errorf("'%s' must be a mapping from names to settings", e.option)
}

func (e *Entries) changed() {
	if e.apply != nil {
		e.apply(e.pillar.Copy().Update(e.own))
	}
}

// Live reports whether a daemon acts on the entries.
func (e *Entries) Live() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.apply != nil
}

// UsePillar takes the entries of a newly compiled pillar. If they are malformed, the earlier ones stay.
func (e *Entries) UsePillar(pillar *value.Dict) error {
	if value.Truth(pillar.Get(e.option)) && pillar.Dict(e.option) == nil {
		return fmt.Errorf("in the pillar, %w", e.notMapping())
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pillar = pillar.Dict(e.option)
	e.changed()
	return nil
}

// List returns a copy of the entries from one source or both.
func (e *Entries) List(pillar, own bool) *value.Dict {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := value.NewDict()
	if pillar {
		all.Update(e.pillar)
	}
	if own {
		all.Update(e.own)
	}
	return value.Clone(all)
}

// Edit lets edit change a copy of the minion's own entries, and writes that to a file among the minion's config
// unless file is empty. The copy takes effect only if both succeed.
func (e *Entries) Edit(file string, edit func(own, pillar *value.Dict) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	own := value.Clone(e.own.Copy())
	if err := edit(own, e.pillar); err != nil {
		return err
	}
	if file != "" {
		if err := e.write(e.Path(file), own); err != nil {
			return err
		}
	}
	e.own = own
	e.changed()
	return nil
}

// Path is where [Entries.Edit] keeps a file: in minion.d, unless default_include names another folder.
func (e *Entries) Path(file string) string {
	folder := filepath.Dir(e.machine.Config.Options.Text("default_include"))
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(e.machine.Config.Dir, folder)
	}
	return filepath.Join(folder, file)
}

func (e *Entries) write(path string, own *value.Dict) error {
	text, err := value.DumpYAML(value.NewDict(e.option, own), value.YAMLOptions{})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(text), atomicfile.Options{Perm: 0o600}) // arguments may be secret
}
