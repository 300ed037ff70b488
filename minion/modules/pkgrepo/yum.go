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
)

const yumDir = "/etc/yum.repos.d"

// yumRepos keeps each repository as a section of a .repo file.
type yumRepos struct{}

// section is one repository within its file's lines.
type section struct {
	id         string
	start, end int
	settings   *value.Dict
	spans      map[string][2]int // the lines of each setting, which may go on over indented ones
}

func parseSections(all []string) []*section {
	var sections []*section
	current, key := &section{settings: value.NewDict(), spans: map[string][2]int{}}, ""
	for i, line := range all {
		text := strings.TrimSpace(line)
		switch name, setting, isSetting := strings.Cut(text, "="); {
		case text == "" || text[0] == '#' || text[0] == ';':
			continue
		case line[0] == '[':
			id, _, _ := strings.Cut(text[1:], "]")
			current, key = &section{id: id, start: i, settings: value.NewDict(), spans: map[string][2]int{}}, ""
			sections = append(sections, current)
		case key != "" && (line[0] == ' ' || line[0] == '\t'):
			current.settings.Set(key, current.settings.Text(key)+"\n"+text)
			current.spans[key] = [2]int{current.spans[key][0], i + 1}
		case isSetting:
			key = strings.TrimSpace(name)
			current.settings.Set(key, strings.TrimSpace(setting))
			current.spans[key] = [2]int{i, i + 1}
		}
		current.end = i + 1
	}
	return sections
}

func findSection(all []string, id string) *section {
	for _, s := range parseSections(all) {
		if s.id == id {
			return s
		}
	}
	return nil
}

func (yumRepos) list() (*value.Dict, error) {
	paths, err := filepath.Glob(yumDir + "/*.repo")
	repos := value.NewDict()
	for _, path := range paths {
		all, err := lines.Read(path)
		if err != nil {
			return nil, err
		}
		for _, s := range parseSections(all) {
			repos.Set(s.id, s.settings.Set("file", path))
		}
	}
	return repos, err
}

func (y yumRepos) get(name string) (*value.Dict, error) {
	repos, err := y.list()
	if !repos.Has(name) {
		return nil, err
	}
	return repos.Dict(name), err
}

// settingText words a value for the file, where "" stands for leaving the setting out.
func settingText(v any) string {
	if on, ok := v.(bool); ok {
		return map[bool]string{true: "1", false: "0"}[on]
	}
	return strings.TrimSpace(strings.Join(value.Strings(v), "\n"))
}

// sameSetting lets the spellings of a boolean, and of the space between addresses, pass for each other.
func sameSetting(have string, want any) bool {
	var on bool
	if wanted, ok := want.(bool); ok && have != "" && module.Convert(&on, have) == nil {
		return on == wanted
	}
	return slices.Equal(strings.Fields(have), strings.Fields(settingText(want)))
}

// yumSettings returns the settings that differ from those that the repository has.
func (a managedArgs) yumSettings(have *value.Dict) (*value.Dict, error) {
	want := value.NewDict().Set("name", cmp.Or(a.HumanName, a.Name)).Update(a.Settings).Set("enabled", a.enabled())
	switch url, mirrors := value.Truth(want.Get("baseurl")), value.Truth(want.Get("mirrorlist")); {
	case url && mirrors:
		return nil, errors.New("give either 'baseurl' or 'mirrorlist', not both")
	case url:
		want.Set("mirrorlist", nil)
	case mirrors:
		want.Set("baseurl", nil)
	case have == nil && !want.Has("metalink"):
		return nil, errors.New("a new repository needs 'baseurl', 'mirrorlist' or 'metalink'")
	}
	if have != nil && !have.Has("enabled") && a.enabled() {
		want.Delete("enabled")
	}
	differing := value.NewDict()
	for key, v := range want.All() {
		if module.CheckWord(key) != nil || strings.ContainsAny(key, "[=#;") || strings.ContainsAny(settingText(v), "\r\x00") {
			return nil, fmt.Errorf("%q cannot be written as a setting", key)
		}
		if !sameSetting(have.Text(key), v) {
			differing.Set(key, settingText(v))
		}
	}
	return differing, nil
}

func (y yumRepos) manage(a managedArgs, todo *steps.List) error {
	if module.CheckWord(a.Name) != nil || strings.ContainsAny(a.Name, "/[]") {
		return fmt.Errorf("%q is not a repository's id", a.Name)
	}
	have, err := y.get(a.Name)
	if err != nil {
		return err
	}
	differing, err := a.yumSettings(have)
	if differing.Len() == 0 {
		return err
	}
	file := cmp.Or(have.Text("file"), filepath.Join(yumDir, a.Name+".repo"))
	if have == nil && filepath.Dir(a.File) == yumDir {
		file = a.File
	}
	step := todo.Add("Package repo '"+a.Name+"'", "configured", lines.Edit(file, func(all []string) ([]string, error) {
		return a.setAll(all, differing), nil
	}))
	reportDifference(step, a.Name, have, have.Copy().Update(differing))
	return nil
}

func (a managedArgs) setAll(all []string, settings *value.Dict) []string {
	if findSection(all, a.Name) == nil {
		all = append(all, "["+a.Name+"]")
		for _, comment := range a.Comments {
			all = append(all, "# "+strings.TrimLeft(comment, "# "))
		}
	}
	for _, key := range settings.Keys() {
		s := findSection(all, a.Name)
		span, ok := s.spans[key]
		if !ok {
			span = [2]int{s.end, s.end}
		}
		var written []string
		if text := settings.Text(key); text != "" {
			// Indented, a further line of the value stays a part of it.
			written = lines.Split(key + "=" + strings.ReplaceAll(text, "\n", "\n "))
		}
		all = slices.Replace(all, span[0], span[1], written...)
	}
	return all
}

func (y yumRepos) remove(a absentArgs, todo *steps.List) error {
	have, err := y.get(a.Name)
	if have != nil {
		todo.Add("Package repo '"+a.Name+"'", "removed", dropSection(have.Text("file"), a.Name)).Reports("repo", a.Name)
	}
	return err
}

// dropSection also removes the file, if it has no other repository.
func dropSection(file, id string) steps.Action {
	return func(ctx context.Context, h *host.Host) error {
		left := 0
		err := lines.Edit(file, func(all []string) ([]string, error) {
			if s := findSection(all, id); s != nil {
				all = slices.Delete(all, s.start, s.end)
			}
			left = len(parseSections(all))
			return all, nil
		})(ctx, h)
		if err == nil && left == 0 {
			return os.Remove(file)
		}
		return err
	}
}

// copr has dnf's plugin set a project up, after which it is a repository like any other.
type copr struct{ yumRepos }

func coprID(name string) string {
	project := strings.NewReplacer("/", ":", "@", "group_").Replace(strings.TrimPrefix(name, "copr:"))
	return "copr:copr.fedorainfracloud.org:" + project
}

func (c copr) get(name string) (*value.Dict, error) { return c.yumRepos.get(coprID(name)) }

func (c copr) manage(a managedArgs, todo *steps.List) error {
	project := strings.TrimPrefix(a.Name, "copr:")
	if err := module.CheckWord(project); err != nil {
		return &module.FieldError{Name: "copr", Err: err}
	}
	have, err := c.get(a.Name)
	if have != nil {
		a.Name, a.HumanName = coprID(a.Name), cmp.Or(a.HumanName, have.Text("name"))
		return c.yumRepos.manage(a, todo)
	}
	if a.enabled() {
		todo.Add("Package repo '"+a.Name+"'", "configured", steps.Command("dnf", "-y", "copr", "enable", project)).Reports("repo", a.Name)
	}
	return err
}

func (c copr) remove(a absentArgs, todo *steps.List) error {
	a.Name = coprID(a.Name)
	return c.yumRepos.remove(a, todo)
}
