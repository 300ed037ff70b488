package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"path/filepath"

	"natron/bus"
	"natron/internal/value"
)

const consoleUser = "demo"

// consoleOptions let one user in, whose password nobody knows: the way in is a one-time code.
func consoleOptions(port int) *value.Dict {
	return value.NewDict(
		"rest_cherrypy", value.NewDict("host", "127.0.0.1", "port", port, "disable_ssl", true),
		"netapi_enable_clients", []string{"runner", "wheel"},
		"sharedsecret", rand.Text(),
		"external_auth", value.NewDict("sharedsecret", value.NewDict(consoleUser, []string{".*", "@runner", "@wheel"})),
	)
}

// startConsole returns an address that logs in once.
func (f *fleet) startConsole(ctx context.Context) (string, error) {
	address := fmt.Sprint("127.0.0.1:", f.consolePort)
	err := cmp.Or(f.start("salt-api", f.dir), until(ctx, "the console", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	}))
	if err != nil {
		return "", err
	}
	client, err := bus.DialLocal(ctx, filepath.Join(f.dir, "run"))
	if err != nil {
		return "", err
	}
	defer client.Close()
	var login bus.LoginCode
	err = client.Call(ctx, bus.VerbLoginCode, bus.Credentials{Eauth: "sharedsecret", Username: consoleUser}, &login)
	return "http://" + address + "/app/#code=" + login.Code, err
}
