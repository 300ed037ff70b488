// Package keys keeps minions' public keys in Salt's folders, and decides by Salt's rules who may connect.
//
// The folders are the only record: salt-key works with the master down, and edits by hand count at once.
package keys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"natron/internal/atomicfile"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
)

// State is where a key is filed. It is the name of the folder.
type State string

// The states.
const (
	Accepted State = "minions"
	Pending  State = "minions_pre"
	Rejected State = "minions_rejected"
	Denied   State = "minions_denied"
)

// States lists all four.
func States() []State { return []State{Accepted, Pending, Rejected, Denied} }

// Key names one key file.
type Key struct {
	State State
	ID    string
}

// Store is a master's key folders.
type Store struct {
	dir      string
	hashType string

	mu       sync.Mutex
	accepted []string
	listedAt time.Time // the folder's time when accepted was read, if that time could be trusted
}

// NewStore changes nothing on disk.
func NewStore(cfg *config.Config) *Store {
	return &Store{dir: cfg.PKIDir, hashType: cfg.Options.Text("hash_type")}
}

// MakeFolders creates those that are missing.
func (s *Store) MakeFolders() error {
	if err := os.MkdirAll(filepath.Dir(s.dir), 0o755); err != nil {
		return err
	}
	for _, state := range States() {
		if err := os.MkdirAll(filepath.Join(s.dir, string(state)), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// SafeID reports whether an id can be the name of a file in a key folder.
func SafeID(id string) bool {
	return id != "" && len(id) <= 255 && id[0] != '.' && !strings.ContainsAny(id, "/\\\x00")
}

// ValidNewID is stricter than [SafeID], since reactors put ids into targets.
func ValidNewID(id string) bool {
	return SafeID(id) && utf8.ValidString(id) && !strings.ContainsAny(id, "*?[],") &&
		!strings.ContainsFunc(id, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
}

func (s *Store) path(k Key) string { return filepath.Join(s.dir, string(k.State), k.ID) }

// Read returns a key file's text. It fails with [fs.ErrNotExist].
func (s *Store) Read(k Key) ([]byte, error) {
	if !SafeID(k.ID) {
		return nil, fmt.Errorf("no key can have the id %.300q: %w", k.ID, fs.ErrNotExist)
	}
	return os.ReadFile(s.path(k))
}

// Write files a key.
func (s *Store) Write(k Key, text []byte) error {
	if !SafeID(k.ID) {
		return fmt.Errorf("no key can have the id %.300q", k.ID)
	}
	return atomicfile.Write(s.path(k), text, atomicfile.Options{Perm: 0o600, NoFollow: true})
}

// List returns the ids in a state, in order.
func (s *Store) List(state State) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(s.dir, string(state)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	ids := make([]string, 0, len(entries))
	for _, entry := range entries {
		if SafeID(entry.Name()) && !entry.IsDir() {
			ids = append(ids, entry.Name())
		}
	}
	return ids, err
}

// Accepted is List(Accepted), read again only when the folder has changed. The caller must not change it.
func (s *Store) Accepted() ([]string, error) {
	info, err := os.Stat(filepath.Join(s.dir, string(Accepted)))
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if info.ModTime().Equal(s.listedAt) {
		return s.accepted, nil
	}
	settled := atomicfile.Settled(info.ModTime())
	s.listedAt = time.Time{}
	if s.accepted, err = s.List(Accepted); err == nil && settled {
		s.listedAt = info.ModTime()
	}
	return s.accepted, err
}

// Match returns the keys in the given states whose id matches a glob, or any of several divided by commas.
func (s *Store) Match(globs string, states ...State) ([]Key, error) {
	var found []Key
	for _, state := range states {
		ids, err := s.List(state)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			if id == globs || slices.ContainsFunc(module.SplitCommas(globs), func(glob string) bool { return pattern.Glob(glob, id) }) {
				found = append(found, Key{state, id})
			}
		}
	}
	return found, nil
}

// Change is what a salt/key event reports.
type Change struct {
	ID  string `arg:"id"`
	Act string `arg:"act"`
}

// The acts.
const (
	Accept = "accept"
	Reject = "reject"
	Delete = "delete"
)

// Also widens accepting or rejecting beyond the pending keys.
type Also struct {
	Accepted bool `arg:"include_accepted" doc:"reject accepted keys too"`
	Rejected bool `arg:"include_rejected" doc:"accept rejected keys too"`
	Denied   bool `arg:"include_denied" doc:"take denied keys too"`
}

// Sources lists the states whose keys an act applies to.
func (a Also) Sources(act string) []State {
	return slices.DeleteFunc(States(), func(state State) bool {
		taken := state == Pending || state == Denied && a.Denied ||
			state == Accepted && a.Accepted && act == Reject || state == Rejected && a.Rejected && act == Accept
		return !taken && act != Delete
	})
}

// Apply accepts, rejects or deletes keys. After an error it still returns the changes that it made.
func (s *Store) Apply(act string, keys []Key) ([]Change, error) {
	var changes []Change
	for _, k := range keys {
		var err error
		switch act {
		case Accept:
			err = s.move(k, Accepted)
		case Reject:
			err = s.move(k, Rejected)
		default:
			err = os.Remove(s.path(k))
		}
		if err != nil {
			return changes, err
		}
		if change := (Change{k.ID, act}); act != Delete || k.State != Denied || !slices.Contains(changes, change) {
			changes = append(changes, change)
		}
	}
	return changes, s.syncFolders()
}

func (s *Store) move(k Key, to State) error {
	if err := s.MakeFolders(); err != nil {
		return err
	}
	return os.Rename(s.path(k), s.path(Key{to, k.ID}))
}

// syncFolders keeps a power cut from bringing a deleted key back.
func (s *Store) syncFolders() error {
	for _, state := range States() {
		folder, err := os.Open(filepath.Join(s.dir, string(state)))
		if err == nil {
			err = errors.Join(folder.Sync(), folder.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Listing is keys as Salt shows them: the ids in each state. The states in always appear even with none.
func Listing(keys []Key, always ...State) *value.Dict {
	listing := value.NewDict()
	for _, state := range always {
		listing.Set(string(state), value.NewList())
	}
	for _, k := range keys {
		if !listing.Has(string(k.State)) {
			listing.Set(string(k.State), value.NewList())
		}
		listing.Get(string(k.State)).(*value.List).Append(k.ID)
	}
	return listing
}
