// Package files serves the salt:// trees.
//
// A path from a minion never leaves its environment's roots, other than through a link that the operator put
// there, and only regular files are opened. Nothing is cached but hashes, so a new file shows at once.
package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"natron/internal/config"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

// anyEnv, as the name of an environment, stands for every one that is not listed.
const anyEnv = "__env__"

type rootsOptions struct {
	IgnoreGlobs    []string `arg:"file_ignore_glob" doc:"paths that listings leave out"`
	IgnoreRegexps  []string `arg:"file_ignore_regex" doc:"the same, as regular expressions"`
	FollowSymlinks bool     `arg:"fileserver_followsymlinks" default:"true" doc:"list what is below links to folders"`
	IgnoreSymlinks bool     `arg:"fileserver_ignoresymlinks" doc:"leave links out of listings"`
}

// Roots serves folders on this machine. Where an environment has several, the first that has a path wins.
type Roots struct {
	rootsOptions
	envs    []string
	folders map[string][]string
	ignored []*pattern.RE
	hashes  hashCache
}

// NewRoots serves the folders of an option such as file_roots or pillar_roots.
func NewRoots(cfg *config.Config, option string) (*Roots, error) {
	r := &Roots{folders: map[string][]string{}}
	if err := cfg.Decode(&r.rootsOptions); err != nil {
		return nil, err
	}
	roots, ok := cfg.Options.Get(option).(*value.Dict)
	if !ok && cfg.Options.Get(option) != nil {
		return nil, cfg.ErrorAt(fmt.Errorf("'%s' must map each environment to a list of folders", option), option)
	}
	for env, globs := range roots.All() {
		r.envs = append(r.envs, env)
		r.folders[env] = nil
		for _, glob := range value.Strings(globs) {
			folders := []string{glob}
			if pattern.IsGlob(glob) {
				folders, _ = filepath.Glob(glob) // a malformed glob matches nothing, as in Salt
			}
			r.folders[env] = append(r.folders[env], folders...)
		}
	}
	for _, expr := range r.IgnoreRegexps {
		re, err := pattern.Regexp(expr, 0)
		if err != nil {
			return nil, cfg.ErrorAt(err, "file_ignore_regex")
		}
		r.ignored = append(r.ignored, re)
	}
	return r, nil
}

// Envs implements [host.Files].
func (r *Roots) Envs(context.Context) ([]string, error) { return slices.Clone(r.envs), nil }

// Folders returns the roots of an environment.
func (r *Roots) Folders(env string) []string {
	if folders, listed := r.folders[env]; listed || !ValidPath(env) {
		return folders
	}
	folders := slices.Clone(r.folders[anyEnv])
	for i, folder := range folders {
		folders[i] = strings.ReplaceAll(folder, anyEnv, env)
	}
	return folders
}

// ValidPath reports whether a path from a peer stays below the folder that it is joined to.
func ValidPath(path string) bool { return filepath.IsLocal(path) && !strings.ContainsRune(path, 0) }

// Find returns where a regular file is on this machine.
func (r *Roots) Find(env, path string) (string, fs.FileInfo, error) {
	if ValidPath(path) {
		for _, folder := range r.Folders(env) {
			full := filepath.Join(folder, path)
			info, err := os.Stat(full)
			if err != nil && !missing(err) {
				return "", nil, err
			}
			if err == nil && info.Mode().IsRegular() {
				return full, info, nil
			}
		}
	}
	return "", nil, fmt.Errorf("salt://%s in environment '%s': %w", path, env, host.ErrNotFound)
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ELOOP) || errors.Is(err, syscall.ENAMETOOLONG)
}

// Stat implements [host.Files].
func (r *Roots) Stat(_ context.Context, env, path string) (host.FileInfo, error) {
	full, info, err := r.Find(env, path)
	if err != nil {
		return host.FileInfo{}, err
	}
	sum, err := r.hashes.sum(full, info)
	return host.FileInfo{Path: path, Mode: info.Mode(), Size: info.Size(), SHA256: sum}, err
}

// Open implements [host.Files].
func (r *Roots) Open(_ context.Context, env, path string) (io.ReadCloser, error) {
	full, info, err := r.Find(env, path)
	if err != nil {
		return nil, err
	}
	if info.Size() > largeFile {
		return openSteady(full, path)
	}
	return os.Open(full)
}
