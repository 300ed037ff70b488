package source

import (
	"cmp"
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"unicode"
)

// Sum is a hash of a file. The zero Sum is an unknown one.
type Sum struct {
	Type string `value:"hash_type"`
	Hex  string `value:"hsum"`
}

type hashType struct {
	name   string
	digits int
	start  func() hash.Hash
}

func hashTypes() [6]hashType {
	return [...]hashType{
		{"sha256", 64, sha256.New}, {"md5", 32, md5.New}, {"sha1", 40, sha1.New},
		{"sha224", 56, sha256.New224}, {"sha384", 96, sha512.New384}, {"sha512", 128, sha512.New},
	}
}

func newHash(name string) (hash.Hash, error) {
	for _, t := range hashTypes() {
		if t.name == name {
			return t.start(), nil
		}
	}
	return nil, fmt.Errorf("the hash type '%s' is none of md5, sha1, sha224, sha256, sha384 and sha512", name)
}

// HashFile hashes a local file.
func HashFile(path, hashType string) (Sum, error) {
	h, err := newHash(hashType)
	if err != nil {
		return Sum{}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return Sum{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Sum{}, err
	}
	// Most files are small, and the usual buffer would cost more than their hash.
	_, err = io.CopyBuffer(h, struct{ io.Reader }{file}, make([]byte, min(info.Size()+512, 256<<10)))
	return Sum{hashType, hex.EncodeToString(h.Sum(nil))}, err
}

// Matches reports whether the file at path has this hash.
func (s Sum) Matches(path string) (bool, error) {
	actual, err := HashFile(path, s.Type)
	return err == nil && actual == s, err
}

// ParseSum reads "type=hex", "type:hex", or hex digits whose number tells the type.
func ParseSum(text string) (Sum, error) {
	name, digits, named := strings.Cut(strings.Replace(text, ":", "=", 1), "=")
	if !named {
		name, digits = "", text
	}
	sum := sumOf(strings.TrimSpace(digits))
	if sum.Hex == "" || named && !strings.EqualFold(strings.TrimSpace(name), sum.Type) {
		return Sum{}, fmt.Errorf("'%s' is no md5, sha1, sha224, sha256, sha384 or sha512 hash, nor the URL of a file of hashes", text)
	}
	return sum, nil
}

func sumOf(digits string) Sum {
	for _, t := range hashTypes() {
		if len(digits) == t.digits && strings.Trim(digits, "0123456789abcdefABCDEF") == "" {
			return Sum{t.name, strings.ToLower(digits)}
		}
	}
	return Sum{}
}

// ExpectedSum works out what [Options] Hash says of the source, also of a salt:// one.
func (f *File) ExpectedSum(ctx context.Context) (Sum, error) {
	location := f.opts.Hash
	if !strings.Contains(location, "://") && !filepath.IsAbs(location) {
		return ParseSum(location)
	}
	list, err := New(ctx, f.view, location, Options{Env: f.Env, InsecureTLS: f.opts.InsecureTLS})
	if err != nil {
		return Sum{}, err
	}
	text, err := list.Read(ctx)
	if err != nil {
		// Not wrapped: it is not the source that is missing.
		return Sum{}, fmt.Errorf("cannot read source_hash: %s", err.Error())
	}
	sum := findSum(text, f.opts.HashName, f.opts.Target, filepath.Base(f.opts.Target), f.URL, f.Base())
	if sum.Hex == "" {
		return Sum{}, fmt.Errorf("%s holds no hash", list)
	}
	return sum, nil
}

// Base is the source's file name.
func (f *File) Base() string {
	if f.web != nil {
		return path.Base(f.web.Path)
	}
	return filepath.Base(f.Path)
}

// findSum takes the hash from the line for the first of names that has one, or else the first hash of all.
func findSum(text string, names ...string) Sum {
	var first Sum
	found := make([]Sum, len(names))
	for line := range strings.Lines(text) {
		var sum Sum
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			sum = cmp.Or(sum, sumOf(word))
		}
		first = cmp.Or(first, sum)
		for i, name := range names {
			if name != "" && name != "." && mentions(strings.TrimSpace(line), name) {
				found[i] = cmp.Or(found[i], sum)
			}
		}
	}
	return cmp.Or(append(found, first)...)
}

// mentions knows "HASH  name", "name HASH" and BSD's "SHA256 (name) = HASH".
func mentions(line, name string) bool {
	before, ends := strings.CutSuffix(line, name)
	after, starts := strings.CutPrefix(line, name)
	return ends && before != strings.TrimRight(before, " \t/\\*") ||
		starts && after != strings.TrimLeft(after, " \t") ||
		strings.Contains(line, "("+name+")")
}

// verified makes content fail at its end if it lacks the source's hash.
func (f *File) verified(content io.ReadCloser) io.ReadCloser {
	h, err := newHash(f.Sum.Type)
	if err != nil || content == nil || f.Sum.Hex == "" {
		return content // no hash is known
	}
	return &verifier{content, h, f}
}

type verifier struct {
	io.ReadCloser
	hash hash.Hash
	file *File
}

func (r *verifier) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.hash.Write(p[:n])
	if errors.Is(err, io.EOF) {
		err = cmp.Or(r.file.check(hex.EncodeToString(r.hash.Sum(nil))), err)
	}
	return n, err
}

func (f *File) check(actual string) error {
	if actual == f.Sum.Hex {
		return nil
	}
	return fmt.Errorf("%s has the %s checksum %s, and should have %s", f, f.Sum.Type, actual, f.Sum.Hex)
}
