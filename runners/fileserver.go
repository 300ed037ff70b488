package runners

import (
	"context"
	"path"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

var fileserver = module.New("fileserver",
	Func("envs", envs, "List the environments.", "salt-run fileserver.envs").Refusing("backend", "sources"),
	Func("file_list", listed(func(e host.FileInfo) bool { return !e.Mode.IsDir() }), "List an environment's files.", "salt-run fileserver.file_list").Refusing("backend"),
	Func("dir_list", listed(func(e host.FileInfo) bool { return e.Mode.IsDir() }), "List its folders.", "salt-run fileserver.dir_list").Refusing("backend"),
	Func("empty_dir_list", emptyFolders, "List its empty folders.", "salt-run fileserver.empty_dir_list").Refusing("backend"),
	Func("symlink_list", symlinks, "Return its links, with their targets.", "salt-run fileserver.symlink_list").Refusing("backend"),
	Func("update", update, "Fetch the git remotes now. It fails if one cannot be reached.", "salt-run fileserver.update").Ignoring("backend"),
	Func("clear_file_list_cache", nothingCached, "Return an empty dict: no listing is ever cached.", "salt-run fileserver.clear_file_list_cache").
		Ignoring("saltenv", "backend"),
)

type envArgs struct {
	Env string `arg:"saltenv" default:"base" doc:"the environment"`
}

func envs(ctx context.Context, m *Master, _ module.NoArgs) ([]string, error) {
	names, err := m.Machine.Link.Files.Envs(ctx)
	slices.Sort(names)
	return names, err
}

func listed(wanted func(host.FileInfo) bool) func(context.Context, *Master, envArgs) ([]string, error) {
	return func(ctx context.Context, m *Master, a envArgs) (paths []string, err error) {
		entries, err := m.Machine.Link.Files.List(ctx, a.Env, "", false)
		for _, entry := range entries {
			if wanted(entry) {
				paths = append(paths, entry.Path)
			}
		}
		return paths, err
	}
}

func emptyFolders(ctx context.Context, m *Master, a envArgs) ([]string, error) {
	used := map[string]bool{}
	folders, err := listed(func(e host.FileInfo) bool {
		used[path.Dir(e.Path)] = true
		return e.Mode.IsDir()
	})(ctx, m, a)
	return slices.DeleteFunc(folders, func(folder string) bool { return used[folder] }), err
}

func symlinks(ctx context.Context, m *Master, a envArgs) (*value.Dict, error) {
	entries, err := m.Machine.Link.Files.List(ctx, a.Env, "", false)
	links := value.NewDict()
	for _, entry := range entries {
		if entry.Link != "" {
			links.Put(entry.Path, entry.Link)
		}
	}
	return links, err
}

func update(ctx context.Context, m *Master, _ module.NoArgs) (bool, error) {
	return true, m.Files.Update(ctx)
}

func nothingCached(context.Context, *Master, module.NoArgs) (*value.Dict, error) { return nil, nil }
