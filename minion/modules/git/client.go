package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"natron/minion/host"
	"natron/minion/modules/source"
)

// credentialHelper reads the login from git's environment, which other users cannot see and which is stored nowhere.
const credentialHelper = `!f() { printf 'username=%s\npassword=%s\n' "$NATRON_GIT_USER" "$NATRON_GIT_PASSWORD"; }; f`

// login holds the arguments that say who runs git, and how it signs in.
type login struct {
	User      string   `arg:"user" doc:"the user to run git as"`
	Identity  []string `arg:"identity" doc:"SSH private keys without a passphrase: local paths or salt:// URLs"`
	HTTPSUser string   `arg:"https_user,line" doc:"the name for an https remote"`
	HTTPSPass string   `arg:"https_pass,line" doc:"its password"`
	Env       string   `arg:"saltenv" doc:"the environment of a salt:// identity"`
	GitOpts   string   `arg:"git_opts" doc:"options that go before git's command"`
}

// client runs git in one folder.
type client struct {
	login
	view   *host.View
	folder string
	url    string // the remote that the https login is for
}

func (l login) in(v *host.View, folder string) client {
	return client{login: l, view: v, folder: folder}
}

var urlLogin = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(https?://)[^/@\s]+@`) })

func redact(text string) string { return urlLogin().ReplaceAllString(text, "$1<redacted>@") }

// try runs git, and leaves its exit status to the caller.
func (c client) try(ctx context.Context, args ...string) (host.Output, error) {
	options, err := host.SplitWords(c.GitOpts)
	if err != nil {
		return host.Output{}, err
	}
	command := host.Command{Dir: cmp.Or(c.folder, string(filepath.Separator)), User: c.User, Env: []string{"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0"}}
	if slices.Contains([]string{"clone", "fetch", "pull", "push", "ls-remote", "submodule"}, args[0]) {
		done, err := c.signIn(ctx, &command)
		defer done()
		if err != nil {
			return host.Output{}, err
		}
	}
	command.Argv = slices.Concat([]string{"git"}, command.Argv, options, args)
	out, err := c.view.ProbeWith(ctx, command)
	out.Program, out.Stderr = "git "+args[0], redact(out.Stderr)
	return out, err
}

// run gives git's output. A status other than 0 is an error.
func (c client) run(ctx context.Context, args ...string) (string, error) {
	out, err := c.try(ctx, args...)
	return strings.TrimRight(out.Stdout, "\n"), cmp.Or(err, out.Err())
}

// ask is for the commands whose status 1 means no.
func (c client) ask(ctx context.Context, args ...string) (text string, yes bool, err error) {
	out, err := c.try(ctx, args...)
	if err == nil && out.Code != 1 {
		err = out.Err()
	}
	return strings.TrimRight(out.Stdout, "\n"), err == nil && out.Code == 0, err
}

// commit gives the commit that a name stands for, or "" if the repository has none such.
func (c client) commit(ctx context.Context, name string) (string, error) {
	hash, _, err := c.ask(ctx, "rev-parse", "--quiet", "--verify", name+"^{commit}")
	return hash, err
}

// refs reads lines of a hash and a name.
func (c client) refs(ctx context.Context, args ...string) (map[string]string, error) {
	text, _, err := c.ask(ctx, args...)
	refs := map[string]string{}
	for line := range strings.Lines(text) {
		switch words := strings.Fields(line); len(words) {
		case 2:
			refs[words[1]] = words[0]
		case 3: // "ref: refs/heads/main HEAD"
			refs[words[0]+words[2]] = words[1]
		}
	}
	return refs, err
}

// signIn returns a function that removes the keys that it had to fetch.
func (c client) signIn(ctx context.Context, command *host.Command) (done func(), err error) {
	var fetched []string
	done = func() {
		for _, path := range fetched {
			_ = os.Remove(path)
		}
	}
	if c.HTTPSUser != "" || c.HTTPSPass != "" {
		remote, err := url.Parse(c.url)
		if err != nil || remote.Scheme != "https" {
			return done, errors.New("'https_user' and 'https_pass' are only for https remotes")
		}
		command.Argv = []string{"-c", "credential.helper=", "-c", "credential.https://" + remote.Host + ".helper=" + credentialHelper}
		command.Env = append(command.Env, "NATRON_GIT_USER="+c.HTTPSUser, "NATRON_GIT_PASSWORD="+c.HTTPSPass)
	}
	if len(c.Identity) == 0 {
		return done, nil
	}
	ssh := "ssh -o BatchMode=yes -o IdentitiesOnly=yes"
	for _, key := range c.Identity {
		if strings.HasPrefix(key, "salt://") {
			if key, err = c.fetchKey(ctx, key); key != "" {
				fetched = append(fetched, key)
			}
		} else {
			_, err = os.Stat(key)
		}
		if err != nil {
			return done, fmt.Errorf("identity: %w", err)
		}
		ssh += " -i " + host.QuoteWord(key)
	}
	command.Env = append(command.Env, "GIT_SSH_COMMAND="+ssh)
	return done, nil
}

// fetchKey puts a key where only git's user can read it.
func (c client) fetchKey(ctx context.Context, location string) (string, error) {
	key, err := source.Read(ctx, c.view, location, source.Options{Env: c.Env})
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", ".natron-key-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(key)
	if err == nil && c.User != "" {
		var user host.User
		if user, err = c.view.User(ctx, c.User); err == nil {
			err = file.Chown(user.UID, -1)
		}
	}
	return file.Name(), cmp.Or(err, file.Close())
}

// isRepository looks at this very folder, where git would also accept one above it.
func isRepository(folder string, bare bool) bool {
	marker := ".git"
	if bare {
		marker = "HEAD"
	}
	_, err := os.Stat(filepath.Join(folder, marker))
	return err == nil
}

// occupied reports whether a new repository would find something in its way.
func occupied(folder string) (bool, error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	}
	return len(entries) > 0, err
}

// empty keeps the folder itself, whose owner may have no right to make another.
func empty(folder string) error {
	if filepath.Dir(folder) == folder {
		return errors.New("refusing to empty the root folder")
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
	}
	return err
}

// when gives words if a condition holds.
func when(condition bool, words ...string) []string {
	if condition {
		return words
	}
	return nil
}
