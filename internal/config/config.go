// Package config reads Salt's master and minion files.
package config

import (
	"path/filepath"

	"natron/internal/value"
)

// Config is the options of a master or a minion. It does not change once loaded.
//
// The fields are the options that many parts use. A part with options of its own declares them in a struct of
// its own, as for function arguments, and fills that with Decode.
type Config struct {
	ID       string `arg:"id" doc:"the minion's id; on a master, the name that orchestration results carry"`
	RootDir  string `arg:"root_dir" default:"/" doc:"a folder that all the folders below are put under"`
	PKIDir   string `arg:"pki_dir" doc:"where keys are kept"`
	CacheDir string `arg:"cachedir" doc:"what can be fetched or worked out again"`
	SockDir  string `arg:"sock_dir" doc:"where the daemon's unix socket is"`

	// Role is "master" or "minion".
	Role string
	// Dir is the folder that the files were read from.
	Dir string
	// Options holds every option, with the defaults filled in: what templates see as opts. Do not change it.
	Options *value.Dict
}

// DataDir holds what must last: the event log, checkpoints and the outbox. People wipe CacheDir.
func (c *Config) DataDir() string { return filepath.Join(c.RootDir, "var/lib/salt", c.Role) }
