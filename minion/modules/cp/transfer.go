package cp

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/file"
)

// pieceSize is how much of a file one request to the master carries.
const pieceSize = 512 << 10

type receiveArgs struct {
	Files *value.Dict `arg:"files,required" doc:"each file's path on the master, with its content"`
	Dest  string      `arg:"dest,required" doc:"a folder, or the one file's path"`
}

func receive(_ context.Context, h *host.Host, a receiveArgs) (module.Result, error) {
	written, retcode := value.NewDict(), 0
	info, err := os.Stat(a.Dest)
	intoFolder := err == nil && info.IsDir()
	if _, err := os.Stat(filepath.Dir(a.Dest)); err != nil || !intoFolder && a.Files.Len() > 1 {
		return module.Result{Value: "Destination unavailable", Retcode: 1}, nil
	}
	for path, content := range a.Files.All() {
		dest := a.Dest
		if intoFolder {
			dest = filepath.Join(dest, filepath.Base(path))
		}
		var data string
		err := module.Convert(&data, content)
		if err == nil {
			err = h.WriteFile(dest, []byte(data), host.WriteOptions{})
		}
		if written.Set(dest, err == nil); err != nil {
			h.Log.Error("cp.recv cannot write a file", "error", err)
			retcode = 1
		}
	}
	return module.Result{Value: written, Retcode: retcode}, nil
}

type chunkArgs struct {
	Dest       string  `arg:"dest,required" doc:"the file"`
	Chunk      *string `arg:"chunk" doc:"the piece in base64; None makes a folder"`
	Append     bool    `arg:"append" doc:"add it to the file's end"`
	Compressed bool    `arg:"compressed" default:"True" doc:"the piece is gzipped"`
	Mode       *int    `arg:"mode" doc:"the file's st_mode"`
}

func receiveChunk(_ context.Context, h *host.Host, a chunkArgs) (bool, error) {
	if a.Chunk == nil {
		return true, os.MkdirAll(a.Dest, fs.ModePerm)
	}
	data, err := a.decode()
	if err != nil {
		return false, fmt.Errorf("'chunk' is damaged: %w", err)
	}
	if a.Append {
		return true, h.AppendFile(a.Dest, data, host.WriteOptions{})
	}
	var mode host.Mode
	if a.Mode != nil {
		err = mode.ParseArg(strconv.FormatInt(int64(*a.Mode&0o7777), 8))
	}
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(a.Dest), fs.ModePerm)); err != nil {
		return false, err
	}
	return true, h.WriteFile(a.Dest, data, host.WriteOptions{Mode: mode.Pointer()})
}

func (a chunkArgs) decode() ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(*a.Chunk)
	if err != nil || !a.Compressed || len(data) == 0 {
		return data, err
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(unzipped, value.MaxText+1)); len(data) > value.MaxText {
		return nil, value.ErrTooLarge
	}
	return data, err
}

type pushArgs struct {
	Path         file.Absolute `arg:"path,required" doc:"the file"`
	KeepSymlinks bool          `arg:"keep_symlinks" doc:"store it under the link's path, not its target's"`
	UploadPath   string        `arg:"upload_path" doc:"the path to store it under"`
	RemoveSource bool          `arg:"remove_source" doc:"remove it once the master has it"`
}

func push(ctx context.Context, h *host.Host, a pushArgs) (bool, error) {
	if h.Master == nil {
		return false, host.ErrNoMaster
	}
	path, err := filepath.EvalSymlinks(string(a.Path))
	if info, statErr := os.Stat(path); errors.Is(err, fs.ErrNotExist) || statErr == nil && !info.Mode().IsRegular() {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if a.KeepSymlinks {
		path = string(a.Path)
	}
	if a.UploadPath == "" {
		a.UploadPath = strings.TrimPrefix(filepath.Clean(path), filepath.VolumeName(path))
	}
	err = send(ctx, h, path, strings.TrimLeft(filepath.ToSlash(a.UploadPath), "/"))
	if errors.Is(err, bus.ErrRefused) {
		h.Log.Error("The master refused a pushed file", "reason", err) // Salt's callers test for false
		return false, nil
	}
	if err != nil || !a.RemoveSource {
		return true, err
	}
	return true, os.Remove(path)
}

func send(ctx context.Context, h *host.Host, path, name string) error {
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	defer content.Close()
	piece := make([]byte, pieceSize)
	for offset := 0; ; offset += pieceSize {
		n, err := io.ReadFull(content, piece)
		last := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
		if err == nil || last {
			_, err = h.Master.Request(ctx, bus.VerbFileReceive, value.NewDict("path", name, "offset", offset, "data", value.Bytes(piece[:n]), "last", last))
		}
		if err != nil || last {
			return err
		}
	}
}

type pushFolderArgs struct {
	Path       file.Absolute `arg:"path,required" doc:"the folder"`
	Glob       string        `arg:"glob" default:"*" doc:"send only the files whose names match"`
	UploadPath string        `arg:"upload_path" doc:"the path to store the folder under"`
}

func pushFolder(ctx context.Context, h *host.Host, a pushFolderArgs) (sent bool, err error) {
	root, err := filepath.EvalSymlinks(string(a.Path))
	if err != nil {
		return false, err
	}
	paths, err := filesBelow(root)
	for _, path := range paths {
		if err != nil || !pattern.Glob(a.Glob, filepath.Base(path)) {
			continue
		}
		one := pushArgs{Path: file.Absolute(path), KeepSymlinks: true}
		if a.UploadPath != "" {
			one.UploadPath = filepath.Join(a.UploadPath, strings.TrimPrefix(path, root))
		}
		var pushed bool
		pushed, err = push(ctx, h, one)
		sent = sent || pushed
	}
	return sent, err
}
