package api

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
)

const (
	tokenHeader   = "X-Auth-Token"
	sessionCookie = "session_id"
)

func (x *exchange) token() string {
	if token := x.Header.Get(tokenHeader); token != "" {
		return token
	}
	if cookie, err := x.Cookie(sessionCookie); err == nil {
		return cookie.Value
	}
	return ""
}

// session returns the request's token, which the master has yet to check.
func (x *exchange) session() (*bus.Credentials, error) {
	if x.token() == "" {
		return nil, fail(http.StatusUnauthorized, "log in at /login, and send the token as %s or as the cookie", tokenHeader)
	}
	return &bus.Credentials{Token: x.token()}, nil
}

// credentials reads those that a chunk carries itself, and applies api_acl to a password.
func (s *server) credentials(x *exchange, chunk *value.Dict) (*bus.Credentials, error) {
	c := &bus.Credentials{
		Token: chunk.Text("token"), Eauth: chunk.Text("eauth"), Username: chunk.Text("username"), Password: chunk.Text("password"), Source: addressOf(x.Request),
	}
	if err := module.BindKnown(c, chunk.Pick("token_expire")); err != nil {
		return nil, statusError{http.StatusBadRequest, err}
	}
	if c.Token != "" && c.Eauth == "" {
		return c, nil
	}
	c.Token = ""
	return c, s.checkACL(c.Username, c.Source)
}

func (s *server) checkACL(user, address string) error {
	listed, named := s.ACL.Users.Lookup(user)
	if !named {
		listed = s.ACL.Users.Get("*")
	}
	if addresses := value.Strings(listed); s.ACL.Users != nil && !slices.Contains(addresses, address) && !slices.Contains(addresses, "*") {
		return fmt.Errorf("%w: api_acl does not list this address for the user", bus.ErrRefused)
	}
	return nil
}

func (s *server) newSession(x *exchange, chunk *value.Dict) (session bus.Session, err error) {
	c, err := s.credentials(x, chunk)
	if err == nil {
		err = s.call(x.Context(), bus.VerbLogin, c, &session)
	}
	if err == nil {
		err = s.checkACL(session.User, c.Source) // a one-time code tells its user only now
	}
	return session, err
}

func (x *exchange) setCookie(token string, seconds int) {
	http.SetCookie(x.w, &http.Cookie{
		Name: sessionCookie, Value: token, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: x.TLS != nil || x.Header.Get("X-Forwarded-Proto") == "https",
	})
}

func describe(session bus.Session) *value.Dict {
	described := value.From(session).(*value.Dict)
	if len(session.Perms) == 0 {
		described.Set("perms", value.NewDict()) // Salt's form of none
	}
	return described
}

func (s *server) login(x *exchange) (any, error) {
	chunks, err := x.chunks()
	if err != nil {
		return nil, err
	}
	session, err := s.newSession(x, chunks[0])
	if err != nil {
		return nil, err
	}
	x.w.Header().Set(tokenHeader, session.Token)
	x.setCookie(session.Token, max(1, int(int64(session.Expire)-time.Now().Unix())))
	return returned(describe(session)), nil
}

// whoAmI leaves the token out, since a page's scripts are not to learn the cookie.
func (s *server) whoAmI(x *exchange) (any, error) {
	var session bus.Session
	c, err := x.session()
	if err == nil {
		err = s.call(x.Context(), bus.VerbSession, c, &session)
	}
	if c == nil || errors.Is(err, bus.ErrRefused) {
		x.w.Header().Set("WWW-Authenticate", "Session")
		return value.NewDict("status", nil, "return", "Please log in"), nil
	}
	return returned(describe(session)), err
}

func (s *server) logout(x *exchange) (any, error) {
	c, err := x.session()
	if err != nil {
		return nil, err
	}
	x.setCookie("", -1)
	return value.NewDict("return", "Your token has been cleared"), s.call(x.Context(), bus.VerbLogout, c, nil)
}

// makeTokens is a login with no cookie, for clients of /run.
func (s *server) makeTokens(x *exchange) (any, error) {
	chunks, err := x.chunks()
	if err != nil {
		return nil, err
	}
	tokens := value.NewList()
	for _, chunk := range chunks {
		session, err := s.newSession(x, chunk)
		if err != nil {
			return nil, err
		}
		tokens.Append(describe(session).Pick("token", "start", "expire", "eauth").Set("name", session.User))
	}
	return tokens, nil
}
