package cli

import (
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"natron/bus/classic"
	"natron/bus/classic/crypt"
	"natron/bus/pki"
	"natron/internal/atomicfile"
)

// signatureCommand is salt-key --gen-signature. With its file, the signing key need not be on the master.
type signatureCommand struct {
	*keyCommand
	classic.VouchOptions
	private, public, dir string
	create               bool
}

func (k *keyCommand) declareSignature(in *invocation) {
	s := &signatureCommand{keyCommand: k}
	in.flags.BoolFunc("gen-signature", "sign the master's public key, for master_use_pubkey_signature", func(string) error {
		k.action = s.sign
		return nil
	})
	in.flags.StringVar(&s.private, "priv", "", "the key to sign with; master_sign.pem by default")
	in.flags.StringVar(&s.public, "pub", "", "the key to sign; master.pub by default")
	in.flags.StringVar(&s.dir, "signature-path", "", "the folder for the signature; pki_dir by default")
	in.flags.BoolVar(&s.create, "auto-create", false, "make master_sign.pem if there is none")
}

func (s *signatureCommand) sign(context.Context) error {
	if err := s.cfg.Decode(&s.VouchOptions); err != nil {
		return err
	}
	path := filepath.Join(cmp.Or(s.dir, s.cfg.PKIDir), s.VouchFile)
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s is there already", path)
	}
	publicPath := cmp.Or(s.public, filepath.Join(s.cfg.PKIDir, "master.pub"))
	public, err := os.ReadFile(publicPath)
	if err != nil {
		return err
	}
	if _, err := pki.ParsePublic(public); err != nil {
		return fmt.Errorf("%s: %w", publicPath, err)
	}
	key, err := s.signingKey()
	if err != nil {
		return err
	}
	signer, _ := crypt.SignerNamed(crypt.DefaultSigner)
	signature, err := signer.Vouch(key, public)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, []byte(signature), atomicfile.Options{Perm: 0o644})
}

func (s *signatureCommand) signingKey() (*rsa.PrivateKey, error) {
	if s.private == "" && s.create {
		return pki.LoadOrCreate(s.cfg.PKIDir, s.VouchKey, s.keySize)
	}
	path := cmp.Or(s.private, filepath.Join(s.cfg.PKIDir, s.VouchKey+".pem"))
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no signing key %s; name one with --priv, or make one with --auto-create", path)
	}
	if err != nil {
		return nil, err
	}
	key, err := pki.ParsePrivate(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}
