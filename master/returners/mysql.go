package returners

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"net"
	"os"
	"slices"
	"strconv"

	"github.com/go-sql-driver/mysql"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

var mysqlModule = module.New("mysql",
	define("mysql", "returner", mysqlReturn, "Add a row to salt_returns."),
	define("mysql", "event_return", mysqlEvents, "Add rows to salt_events."),
	define("mysql", "save_load", mysqlLoad, "Add a row to jids."),
)

type mysqlOptions struct {
	Host     string `arg:"host" default:"salt"`
	Port     int    `arg:"port" default:"3306"`
	Socket   string `arg:"unix_socket"`
	User     string `arg:"user" default:"salt"`
	Password string `arg:"pass" default:"salt"`
	Database string `arg:"db" default:"salt"`
	CA       string `arg:"ssl_ca"`
	Cert     string `arg:"ssl_cert"`
	Key      string `arg:"ssl_key"`
}

func (o mysqlOptions) security() (*tls.Config, error) {
	// Salt's documentation writes None for no file, which YAML reads as a word.
	given := func(path string) bool { return path != "" && path != "None" }
	if !given(o.CA) && !given(o.Cert) {
		return nil, nil
	}
	config := &tls.Config{ServerName: o.Host}
	if given(o.Cert) {
		pair, err := tls.LoadX509KeyPair(o.Cert, o.Key)
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if !given(o.CA) {
		return config, nil
	}
	authorities, err := os.ReadFile(o.CA)
	config.RootCAs = x509.NewCertPool()
	config.RootCAs.AppendCertsFromPEM(authorities)
	return config, err
}

// insert adds all rows or none.
func (o mysqlOptions) insert(ctx context.Context, statement string, rows ...[]any) (err error) {
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", net.JoinHostPort(o.Host, strconv.Itoa(o.Port))
	if o.Socket != "" {
		config.Net, config.Addr = "unix", o.Socket
	}
	config.User, config.Passwd, config.DBName, config.Logger = o.User, o.Password, o.Database, &mysql.NopLogger{}
	if config.TLS, err = o.security(); err != nil {
		return err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	prepared, err := tx.PrepareContext(ctx, statement)
	for i := 0; i < len(rows) && err == nil; i++ {
		_, err = prepared.ExecContext(ctx, rows[i]...)
	}
	if err != nil {
		_ = tx.Rollback() // closing the connection does it too
		return classify(err)
	}
	return tx.Commit()
}

func classify(err error) error {
	const packetTooLarge, badString, tooLong = 1153, 1366, 1406
	refusal, isRefusal := errors.AsType[*mysql.MySQLError](err)
	if isRefusal && slices.Contains([]uint16{packetTooLarge, badString, tooLong}, refusal.Number) {
		// The server's own message may quote the data.
		return unstorable{errors.New("the data does not fit its column, MySQL error " + strconv.Itoa(int(refusal.Number)))}
	}
	if errors.Is(err, mysql.ErrPktTooLarge) {
		return unstorable{err}
	}
	return err
}

func mysqlReturn(ctx context.Context, _ *host.Host, o mysqlOptions, a returnArgs) error {
	ret := a.Return
	returned, err := toJSON(ret.Get("return"))
	whole, failure := toJSON(ret)
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	return o.insert(ctx, "INSERT INTO `salt_returns` (`fun`, `jid`, `return`, `id`, `success`, `full_ret`) VALUES (?, ?, ?, ?, ?, ?)",
		[]any{ret.Text("fun"), ret.Text("jid"), returned, ret.Text("id"), value.Truth(ret.Get("success")), whole})
}

func mysqlEvents(ctx context.Context, h *host.Host, o mysqlOptions, a eventsArgs) error {
	rows := make([][]any, len(a.Events))
	for i, event := range a.Events {
		data, err := toJSON(event.Get("data"))
		if err != nil {
			return err
		}
		rows[i] = []any{event.Text("tag"), data, h.Config.ID}
	}
	return o.insert(ctx, "INSERT INTO `salt_events` (`tag`, `data`, `master_id`) VALUES (?, ?, ?)", rows...)
}

func mysqlLoad(ctx context.Context, _ *host.Host, o mysqlOptions, a loadArgs) error {
	load, err := toJSON(a.Load)
	if err != nil {
		return err
	}
	return o.insert(ctx, "INSERT INTO `jids` (`jid`, `load`) VALUES (?, ?) ON DUPLICATE KEY UPDATE `jid` = `jid`", []any{a.JID, load})
}
