// Package extension makes users' own Python files part of a machine's registry, and keeps them in step with the
// state tree.
//
// A file is loaded when a function that it may define is first looked up, and not before, so a machine that calls
// none starts no Python. A file that fails to load takes only its own functions with it, and their error says why.
package extension

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"natron/internal/module"
	"natron/internal/python"
	"natron/internal/value"
	"natron/minion/host"
)

type options struct {
	Python      string        `arg:"extension_python" default:"python3" doc:"the interpreter that runs users' own Python"`
	LoadTimeout time.Duration `arg:"extension_load_timeout" default:"30" doc:"how long a user's file may take to load, or to give a grain"`
	Synced      string        `arg:"extension_modules" doc:"the folder that extensions are synced to"`
	Clean       bool          `arg:"clean_dynamic_modules" default:"true" doc:"remove synced files that the state tree no longer has"`
	Autoload    bool          `arg:"autoload_dynamic_modules" default:"true" doc:"sync before each highstate"`
	Whitelist   *value.Dict   `arg:"extmod_whitelist" doc:"by kind, the only extensions to sync"`
	Blacklist   *value.Dict   `arg:"extmod_blacklist" doc:"by kind, extensions not to sync"`

	ModuleDirs   []string `arg:"module_dirs" doc:"further folders of execution modules, and of folders such as states and pillar"`
	StateDirs    []string `arg:"states_dirs" doc:"further folders of state modules"`
	GrainDirs    []string `arg:"grains_dirs" doc:"further folders of grains"`
	RenderDirs   []string `arg:"render_dirs" doc:"further folders of renderers"`
	ReturnerDirs []string `arg:"returner_dirs" doc:"further folders of returners"`
	RunnerDirs   []string `arg:"runner_dirs" doc:"further folders of runners"`
	UtilDirs     []string `arg:"utils_dirs" doc:"further folders of utilities"`
	BeaconDirs   []string `arg:"beacons_dirs" doc:"further folders of beacons"`
	EngineDirs   []string `arg:"engines_dirs" doc:"further folders of engines"`
	PillarDirs   []string `arg:"pillar_dirs" doc:"further folders of ext_pillar sources"`
	ProxyDirs    []string `arg:"proxy_dirs" doc:"further folders of proxy modules"`
}

// Set is the extensions of one machine.
type Set struct {
	// Services, which only a master has, answers what Python asks beyond this machine, for the length of one call.
	// Set it before the first.
	Services func(host.Job) python.Handler

	machine *host.Machine
	builtIn *module.Registry
	options func() (*options, error)
	pool    func() *python.Pool
	// trees, in natron check, are the state trees: their files are read where they are, and never run.
	trees []string
	check bool

	index   atomic.Pointer[index]
	syncs   atomic.Int64
	syncing sync.Mutex
}

// Attach lays the machine's extensions over its functions. It reads nothing yet.
func Attach(m *host.Machine) *Set {
	s := &Set{machine: m, builtIn: m.Functions}
	s.options = sync.OnceValues(func() (*options, error) {
		var o options
		return &o, m.Config.Decode(&o)
	})
	s.pool = sync.OnceValue(func() *python.Pool { return python.NewPool(s.settings().Python, m.Log) })
	s.index.Store(newIndex())
	m.Functions = s.catalog(forJobs, func() *host.Host { return m.NewHost(host.Job{}) }).registry
	return s
}

// ErrNone is the error of a machine that [Attach] was not given.
var ErrNone = errors.New("extensions cannot be used here")

// Of returns the extensions of a machine, or [ErrNone].
func Of(m *host.Machine) (*Set, error) {
	if c, ok := m.Functions.Overlay().(*catalog); ok {
		return c.Set, nil
	}
	return nil, ErrNone
}

// Err reports a fault in the options, with which no extension is found.
func (s *Set) Err() error {
	_, err := s.options()
	return err
}

func (s *Set) settings() *options {
	o, _ := s.options() // see Err
	return o
}

// Pool returns the machine's Python processes.
func (s *Set) Pool() *python.Pool { return s.pool() }

// ForPillar returns the registry with which the machine compiles pillar. Its files load with an empty pillar.
func (s *Set) ForPillar() *module.Registry {
	return s.before(forPillar, s.machine.SharedGrains).registry
}

// before makes a catalog for the work that leads up to the machine's pillar, and so must not ask for it.
func (s *Set) before(use purpose, grains func() (*value.Dict, error)) (c *catalog) {
	c = s.catalog(use, func() *host.Host {
		m := s.machine
		early := &host.Machine{Config: m.Config, Log: m.Log, Functions: c.registry, GatherGrains: grains, Link: host.Link{Files: m.Link.Files}}
		h := early.NewHost(host.Job{})
		h.UsePillar(value.NewDict())
		return h
	})
	return c
}

// BeginJob makes a job's calls share one process and one __context__, until end is called. If the job's function is
// a user's, it loads that under ctx, so that killing the job also ends a file that hangs as it loads.
func BeginJob(ctx context.Context, m *host.Machine, fun string) (_ context.Context, end func()) {
	c, ok := m.Functions.Overlay().(*catalog)
	if !ok {
		return ctx, func() {}
	}
	ctx, end = c.pool().Begin(ctx)
	c.find(ctx, modules, fun)
	return ctx, end
}

// Reload makes later calls load the files anew.
func (s *Set) Reload() {
	s.pool().Reload()
	close(s.index.Swap(newIndex()).replaced)
}

// Reloaded returns a channel that is closed at the next [Set.Reload].
func (s *Set) Reloaded() <-chan struct{} { return s.index.Load().replaced }
