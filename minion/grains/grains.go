// Package grains works out the facts about a machine that Salt calls grains.
//
// On Linux it starts no process, and it keeps on disk what DNS says of the host's name. A fact that the system does not
// show is left out. A grains file that cannot be read is an error, since states would act on its absence.
package grains

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"natron/internal/config"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/internal/version"
)

type options struct {
	Grains    *value.Dict `arg:"grains" doc:"grains that override all others"`
	DeepMerge bool        `arg:"grains_deep_merge" doc:"merge dicts from several sources instead of replacing them"`
	Blacklist []string    `arg:"grains_blacklist" doc:"globs or regular expressions of grains to leave out"`
	Reverse   bool        `arg:"enable_fqdns_grains" doc:"fill the fqdns grain, by asking DNS for the name of each address"`
}

// Gather returns the core grains, overlaid by the grains file and then by the grains option.
func Gather(cfg *config.Config) (*value.Dict, error) {
	return GatherWith(cfg, func(*value.Dict, func(*value.Dict)) {})
}

// GatherWith is [Gather] with custom grains, which rank above the core ones and below the others.
func GatherWith(cfg *config.Config, custom func(soFar *value.Dict, add func(*value.Dict))) (*value.Dict, error) {
	var o options
	if err := cfg.Decode(&o); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(File(cfg))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	static, err := ParseFile(File(cfg), string(text))
	if err != nil {
		return nil, err
	}
	grains := value.DictWithRoom(96)
	addProcess(grains, cfg)
	addSystem(grains)
	addPython(grains)
	if err := addNetwork(grains, "/", dnsCache{filepath.Join(cfg.CacheDir, "fqdn.json"), askDNS}, o.Reverse); err != nil {
		return nil, err
	}
	custom(grains, func(more *value.Dict) { o.overlay(grains, more) })
	o.overlay(grains, static)
	for _, name := range grains.Keys() {
		if slices.ContainsFunc(o.Blacklist, func(expr string) bool { return blocks(expr, name) }) {
			grains.Delete(name)
		}
	}
	o.overlay(grains, value.Clone(o.Grains))
	return grains, nil
}

func (o options) overlay(grains, more *value.Dict) {
	if o.DeepMerge {
		value.MergeInto(grains, more, false)
	} else {
		grains.Update(more)
	}
}

func blocks(expr, name string) bool {
	if pattern.Glob(expr, name) {
		return true
	}
	re, err := pattern.Regexp(expr, 0)
	if err != nil {
		return false // it is only a glob
	}
	found, err := re.FullMatch(name)
	return err == nil && found != nil
}

// File is the path of the grains file.
func File(cfg *config.Config) string { return filepath.Join(cfg.Dir, "grains") }

// ParseFile reads the text of a grains file, which may be empty.
func ParseFile(path, text string) (*value.Dict, error) {
	data, err := value.ParseYAML(path, text, false)
	if err != nil || data == nil {
		return value.NewDict(), err
	}
	grains, ok := data.(*value.Dict)
	if !ok {
		return nil, &value.SourceError{File: path, Line: 1, Text: text, Err: errors.New("a grains file holds lines of `name: value`")}
	}
	return grains, nil
}

// addProcess adds what describes this minion, as against its machine.
func addProcess(g *value.Dict, cfg *config.Config) {
	digest := sha256.Sum256([]byte(cfg.ID))
	g.Set("id", cfg.ID).Set("server_id", int(binary.BigEndian.Uint32(digest[28:])&^(1<<31)))
	g.Set("master", value.Clone(cmp.Or(cfg.Options.Get("master"), any(""))))
	if domain := cfg.Options.Text("append_domain"); domain != "" {
		g.Set("append_domain", domain)
	}
	g.Set("saltversion", version.Salt).Set("saltversioninfo", []int{version.SaltMajor, version.SaltMinor})
	g.Set("natronversion", version.Natron())
	if cwd, err := os.Getwd(); err == nil {
		g.Set("cwd", cwd)
	}
	g.Set("path", os.Getenv("PATH")).Set("systempath", filepath.SplitList(os.Getenv("PATH")))
	g.Set("shell", cmp.Or(os.Getenv("SHELL"), os.Getenv("COMSPEC"), "/bin/sh"))
	g.Set("pid", os.Getpid()).Set("uid", os.Geteuid()).Set("gid", os.Getegid())
	g.Set("locale_info", locale())
}

func locale() *value.Dict {
	language, encoding, _ := strings.Cut(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")), ".")
	// Python takes the C locale for American English in UTF-8.
	if language == "" || language == "C" || language == "POSIX" {
		language = "en_US"
	}
	if encoding == "" || strings.EqualFold(encoding, "utf8") {
		encoding = "UTF-8"
	}
	zone, _ := time.Now().Zone()
	return value.NewDict("defaultlanguage", language, "defaultencoding", encoding, "detectedencoding", "utf-8", "timezone", zone)
}

// root is the folder that system files are read under: "/", except in tests.
type root string

func (r root) path(name string) string { return filepath.Join(string(r), name) }

// read returns a system file's text without the white space around it, or "" if it cannot be read.
func (r root) read(name string) string {
	text, _ := os.ReadFile(r.path(name))
	return strings.TrimSpace(string(text))
}

func (r root) has(name string) bool {
	_, err := os.Stat(r.path(name))
	return err == nil
}

// fields reads lines of a key, a separator and a value, which may be quoted. The last of equal keys wins.
func fields(text, separator string) map[string]string {
	found := map[string]string{}
	for line := range strings.Lines(text) {
		if key, v, ok := strings.Cut(line, separator); ok {
			found[strings.TrimSpace(key)] = strings.Trim(strings.TrimSpace(v), `"'`)
		}
	}
	return found
}

// setText sets a grain, unless the system had nothing to say.
func setText(g *value.Dict, name, text string) {
	if text != "" {
		g.Set(name, strings.ToValidUTF8(text, "\ufffd"))
	}
}
