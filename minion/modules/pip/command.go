package pip

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/source"
)

// environment says which pip to run, and how.
type environment struct {
	BinEnv string      `arg:"bin_env,line" alias:"pip_bin" doc:"a virtual environment, a pip or a Python; by default the system's python3"`
	User   string      `arg:"user,line" doc:"whom to run pip as"`
	Dir    string      `arg:"cwd,line" doc:"the folder to run pip in"`
	Env    *value.Dict `arg:"env_vars" doc:"further environment variables"`
}

func (e environment) command(words ...string) (host.Command, error) {
	argv := []string{"python3", "-m", "pip"}
	if info, err := os.Stat(e.BinEnv); err == nil && info.IsDir() {
		argv[0] = filepath.Join(e.BinEnv, "bin/python")
	} else if strings.HasPrefix(filepath.Base(e.BinEnv), "python") {
		argv[0] = e.BinEnv
	} else if e.BinEnv != "" {
		argv = []string{e.BinEnv}
	}
	if filepath.IsAbs(argv[0]) && !lines.Exists(argv[0]) {
		return host.Command{}, steps.Lacking{Err: fmt.Errorf("%s does not exist", argv[0])}
	}
	env := []string{"PIP_DISABLE_PIP_VERSION_CHECK=1", "PIP_NO_INPUT=1"}
	return host.Command{Argv: append(argv, words...), User: e.User, Dir: e.Dir, Env: append(env, steps.Environment(e.Env)...), KeepLocale: true}, nil
}

func (e environment) probe(ctx context.Context, v *host.View, words ...string) (string, error) {
	c, err := e.command(words...)
	if err != nil {
		return "", err
	}
	if e.User != "" {
		if _, err := steps.User(ctx, v, e.User); err != nil {
			return "", err
		}
	}
	out, err := v.ProbeWith(ctx, c)
	if strings.Contains(out.Stderr, "No module named pip") {
		return "", steps.Lacking{Err: out.Err()}
	}
	return steps.Text(out, err)
}

// distribution is one installed package.
type distribution struct {
	Name, Version string
	Latest        string `json:"latest_version"`
}

// normal is the same for the spellings of a project's name.
func normal(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(name))
}

type distributions []distribution

func (all distributions) find(name string) (distribution, bool) {
	i := slices.IndexFunc(all, func(d distribution) bool { return normal(d.Name) == normal(name) })
	if i < 0 {
		return distribution{}, false
	}
	return all[i], true
}

func (e environment) list(ctx context.Context, v *host.View, options ...string) (all distributions, err error) {
	text, err := e.probe(ctx, v, append([]string{"list", "--format=json"}, options...)...)
	if err != nil {
		return nil, err
	}
	if err := json.NewDecoder(strings.NewReader(text)).Decode(&all); err != nil {
		return nil, fmt.Errorf("pip's list of packages cannot be read: %w", err)
	}
	return all, nil
}

// request says what to act on.
type request struct {
	Pkgs         []string `arg:"pkgs,line" doc:"the packages, each as pip takes it, such as 'django>=4,<5'"`
	Requirements []string `arg:"requirements,commas,line" doc:"requirements files, which may be salt:// sources"`
	environment
	Log     string `arg:"log,line" doc:"a file for pip's log"`
	Proxy   string `arg:"proxy,word" doc:"a proxy"`
	Timeout string `arg:"timeout,word" doc:"seconds to wait for a server"`
	SaltEnv string `arg:"saltenv" doc:"the environment of salt:// sources"`
}

// specs splits "a,b" in two, but not "a>1,<2" or "a[b,c]".
func (r request) specs() (specs []string) {
	for _, text := range r.Pkgs {
		for i, part := range module.SplitCommas(text) {
			if last := len(specs) - 1; i > 0 && (strings.ContainsAny(part[:1], "<>=!~") || strings.Count(specs[last], "[") > strings.Count(specs[last], "]")) {
				specs[last] += "," + part
			} else {
				specs = append(specs, part)
			}
		}
	}
	return specs
}

type options []string

func (o *options) each(flag string, values ...string) {
	for _, text := range values {
		if text != "" {
			*o = append(*o, flag+"="+text)
		}
	}
}

// execute runs pip on the request.
func (r request) execute(ctx context.Context, v *host.View, run func(context.Context, host.Command) (host.Output, error), o options) (host.Output, error) {
	o.each("--log", r.Log)
	o.each("--proxy", r.Proxy)
	o.each("--timeout", r.Timeout)
	for _, location := range r.Requirements {
		if strings.HasPrefix(location, "salt://") {
			path, err := r.localCopy(ctx, v, location)
			if err != nil {
				return host.Output{}, err
			}
			defer func() { _ = os.Remove(path) }()
			location = path
		}
		o.each("--requirement", location)
	}
	c, err := r.command(slices.Concat(o, []string{"--"}, r.specs())...)
	if err != nil {
		return host.Output{}, err
	}
	out, err := run(ctx, c)
	if err == nil {
		err = out.Err()
	}
	return out, err
}

// localCopy puts a served file where the user who runs pip can read it, which the cache is not.
func (r request) localCopy(ctx context.Context, v *host.View, location string) (string, error) {
	text, err := source.Read(ctx, v, location, source.Options{Env: r.SaltEnv})
	owner := host.User{UID: -1}
	if err == nil && r.User != "" {
		owner, err = v.User(ctx, r.User)
	}
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "requirements")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Chown(owner.UID, -1), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

type installArgs struct {
	request
	Editable       []string `arg:"editable,commas,line" doc:"projects to install in editable mode"`
	FindLinks      []string `arg:"find_links,commas,line" doc:"further places to look for packages"`
	Index          string   `arg:"index_url,word" doc:"the package index"`
	ExtraIndex     []string `arg:"extra_index_url,commas,word" doc:"further indexes"`
	NoIndex        bool     `arg:"no_index" doc:"use no index"`
	Target         string   `arg:"target,line" doc:"a folder to install into"`
	Source         string   `arg:"source,line" doc:"the folder for editable projects"`
	Upgrade        bool     `arg:"upgrade" doc:"install the newest version that fits"`
	Force          bool     `arg:"force_reinstall" doc:"install again what is installed"`
	Ignore         bool     `arg:"ignore_installed" doc:"install over what is installed"`
	ExistsAction   string   `arg:"exists_action,word" doc:"what to do when a path exists: s, i, w, b or a"`
	NoDependencies bool     `arg:"no_deps" doc:"leave out dependencies"`
	PreReleases    bool     `arg:"pre_releases" doc:"consider pre-releases too"`
	Cert           string   `arg:"cert,line" doc:"a file of certificate authorities"`
	TrustedHosts   []string `arg:"trusted_host,word" doc:"hosts to trust without valid HTTPS"`
	NoCache        bool     `arg:"no_cache_dir" doc:"use no cache"`
	CacheDir       string   `arg:"cache_dir,line" doc:"the cache"`
	NoBinary       []string `arg:"no_binary,word" doc:"packages to build from source, or :all:"`
	Extra          []any    `arg:"extra_args" doc:"further options of pip's, each a word or option: value"`
}

func (a installArgs) options() options {
	o := append(options{"install"}, steps.Flags(map[string]bool{
		"--no-index": a.NoIndex, "--upgrade": a.Upgrade, "--force-reinstall": a.Force, "--ignore-installed": a.Ignore,
		"--no-deps": a.NoDependencies, "--pre": a.PreReleases, "--no-cache-dir": a.NoCache,
	})...)
	o.each("--editable", a.Editable...)
	o.each("--find-links", a.FindLinks...)
	o.each("--index-url", a.Index)
	o.each("--extra-index-url", a.ExtraIndex...)
	o.each("--target", a.Target)
	o.each("--src", a.Source)
	o.each("--exists-action", a.ExistsAction)
	o.each("--cert", a.Cert)
	o.each("--trusted-host", a.TrustedHosts...)
	o.each("--cache-dir", a.CacheDir)
	o.each("--no-binary", a.NoBinary...)
	for _, extra := range a.Extra {
		pairs, ok := extra.(*value.Dict)
		if !ok {
			o = append(o, value.Str(extra))
		}
		for flag, v := range pairs.All() {
			o = append(o, flag, value.Str(v))
		}
	}
	return o
}
