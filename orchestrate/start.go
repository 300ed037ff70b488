package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/bus"
	"natron/internal/value"
	"natron/minion/host"
	statemodule "natron/minion/modules/state"
	"natron/sls/compile"
	"natron/sls/render"
	"natron/sls/top"
)

// Options are the arguments that every way to start an orchestration has.
type Options struct {
	Test      *bool       `arg:"test" doc:"only show what would be done"`
	SaltEnv   string      `arg:"saltenv" doc:"the environment of salt:// files"`
	PillarEnv string      `arg:"pillarenv" doc:"the environment of the pillar"`
	Pillar    *value.Dict `arg:"pillar" doc:"data to merge over the master's pillar"`
}

// Request asks for an orchestration.
type Request struct {
	// JID and User are those of the runner call, and Record the data of its opening event. Once [Service.Start] has
	// succeeded, it is the orchestration that stores the call's closing event, since it may outlive the call.
	JID, User string
	Record    *value.Dict
	// SLS names it in lists.
	SLS     string
	Options Options
	Compile func(context.Context, *statemodule.Session) ([]compile.Chunk, error)
	// Bare leaves out the data, outputter and retcode around the result.
	Bare bool
}

// header is the stored part of a run that is not in its journal.
type header struct {
	JID    string      `arg:"jid"`
	SLS    string      `arg:"sls"`
	User   string      `arg:"user"`
	Parent string      `arg:"parent"` // the orchestration of which it is a step
	Bare   bool        `arg:"bare"`
	Cause  storedCause `arg:"cause"`
	State  State       `arg:"state"`
	Ended  int         `arg:"ended"` // Unix seconds
	Plan   *plan       `arg:"plan"`  // nil once it has ended
}

type storedCause struct {
	Seq   uint64 `arg:"seq"`
	Root  uint64 `arg:"root"`
	Depth int    `arg:"depth"`
	Key   string `arg:"key"`
}

// plan is what is fixed at the start.
type plan struct {
	Options Options     `arg:"options"`
	Record  *value.Dict `arg:"record"`
	Chunks  any         `arg:"chunks"`
	Faults  []string    `arg:"faults"` // why there are no chunks
	// Written is the rendered files without the text of the event, for a run whose pillar holds such text.
	Written string `arg:"written"`
}

// Start compiles an orchestration, stores it and sets it going, with the cause of ctx. One that does not compile is
// stored too, and fails without touching anything.
func (s *Service) Start(ctx context.Context, req Request) error {
	r := s.newRun(header{
		JID: req.JID, SLS: req.SLS, User: req.User, Bare: req.Bare, Cause: storedCause(bus.CauseOf(ctx)), State: Running,
		Plan: &plan{Options: req.Options, Record: req.Record},
	})
	if parent := runOf(ctx); parent != nil {
		r.Parent = parent.JID
	}
	if err := r.compile(ctx, req); err != nil {
		r.Plan.Faults = value.Strings(compile.Messages(err))
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A write that the caller's leaving cut short could still be stored, and would then run at the next restart.
	if err := s.shelf.put(context.WithoutCancel(ctx), runsDir+"/"+r.JID, r.header); err != nil {
		return fmt.Errorf("the orchestration could not be stored, and was not started: %w", err)
	}
	s.mu.Lock()
	s.live[r.JID] = r
	s.mu.Unlock()
	s.launch(r)
	return nil
}

func (r *run) compile(ctx context.Context, req Request) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	r.Plan.Options.Test = new(r.session.Engine.Test)
	chunks, err := req.Compile(ctx, r.session)
	if err != nil {
		return err
	}
	var faults compile.Errors
	files := map[*top.File]bool{nil: true}
	for i := range chunks {
		if err := vet(r.Machine.Functions, &chunks[i]); err != nil {
			faults = append(faults, chunks[i].Fault(err))
		}
		if file := chunks[i].File; r.holdsEventText() && !files[file] {
			files[file] = true
			r.Plan.Written += file.Rendered
		}
	}
	if len(faults) > 0 {
		return faults
	}
	r.Plan.Chunks = value.From(chunks)
	return nil
}

// open compiles the master's pillar, which is never stored.
func (r *run) open(ctx context.Context) (err error) {
	o := r.Plan.Options
	h := r.Machine.NewHost(host.Job{JID: r.JID, Fun: "state.orchestrate", User: r.User, Reaction: r.reacting()})
	session, err := statemodule.Open(ctx, h, statemodule.Common{Test: o.Test, SaltEnv: o.SaltEnv, PillarEnv: o.PillarEnv, Pillar: value.Clone(o.Pillar)})
	if err != nil {
		return err
	}
	if r.session = session; r.holdsEventText() {
		render.DistrustPillar(session.Host.View, o.Pillar.Keys())
	}
	return nil
}

func (r *run) reacting() bool { return r.Cause != storedCause{} }

func (r *run) holdsEventText() bool { return r.reacting() && r.Plan.Options.Pillar.Len() > 0 }

// authored reports whether a text is known to be the SLS author's, and not an event's.
func (r *run) authored(text string) bool {
	return !r.holdsEventText() || strings.Contains(r.Plan.Written, text) && !strings.Contains(value.Repr(r.Plan.Options.Pillar), text)
}

var errNoOrchestration = errors.New("the salt.* states run only in an orchestration; see state.orchestrate")
