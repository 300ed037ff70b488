package auth

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"natron/internal/config"
)

// directory is an LDAP server. With a bindpw it finds the user by filter; without, binddn is the user's own.
type directory struct {
	URI         string `arg:"auth.ldap.uri" doc:"the server, in place of server, port and tls"`
	Server      string `arg:"auth.ldap.server" default:"localhost" doc:"its name"`
	Port        string `arg:"auth.ldap.port" default:"389" doc:"its port"`
	TLS         bool   `arg:"auth.ldap.tls" doc:"use ldaps"`
	StartTLS    bool   `arg:"auth.ldap.starttls" doc:"use StartTLS"`
	NoVerify    bool   `arg:"auth.ldap.no_verify" doc:"accept any certificate"`
	Anonymous   bool   `arg:"auth.ldap.anonymous" doc:"search without a bind"`
	NoPassword  bool   `arg:"auth.ldap.auth_by_group_membership_only" doc:"refused together with anonymous, as no password would be checked"`
	BindDN      string `arg:"auth.ldap.binddn" doc:"the account that searches; or, with no bindpw, the user's own, with {{ username }}"`
	BindPW      string `arg:"auth.ldap.bindpw" doc:"the password of the account that searches"`
	BaseDN      string `arg:"auth.ldap.basedn" doc:"where to search"`
	Scope       int    `arg:"auth.ldap.scope" default:"2" doc:"how deep to search for users: 0, 1 or 2"`
	Filter      string `arg:"auth.ldap.filter" doc:"finds the user, with {{ username }}"`
	GroupOU     string `arg:"auth.ldap.groupou" default:"Groups" doc:"the unit that holds the groups"`
	GroupClass  string `arg:"auth.ldap.groupclass" default:"posixGroup" doc:"the class of groups"`
	Member      string `arg:"auth.ldap.accountattributename" default:"memberUid" doc:"the attribute that holds a user's name"`
	MemberOf    string `arg:"auth.ldap.groupattribute" default:"memberOf" doc:"the attribute that lists a user's groups"`
	PersonClass string `arg:"auth.ldap.persontype" default:"person" doc:"the class of users in Active Directory"`
	IsAD        bool   `arg:"auth.ldap.activedirectory" doc:"find groups as Active Directory has them"`
	IsFreeIPA   bool   `arg:"auth.ldap.freeipa" doc:"find groups by group_basedn and group_filter"`
	GroupBaseDN string `arg:"auth.ldap.group_basedn" doc:"where FreeIPA's groups are"`
	GroupFilter string `arg:"auth.ldap.group_filter" doc:"finds them, with {{ username }}"`

	placeholder *regexp.Regexp
	tls         *tls.Config
}

func newDirectory(cfg *config.Config) (backend, error) {
	d := &directory{placeholder: regexp.MustCompile(`\{\{\s*username\s*\}\}`)}
	if err := cfg.Decode(d); err != nil {
		return nil, err
	}
	scheme := "ldap://"
	if d.TLS {
		scheme = "ldaps://"
	}
	d.URI = cmp.Or(d.URI, scheme+net.JoinHostPort(d.Server, d.Port))
	address, err := url.Parse(d.URI)
	switch templates := d.fill(d.BindDN+d.Filter+d.GroupFilter, ""); {
	case err != nil:
		return nil, fmt.Errorf("auth.ldap.uri: %w", err)
	case d.TLS && d.StartTLS:
		return nil, errors.New("set auth.ldap.tls or auth.ldap.starttls, not both")
	case d.Anonymous && d.NoPassword:
		return nil, errors.New("natron does not support auth.ldap.auth_by_group_membership_only with auth.ldap.anonymous, which checks no password")
	case strings.Contains(templates, "{{") || strings.Contains(templates, "{%"):
		return nil, errors.New("natron supports no template but {{ username }} in the auth.ldap options")
	case d.searches() && !d.placeholder.MatchString(d.Filter):
		return nil, errors.New("auth.ldap.filter must hold {{ username }}")
	case !d.searches() && !d.placeholder.MatchString(d.BindDN):
		return nil, errors.New("with no auth.ldap.bindpw, auth.ldap.binddn must hold {{ username }}")
	}
	d.tls = &tls.Config{ServerName: address.Hostname(), InsecureSkipVerify: d.NoVerify}
	return d, nil
}

func (d *directory) fill(template, escapedName string) string {
	return d.placeholder.ReplaceAllLiteralString(template, escapedName)
}

// searches reports whether the directory can be read without the user's password.
func (d *directory) searches() bool { return d.BindPW != "" || d.Anonymous && d.BindDN == "" }

func (d *directory) connect(ctx context.Context, use func(*ldap.Conn) error) error {
	conn, err := ldap.DialURL(d.URI, ldap.DialWithTLSConfig(d.tls), ldap.DialWithDialer(&net.Dialer{Timeout: backendTimeout}))
	if err != nil {
		return err
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	if conn.SetTimeout(backendTimeout); d.StartTLS {
		if err := conn.StartTLS(d.tls); err != nil {
			return err
		}
	}
	return use(conn)
}

func (d *directory) verify(ctx context.Context, name, password string) (found account, err error) {
	if password == "" {
		return found, errDenied // a server takes it for an anonymous bind, which succeeds
	}
	err = d.connect(ctx, func(conn *ldap.Conn) (err error) {
		if !d.searches() {
			if err = conn.Bind(d.fill(d.BindDN, ldap.EscapeDN(name)), password); err == nil {
				found.groups, err = d.groups(conn, name)
			}
			return err
		}
		var dn string
		if dn, found, err = d.find(conn, name); err != nil {
			return err
		}
		return conn.Bind(dn, password)
	})
	return found, err
}

func (d *directory) look(ctx context.Context, name string) (found account, err error) {
	if !d.searches() {
		return found, errCannotLook
	}
	err = d.connect(ctx, func(conn *ldap.Conn) (err error) {
		_, found, err = d.find(conn, name)
		return err
	})
	return found, err
}

func (d *directory) find(conn *ldap.Conn, name string) (dn string, found account, err error) {
	if d.BindPW != "" {
		if err := conn.Bind(d.fill(d.BindDN, ldap.EscapeDN(name)), d.BindPW); err != nil {
			return "", found, fmt.Errorf("binding as auth.ldap.binddn: %w", err)
		}
	}
	users, err := search(conn, d.BaseDN, d.Scope, d.fill(d.Filter, ldap.EscapeFilter(name)), "userAccountControl", "nsAccountLock", "pwdAccountLockedTime")
	if err != nil {
		return "", found, err
	}
	if len(users) != 1 || isClosed(users[0]) {
		return "", found, errDenied
	}
	found.groups, err = d.groups(conn, name)
	return users[0].DN, found, err
}

// isClosed knows how Active Directory, FreeIPA and OpenLDAP mark an account that an administrator has closed.
func isClosed(user *ldap.Entry) bool {
	const disabledFlag, lockedForGood = 2, "000001010000Z"
	var flags int
	_, _ = fmt.Sscan(user.GetEqualFoldAttributeValue("userAccountControl"), &flags) // other servers have none
	return flags&disabledFlag != 0 || strings.EqualFold(user.GetEqualFoldAttributeValue("nsAccountLock"), "true") ||
		user.GetEqualFoldAttributeValue("pwdAccountLockedTime") == lockedForGood
}

func search(conn *ldap.Conn, base string, scope int, filter string, attributes ...string) ([]*ldap.Entry, error) {
	if !strings.HasPrefix(filter, "(") {
		filter = "(" + filter + ")"
	}
	result, err := conn.Search(&ldap.SearchRequest{BaseDN: base, Scope: scope, Filter: filter, Attributes: attributes})
	if ldap.IsErrorWithCode(err, ldap.LDAPResultNoSuchObject) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return result.Entries, nil
}

func ofClass(class, attribute, text string) string {
	return fmt.Sprintf("(&(%s=%s)(objectClass=%s))", attribute, ldap.EscapeFilter(text), class)
}

// leafName is the value of a DN's first part, or the text itself if that is no DN.
func leafName(text string) string {
	if dn, err := ldap.ParseDN(text); err == nil && len(dn.RDNs) > 0 && len(dn.RDNs[0].Attributes) > 0 {
		return dn.RDNs[0].Attributes[0].Value
	}
	return text
}

func (d *directory) groups(conn *ldap.Conn, name string) (groups []string, err error) {
	if d.IsAD {
		return d.activeDirectoryGroups(conn, name)
	}
	base, filter := d.BaseDN, ofClass(d.GroupClass, d.Member, name)
	if d.IsFreeIPA {
		base, filter = d.GroupBaseDN, d.fill(d.GroupFilter, ldap.EscapeFilter(name))
	} else if d.GroupOU != "" {
		base = "ou=" + d.GroupOU + "," + base
	}
	entries, err := search(conn, base, ldap.ScopeWholeSubtree, filter, "cn", d.Member, d.MemberOf)
	isUser := func(member string) bool { return leafName(member) == name }
	for _, e := range entries {
		members, linked := e.GetEqualFoldAttributeValues(d.Member), e.GetEqualFoldAttributeValues(d.MemberOf)
		switch {
		case d.IsFreeIPA:
			if slices.ContainsFunc(slices.Concat(members, linked), isUser) {
				groups = append(groups, leafName(e.DN))
			}
		case isUser(e.DN) && len(linked) > 0:
			for _, group := range linked {
				groups = append(groups, leafName(group))
			}
		case slices.Contains(members, name):
			groups = append(groups, e.GetEqualFoldAttributeValue("cn"))
		}
	}
	return groups, err
}

func (d *directory) activeDirectoryGroups(conn *ldap.Conn, name string) (groups []string, err error) {
	users, err := search(conn, d.BaseDN, ldap.ScopeWholeSubtree, ofClass(d.PersonClass, d.Member, name), "cn")
	if len(users) == 0 {
		return nil, err
	}
	entries, err := search(conn, d.BaseDN, ldap.ScopeWholeSubtree, ofClass(d.GroupClass, "member", users[0].DN), "cn")
	for _, e := range entries {
		groups = append(groups, e.GetEqualFoldAttributeValue("cn"))
	}
	return groups, err
}
