package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"natron/bus"
	"natron/bus/pki"
	"natron/internal/config"
	"natron/internal/value"
	"natron/master/keys"
)

// keyCommand is one run of salt-key. It edits the folders itself, and so works with the master down.
type keyCommand struct {
	*printer
	cfg     *config.Config
	store   *keys.Store
	also    keys.Also
	yes     bool
	quiet   bool
	keysDir string
	keySize int
	action  func(ctx context.Context) error
}

func runKey(ctx context.Context, in *invocation) error {
	flags := in.configFlags()
	k := &keyCommand{}
	k.declare(in)
	k.printer = flags.outputFlags()
	args, err := in.parse()
	if err != nil {
		return err
	}
	if len(args) > 0 {
		return in.usageError("%q is not an option; put a glob in quotes", args[0])
	}
	if k.cfg, err = flags.load(config.Master); err != nil {
		return err
	}
	if err := k.open(k.cfg); err != nil {
		return err
	}
	k.store = keys.NewStore(k.cfg)
	return k.action(ctx)
}

func (k *keyCommand) declare(in *invocation) {
	change := func(act string) func(context.Context, string) error {
		return func(ctx context.Context, glob string) error { return k.change(ctx, act, glob) }
	}
	k.action = func(ctx context.Context) error { return k.list(ctx, "all") }
	for _, a := range []struct {
		name, short, one, all string
		do                    func(context.Context, string) error
	}{
		{"list", "l", "list the keys that are accepted, unaccepted, rejected or denied", "list all keys", k.list},
		{"accept", "a", "accept the pending keys that match", "accept all pending keys", change(keys.Accept)},
		{"reject", "r", "reject the pending keys that match", "reject all pending keys", change(keys.Reject)},
		{"delete", "d", "delete the keys that match", "delete all keys", change(keys.Delete)},
		{"print", "p", "print the keys that match", "print all keys", k.texts},
		{"finger", "f", "print the fingerprints of the keys that match", "print all fingerprints, and the master's", k.fingerprints},
	} {
		choose := func(match string) error {
			k.action = func(ctx context.Context) error { return a.do(ctx, match) }
			return nil
		}
		in.flags.FuncP(a.name, a.short, a.one, choose)
		in.flags.BoolFuncP(a.name+"-all", strings.ToUpper(a.short), a.all, func(string) error { return choose("*") })
	}
	in.flags.Func("gen-keys", "make a key pair with this name", func(name string) error {
		k.action = func(context.Context) error { return k.generate(name) }
		return nil
	})
	k.declareSignature(in)
	in.flags.StringVar(&k.keysDir, "gen-keys-dir", ".", "where to put it")
	in.flags.IntVar(&k.keySize, "keysize", pki.MinBits, "its size in bits")
	in.flags.BoolVar(&k.also.Accepted, "include-accepted", false, "reject accepted keys too")
	in.flags.BoolVar(&k.also.Rejected, "include-rejected", false, "accept rejected keys too")
	in.flags.BoolVar(&k.also.Denied, "include-denied", false, "accept or reject denied keys too")
	in.flags.BoolFunc("include-all", "the same as --include-accepted and --include-rejected", func(string) error {
		k.also.Accepted, k.also.Rejected = true, true
		return nil
	})
	in.flags.BoolVarP(&k.yes, "yes", "y", false, "do not ask")
	in.flags.BoolVarP(&k.quiet, "quiet", "q", false, "print nothing about changes")
}

func (k *keyCommand) list(_ context.Context, which string) error {
	listing, err := k.store.ListNamed(which)
	if err != nil {
		return err
	}
	return k.print(listing, "key", false)
}

func (k *keyCommand) texts(_ context.Context, glob string) error {
	return k.describe(glob, nil, k.store.Texts)
}

func (k *keyCommand) fingerprints(_ context.Context, glob string) error {
	var own []keys.Key
	for _, key := range keys.Own() {
		if glob == "*" || glob == key.ID {
			own = append(own, key)
		}
	}
	return k.describe(glob, own, func(found []keys.Key) (*value.Dict, error) { return k.store.Fingerprints(found, "") })
}

func (k *keyCommand) describe(glob string, own []keys.Key, show func([]keys.Key) (*value.Dict, error)) error {
	found, err := k.store.Match(glob, keys.States()...)
	if err != nil {
		return err
	}
	shown, err := show(append(own, found...))
	if err != nil {
		return err
	}
	return k.print(shown, "key", false)
}

func (k *keyCommand) change(ctx context.Context, act, glob string) error {
	found, err := k.store.Match(glob, k.also.Sources(act)...)
	if err != nil {
		return err
	}
	done := strings.TrimSuffix(act, "e") + "ed"
	if len(found) == 0 {
		// As in Salt this is no failure, so that a script can accept or delete twice.
		which := map[bool]string{false: "unaccepted keys", true: "accepted, unaccepted or rejected keys"}[act == keys.Delete]
		fmt.Fprintf(k.in.stdout, "The key glob '%s' does not match any %s.\n", glob, which)
		return nil
	}
	if agreed, err := k.confirm(act, done, found); err != nil || !agreed {
		return err
	}
	changes, err := k.store.Apply(act, found)
	if failure := k.tellMaster(ctx, changes); failure != nil {
		fmt.Fprintf(k.in.stderr, "The change is made, but no salt/key event was stored: %v\n", failure)
	}
	for _, change := range changes {
		if !k.quiet {
			fmt.Fprintf(k.in.stdout, "Key for minion %s %s.\n", k.options.Safe(change.ID), done)
		}
	}
	return err
}

func (k *keyCommand) confirm(act, done string, found []keys.Key) (bool, error) {
	if k.quiet && k.yes {
		return true, nil
	}
	fmt.Fprintf(k.in.stdout, "The following keys are going to be %s:\n", done)
	if err := k.print(keys.Listing(found), "key", false); err != nil || k.yes {
		return true, err
	}
	choices, otherwise := "[n/Y]", "y"
	if act == keys.Delete {
		choices, otherwise = "[N/y]", "n"
	}
	fmt.Fprintf(k.in.stdout, "Proceed? %s ", choices)
	line, err := bufio.NewReader(k.in.stdin).ReadString('\n')
	if line == "" && err != nil {
		return false, errors.New("no answer came; -y answers yes")
	}
	return strings.HasPrefix(strings.ToLower(cmp.Or(strings.TrimSpace(line), otherwise)), "y"), nil
}

// tellMaster has a running master fire the events, and act before this command ends.
func (k *keyCommand) tellMaster(ctx context.Context, changes []keys.Change) error {
	client, err := bus.DialLocal(ctx, k.cfg.SockDir)
	if errors.Is(err, bus.ErrNoMaster) {
		return nil
	}
	if err != nil {
		return err
	}
	defer client.Close()
	return client.Call(ctx, bus.VerbKeysChanged, value.NewDict("changes", changes), nil)
}

func (k *keyCommand) generate(name string) error {
	if !keys.SafeID(name) {
		return k.in.usageError("%q cannot be the name of a key", name)
	}
	for _, ending := range []string{".pem", ".pub"} {
		if _, err := os.Lstat(filepath.Join(k.keysDir, name+ending)); err == nil {
			return fmt.Errorf("%s is there already", filepath.Join(k.keysDir, name+ending))
		}
	}
	_, err := pki.LoadOrCreate(k.keysDir, name, k.keySize)
	return err
}
