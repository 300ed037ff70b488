package crypt

import (
	"bytes"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha1" // links the hash that crypto.SHA1 names
	"encoding/base64"
	"math/big"
	"strings"
)

// Cipher is RSA-OAEP with one of two hashes.
type Cipher struct{ hash crypto.Hash }

// Signer is RSA with PKCS #1 v1.5 and one of two hashes.
type Signer struct{ hash crypto.Hash }

// DefaultSigner is the name of the one that a minion means when it names none.
const DefaultSigner = "PKCS1v15-SHA1"

func hashNamed(family, name string) (crypto.Hash, bool) {
	if name == family+"-SHA224" {
		return crypto.SHA224, true
	}
	return crypto.SHA1, name == "" || name == family+"-SHA1"
}

// CipherNamed reads a request's enc_algo.
func CipherNamed(name string) (Cipher, bool) {
	hash, known := hashNamed("OAEP", name)
	return Cipher{hash}, known
}

// SignerNamed reads a request's sig_algo.
func SignerNamed(name string) (Signer, bool) {
	hash, known := hashNamed("PKCS1v15", name)
	return Signer{hash}, known
}

// Wrap encrypts a short secret for the holder of a key.
func (c Cipher) Wrap(to *rsa.PublicKey, secret []byte) ([]byte, error) {
	return rsa.EncryptOAEP(c.hash.New(), rand.Reader, to, secret, nil)
}

// Unwrap is the inverse of [Cipher.Wrap].
func (c Cipher) Unwrap(key *rsa.PrivateKey, wrapped []byte) ([]byte, error) {
	return rsa.DecryptOAEP(c.hash.New(), nil, key, wrapped, nil)
}

func (s Signer) digest(message []byte) []byte {
	hash := s.hash.New()
	hash.Write(message)
	return hash.Sum(nil)
}

// Sign signs a message.
func (s Signer) Sign(key *rsa.PrivateKey, message []byte) ([]byte, error) {
	return rsa.SignPKCS1v15(nil, key, s.hash, s.digest(message))
}

// Verify checks what [Signer.Sign] made.
func (s Signer) Verify(key *rsa.PublicKey, message, signature []byte) error {
	return rsa.VerifyPKCS1v15(key, s.hash, s.digest(message), signature)
}

// Vouch signs a master's public key file, for minions with verify_master_pubkey_sign. It returns a line of base64.
func (s Signer) Vouch(key *rsa.PrivateKey, publicFile []byte) (string, error) {
	signature, err := s.Sign(key, []byte(CleanKey(publicFile)))
	return base64.StdEncoding.EncodeToString(signature) + "\n", err
}

// CleanKey is a key file as it is sent. A minion compares it, as text, with the copy that it keeps.
func CleanKey(file []byte) string {
	return strings.ReplaceAll(strings.TrimSpace(string(file)), "\r\n", "\n")
}

func x931Block(key *rsa.PublicKey, message string) *big.Int {
	block := append([]byte{0x6b}, bytes.Repeat([]byte{0xbb}, key.Size()-len(message)-3)...)
	return new(big.Int).SetBytes(append(append(append(block, 0xba), message...), 0xcc))
}

// SignX931 is raw RSA on a short message. It does not run in constant time, so no peer may choose the message or
// have it repeated.
func SignX931(key *rsa.PrivateKey, message string) []byte {
	s := new(big.Int).Exp(x931Block(&key.PublicKey, message), key.D, key.N)
	if other := new(big.Int).Sub(key.N, s); other.Cmp(s) < 0 {
		s = other
	}
	return s.FillBytes(make([]byte, key.Size()))
}

// VerifyX931 checks what [SignX931] made.
func VerifyX931(key *rsa.PublicKey, message string, signature []byte) bool {
	if len(signature) > key.Size() {
		return false
	}
	block := x931Block(key, message)
	m := new(big.Int).Exp(new(big.Int).SetBytes(signature), big.NewInt(int64(key.E)), key.N)
	return m.Cmp(block) == 0 || m.Sub(key.N, m).Cmp(block) == 0
}
