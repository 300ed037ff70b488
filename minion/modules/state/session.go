package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
	"natron/sls/render"
	"natron/sls/run"
)

// Common are the arguments of every function that compiles or runs states.
type Common struct {
	Test        *bool       `arg:"test" alias:"Test,TEST" doc:"only show what would change; by default the test option"`
	Queue       any         `arg:"queue" doc:"wait for a run under way; a number waits only behind fewer runs than that"`
	Concurrent  bool        `arg:"concurrent" doc:"run beside a run under way"`
	SaltEnv     string      `arg:"saltenv" doc:"the environment of the SLS files"`
	PillarEnv   string      `arg:"pillarenv" doc:"the environment of the pillar"`
	Pillar      *value.Dict `arg:"pillar" doc:"data to merge over the pillar, for this run only"`
	PillarEnc   string      `arg:"pillar_enc" doc:"gpg, if that data is encrypted"`
	StateEvents *bool       `arg:"state_events" doc:"send an event after each state"`
	Mock        bool        `arg:"mock" doc:"work through the states without calling them"`
	Rest        *value.Dict `arg:",rest" doc:"for state.single, the arguments of the state"`
}

// options are the minion's defaults for [Common].
type options struct {
	Test           bool   `arg:"test" doc:"make every state run a preview, unless it says test=False"`
	Queue          any    `arg:"state_queue" doc:"the default of a state run's queue argument"`
	SaltEnv        string `arg:"saltenv" doc:"the only environment that the highstate reads, and the default of others"`
	PillarEnv      string `arg:"pillarenv" doc:"the only environment that pillar is read from"`
	PillarFromSalt bool   `arg:"pillarenv_from_saltenv" doc:"take a run's pillarenv from its saltenv"`
	Data           string `arg:"state_data" doc:"terse leaves the states that changed nothing out of a run's result"`
}

// session is one job's use of the compiler and the engine.
type session struct {
	*host.Host
	*compile.Compiler
	options options
	pillar  host.PillarRequest
	engine  run.Options
}

// env is the environment of named SLS files.
func (s *session) env() string { return cmp.Or(s.options.SaltEnv, "base") }

type work func(context.Context, *session) (module.Result, error)

// refusal is how Salt reports that nothing was applied: as a list of messages, not as an error.
func refusal(retcode int, messages ...string) (module.Result, error) {
	return module.Result{Value: messages, Retcode: retcode}, nil
}

// withTurn is [withSession] for work that runs states.
func withTurn(ctx context.Context, h *host.Host, a Common, do work) (module.Result, error) {
	queueing, err := queueingOf(h, a)
	if err != nil {
		return module.Result{}, err
	}
	turnCtx, end, err := h.BeginStateRun(ctx, queueing)
	if errors.Is(err, host.ErrStateRunBusy) {
		return refusal(run.RetcodeCompile, append(h.RunningStates(), "Nothing was applied: "+err.Error()+". To wait for it, add queue=True.")...)
	}
	if err != nil {
		return module.Result{}, err
	}
	defer end()
	before, done := host.Part[pauses](h.Machine).open(h.Job.JID)
	defer done()
	return withSession(turnCtx, h, a, func(ctx context.Context, s *session) (module.Result, error) {
		s.engine.Before = before
		return do(ctx, s)
	})
}

func queueingOf(h *host.Host, a Common) (host.Queueing, error) {
	q := host.Queueing{Concurrent: a.Concurrent}
	queue := a.Queue
	switch {
	case queue != nil:
	case a.Concurrent:
		return q, nil
	case h.Job.Reaction:
		queue = true
	default:
		queue = cmp.Or(h.Config.Options.Get("state_queue"), any(false))
	}
	q.MaxAhead, _ = queue.(int)
	if err := module.Convert(&q.Wait, queue); err != nil {
		return q, fmt.Errorf("'queue' %w", err)
	}
	return q, nil
}

// withSession turns an error of do into Salt's list of messages.
func withSession(ctx context.Context, h *host.Host, a Common, do work) (module.Result, error) {
	for key := range a.Rest.All() {
		h.Log.Warn("an unknown argument was ignored", "function", h.Job.Fun, "argument", key)
	}
	s, err := newSession(ctx, h, a)
	if err != nil {
		return module.Result{}, err
	}
	if err := s.loadPillar(ctx); err != nil {
		return refusal(run.RetcodePillar, "Pillar failed to render, so nothing was applied:", err.Error())
	}
	if err := s.settle(ctx, a); err != nil {
		return module.Result{}, err
	}
	result, err := do(ctx, s)
	if err != nil {
		return module.Result{Value: compile.Messages(err), Retcode: run.RetcodeCompile}, nil
	}
	return result, nil
}

// newSession works on a host of its own, so that a run inside another leaves that one's pillar and options alone.
func newSession(ctx context.Context, caller *host.Host, a Common) (*session, error) {
	s := &session{Host: caller.NewHost(caller.Job)}
	s.Link = caller.Link
	if err := s.PinFiles(ctx); err != nil {
		return nil, err
	}
	own := *s.Config
	own.Options, s.Config = own.Options.Copy(), &own
	if s.Master != nil {
		answer, err := s.Master.Request(ctx, compile.MasterOptionsVerb, value.NewDict())
		if err != nil {
			return nil, fmt.Errorf("cannot get the master's state options: %w", err)
		}
		theirs, _ := answer.(*value.Dict)
		own.Options.Update(compile.MasterOptions(theirs))
	}
	var err error
	if a.PillarEnc != "" {
		if _, err := render.Decrypt(ctx, s.View, a.PillarEnc, a.Pillar); err != nil {
			return nil, err
		}
	}
	if s.Compiler, err = compile.New(s.View); err != nil {
		return nil, err
	}
	if err := own.Decode(&s.options); err != nil {
		return nil, err
	}
	return s, s.chooseEnvs(a)
}

func (s *session) chooseEnvs(a Common) error {
	o := &s.options
	if s.Settings.LockEnv && a.SaltEnv != "" && a.SaltEnv != o.SaltEnv {
		return errors.New("saltenv cannot be changed, because lock_saltenv is set")
	}
	o.SaltEnv = cmp.Or(a.SaltEnv, o.SaltEnv)
	if o.PillarFromSalt {
		o.PillarEnv = cmp.Or(a.SaltEnv, o.PillarEnv, o.SaltEnv)
	}
	o.PillarEnv = cmp.Or(a.PillarEnv, o.PillarEnv)
	for key, env := range map[string]string{"saltenv": o.SaltEnv, "pillarenv": o.PillarEnv} {
		if env != "" {
			s.Config.Options.Put(key, env)
		}
	}
	s.pillar = host.PillarRequest{SaltEnv: o.SaltEnv, PillarEnv: o.PillarEnv, Override: a.Pillar}
	return nil
}

func (s *session) loadPillar(ctx context.Context) error {
	pillar, err := s.CompilePillar(ctx, s.pillar)
	if err == nil {
		s.UsePillar(pillar)
	}
	return err
}

// settle decides how the engine runs. As in Salt, a grain or a pillar key `test: True` makes previews the default.
func (s *session) settle(ctx context.Context, a Common) error {
	grains, err := s.SharedGrains()
	if err != nil {
		return err
	}
	pillar, err := s.Pillar(ctx)
	if err != nil {
		return err
	}
	s.engine = run.Options{
		Test: s.options.Test || grains.Get("test") == true || pillar.Get("test") == true, Mock: a.Mock,
		Failhard: s.Settings.Failhard, Events: s.Settings.Events, LockEnv: s.Settings.LockEnv,
		Disabled: value.Strings(grains.Get(disabledGrain)), ReloadPillar: s.loadPillar,
	}
	if a.Test != nil {
		s.engine.Test = *a.Test
	}
	if a.StateEvents != nil {
		s.engine.Events = *a.StateEvents
	}
	s.Config.Options.Put("test", s.engine.Test)
	return nil
}

func (s *session) runHigh(ctx context.Context, high *compile.High) (module.Result, error) {
	chunks, err := high.Chunks()
	if err != nil {
		return module.Result{}, err
	}
	return s.run(ctx, chunks), nil
}

// run reports a run that was cut short as one more failed state, so that what was done is not lost.
func (s *session) run(ctx context.Context, chunks []compile.Chunk) module.Result {
	result, err := run.Chunks(ctx, s.Host, chunks, s.engine)
	states := result.States
	if s.options.Data == "terse" {
		states = value.NewDict()
		for tag, record := range result.States.All() {
			if record := record.(*value.Dict); record.Get("result") != true || record.Dict("changes").Len() > 0 {
				states.Put(tag, record)
			}
		}
	}
	if err != nil {
		states.Put("no_|-end_|-end_|-None", failedRecord("Not Finished", "The run did not finish: "+err.Error(), result.States.Len()))
	}
	return module.Result{Value: states, Retcode: result.Retcode}
}

func failedRecord(name, comment string, number int) *value.Dict {
	return value.NewDict("result", false, "comment", comment, "name", name, "changes", value.NewDict(), "__run_num__", number)
}
