package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/term"

	"natron/bus"
	"natron/internal/atomicfile"
	"natron/internal/config"
)

// authFlags are the options for running as a user of external_auth.
type authFlags struct {
	in *invocation
	bus.Credentials
	makeToken bool
}

type tokenOptions struct {
	File string `arg:"token_file" default:"~/.salt_token" doc:"where -T keeps its token"`
}

func (in *invocation) authFlags() *authFlags {
	f := &authFlags{in: in}
	in.flags.StringVarP(&f.Eauth, "auth", "a", "", "log in with this back end of external_auth")
	in.flags.StringVar(&f.Username, "username", "", "the user; asked for if left out")
	in.flags.StringVar(&f.Password, "password", "", "the password; asked for if left out")
	in.flags.BoolVarP(&f.makeToken, "make-token", "T", false, "keep a token, so that later commands need no password")
	return f
}

// credentials returns nil for a command that runs on its caller's own rights. As in Salt, a kept token stands in
// for a password; an operator uses it only with -a.
func (f *authFlags) credentials(ctx context.Context, cfg *config.Config) (*bus.Credentials, error) {
	if f.Eauth == "" && (f.makeToken || f.Username != "" || f.Password != "") {
		return nil, f.in.usageError("--username, --password and -T need -a")
	}
	path, err := tokenPath(cfg)
	if err != nil {
		return nil, err
	}
	kept, _ := os.ReadFile(path) // without one, the command goes on as if there were none
	token := strings.TrimSpace(string(kept))
	if f.Eauth == "" && token == "" {
		return nil, nil
	}
	client, err := bus.DialLocal(ctx, cfg.SockDir)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	if f.Eauth == "" && client.Operator {
		return nil, nil
	}
	if f.Password == "" && !f.makeToken && f.suits(ctx, client, token) {
		return &bus.Credentials{Token: token}, nil
	}
	if f.Eauth == "" {
		return nil, nil
	}
	if err := f.prompt(); err != nil || !f.makeToken {
		return &f.Credentials, err
	}
	var session bus.Session
	if err := client.Call(ctx, bus.VerbLogin, f.Credentials, &session); err != nil {
		return nil, err
	}
	return &bus.Credentials{Token: session.Token}, keepToken(path, session.Token)
}

// suits reports whether a token is good, and is that of the user whom the options name.
func (f *authFlags) suits(ctx context.Context, client *bus.Client, token string) bool {
	var s bus.Session
	return token != "" && client.Call(ctx, bus.VerbSession, bus.Credentials{Token: token}, &s) == nil &&
		cmp.Or(f.Eauth, s.Eauth) == s.Eauth && cmp.Or(f.Username, s.User) == s.User
}

func tokenPath(cfg *config.Config) (string, error) {
	var o tokenOptions
	err := cfg.Decode(&o)
	if rest, inHome := strings.CutPrefix(o.File, "~/"); inHome {
		if o.File = ""; os.Getenv("HOME") != "" {
			o.File = filepath.Join(os.Getenv("HOME"), rest)
		}
	}
	return o.File, err
}

func keepToken(path, token string) error {
	if err := atomicfile.Write(path, []byte(token), atomicfile.Options{Mode: new(fs.FileMode(0o600))}); err != nil {
		return fmt.Errorf("keeping the token in token_file: %w", err)
	}
	return nil
}

func (f *authFlags) prompt() (err error) {
	lines := bufio.NewReader(f.in.stdin)
	ask := func(what string, hidden bool) (string, error) {
		fmt.Fprintf(f.in.stderr, "%s: ", what)
		if file, ok := f.in.stdin.(*os.File); ok && hidden && term.IsTerminal(int(file.Fd())) {
			defer fmt.Fprintln(f.in.stderr)
			typed, err := term.ReadPassword(int(file.Fd()))
			return string(typed), err
		}
		line, err := lines.ReadString('\n')
		if line == "" {
			return "", fmt.Errorf("reading the %s: %w", what, err)
		}
		return strings.TrimRight(line, "\r\n"), nil
	}
	if f.Username == "" {
		f.Username, err = ask("username", false)
	}
	if f.Password == "" && err == nil {
		f.Password, err = ask("password", true)
	}
	return err
}
