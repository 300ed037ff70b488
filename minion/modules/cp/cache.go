package cp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"natron/minion/host"
	"natron/minion/modules/file"
	"natron/minion/modules/source"
)

// eachFile does work for the files of a salt:// folder that the filter takes, and lists what it returns.
func eachFile(ctx context.Context, h *host.Host, a urlArgs, filter file.Filter, work func(folder *source.File, entry source.Entry) (string, error)) (any, error) {
	return a.use(ctx, h, source.Options{}, []string{}, func(folder *source.File) (any, error) {
		entries, err := folder.Tree(ctx)
		if err != nil {
			return nil, err
		}
		finish, paths := h.BatchWrites(), make([]string, len(entries))
		err = source.Each(ctx, len(entries), func(i int) error {
			takes, err := filter.Takes(entries[i].Path)
			if takes && err == nil {
				paths[i], err = work(folder, entries[i])
			}
			return err
		})
		if err = cmp.Or(err, finish()); err != nil {
			return nil, errors.New(err.Error()) // not wrapped: a file that has vanished is no missing folder
		}
		return slices.DeleteFunc(paths, func(path string) bool { return path == "" }), nil
	})
}

func getDir(ctx context.Context, h *host.Host, a copyArgs) (any, error) {
	if err := a.render(ctx, h); err != nil {
		return nil, err
	}
	return eachFile(ctx, h, urlArgs{a.URL, a.Env}, file.Filter{}, func(folder *source.File, entry source.Entry) (string, error) {
		dest := filepath.Join(a.Dest, folder.Base(), entry.Relative)
		if entry.Mode.IsDir() {
			return "", os.MkdirAll(dest, fs.ModePerm)
		}
		return fetch(ctx, h, entry.File, dest, true)
	})
}

type cacheArgs struct {
	urlArgs
	Hash      string `arg:"source_hash" doc:"the hash that it must have; a cached copy with it is not fetched again"`
	VerifySSL bool   `arg:"verify_ssl" default:"True" doc:"check the server's certificate"`
	UseETag   bool   `arg:"use_etag" doc:"download again only when the server's ETag changes"`
}

func cacheFile(ctx context.Context, h *host.Host, a cacheArgs) (any, error) {
	opts := source.Options{Hash: a.Hash, InsecureTLS: !a.VerifySSL, ETag: a.UseETag}
	return a.use(ctx, h, opts, false, func(from *source.File) (any, error) { return from.Cache(ctx) })
}

type cacheFilesArgs struct {
	URLs []string `arg:"paths,required,commas" doc:"the URLs"`
	Env  string   `arg:"saltenv" doc:"the environment of salt:// URLs"`
}

func cacheFiles(ctx context.Context, h *host.Host, a cacheFilesArgs) ([]any, error) {
	paths := make([]any, len(a.URLs))
	return paths, source.Each(ctx, len(paths), func(i int) (err error) {
		paths[i], err = cacheFile(ctx, h, cacheArgs{urlArgs: urlArgs{a.URLs[i], a.Env}, VerifySSL: true})
		return err
	})
}

type cacheDirArgs struct {
	urlArgs
	IncludeEmpty bool `arg:"include_empty" doc:"also make the folders that hold no file"`
	file.Filter
}

func cacheDir(ctx context.Context, h *host.Host, a cacheDirArgs) (any, error) {
	return eachFile(ctx, h, a.urlArgs, a.Filter, func(_ *source.File, entry source.Entry) (string, error) {
		switch {
		case !entry.Mode.IsDir():
			return entry.Cache(ctx)
		case a.IncludeEmpty:
			return "", os.MkdirAll(entry.CachePath(), 0o700)
		}
		return "", nil
	})
}

func cacheMaster(ctx context.Context, h *host.Host, a envArgs) (any, error) {
	return cacheDir(ctx, h, cacheDirArgs{urlArgs: urlArgs{"salt://", a.Env}})
}

func cacheDest(ctx context.Context, h *host.Host, a urlArgs) (any, error) {
	return a.use(ctx, h, source.Options{}, "", func(from *source.File) (any, error) { return from.CachePath(), nil })
}

func isCached(ctx context.Context, h *host.Host, a urlArgs) (any, error) {
	return a.use(ctx, h, source.Options{}, "", func(from *source.File) (any, error) {
		if _, err := os.Stat(from.CachePath()); err != nil {
			return "", nil
		}
		return from.CachePath(), nil
	})
}

func hashFile(ctx context.Context, h *host.Host, a urlArgs) (any, error) {
	return a.use(ctx, h, source.Options{}, "", func(from *source.File) (any, error) { return from.Digest(ctx) })
}

type statArgs struct {
	urlArgs
	Octal bool `arg:"octal" default:"True" doc:"False gives st_mode as a number"`
}

func statFile(ctx context.Context, h *host.Host, a statArgs) (any, error) {
	const regularFile = 0o100000
	return a.use(ctx, h, source.Options{}, nil, func(from *source.File) (any, error) {
		if err := from.Stat(ctx); err != nil || a.Octal {
			return host.ModeText(from.Mode), err
		}
		return regularFile | int(from.Mode.Perm()), nil
	})
}
