package extension

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"natron/internal/module"
	"natron/internal/python"
	"natron/internal/value"
	"natron/minion/host"
)

// failureMemory is how long a file that did not load is left alone, unless a sync or a refresh comes first.
const failureMemory = 10 * time.Minute

// purpose keeps apart the loads of one file that see different data. Grains and pillar may use a module whose
// __virtual__ reads grains and pillar, and would otherwise wait for themselves.
type purpose int

const (
	forJobs purpose = iota
	forPillar
	forGrains
	purposes
)

// load is one attempt to load a file. Its other fields may be read once done is closed.
type load struct {
	done chan struct{}
	description
	err     error
	expired func() bool // nil unless it failed
}

// description is what loader.describe returns.
type description struct {
	Names     []string   `arg:"names"`
	Functions []function `arg:"functions"`
}

type function struct {
	Name      string   `arg:"name"`
	Attribute string   `arg:"attribute"`
	Doc       string   `arg:"doc"`
	Outputter string   `arg:"outputter"`
	Params    []string `arg:"params"`
	Required  []string `arg:"required"`
	Defaults  []any    `arg:"defaults"`
	Variadic  string   `arg:"variadic"`
	Rest      bool     `arg:"rest"`

	file *file
}

// at is how Python finds the function.
func (f *function) at() *value.Dict {
	return value.NewDict("folder", string(f.file.folder), "path", f.file.path, "attribute", f.Attribute)
}

func (f *function) signature() module.Signature {
	s := module.Signature{Defaults: f.Defaults}
	for _, name := range f.Params {
		s.Params = append(s.Params, module.Param{Name: name, Required: slices.Contains(f.Required, name)})
	}
	if f.Variadic != "" {
		s.Params = append(s.Params, module.Param{Name: f.Variadic, Variadic: true})
	}
	if f.Rest {
		s.Params = append(s.Params, module.Param{Rest: true})
	}
	return s
}

// loadingKey holds the files whose loading has led to a call.
type loadingKey struct{}

// load returns what a file offers. One goroutine loads it, and others wait for that.
func (c *catalog) load(ctx context.Context, f *file) *load {
	chain, _ := ctx.Value(loadingKey{}).([]*file)
	if slices.Contains(chain, f) {
		return &load{err: errors.New("it is still loading")}
	}
	for ctx.Err() == nil {
		l, mine := f.claim(c.use)
		if mine {
			c.describe(context.WithValue(ctx, loadingKey{}, append(slices.Clip(chain), f)), f, l)
			return l
		}
		select {
		case <-l.done:
			if l.expired == nil || !l.expired() {
				return l
			}
		case <-ctx.Done():
		case <-time.After(c.settings().LoadTimeout + time.Second): // it looks itself up through a built-in function
			return &load{err: errors.New("it is still loading")}
		}
	}
	return &load{err: context.Cause(ctx)}
}

// claim returns the file's load, and whether the caller is to carry it out.
func (f *file) claim(use purpose) (l *load, mine bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l = f.loads[use]; l != nil && (!isClosed(l.done) || l.expired == nil || !l.expired()) {
		return l, false
	}
	f.loads[use] = &load{done: make(chan struct{})}
	return f.loads[use], true
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func (c *catalog) describe(ctx context.Context, f *file, l *load) {
	defer close(l.done)
	syncs, refreshed := c.syncs.Load(), host.Part[host.Refreshes](c.machine).Next()
	if l.err = c.ask(ctx, f, &l.description); l.err == nil {
		return
	}
	killed, until := ctx.Err() != nil, time.Now().Add(failureMemory)
	l.expired = func() bool {
		return killed || c.syncs.Load() != syncs || isClosed(refreshed) || time.Now().After(until)
	}
	level := slog.LevelError
	if raised, ok := errors.AsType[*python.Error](l.err); killed || ok && raised.Class == "LoaderError" {
		level = slog.LevelDebug // it is not meant for this machine
	}
	c.machine.Log.Log(ctx, level, "An extension did not load", "file", f.path, "error", l.err)
}

func (c *catalog) ask(ctx context.Context, f *file, d *description) error {
	ctx, cancel := c.withLoadTimeout(ctx)
	defer cancel()
	describer := "loader.describe"
	if c.check {
		describer = "survey.describe"
	}
	answer, err := c.call(ctx, c.host(), describer, "folder", string(f.folder), "path", f.path)
	if err = cmp.Or(err, module.Convert(d, answer)); err != nil {
		return err
	}
	for i := range d.Functions {
		d.Functions[i].file = f
	}
	if d.Names == nil {
		d.Names = f.claims
	}
	return nil
}

func (s *Set) withLoadTimeout(ctx context.Context) (context.Context, func()) {
	limit := s.settings().LoadTimeout
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("it ran for more than %s (extension_load_timeout)", limit))
}
