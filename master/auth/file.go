package auth

import (
	"context"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"os"
	"strings"

	"github.com/GehirnInc/crypt"
	"github.com/GehirnInc/crypt/apr1_crypt"
	"github.com/GehirnInc/crypt/md5_crypt"
	"github.com/GehirnInc/crypt/sha256_crypt"
	"github.com/GehirnInc/crypt/sha512_crypt"
	"golang.org/x/crypto/bcrypt"

	"natron/internal/module"
	"natron/internal/value"
)

// passwordFile reads its file at each use, so an edit takes effect at once.
type passwordFile struct {
	Path          string `arg:"^filename,required"`
	Type          string `arg:"^filetype" default:"text"`
	Hash          string `arg:"^hashtype" default:"plaintext"`
	Separator     string `arg:"^field_separator" default:":"`
	NameField     int    `arg:"^username_field" default:"1"`
	PasswordField int    `arg:"^password_field" default:"2"`
	Realm         string `arg:"^realm"`
}

func digests() map[string]func() hash.Hash {
	return map[string]func() hash.Hash{
		"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	}
}

func newPasswordFile(settings *value.Dict) (backend, error) {
	var f passwordFile
	switch err := module.BindKnown(&f, settings); {
	case err != nil:
		return nil, err
	case f.Type == "htpasswd":
		f.Separator, f.NameField, f.PasswordField = ":", 1, 2
	case f.Type == "htdigest" && f.Realm == "":
		return nil, errors.New("the ^filetype htdigest needs a ^realm")
	case f.Type == "htdigest":
		f.Separator, f.NameField, f.PasswordField, f.Hash = ":", 1, 3, "md5"
	case f.Type != "text":
		return nil, errors.New("^filetype must be text, htpasswd or htdigest")
	case f.Hash != "plaintext" && digests()[f.Hash] == nil:
		return nil, errors.New("^hashtype must be plaintext, md5, sha1, sha224, sha256, sha384 or sha512")
	case f.NameField < 1 || f.PasswordField < 1 || f.Separator == "":
		return nil, errors.New("fields count from 1, and ^field_separator cannot be empty")
	}
	return f, nil
}

func (f passwordFile) look(_ context.Context, name string) (account, error) {
	text, err := os.ReadFile(f.Path)
	if err != nil {
		return account{}, err
	}
	for line := range strings.Lines(value.TrimBOM(string(text))) {
		fields := strings.Split(strings.TrimSpace(line), f.Separator)
		if len(fields) < max(f.NameField, f.PasswordField) || strings.HasPrefix(line, "#") || fields[f.NameField-1] != name {
			continue
		}
		if secret := fields[f.PasswordField-1]; secret != "" && (f.Type != "htdigest" || fields[1] == f.Realm) {
			return account{secret: secret}, nil
		}
	}
	return account{}, errDenied
}

func (f passwordFile) verify(ctx context.Context, name, password string) (account, error) {
	found, err := f.look(ctx, name)
	if err != nil {
		return found, err
	}
	if f.Type == "htpasswd" {
		return found, verifyHtpasswd(found.secret, password)
	}
	if f.Type == "htdigest" {
		password = name + ":" + f.Realm + ":" + password
	}
	if newHash := digests()[f.Hash]; newHash != nil {
		digest := newHash()
		digest.Write([]byte(password))
		password = hex.EncodeToString(digest.Sum(nil))
	}
	return found, deniedUnless(sameSecret(found.secret, password))
}

func deniedUnless(right bool) error {
	if !right {
		return errDenied
	}
	return nil
}

func verifyHtpasswd(stored, password string) error {
	if strings.HasPrefix(stored, "$2") {
		return deniedUnless(bcrypt.CompareHashAndPassword([]byte(stored), []byte(password)) == nil)
	}
	if digest, isSHA := strings.CutPrefix(stored, "{SHA}"); isSHA {
		sum := sha1.Sum([]byte(password))
		return deniedUnless(sameSecret(digest, base64.StdEncoding.EncodeToString(sum[:])))
	}
	for prefix, scheme := range map[string]func() crypt.Crypter{"$apr1$": apr1_crypt.New, "$1$": md5_crypt.New, "$5$": sha256_crypt.New, "$6$": sha512_crypt.New} {
		if strings.HasPrefix(stored, prefix) {
			return deniedUnless(scheme().Verify(stored, []byte(password)) == nil)
		}
	}
	return fmt.Errorf("%w: natron reads only bcrypt, MD5, SHA-1 and SHA-2 entries of htpasswd", errDenied)
}
