package classic

import (
	"cmp"
	"crypto/rsa"
	"fmt"
	"os"
	"path/filepath"

	"natron/bus/classic/crypt"
	"natron/bus/pki"
	"natron/internal/config"
)

// VouchOptions say how a second key vouches for the master's, to minions with verify_master_pubkey_sign.
type VouchOptions struct {
	Vouch         bool   `arg:"master_sign_pubkey" doc:"send classic minions a signature of the master's key"`
	VouchKey      string `arg:"master_sign_key_name" default:"master_sign" doc:"the name of the key that signs it"`
	VouchFromFile bool   `arg:"master_use_pubkey_signature" doc:"send a signature that salt-key --gen-signature made"`
	VouchFile     string `arg:"master_pubkey_signature" default:"master_pubkey_signature" doc:"its file, in pki_dir"`
}

// identity is how the master proves itself.
type identity struct {
	key        *rsa.PrivateKey
	publicFile []byte
	// vouch is nil without master_sign_pubkey.
	vouch func(crypt.Signer) (string, error)
}

func loadIdentity(cfg *config.Config, key *rsa.PrivateKey, o VouchOptions) (*identity, error) {
	path := filepath.Join(cfg.PKIDir, "master.pub")
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if public, err := pki.ParsePublic(text); err != nil || !key.PublicKey.Equal(public) {
		return nil, fmt.Errorf("%s is not the public half of master.pem; remove it to have it made again", path)
	}
	self := &identity{key: key, publicFile: text}
	switch {
	case o.Vouch && o.VouchFromFile:
		signature, err := os.ReadFile(filepath.Join(cfg.PKIDir, o.VouchFile))
		if err != nil {
			return nil, fmt.Errorf("master_use_pubkey_signature needs the file that salt-key --gen-signature makes: %w", err)
		}
		self.vouch = func(crypt.Signer) (string, error) { return crypt.CleanKey(signature), nil }
	case o.Vouch:
		signing, err := pki.LoadOrCreate(cfg.PKIDir, o.VouchKey, cmp.Or(cfg.Options.Int("keysize"), pki.MinBits))
		if err != nil {
			return nil, err
		}
		self.vouch = func(signer crypt.Signer) (string, error) { return signer.Vouch(signing, text) }
	}
	return self, nil
}
