package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"github.com/ulikunitz/xz/lzma"
)

// maxLink is the longest target of a symbolic link that systems allow.
const maxLink = 4096

// archive is a local tar or zip file.
type archive struct {
	path   string
	format string
	strip  int // how many leading folders to drop from each name
}

// member is one entry of an archive.
type member struct {
	stored    string // its name in the archive
	name      string // without the stripped folders and a final slash
	mode      fs.FileMode
	hasMode   bool
	modified  time.Time
	link      string // what a symbolic link points to
	sameAs    string // the name of the member that it is a hard link to
	encrypted bool
	header    *tar.Header // nil in a zip
}

// place is where the member goes, from the destination.
func (m member) place() string { return filepath.Clean(filepath.FromSlash(m.name)) }

// formatOf checks a format that was given, or else tells it from a file's name.
func formatOf(given, name string) (string, error) {
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(name), ending) })
	}
	switch given = strings.ToLower(given); {
	case given == "tar" || given == "zip":
		return given, nil
	case given != "":
		return "", fmt.Errorf("natron does not support the archive_format '%s', only tar and zip", given)
	case endsIn(".tar", ".tgz", ".tbz", ".tbz2", ".txz", ".tlz", ".tzst") || strings.HasSuffix(strings.TrimSuffix(name, path.Ext(name)), ".tar"):
		return "tar", nil
	case endsIn(".zip", ".jar", ".war"):
		return "zip", nil
	}
	return "", fmt.Errorf("cannot tell the format of %s from its name: set archive_format to tar or zip", name)
}

// list reads the whole of a tar file, so a damaged one is found before anything is written.
func (a archive) list(ctx context.Context) (members []member, err error) {
	links := map[string]bool{}
	err = a.each(ctx, func(m member, _ func() (io.ReadCloser, error)) error {
		for above := filepath.Dir(m.place()); above != "." && len(links) > 0; above = filepath.Dir(above) {
			if links[above] {
				return fmt.Errorf("'%s' would be written through a symbolic link", m.stored)
			}
		}
		if m.mode.Type() == fs.ModeSymlink {
			links[m.place()] = true
		}
		members = append(members, m)
		return nil
	})
	return members, err
}

type visitor func(m member, open func() (io.ReadCloser, error)) error

// each visits the members in order, and fails at one whose name leads out of the destination.
func (a archive) each(ctx context.Context, visit visitor) error {
	read := a.eachInTar
	if a.format == "zip" {
		read = a.eachInZip
	}
	err := read(func(m member, open func() (io.ReadCloser, error)) error {
		m.name, m.sameAs = a.stripped(m.stored), a.stripped(m.sameAs)
		switch {
		case m.name == "" || ctx.Err() != nil:
			return ctx.Err()
		case slices.Contains(strings.Split(m.stored, "/"), "..") || !filepath.IsLocal(m.name) || m.sameAs != "" && !filepath.IsLocal(m.sameAs):
			return fmt.Errorf("'%s' leads out of the destination", m.stored)
		}
		return visit(m, open)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(a.path), err)
	}
	return nil
}

// stripped also drops a leading slash, as tar does.
func (a archive) stripped(name string) string {
	parts := strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
	return strings.Join(parts[min(a.strip, len(parts)):], "/")
}

func (a archive) eachInTar(visit visitor) error {
	file, err := os.Open(a.path)
	if err != nil {
		return err
	}
	defer file.Close()
	stream, err := decompress(bufio.NewReaderSize(file, 256<<10))
	if err != nil {
		return err
	}
	entries := tar.NewReader(stream)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream) // the checksum comes last
			if errors.Is(err, gzip.ErrHeader) {
				return nil // padding after the data, which tar passes over too
			}
			return err
		}
		if err != nil {
			return err
		}
		m := member{stored: header.Name, mode: header.FileInfo().Mode(), hasMode: true, modified: header.ModTime, header: header}
		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
			continue
		case tar.TypeSymlink:
			m.link = header.Linkname
		case tar.TypeLink:
			m.sameAs = header.Linkname
		}
		if err := visit(m, func() (io.ReadCloser, error) { return io.NopCloser(entries), nil }); err != nil {
			return err
		}
	}
}

// decompress goes by the first bytes, as tar does.
func decompress(data *bufio.Reader) (io.Reader, error) {
	magic, _ := data.Peek(4) // a shorter file is no archive, which the tar reader will say
	switch start := string(magic); {
	case strings.HasPrefix(start, "\x1f\x8b"):
		return gzip.NewReader(data)
	case strings.HasPrefix(start, "BZh"):
		return bzip2.NewReader(data), nil
	case start == "\xfd7zX":
		return xz.NewReader(data)
	case strings.HasPrefix(start, "\x5d\x00\x00"):
		return lzma.NewReader(data)
	case start == "\x28\xb5\x2f\xfd":
		return zstd.NewReader(data, zstd.WithDecoderConcurrency(1)) // so it has no goroutines to close
	}
	return data, nil
}

func (a archive) eachInZip(visit visitor) error {
	const madeOnUnix = 3
	zipped, err := zip.OpenReader(a.path)
	if err != nil {
		return err
	}
	defer zipped.Close()
	for _, file := range zipped.File {
		m := member{
			stored: file.Name, mode: file.Mode(), modified: file.Modified, encrypted: file.Flags&1 != 0,
			hasMode: file.CreatorVersion>>8 == madeOnUnix && file.ExternalAttrs>>16 != 0,
		}
		if m.mode&fs.ModeSymlink != 0 && !m.encrypted {
			if m.link, err = linkOf(file); err != nil {
				return err
			}
		}
		if err := visit(m, file.Open); err != nil {
			return err
		}
	}
	return nil
}

func linkOf(file *zip.File) (string, error) {
	content, err := file.Open()
	if err != nil {
		return "", err
	}
	target, err := io.ReadAll(io.LimitReader(content, maxLink))
	return string(target), cmp.Or(err, content.Close())
}

// contents is a listing in the form of archive.list with verbose. Folders end in a slash.
type contents struct {
	Dirs     []string `value:"dirs"`
	Files    []string `value:"files"`
	Links    []string `value:"links"`
	TopDirs  []string `value:"top_level_dirs"`
	TopFiles []string `value:"top_level_files"`
	TopLinks []string `value:"top_level_links"`
}

func contentsOf(members []member) (c contents) {
	for _, m := range members {
		all, top, name := &c.Files, &c.TopFiles, m.name
		switch m.mode.Type() {
		case fs.ModeDir:
			all, top, name = &c.Dirs, &c.TopDirs, name+"/"
		case fs.ModeSymlink:
			all, top = &c.Links, &c.TopLinks
		}
		*all = append(*all, name)
		if first, _, nested := strings.Cut(m.name, "/"); nested {
			top, name = &c.TopDirs, first+"/"
		}
		*top = append(*top, name)
	}
	for _, names := range []*[]string{&c.Dirs, &c.Files, &c.Links, &c.TopDirs, &c.TopFiles, &c.TopLinks} {
		slices.Sort(*names)
		*names = slices.Compact(*names)
	}
	return c
}
