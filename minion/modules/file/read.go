package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/cmd"
	"natron/minion/modules/source"
)

type readArgs struct {
	pathArgs
	Binary bool `arg:"binary" doc:"return bytes, not text"`
}

func read(_ context.Context, _ *host.Host, a readArgs) (any, error) {
	text, err := readText(string(a.Path))
	if a.Binary {
		return value.Bytes(text), err
	}
	if !utf8.ValidString(text) {
		return nil, fmt.Errorf("%s is not UTF-8 text; binary=True reads it as it is", a.Path)
	}
	return strings.ReplaceAll(text, "\r\n", "\n"), err
}

func readAt(path string, offset, size int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, offset, size))
	return string(data), err
}

type seekReadArgs struct {
	pathArgs
	Size   int64 `arg:"size,required" doc:"how many bytes"`
	Offset int64 `arg:"offset,required" doc:"from where"`
}

func seekRead(_ context.Context, _ *host.Host, a seekReadArgs) (value.Bytes, error) {
	if a.Size < 0 || a.Size > value.MaxText {
		return "", errors.New("'size' must be from 0 to 128 MiB")
	}
	data, err := readAt(string(a.Path), a.Offset, a.Size)
	return value.Bytes(data), err
}

type hashArgs struct {
	pathArgs
	Form string `arg:"form" default:"sha256" doc:"md5, sha1, sha224, sha256, sha384 or sha512"`
}

func getHash(_ context.Context, _ *host.Host, a hashArgs) (string, error) {
	sum, err := source.HashFile(string(a.Path), a.Form)
	return sum.Hex, err
}

func getSum(ctx context.Context, h *host.Host, a hashArgs) (string, error) {
	sum, err := getHash(ctx, h, a)
	if isAbsence(err) {
		return "File not found", nil // Salt's callers test for these words
	}
	return sum, err
}

type checkHashArgs struct {
	pathArgs
	Hash string `arg:"file_hash,required" doc:"the hash, as hex or type=hex"`
}

func checkHash(_ context.Context, _ *host.Host, a checkHashArgs) (bool, error) {
	sum, err := source.ParseSum(a.Hash)
	if err != nil {
		return false, err
	}
	return sum.Matches(string(a.Path))
}

type sourceSumArgs struct {
	FileName string `arg:"file_name" doc:"the file to be made"`
	Source   string `arg:"source" default:"/" doc:"its source"`
	source.Verification
	Env string `arg:"saltenv" doc:"the environment of salt:// URLs"`
}

func getSourceSum(ctx context.Context, h *host.Host, a sourceSumArgs) (source.Sum, error) {
	opts := a.Options(a.FileName)
	opts.Env = a.Env
	file, err := source.New(ctx, h.View, a.Source, opts)
	if err != nil {
		return source.Sum{}, err
	}
	return file.ExpectedSum(ctx)
}

type diffArgs struct {
	First         string `arg:"file1,required" doc:"a path or a URL"`
	Second        string `arg:"file2,required" doc:"another"`
	Env           string `arg:"saltenv" doc:"the environment of salt:// URLs"`
	ShowFilenames bool   `arg:"show_filenames" default:"True" doc:"name the files in the header"`
	ShowChanges   bool   `arg:"show_changes" default:"True" doc:"False only says that they differ"`
}

func getDiff(ctx context.Context, h *host.Host, a diffArgs) (string, error) {
	first, firstErr := source.Read(ctx, h.View, a.First, source.Options{Env: a.Env})
	second, secondErr := source.Read(ctx, h.View, a.Second, source.Options{Env: a.Env})
	if err := errors.Join(firstErr, secondErr); err != nil || first == second {
		return "", err
	}
	if !a.ShowChanges {
		return "<show_changes=False>", nil
	}
	difference := describeChange(first, second)
	if hunks, ok := strings.CutPrefix(difference, "--- \n+++ \n"); ok && a.ShowFilenames {
		return "--- " + a.First + "\n+++ " + a.Second + "\n" + hunks, nil
	}
	return difference, nil
}

type renderArgs struct {
	Contents string `arg:"contents,required" doc:"the template's text"`
	source.Template
	Env string `arg:"saltenv" doc:"the environment that it imports from"`
}

func applyTemplate(ctx context.Context, h *host.Host, a renderArgs) (string, error) {
	return source.RenderText(ctx, h.View, a.Engine, "the contents", a.Contents, a.Vars(nil), a.Env)
}

type readlinkArgs struct {
	Path         Absolute `arg:"path,required" doc:"the link"`
	Canonicalize bool     `arg:"canonicalize" doc:"follow every link to the end"`
}

func readlink(_ context.Context, _ *host.Host, a readlinkArgs) (string, error) {
	target, err := os.Readlink(string(a.Path))
	if a.Canonicalize {
		target = realPath(string(a.Path))
	}
	return target, err
}

func readdir(_ context.Context, _ *host.Host, a pathArgs) ([]string, error) {
	entries, err := os.ReadDir(string(a.Path))
	names := []string{".", ".."}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func pathExistsGlob(_ context.Context, _ *host.Host, a pathArgs) (bool, error) {
	paths, err := Expand(string(a.Path))
	return len(paths) > 0, err
}

// Expand lists the paths that match a glob, as Python does: a wildcard matches no leading dot.
func Expand(glob string) ([]string, error) {
	paths, err := filepath.Glob(strings.ReplaceAll(glob, "[!", "[^"))
	hidden := func(path string) int { return strings.Count("/"+filepath.ToSlash(filepath.Clean(path)), "/.") }
	return slices.DeleteFunc(paths, func(path string) bool { return hidden(path) > hidden(glob) }), err
}

func diskUsage(_ context.Context, _ *host.Host, a pathArgs) (int64, error) {
	info, err := os.Stat(string(a.Path))
	if err != nil {
		return 0, err
	}
	if !info.IsDir() {
		return info.Size(), nil
	}
	var total int64
	counted := map[uint64]bool{}
	err = walk(string(a.Path), -1, func(_ string, info fs.FileInfo, _ int) error {
		if more := detailsOf(info); info.Mode().IsRegular() && !counted[more.inode] {
			total += info.Size()
			counted[more.inode] = more.links > 1
		}
		return nil
	})
	return total, err
}

type grepArgs struct {
	pathArgs
	Pattern string   `arg:"pattern,required" doc:"what grep looks for"`
	Options []string `arg:"opts,variadic" doc:"grep's options, one an argument"`
}

func grep(ctx context.Context, h *host.Host, a grepArgs) (cmd.Result, error) {
	argv := []string{"grep"}
	for _, option := range a.Options {
		argv = append(argv, strings.Fields(option)...)
	}
	paths, err := Expand(string(a.Path))
	if err != nil || len(paths) == 0 {
		paths = []string{string(a.Path)} // for grep to complain of
	}
	return cmd.Execute(ctx, h, cmd.Line{Words: slices.Concat(argv, []string{"-e", a.Pattern, "--"}, paths)}, cmd.Options{})
}

type textArgs struct {
	Path string `arg:"path,required" doc:"the path"`
}

// pathFunc makes a function that works on a path's text alone, as Python's os.path does.
func pathFunc(name, doc string, convert func(string) string) *module.Function {
	call := func(_ context.Context, _ *host.Host, a textArgs) (string, error) { return convert(a.Path), nil }
	return module.Func(name, call, doc, "salt '*' file."+name+" /etc/ssh/sshd_config").Harmless()
}

func basename(path string) string {
	_, name := filepath.Split(path)
	return name
}

func dirname(path string) string {
	folder, _ := filepath.Split(path)
	return cmp.Or(strings.TrimRight(folder, string(filepath.Separator)), folder)
}

type joinArgs struct {
	Parts []string `arg:"args,variadic,required" doc:"the parts; an absolute one starts anew"`
}

func join(_ context.Context, _ *host.Host, a joinArgs) (path string, _ error) {
	for _, part := range a.Parts {
		switch {
		case filepath.IsAbs(part):
			path = part
		case basename(path) == "":
			path += part
		default:
			path += string(filepath.Separator) + part
		}
	}
	return path, nil
}
