package mysql

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"strings"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

const nativePlugin = "mysql_native_password"

type account struct {
	User string `arg:"name,required" alias:"user" doc:"the user; '' is the anonymous one"`
	Host string `arg:"host" default:"localhost" doc:"where they connect from"`
}

func (a account) String() string { return a.User + "@" + a.Host }
func (a account) quoted() string { return literal(a.User) + "@" + literal(a.Host) }

// row returns the account's row, or nil.
func (a account) row(ctx context.Context, s server) (*value.Dict, error) {
	t, err := s.query(ctx, "SELECT * FROM mysql.user WHERE User = "+literal(a.User)+" AND Host = "+literal(strings.ToLower(a.Host)))
	return t.first(), err
}

type accountArgs struct {
	account
	connection
}

func (a accountArgs) find(ctx context.Context, v *host.View) (*value.Dict, error) {
	return administer(ctx, v, a.connection, func(s server) (*value.Dict, error) { return a.row(ctx, s) })
}

type userArgs struct {
	account
	Password     string `arg:"password" doc:"their password"`
	Hash         string `arg:"password_hash" doc:"its hash, in place of password"`
	Passwordless bool   `arg:"allow_passwordless" alias:"passwordless" doc:"let them in without a password"`
	UnixSocket   bool   `arg:"unix_socket" doc:"without a password: let in the system's user of the same name"`
	Plugin       string `arg:"auth_plugin,word" default:"mysql_native_password" doc:"how the password is checked"`
	connection
}

func nativeHash(password string) string {
	once := sha1.Sum([]byte(password))
	return fmt.Sprintf("*%X", sha1.Sum(once[:]))
}

// fits reports whether an account's row has the wanted way to log in. A salted hash can only be tested by using it.
func (a userArgs) fits(ctx context.Context, v *host.View, row *value.Dict) bool {
	plugin, hash := cmp.Or(row.Text("plugin"), nativePlugin), cmp.Or(row.Text("authentication_string"), row.Text("Password"))
	switch {
	case a.Password != "" && plugin == nativePlugin:
		return a.Plugin == nativePlugin && strings.EqualFold(hash, nativeHash(a.Password))
	case a.Password != "":
		login := a.connection
		login.Login, login.Secret = a.User, &a.Password
		_, err := login.query(ctx, v, "SELECT 1")
		return err == nil && !strings.HasSuffix(plugin, "_socket")
	case a.Hash != "":
		return hash == a.Hash
	}
	return strings.HasSuffix(plugin, "_socket") == a.UnixSocket && (a.UnixSocket || hash == "")
}

// identified words the way to log in, which the two servers do differently.
func (a userArgs) identified(mariaDB bool) string {
	switch with := " IDENTIFIED WITH " + identifier(a.Plugin); {
	case a.Password == "" && a.Hash != "":
		return with + " AS " + literal(a.Hash)
	case a.Password == "" && a.UnixSocket && mariaDB:
		return " IDENTIFIED WITH unix_socket"
	case a.Password == "" && a.UnixSocket:
		return " IDENTIFIED WITH auth_socket"
	case !mariaDB:
		return with + " BY " + literal(a.Password)
	case a.Plugin == nativePlugin:
		return " IDENTIFIED BY " + literal(a.Password)
	default:
		return with + " AS PASSWORD(" + literal(a.Password) + ")"
	}
}

func (a userArgs) write(verb string) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		version, err := a.query(ctx, h.View, "SELECT VERSION() AS version")
		if err != nil {
			return err
		}
		return a.statements(verb+" USER "+a.quoted()+a.identified(strings.Contains(version.first().Text("version"), "MariaDB")))(ctx, h)
	}
}

func userPresent(ctx context.Context, v *host.View, a userArgs) (state.Plan, error) {
	if a.Password+a.Hash == "" && !a.Passwordless && !a.UnixSocket {
		return state.Plan{}, errors.New("give 'password' or 'password_hash', or else set 'allow_passwordless' or 'unix_socket'")
	}
	row, err := accountArgs{a.account, a.connection}.find(ctx, v)
	var todo steps.List
	if row == nil {
		todo.Add("User "+a.String(), "created", a.write("CREATE")).Reports(a.User, "Present")
	} else if !a.fits(ctx, v, row) {
		todo.Add("The password of "+a.String(), "changed", a.write("ALTER")).Reports(a.User, "Updated")
	}
	return todo.Plan("User %s is already present", a.account), err
}

// onlyIfExists is the plan for a user who does, or does not, exist.
func onlyIfExists(exists bool) func(context.Context, *host.View, userArgs) (state.Plan, error) {
	return func(ctx context.Context, v *host.View, a userArgs) (state.Plan, error) {
		if row, err := (accountArgs{a.account, a.connection}).find(ctx, v); err != nil || (row != nil) != exists {
			return state.Plan{}, err
		}
		plan, err := userPresent(ctx, v, a)
		if plan.Apply == nil { // the same password again is a success
			plan.Apply = func(context.Context, *host.Host) (state.Outcome, error) { return state.Outcome{}, nil }
		}
		return plan, err
	}
}

func userAbsent(ctx context.Context, v *host.View, a accountArgs) (state.Plan, error) {
	row, err := a.find(ctx, v)
	var todo steps.List
	if row != nil {
		todo.Add("User "+a.String(), "dropped", a.statements("DROP USER "+a.quoted())).Reports(a.User, "Absent")
	}
	return todo.Plan("User %s is not present", a.account), err
}

func userExists(ctx context.Context, h *host.Host, a userArgs) (bool, error) {
	row, err := accountArgs{a.account, a.connection}.find(ctx, h.View)
	return row != nil && (a.Password+a.Hash == "" && !a.Passwordless || a.fits(ctx, h.View, row)), err
}

func userInfo(ctx context.Context, h *host.Host, a accountArgs) (any, error) {
	row, err := a.find(ctx, h.View)
	if row == nil {
		return false, err
	}
	return row, err
}
