package extension

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"natron/internal/config"
)

// folder is a kind of extension. In the state tree its name has an underscore before it.
type folder string

const (
	modules     folder = "modules"
	states      folder = "states"
	grainFiles  folder = "grains"
	renderers   folder = "renderers"
	returners   folder = "returners"
	runners     folder = "runners"
	utils       folder = "utils"
	beaconFiles folder = "beacons"
	engines     folder = "engines"
	pillars     folder = "pillar"
	proxies     folder = "proxy"
)

// loadable lists the kinds that natron uses.
func loadable() []folder {
	return []folder{modules, states, grainFiles, renderers, returners, runners, utils, beaconFiles, engines, pillars, proxies}
}

// searched lists the folders that hold a kind. Of two files with one name, the earlier counts.
func (s *Set) searched(kind folder) (dirs []string) {
	o, err := s.options()
	if err != nil {
		return nil
	}
	for _, dir := range slices.Backward(o.ModuleDirs) {
		dirs = append(dirs, filepath.Join(dir, string(kind)), filepath.Join(dir, "_"+string(kind)))
	}
	for _, tree := range s.trees {
		dirs = append(dirs, filepath.Join(tree, "_"+string(kind)))
	}
	if !s.check {
		dirs = append(dirs, filepath.Join(o.Synced, string(kind)))
	}
	return append(dirs, map[folder][]string{
		modules: o.ModuleDirs, states: o.StateDirs, grainFiles: o.GrainDirs, renderers: o.RenderDirs, returners: o.ReturnerDirs,
		runners: o.RunnerDirs, utils: o.UtilDirs, beaconFiles: o.BeaconDirs, engines: o.EngineDirs, pillars: o.PillarDirs, proxies: o.ProxyDirs,
	}[kind]...)
}

// index is the files as they were found since the last reload. Each kind is listed on first use.
type index struct {
	replaced chan struct{}
	files    sync.Map // []*file by folder
}

func newIndex() *index { return &index{replaced: make(chan struct{})} }

// file is one module: a .py file, or a package's __init__.py.
type file struct {
	folder folder
	path   string
	stem   string
	stamp  string // changes with the file
	// claims are the module names that it may turn out to have.
	claims []string

	mu    sync.Mutex
	loads [purposes]*load
}

func (s *Set) files(kind folder) []*file {
	current := s.index.Load()
	known, listed := current.files.Load(kind)
	if listed && !s.edited(kind, known.([]*file)) {
		return known.([]*file)
	}
	if listed {
		s.Reload()
		current = s.index.Load()
	}
	found := s.list(kind)
	for _, f := range found {
		text, _ := os.ReadFile(f.path) // loading it will say why not
		f.claims = append(claimedNames(string(text)), f.stem)
	}
	known, _ = current.files.LoadOrStore(kind, found)
	return known.([]*file)
}

// edited notices a change to a master's runners and pillar sources, which Salt loads anew for each use.
func (s *Set) edited(kind folder, known []*file) bool {
	return s.machine.Config.Role == config.Master && (kind == runners || kind == pillars) &&
		!slices.EqualFunc(known, s.list(kind), func(a, b *file) bool { return a.stamp == b.stamp })
}

func (s *Set) list(kind folder) (found []*file) {
	seen := map[string]bool{}
	for _, dir := range s.searched(kind) {
		entries, err := os.ReadDir(dir)
		if err != nil && !os.IsNotExist(err) {
			s.machine.Log.Error("A folder of extensions cannot be read", "error", err)
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			stem, plain := strings.CutSuffix(entry.Name(), ".py")
			if !plain {
				path = filepath.Join(path, "__init__.py")
			}
			if info, err := os.Stat(path); err == nil && !seen[stem] && stem != "" && stem[0] != '_' && stem[0] != '.' {
				seen[stem] = true
				found = append(found, &file{folder: kind, path: path, stem: stem, stamp: fmt.Sprint(path, info.Size(), info.ModTime().UnixNano())})
			}
		}
	}
	return found
}

var (
	// naming finds where a file may give itself a name: an assignment, or the body of __virtual__.
	naming = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\s*__virtual(?:name|_aliases)__\b(?:.*[(\[,]\s*)*.*|^def __virtual__.*(?:\n(?:[ \t#\r].*)?)*`)
	})
	quotedWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`["']([\w-]+)["']`) })
)

// claimedNames lists the words that a file's __virtual__ could return. Too many only load the file sooner.
func claimedNames(text string) (names []string) {
	if !strings.Contains(text, "__virtual__") {
		return nil
	}
	for _, place := range naming().FindAllString(text, -1) {
		if strings.Contains(place, "__virtualname__ =") && !quotedWord().MatchString(place) {
			place = text // the name comes from elsewhere in the file
		}
		for _, match := range quotedWord().FindAllStringSubmatch(place, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
