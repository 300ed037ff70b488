package pkg

import (
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
)

// Repos says which repositories to use.
type Repos struct {
	From            string   `arg:"fromrepo,word" alias:"repo" doc:"apt: the release to prefer; dnf: the only repository to use"`
	Enable          []string `arg:"enablerepo,commas,word" doc:"dnf: repositories to use as well"`
	Disable         []string `arg:"disablerepo,commas,word" doc:"dnf: repositories to leave out"`
	DisableExcludes []string `arg:"disableexcludes,commas,word" doc:"dnf: where to ignore excludes: all, main or a repository"`
	SetOpt          []string `arg:"setopt,line" doc:"dnf: settings, as key=value"`
}

// ChangeOptions apply to installing and upgrading alike.
type ChangeOptions struct {
	Repos
	SkipVerify      bool        `arg:"skip_verify" doc:"accept packages with no valid signature"`
	DownloadOnly    bool        `arg:"downloadonly" alias:"download_only" doc:"fetch the packages and install nothing"`
	NewConfig       bool        `arg:"force_conf_new" doc:"apt: replace configuration files that were edited"`
	ForceYes        bool        `arg:"force_yes" doc:"apt: pass --force-yes"`
	AllowDowngrades bool        `arg:"allow_downgrades" doc:"apt: let an upgrade move packages down to a pinned version"`
	Env             *value.Dict `arg:"env" doc:"further environment variables for the package manager"`
}

// InstallOptions say how to install.
type InstallOptions struct {
	ChangeOptions
	Reinstall   bool  `arg:"reinstall" doc:"install again what is installed"`
	Recommends  *bool `arg:"install_recommends" doc:"apt: whether to install recommended packages too"`
	OnlyUpgrade bool  `arg:"only_upgrade" doc:"apt: skip packages that are not installed"`
	UpdateHolds bool  `arg:"update_holds" doc:"dnf: move held packages, and hold them again; apt always does"`
}

// UpgradeOptions say how to upgrade.
type UpgradeOptions struct {
	Dist *bool    `arg:"dist_upgrade" doc:"apt: also add and remove packages where an upgrade needs it"`
	Only []string `arg:"pkgs,word" doc:"upgrade only these"`
	ChangeOptions
}

// Selection names packages.
type Selection struct {
	Name        string `arg:"name,line" doc:"the package, unless pkgs or sources is given"`
	Version     string `arg:"version,line" doc:"its version: exact, a glob, comparisons such as '>=1.2,<2', or latest"`
	Pkgs        pairs  `arg:"pkgs" doc:"a list of names, or of name: version"`
	Sources     pairs  `arg:"sources" doc:"a list of name: address of a package file"`
	IgnoreEpoch *bool  `arg:"ignore_epoch" doc:"compare without epochs; by default so for an exact version that has none"`
}

// pairs is a list whose items are a name, or name: text. It is nil only if it was not given.
type pairs []pair

type pair struct{ name, text string }

// ParseArg implements [module.Parser].
func (p *pairs) ParseArg(v any) error {
	*p = pairs{}
	for _, item := range value.OneOrMany(v) {
		d, ok := item.(*value.Dict)
		if !ok {
			var name string
			if err := module.Convert(&name, item); err != nil {
				return module.WrongType("a list of names, or of name: value", item)
			}
			d = value.NewDict().Set(name, nil)
		}
		for name, text := range d.All() {
			*p = append(*p, pair{name, strings.Join(value.Strings(text), ",")})
		}
	}
	return nil
}

// target is one package that a caller wants.
type target struct {
	name   string
	wanted requirement
	latest bool
	source string
}

// targets checks the selection. Arch is the suffix of the machine's own architecture.
func (s Selection) targets(arch string) ([]target, error) {
	list := s.Pkgs
	switch {
	case len(s.Pkgs) > 0 && len(s.Sources) > 0:
		return nil, errors.New("give either 'pkgs' or 'sources', not both")
	case len(s.Sources) > 0:
		list = s.Sources
	case s.Pkgs == nil && s.Sources == nil:
		for _, name := range module.SplitCommas(s.Name) {
			list = append(list, pair{name, s.Version})
		}
	}
	targets := make([]target, len(list))
	for i, p := range list {
		var err error
		if targets[i], err = newTarget(p, arch, len(s.Sources) > 0); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

func newTarget(p pair, arch string, fromFile bool) (t target, err error) {
	if err := checkName(p.name); err != nil {
		return t, err
	}
	t.name = strings.TrimSuffix(strings.TrimSuffix(p.name, arch), ".noarch")
	switch {
	case fromFile && p.text == "":
		err = fmt.Errorf("'sources' gives no address for %s", p.name)
	case fromFile:
		t.source = p.text
	case p.text == "latest":
		t.latest = true
	case p.text != "":
		t.wanted, err = parseRequirement(p.text)
	}
	return t, err
}

// checkName also keeps out what apt reads as an order: a final dash removes a package, and ? and ~ begin a search.
func checkName(name string) error {
	if module.CheckWord(name) != nil || name == "" || strings.HasSuffix(name, "-") || strings.ContainsAny(name[:1], "?~") {
		return fmt.Errorf("%q is not a package name", name)
	}
	return nil
}

func namesOf(targets []target) []string {
	names := make([]string, len(targets))
	for i, t := range targets {
		names[i] = t.name
	}
	return names
}
