// Package config reads Salt's master and minion files.
package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
)

// The roles, which are also the names of the main files.
const (
	Master = "master"
	Minion = "minion"
)

// Config is the options of a master or a minion. It does not change once loaded.
//
// The fields are the options that many parts use. A part with options of its own declares them in a struct of
// its own, as for function arguments, and fills that with [Config.Decode].
type Config struct {
	ID       string `arg:"id" doc:"the minion's id; on a master, the name that orchestration results carry"`
	RootDir  string `arg:"root_dir" doc:"a folder that all the folders below are put under"`
	PKIDir   string `arg:"pki_dir" doc:"where keys are kept"`
	CacheDir string `arg:"cachedir" doc:"what can be fetched or worked out again"`
	SockDir  string `arg:"sock_dir" doc:"where the daemon's unix socket is"`

	// Role is [Master] or [Minion].
	Role string
	// Dir is the folder that the files were read from.
	Dir string
	// Options holds every option, with the defaults filled in: what templates see as opts. Do not change it.
	Options *value.Dict

	origins   map[string]*file
	files     []*file
	overrides *value.Dict
}

// DataDir holds what must last: the event log, checkpoints and the outbox. People wipe CacheDir.
func (c *Config) DataDir() string { return filepath.Join(c.RootDir, "var/lib/salt", c.Role) }

// Rooted puts a path under root_dir, unless it is there already.
func (c *Config) Rooted(path string) string {
	if path == c.RootDir || strings.HasPrefix(path, c.RootDir+string(filepath.Separator)) {
		return path
	}
	return filepath.Join(c.RootDir, path)
}

// Decode fills a struct with the options that its arg tags name; see [module.Bind]. An error names the file
// and line of the option.
func (c *Config) Decode(target any) error {
	err := module.BindKnown(target, c.Options)
	if bad, ok := errors.AsType[*module.FieldError](err); ok {
		return c.ErrorAt(err, bad.Name)
	}
	return err
}

// ErrorAt places err at an option, or at the part of it that further keys and indexes lead to.
func (c *Config) ErrorAt(err error, option string, path ...any) error {
	origin := c.origins[option]
	if origin == nil {
		return err
	}
	return &value.SourceError{File: origin.path, Line: value.YAMLLine(origin.text, append([]any{option}, path...)...), Err: err}
}

// IsSet reports whether one of the files sets the option.
func (c *Config) IsSet(option string) bool { return c.origins[option] != nil }

// With returns a config in which some options are replaced. The fields stay as they are.
func (c *Config) With(options *value.Dict) *Config {
	changed := *c
	changed.Options = c.Options.Copy().Update(options)
	return &changed
}

// KeepJobs is how long jobs and events are kept. 0 is for as long as there is room.
func (c *Config) KeepJobs() (time.Duration, error) {
	var options struct {
		Hours float64        `arg:"keep_jobs" default:"24" doc:"the older form of keep_jobs_seconds, in hours"`
		Keep  *time.Duration `arg:"keep_jobs_seconds" doc:"how long events and jobs are kept"`
	}
	err := c.Decode(&options)
	return *cmp.Or(options.Keep, new(time.Duration(options.Hours*float64(time.Hour)))), err
}
