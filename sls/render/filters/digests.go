package filters

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"math/big"
	"strings"
	"unicode/utf8"

	"natron/internal/value"
	"natron/sls/render/py"
)

func digestFilters() map[string]py.Func {
	filters := map[string]py.Func{
		"base64_encode": py.Unary(func(x any) string {
			py.CheckSize(len(py.AsBytes(x))/3, 4)
			return base64.StdEncoding.EncodeToString([]byte(py.AsBytes(x)))
		}),
		"base64_decode": py.Unary(decodeBase64),
		"hmac_compute":  with(func(x any, p py.Bound) string { return hex.EncodeToString(sign(x, p)) }, "shared_secret"),
		"hmac": with(func(x any, p py.Bound) bool {
			return hmac.Equal([]byte(base64.StdEncoding.EncodeToString(sign(x, p))), []byte(py.AsBytes(p.Get(1))))
		}, "shared_secret", "challenge_hmac"),
		"uuid":        py.Unary(uuid),
		"random_hash": with(randomHash, "hash_type?"),
		"rand_str":    with(randomHash, "hash_type?"),
		"random_str": py.Unary(func(x any) string {
			return base64.StdEncoding.EncodeToString(randomBytes(py.AsInt(x)))[:py.AsInt(x)]
		}),
		"gen_mac": onText(func(prefix string) string {
			return prefix + ":" + strings.ReplaceAll(fmt.Sprintf("% X", randomBytes(3)), " ", ":")
		}),
	}
	for _, name := range []string{"md5", "sha1", "sha256", "sha512"} {
		filters[name] = py.Unary(func(x any) string { return digest(name, strings.NewReader(py.AsBytes(x))) })
	}
	return filters
}

func digest(algorithm string, data io.Reader) string {
	begin := map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}[algorithm]
	if begin == nil {
		py.Raise("unknown hash type '%s'", algorithm)
	}
	h := begin()
	py.Must(io.Copy(h, data))
	return hex.EncodeToString(h.Sum(nil))
}

func sign(x any, p py.Bound) []byte {
	h := hmac.New(sha256.New, []byte(py.AsBytes(p.Get(0))))
	py.Must(io.WriteString(h, py.AsBytes(x)))
	return h.Sum(nil)
}

// decodeBase64 skips what is not in the alphabet, as Python does.
func decodeBase64(x any) any {
	data := py.Must(base64.StdEncoding.DecodeString(strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && r != '_' && (py.IsWord(r) || strings.ContainsRune("+/=", r)) {
			return r
		}
		return -1
	}, py.AsBytes(x))))
	if utf8.Valid(data) {
		return string(data)
	}
	return value.Bytes(data)
}

// uuid is version 5, in the name space that Salt uses.
func uuid(x any) string {
	id := sha1.Sum([]byte("\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e" + py.AsBytes(x)))
	id[6], id[8] = id[6]&0x0f|0x50, id[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
}

func randomBytes(n int) []byte {
	py.CheckSize(n, 2)
	data := make([]byte, n)
	py.Must(rand.Read(data))
	return data
}

func randomHash(x any, p py.Bound) string {
	n := py.Must(rand.Int(rand.Reader, new(big.Int).SetUint64(uint64(max(py.AsInt(x), 0))+1)))
	return digest(p.Text(0, "md5"), strings.NewReader(n.String()))
}
