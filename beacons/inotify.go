package beacons

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
)

var inotify = Watch("inotify", watchFiles, "Report changes to files and folders as they happen.")

type inotifySettings struct {
	Files    mapping `arg:"files,required" doc:"paths, each with mask, recurse, auto_add and exclude"`
	Coalesce bool    `arg:"coalesce" doc:"gather changes for one interval, and report equal ones once"`

	paths []*watchedPath
}

type watchedPath struct {
	Mask    mask        `arg:"mask" default:"create,delete,modify"`
	Recurse bool        `arg:"recurse"`
	AutoAdd bool        `arg:"auto_add"`
	Exclude []exclusion `arg:"exclude"`

	path string
}

func (s *inotifySettings) prepare(d *definition) error {
	return bindEach(d, s.Files.Dict, func(path string, p *watchedPath) error {
		if !filepath.IsAbs(path) {
			return errors.New("the path must be absolute")
		}
		p.path = filepath.Clean(path)
		s.paths = append(s.paths, p)
		return nil
	})
}

func (p *watchedPath) excludes(path string) bool {
	return slices.ContainsFunc(p.Exclude, func(e exclusion) bool { return e(path) })
}

// mask holds Linux's bits.
type mask uint32

// changeNames lists the kinds of change by the number of their bit.
func changeNames() []string {
	return []string{
		"access", "modify", "attrib", "close_write", "close_nowrite", "open", "moved_from", "moved_to", "create", "delete",
		"delete_self", "move_self", 13: "unmount", "q_overflow", "ignored",
		24: "onlydir", "dont_follow", "excl_unlink", 30: "isdir", "oneshot",
	}
}

// ParseArg implements [module.Parser].
func (m *mask) ParseArg(v any) error {
	if bits, ok := v.(int); ok {
		*m = mask(bits)
		return nil
	}
	for _, name := range module.SplitCommas(strings.Join(value.Strings(v), ",")) {
		bit := slices.Index(changeNames(), strings.TrimPrefix(strings.ToLower(name), "in_"))
		if bit < 0 {
			return fmt.Errorf("has '%s', which is no kind of change", name)
		}
		*m |= 1 << bit
	}
	return nil
}

// String is pyinotify's name, such as IN_CREATE|IN_ISDIR.
func (m mask) String() string {
	var names []string
	for bit, name := range changeNames() {
		if m&(1<<bit) != 0 {
			names = append(names, "IN_"+strings.ToUpper(name))
		}
	}
	return strings.Join(names, "|")
}

// exclusion is a prefix, a glob, or a regular expression.
type exclusion func(path string) bool

// ParseArg implements [module.Parser].
func (e *exclusion) ParseArg(v any) error {
	text, isRegexp := value.Str(v), false
	if d, ok := v.(*value.Dict); ok {
		if d.Len() != 1 {
			return errors.New("must be text, or a mapping with one pattern")
		}
		text = d.Keys()[0]
		isRegexp = value.Truth(d.Dict(text).Get("regex"))
	}
	switch {
	case isRegexp:
		re, err := pattern.Regexp(text, 0)
		*e = func(path string) bool {
			found, _ := re.Search(path) // a search that takes too long excludes nothing
			return found != nil
		}
		return err
	case strings.Contains(text, "*"):
		*e = func(path string) bool { return pattern.Glob(text, path) }
	default:
		*e = func(path string) bool { return strings.HasPrefix(path, text) }
	}
	return nil
}
