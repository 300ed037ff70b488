package pkg

import (
	"context"
	"slices"
	"strings"

	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

type nameList struct {
	Names []string `arg:"names,variadic,word" alias:"name" doc:"the packages"`
}

// oneOrAll is Salt's habit: the answer itself for one name, and a dict for several.
func oneOrAll(names []string, answers *value.Dict) any {
	switch {
	case len(names) == 0:
		return ""
	case len(names) == 1 && !pattern.IsGlob(names[0]):
		return answers.Get(names[0])
	}
	return answers
}

type versionArgs struct {
	nameList
	listArgs
}

func version(ctx context.Context, h *host.Host, a versionArgs) (any, error) {
	r, err := newRequest(ctx, h.View, Selection{}, "")
	if err != nil {
		return nil, err
	}
	answers := map[string]any{}
	for _, wanted := range a.Names {
		if !pattern.IsGlob(wanted) {
			answers[wanted] = a.show(r.have.installed, strings.TrimSuffix(wanted, r.have.arch))
			continue
		}
		for name := range r.have.installed {
			if pattern.Glob(wanted, name) {
				answers[name] = a.show(r.have.installed, name)
			}
		}
	}
	return oneOrAll(a.Names, value.From(answers).(*value.Dict)), nil
}

type latestArgs struct {
	nameList
	Refresh       bool `arg:"refresh" default:"true" doc:"fetch the package lists first"`
	ShowInstalled bool `arg:"show_installed" doc:"give the newest version even if it is installed"`
	Repos
}

func latestVersion(ctx context.Context, h *host.Host, a latestArgs) (any, error) {
	r, err := newRequest(ctx, h.View, Selection{}, "")
	if err != nil || len(a.Names) == 0 {
		return "", err
	}
	if _, err := r.freshen(ctx, &a.Refresh, a.Repos); err != nil {
		return nil, err
	}
	offers, err := r.offers(ctx, h.View, a.Names, a.Repos)
	answers := value.NewDict()
	for _, name := range a.Names {
		key := strings.TrimSuffix(name, r.have.arch)
		if answers.Set(name, offers[key].candidate); !a.ShowInstalled {
			answers.Set(name, r.newer(r.have.installed[key], offers[key]))
		}
	}
	return oneOrAll(a.Names, answers), err
}

func upgradeAvailable(ctx context.Context, h *host.Host, a struct {
	Name string `arg:"name,required,word" doc:"the package"`
	Repos
}) (bool, error) {
	newer, err := latestVersion(ctx, h, latestArgs{nameList: nameList{[]string{a.Name}}, Refresh: true, Repos: a.Repos})
	return newer != "", err
}

func listRepoPkgs(ctx context.Context, h *host.Host, a struct {
	Names []string `arg:"names,variadic,required,word" doc:"the packages, or globs"`
	Repos
}) (versions, error) {
	s, err := open(h.View)
	if err != nil {
		return nil, err
	}
	offers, err := s.offers(ctx, h.View, a.Names, a.Repos)
	all := versions{}
	for name, o := range offers {
		all[name] = slices.Compact(slices.SortedFunc(slices.Values(o.versions), func(a, b string) int { return s.compare(b, a) }))
	}
	return all, err
}

func listHolds(ctx context.Context, h *host.Host, _ module.NoArgs) ([]string, error) {
	s, err := open(h.View)
	if err != nil {
		return nil, err
	}
	return s.holds(ctx, h.View)
}

type compareArgs struct {
	A           string `arg:"pkg1,required" alias:"ver1" doc:"a version"`
	B           string `arg:"pkg2,required" alias:"ver2" doc:"another"`
	IgnoreEpoch bool   `arg:"ignore_epoch" doc:"compare without the epochs"`
}

func versionCmp(_ context.Context, h *host.Host, a compareArgs) (int, error) {
	m, err := choose(h.View)
	if err != nil {
		return 0, err
	}
	if a.IgnoreEpoch {
		return m.compare(withoutEpoch(a.A), withoutEpoch(a.B)), nil
	}
	return m.compare(a.A, a.B), nil
}

func owner(ctx context.Context, h *host.Host, a struct {
	Paths []string `arg:"paths,variadic" doc:"the files"`
}) (any, error) {
	m, err := choose(h.View)
	answers := value.NewDict()
	for i := 0; err == nil && i < len(a.Paths); i++ {
		var name string
		name, err = m.owner(ctx, h.View, a.Paths[i])
		answers.Set(a.Paths[i], name)
	}
	return oneOrAll(a.Paths, answers), err
}

func fileList(ctx context.Context, h *host.Host, a nameList) (map[string][]string, error) {
	m, err := choose(h.View)
	if err != nil {
		return nil, err
	}
	report := map[string][]string{"errors": nil, "files": nil}
	for _, name := range a.Names {
		if files, err := m.files(ctx, h.View, name); err != nil {
			report["errors"] = append(report["errors"], err.Error())
		} else {
			report["files"] = append(report["files"], files...)
		}
	}
	return report, nil
}
