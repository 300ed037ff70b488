package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

const (
	allPrivileges = "ALL PRIVILEGES"
	grantOption   = "GRANT OPTION"
)

var (
	// A privilege is some words, perhaps with a list of columns.
	privilegePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*([A-Za-z_][A-Za-z_ ]*?)\s*(?:\(([^()]+)\))?\s*(?:,|$)`)
	})
	grantPattern = sync.OnceValue(func() *regexp.Regexp {
		const name = "(\\*|`(?:[^`]|``)+`|\"(?:[^\"]|\"\")+\")"
		return regexp.MustCompile(`(?s)^GRANT (.+?) ON ` + name + `\.` + name + ` TO `)
	})
)

// privilege is one privilege, on one column or on none.
type privilege struct{ name, column string }

func (p privilege) String() string {
	if p.column == "" {
		return p.name
	}
	return p.name + " (" + identifier(p.column) + ")"
}

// unquote undoes the quoting of a name, if it has any.
func unquote(name string) string {
	if len(name) > 1 && strings.Contains("`\"", name[:1]) && name[0] == name[len(name)-1] {
		return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
	}
	return name
}

func parsePrivileges(text string) (all []privilege, err error) {
	for text != "" {
		match := privilegePattern().FindStringSubmatch(text)
		if match == nil {
			return nil, errors.New("'grant' must list privileges, such as 'SELECT, UPDATE (price)'")
		}
		text = text[len(match[0]):]
		words := strings.Fields(strings.ToUpper(match[1]))
		// With these words a list of privileges could become a whole other statement.
		if slices.Contains(words, "ON") || slices.Contains(words, "TO") || slices.Contains(words, "FROM") {
			return nil, fmt.Errorf("'%s' is not a privilege", match[1])
		}
		name := strings.Join(words, " ")
		if name == "ALL" {
			name = allPrivileges
		}
		columns := module.SplitCommas(match[2])
		if columns == nil {
			columns = []string{""}
		}
		for _, column := range columns {
			all = append(all, privilege{name, strings.ToLower(unquote(column))})
		}
	}
	return all, nil
}

func joinPrivileges(all []privilege) string {
	texts := make([]string, len(all))
	for i, p := range all {
		texts[i] = p.String()
	}
	return strings.Join(texts, ", ")
}

// holding is what a user has on one database or table.
type holding []privilege

func (h holding) has(p privilege) bool {
	renamed := map[string]string{"REPLICATION CLIENT": "BINLOG MONITOR", "REPLICATION REPLICA": "REPLICATION SLAVE", "REPLICA MONITOR": "SLAVE MONITOR"}[p.name]
	return p.name == "USAGE" || slices.ContainsFunc(h, func(held privilege) bool {
		return held == p || held.name == renamed || held.name == allPrivileges && p.name != grantOption
	}) || p.name == allPrivileges && h.spellsOutAll()
}

// spellsOutAll recognises ALL on *.* as MySQL 8 shows it: as a list, of which these are the most telling.
func (h holding) spellsOutAll() bool {
	return !slices.ContainsFunc(module.SplitCommas("SELECT,INSERT,UPDATE,DELETE,CREATE,DROP,ALTER,FILE,SHUTDOWN,SUPER,CREATE USER,CREATE ROLE,CREATE TABLESPACE"),
		func(name string) bool { return !slices.Contains(h, privilege{name: name}) })
}

type grantArgs struct {
	Grant       []string `arg:"grant,required" doc:"the privileges, such as 'SELECT, INSERT' or ALL"`
	Database    string   `arg:"database,required" doc:"what they are on, as database.table; either may be *"`
	User        string   `arg:"user,required" doc:"the user"`
	Host        string   `arg:"host" default:"localhost" doc:"where they connect from"`
	GrantOption bool     `arg:"grant_option" doc:"also the right to pass them on"`
	Escape      bool     `arg:"escape" default:"true" doc:"take an underscore in the database's name as itself, not as a wildcard"`
	RevokeFirst bool     `arg:"revoke_first" doc:"before granting, revoke what else the user has there"`
	TLS         any      `arg:"ssl_option" doc:"what to require of their connections: a list of SSL, X509, SUBJECT, ISSUER or CIPHER, each with its value"`
	connection
}

func (a grantArgs) account() account { return account{a.User, a.Host} }

// object returns the database and the table, unquoted.
func (a grantArgs) object() (database, table string, err error) {
	i := strings.LastIndexByte(a.Database, '.')
	if i <= 0 || i == len(a.Database)-1 {
		return "", "", errors.New("'database' must be of the form database.table, such as shop.*")
	}
	if database, table = a.Database[:i], a.Database[i+1:]; !a.Escape {
		return unquote(database), unquote(table), nil
	} else if table == "*" {
		database = strings.ReplaceAll(database, "_", `\_`)
	}
	return database, table, nil
}

func quoteObject(database, table string) string {
	quote := func(name string) string { return cmp.Or(map[string]string{"*": "*"}[name], identifier(name)) }
	return quote(database) + "." + quote(table)
}

// grants lists an account's grants. It is nil if there is no such account.
func (a accountArgs) grants(ctx context.Context, v *host.View) ([]string, error) {
	return administer(ctx, v, a.connection, func(s server) ([]string, error) {
		if row, err := a.row(ctx, s); row == nil {
			return nil, err
		}
		t, err := s.query(ctx, "SHOW GRANTS FOR "+a.quoted())
		return t.firstColumn(), err
	})
}

func userGrants(ctx context.Context, h *host.Host, a accountArgs) (any, error) {
	grants, err := a.grants(ctx, h.View)
	if grants == nil {
		return false, err
	}
	for i := range grants {
		grants[i], _, _ = strings.Cut(grants[i], " IDENTIFIED BY")
	}
	return grants, err
}

// comparison sets the wanted privileges beside those that the user has.
type comparison struct {
	wanted     []privilege
	held       holding
	userExists bool
	// on is the object as the arguments spell it, and heldOn as the server does; they may differ in their escapes.
	on, heldOn string
}

func (a grantArgs) compare(ctx context.Context, v *host.View) (c comparison, err error) {
	database, table, bad := a.object()
	if c.wanted, err = parsePrivileges(strings.Join(a.Grant, ",")); cmp.Or(bad, err) != nil {
		return c, cmp.Or(bad, err)
	}
	if a.GrantOption {
		c.wanted = append(c.wanted, privilege{name: grantOption})
	}
	grants, err := accountArgs{a.account(), a.connection}.grants(ctx, v)
	c.on, c.userExists = quoteObject(database, table), grants != nil
	for _, grant := range grants {
		match := grantPattern().FindStringSubmatch(grant)
		if match == nil {
			continue // a role, a proxy or a routine
		}
		if on := quoteObject(unquote(match[2]), unquote(match[3])); strings.ReplaceAll(on, `\`, "") == strings.ReplaceAll(c.on, `\`, "") {
			privileges, _ := parsePrivileges(match[1]) // what cannot be read counts as not held, and is granted again
			if c.held, c.heldOn = append(c.held, privileges...), on; strings.Contains(grant[len(match[0]):], " WITH "+grantOption) {
				c.held = append(c.held, privilege{name: grantOption})
			}
		}
	}
	return c, err
}

func (c comparison) complete() bool {
	return c.userExists && !slices.ContainsFunc(c.wanted, func(p privilege) bool { return !c.held.has(p) })
}

// revoke words the statements that take privileges away. The grant option cannot be listed beside ALL.
func (c comparison) revoke(privileges []privilege, from account) (statements []string) {
	for _, p := range privileges {
		if p.name != "USAGE" && c.held.has(p) {
			statements = append(statements, fmt.Sprintf("REVOKE %s ON %s FROM %s", p, c.heldOn, from.quoted()))
		}
	}
	return statements
}

// requirements words ssl_option.
func (a grantArgs) requirements() (string, error) {
	var options *value.Dict
	if value.Truth(a.TLS) {
		if err := module.Convert(&options, a.TLS); err != nil {
			return "", &module.FieldError{Name: "ssl_option", Err: err}
		}
	}
	var clauses []string
	for key, v := range options.All() {
		switch key = strings.ToUpper(key); {
		case key == "SUBJECT" || key == "ISSUER" || key == "CIPHER":
			clauses = append(clauses, key+" "+literal(value.Str(v)))
		case key != "SSL" && key != "X509":
			return "", fmt.Errorf("'ssl_option' has the unknown key '%s'", key)
		case value.Truth(v):
			clauses = append(clauses, key)
		}
	}
	return strings.Join(clauses, " AND "), nil
}

func (a grantArgs) present(ctx context.Context, v *host.View, label string) (state.Plan, error) {
	requirements, bad := a.requirements()
	c, err := a.compare(ctx, v)
	if err = cmp.Or(bad, err); err != nil || c.complete() {
		return state.Unchanged("Grant %s on %s to %s is already present", joinPrivileges(c.wanted), a.Database, a.account()), err
	} else if !c.userExists { // an old server would create the user, with no password
		return state.Plan{}, steps.Lacking{Err: fmt.Errorf("there is no user %s", a.account())}
	}
	var statements []string
	if requirements != "" {
		statements = append(statements, "ALTER USER "+a.account().quoted()+" REQUIRE "+requirements)
	}
	if a.RevokeFirst {
		statements = append(statements, c.revoke(c.held, a.account())...)
	}
	privileges, option := c.wanted, ""
	if a.GrantOption {
		privileges, option = privileges[:len(privileges)-1], " WITH "+grantOption
	}
	statements = append(statements, fmt.Sprintf("GRANT %s ON %s TO %s%s", joinPrivileges(privileges), c.on, a.account().quoted(), option))
	var todo steps.List
	todo.Add(joinPrivileges(c.wanted)+" on "+a.Database, "granted to "+a.account().String(), a.statements(statements...)).Reports(label, "Present")
	return todo.Plan(""), nil
}

func (a grantArgs) absent(ctx context.Context, v *host.View, label string) (state.Plan, error) {
	c, err := a.compare(ctx, v)
	var todo steps.List
	if statements := c.revoke(c.wanted, a.account()); len(statements) > 0 {
		todo.Add(joinPrivileges(c.wanted)+" on "+a.Database, "revoked from "+a.account().String(), a.statements(statements...)).Reports(label, "Absent")
	}
	return todo.Plan("Grant %s on %s to %s is not present", joinPrivileges(c.wanted), a.Database, a.account()), err
}

type grantPlanner func(a grantArgs, ctx context.Context, v *host.View, label string) (state.Plan, error)

type labelledArgs struct {
	Name string `arg:"name" doc:"only a label"`
	grantArgs
}

func labelled(planner grantPlanner) func(context.Context, *host.View, labelledArgs) (state.Plan, error) {
	return func(ctx context.Context, v *host.View, a labelledArgs) (state.Plan, error) {
		return planner(a.grantArgs, ctx, v, a.Name)
	}
}

// always makes an execution function that returns True, whether or not there was anything to do.
func always(planner grantPlanner) func(context.Context, *host.Host, grantArgs) (bool, error) {
	return func(ctx context.Context, h *host.Host, a grantArgs) (bool, error) {
		plan, err := planner(a, ctx, h.View, "")
		_, err = steps.Carry(ctx, h, plan, err)
		return true, err
	}
}

func grantExists(ctx context.Context, h *host.Host, a grantArgs) (bool, error) {
	c, err := a.compare(ctx, h.View)
	return c.complete(), err
}
