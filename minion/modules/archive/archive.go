// Package archive packs and unpacks tar and zip files: the archive functions and archive.extracted.
//
// An archive is read to its end before anything is written, and one with a name that leads out of the destination
// is refused. natron's own unpacking cannot write outside the destination, not even through a symbolic link.
package archive

import (
	"archive/zip"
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

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/file"
	"natron/minion/modules/source"
	"natron/sls/state"
)

// Module lists what package archive offers.
var Module = module.New("archive",
	module.Func("list", list, "List what an archive holds.", "salt '*' archive.list salt://app.tar.gz").Ignoring("options").Harmless(),
	module.Func("is_encrypted", isEncrypted, "Say whether a zip needs a password.", "salt '*' archive.is_encrypted /tmp/app.zip").Harmless(),
	module.Func("tar", runTarFunction, "Run tar, and return the lines that it prints.", "salt '*' archive.tar czf /tmp/etc.tgz /etc/hosts,/etc/fstab").Refusing("template"),
	module.Func("gzip", compressor("gzip"), "Compress a file with gzip.", "salt '*' archive.gzip /tmp/dump.sql").Refusing("template"),
	module.Func("gunzip", compressor("gunzip"), "Decompress a file with gunzip.", "salt '*' archive.gunzip /tmp/dump.sql.gz").Refusing("template"),
	module.Func("zip", makeZip, "Make a zip, and list what went in.", "salt '*' archive.zip /tmp/etc.zip /etc/hosts,/etc/fstab").Ignoring("zip64").Refusing("template"),
	module.Func("cmd_zip", runZip, "Make a zip with the zip program.", "salt '*' archive.cmd_zip /tmp/etc.zip /etc/hosts").Refusing("template"),
	module.Func("unzip", unzip, "Extract a zip, and list what came out.", "salt '*' archive.unzip /tmp/app.zip /srv").Refusing("template"),
	module.Func("cmd_unzip", runUnzip, "Extract a zip with the unzip program.", "salt '*' archive.cmd_unzip /tmp/app.zip /srv").Refusing("template"),
	state.Func("extracted", extracted, "Extract an archive, unless all its files are there.").
		Ignoring("list_options").Refusing(source.SignatureArguments()...),
)

// trim is an argument that says how many names to list: a number, True for 100, or False for all.
type trim int

// ParseArg implements [module.Parser].
func (t *trim) ParseArg(v any) error {
	if v == true {
		v = 100
	}
	return module.Convert((*int)(t), v)
}

func (t trim) apply(names []string) []string {
	if t > 0 {
		return names[:min(int(t), len(names))]
	}
	return names
}

type listArgs struct {
	Name    string `arg:"name,required" doc:"a URL or a local path"`
	Format  string `arg:"archive_format" doc:"tar or zip; by default the name tells"`
	Strip   int    `arg:"strip_components" doc:"drop so many leading folders from each name"`
	Clean   bool   `arg:"clean" doc:"remove a download from the cache afterwards"`
	Verbose bool   `arg:"verbose" doc:"list folders, files and links apart, and those at the top"`
	Env     string `arg:"saltenv" doc:"the environment of a salt:// URL"`
	Hash    string `arg:"source_hash" doc:"the hash that it must have"`
	UseETag bool   `arg:"use_etag" doc:"download again only when the server's ETag changes"`
}

func (a listArgs) members(ctx context.Context, h *host.Host) ([]member, error) {
	from, err := source.New(ctx, h.View, a.Name, source.Options{Env: a.Env, Hash: a.Hash, ETag: a.UseETag})
	if err != nil {
		return nil, err
	}
	local := archive{strip: max(0, a.Strip)}
	if local.format, err = formatOf(a.Format, from.Base()); err != nil {
		return nil, err
	}
	if local.path, err = from.Cache(ctx); err != nil {
		return nil, err
	}
	members, err := local.list(ctx)
	if a.Clean {
		err = cmp.Or(err, from.Forget())
	}
	return members, err
}

func list(ctx context.Context, h *host.Host, a listArgs) (any, error) {
	members, err := a.members(ctx, h)
	c := contentsOf(members)
	if a.Verbose {
		return c, err
	}
	return slices.Sorted(slices.Values(slices.Concat(c.Dirs, c.Files, c.Links))), err
}

func isEncrypted(ctx context.Context, h *host.Host, a listArgs) (bool, error) {
	a.Format = "zip"
	members, err := a.members(ctx, h)
	return slices.ContainsFunc(members, func(m member) bool { return m.encrypted }), err
}

// output runs a program, and gives the lines that it printed. Its failure is an error.
func output(ctx context.Context, h *host.Host, c host.Command) ([]string, error) {
	c.MergeStderr = true
	out, err := h.RunWith(ctx, c)
	return linesOf(out.Stdout), cmp.Or(err, out.Err())
}

// operand keeps a path from being read as an option.
func operand(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

// expand replaces each glob that matches something.
func expand(sources []string, cwd string) (paths []string) {
	for _, glob := range sources {
		prefix := ""
		if cwd != "" && !filepath.IsAbs(glob) {
			prefix = filepath.Clean(cwd) + string(filepath.Separator)
		}
		matches, err := file.Expand(prefix + glob)
		if err != nil || len(matches) == 0 {
			matches = []string{glob}
		}
		for _, match := range matches {
			paths = append(paths, operand(strings.TrimPrefix(match, prefix)))
		}
	}
	return paths
}

type tarArgs struct {
	Options string   `arg:"options,required" doc:"tar's options, the last of which is f"`
	TarFile string   `arg:"tarfile,required" doc:"the archive"`
	Sources []string `arg:"sources,commas" doc:"what to pack or unpack; globs are expanded"`
	Dest    string   `arg:"dest" doc:"the folder to unpack into"`
	Cwd     string   `arg:"cwd" doc:"the folder to run in"`
	RunAs   string   `arg:"runas" doc:"the user to run as"`
}

func runTarFunction(ctx context.Context, h *host.Host, a tarArgs) ([]string, error) {
	argv := slices.Concat([]string{"tar"}, strings.Fields(a.Options), []string{operand(a.TarFile)})
	if a.Dest != "" {
		argv = append(argv, "-C", a.Dest)
	}
	return output(ctx, h, host.Command{Argv: append(argv, expand(a.Sources, a.Cwd)...), Dir: cmp.Or(a.Cwd, host.ExpandHome("~"+a.RunAs)), User: a.RunAs})
}

type gzipArgs struct {
	File    string `arg:"sourcefile,required" alias:"gzipfile" doc:"the file"`
	RunAs   string `arg:"runas" doc:"the user to run as"`
	Options string `arg:"options" doc:"the program's options"`
}

func compressor(program string) func(context.Context, *host.Host, gzipArgs) ([]string, error) {
	return func(ctx context.Context, h *host.Host, a gzipArgs) ([]string, error) {
		argv := slices.Concat([]string{program}, strings.Fields(a.Options), []string{"--", a.File})
		return output(ctx, h, host.Command{Argv: argv, User: a.RunAs})
	}
}

type zipArgs struct {
	ZipFile string   `arg:"zip_file,required" doc:"the zip to make"`
	Sources []string `arg:"sources,required,commas" doc:"files and folders; globs are expanded"`
	Cwd     string   `arg:"cwd" doc:"the folder that relative sources start from"`
	RunAs   string   `arg:"runas" doc:"the user to run as; it needs the zip program"`
}

func runZip(ctx context.Context, h *host.Host, a zipArgs) ([]string, error) {
	argv := append([]string{"zip", "-r", operand(a.ZipFile)}, expand(a.Sources, a.Cwd)...)
	return output(ctx, h, host.Command{Argv: argv, Dir: a.Cwd, User: a.RunAs})
}

func makeZip(ctx context.Context, h *host.Host, a zipArgs) (names []string, err error) {
	if a.RunAs != "" {
		return runZip(ctx, h, a)
	}
	// The names come first, so that the zip cannot come to hold its own temporary file.
	for _, top := range expand(a.Sources, a.Cwd) {
		if filepath.IsAbs(top) == (a.Cwd != "") {
			return nil, errors.New("'sources' must be relative with 'cwd', and absolute without it")
		}
		err := filepath.WalkDir(filepath.Join(a.Cwd, top), func(path string, entry fs.DirEntry, err error) error {
			name, relErr := filepath.Rel(cmp.Or(a.Cwd, string(filepath.Separator)), path)
			if name != "." && path != filepath.Clean(a.ZipFile) {
				if name = filepath.ToSlash(name); err == nil && entry.IsDir() {
					name += "/"
				}
				names = append(names, name)
			}
			return cmp.Or(err, relErr)
		})
		if err != nil {
			return nil, err
		}
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(writeZip(ctx, writer, cmp.Or(a.Cwd, string(filepath.Separator)), names)) }()
	return names, h.WriteFrom(a.ZipFile, reader, host.WriteOptions{})
}

func writeZip(ctx context.Context, to io.Writer, root string, names []string) error {
	zipped := zip.NewWriter(to)
	for _, name := range names {
		if err := cmp.Or(ctx.Err(), addToZip(zipped, filepath.Join(root, name), name)); err != nil {
			return err
		}
	}
	return zipped.Close()
}

func addToZip(zipped *zip.Writer, path, name string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	header, err := zip.FileInfoHeader(info)
	if err != nil {
		return err
	}
	switch header.Name, header.Method = name, zip.Deflate; {
	case info.IsDir():
		header.Name = strings.TrimSuffix(name, "/") + "/"
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is no regular file", path)
	}
	entry, err := zipped.CreateHeader(header)
	if err != nil || info.IsDir() {
		return err
	}
	content, err := os.Open(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(entry, content)
	return cmp.Or(err, content.Close())
}

type unzipArgs struct {
	ZipFile      string   `arg:"zip_file,required" doc:"the zip"`
	Dest         string   `arg:"dest,required" doc:"the folder to extract into"`
	Excludes     []string `arg:"excludes,commas" doc:"names to leave out"`
	Options      string   `arg:"options" doc:"options of the unzip program"`
	RunAs        string   `arg:"runas" doc:"the user to run as; it needs the unzip program"`
	TrimOutput   trim     `arg:"trim_output" doc:"list only so many files; True is 100"`
	Password     string   `arg:"password" doc:"the password; it needs the unzip program"`
	ExtractPerms bool     `arg:"extract_perms" default:"True" doc:"keep the permissions that the zip records"`
}

func unzip(ctx context.Context, h *host.Host, a unzipArgs) ([]string, error) {
	if a.RunAs != "" || a.Password != "" || a.Options != "" {
		a.Options = "-o " + a.Options
		return runUnzip(ctx, h, a)
	}
	from := archive{path: a.ZipFile, format: "zip"}
	if _, err := from.list(ctx); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(a.Dest, fs.ModePerm); err != nil {
		return nil, err
	}
	names, err := (&unpacker{view: h.View, keepModes: a.ExtractPerms, excluded: a.Excludes}).unpack(ctx, from, a.Dest)
	return a.TrimOutput.apply(names), err
}

func runUnzip(ctx context.Context, h *host.Host, a unzipArgs) ([]string, error) {
	options, err := host.SplitWords(a.Options)
	if err != nil {
		return nil, err
	}
	c := host.Command{Argv: slices.Concat([]string{"unzip"}, options, []string{operand(a.ZipFile), "-d", a.Dest}), User: a.RunAs}
	if len(a.Excludes) > 0 {
		c.Argv = append(append(c.Argv, "-x"), a.Excludes...)
	}
	// Other users can read a program's arguments, but not its environment.
	if strings.Contains(a.Password, `"`) {
		if a.Password[0] == '"' || strings.ContainsAny(a.Password, " \t") {
			return nil, errors.New("unzip cannot be given a password that has a double quote at its start, or along with a space")
		}
		c.Env = []string{"UNZIP=-P " + a.Password}
	} else if a.Password != "" {
		c.Env = []string{`UNZIP=-P "` + strings.ReplaceAll(a.Password, `\`, `\\`) + `"`}
	}
	lines, err := output(ctx, h, c)
	return a.TrimOutput.apply(lines), err
}
