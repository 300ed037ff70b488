package auth

import (
	"context"
	"crypto/subtle"
	"errors"

	"natron/internal/config"
)

// auto lets anyone be any user. It is for trying things out.
type auto struct{}

func (auto) verify(context.Context, string, string) (account, error) { return account{}, nil }
func (auto) look(context.Context, string) (account, error)           { return account{}, nil }

// sharedSecret believes any name from whoever has the secret, such as a front end that has checked the user itself.
type sharedSecret struct {
	Secret string `arg:"sharedsecret" doc:"the password of every user of the external_auth sharedsecret"`
}

func newSharedSecret(cfg *config.Config) (backend, error) {
	var s sharedSecret
	err := cfg.Decode(&s)
	return s, err
}

func (s sharedSecret) verify(ctx context.Context, name, password string) (account, error) {
	switch {
	case s.Secret == "":
		return account{}, errors.New("the option sharedsecret is not set")
	case !sameSecret(s.Secret, password):
		return account{}, errDenied
	}
	return s.look(ctx, name)
}

func (s sharedSecret) look(context.Context, string) (account, error) {
	return account{secret: s.Secret}, nil
}

// sameSecret compares hashes, so that its time tells not even the length.
func sameSecret(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(hashOf(a)), []byte(hashOf(b))) == 1
}
