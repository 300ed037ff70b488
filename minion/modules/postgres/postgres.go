// Package postgres manages the users of a PostgreSQL server, through psql.
//
// Statements, and so passwords, reach psql on standard input. Names are quoted, and stay names.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
)

// Module lists the execution functions.
var Module = module.New("postgres",
	module.Func("user_create", userCreate, "Create a PostgreSQL user.", "salt '*' postgres.user_create app rolepassword=secret").Needing("psql"),
	module.Func("user_exists", userExists, "Tell whether a PostgreSQL user exists.", "salt '*' postgres.user_exists app").Needing("psql").Harmless(),
	module.Func("user_remove", userRemove, "Remove a PostgreSQL user.", "salt '*' postgres.user_remove app").Needing("psql"),
)

type userArgs struct {
	Name     string `arg:"username,required,line" alias:"name" doc:"the user"`
	User     string `arg:"user" doc:"whom to connect as; by default the postgres.user setting"`
	Host     string `arg:"host" doc:"the server, or its socket's folder; by default postgres.host"`
	Port     string `arg:"port" doc:"its port; by default postgres.port"`
	Database string `arg:"maintenance_db" doc:"the database to connect to; by default postgres.maintenance_db, or postgres"`
	Password string `arg:"password" doc:"the password to connect with; by default postgres.pass"`
	RunAs    string `arg:"runas" doc:"who runs psql; by default postgres, if it connects through a socket"`
}

// run returns the rows that the statements give. They take effect together or not at all.
func (a userArgs) run(ctx context.Context, h *host.Host, statements string) (string, error) {
	for option, field := range map[string]*string{"user": &a.User, "host": &a.Host, "port": &a.Port, "maintenance_db": &a.Database, "pass": &a.Password} {
		found, err := steps.Option(ctx, h.View, "postgres."+option)
		if err != nil {
			return "", err
		}
		if *field == "" && value.Truth(found) {
			*field = value.Str(found)
		}
	}
	if a.Host == "" || strings.HasPrefix(a.Host, "/") {
		a.RunAs = cmp.Or(a.RunAs, "postgres")
	}
	// A terse error does not quote the statement.
	psql := host.Command{
		Argv: strings.Fields("psql --no-psqlrc --no-password --quiet --no-align --tuples-only --single-transaction " +
			"--set=ON_ERROR_STOP=1 --set=VERBOSITY=terse --file=-"),
		Stdin: statements, User: a.RunAs, Dir: "/",
	}
	for name, setting := range map[string]string{
		"PGUSER": a.User, "PGHOST": a.Host, "PGPORT": a.Port, "PGDATABASE": cmp.Or(a.Database, "postgres"), "PGPASSWORD": a.Password, "PGCLIENTENCODING": "UTF8",
	} {
		if setting != "" {
			psql.Env = append(psql.Env, name+"="+setting)
		}
	}
	return steps.Text(h.RunWith(ctx, psql))
}

func identifier(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func literal(text string) string {
	return "E'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
}

type createArgs struct {
	userArgs
	CreateDB     bool     `arg:"createdb" doc:"may create databases"`
	CreateRoles  bool     `arg:"createroles" doc:"may create roles"`
	Inherit      bool     `arg:"inherit" default:"true" doc:"has the rights of its groups"`
	Login        bool     `arg:"login" default:"true" doc:"may log in"`
	Limit        int      `arg:"connlimit" default:"-1" doc:"the most connections at once"`
	Encryption   string   `arg:"encrypted,line" doc:"md5 or scram-sha-256; by default the server's choice"`
	Superuser    bool     `arg:"superuser" doc:"has all rights"`
	Replication  bool     `arg:"replication" doc:"may replicate"`
	RolePassword string   `arg:"rolepassword,line" doc:"its password"`
	ValidUntil   string   `arg:"valid_until,line" doc:"when that expires"`
	Groups       []string `arg:"groups,commas,line" doc:"roles to be a member of"`
}

func (a createArgs) statements() string {
	words := append([]string{"CREATE ROLE", identifier(a.Name)}, steps.Flags(map[string]bool{
		"CREATEDB": a.CreateDB, "CREATEROLE": a.CreateRoles, "NOINHERIT": !a.Inherit, "LOGIN": a.Login, "SUPERUSER": a.Superuser, "REPLICATION": a.Replication,
	})...)
	text := fmt.Sprintf("%s CONNECTION LIMIT %d", strings.Join(words, " "), a.Limit)
	if a.RolePassword != "" {
		text += " PASSWORD " + literal(a.RolePassword)
	}
	if a.ValidUntil != "" {
		text += " VALID UNTIL " + literal(a.ValidUntil)
	}
	for _, group := range a.Groups {
		text += "; GRANT " + identifier(group) + " TO " + identifier(a.Name)
	}
	if a.Encryption != "" && a.Encryption != "True" {
		text = "SET password_encryption = " + literal(a.Encryption) + "; " + text
	}
	return text + ";"
}

func userExists(ctx context.Context, h *host.Host, a userArgs) (bool, error) {
	rows, err := a.run(ctx, h, "SELECT 1 FROM pg_roles WHERE rolname = "+literal(a.Name)+";")
	return rows != "", err
}

// change runs the statements if the user's existence is as expected, and otherwise gives false, as Salt does.
func (a userArgs) change(ctx context.Context, h *host.Host, expected bool, statements string) (bool, error) {
	if exists, err := userExists(ctx, h, a); err != nil || exists != expected {
		return false, err
	}
	_, err := a.run(ctx, h, statements)
	return err == nil, err
}

func userCreate(ctx context.Context, h *host.Host, a createArgs) (bool, error) {
	return a.change(ctx, h, false, a.statements())
}

func userRemove(ctx context.Context, h *host.Host, a userArgs) (bool, error) {
	return a.change(ctx, h, true, "DROP ROLE "+identifier(a.Name)+";")
}
