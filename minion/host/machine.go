// Package host is what functions and states work on: one machine, as one job sees it.
//
// A [Machine] lasts as long as its minion and is shared by all jobs. A [View] belongs to one job and only reads;
// a [Host] adds the writes. Nothing here is process-wide, so thousands of machines can live in one process.
package host

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
)

// Errors that callers branch on.
var (
	ErrNotFound = errors.New("not found")
	ErrNoDaemon = errors.New("the minion's daemon is not running")
	ErrNoMaster = errors.New("this needs a master, and the call is masterless")
)

// Machine is the lasting part of a minion. Set the exported fields before the first job, and leave them alone after.
type Machine struct {
	Config    *config.Config
	Log       *slog.Logger
	Functions *module.Registry
	// GatherGrains works out the grains: core, static and configured.
	GatherGrains func() (*value.Dict, error)
	// Link is where files and pillar come from, unless a job names another.
	Link Link
	// Daemon, which only salt-call has, runs a job in the minion that is running beside it, or fails with [ErrNoDaemon].
	Daemon func(context.Context, Job) (module.Result, error)

	grains cached
	pillar cached
	parts  sync.Map
}

// Link is a machine's way to one master, or to its own trees in a masterless run.
type Link struct {
	Files  Files
	Pillar PillarSource
	Master Master // nil in a masterless run
}

// PillarRequest asks for one minion's pillar.
type PillarRequest struct {
	ID        string
	Grains    *value.Dict
	SaltEnv   string
	PillarEnv string
	Override  *value.Dict // given on the command line or by a reaction; merged in last
}

// PillarSource compiles pillar. A source that fails is an error, never missing data.
type PillarSource interface {
	Compile(ctx context.Context, req PillarRequest) (*value.Dict, error)
}

// Master is what a job can ask of its master besides files and pillar.
type Master interface {
	// Send fires an event, with data under "data" as Salt has it. It returns once the event cannot be lost.
	Send(ctx context.Context, tag string, data any) error
	// Request calls one of the master's services, such as the mine.
	Request(ctx context.Context, verb string, load *value.Dict) (any, error)
}

// cached holds a dict that is loaded on first use and then only replaced, never changed.
type cached struct {
	mu   sync.Mutex
	data *value.Dict
	// latest is the last data that there was, and is read without waiting for a load.
	latest atomic.Pointer[value.Dict]
}

func (c *cached) get(load func() (*value.Dict, error)) (*value.Dict, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.data == nil {
		data, err := load()
		if err != nil {
			return nil, err
		}
		c.data = data
		c.latest.Store(data)
	}
	return c.data, nil
}

func (c *cached) set(data *value.Dict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.data = data; data != nil {
		c.latest.Store(data)
	}
}

// SharedGrains returns the machine's grains, which the caller must not change.
func (m *Machine) SharedGrains() (*value.Dict, error) { return m.grains.get(m.GatherGrains) }

// KnownPillar returns the pillar as it was last compiled, which the caller must not change, or nil. It waits for nothing.
func (m *Machine) KnownPillar() *value.Dict { return m.pillar.latest.Load() }

// Part returns the machine's one T, which starts as the zero value. It is how a package keeps state that
// outlasts a job, and how the daemon offers its running parts to the functions that manage them.
func Part[T any](m *Machine) *T {
	part, ok := m.parts.Load((*T)(nil))
	if !ok {
		part, _ = m.parts.LoadOrStore((*T)(nil), new(T))
	}
	return part.(*T)
}
