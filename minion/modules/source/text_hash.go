package source

import "hash"

// Hasher returns what starts a hash of a type such as sha256.
func Hasher(name string) (func() hash.Hash, error) {
	_, err := newHash(name)
	return func() hash.Hash {
		h, _ := newHash(name)
		return h
	}, err
}
