// Package mysql manages the databases, users and grants of a MariaDB or MySQL server. Names and passwords stay
// text in every statement, whatever they hold, and no client program is needed.
package mysql

import (
	"context"
	"fmt"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// Module lists the execution functions.
var Module = module.New("mysql",
	module.Func("query", query, "Run one statement, and return its rows as text.", "salt '*' mysql.query shop 'SELECT count(*) FROM orders'"),
	report("version", "SELECT VERSION()", "Return the server's version.", func(t table) any { return strings.Join(t.firstColumn(), "") }),
	report("status", "SHOW STATUS", "Return the server's counters.", table.pairs),
	report("showvariables", "SHOW VARIABLES", "List the server's variables.", func(t table) any { return t.dicts() }),
	report("showglobal", "SHOW GLOBAL VARIABLES", "List the server's global variables.", func(t table) any { return t.dicts() }),
	report("processlist", "SHOW FULL PROCESSLIST", "List the server's connections.", func(t table) any { return t.dicts() }),
	report("get_master_status", "SHOW MASTER STATUS", "Return the position of the binary log.", func(t table) any { return t.first() }),
	report("get_slave_status", "SHOW SLAVE STATUS", "Return the state of replication.", func(t table) any { return t.first() }),
	report("db_list", "SHOW DATABASES", "List the databases.", func(t table) any { return t.firstColumn() }),
	report("user_list", "SELECT User, Host FROM mysql.user", "List the users.", func(t table) any { return t.dicts() }),
	module.Func("db_get", getDatabase, "Return a database's character set and collation.", "salt '*' mysql.db_get shop").Harmless(),
	module.Func("db_exists", databaseExists, "Tell whether a database exists.", "salt '*' mysql.db_exists shop").Harmless(),
	module.Func("db_tables", tables, "List a database's tables.", "salt '*' mysql.db_tables shop").Harmless(),
	acting("db_create", createDatabase, "Create a database; False if it exists.", "shop utf8mb4"),
	acting("alter_db", databasePresent, "Set a database's character set and collation.", "shop utf8mb4"),
	acting("db_remove", databaseAbsent, "Drop a database; False if there is none.", "shop"),
	module.Func("user_exists", userExists, "Tell whether a user exists, and has a password if one is given.", "salt '*' mysql.user_exists shop localhost").Harmless().Ignoring("password_column"),
	module.Func("user_info", userInfo, "Return a user's row, or False.", "salt '*' mysql.user_info shop localhost").Harmless(),
	acting("user_create", onlyIfExists(false), "Create a user; False if they exist.", "shop localhost secret").Ignoring("password_column"),
	acting("user_chpass", onlyIfExists(true), "Change a user's password; False if there is no such user.", "shop localhost secret").Ignoring("password_column"),
	acting("user_remove", userAbsent, "Drop a user; False if there is none.", "shop localhost"),
	module.Func("user_grants", userGrants, "List a user's grants, or False.", "salt '*' mysql.user_grants shop localhost").Harmless(),
	module.Func("grant_exists", grantExists, "Tell whether a user has privileges.", "salt '*' mysql.grant_exists SELECT 'shop.*' shop").Harmless(),
	module.Func("grant_add", always(grantArgs.present), "Grant privileges.", "salt '*' mysql.grant_add SELECT,INSERT 'shop.*' shop"),
	module.Func("grant_revoke", always(grantArgs.absent), "Revoke privileges.", "salt '*' mysql.grant_revoke INSERT 'shop.*' shop"),
)

// The states, under Salt's names.
var (
	Databases = module.New("mysql_database",
		steps.State("present", databasePresent, "Make sure that a database exists."),
		steps.State("absent", databaseAbsent, "Make sure that a database does not exist."),
	)
	Users = module.New("mysql_user",
		steps.State("present", userPresent, "Make sure that a user exists, with this way to log in.").Ignoring("password_column"),
		steps.State("absent", userAbsent, "Make sure that a user does not exist."),
	)
	Grants = module.New("mysql_grants",
		steps.State("present", labelled(grantArgs.present), "Make sure that a user has privileges."),
		steps.State("absent", labelled(grantArgs.absent), "Make sure that a user does not have privileges."),
	)
)

func report(name, statement, doc string, shape func(table) any) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, c connection) (any, error) {
		t, err := c.query(ctx, h.View, statement)
		return shape(t), err
	}, doc, "salt '*' mysql."+name).Harmless()
}

func (t table) pairs() any {
	d := value.NewDict()
	for _, row := range t.rows {
		d.Put(row[0], row[1])
	}
	return d
}

// acting makes an execution function of a state. It returns whether there was anything to do.
func acting[A any](name string, planner func(context.Context, *host.View, A) (state.Plan, error), doc, example string) *module.Function {
	return module.Func(name, func(ctx context.Context, h *host.Host, a A) (bool, error) {
		plan, err := planner(ctx, h.View, a)
		_, err = steps.Carry(ctx, h, plan, err)
		return plan.Apply != nil, err
	}, doc, "salt '*' mysql."+name+" "+example)
}

func query(ctx context.Context, h *host.Host, a struct {
	Database  string `arg:"database" doc:"the default database"`
	Statement string `arg:"query,required" doc:"the statement"`
	connection
}) (*value.Dict, error) {
	a.Schema = a.Database
	config, err := a.config(ctx, h.View)
	if err != nil {
		return nil, err
	}
	s, err := dial(ctx, config)
	if err != nil {
		return nil, err
	}
	defer func() { _ = s.Close() }()
	s.SetMaxOpenConns(1) // the count of rows belongs to the connection
	start := time.Now()
	t, err := s.query(ctx, a.Statement)
	took := time.Since(start)
	result := value.NewDict().Set("query time", map[string]string{"human": took.Round(100 * time.Microsecond).String(), "raw": fmt.Sprintf("%.5f", took.Seconds())})
	if err != nil || len(t.columns) > 0 {
		return result.Set("rows returned", len(t.rows)).Set("columns", t.columns).Set("results", t.rows), err
	}
	var affected int
	err = s.QueryRowContext(ctx, "SELECT ROW_COUNT()").Scan(&affected)
	return result.Set("rows affected", affected), err
}

type databaseName struct {
	Name string `arg:"name,required" doc:"the database"`
}

type databaseArg struct {
	databaseName
	connection
}

func (a databaseArg) describe(ctx context.Context, v *host.View) (*value.Dict, error) {
	t, err := a.query(ctx, v, "SELECT DEFAULT_CHARACTER_SET_NAME AS character_set, DEFAULT_COLLATION_NAME AS `collate` "+
		"FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = "+literal(a.Name))
	return t.first(), err
}

func getDatabase(ctx context.Context, h *host.Host, a databaseArg) (*value.Dict, error) {
	return a.describe(ctx, h.View)
}

func databaseExists(ctx context.Context, h *host.Host, a databaseArg) (bool, error) {
	have, err := a.describe(ctx, h.View)
	return have != nil, err
}

func tables(ctx context.Context, h *host.Host, a databaseArg) ([]string, error) {
	t, err := a.query(ctx, h.View, "SHOW TABLES IN "+identifier(a.Name))
	return t.firstColumn(), err
}

type databaseArgs struct {
	databaseName
	CharacterSet string `arg:"character_set,word" doc:"its default character set"`
	Collate      string `arg:"collate,word" doc:"its default collation"`
	connection
}

// sameCharset lets utf8 pass for utf8mb3, which newer servers call it.
func sameCharset(have, want string) bool {
	return strings.EqualFold(have, want) || strings.EqualFold(strings.Replace(have, "utf8mb3", "utf8", 1), want)
}

func databasePresent(ctx context.Context, v *host.View, a databaseArgs) (state.Plan, error) {
	have, err := databaseArg{a.databaseName, a.connection}.describe(ctx, v)
	statement, differing := " DATABASE "+identifier(a.Name), value.NewDict()
	for _, s := range [][3]string{{"character_set", " CHARACTER SET ", a.CharacterSet}, {"collate", " COLLATE ", a.Collate}} {
		if key, clause, want := s[0], s[1], s[2]; want != "" {
			if statement += clause + literal(want); !sameCharset(have.Text(key), want) {
				differing.Set(key, map[string]string{"before": have.Text(key), "now": want})
			}
		}
	}
	var todo steps.List
	if have == nil {
		todo.Add("Database "+a.Name, "created", a.statements("CREATE"+statement)).Reports(a.Name, "Present")
	} else if differing.Len() > 0 {
		step := todo.Add("Database "+a.Name, "altered", a.statements("ALTER"+statement))
		for key, change := range differing.All() {
			step.Reports(key, change)
		}
	}
	return todo.Plan("Database %s is already present", a.Name), err
}

func createDatabase(ctx context.Context, v *host.View, a databaseArgs) (state.Plan, error) {
	if have, err := (databaseArg{a.databaseName, a.connection}).describe(ctx, v); have != nil || err != nil {
		return state.Plan{}, err
	}
	return databasePresent(ctx, v, a)
}

func databaseAbsent(ctx context.Context, v *host.View, a databaseArg) (state.Plan, error) {
	if name := strings.ToLower(a.Name); name == "mysql" || name == "information_schema" {
		return state.Plan{}, fmt.Errorf("the database %s is the server's own, and is never dropped", a.Name)
	}
	have, err := a.describe(ctx, v)
	var todo steps.List
	if have != nil {
		todo.Add("Database "+a.Name, "dropped", a.statements("DROP DATABASE "+identifier(a.Name))).Reports(a.Name, "Absent")
	}
	return todo.Plan("Database %s is not present", a.Name), err
}
