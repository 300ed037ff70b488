package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
)

// connection says how to reach the server. What it leaves out comes from the mysql.* options, or from pillar.
type connection struct {
	ServerHost string  `arg:"connection_host" doc:"the server; by default the local one"`
	ServerPort string  `arg:"connection_port" doc:"its port"`
	Socket     string  `arg:"connection_unix_socket" doc:"its socket"`
	Login      string  `arg:"connection_user" doc:"whom to log in as; by default the minion's user"`
	Secret     *string `arg:"connection_pass" doc:"their password"`
	Schema     string  `arg:"connection_db" doc:"the default database"`
	Charset    string  `arg:"connection_charset,word" doc:"the character set of mysql.query; all else uses utf8mb4"`
	File       string  `arg:"connection_default_file" doc:"an option file, such as /etc/mysql/debian.cnf, in place of the mysql.* options"`
	Group      string  `arg:"connection_default_group" doc:"the section of that file; by default client"`
}

// complete fills in what the arguments leave out.
func (c connection) complete(ctx context.Context, v *host.View) (connection, error) {
	secret := ""
	settings := []struct {
		option, fileKey string
		to              *string
	}{
		{"host", "host", &c.ServerHost}, {"port", "port", &c.ServerPort}, {"unix_socket", "socket", &c.Socket}, {"user", "user", &c.Login},
		{"pass", "password", &secret}, {"db", "database", &c.Schema}, {"charset", "default-character-set", &c.Charset},
		{"default_group", "", &c.Group}, {"default_file", "", &c.File},
	}
	for i := 0; i < len(settings) && c.File == ""; i++ {
		option, err := steps.Option(ctx, v, "mysql."+settings[i].option)
		if err != nil {
			return c, err
		} else if value.Truth(option) {
			*settings[i].to = cmp.Or(*settings[i].to, value.Str(option))
		}
	}
	file, err := readOptionFile(c.File, cmp.Or(c.Group, "client"))
	for _, s := range settings {
		*s.to = cmp.Or(*s.to, file[s.fileKey])
	}
	c.Secret = cmp.Or(c.Secret, &secret)
	return c, err
}

func readOptionFile(path, group string) (map[string]string, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(host.ExpandHome(path))
	if err != nil {
		return nil, steps.Lacking{Err: err}
	}
	settings, within := map[string]string{}, false
	for _, line := range lines.Split(string(text)) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
			within = line == "["+group+"]"
		} else if key, setting, ok := strings.Cut(line, "="); ok && within && key != "" {
			if setting = strings.TrimSpace(setting); len(setting) > 1 && strings.Contains(`"'`, setting[:1]) && setting[0] == setting[len(setting)-1] {
				setting = setting[1 : len(setting)-1]
			}
			settings[strings.TrimSpace(key)] = setting
		}
	}
	return settings, nil
}

// config reaches localhost through its socket, as the server's own client does.
func (c connection) config(ctx context.Context, v *host.View) (*driver.Config, error) {
	c, err := c.complete(ctx, v)
	if err != nil {
		return nil, err
	}
	if self, err := v.UserByID(ctx, os.Geteuid()); err == nil {
		c.Login = cmp.Or(c.Login, self.Name)
	}
	config := driver.NewConfig()
	config.User, config.Passwd, config.DBName = c.Login, *c.Secret, c.Schema
	config.Timeout, config.Logger = 30*time.Second, &driver.NopLogger{}
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(c.ServerHost, "localhost"), cmp.Or(c.ServerPort, "3306"))
	if config.Addr == "localhost:3306" {
		usual := []string{"/run/mysqld/mysqld.sock", "/var/lib/mysql/mysql.sock"}
		c.Socket = cmp.Or(c.Socket, append(slices.DeleteFunc(usual, func(path string) bool { return !lines.Exists(path) }), "")[0])
	}
	if c.Socket != "" && slices.Contains([]string{"", "localhost", "127.0.0.1"}, c.ServerHost) {
		config.Net, config.Addr = "unix", c.Socket
	} else {
		config.TLSConfig = "preferred"
	}
	return config, config.Apply(driver.Charset(cmp.Or(c.Charset, "utf8mb4"), ""))
}

// server is one connection.
type server struct{ *sql.DB }

func dial(ctx context.Context, config *driver.Config) (server, error) {
	connector, err := driver.NewConnector(config)
	if err != nil {
		return server{}, err
	}
	db := sql.OpenDB(connector)
	if err := db.PingContext(ctx); err != nil {
		// An earlier state may yet start the server, or set this password.
		return server{}, steps.Lacking{Err: errors.Join(fmt.Errorf("cannot log in to the MySQL server at %s: %w", config.Addr, err), db.Close())}
	}
	return server{db}, nil
}

// administer runs work on a connection in which a backslash is plain text, so that [literal] holds whatever
// the server's own mode is.
func administer[R any](ctx context.Context, v *host.View, c connection, work func(server) (R, error)) (result R, err error) {
	c.Charset = "utf8mb4"
	config, err := c.config(ctx, v)
	if err != nil {
		return result, err
	}
	config.Params = map[string]string{"sql_mode": "CONCAT(@@sql_mode, ',NO_BACKSLASH_ESCAPES')"}
	s, err := dial(ctx, config)
	if err != nil {
		return result, err
	}
	defer func() { _ = s.Close() }()
	return work(s)
}

// Statements about accounts take no placeholders, so their parts are quoted here.
func literal(text string) string    { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }
func identifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// statements is the action of running these in turn.
func (c connection) statements(all ...string) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		_, err := administer(ctx, h.View, c, func(s server) (result sql.Result, err error) {
			for i := 0; err == nil && i < len(all); i++ {
				result, err = s.ExecContext(ctx, all[i])
			}
			return result, err
		})
		return err
	}
}

// table is a query's result. A cell is text, or None.
type table struct {
	columns []string
	rows    [][]any
}

func (s server) query(ctx context.Context, statement string) (t table, err error) {
	rows, err := s.QueryContext(ctx, statement)
	if err != nil {
		return t, err
	}
	defer func() { _ = rows.Close() }()
	if t.columns, err = rows.Columns(); err != nil {
		return t, err
	}
	for rows.Next() {
		cells, row := make([]*string, len(t.columns)), make([]any, len(t.columns))
		for i := range row {
			row[i] = &cells[i]
		}
		if err := rows.Scan(row...); err != nil {
			return t, err
		}
		t.rows = append(t.rows, value.ListOf(cells).Items)
	}
	return t, rows.Err()
}

func (c connection) query(ctx context.Context, v *host.View, statement string) (table, error) {
	return administer(ctx, v, c, func(s server) (table, error) { return s.query(ctx, statement) })
}

func (t table) firstColumn() (cells []string) {
	for _, row := range t.rows {
		cells = append(cells, value.Str(row[0]))
	}
	return cells
}

func (t table) dicts() []*value.Dict {
	dicts := make([]*value.Dict, len(t.rows))
	for i, row := range t.rows {
		dicts[i] = value.NewDict()
		for j, column := range t.columns {
			dicts[i].Set(column, row[j])
		}
	}
	return dicts
}

// first is nil if there is no row.
func (t table) first() *value.Dict { return append(t.dicts(), nil)[0] }
