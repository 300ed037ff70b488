// Package pki reads and makes Salt's RSA key files, and proves them over TLS.
package pki

import (
	"crypto"
	"crypto/md5"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"natron/internal/atomicfile"
)

// The sizes of key that are accepted, in bits.
const (
	MinBits = 2048
	MaxBits = 8192
)

// LoadOrCreate returns the key in dir/name.pem, which it first makes if there is none, and sees that name.pub is there.
func LoadOrCreate(dir, name string, bits int) (*rsa.PrivateKey, error) {
	path := filepath.Join(dir, name+".pem")
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = create(path, bits)
	}
	if err != nil {
		return nil, err
	}
	key, err := ParsePrivate(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	public := filepath.Join(dir, name+".pub")
	if _, err = os.Stat(public); errors.Is(err, fs.ErrNotExist) {
		err = atomicfile.Write(public, PublicPEM(&key.PublicKey), atomicfile.Options{Perm: 0o644})
	}
	return key, err
}

// Generate makes a key, and the text of its private file.
func Generate(bits int) (*rsa.PrivateKey, []byte, error) {
	if bits < MinBits || bits > MaxBits {
		return nil, nil, fmt.Errorf("keysize must be %d to %d, not %d", MinBits, MaxBits, bits)
	}
	key, err := rsa.GenerateKey(rand.Reader, bits)
	if err != nil {
		return nil, nil, err
	}
	return key, pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), nil
}

// create leaves the key of a process that got there first, as salt-call may beside its daemon.
func create(path string, bits int) ([]byte, error) {
	_, text, err := Generate(bits)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(filepath.Dir(path)), 0o755); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	draft := path + "." + rand.Text()
	if err := atomicfile.Write(draft, text, atomicfile.Options{Perm: 0o400}); err != nil {
		return nil, err
	}
	defer os.Remove(draft)
	if err := os.Link(draft, path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path)
}

// ParsePrivate reads a private key file.
func ParsePrivate(text []byte) (*rsa.PrivateKey, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("it holds no key in PEM form")
	}
	if block.Type == "RSA PRIVATE KEY" {
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	}
	key, err := x509.ParsePKCS8PrivateKey(block.Bytes)
	if private, ok := key.(*rsa.PrivateKey); ok || err != nil {
		return private, err
	}
	return nil, errors.New("it is not an RSA key")
}

// ParsePublic reads a public key file.
func ParsePublic(text []byte) (*rsa.PublicKey, error) {
	block, _ := pem.Decode(text)
	if block == nil {
		return nil, errors.New("it holds no key in PEM form")
	}
	if block.Type == "RSA PUBLIC KEY" {
		key, err := x509.ParsePKCS1PublicKey(block.Bytes)
		return checkPublic(key, err)
	}
	return checkPublic(x509.ParsePKIXPublicKey(block.Bytes))
}

func checkPublic(key crypto.PublicKey, err error) (*rsa.PublicKey, error) {
	if err != nil {
		return nil, err
	}
	public, ok := key.(*rsa.PublicKey)
	if !ok || public.N.BitLen() < MinBits || public.N.BitLen() > MaxBits {
		return nil, fmt.Errorf("it is not an RSA key of %d to %d bits", MinBits, MaxBits)
	}
	return public, nil
}

// PublicPEM is the text of a public key file.
func PublicPEM(key *rsa.PublicKey) []byte {
	der, _ := x509.MarshalPKIXPublicKey(key) // fails only for a type of key that it does not know
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
}

// Fingerprint is Salt's: the hash of a key file's base64 lines, with their line ends.
func Fingerprint(text []byte, hashType string) (string, error) {
	newHash, ok := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}[hashType]
	if !ok {
		return "", fmt.Errorf("natron does not support the hash_type %q", hashType)
	}
	sum := newHash()
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "-----") {
			sum.Write([]byte(line + "\n"))
		}
	}
	return strings.ReplaceAll(fmt.Sprintf("% x", sum.Sum(nil)), " ", ":"), nil
}
