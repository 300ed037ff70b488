package minion

import (
	"context"
	"errors"
	"fmt"
	"io"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// remoteFiles is the master's salt:// tree, at one version of its git remotes if that is set.
type remoteFiles struct {
	*link
	version string
}

func (l remoteFiles) request(env, path string) bus.FileRequest {
	return bus.FileRequest{Env: env, Path: path, Version: l.version}
}

// Pin implements [host.Pinner].
func (l remoteFiles) Pin(ctx context.Context) (host.Files, error) {
	if l.version != "" {
		return l, nil
	}
	var version any
	err := l.read(ctx, bus.VerbFileVersion, module.NoArgs{}, &version)
	l.version, _ = version.(string)
	return l, err
}

// Envs implements [host.Files].
func (l remoteFiles) Envs(ctx context.Context) ([]string, error) {
	var envs any
	err := l.read(ctx, bus.VerbFileEnvs, l.request("", ""), &envs)
	return value.Strings(envs), err
}

// Stat implements [host.Files].
func (l remoteFiles) Stat(ctx context.Context, env, path string) (info host.FileInfo, err error) {
	err = l.read(ctx, bus.VerbFileStat, l.request(env, path), &info)
	return info, nameMissing(err, env, path)
}

// List implements [host.Files].
func (l remoteFiles) List(ctx context.Context, env, dir string, hashes bool) (list []host.FileInfo, err error) {
	var entries any
	request := l.request(env, dir)
	request.Hashes = hashes
	if err := l.read(ctx, bus.VerbFileList, request, &entries); err != nil {
		return nil, nameMissing(err, env, dir)
	}
	err = module.Convert(&list, entries)
	return list, err
}

// Open implements [host.Files].
func (l remoteFiles) Open(ctx context.Context, env, path string) (file io.ReadCloser, err error) {
	err = l.retry(ctx, func(c *bus.Client) (err error) {
		file, err = c.Open(ctx, bus.VerbFileOpen, l.request(env, path))
		return err
	})
	return file, nameMissing(err, env, path)
}

func nameMissing(err error, env, path string) error {
	if errors.Is(err, bus.ErrNotFound) {
		return fmt.Errorf("salt://%s in environment '%s': %w", path, env, host.ErrNotFound)
	}
	return err
}
