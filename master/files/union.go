package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"natron/minion/host"
)

// Union is several trees as one, in which the first that has a path wins.
type Union []host.Files

// Envs implements [host.Files].
func (u Union) Envs(ctx context.Context) (all []string, err error) {
	for _, tree := range u {
		envs, err := tree.Envs(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(envs, func(env string) bool { return slices.Contains(all, env) })...)
	}
	return all, nil
}

func first[T any](u Union, env, path string, get func(host.Files) (T, error)) (found T, err error) {
	for _, tree := range u {
		if found, err = get(tree); !errors.Is(err, host.ErrNotFound) {
			return found, err
		}
	}
	return found, fmt.Errorf("salt://%s in environment '%s': %w", path, env, host.ErrNotFound)
}

// Stat implements [host.Files].
func (u Union) Stat(ctx context.Context, env, path string) (host.FileInfo, error) {
	return first(u, env, path, func(tree host.Files) (host.FileInfo, error) { return tree.Stat(ctx, env, path) })
}

// Open implements [host.Files].
func (u Union) Open(ctx context.Context, env, path string) (io.ReadCloser, error) {
	return first(u, env, path, func(tree host.Files) (io.ReadCloser, error) { return tree.Open(ctx, env, path) })
}

// List implements [host.Files].
func (u Union) List(ctx context.Context, env, dir string, hashes bool) (all []host.FileInfo, err error) {
	for _, tree := range u {
		entries, err := tree.List(ctx, env, dir, hashes)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	slices.SortStableFunc(all, func(a, b host.FileInfo) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(all, func(a, b host.FileInfo) bool { return a.Path == b.Path }), nil
}
