package archive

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
	"strconv"
	"strings"

	"natron/internal/atomicfile"
	"natron/minion/host"
)

// unpacker writes members below a root, which no name and no symbolic link can lead out of.
type unpacker struct {
	view       *host.View
	keepModes  bool
	keepOwners bool
	excluded   []string

	root     *os.Root
	lastMade string   // the folder that is known to exist
	folders  []member // they get their modes last, since one may be read-only
}

// unpack returns the members' names as Salt lists them.
func (u *unpacker) unpack(ctx context.Context, from archive, dest string) (names []string, err error) {
	if u.root, err = os.OpenRoot(dest); err != nil {
		return nil, err
	}
	defer u.root.Close()
	err = from.each(ctx, func(m member, open func() (io.ReadCloser, error)) error {
		if slices.Contains(u.excluded, m.stored) {
			return nil
		}
		if m.header != nil && from.strip == 0 {
			m.stored = strings.TrimSuffix(m.stored, "/")
		}
		names = append(names, m.stored)
		return u.write(ctx, m, open)
	})
	for _, m := range slices.Backward(u.folders) {
		err = cmp.Or(err, u.finish(ctx, m.place(), m))
	}
	return names, err
}

func (u *unpacker) write(ctx context.Context, m member, open func() (io.ReadCloser, error)) error {
	folder := filepath.Dir(m.place())
	if m.mode.IsDir() {
		folder, u.folders = m.place(), append(u.folders, m)
	}
	if folder != u.lastMade {
		if err := u.root.MkdirAll(folder, fs.ModePerm); err != nil {
			return err
		}
		u.lastMade = folder
	}
	if m.mode.IsDir() {
		return nil
	}
	// A file gets its name only when it is whole, so that a later run does not take half of one for done.
	temp := filepath.Join(folder, atomicfile.TempName())
	err := u.create(temp, m, open)
	if err == nil && m.sameAs == "" {
		err = u.finish(ctx, temp, m)
	}
	if err == nil {
		err = u.root.Rename(temp, m.place())
	}
	if err != nil || m.sameAs != "" { // a rename onto the same file does nothing
		_ = u.root.Remove(temp)
	}
	if err != nil {
		return fmt.Errorf("cannot extract %s: %w", m.name, err)
	}
	return nil
}

func (u *unpacker) create(path string, m member, open func() (io.ReadCloser, error)) error {
	switch {
	case m.encrypted:
		return errors.New("it is encrypted, and there is no password")
	case m.sameAs != "":
		return u.root.Link(m.sameAs, path)
	case m.mode.Type() == fs.ModeSymlink:
		return u.root.Symlink(m.link, path)
	case !m.mode.IsRegular():
		return errors.New("natron does not extract devices or pipes")
	}
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	perm := fs.FileMode(0o666)
	if u.keepModes && m.hasMode {
		perm = 0o600
	}
	file, err := u.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

func (u *unpacker) finish(ctx context.Context, path string, m member) error {
	if u.keepOwners && m.header != nil && os.Geteuid() == 0 {
		uid, gid := u.ownerOf(ctx, m)
		if err := u.root.Lchown(path, uid, gid); err != nil {
			return err
		}
	}
	if m.mode.Type() == fs.ModeSymlink {
		return nil
	}
	if u.keepModes && m.hasMode {
		if err := u.root.Chmod(path, m.mode&atomicfile.ModeBits); err != nil {
			return err
		}
	}
	return u.root.Chtimes(path, m.modified, m.modified)
}

// ownerOf goes by the names where this machine has them, as tar does.
func (u *unpacker) ownerOf(ctx context.Context, m member) (uid, gid int) {
	uid, gid = m.header.Uid, m.header.Gid
	if user, err := u.view.User(ctx, m.header.Uname); err == nil {
		uid = user.UID
	}
	if group, err := u.view.Group(ctx, m.header.Gname); err == nil {
		gid = group.GID
	}
	return uid, gid
}

// tarOptions is the options argument of a tar archive, read as far as it matters here.
type tarOptions struct {
	words       []string // as the tar program takes them
	strip       int
	noOwners    bool
	needProgram bool
}

func parseTarOptions(text string) (o tarOptions, err error) {
	words, err := host.SplitWords(text)
	for i := 0; i < len(words) && err == nil; i++ {
		word := words[i]
		name, count, joined := strings.Cut(word, "=")
		switch {
		case name == "--strip" || name == "--strip-components":
			if !joined && i+1 < len(words) {
				i++
				count = words[i]
			}
			if o.strip, err = strconv.Atoi(count); err != nil || o.strip < 0 {
				err = fmt.Errorf("'options' has %s with no number", name)
			}
			word = "--strip-components=" + count
		case word == "--no-same-owner":
			o.noOwners = true
		case slices.Contains([]string{"--gzip", "--bzip2", "--xz", "--lzma", "--zstd", "--verbose"}, word):
		case name == "--absolute-names" || name == "--directory":
			err = fmt.Errorf("'options' has %s, which would write outside the destination", name)
		case !strings.HasPrefix(word, "--") && (i == 0 || strings.HasPrefix(word, "-")):
			letters := strings.NewReplacer("-", "", "x", "", "f", "").Replace(word)
			if strings.ContainsAny(letters, "PC") {
				err = fmt.Errorf("'options' has %s, which would write outside the destination", word)
			}
			o.needProgram = o.needProgram || strings.Trim(letters, "zjJavp") != ""
			word = "-v" + letters
		default:
			o.needProgram = true
		}
		o.words = append(o.words, word)
	}
	return o, err
}

// runTar leaves to the tar program the options that only it knows.
func runTar(ctx context.Context, h *host.Host, from archive, dest string, o tarOptions) ([]string, error) {
	argv := []string{"tar", "-x", "-f", from.path}
	for _, word := range o.words {
		if letters, short := strings.CutPrefix(word, "-v"); short {
			word = "-" + strings.ReplaceAll(letters, "v", "")
		}
		if word != "-" && word != "--verbose" {
			argv = append(argv, word)
		}
	}
	out, err := h.RunWith(ctx, host.Command{Argv: append(argv, "-v"), Dir: dest})
	return linesOf(out.Stdout), cmp.Or(err, out.Err())
}

func linesOf(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })
}
