package ssh

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/sls/state"
)

// KnownHosts lists the states of known_hosts files.
var KnownHosts = module.New("ssh_known_hosts",
	steps.State("present", knownPresent, "Make sure that a host's key is known."),
	state.Func("absent", knownAbsent, "Make sure that no key of a host is known."),
)

type hostArgs struct {
	Name string `arg:"name,required,word" alias:"hostname" doc:"the host"`
	User string `arg:"user,line" doc:"whose file; by default the machine's"`
	fileArgs
}

type fileArgs struct {
	Config string `arg:"config,line" doc:"the file; by default .ssh/known_hosts, or /etc/ssh/ssh_known_hosts"`
	Port   int    `arg:"port" default:"22" doc:"the host's port"`
	hashArg
}

type hostKeyArgs struct {
	Fingerprint string `arg:"fingerprint,word" doc:"take from the host only the key with this fingerprint"`
	Key         string `arg:"key,word" doc:"the key in base64, so that the host is not asked; needs enc"`
	Enc         string `arg:"enc,word" doc:"the key's type"`
	Hash        bool   `arg:"hash_known_hosts" default:"true" doc:"write a hash in place of the host's name"`
	Timeout     int    `arg:"timeout" default:"5" doc:"seconds to wait for the host"`
}

// label is the host as the file names it.
func (a hostArgs) label() string {
	if a.Port != 22 {
		return fmt.Sprintf("[%s]:%d", strings.ToLower(a.Name), a.Port)
	}
	return strings.ToLower(a.Name)
}

// hashed is OpenSSH's hidden form of a label.
func hashed(label string, salt []byte) string {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(label))
	return "|1|" + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (a hostArgs) is(name string) bool {
	if parts := strings.Split(name, "|"); len(parts) == 4 {
		salt, err := base64.StdEncoding.DecodeString(parts[2])
		return err == nil && hashed(a.label(), salt) == name
	}
	return strings.EqualFold(name, a.label())
}

func (a hostArgs) keysIn(all []string) (keys []key) {
	for _, line := range all {
		if k, ok := parseKey(line); ok && slices.ContainsFunc(k.optionList(), a.is) {
			keys = append(keys, k)
		}
	}
	return keys
}

func (a hostArgs) open(ctx context.Context, v *host.View) (keyFile, []key, error) {
	config := cmp.Or(a.Config, ".ssh/known_hosts")
	if a.User == "" {
		config = cmp.Or(a.Config, "/etc/ssh/ssh_known_hosts")
	}
	file, err := locate(ctx, v, a.User, config)
	if err != nil {
		return file, nil, err
	}
	all, err := file.read()
	_, unsupported := a.fingerprint(key{})
	return file, a.keysIn(all), cmp.Or(err, unsupported)
}

// entries shows keys as Salt does: None if there are none.
func (a hostArgs) entries(keys []key) any {
	if len(keys) == 0 {
		return nil
	}
	list := value.NewList()
	for _, k := range keys {
		fingerprint, _ := a.fingerprint(k) // open has checked the type
		list.Append(value.NewDict().Set("hostname", k.options).Set("key", k.material).Set("enc", k.enc).Set("fingerprint", fingerprint))
	}
	return list
}

// forget takes the host off the lines that have such a key, and leaves any other hosts that share them.
func (a hostArgs) forget(all []string, such func(key) bool) (kept []string) {
	for _, line := range all {
		k, ok := parseKey(line)
		if ok && such(k) && slices.ContainsFunc(k.optionList(), a.is) {
			if k.options = strings.Join(slices.DeleteFunc(k.optionList(), a.is), ","); k.options == "" {
				continue
			}
			line = k.String()
		}
		kept = append(kept, line)
	}
	return kept
}

type knownArgs struct {
	hostArgs
	hostKeyArgs
}

func (a knownArgs) fits(k key) bool {
	if a.Enc != "" && k.enc != fullType(a.Enc) {
		return false
	}
	if a.Key != "" { // it says more than a fingerprint beside it
		return k.material == a.Key
	}
	return a.Fingerprint == "" || a.has(k, a.Fingerprint)
}

func (a knownArgs) given() key { return key{enc: fullType(a.Enc), material: a.Key} }

// obtain gives the key of the arguments, or else those that the host shows.
func (a knownArgs) obtain(ctx context.Context, v *host.View) ([]key, error) {
	if a.Key != "" {
		return []key{a.given()}, nil
	}
	out, err := v.Probe(ctx, "ssh-keyscan", "-p", strconv.Itoa(a.Port), "-T", strconv.Itoa(a.Timeout), "--", a.Name)
	shown := a.keysIn(lines.Split(out.Stdout))
	if err == nil && len(shown) == 0 {
		return nil, fmt.Errorf("%s showed no keys: %s", a.label(), strings.TrimSpace(out.Stderr))
	}
	if shown = slices.DeleteFunc(shown, func(k key) bool { return !a.fits(k) }); err == nil && len(shown) == 0 {
		err = fmt.Errorf("no key of %s has the type and the fingerprint that were asked for", a.label())
	}
	return shown, err
}

func knownPresent(ctx context.Context, v *host.View, a knownArgs) (state.Plan, error) {
	if a.Key != "" && a.Enc == "" {
		return state.Plan{}, errors.New("'key' needs 'enc'")
	}
	var warnings []string
	if a.Key != "" {
		var err error
		if warnings, err = tolerate(a.given().check()); err != nil {
			return state.Plan{}, err
		}
	}
	file, have, err := a.open(ctx, v)
	if err != nil || slices.ContainsFunc(have, a.fits) {
		return state.Unchanged("%s already exists in %s", a.Name, file), err
	}
	var todo steps.List
	todo.AddReporting("The key of "+a.Name, "saved to "+file.String(), func(ctx context.Context, h *host.Host, step *steps.Step) error {
		keys, err := a.obtain(ctx, h.View)
		if err != nil {
			return err
		}
		change := a.record(keys)
		step.Reports("old", a.entries(have)).Reports("new", a.entries(keys))
		return file.edit(change)(ctx, h)
	})
	plan := todo.Plan("")
	plan.Warnings = warnings
	return plan, nil
}

// record names the host on each key, and returns the edit that puts them in place of its keys of the same types.
func (a knownArgs) record(keys []key) func([]string) []string {
	for i := range keys {
		if keys[i].options = a.label(); a.Hash {
			keys[i].options = hashed(a.label(), []byte(rand.Text()[:sha1.Size]))
		}
	}
	return func(all []string) []string {
		for _, k := range keys {
			all = append(a.forget(all, func(old key) bool { return old.enc == k.enc }), k.String())
		}
		return all
	}
}

func knownAbsent(ctx context.Context, v *host.View, a hostArgs) (state.Plan, error) {
	file, have, err := a.open(ctx, v)
	if errors.Is(err, host.ErrNotFound) {
		return state.Unchanged("There is no user %s", a.User), nil
	}
	var todo steps.List
	if len(have) > 0 {
		drop := file.edit(func(all []string) []string { return a.forget(all, func(key) bool { return true }) })
		todo.Add("Host "+a.Name, "removed from "+file.String(), drop).Reports("old", a.entries(have)).Reports("new", nil)
	}
	return todo.Plan("Host is already absent"), err
}

// callArgs are [hostArgs] in the order of the execution functions.
type callArgs struct {
	User string `arg:"user,line" doc:"whose file; by default the machine's"`
	Name string `arg:"hostname,required,word" doc:"the host"`
}

func (c callArgs) with(f fileArgs) hostArgs { return hostArgs{c.Name, c.User, f} }

type lookupArgs struct {
	callArgs
	fileArgs
}

func getKnownHosts(ctx context.Context, h *host.Host, c lookupArgs) (any, error) {
	a := c.with(c.fileArgs)
	_, have, err := a.open(ctx, h.View)
	return a.entries(have), err
}

func setKnownHost(ctx context.Context, h *host.Host, c struct {
	callArgs
	hostKeyArgs
	fileArgs
}) (*value.Dict, error) {
	plan, err := knownPresent(ctx, h.View, knownArgs{c.with(c.fileArgs), c.hostKeyArgs})
	outcome, err := steps.Carry(ctx, h, plan, err)
	if plan.Apply == nil {
		return value.NewDict().Set("status", "exists"), err
	}
	return value.NewDict().Set("status", "updated").Update(outcome.Changes), err
}

func rmKnownHost(ctx context.Context, h *host.Host, c lookupArgs) (*value.Dict, error) {
	plan, err := knownAbsent(ctx, h.View, c.with(c.fileArgs))
	outcome, err := steps.Carry(ctx, h, plan, err)
	return value.NewDict().Set("status", "removed").Set("comment", outcome.Comment), err
}
