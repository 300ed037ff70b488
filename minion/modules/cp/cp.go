// Package cp moves files between the master and a minion: the cp functions.
//
// As in Salt, a source that is not there gives an empty text or False. Any other failure is an error.
package cp

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/source"
)

// Module lists what package cp offers.
var Module = module.New("cp",
	module.Func("get_file", getFile, "Copy a salt:// file to the minion, and return where it is.", "salt '*' cp.get_file salt://vimrc /etc/vimrc").Ignoring("gzip").Lenient(true),
	module.Func("get_url", getURL, "Copy a URL to the minion; with dest=None, return its content.", "salt '*' cp.get_url https://example.com/a.txt /tmp/a.txt"),
	module.Func("get_template", getTemplate, "Render a template into a file.", "salt '*' cp.get_template salt://motd.j2 /etc/motd"),
	module.Func("get_dir", getDir, "Copy a salt:// folder into a folder, and list the files.", "salt '*' cp.get_dir salt://app/conf /etc").Ignoring("gzip").Lenient(true),
	module.Func("get_file_str", getText, "Return the content of a URL.", "salt '*' cp.get_file_str salt://motd").Harmless(),
	module.Func("cache_file", cacheFile, "Fetch a URL into the cache, and return its path there.", "salt '*' cp.cache_file salt://motd").Harmless(),
	module.Func("cache_files", cacheFiles, "Fetch several URLs into the cache.", "salt '*' cp.cache_files salt://a,salt://b").Harmless(),
	module.Func("cache_dir", cacheDir, "Fetch a salt:// folder into the cache.", "salt '*' cp.cache_dir salt://app").Harmless(),
	module.Func("cache_master", cacheMaster, "Fetch a whole environment into the cache.", "salt '*' cp.cache_master").Harmless(),
	module.Func("cache_dest", cacheDest, "Return where a URL would be cached.", "salt '*' cp.cache_dest salt://motd").Harmless(),
	module.Func("is_cached", isCached, "Return a URL's path in the cache, or '' if it is not there.", "salt '*' cp.is_cached salt://motd").Harmless(),
	module.Func("hash_file", hashFile, "Return the hash of a salt:// or local file.", "salt '*' cp.hash_file salt://motd").Harmless(),
	module.Func("stat_file", statFile, "Return the permissions of a salt:// or local file.", "salt '*' cp.stat_file salt://motd").Harmless(),
	module.Func("envs", envs, "List the file server's environments.", "salt '*' cp.envs").Harmless(),
	module.Func("list_master", listFiles, "List the file server's files.", "salt '*' cp.list_master prefix=app").Harmless(),
	module.Func("list_master_dirs", listFolders, "List the file server's folders.", "salt '*' cp.list_master_dirs").Harmless(),
	module.Func("list_master_symlinks", listLinks, "List the file server's symbolic links with their targets.", "salt '*' cp.list_master_symlinks").Harmless(),
	module.Func("list_states", listStates, "List the SLS names that the file server has.", "salt '*' cp.list_states").Harmless(),
	module.Func("list_minion", listCached, "List the salt:// files in the minion's cache.", "salt '*' cp.list_minion").Harmless(),
	module.Func("recv", receive, "Write files that came with the job; salt-cp calls it.", "salt '*' cp.recv '{motd: hello}' /etc"),
	module.Func("recv_chunked", receiveChunk, "Write a piece of a file; salt-cp --chunked calls it.", "salt '*' cp.recv_chunked /tmp/a aGkK compressed=False"),
	module.Func("push", push, "Send a file to the master's cache; it needs file_recv there.", "salt '*' cp.push /etc/fstab"),
	module.Func("push_dir", pushFolder, "Send the files below a folder to the master's cache.", "salt '*' cp.push_dir /etc/nginx glob='*.conf'"),
)

type urlArgs struct {
	URL string `arg:"path,required" alias:"url" doc:"a salt:// or http(s) URL, or a local path"`
	Env string `arg:"saltenv" doc:"the environment of a salt:// URL"`
}

// use hands the source to work, and answers with absent if it is not there.
func (a urlArgs) use(ctx context.Context, h *host.Host, opts source.Options, absent any, work func(*source.File) (any, error)) (any, error) {
	opts.Env = a.Env
	var result any
	from, err := source.New(ctx, h.View, a.URL, opts)
	if err == nil {
		result, err = work(from)
	}
	// A URL that gives 404 is an error in Salt too.
	if errors.Is(err, host.ErrNotFound) && (from == nil || !from.Remote()) {
		return absent, nil
	}
	return result, err
}

// place is the file that dest stands for, with its folder made if that is asked for.
func place(from *source.File, dest string, makeDirs bool) (string, error) {
	if info, err := os.Stat(dest); err == nil && info.IsDir() || strings.HasSuffix(dest, "/") {
		dest = filepath.Join(dest, from.Base())
	}
	if makeDirs {
		return dest, os.MkdirAll(filepath.Dir(dest), fs.ModePerm)
	}
	return dest, nil
}

// fetch leaves alone a file that is right already.
func fetch(ctx context.Context, h *host.Host, from *source.File, dest string, makeDirs bool) (string, error) {
	if dest == "" {
		return from.Cache(ctx)
	}
	if err := from.Stat(ctx); err != nil {
		return "", err
	}
	dest, err := place(from, dest, makeDirs)
	if same, _ := from.Sum.Matches(dest); same || err != nil { // a file that cannot be read is not the same
		return dest, err
	}
	content, err := from.Open(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	if err := h.WriteFrom(dest, content, host.WriteOptions{}); err != nil || !from.Remote() {
		return dest, err
	}
	return dest, from.Forget()
}

type copyArgs struct {
	URL      string      `arg:"path,required" doc:"a salt:// URL"`
	Dest     string      `arg:"dest,required" doc:"where to put it"`
	Env      string      `arg:"saltenv" doc:"its environment"`
	MakeDirs bool        `arg:"makedirs" doc:"make missing folders"`
	Engine   string      `arg:"template" doc:"render path and dest with this engine first"`
	Vars     *value.Dict `arg:",rest" doc:"variables for that"`
}

func (a *copyArgs) render(ctx context.Context, h *host.Host) error {
	var urlErr, destErr error
	a.URL, urlErr = source.RenderText(ctx, h.View, a.Engine, "path", a.URL, a.Vars, a.Env)
	a.Dest, destErr = source.RenderText(ctx, h.View, a.Engine, "dest", a.Dest, a.Vars, a.Env)
	return cmp.Or(urlErr, destErr)
}

func getFile(ctx context.Context, h *host.Host, a copyArgs) (any, error) {
	if err := a.render(ctx, h); err != nil {
		return nil, err
	}
	return urlArgs{a.URL, a.Env}.use(ctx, h, source.Options{}, "", func(from *source.File) (any, error) {
		return fetch(ctx, h, from, a.Dest, a.MakeDirs)
	})
}

type getURLArgs struct {
	URL      string          `arg:"path,required" doc:"a salt:// or http(s) URL, or a local path"`
	Dest     module.Optional `arg:"dest" doc:"where to put it; by default the cache"`
	Env      string          `arg:"saltenv" doc:"the environment of a salt:// URL"`
	MakeDirs bool            `arg:"makedirs" doc:"make missing folders"`
	Hash     string          `arg:"source_hash" doc:"the hash that it must have"`
}

func getURL(ctx context.Context, h *host.Host, a getURLArgs) (any, error) {
	return urlArgs{a.URL, a.Env}.use(ctx, h, source.Options{Hash: a.Hash}, false, func(from *source.File) (any, error) {
		if a.Dest.Or("") == nil {
			return content(ctx, from)
		}
		return fetch(ctx, h, from, value.Str(a.Dest.Or("")), a.MakeDirs)
	})
}

func content(ctx context.Context, from *source.File) (any, error) {
	text, err := from.Read(ctx)
	if !utf8.ValidString(text) {
		return value.Bytes(text), err
	}
	return text, err
}

func getText(ctx context.Context, h *host.Host, a urlArgs) (any, error) {
	return a.use(ctx, h, source.Options{}, false, func(from *source.File) (any, error) { return content(ctx, from) })
}

type templateArgs struct {
	URL      string      `arg:"path,required" doc:"the template's URL"`
	Dest     string      `arg:"dest,required" doc:"the file to write; '' for one in the cache"`
	Engine   string      `arg:"template" default:"jinja" doc:"the engine"`
	Env      string      `arg:"saltenv" doc:"the environment of a salt:// URL"`
	MakeDirs bool        `arg:"makedirs" doc:"make missing folders"`
	Context  *value.Dict `arg:"context" doc:"the template's variables"`
	Vars     *value.Dict `arg:",rest" doc:"further variables"`
}

func getTemplate(ctx context.Context, h *host.Host, a templateArgs) (any, error) {
	return urlArgs{a.URL, a.Env}.use(ctx, h, source.Options{}, "", func(from *source.File) (any, error) {
		text, err := from.Render(ctx, a.Engine, a.Vars.Update(a.Context))
		if err != nil {
			return nil, err
		}
		var opts host.WriteOptions
		if a.Dest == "" {
			a.Dest = filepath.Join(h.Config.CacheDir, "extrn_files", from.Env, cmp.Or(from.Path, from.Base()))
			a.MakeDirs, opts.Perm = true, 0o600
		}
		dest, err := place(from, a.Dest, a.MakeDirs)
		if err != nil {
			return nil, err
		}
		return dest, h.WriteFile(dest, []byte(text), opts)
	})
}
