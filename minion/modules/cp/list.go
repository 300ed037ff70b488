package cp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/source"
)

type envArgs struct {
	Env string `arg:"saltenv" doc:"the environment"`
}

type listArgs struct {
	envArgs
	Prefix string `arg:"prefix" doc:"list only the paths that start with this"`
}

func envs(ctx context.Context, h *host.Host, _ module.NoArgs) ([]string, error) {
	return h.Files.Envs(ctx)
}

func (a listArgs) list(ctx context.Context, h *host.Host) ([]host.FileInfo, error) {
	prefix := strings.Trim(a.Prefix, "/")
	folder, _ := path.Split(prefix)
	infos, err := h.Files.List(ctx, cmp.Or(a.Env, source.Env(ctx, h.View)), strings.TrimSuffix(folder, "/"), false)
	if errors.Is(err, host.ErrNotFound) {
		return nil, nil
	}
	return slices.DeleteFunc(slices.Clone(infos), func(info host.FileInfo) bool { return !strings.HasPrefix(info.Path, prefix) }), err
}

func (a listArgs) paths(ctx context.Context, h *host.Host, folders bool) (paths []string, err error) {
	infos, err := a.list(ctx, h)
	for _, info := range infos {
		if info.Mode.IsDir() == folders {
			paths = append(paths, info.Path)
		}
	}
	slices.Sort(paths)
	return paths, err
}

func listFiles(ctx context.Context, h *host.Host, a listArgs) ([]string, error) {
	return a.paths(ctx, h, false)
}

func listFolders(ctx context.Context, h *host.Host, a listArgs) ([]string, error) {
	return a.paths(ctx, h, true)
}

func listLinks(ctx context.Context, h *host.Host, a listArgs) (map[string]string, error) {
	infos, err := a.list(ctx, h)
	links := map[string]string{}
	for _, info := range infos {
		if info.Link != "" {
			links[info.Path] = info.Link
		}
	}
	return links, err
}

func listStates(ctx context.Context, h *host.Host, a envArgs) (names []string, err error) {
	paths, err := listFiles(ctx, h, listArgs{envArgs: a})
	for _, path := range paths {
		if name, ok := strings.CutSuffix(path, ".sls"); ok {
			names = append(names, strings.ReplaceAll(strings.TrimSuffix(name, "/init"), "/", "."))
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func listCached(ctx context.Context, h *host.Host, a envArgs) ([]string, error) {
	root, err := source.New(ctx, h.View, "salt://", source.Options{Env: a.Env})
	if err != nil {
		return nil, err
	}
	paths, err := filesBelow(root.CachePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return paths, err
}

func filesBelow(root string) (paths []string, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}
