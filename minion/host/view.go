package host

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
)

// Job says who asked for the work under way. A call from salt-call has a jid of its own making.
type Job struct {
	JID        string
	Fun        string
	Args       module.Args
	Target     any
	TargetType string
	User       string
	Reaction   bool // a reaction started it, so a state run waits its turn by default
}

// View reads a machine on behalf of one job. It is safe for the parallel states of that job.
type View struct {
	*Machine
	Link
	Job Job
	// Config is the machine's, unless a state run has laid its own options, such as test and saltenv, over that.
	Config *config.Config

	pinned    atomic.Bool // the job has a pillar of its own
	ownGrains cached
	ownPillar cached
	memos     sync.Map
	forkOf    *View // whose memos it shares
}

// Host is a [View] that may also change the machine.
type Host struct{ *View }

// NewHost begins a job on the machine's own link.
func (m *Machine) NewHost(job Job) *Host {
	return &Host{&View{Machine: m, Link: m.Link, Job: job, Config: m.Config}}
}

// Fork is the job as one of its parallel states sees it: with its own copy of the grains and the pillar, since
// templates change those in place.
func (h *Host) Fork() *Host {
	fork := &View{Machine: h.Machine, Link: h.Link, Job: h.Job, Config: h.Config, forkOf: h.View}
	fork.pinned.Store(h.pinned.Load())
	h.ownGrains.copyTo(&fork.ownGrains)
	h.ownPillar.copyTo(&fork.ownPillar)
	return &Host{fork}
}

func (c *cached) copyTo(other *cached) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.data != nil {
		other.set(value.Clone(c.data))
	}
}

// Grains returns the job's own copy of the grains, which templates are free to change.
func (v *View) Grains() (*value.Dict, error) {
	return v.ownGrains.get(func() (*value.Dict, error) {
		grains, err := v.SharedGrains()
		return value.Clone(grains), err
	})
}

// Pillar returns the job's own copy of the minion's pillar, which is compiled on first use.
func (v *View) Pillar(ctx context.Context) (*value.Dict, error) {
	return v.ownPillar.get(func() (*value.Dict, error) {
		pillar, err := v.pillar.get(func() (*value.Dict, error) { return v.CompilePillar(ctx, PillarRequest{}) })
		return value.Clone(pillar), err
	})
}

// CompilePillar compiles pillar anew, and keeps nothing. It fills in the request's id and grains, and any
// environment that the request leaves to the config.
func (v *View) CompilePillar(ctx context.Context, req PillarRequest) (*value.Dict, error) {
	grains, err := v.SharedGrains()
	if err != nil {
		return nil, err
	}
	req.ID, req.Grains = v.Config.ID, grains
	if req.SaltEnv == "" {
		req.SaltEnv = v.Machine.Config.Options.Text("saltenv")
	}
	if req.PillarEnv == "" {
		req.PillarEnv = v.Machine.Config.Options.Text("pillarenv")
	}
	return v.Link.Pillar.Compile(ctx, req)
}

// UsePillar gives this job, and no other, the pillar that it sees from now on.
func (h *Host) UsePillar(pillar *value.Dict) {
	h.pinned.Store(true)
	h.ownPillar.set(pillar)
}

// RefreshPillar compiles pillar for this job and for later ones. After a failure, the next use compiles again.
func (h *Host) RefreshPillar(ctx context.Context) error {
	pillar, err := h.CompilePillar(ctx, PillarRequest{})
	h.pillar.set(pillar)
	if !h.pinned.Load() { // a state run keeps its overrides and its pillarenv
		h.ownPillar.set(nil)
	}
	Part[Refreshes](h.Machine).notify()
	return err
}

// RefreshGrains gathers the grains again, for this job and for later ones.
func (h *Host) RefreshGrains() error {
	grains, err := h.GatherGrains()
	if err != nil {
		return err
	}
	h.grains.set(grains)
	h.ownGrains.set(nil)
	Part[Refreshes](h.Machine).Grains.Store(true)
	return nil
}

// Refreshes is the [Part] that tells beacons, the scheduler and the mine that the pillar was compiled again.
type Refreshes struct {
	// Grains is set once the grains have been gathered again.
	Grains atomic.Bool

	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that is closed at the next refresh.
func (r *Refreshes) Next() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = make(chan struct{})
	}
	return r.next
}

func (r *Refreshes) notify() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next != nil {
		close(r.next)
		r.next = nil
	}
}

// Memo returns the job's one T, which starts as the zero value: the place for what a state run reads once.
// Parallel states share it, so T needs a lock.
func Memo[T any](v *View) *T {
	for v.forkOf != nil {
		v = v.forkOf
	}
	memo, ok := v.memos.Load((*T)(nil))
	if !ok {
		memo, _ = v.memos.LoadOrStore((*T)(nil), new(T))
	}
	return memo.(*T)
}

type nestedKey struct{}

// Call runs an execution function that a user's template, slot, condition or state names. A View offers it
// because planning renders templates; that what they call is harmless is their author's promise.
func (v *View) Call(ctx context.Context, name string, args module.Args) (module.Result, error) {
	f, err := v.Functions.Lookup(module.Execution, name)
	if err != nil {
		return module.Result{}, err
	}
	return v.CallFunction(ctx, f, args)
}

// CallFunction is [View.Call] for a function that has been looked up.
func (v *View) CallFunction(ctx context.Context, f *module.Function, args module.Args) (module.Result, error) {
	if f.EvenNested && v.Daemon != nil {
		if result, err := v.Daemon(ctx, Job{JID: v.Job.JID, Fun: f.Name, Args: args}); !errors.Is(err, ErrNoDaemon) {
			return result, err
		}
	}
	return f.Call(context.WithValue(ctx, nestedKey{}, true), &Host{v}, args)
}

// Nested reports whether the running function came through [View.Call], and so is not a job's own.
func Nested(ctx context.Context) bool { return ctx.Value(nestedKey{}) != nil }

// Ask calls one of the master's services, with a request whose fields have arg tags. It fails with [ErrNoMaster].
func (v *View) Ask(ctx context.Context, verb string, request any) (any, error) {
	if v.Master == nil {
		return nil, ErrNoMaster
	}
	return v.Master.Request(ctx, verb, value.From(request).(*value.Dict))
}
