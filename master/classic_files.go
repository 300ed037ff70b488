package master

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"natron/bus"
	"natron/bus/classic"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/files"
	"natron/minion/host"
)

const (
	classicPiece = 1 << 20
	// regularFile is S_IFREG, which Python expects in a mode.
	regularFile = 0o100000
)

func (h *hub) classicEnvs(ctx context.Context, _ bus.Sender, _ module.NoArgs) ([]string, error) {
	return h.Machine.Link.Files.Envs(ctx)
}

type classicListing struct {
	Env    string `arg:"saltenv"`
	Prefix string `arg:"prefix"`
}

// listed takes the prefix as text, as Salt does: web matches webapp/init.sls too.
func (h *hub) listed(ctx context.Context, req classicListing) ([]host.FileInfo, error) {
	prefix := strings.Trim(req.Prefix, "/")
	list, err := h.Machine.Link.Files.List(ctx, req.Env, strings.TrimSuffix(prefix[:strings.LastIndexByte(prefix, '/')+1], "/"), false)
	if errors.Is(err, host.ErrNotFound) {
		return nil, nil
	}
	return slices.DeleteFunc(slices.Clone(list), func(info host.FileInfo) bool { return !strings.HasPrefix(info.Path, prefix) }), err
}

func isFolder(info host.FileInfo) bool { return info.Mode.IsDir() }
func isFile(info host.FileInfo) bool   { return !info.Mode.IsDir() }

func pathsOf(list []host.FileInfo, wanted func(host.FileInfo) bool) *value.List {
	paths := value.NewList()
	for _, info := range list {
		if wanted(info) {
			paths.Append(info.Path)
		}
	}
	return paths
}

func (h *hub) classicList(wanted func(host.FileInfo) bool) func(context.Context, bus.Sender, classicListing) (*value.List, error) {
	return func(ctx context.Context, _ bus.Sender, req classicListing) (*value.List, error) {
		list, err := h.listed(ctx, req)
		return pathsOf(list, wanted), err
	}
}

func (h *hub) classicEmptyFolders(ctx context.Context, _ bus.Sender, req classicListing) (*value.List, error) {
	list, err := h.listed(ctx, req)
	used := map[string]bool{}
	for _, info := range list {
		used[path.Dir(info.Path)] = true
	}
	return pathsOf(list, func(info host.FileInfo) bool { return isFolder(info) && !used[info.Path] }), err
}

// classicLinks leaves out the links that lead out of the tree, if links are followed: they are served as files.
func (h *hub) classicLinks(ctx context.Context, _ bus.Sender, req classicListing) (*value.Dict, error) {
	list, err := h.listed(ctx, req)
	followed := h.Config.Options.Get("fileserver_followsymlinks") != false
	links := value.NewDict()
	for _, info := range list {
		inside := !path.IsAbs(info.Link) && files.ValidPath(path.Join(path.Dir(info.Path), info.Link))
		if info.Link != "" && (inside || !followed) {
			links.Set(info.Path, info.Link)
		}
	}
	return links, err
}

type classicFile struct {
	Env    string `arg:"saltenv"`
	Path   string `arg:"path"`
	Offset int64  `arg:"loc"`
	Gzip   any    `arg:"gzip"`
}

// located reads the environment that a path may end in, unless a leading bar says that it is only a name.
func (f classicFile) located() (env, name string) {
	if name, literal := strings.CutPrefix(f.Path, "|"); literal {
		return f.Env, name
	}
	name, env, _ = strings.Cut(f.Path, "?saltenv=")
	return cmp.Or(env, f.Env), name
}

func (h *hub) classicStat(ctx context.Context, req classicFile) (host.FileInfo, error) {
	env, name := req.located()
	return h.Machine.Link.Files.Stat(ctx, env, name)
}

func (h *hub) classicHash(ctx context.Context, _ bus.Sender, req classicFile) (any, error) {
	info, err := h.classicStat(ctx, req)
	if errors.Is(err, host.ErrNotFound) {
		return "", nil
	}
	return value.NewDict("hsum", info.SHA256, "hash_type", "sha256"), err
}

// classicFind gives what minions read of a stat, the mode, and does not say where the file is on the master.
func (h *hub) classicFind(ctx context.Context, _ bus.Sender, req classicFile) (*value.Dict, error) {
	info, err := h.classicStat(ctx, req)
	if errors.Is(err, host.ErrNotFound) {
		return value.NewDict("path", "", "rel", ""), nil
	}
	mode := regularFile | int(info.Mode.Perm())
	for flag, bit := range map[fs.FileMode]int{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if info.Mode&flag != 0 {
			mode |= bit
		}
	}
	return value.NewDict("path", info.Path, "rel", info.Path, "back", "roots", "stat", []int{mode, 0, 0, 1, 0, 0, int(info.Size), 0, 0, 0}), err
}

func (h *hub) classicServeFile(ctx context.Context, _ bus.Sender, req classicFile) (*value.Dict, error) {
	env, name := req.located()
	file, err := h.Machine.Link.Files.Open(ctx, env, name)
	if errors.Is(err, host.ErrNotFound) {
		return value.NewDict("data", "", "dest", ""), nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	piece, err := readPiece(file, req.Offset)
	if err != nil || len(piece) == 0 || !value.Truth(req.Gzip) {
		return value.NewDict("data", value.Bytes(piece), "dest", name), err
	}
	var packed bytes.Buffer
	zip := gzip.NewWriter(&packed)
	_, err = zip.Write(piece)
	err = cmp.Or(err, zip.Close())
	return value.NewDict("data", value.Bytes(packed.String()), "dest", name, "gzip", req.Gzip), err
}

func readPiece(file io.Reader, offset int64) (piece []byte, err error) {
	if seeker, ok := file.(io.Seeker); ok {
		_, err = seeker.Seek(offset, io.SeekStart)
	} else {
		_, err = io.Copy(io.Discard, io.LimitReader(file, offset))
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(file, classicPiece))
}

type classicUpload struct {
	Path   []string `arg:"path"`
	Offset int      `arg:"loc"`
	Data   any      `arg:"data"`
	Size   int      `arg:"size"`
}

func (h *hub) classicReceiveFile(_ context.Context, from bus.Sender, req classicUpload) (bool, error) {
	data := value.Bytes(classic.Raw(req.Data))
	err := h.inbox.Receive(from.Name, files.Piece{Path: strings.Join(req.Path, "/"), Offset: req.Offset, Data: data, Last: req.Offset+len(data) >= req.Size})
	if err != nil {
		h.Log.Warn("A file that a minion pushed was not taken", "minion", from.Name, "reason", err)
	}
	return err == nil, nil
}
