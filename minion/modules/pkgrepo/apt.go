package pkgrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/pkg"
)

const mainList = "/etc/apt/sources.list"

// aptSource is one line of a sources list, as sources.list(5) describes it.
type aptSource struct {
	disabled        bool
	kind, uri, dist string
	options, comps  []string
	comment         string
	file, line      string // where it was found, and as what
}

func parseSource(line string) (s aptSource, ok bool) {
	text := strings.TrimLeft(line, "# \t")
	s.line, s.disabled = line, strings.HasPrefix(strings.TrimSpace(line), "#")
	text, comment, _ := strings.Cut(text, "#")
	s.comment = strings.TrimSpace(comment)
	if kind, rest, _ := strings.Cut(text, "["); len(strings.Fields(kind)) == 1 {
		if options, rest, closed := strings.Cut(rest, "]"); closed {
			s.options, text = strings.Fields(options), kind+" "+rest
		}
	}
	words := strings.Fields(text)
	if len(words) < 3 || words[0] != "deb" && words[0] != "deb-src" || !strings.Contains(words[1], ":") {
		return s, false
	}
	s.kind, s.uri, s.dist, s.comps = words[0], words[1], words[2], words[3:]
	return s, true
}

func (s aptSource) String() string {
	words := []string{s.kind}
	if s.disabled {
		words = []string{"#", s.kind}
	}
	if len(s.options) > 0 {
		words = append(words, "["+strings.Join(s.options, " ")+"]")
	}
	words = append(append(words, s.uri, s.dist), s.comps...)
	if s.comment != "" {
		words = append(words, "#", s.comment)
	}
	return strings.Join(words, " ")
}

// canonical is the same for lines that mean the same.
func (s aptSource) canonical() string {
	s.options, s.comps = slices.Sorted(slices.Values(s.options)), slices.Sorted(slices.Values(s.comps))
	s.uri = strings.TrimRight(s.uri, "/")
	return s.String()
}

func (s aptSource) option(name string) string {
	for _, option := range s.options {
		if text, ok := strings.CutPrefix(option, name+"="); ok {
			return text
		}
	}
	return ""
}

// overlaps reports whether two lines name the same archive, and some component of it.
func (s aptSource) overlaps(other aptSource) bool {
	return s.kind == other.kind && s.dist == other.dist && strings.TrimRight(s.uri, "/") == strings.TrimRight(other.uri, "/") &&
		(len(s.comps) == 0 || slices.ContainsFunc(s.comps, func(comp string) bool { return slices.Contains(other.comps, comp) }))
}

func (s aptSource) settings() *value.Dict {
	return value.NewDict().Set("file", s.file).Set("comps", s.comps).Set("disabled", s.disabled).Set("dist", s.dist).Set("type", s.kind).
		Set("uri", s.uri).Set("line", s.String()).Set("architectures", module.SplitCommas(s.option("arch"))).Set("signedby", s.option("signed-by"))
}

// aptLists keeps repositories in apt's lists, of both forms.
type aptLists struct{}

func listFiles() []string {
	lists, _ := filepath.Glob(mainList + ".d/*.list") // fails only for a bad pattern
	stanzas, _ := filepath.Glob(mainList + ".d/*" + stanzaSuffix)
	return slices.Concat(lists, stanzas, []string{mainList})
}

func readSources(also ...string) ([]aptSource, error) {
	paths := append(listFiles(), also...)
	slices.Sort(paths)
	var sources []aptSource
	for _, path := range slices.Compact(paths) {
		all, err := readList(path)
		if err != nil {
			return nil, err
		}
		for _, line := range all {
			if s, ok := parseSource(line); ok {
				s.file = path
				sources = append(sources, s)
			}
		}
	}
	return sources, nil
}

func parseName(name string) (aptSource, error) {
	s, ok := parseSource(name)
	if !ok {
		return s, errors.New("'name' must be a whole line of a sources list, such as 'deb http://deb.example.com stable main'")
	}
	return s, nil
}

// closest finds the line that stands for want: an equal one, or else one in use, or else one that is commented out.
func closest(want aptSource, also ...string) (*aptSource, error) {
	sources, err := readSources(also...)
	sources = slices.DeleteFunc(sources, func(s aptSource) bool { return !s.overlaps(want) })
	for _, fits := range []func(aptSource) bool{
		func(s aptSource) bool { return !s.disabled && s.equals(want) },
		func(s aptSource) bool { return !s.disabled },
		func(aptSource) bool { return true },
	} {
		if i := slices.IndexFunc(sources, fits); i >= 0 {
			return &sources[i], err
		}
	}
	return nil, err
}

// equals minds the comment only if want has one.
func (s aptSource) equals(want aptSource) bool {
	if want.comment == "" || strings.HasSuffix(s.file, stanzaSuffix) { // a stanza's comments belong to no one entry
		want.comment = s.comment
	}
	return s.canonical() == want.canonical()
}

func (aptLists) list() (*value.Dict, error) {
	sources, err := readSources()
	byURI := map[string][]*value.Dict{}
	for _, s := range sources {
		byURI[s.uri] = append(byURI[s.uri], s.settings())
	}
	return value.From(byURI).(*value.Dict), err
}

func (aptLists) get(name string) (*value.Dict, error) {
	want, err := parseName(name)
	if err != nil {
		return nil, err
	}
	found, err := closest(want)
	if found == nil {
		return nil, err
	}
	return found.settings(), err
}

func (a managedArgs) source() (aptSource, error) {
	s, err := parseName(a.Name)
	s.disabled = s.disabled || !a.enabled()
	s.dist, s.file = cmp.Or(a.Dist, s.dist), cmp.Or(a.File, mainList)
	s.comment = cmp.Or(strings.TrimSpace(strings.Join(a.Comments, " ")), s.comment)
	if len(a.Comps) > 0 {
		s.comps = a.Comps
	}
	if len(a.Archs) > 0 {
		s.options = lines.Put(s.options, func(option string) bool { return strings.HasPrefix(option, "arch=") }, "arch="+strings.Join(a.Archs, ","))
	}
	if a.CleanFile && a.File == "" {
		err = errors.New("'clean_file' needs 'file'")
	}
	return s, cmp.Or(err, a.check())
}

func (aptLists) manage(a managedArgs, todo *steps.List) error {
	want, err := a.source()
	if err != nil {
		return err
	}
	have, err := closest(want, want.file)
	settled := have != nil && have.equals(want)
	keyFile := a.file(want.option("signed-by"))
	if a.given() && (!settled || want.option("signed-by") == keyFile && !lines.Exists(keyFile)) {
		step := todo.Add("The key of the repository", "written to "+keyFile, a.install(keyFile))
		if settled {
			step.Reports("key", keyFile)
		}
	}
	if !settled {
		var before *value.Dict
		if have != nil {
			before, want.file = have.settings(), cmp.Or(a.File, have.file)
		}
		reportDifference(todo.Add("Package repo '"+a.Name+"'", "configured", writeSource(have, want, a.CleanFile)), a.Name, before, want.settings())
	}
	if todo.Len() > 0 && a.Refresh {
		todo.Add("The list of packages", "fetched", refresh)
	}
	return err
}

func refresh(ctx context.Context, h *host.Host) error {
	_, err := pkg.RefreshDB(ctx, h, pkg.Repos{})
	return err
}

// writeSource puts want in the place of have, which may be nil or in another file.
func writeSource(have *aptSource, want aptSource, clean bool) steps.Action {
	moved := have != nil && have.file != want.file
	isOld := func(line string) bool { return have != nil && line == have.line }
	return func(ctx context.Context, h *host.Host) error {
		err := editList(want.file, func(old []string) ([]string, error) {
			if clean {
				old = nil
			}
			return lines.Put(old, isOld, want.String()), nil
		})(ctx, h)
		if err != nil || !moved || have.disabled {
			return err
		}
		return dropComponents(have.file, want, false)(ctx, h)
	}
}

// dropComponents takes what unwanted names out of a list. An emptied file of sources.list.d is removed.
func dropComponents(file string, unwanted aptSource, sameArch bool) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		var kept []string
		err := editList(file, func(old []string) ([]string, error) {
			for _, line := range old {
				s, ok := parseSource(line)
				if !ok || !s.overlaps(unwanted) || sameArch && s.option("arch") != unwanted.option("arch") {
					kept = append(kept, line)
				} else if s.comps = slices.DeleteFunc(s.comps, func(c string) bool { return slices.Contains(unwanted.comps, c) }); len(s.comps) > 0 {
					kept = append(kept, s.String())
				}
			}
			return kept, nil
		})(ctx, h)
		if err == nil && file != mainList && strings.TrimSpace(lines.Join(kept)) == "" {
			return os.Remove(file)
		}
		return err
	}
}

func (aptLists) remove(a absentArgs, todo *steps.List) error {
	unwanted, err := parseName(a.Name)
	if err != nil {
		return err
	}
	sources, err := readSources()
	var files []string
	for _, s := range sources {
		if s.overlaps(unwanted) && s.option("arch") == unwanted.option("arch") && !slices.Contains(files, s.file) {
			files = append(files, s.file)
			todo.Add("Package repo '"+a.Name+"'", "removed from "+s.file, dropComponents(s.file, unwanted, true)).Reports("repo", a.Name)
		}
	}
	a.dropKeys(todo)
	return err
}

// dropKeys follows the removal of a repository, if there is one.
func (a absentArgs) dropKeys(todo *steps.List) {
	if todo.Len() > 0 && len(a.KeyIDs) > 0 {
		ids := strings.Join(a.KeyIDs, ", ")
		todo.Add("Key "+ids, "removed", removeKeys(a.KeyIDs)).Reports("keyid", ids)
	}
}

// launchpad leaves a personal archive to add-apt-repository, which knows its address and its key.
type launchpad struct{ aptLists }

func (launchpad) get(name string) (*value.Dict, error) {
	archive := strings.TrimPrefix(name, "ppa:")
	if module.CheckWord(archive) != nil || strings.Count(archive, "/") != 1 {
		return nil, fmt.Errorf("%q is not of the form ppa:owner/name", name)
	}
	for _, path := range listFiles() {
		all, err := readList(path)
		for _, line := range all {
			if !strings.HasPrefix(line, "#") && strings.Contains(line, "ppa.launchpad") && strings.Contains(line, ".net/"+archive+"/") {
				return value.NewDict().Set("file", path).Set("line", line), nil
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func (l launchpad) manage(a managedArgs, todo *steps.List) error {
	if !a.enabled() {
		return l.remove(absentArgs{repoArg: a.repoArg}, todo)
	}
	have, err := l.get(a.Name)
	if have == nil {
		todo.Add("Package repo '"+a.Name+"'", "configured", steps.Command("add-apt-repository", "-y", a.Name)).Reports("repo", a.Name)
	}
	return err
}

func (l launchpad) remove(a absentArgs, todo *steps.List) error {
	have, err := l.get(a.Name)
	if have != nil {
		todo.Add("Package repo '"+a.Name+"'", "removed", steps.Command("add-apt-repository", "-y", "--remove", a.Name)).Reports("repo", a.Name)
	}
	a.dropKeys(todo)
	return err
}
