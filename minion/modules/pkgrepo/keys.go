package pkgrepo

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/source"
)

const trustedDir = "/etc/apt/trusted.gpg.d"

// keyIDs are the ends of fingerprints, in upper-case hex.
type keyIDs []string

// ParseArg implements [module.Parser]. YAML makes a number of 0x1234ABCD.
func (ids *keyIDs) ParseArg(v any) error {
	for _, item := range value.OneOrMany(v) {
		id := strings.TrimPrefix(strings.ToUpper(strings.ReplaceAll(value.Str(item), " ", "")), "0X")
		if _, isText := item.(string); !isText && len(id) != 8 && len(id) != 16 {
			id = fmt.Sprintf("%08X", item)
		}
		if len(id) < 8 || strings.Trim(id, "0123456789ABCDEF") != "" {
			return module.WrongType("a key's id or fingerprint, in at least 8 hex digits", item)
		}
		*ids = append(*ids, id)
	}
	return nil
}

type keyArgs struct {
	KeyURL    string `arg:"key_url,line" alias:"path" doc:"apt: the address of its signing key"`
	KeyText   string `arg:"key_text" alias:"text" doc:"apt: its signing key"`
	KeyServer string `arg:"keyserver,word" doc:"apt: the server that has keyid"`
	KeyIDs    keyIDs `arg:"keyid" doc:"apt: the id or fingerprint of its signing key, or a list"`
	Insecure  bool   `arg:"allow_insecure_key" default:"true" doc:"apt: accept a key_url that begins with http:"`
	SaltEnv   string `arg:"saltenv" doc:"the environment of a salt:// key"`
}

func (k keyArgs) given() bool { return k.KeyURL != "" || k.KeyText != "" || len(k.KeyIDs) > 0 }

func (k keyArgs) check() error {
	switch {
	case k.KeyURL != "" && k.KeyText != "":
		return errors.New("give either 'key_url' or 'key_text', not both")
	case len(k.KeyIDs) > 0 && k.KeyURL+k.KeyText+k.KeyServer == "":
		return errors.New("'keyid' needs 'keyserver'")
	case !k.Insecure && strings.HasPrefix(k.KeyURL, "http:"):
		return errors.New("'key_url' begins with http:, and 'allow_insecure_key' is False")
	}
	return nil
}

// file is where the key goes: to the file that the line trusts, or else among those that apt trusts for all.
func (k keyArgs) file(signedBy string) string {
	if filepath.IsAbs(signedBy) && !strings.Contains(signedBy, ",") {
		return signedBy
	}
	sum := sha256.Sum256([]byte(k.KeyURL + k.KeyText + strings.Join(k.KeyIDs, ",")))
	return fmt.Sprintf("%s/salt-%x.gpg", trustedDir, sum[:6])
}

// publicKey is a primary key with the packets that follow it.
type publicKey struct {
	fingerprints []string // its own and its subkeys'
	packets      []byte
}

func (k publicKey) is(id string) bool {
	return slices.ContainsFunc(k.fingerprints, func(fingerprint string) bool { return strings.HasSuffix(fingerprint, id) })
}

const armorStart = "-----BEGIN PGP PUBLIC KEY BLOCK-----"

// parseKeys reads a binary key ring, or any number of armoured ones.
func parseKeys(text string) ([]publicKey, error) {
	blocks := strings.Split(text, armorStart)[1:]
	if len(blocks) == 0 {
		return parsePackets(strings.NewReader(text))
	}
	var rings []io.Reader
	for _, block := range blocks {
		decoded, err := armor.Decode(strings.NewReader(armorStart + block))
		if err != nil {
			return nil, fmt.Errorf("its armour is damaged: %w", err)
		}
		rings = append(rings, decoded.Body)
	}
	return parsePackets(io.MultiReader(rings...))
}

func parsePackets(ring io.Reader) ([]publicKey, error) {
	const primaryTag, subkeyTag = 6, 14
	var keys []publicKey
	for packets := packet.NewOpaqueReader(ring); ; {
		p, err := packets.Next()
		if errors.Is(err, io.EOF) && len(keys) > 0 {
			return keys, nil
		}
		if err != nil || len(keys) == 0 && p.Tag != primaryTag {
			return nil, errors.New("it is no OpenPGP public key")
		}
		if p.Tag == primaryTag {
			keys = append(keys, publicKey{})
		}
		last := &keys[len(keys)-1]
		if p.Tag == primaryTag || p.Tag == subkeyTag {
			parsed, _ := p.Parse() // a key of an unknown kind is kept, but has no id to be found by
			if key, ok := parsed.(*packet.PublicKey); ok {
				last.fingerprints = append(last.fingerprints, fmt.Sprintf("%X", key.Fingerprint))
			}
		}
		out := bytes.NewBuffer(last.packets)
		if err := p.Serialize(out); err != nil {
			return nil, err
		}
		last.packets = out.Bytes()
	}
}

// writeKeys writes the form that apt expects of the file's name.
func writeKeys(ctx context.Context, h *host.Host, path string, keys []publicKey) error {
	var ring, armoured bytes.Buffer
	for _, key := range keys {
		ring.Write(key.packets)
	}
	if filepath.Ext(path) != ".asc" {
		return lines.Write(path, ring.String())(ctx, h)
	}
	w, err := armor.Encode(&armoured, "PGP PUBLIC KEY BLOCK", nil)
	if err != nil {
		return err
	}
	if _, err = ring.WriteTo(w); err != nil {
		return err
	}
	if err = w.Close(); err != nil {
		return err
	}
	return lines.Write(path, armoured.String()+"\n")(ctx, h)
}

// lookupURL is where a key server has a key, by the HKP protocol.
func lookupURL(server, id string) (string, error) {
	if !strings.Contains(server, "://") {
		server = "hkp://" + server
	}
	u, err := url.Parse(server)
	if err != nil {
		return "", err
	}
	if u.Scheme == "hkp" && u.Port() == "" {
		u.Host += ":11371"
	}
	u.Scheme, u.Path, u.RawQuery = strings.Replace(u.Scheme, "hkp", "http", 1), "/pks/lookup", "op=get&options=mr&search=0x"+id
	return u.String(), nil
}

func (k keyArgs) read(ctx context.Context, v *host.View, id string) (keys []publicKey, err error) {
	text, location := k.KeyText, k.KeyURL
	if text == "" && location == "" {
		location, err = lookupURL(k.KeyServer, id)
	}
	if text == "" && err == nil {
		text, err = source.Read(ctx, v, location, source.Options{Env: k.SaltEnv})
	}
	if err != nil {
		return nil, err
	}
	return parseKeys(text)
}

// fetch takes only the keys that were asked for by id, whatever else a server sends along.
func (k keyArgs) fetch(ctx context.Context, v *host.View) ([]publicKey, error) {
	if len(k.KeyIDs) == 0 {
		return k.read(ctx, v, "")
	}
	var wanted []publicKey
	for _, id := range k.KeyIDs {
		keys, err := k.read(ctx, v, id)
		keys = slices.DeleteFunc(keys, func(key publicKey) bool { return !key.is(id) })
		if len(keys) != 1 {
			return nil, cmp.Or(err, fmt.Errorf("%d keys with the id %s were found, not one", len(keys), id))
		}
		wanted = append(wanted, keys...)
	}
	return wanted, nil
}

func (k keyArgs) install(path string) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		keys, err := k.fetch(ctx, h.View)
		if err != nil {
			return err
		}
		return writeKeys(ctx, h, path, keys)
	}
}

// removeKeys edits the rings that apt trusts for every repository.
func removeKeys(ids keyIDs) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		paths, err := filepath.Glob(trustedDir + "/*")
		for _, path := range append(paths, "/etc/apt/trusted.gpg") {
			data, _ := os.ReadFile(path) // what apt cannot read as a key ring, it does not trust
			keys, _ := parseKeys(string(data))
			kept := slices.DeleteFunc(slices.Clone(keys), func(key publicKey) bool { return slices.ContainsFunc(ids, key.is) })
			switch {
			case len(kept) == len(keys):
			case len(kept) == 0:
				err = errors.Join(err, os.Remove(path))
			default:
				err = errors.Join(err, writeKeys(ctx, h, path, kept))
			}
		}
		return err
	}
}

func addRepoKey(ctx context.Context, h *host.Host, a struct {
	keyArgs
	Dir  string `arg:"keydir,line" doc:"the folder for the key; by default /etc/apt/trusted.gpg.d"`
	File string `arg:"keyfile,line" doc:"the file's name"`
}) (bool, error) {
	if err := a.check(); err != nil || !a.given() {
		return false, cmp.Or(err, errors.New("give 'path', 'text' or 'keyid'"))
	}
	return true, a.install(filepath.Join(cmp.Or(a.Dir, trustedDir), filepath.Base(cmp.Or(a.File, a.file("")))))(ctx, h)
}

func delRepoKey(ctx context.Context, h *host.Host, a struct {
	KeyIDs keyIDs `arg:"keyid,required" doc:"the key's id or fingerprint"`
}) (string, error) {
	return strings.Join(a.KeyIDs, ", "), removeKeys(a.KeyIDs)(ctx, h)
}
