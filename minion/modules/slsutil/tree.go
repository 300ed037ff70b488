package slsutil

import (
	"context"
	"errors"
	"fmt"
	"path"

	"natron/minion/host"
)

type envArgs struct {
	Env string `arg:"saltenv" default:"base" doc:"the environment"`
}

type pathArgs struct {
	Path string `arg:"path,required" doc:"from the root of the tree"`
	envArgs
}

func existence(test func(context.Context, host.Files, string, string) (bool, error)) func(context.Context, *host.Host, pathArgs) (bool, error) {
	return func(ctx context.Context, h *host.Host, a pathArgs) (bool, error) {
		return test(ctx, h.Files, a.Env, a.Path)
	}
}

func found(there bool, err error) (bool, error) {
	if errors.Is(err, host.ErrNotFound) {
		return false, nil
	}
	return there, err
}

func isFile(ctx context.Context, files host.Files, env, name string) (bool, error) {
	_, err := files.Stat(ctx, env, name)
	return found(err == nil, err)
}

func isFolder(ctx context.Context, files host.Files, env, name string) (bool, error) {
	below, err := files.List(ctx, env, name, false)
	return found(len(below) > 0, err)
}

func isEither(ctx context.Context, files host.Files, env, name string) (bool, error) {
	if there, err := isFile(ctx, files, env, name); there || err != nil {
		return there, err
	}
	return isFolder(ctx, files, env, name)
}

type findUpArgs struct {
	Start string   `arg:"startpath" doc:"the folder to begin in"`
	Names []string `arg:"filenames,required" doc:"the names to look for, in order"`
	envArgs
}

func findUp(ctx context.Context, h *host.Host, a findUpArgs) (string, error) {
	if there, err := isEither(ctx, h.Files, a.Env, path.Clean(a.Start)); path.Clean(a.Start) != "." && !there {
		return "", errors.Join(fmt.Errorf("the state tree has no '%s'", a.Start), err)
	}
	for folder := path.Clean(a.Start); ; folder = path.Dir(folder) {
		for _, name := range a.Names {
			if there, err := isEither(ctx, h.Files, a.Env, path.Join(folder, name)); there || err != nil {
				return path.Join(folder, name), err
			}
		}
		if folder == path.Dir(folder) {
			return "", fmt.Errorf("none of %v is in '%s' or above it", a.Names, a.Start)
		}
	}
}
