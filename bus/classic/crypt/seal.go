// Package crypt is the cryptography of Salt's classic protocol. Every choice of algorithm in it is Salt's.
package crypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"
)

const (
	// KeySize is the size of a key before base64: 24 bytes for AES and 32 for the HMAC.
	KeySize = aesSize + sha256.Size
	aesSize = 24
	prefix  = "pickle::"
)

// ErrNotAuthentic is the error for a message that was not sealed with the key.
var ErrNotAuthentic = errors.New("the message was not sealed with this key")

// Key seals and opens messages.
type Key struct {
	// Text is the form in which the key is wrapped, hashed and stored.
	Text  string
	block cipher.Block
	mac   []byte
}

// NewKey makes a random key.
func NewKey() *Key {
	var raw [KeySize]byte
	_, _ = rand.Read(raw[:]) // it cannot fail
	return KeyOf(raw)
}

// KeyOf makes the key with these bytes.
func KeyOf(raw [KeySize]byte) *Key {
	block, _ := aes.NewCipher(raw[:aesSize]) // fails only for another size
	return &Key{base64.StdEncoding.EncodeToString(raw[:]), block, raw[aesSize:]}
}

// ParseKey reads a key's text.
func ParseKey(text string) (*Key, error) {
	raw, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(raw) != KeySize {
		return nil, errors.New("a key must be 56 bytes in base64")
	}
	return KeyOf([KeySize]byte(raw)), nil
}

// Seal encrypts and authenticates a message. The nonce is that of the request, in a reply, and otherwise "".
func (k *Key) Seal(nonce string, message []byte) []byte {
	var iv [aes.BlockSize]byte
	_, _ = rand.Read(iv[:]) // it cannot fail
	return k.seal(iv, nonce, message)
}

func (k *Key) seal(iv [aes.BlockSize]byte, nonce string, message []byte) []byte {
	size := len(prefix) + len(nonce) + len(message)
	padding := aes.BlockSize - size%aes.BlockSize
	out := append(make([]byte, 0, len(iv)+size+padding+sha256.Size), iv[:]...)
	out = append(append(append(out, prefix...), nonce...), message...)
	out = append(out, bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCBCEncrypter(k.block, iv[:]).CryptBlocks(out[len(iv):], out[len(iv):])
	return append(out, k.sum(out)...)
}

func (k *Key) sum(data []byte) []byte {
	mac := hmac.New(sha256.New, k.mac)
	mac.Write(data)
	return mac.Sum(nil)
}

// Open is the inverse of [Key.Seal]. If the message is authentic, it overwrites sealed.
func (k *Key) Open(nonce string, sealed []byte) ([]byte, error) {
	end := len(sealed) - sha256.Size
	if end < 2*aes.BlockSize || end%aes.BlockSize != 0 || !hmac.Equal(k.sum(sealed[:end]), sealed[end:]) {
		return nil, ErrNotAuthentic
	}
	plain := sealed[aes.BlockSize:end]
	cipher.NewCBCDecrypter(k.block, sealed[:aes.BlockSize]).CryptBlocks(plain, plain)
	padding := int(plain[len(plain)-1])
	if padding == 0 || padding > aes.BlockSize {
		return nil, ErrNotAuthentic
	}
	message, found := bytes.CutPrefix(plain[:len(plain)-padding], slices.Concat([]byte(prefix), []byte(nonce)))
	if !found {
		return nil, ErrNotAuthentic
	}
	return message, nil
}
