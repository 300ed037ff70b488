// Package auth is Salt's external_auth: it checks passwords, keeps tokens, and says what their users may do.
//
// Only the hash of a token is stored, and it survives a restart. Each use of a token checks its expiry, asks the
// back end whether the account still stands, and works the grant out anew. Wrong passwords from one source are
// tried at a bounded rate. Every refusal wraps [bus.ErrRefused].
package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/target"
	"natron/internal/value"
	"natron/master/access"
	"natron/minion/host"
)

const (
	backendTimeout = 30 * time.Second
	maxName        = 256
)

type options struct {
	Providers  *value.Dict   `arg:"external_auth" doc:"by back end, what its users and groups may run"`
	Permissive bool          `arg:"permissive_acl" doc:"give the grant of '*' also to users who have an entry of their own"`
	Life       time.Duration `arg:"token_expire" default:"43200" doc:"how long a token lasts"`
	OwnLife    any           `arg:"token_expire_user_override" doc:"True, or by back end the users, who may choose how long their tokens last"`
}

// errDenied is a back end's word for a wrong password, or for an account that is unknown or may not log in.
var errDenied = errors.New("wrong credentials, or an account that may not log in")

// account is what a back end knows of a user.
type account struct {
	groups []string
	// secret, if the back end has it, changes with the password. That ends the user's tokens.
	secret string
}

type backend interface {
	verify(ctx context.Context, name, password string) (account, error)
	// look needs no password. A back end that cannot look without one returns errCannotLook.
	look(ctx context.Context, name string) (account, error)
}

var errCannotLook = errors.New("the account can be read only with its password")

// provider is one back end of external_auth, with its entries in order.
type provider struct {
	backend
	entries []entry
}

type entry struct {
	who   string
	perms []any
	grant access.Grant
}

// Service serves one master. Any goroutine may use it.
type Service struct {
	options
	log       *slog.Logger
	providers map[string]*provider
	tokens    *bus.Bucket
	codes     codes
	throttle  *throttle
	looks     singleflight.Group
	logouts   atomic.Uint64
}

// User is someone who has proved who they are.
type User struct {
	Name, Eauth string
	Grant       access.Grant
	perms       []any
	account
}

// Open fails on a rule or an option that it cannot read, with its file and line.
func Open(ctx context.Context, machine *host.Machine, store *bus.Store) (s *Service, err error) {
	cfg := machine.Config
	s = &Service{log: machine.Log, providers: map[string]*provider{}, throttle: newThrottle()}
	if err := cfg.Decode(&s.options); err != nil {
		return nil, err
	}
	for name, given := range s.Providers.All() {
		var settings *value.Dict
		if err := module.Convert(&settings, given); err != nil {
			return nil, cfg.ErrorAt(fmt.Errorf("external_auth: '%s' %w", name, err), "external_auth", name)
		}
		p := &provider{}
		if p.backend, err = newBackend(name, settings, machine); errors.Is(err, errors.ErrUnsupported) {
			s.log.Warn(cfg.ErrorAt(fmt.Errorf("natron does not support the external_auth '%s'; its users cannot log in", name), "external_auth", name).Error())
			continue
		} else if err != nil {
			return nil, cfg.ErrorAt(fmt.Errorf("external_auth: %s: %w", name, err), "external_auth", name)
		}
		if p.entries, err = parseEntries(cfg, name, settings); err != nil {
			return nil, err
		}
		s.providers[name] = p
	}
	if len(s.providers) > 0 {
		s.tokens, err = store.Bucket(ctx, "tokens", 0)
	}
	return s, err
}

func newBackend(name string, settings *value.Dict, machine *host.Machine) (backend, error) {
	switch name {
	case "auto":
		return auto{}, nil
	case "sharedsecret":
		return newSharedSecret(machine.Config)
	case "file":
		return newPasswordFile(settings)
	case "pam":
		return newPAM(machine)
	case "ldap":
		return newDirectory(machine.Config)
	}
	return nil, errors.ErrUnsupported
}

func parseEntries(cfg *config.Config, eauth string, settings *value.Dict) (entries []entry, err error) {
	for who, perms := range settings.All() {
		if strings.HasPrefix(who, "^") {
			continue
		}
		e := entry{who: who, perms: value.OneOrMany(perms)}
		e.grant, err = access.ParseGrant(perms, target.OptionsFrom(cfg.Options))
		if slices.ContainsFunc(e.perms, namesLDAPTarget) {
			err = errors.New("natron does not support ldap(...) as the target of a grant")
		}
		if err != nil {
			return nil, cfg.ErrorAt(err, "external_auth", eauth, who)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func namesLDAPTarget(perm any) bool {
	scopes, _ := perm.(*value.Dict)
	return slices.ContainsFunc(scopes.Keys(), func(scope string) bool { return strings.HasPrefix(scope, "ldap(") })
}

// userOf sums the entries for a name and its groups. As in Salt, that of '*' is for those whom no other names.
func (s *Service) userOf(eauth, name string, a account) User {
	u := User{Name: name, Eauth: eauth, account: a}
	entries := s.providers[eauth].entries
	names := func(e entry) bool {
		return e.who != "*" && !strings.HasSuffix(e.who, "%") && (e.who == name || pattern.Glob(e.who, name))
	}
	fallsBack := s.Permissive || !slices.ContainsFunc(entries, names)
	for _, e := range entries {
		group, isGroup := strings.CutSuffix(e.who, "%")
		if names(e) || isGroup && slices.Contains(a.groups, group) || e.who == "*" && fallsBack {
			u.Grant, u.perms = append(u.Grant, e.grant...), append(u.perms, e.perms...)
		}
	}
	return u
}

// sortedPerms is in Salt's order: the words first, and nothing twice.
func (u User) sortedPerms() []any {
	key := func(perm any) string {
		if word, ok := perm.(string); ok {
			return "0" + word
		}
		return "1" + value.Repr(perm)
	}
	perms := slices.SortedFunc(slices.Values(u.perms), func(a, b any) int { return cmp.Compare(key(a), key(b)) })
	return slices.CompactFunc(perms, value.Equal)
}

// Identify checks a token, or else a password.
func (s *Service) Identify(ctx context.Context, c bus.Credentials) (User, error) {
	if c.Token != "" {
		user, _, err := s.resume(ctx, c.Token)
		return user, err
	}
	return s.verify(ctx, c)
}

func (s *Service) providerOf(c bus.Credentials) (*provider, error) {
	p := s.providers[c.Eauth]
	switch {
	case c.Eauth == "":
		return nil, fmt.Errorf("%w: give a token, or eauth, username and password", bus.ErrRefused)
	case p == nil:
		return nil, fmt.Errorf("%w: external_auth has no back end %.40q", bus.ErrRefused, c.Eauth)
	case c.Username == "" || len(c.Username) > maxName || strings.ContainsFunc(c.Username, func(r rune) bool { return r < ' ' }):
		return nil, fmt.Errorf("%w: a username has 1 to %d bytes, and no control character", bus.ErrRefused, maxName)
	}
	return p, nil
}

// verify gives the same answer whatever the back end's reason, which goes to the log.
func (s *Service) verify(ctx context.Context, c bus.Credentials) (User, error) {
	p, err := s.providerOf(c)
	if err != nil {
		return User{}, err
	}
	var found account
	err = s.throttle.try(ctx, c.Source, func() (err error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backendTimeout)
		defer cancel()
		if found, err = p.verify(ctx, c.Username, c.Password); err != nil {
			s.log.Warn("A login failed", "eauth", c.Eauth, "user", c.Username, "source", c.Source, "reason", err)
			return fmt.Errorf("%w: authentication failed", bus.ErrRefused)
		}
		return nil
	})
	if err != nil {
		return User{}, err
	}
	return s.userOf(c.Eauth, c.Username, found), nil
}

// look asks the back end about an account. Those who ask at the same time share one answer.
func (s *Service) look(ctx context.Context, eauth, name string, groupsAtLogin []string) (User, error) {
	p, err := s.providerOf(bus.Credentials{Eauth: eauth, Username: name})
	if err != nil {
		return User{}, err
	}
	found, err, _ := s.looks.Do(eauth+"/"+name, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backendTimeout)
		defer cancel()
		return p.look(ctx, name)
	})
	switch {
	case errors.Is(err, errCannotLook):
		return s.userOf(eauth, name, account{groups: groupsAtLogin}), nil
	case errors.Is(err, errDenied):
		return User{}, fmt.Errorf("%w: the account of %s is gone or closed", bus.ErrRefused, name)
	case err != nil:
		s.log.Error("An account could not be checked", "eauth", eauth, "user", name, "error", err)
		return User{}, errors.New("the account could not be checked; the master's log says why")
	}
	return s.userOf(eauth, name, found.(account)), nil
}
