// Package reactor turns events into actions.
//
// Events are decided in the order of the log, by package rules. Each reaction starts once, whatever restarts:
// the reactor stores its whole state now and then, decides again what came after that, and finds the jobs that
// it had started by their causes. A runner or wheel call whose outcome a crash has hidden is not repeated; it is
// reported. Reactions to different events run side by side, and those to one minion's events start in order. A
// rule that is slow is passed by the others. An idle reactor writes nothing, and one with no rules reads nothing.
package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os/user"
	"sync"
	"sync/atomic"
	"time"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/master/jobs"
	"natron/minion/host"
	"natron/reactor/rules"
)

// retryPause is the wait before the store is tried again.
const retryPause = time.Second

type options struct {
	MaxAge       time.Duration `arg:"reactor_max_age" default:"1h" doc:"the age past which an event is a dead letter, for rules without max_age"`
	TemplateTime time.Duration `arg:"reactor_template_timeout" default:"30" doc:"how long one reactor file may take to render"`
	MaxRepeats   int           `arg:"reactor_max_repeats" default:"20" doc:"how often a reaction that descends from its own file may repeat an action"`
	MaxDepth     int           `arg:"reactor_max_depth" default:"20000" doc:"how many reactions one chain may have"`
	MaxQueue     int           `arg:"reactor_max_queue" default:"100000" doc:"how many unfinished firings a rule may have; more are dead letters"`
	MaxDead      int           `arg:"reactor_max_dead" default:"10000" doc:"how many dead letters are kept"`
	DeadTime     time.Duration `arg:"reactor_keep_dead" default:"7d" doc:"how long a dead letter is kept"`
	Memory       int           `arg:"reactor_rule_memory" default:"67108864" doc:"the bytes that one rule's windows may take"`
}

// Parts is what a reactor works with.
type Parts struct {
	Config *config.Config
	Log    *slog.Logger
	Store  *bus.Store
	Jobs   *jobs.Service
	// Machine is the master's own, on which files are rendered.
	Machine *host.Machine
	Grains  func(minion string) *value.Dict
	// Begin stores the opening event of a runner or wheel call. Then finish runs it.
	Begin func(ctx context.Context, kind module.Kind, fun string, args module.Args) (finish func(context.Context) (module.Result, error), err error)
	// Rejoin waits for the end of an orchestration. It fails for the id of any other call.
	Rejoin func(ctx context.Context, jid string) (module.Result, error)
}

// Reactor is the master's reactor. Its methods may be called on any master of a cluster, while [Reactor.Run] runs.
type Reactor struct {
	Parts
	options
	user string // of its jobs
	// opened is where the log ended when the master started.
	opened  uint64
	buckets func() (buckets, error)

	set  atomic.Pointer[rules.Set]
	live atomic.Pointer[session]
	// failure is why the last session could not begin.
	failure atomic.Pointer[error]
	// recovery is where a recovery from the last checkpoint would begin to read.
	recovery atomic.Uint64

	editing sync.Mutex // guards what follows, and changes of set
	source  source
	edits   []edit
}

type buckets struct{ state, notes *bus.Bucket }

// New reads the rules, and fails if one is wrong. A rule that is new will see every event stored from now on.
func New(ctx context.Context, parts Parts) (*Reactor, error) {
	r := &Reactor{Parts: parts, user: "root"}
	if account, err := user.Current(); err == nil {
		r.user = account.Username
	}
	r.buckets = sync.OnceValues(func() (b buckets, err error) {
		if b.state, err = r.Store.Bucket(ctx, "rules", 0); err == nil {
			b.notes, err = r.Store.Bucket(ctx, "causes", cmp.Or(r.Store.MaxAge, r.DeadTime))
		}
		return b, err
	})
	if err := parts.Config.Decode(&r.options); err != nil {
		return nil, err
	}
	span, err := r.Store.Span(ctx)
	if err != nil {
		return nil, err
	}
	r.opened = span.Last
	r.Jobs.KeepFor(r.needed)
	// A master that begins again within its process has the config of its first start, which may be out of date.
	if r.Reload(ctx) == nil {
		return r, nil
	}
	return r, r.use(ctx, parts.Config)
}

// Run reacts until ctx ends, whenever this master holds the reactor's lease.
func (r *Reactor) Run(ctx context.Context) error {
	leases, err := r.Store.Leases(ctx)
	if err != nil {
		return err
	}
	for {
		err := leases.Hold(ctx, "reactor", r.react)
		if ctx.Err() == nil && !errors.Is(err, bus.ErrLeaseLost) {
			r.failure.Store(&err)
			r.Log.Error("The reactor has stopped, and will begin again", "error", err)
		}
		if work.Sleep(ctx, retryPause) != nil {
			return nil
		}
	}
}

// needed returns the place in the log after which the reactor may still read.
func (r *Reactor) needed() uint64 {
	if len(r.set.Load().Rules) == 0 {
		return math.MaxUint64
	}
	return r.recovery.Load()
}

// current returns the state with all stored events decided. On a master that does not hold the lease, that is the
// state as it was last stored.
func (r *Reactor) current(ctx context.Context) (*session, error) {
	for {
		if s := r.live.Load(); s != nil {
			_, err := s.catchUp(ctx)
			return s, err
		}
		if r.Store.Replicas > 1 {
			return r.restore(ctx)
		}
		if err := r.failure.Load(); err != nil {
			return nil, fmt.Errorf("the reactor is not running: %w", *err)
		}
		if err := work.Sleep(ctx, catchUpPause); err != nil {
			return nil, err
		}
	}
}

// Leads reports whether this master is the one that reacts.
func (r *Reactor) Leads() bool { return r.Store.Replicas <= 1 || r.live.Load() != nil }
