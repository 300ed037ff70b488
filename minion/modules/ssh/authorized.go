// Package ssh manages OpenSSH's authorized_keys and known_hosts files. Lines about other keys keep their bytes,
// and no link in a user's home can lead a write out of it.
package ssh

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// Module lists the execution functions.
var Module = module.New("ssh",
	module.Func("auth_keys", authKeys, "Return the keys that may log in as a user.", "salt '*' ssh.auth_keys root").Harmless(),
	module.Func("set_auth_key", setAuthKey, "Let a key log in as a user.", "salt '*' ssh.set_auth_key alice AAAAC3NzaC1lZDI1NTE5 enc=ed25519").Ignoring("fingerprint_hash_type"),
	module.Func("set_auth_key_from_file", setAuthKeyFromFile, "Let the keys of a file log in as a user.", "salt '*' ssh.set_auth_key_from_file alice salt://alice.pub").Ignoring("fingerprint_hash_type"),
	module.Func("rm_auth_key", rmAuthKey, "Keep a key from logging in as a user.", "salt '*' ssh.rm_auth_key alice AAAAC3NzaC1lZDI1NTE5").Ignoring("fingerprint_hash_type"),
	module.Func("get_known_host_entries", getKnownHosts, "Return the keys that are known for a host.", "salt '*' ssh.get_known_host_entries root git.example.com").Harmless(),
	module.Func("set_known_host", setKnownHost, "Record a host's keys.", "salt '*' ssh.set_known_host root git.example.com enc=ed25519"),
	module.Func("rm_known_host", rmKnownHost, "Forget a host's keys.", "salt '*' ssh.rm_known_host root git.example.com"),
)

// Auth lists the states of authorized_keys files.
var Auth = module.New("ssh_auth",
	steps.State("present", authPresent, "Make sure that a key may log in as a user.").Ignoring("fingerprint_hash_type"),
	state.Func("absent", authAbsent, "Make sure that a key may not log in as a user.").Ignoring("fingerprint_hash_type"),
	steps.State("manage", authManage, "Make sure that these keys, and no others, may log in as a user.").Ignoring("fingerprint_hash_type"),
)

type userArg struct {
	User string `arg:"user,required,line" doc:"the user"`
}

type configArg struct {
	Config string `arg:"config,line" default:".ssh/authorized_keys" doc:"the file, from the user's home; %u and %h stand for the name and the home"`
}

type keyDetails struct {
	Enc     string   `arg:"enc,word" default:"ssh-rsa" doc:"the key's type"`
	Comment string   `arg:"comment,line" doc:"a comment for the key"`
	Options []string `arg:"options,line" doc:"options for the key, such as no-pty"`
	configArg
}

type authArgs struct {
	Name string `arg:"name,required" doc:"the key in base64, or its whole line; with source only a label"`
	userArg
	keyDetails
	Source  string `arg:"source" doc:"a file of keys"`
	SaltEnv string `arg:"saltenv" doc:"the environment of a salt:// source"`
}

// key reads a whole line, or a key with perhaps a comment. What that leaves out comes from the arguments.
func (d keyDetails) key(text string) (key, error) {
	text = strings.TrimSpace(text)
	k, whole := parseKey(text)
	if !whole {
		k = key{enc: fullType(d.Enc)}
		k.material, k.comment = cutWord(text)
	}
	k.options, k.comment = cmp.Or(k.options, strings.Join(d.Options, ",")), cmp.Or(k.comment, strings.TrimSpace(d.Comment))
	if err := module.CheckLine(text); err != nil {
		return k, fmt.Errorf("a key %w", err)
	}
	return k, k.check()
}

func (a authArgs) keys(ctx context.Context, v *host.View) ([]key, error) {
	if a.Source == "" {
		k, err := a.key(a.Name)
		return []key{k}, err
	}
	text, err := source.Read(ctx, v, a.Source, source.Options{Env: a.SaltEnv})
	var keys []key
	a.Comment = ""
	for i, line := range lines.Split(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		k, err := a.key(line)
		if err != nil {
			return nil, fmt.Errorf("line %d of the source: %w", i+1, err)
		}
		keys = append(keys, k)
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("the source has no key")
	}
	return keys, err
}

// authorized is a user's file, as it was when a plan began.
type authorized struct {
	keyFile
	steps.List
	have []key
}

func openAuthorized(ctx context.Context, v *host.View, user, config string) (*authorized, error) {
	file, err := locate(ctx, v, user, config)
	if err != nil {
		return nil, err
	}
	all, err := file.read()
	f := &authorized{keyFile: file}
	for _, line := range all {
		if k, ok := parseKey(line); ok {
			f.have = append(f.have, k)
		}
	}
	return f, err
}

func (k key) sameMaterial(other key) bool { return other.material == k.material }

func (k key) isOn(line string) bool {
	other, ok := parseKey(line)
	return ok && k.sameMaterial(other)
}

func (k key) describe() string {
	return fmt.Sprintf("The %s key %s", k.enc, cmp.Or(k.comment, "that ends in "+k.material[max(0, len(k.material)-12):]))
}

// allow plans to add a key. A second line for it, which may lack its restrictions, goes too.
func (f *authorized) allow(k key, label string) {
	put := f.edit(func(all []string) []string { return lines.Put(all, k.isOn, k.String()) })
	if !slices.ContainsFunc(f.have, k.sameMaterial) {
		f.Add(k.describe(), "added to "+f.String(), put).Reports(label, "New")
	} else if slices.ContainsFunc(f.have, func(other key) bool { return k.sameMaterial(other) && other != k }) {
		f.Add(k.describe(), "updated in "+f.String(), put).Reports(label, "Updated")
	}
}

func (f *authorized) deny(k key, label string) {
	if i := slices.IndexFunc(f.have, k.sameMaterial); i >= 0 {
		drop := f.edit(func(all []string) []string { return slices.DeleteFunc(all, k.isOn) })
		f.Add(f.have[i].describe(), "removed from "+f.String(), drop).Reports(label, "Removed")
	}
}

// plan takes each of the keys through one of [authorized.allow] and [authorized.deny].
func (a authArgs) plan(ctx context.Context, v *host.View, each func(*authorized, key, string), settled string) (state.Plan, error) {
	keys, err := a.keys(ctx, v)
	var warnings []string
	if settled == "absent" && a.Source == "" {
		warnings, err = tolerate(err)
	}
	if err != nil {
		return state.Plan{}, err
	}
	f, err := openAuthorized(ctx, v, a.User, a.Config)
	if err != nil {
		return state.Plan{}, err
	}
	for _, k := range keys {
		if a.Source == "" {
			a.Name = k.material
		}
		each(f, k, a.Name)
	}
	plan := f.Plan("The authorized key %s is already %s for user %s", a.Name, settled, a.User)
	plan.Warnings = warnings
	return plan, nil
}

func authPresent(ctx context.Context, v *host.View, a authArgs) (state.Plan, error) {
	return a.plan(ctx, v, (*authorized).allow, "present")
}

func authAbsent(ctx context.Context, v *host.View, a authArgs) (state.Plan, error) {
	if _, err := v.User(ctx, a.User); errors.Is(err, host.ErrNotFound) {
		return state.Unchanged("There is no user %s", a.User), nil
	}
	return a.plan(ctx, v, (*authorized).deny, "absent")
}

func authManage(ctx context.Context, v *host.View, a struct {
	authArgs
	Keys []string `arg:"ssh_keys,required" doc:"the keys, each in base64 or as its whole line"`
}) (state.Plan, error) {
	f, err := openAuthorized(ctx, v, a.User, a.Config)
	var wanted []key
	if err == nil && a.Source != "" {
		wanted, err = a.keys(ctx, v)
	}
	for _, text := range a.Keys {
		k, bad := a.key(text)
		wanted, err = append(wanted, k), cmp.Or(err, bad)
	}
	if err != nil {
		return state.Plan{}, err
	}
	// Keys are added first, so that a failure half way locks nobody out.
	for _, k := range wanted {
		f.allow(k, k.material)
	}
	for _, k := range f.have {
		if !slices.ContainsFunc(wanted, k.sameMaterial) {
			f.deny(k, k.material)
		}
	}
	return f.Plan("The authorized keys of user %s are in the correct state", a.User), nil
}

func authKeys(ctx context.Context, h *host.Host, a struct {
	userArg
	configArg
	hashArg
}) (*value.Dict, error) {
	f, err := openAuthorized(ctx, h.View, a.User, a.Config)
	all := value.NewDict()
	for i := 0; err == nil && i < len(f.have); i++ {
		var fingerprint string
		k := f.have[i]
		fingerprint, err = a.fingerprint(k)
		all.Set(k.material, value.NewDict().Set("enc", k.enc).Set("comment", k.comment).Set("options", k.optionList()).Set("fingerprint", fingerprint))
	}
	return all, err
}

// act carries out a state's plan for an execution function, and returns Salt's word for what happened.
func act(ctx context.Context, h *host.Host, a authArgs, planner func(context.Context, *host.View, authArgs) (state.Plan, error), idle string) (string, error) {
	plan, err := planner(ctx, h.View, a)
	outcome, err := steps.Carry(ctx, h, plan, err)
	for _, change := range outcome.Changes.All() {
		return map[any]string{"New": "new", "Updated": "replace", "Removed": "Key removed"}[change], err
	}
	return idle, err
}

type keyArg struct {
	userArg
	Key string `arg:"key,required" doc:"the key in base64"`
}

func setAuthKey(ctx context.Context, h *host.Host, a struct {
	keyArg
	keyDetails
}) (string, error) {
	return act(ctx, h, authArgs{Name: a.Key, userArg: a.userArg, keyDetails: a.keyDetails}, authPresent, "no change")
}

func setAuthKeyFromFile(ctx context.Context, h *host.Host, a struct {
	userArg
	Source string `arg:"source,required" doc:"a file of keys"`
	configArg
	SaltEnv string `arg:"saltenv" doc:"the environment of a salt:// source"`
}) (string, error) {
	return act(ctx, h, authArgs{a.Source, a.userArg, keyDetails{configArg: a.configArg}, a.Source, a.SaltEnv}, authPresent, "no change")
}

func rmAuthKey(ctx context.Context, h *host.Host, a struct {
	keyArg
	configArg
}) (string, error) {
	return act(ctx, h, authArgs{Name: a.Key, userArg: a.userArg, keyDetails: keyDetails{Enc: "rsa", configArg: a.configArg}}, authAbsent, "Key not present")
}
