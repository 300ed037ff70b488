package render

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"

	"natron/internal/lru"
	"natron/internal/value"
	"natron/minion/host"
)

const (
	messageBegin = "-----BEGIN PGP MESSAGE-----"
	messageEnd   = "-----END PGP MESSAGE-----"
)

// plaintexts saves a process for each secret of each minion's pillar. It is keyed by the state of the keys too.
var plaintexts = lru.Cache[[sha256.Size]byte, string]{Limit: 20_000}

func runGPG(ctx context.Context, r *Run, input any) (any, error) {
	data, err := Decrypt(ctx, r.View, "gpg", input)
	if err != nil {
		return nil, r.fail(0, err)
	}
	return data, nil
}

// Decrypt replaces each PGP message in the text values of data, in place where it can. One that cannot be
// decrypted is an error. It runs gpg itself, which alone can use keys as GnuPG 2 stores them, and its agent.
func Decrypt(ctx context.Context, v *host.View, renderer string, data any) (any, error) {
	if renderer != "gpg" {
		return nil, fmt.Errorf("natron decrypts only with gpg, not with '%s'", renderer)
	}
	d := decrypter{View: v, keyDir: cmp.Or(v.Config.Options.Text("gpg_keydir"), filepath.Join(v.Config.Dir, "gpgkeys"))}
	if info, err := os.Stat(filepath.Join(d.keyDir, "private-keys-v1.d")); err == nil {
		d.keysChanged = info.ModTime()
	}
	return d.all(ctx, data)
}

type decrypter struct {
	*host.View
	keyDir      string
	keysChanged time.Time
}

func (d decrypter) all(ctx context.Context, data any) (_ any, err error) {
	switch data := data.(type) {
	case string:
		return d.text(ctx, data)
	case *value.List:
		for i := 0; i < len(data.Items) && err == nil; i++ {
			data.Items[i], err = d.all(ctx, data.Items[i])
		}
	case *value.Dict:
		for i, e := range data.Entries() {
			if data.Entries()[i].Value, err = d.all(ctx, e.Value); err != nil {
				return nil, fmt.Errorf("%s: %w", value.Str(e.Key), err)
			}
		}
	}
	return data, err
}

func (d decrypter) text(ctx context.Context, text string) (any, error) {
	if !strings.Contains(text, messageBegin) {
		return text, nil
	}
	var plain strings.Builder
	for {
		before, rest, found := strings.Cut(text, messageBegin)
		if plain.WriteString(before); !found {
			break
		}
		var body string
		body, text, _ = strings.Cut(rest, messageEnd)
		secret, err := d.message(ctx, messageBegin+strings.ReplaceAll(body, `\n`, "\n")+messageEnd)
		if err != nil {
			return nil, err
		}
		plain.WriteString(secret)
	}
	whole := strings.TrimRight(plain.String(), "\n")
	if !utf8.ValidString(whole) {
		return value.Bytes(whole), nil
	}
	return whole, nil
}

func (d decrypter) message(ctx context.Context, armored string) (string, error) {
	key := sha256.Sum256(fmt.Append(nil, d.keyDir, d.keysChanged, armored))
	return plaintexts.Get(key, 1+len(armored)>>10, func() (string, error) {
		argv := []string{"gpg", "--homedir", d.keyDir, "--batch", "--no-tty", "--quiet", "--decrypt"}
		out, err := d.ProbeWith(ctx, host.Command{Argv: argv, Stdin: armored + "\n", Timeout: time.Minute})
		secret := out.Stdout
		out.Stdout = ""
		if err = cmp.Or(err, out.Err()); err != nil {
			return "", fmt.Errorf("a value cannot be decrypted with the keys in %s: %w", d.keyDir, err)
		}
		return secret, nil
	})
}
