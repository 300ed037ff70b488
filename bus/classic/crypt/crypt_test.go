package crypt

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/big"
	"testing"
)

func countingKey() *Key {
	var raw [KeySize]byte
	for i := range raw {
		raw[i] = byte(i)
	}
	return KeyOf(raw)
}

// The vectors are Salt's output.
func TestSealMatchesSalt(t *testing.T) {
	const want = "00000000000000000000000000000000" + "3022078b3f845122a2dc322ce723eb99" +
		"6f924acbbfa669a898ac3a80591e006f96fd6df811c5aca4bb7c04507c4f217e"
	if got := hex.EncodeToString(countingKey().seal([16]byte{}, "", []byte("\x81\xa1a\x01"))); got != want {
		t.Errorf("got %s", got)
	}
}

func TestX931VerifiesSaltsSignature(t *testing.T) {
	n, _ := base64.StdEncoding.DecodeString("wutRwsCNcgJPlojlUQMvcMMAAO/B+Yk8qG3CpuxbfHEtdNMz8E2Izsc151w5HEFu3pf80vv+UyaL4f+jV8+1qSeuNZDckNsecBD8XoCpvSeF44eyzlqmc0yIfirQ3dLTBSrrDUn1IvgNPXoXpXQSled8LxErI6yQTdaZaD/luK8=")
	s, _ := base64.StdEncoding.DecodeString("UI6k+OVG3ot27ECu0de7Z6NjKmC0JMG2ibEA7oTlzKd052Q3d8Dk2E4e+RhLOHNN6jw6VAfghY0HJXbqhDSmFjKoAlCCDrXZDHo4j9yapa8j4VC1Se5urIuQEEotgeY5i2r9gTfUK9K/8yzKEfI+9vELWXBqNYq9XJkfS0hPUdI=")
	key := &rsa.PublicKey{N: new(big.Int).SetBytes(n), E: 65537}
	if !VerifyX931(key, "salt", s) {
		t.Error("Salt's signature was refused")
	}
	if VerifyX931(key, "malt", s) || VerifyX931(key, "salt", s[1:]) || VerifyX931(key, "salt", nil) {
		t.Error("a false signature passed")
	}
}

func TestX931SendsTheSmallerRoot(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 20 {
		message := fmt.Sprint(i)
		s := SignX931(key, message)
		if len(s) != key.Size() || !VerifyX931(&key.PublicKey, message, s) || new(big.Int).Lsh(new(big.Int).SetBytes(s), 1).Cmp(key.N) > 0 {
			t.Errorf("message %d", i)
		}
	}
}

func FuzzOnlyWhatWasSealedOpens(f *testing.F) {
	f.Add([]byte("12345678"), "", uint(0))
	f.Add(make([]byte, 64), "0123456789abcdef0123456789abcdef", uint(70))
	key := countingKey()
	f.Fuzz(func(t *testing.T, message []byte, nonce string, damaged uint) {
		if _, err := key.Open("", bytes.Clone(message)); err == nil {
			t.Fatal("bytes that were never sealed opened")
		}
		sealed := key.Seal(nonce, message)
		if got, err := key.Open(nonce, bytes.Clone(sealed)); err != nil || !bytes.Equal(got, message) {
			t.Fatalf("got %q, %v", got, err)
		}
		sealed[damaged%uint(len(sealed))] ^= 1
		if _, err := key.Open(nonce, sealed); err == nil {
			t.Fatal("a damaged message opened")
		}
	})
}
