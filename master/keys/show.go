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

// Own names the master's key files, for [Store.Fingerprints].
func Own() []Key { return []Key{{Local, "master.pem"}, {Local, "master.pub"}} }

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
