// Package hashutil hashes, signs and encodes text.
package hashutil

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
)

// Module lists what package hashutil offers.
var Module = module.New("hashutil",
	module.Func("digest", digest, "Return the hash of a text.", "salt '*' hashutil.digest text sha256").Harmless(),
	module.Func("digest_file", digestFile, "Return the hash of a file.", "salt '*' hashutil.digest_file /etc/hosts sha256").Harmless(),
	digestBy("md5"),
	digestBy("sha256"),
	digestBy("sha512"),
	module.Func("base64_b64encode", encode, "Encode text as base64, on one line.", "salt '*' hashutil.base64_b64encode text").Harmless(),
	module.Func("base64_encodestring", encodeLines, "Encode text as base64, in lines of 76 characters.", "salt '*' hashutil.base64_encodestring text").Harmless(),
	module.Func("base64_encodefile", encodeFile, "Return a file as base64, in lines of 76 characters.", "salt '*' hashutil.base64_encodefile /etc/hosts").Harmless(),
	module.Func("base64_b64decode", decode, "Decode base64.", "salt '*' hashutil.base64_b64decode dGV4dA==").Alias("base64_decodestring").Harmless(),
	module.Func("base64_decodefile", decodeFile, "Decode base64 into a file.", "salt '*' hashutil.base64_decodefile dGV4dA== /tmp/out"),
	module.Func("hmac_compute", hmacCompute, "Return the HMAC-SHA256 of a text, in hex.", "salt '*' hashutil.hmac_compute text secret").Harmless(),
	module.Func("hmac_signature", hmacSignature, "Check an HMAC-SHA256 that is in base64.", "salt '*' hashutil.hmac_signature text secret c2lnbmF0dXJl").Harmless(),
	module.Func("github_signature", githubSignature, "Check the signature of a GitHub webhook.", "salt '*' hashutil.github_signature body secret challenge_hmac=sha1=0a1b").Harmless(),
)

type textArgs struct {
	Text string `arg:"instr,required" doc:"the text"`
}

type typeArgs struct {
	Type string `arg:"checksum" default:"md5" doc:"md5, sha1, sha224, sha256, sha384 or sha512"`
}

type digestArgs struct {
	textArgs
	typeArgs
}

func sum(h hash.Hash, text string) []byte {
	h.Write([]byte(text))
	return h.Sum(nil)
}

// Digest returns the hash of a text, in hex.
func Digest(hashType, text string) (string, error) {
	start, err := source.Hasher(hashType)
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(sum(start(), text)), nil
}

func digest(_ context.Context, _ *host.Host, a digestArgs) (string, error) {
	return Digest(a.Type, a.Text)
}

func digestBy(hashType string) *module.Function {
	hashText := func(_ context.Context, _ *host.Host, a textArgs) (string, error) { return Digest(hashType, a.Text) }
	return module.Func(hashType+"_digest", hashText, "Return the "+hashType+" hash of a text.", "salt '*' hashutil."+hashType+"_digest text").Harmless()
}

type fileArgs struct {
	Path string `arg:"infile,required" alias:"fname" doc:"the file"`
}

type digestFileArgs struct {
	fileArgs
	typeArgs
}

func digestFile(_ context.Context, _ *host.Host, a digestFileArgs) (string, error) {
	found, err := source.HashFile(a.Path, a.Type)
	return found.Hex, err
}

func encode(_ context.Context, _ *host.Host, a textArgs) (string, error) {
	return base64.StdEncoding.EncodeToString([]byte(a.Text)), nil
}

func inLines(data []byte) string {
	const bytesPerLine = 57
	var out []byte
	for chunk := range slices.Chunk(data, bytesPerLine) {
		out = append(base64.StdEncoding.AppendEncode(out, chunk), '\n')
	}
	return string(out)
}

func encodeLines(_ context.Context, _ *host.Host, a textArgs) (string, error) {
	return inLines([]byte(a.Text)), nil
}

func encodeFile(_ context.Context, _ *host.Host, a fileArgs) (string, error) {
	data, err := os.ReadFile(a.Path)
	return inLines(data), err
}

// decoded skips white space, which YAML's folded text brings in.
func (a textArgs) decoded() ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(a.Text), ""))
}

func decode(_ context.Context, _ *host.Host, a textArgs) (any, error) {
	data, err := a.decoded()
	if utf8.Valid(data) {
		return string(data), err
	}
	return value.Bytes(data), err
}

type decodeFileArgs struct {
	textArgs
	Path string `arg:"outfile,required" doc:"the file to write"`
}

func decodeFile(_ context.Context, h *host.Host, a decodeFileArgs) (bool, error) {
	data, err := a.decoded()
	if err != nil {
		return false, err
	}
	return true, h.WriteFile(a.Path, data, host.WriteOptions{})
}

type hmacArgs struct {
	Text   string `arg:"string,required" doc:"what is signed"`
	Secret string `arg:"shared_secret,required" doc:"the key"`
}

func (a hmacArgs) signed(start func() hash.Hash) []byte {
	return sum(hmac.New(start, []byte(a.Secret)), a.Text)
}

func hmacCompute(_ context.Context, _ *host.Host, a hmacArgs) (string, error) {
	return hex.EncodeToString(a.signed(sha256.New)), nil
}

type signatureArgs struct {
	hmacArgs
	Claimed string `arg:"challenge_hmac,required" doc:"the signature to check"`
}

func hmacSignature(_ context.Context, _ *host.Host, a signatureArgs) (bool, error) {
	return hmac.Equal(base64.StdEncoding.AppendEncode(nil, a.signed(sha256.New)), []byte(a.Claimed)), nil
}

func githubSignature(_ context.Context, _ *host.Host, a signatureArgs) (bool, error) {
	hashType, claimed, _ := strings.Cut(a.Claimed, "=")
	start, err := source.Hasher(hashType)
	return err == nil && hmac.Equal(hex.AppendEncode(nil, a.signed(start)), []byte(claimed)), err
}
