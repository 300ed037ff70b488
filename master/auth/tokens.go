package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
)

const (
	// Once is the eauth under which a code from [Service.MintCode] is the password.
	Once       = "once"
	codeLife   = time.Hour
	sweepPause = time.Hour
)

// record is what is stored under a token's hash.
type record struct {
	User   string   `arg:"user"`
	Eauth  string   `arg:"eauth"`
	Start  float64  `arg:"start"`
	Expire float64  `arg:"expire"`
	Groups []string `arg:"groups"`
	// Seal is keyed by the token, so the store is no help in guessing the account's secret.
	Seal string `arg:"seal"`
}

func (r record) expired() bool { return r.Expire <= unixSeconds(time.Now()) }

func (r record) session(u User) bus.Session {
	return bus.Session{Start: r.Start, Expire: r.Expire, User: r.User, Eauth: r.Eauth, Perms: u.sortedPerms()}
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

func hashOf(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}

func seal(token, secret string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(secret))
	return hex.EncodeToString(mac.Sum(nil))
}

// newToken is hexadecimal, as clients of Salt expect.
func newToken() string { return hashOf(rand.Text())[:40] }

// Login trades a password or a code for a token.
func (s *Service) Login(ctx context.Context, c bus.Credentials) (bus.Session, error) {
	prove := s.verify
	if c.Eauth == Once {
		prove = s.redeem
	}
	user, err := prove(ctx, c)
	if err != nil {
		return bus.Session{}, err
	}
	life := s.Life
	if allowed, _ := s.OwnLife.(*value.Dict); c.Life > 0 && (s.OwnLife == true || slices.Contains(value.Strings(allowed.Get(user.Eauth)), user.Name)) {
		life = c.Life
	}
	token, now := newToken(), time.Now()
	r := record{user.Name, user.Eauth, unixSeconds(now), unixSeconds(now.Add(life)), user.groups, seal(token, user.secret)}
	if err := s.tokens.Put(ctx, hashOf(token), r); err != nil {
		return bus.Session{}, fmt.Errorf("storing the token: %w", err)
	}
	s.log.Info("A user has logged in", "eauth", user.Eauth, "user", user.Name, "source", c.Source)
	session := r.session(user)
	session.Token = token
	return session, nil
}

var errNoToken = fmt.Errorf("%w: the token is unknown, or has expired", bus.ErrRefused)

func (s *Service) stored(ctx context.Context, token string) (r record, err error) {
	if s.tokens == nil {
		return r, errNoToken
	}
	fields, _, err := s.tokens.Get(ctx, hashOf(token))
	if err == nil {
		err = module.Convert(&r, fields)
	}
	if errors.Is(err, bus.ErrNotFound) || err == nil && r.expired() {
		err = errNoToken
	}
	return r, err
}

func (s *Service) resume(ctx context.Context, token string) (User, record, error) {
	r, err := s.stored(ctx, token)
	if err != nil {
		return User{}, r, err
	}
	user, err := s.look(ctx, r.Eauth, r.User, r.Groups)
	if err == nil && seal(token, user.secret) != r.Seal {
		return User{}, r, fmt.Errorf("%w: the password has changed since the login", bus.ErrRefused)
	}
	return user, r, err
}

// Session describes a token that is good.
func (s *Service) Session(ctx context.Context, token string) (bus.Session, error) {
	user, r, err := s.resume(ctx, token)
	return r.session(user), err
}

// Logout ends a token.
func (s *Service) Logout(ctx context.Context, token string) error {
	if _, err := s.stored(ctx, token); err != nil {
		return err
	}
	defer s.logouts.Add(1)
	return s.tokens.Delete(ctx, hashOf(token))
}

// Watch is for work that lasts. Its function returns the token's user as [Service.Identify] would, and is cheap: it
// notices a logout or the expiry at once, and a change to the account within pause.
func (s *Service) Watch(token string, pause time.Duration) func(context.Context) (User, error) {
	var user User
	var r record
	var checked time.Time
	var logouts uint64
	return func(ctx context.Context) (_ User, err error) {
		if count := s.logouts.Load(); count != logouts || r.expired() || time.Since(checked) > pause {
			if user, r, err = s.resume(ctx, token); err == nil {
				checked, logouts = time.Now(), count
			}
		}
		return user, err
	}
}

// Run deletes expired tokens until ctx ends, and then closes the back ends.
func (s *Service) Run(ctx context.Context) error {
	for _, p := range s.providers {
		if open, ok := p.backend.(interface{ Close() }); ok {
			defer open.Close()
		}
	}
	for s.tokens != nil {
		err := s.tokens.Each(ctx, "", func(hash string, fields any) error {
			var r record
			if err := module.Convert(&r, fields); err != nil || !r.expired() {
				return err
			}
			return s.tokens.Delete(ctx, hash)
		})
		if err != nil && ctx.Err() == nil {
			s.log.Warn("Expired tokens could not be deleted", "error", err)
		}
		if err := work.Sleep(ctx, sweepPause); err != nil {
			return err
		}
	}
	return nil
}

// codes holds the unused one-time logins, by hash. A restart drops them.
type codes struct {
	mu     sync.Mutex
	unused map[string]record
}

// MintCode makes the password for one login of a user, within an hour, under the eauth [Once].
func (s *Service) MintCode(ctx context.Context, eauth, name string) (string, error) {
	user, err := s.look(ctx, eauth, name, nil)
	if err != nil {
		return "", err
	}
	if len(user.Grant) == 0 {
		return "", fmt.Errorf("%w: external_auth grants %s nothing", bus.ErrRefused, name)
	}
	code := rand.Text()
	s.codes.mu.Lock()
	defer s.codes.mu.Unlock()
	if s.codes.unused == nil {
		s.codes.unused = map[string]record{}
	}
	maps.DeleteFunc(s.codes.unused, func(_ string, r record) bool { return r.expired() })
	s.codes.unused[hashOf(code)] = record{User: name, Eauth: eauth, Expire: unixSeconds(time.Now().Add(codeLife))}
	return code, nil
}

func (s *Service) redeem(ctx context.Context, c bus.Credentials) (User, error) {
	var r record
	err := s.throttle.try(ctx, c.Source, func() error {
		s.codes.mu.Lock()
		defer s.codes.mu.Unlock()
		hash := hashOf(c.Password)
		if r = s.codes.unused[hash]; r.expired() || c.Username != "" && c.Username != r.User {
			return fmt.Errorf("%w: the code is unknown, used or expired", bus.ErrRefused)
		}
		delete(s.codes.unused, hash)
		return nil
	})
	if err != nil {
		return User{}, err
	}
	return s.look(ctx, r.Eauth, r.User, nil)
}
