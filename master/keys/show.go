package keys

import (
	"errors"
	"io/fs"
	"strings"

	"natron/bus/pki"
	"natron/internal/value"
)

// Local is where listings put the master's own key.
const Local State = "local"

// Texts gives the text of each key, by state and id.
func (s *Store) Texts(keys []Key) (*value.Dict, error) {
	return s.describe(keys, func(text []byte) (string, error) { return string(text), nil })
}

// Fingerprints gives the fingerprint of each key, by state and id. An empty hashType is the configured one.
func (s *Store) Fingerprints(keys []Key, hashType string) (*value.Dict, error) {
	if hashType == "" {
		hashType = s.hashType
	}
	return s.describe(keys, func(text []byte) (string, error) { return pki.Fingerprint(text, hashType) })
}

// Named makes the keys of these ids in one state.
func Named(state State, ids []string) []Key {
	named := make([]Key, len(ids))
	for i, id := range ids {
		named[i] = Key{state, id}
	}
	return named
}

// ListNamed lists the keys of the state that a word such as "accepted" or "pre" names, or of all.
func (s *Store) ListNamed(word string) (*value.Dict, error) {
	for prefix, states := range map[string][]State{
		"acc": {Accepted}, "pre": {Pending}, "un": {Pending}, "rej": {Rejected}, "den": {Denied}, "all": States(), "*": States(),
	} {
		if strings.HasPrefix(word, prefix) {
			found, err := s.Match("*", states...)
			return Listing(found, states...), err
		}
	}
	return nil, errors.New("the keys to list are accepted, unaccepted, rejected, denied or all")
}

// Own names the master's key files, for [Store.Fingerprints].
func Own() []Key { return Named(Local, []string{"master.pem", "master.pub"}) }

func (s *Store) describe(keys []Key, show func([]byte) (string, error)) (*value.Dict, error) {
	described := value.NewDict()
	for _, k := range keys {
		text, err := s.Read(Key{State(strings.TrimPrefix(string(k.State), string(Local))), k.ID})
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var shown string
		if err == nil {
			shown, err = show(text)
		}
		if err != nil {
			return nil, err
		}
		if !described.Has(string(k.State)) {
			described.Set(string(k.State), value.NewDict())
		}
		described.Dict(string(k.State)).Set(k.ID, shown)
	}
	return described, nil
}
