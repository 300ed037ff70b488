// Package runners is what an operator asks the master: runner and wheel functions.
//
// They run inside the master, whoever calls them, and each call is recorded in the log before it begins.
package runners

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/master/files"
	"natron/master/jobs"
	"natron/master/keys"
	"natron/master/mine"
	"natron/master/minions"
	"natron/master/pillar"
	"natron/minion/host"
	"natron/orchestrate"
	"natron/reactor"
)

// All returns every module of runner and wheel functions, in alphabetical order.
func All() []module.Module {
	return []module.Module{
		cache,
		configModule,
		event,
		fileserver,
		gitPillar,
		httpModule,
		jobsModule,
		keyWheel,
		manage,
		mineCache,
		mineModule,
		masterSaltutil,
		minionsWheel,
		orchestrate.Module,
		pillarModule,
		reactorModule,
		rolloutModule,
		saltModule,
		saltutil,
		stateEvent,
		stateOrchestrate,
		test,
	}
}

// Master is what runners work on. Each call gets a copy with its own JID and User.
type Master struct {
	Config *config.Config
	Log    *slog.Logger
	Store  *bus.Store
	Keys   *keys.Store
	// KeyChanged lets a minion in or cuts it off, as its key now stands.
	KeyChanged func(ctx context.Context, id string)
	Minions    *minions.Index
	Jobs       *jobs.Service
	Mine       *mine.Service
	Pillar     *pillar.Compiler
	Files      *files.Server
	Reactor    *reactor.Reactor
	// Machine is the master's own host, with its files, its pillar and the functions of every kind.
	Machine    *host.Machine
	Background *work.Group

	Orchestrations *orchestrate.Service

	// Terminal is set, and only Config with it, for a function that runs in salt-run itself.
	Terminal *Terminal

	JID  string
	User string
	call *Call
}

// Terminal is the command in which a runner marked AtTerminal runs.
type Terminal struct {
	Dial           func(context.Context) (*bus.Client, error)
	Stdout, Stderr io.Writer
	Color          bool
	// Request is the command's call, for a runner that has the master make it.
	Request bus.Run
	// Screen is standard error, if that is a terminal on which progress can be drawn.
	Screen      *os.File
	ScreenColor bool
	// Afterword is for standard error, once the result has been printed.
	Afterword string
}

// Func makes a runner.
func Func[A, R any](name string, fn func(context.Context, *Master, A) (R, error), doc string, examples ...string) *module.Function {
	return module.Define(module.Runner, name, fn, doc, examples...)
}

// Wheel makes a wheel function.
func Wheel[A, R any](name string, fn func(context.Context, *Master, A) (R, error), doc string) *module.Function {
	return module.Define(module.Wheel, name, fn, doc)
}

// Call is a runner or wheel call that has been recorded and has yet to run.
type Call struct {
	Master
	function *module.Function
	args     module.Args
	tag      string
	record   *value.Dict
	// handedOver says that work which may outlive the call stores its closing event.
	handedOver bool
}

// Begin stores the opening event of a call, with the cause of ctx.
func (m *Master) Begin(ctx context.Context, kind module.Kind, fun string, args module.Args, user string) (*Call, error) {
	function, err := m.Machine.Functions.Lookup(kind, fun)
	if err != nil {
		return nil, err
	}
	c := &Call{Master: *m, function: function, args: args}
	c.JID, c.User, c.call = m.Jobs.JIDs.Next(), user, c
	family, prefix := "run", "runner."
	if kind == module.Wheel {
		family, prefix = "wheel", "wheel."
	}
	shown := value.NewList(slices.Clone(args.Positional)...)
	if args.Named.Len() > 0 {
		shown.Append(args.Named)
	}
	c.tag = "salt/" + family + "/" + c.JID
	c.record = value.NewDict("fun", prefix+fun, "jid", c.JID, "user", user, "fun_args", value.Clone(shown))
	_, err = m.Store.Fire(ctx, c.tag+"/new", c.record)
	return c, err
}

const withheld = "The return holds a secret, and is not logged."

type secretKey struct{}

// FinishForLog is [Call.Finish] for a caller that will store the result.
func (c *Call) FinishForLog(ctx context.Context) (module.Result, error) {
	var secret atomic.Bool
	result, err := c.Finish(context.WithValue(ctx, secretKey{}, &secret))
	if secret.Load() {
		result.Value = withheld
	}
	return result, err
}

// Finish runs the function and stores its closing event.
func (c *Call) Finish(ctx context.Context) (module.Result, error) {
	var secret atomic.Bool
	secret.Store(c.function.Unlogged)
	result, err := c.function.Call(context.WithValue(ctx, secretKey{}, &secret), &c.Master, c.args)
	// A call such as salt.cmd may return what this one did.
	if outer, nested := ctx.Value(secretKey{}).(*atomic.Bool); nested && secret.Load() {
		outer.Store(true)
	}
	if c.handedOver {
		return result, err
	}
	c.record.Set("return", result.Value).Set("success", err == nil && result.Retcode == 0)
	if err != nil {
		c.record.Set("return", err.Error())
	} else if secret.Load() {
		c.record.Set("return", withheld)
	}
	_, failure := c.Store.Fire(ctx, c.tag+"/ret", c.record)
	return result, cmp.Or(err, failure)
}

// Call runs a runner or wheel function to its end, on a user's behalf.
func (m *Master) Call(ctx context.Context, kind module.Kind, fun string, args module.Args, user string) (module.Result, error) {
	call, err := m.Begin(ctx, kind, fun, args, user)
	if err != nil {
		return module.Result{}, err
	}
	return call.Finish(ctx)
}
