package ssh

import (
	"cmp"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"strings"
)

// key is a line of an authorized_keys file. In known_hosts, the hosts stand where the options do.
type key struct {
	options       string
	enc, material string
	comment       string
}

func isKeyType(word string) bool {
	word = strings.TrimPrefix(word, "sk-")
	return strings.HasPrefix(word, "ssh-") || strings.HasPrefix(word, "ecdsa-") || strings.HasPrefix(word, "rsa-sha2-")
}

// fullType spells out the short names of key types.
func fullType(enc string) string {
	return cmp.Or(map[string]string{
		"r": "ssh-rsa", "rsa": "ssh-rsa", "d": "ssh-dss", "dsa": "ssh-dss", "dss": "ssh-dss",
		"e": "ecdsa-sha2-nistp256", "ecdsa": "ecdsa-sha2-nistp256", "ed25519": "ssh-ed25519",
	}[enc], enc)
}

// cutUnquoted cuts text at the first of the separators that is not within double quotes.
func cutUnquoted(text, separators string) (before, after string) {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch {
		case strings.HasPrefix(text[i:], `\"`):
			i++
		case text[i] == '"':
			quoted = !quoted
		case !quoted && strings.IndexByte(separators, text[i]) >= 0:
			return text[:i], strings.TrimSpace(text[i+1:])
		}
	}
	return text, ""
}

func cutWord(text string) (word, rest string) { return cutUnquoted(strings.TrimSpace(text), " \t") }

func parseKey(line string) (k key, ok bool) {
	first, rest := cutWord(line)
	if second, _ := cutWord(rest); isKeyType(second) {
		k.options = first
		first, rest = cutWord(rest)
	}
	k.enc = first
	k.material, k.comment = cutWord(rest)
	return k, isKeyType(k.enc) && k.material != "" && !strings.HasPrefix(k.options, "#")
}

func (k key) String() string {
	return strings.TrimSpace(strings.Join([]string{k.options, k.enc, k.material, k.comment}, " "))
}

func (k key) optionList() (list []string) {
	for rest := k.options; rest != ""; {
		var option string
		option, rest = cutUnquoted(rest, ",")
		list = append(list, option)
	}
	return list
}

// errNotBase64 is the fault of a key that is useless, but whose line is harmless.
var errNotBase64 = errors.New("the public key is not in base64")

// tolerate makes a warning of errNotBase64, where Salt goes on with such a key.
func tolerate(err error) (warnings []string, _ error) {
	if errors.Is(err, errNotBase64) {
		return []string{err.Error()}, nil
	}
	return nil, err
}

// check makes sure that the line would be read back as this key, and no other.
func (k key) check() error {
	if k.material == "" {
		return errors.New("the public key is empty")
	}
	if !isKeyType(k.enc) {
		return fmt.Errorf("'%s' is not a type of key", k.enc)
	}
	if again, _ := parseKey(k.String()); again != k {
		return errors.New("the key's options have an unclosed quote, or white space outside quotes")
	}
	if _, err := base64.StdEncoding.DecodeString(k.material); err != nil {
		return errNotBase64
	}
	return nil
}

type hashArg struct {
	HashType string `arg:"fingerprint_hash_type" default:"sha256" doc:"the hash of fingerprints: md5, sha1, sha256 or sha512"`
}

func (a hashArg) fingerprint(k key) (string, error) {
	newHash := map[string]func() hash.Hash{"md5": md5.New, "sha1": sha1.New, "sha256": sha256.New, "sha512": sha512.New}[strings.ToLower(a.HashType)]
	if newHash == nil {
		return "", fmt.Errorf("the fingerprint_hash_type '%s' is not supported", a.HashType)
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", k.digest(newHash())), " ", ":"), nil
}

func (k key) digest(h hash.Hash) []byte {
	raw, _ := base64.StdEncoding.DecodeString(k.material) // a damaged key gets a fingerprint that matches none
	h.Write(raw)
	return h.Sum(nil)
}

// has reports whether the key has a fingerprint, given in Salt's form or in OpenSSH's.
func (a hashArg) has(k key, fingerprint string) bool {
	own, err := a.fingerprint(k)
	return err == nil && strings.EqualFold(own, fingerprint) || fingerprint == "SHA256:"+base64.RawStdEncoding.EncodeToString(k.digest(sha256.New()))
}
