package orchestrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	statemodule "natron/minion/modules/state"
	"natron/sls/compile"
	engine "natron/sls/run"
)

// The keys and the prefixes of a run's notes.
const (
	begunNotes  = "begun/"  // by tag: where in the log a wait_for_event of that step begins to read
	resultNotes = "result/" // by tag: the step's result
	claimNotes  = "claim/"  // by rollout and pass: the minions of the wave under way
	toldNotes   = "told/"   // the progress that has been announced
	markNote    = "mark"    // the end of the log when the last step that does more than wait began
	controlNote = "control"
	outcomeNote = "outcome"
)

// run is one orchestration.
type run struct {
	*Service
	header
	journal *journal
	session *statemodule.Session
	numbers map[string]int // of the steps, by tag
	steering

	telling  sync.Mutex
	progress *Progress
	attempts sync.Map // by step and mode: how often it has been called

	left     chan struct{} // closed once it has ended, or this life of the master has given it up
	leftWith error
	leaving  sync.Once
}

// outcome is how a run ended.
type outcome struct {
	Failed bool     `arg:"failed"`
	Faults []string `arg:"faults"`    // why nothing was run
	Cut    string   `arg:"cut_short"` // why steps were left out
}

func (s *Service) newRun(h header) *run {
	r := &run{
		Service: s, header: h, journal: newJournal(s.shelf, h.JID), left: make(chan struct{}),
		progress: &Progress{JID: h.JID, SLS: h.SLS, User: h.User, State: Running},
	}
	r.initSteering()
	return r
}

type runKey struct{}

func runOf(ctx context.Context) *run {
	r, _ := ctx.Value(runKey{}).(*run)
	return r
}

func (r *run) leave(err error) {
	r.leaving.Do(func() {
		r.leftWith = err
		close(r.left)
	})
}

// execute fails only if the run is to go on in another life of the master.
func (r *run) execute(ctx context.Context) error {
	var o outcome
	if !r.journal.read(outcomeNote, &o) {
		var err error
		if o, err = r.runSteps(context.WithValue(ctx, runKey{}, r)); ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			o.Failed, o.Cut = true, err.Error()
		}
		r.journal.note(outcomeNote, o)
	}
	return r.finish(ctx, o)
}

func (r *run) runSteps(ctx context.Context) (o outcome, err error) {
	defer module.Recover("the orchestration", &err)
	chunks, err := compile.ChunksOf(value.NewList(value.OneOrMany(r.Plan.Chunks)...))
	if err != nil {
		return o, err
	}
	r.announceStart(ctx, chunks)
	if len(r.Plan.Faults) > 0 {
		return outcome{Failed: true, Faults: r.Plan.Faults}, nil
	}
	if err := r.reopen(ctx); err != nil {
		return o, err
	}
	if err := r.settleInterrupted(ctx, chunks); err != nil {
		return o, err
	}
	options := r.session.Engine
	options.Journal, options.Before, options.Done = r, r.before, r.journal.below(resultNotes)
	result, err := engine.Chunks(ctx, r.session.Host, chunks, options)
	return outcome{Failed: result.Retcode != 0}, err
}

// reopen gets the pillar again after a restart. If its source is down, a person decides what becomes of the run.
func (r *run) reopen(ctx context.Context) error {
	for r.session == nil {
		err := r.open(ctx)
		if err == nil || ctx.Err() != nil || r.aborted.Err() != nil {
			return err
		}
		if err := r.pauseAndWait(ctx, "It cannot go on after the restart: "+err.Error()); err != nil {
			return err
		}
	}
	return nil
}

// replayable reports whether a step that was cut short can simply be called again.
func (r *run) replayable(c *compile.Chunk) bool {
	return c.Module == Module.Name || c.Module == "test" || r.session.Engine.Test
}

// settleInterrupted prepares the steps that were under way when the master stopped.
func (r *run) settleInterrupted(ctx context.Context, chunks []compile.Chunk) error {
	for number, tag := range r.journal.below(begunNotes).Keys() {
		index, listed := r.numbers[tag]
		if !listed || r.journal.get(resultNotes+tag) != nil {
			continue
		}
		c := &chunks[index]
		if r.replayable(c) {
			r.dropConditions(c)
			continue
		}
		err := r.holdForUnknown(ctx, "step/"+tag, fmt.Sprintf("The master stopped while it ran %s (%s), and what that did is unknown", c.ID, c.State()))
		if err != nil {
			return err
		}
		if err := r.End(ctx, c, value.NewDict("name", c.Name, "changes", value.NewDict(), "result", false, "comment", interruptedStep,
			"__sls__", c.SLS, "__run_num__", number, "__id__", c.ID)); err != nil {
			return err
		}
	}
	return nil
}

const interruptedStep = "The master stopped while this ran. What it did is unknown, and it was not repeated."

// dropConditions keeps a step that is half done from being skipped because of what it has done.
func (r *run) dropConditions(c *compile.Chunk) {
	if r.journal.get(r.stepKey(c.Tag(), applying, 1)) == nil {
		return
	}
	c.Args = c.Args.Copy()
	for _, key := range []string{"onlyif", "unless", "creates"} {
		if c.Args.Has(key) {
			c.Args.Put(key, value.NewList())
		}
	}
}

// before holds a step back while the run is paused. One that was under way at a restart must go on.
func (r *run) before(ctx context.Context, c *compile.Chunk) error {
	if r.journal.get(begunNotes+c.Tag()) != nil {
		return nil
	}
	return cmp.Or(r.awaitUnpaused(ctx), context.Cause(r.aborted))
}

// Begin implements [engine.Journal].
func (r *run) Begin(ctx context.Context, c *compile.Chunk) error {
	if r.journal.get(begunNotes+c.Tag()) != nil {
		return nil
	}
	end, err := r.endOfLog(ctx)
	if err != nil {
		return err
	}
	mark, _ := r.journal.first(markNote, end)
	r.journal.note(begunNotes+c.Tag(), mark)
	if c.State() != "salt.wait_for_event" {
		r.journal.note(markNote, end)
	}
	r.announceStep(ctx, c, Running, "")
	if r.replayable(c) {
		return nil
	}
	return r.journal.sync(ctx)
}

// End implements [engine.Journal].
func (r *run) End(ctx context.Context, c *compile.Chunk, result *value.Dict) error {
	r.journal.note(resultNotes+c.Tag(), result.Copy().Set("changes", storable(result.Get("changes"))))
	if result.Get("result") == false {
		r.announceStep(ctx, c, Failed, result.Text("comment"))
	} else {
		r.announceStep(ctx, c, Succeeded, "")
	}
	if r.replayable(c) {
		return nil
	}
	// The engine's ctx for this call never ends. If the note cannot be stored now, the next sync stores it.
	ctx, cancel := context.WithTimeout(ctx, lastWrite)
	defer cancel()
	if err := r.journal.sync(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// lastWrite is how long a stopping master waits for the result of a step to be stored.
const lastWrite = 10 * time.Second

func (r *run) endOfLog(ctx context.Context) (last int, err error) {
	err = persist(ctx, r.Log, func() error {
		span, err := r.Store.Span(ctx)
		last = int(span.Last)
		return err
	})
	return last, err
}

// finish stores the outcome, then the closing events, and only then lets go of the plan: each is safe to repeat.
func (r *run) finish(ctx context.Context, o outcome) error {
	ended := r.header
	if ended.Plan, ended.Ended, ended.State = nil, int(time.Now().Unix()), Succeeded; o.Failed {
		ended.State = Failed
	}
	r.closeSteering()
	r.telling.Lock()
	done, _ := r.record("done", kindDone, value.NewDict("state", ended.State, "reason", o.Cut))
	r.telling.Unlock()
	if err := r.journal.sync(ctx); err != nil {
		return err
	}
	record := r.Plan.Record.Copy().Set("return", storable(r.result().Value)).Set("success", !o.Failed)
	err := persist(ctx, r.Log, func() error {
		_, err := r.Store.Append(ctx, done, bus.Event{Tag: "salt/run/" + r.JID + "/ret", Data: record, ID: r.JID + "/ret"})
		return err
	})
	if err != nil {
		return err
	}
	r.leave(nil)
	return persist(ctx, r.Log, func() error { return r.shelf.put(ctx, runsDir+"/"+r.JID, ended) })
}

// result is what state.orchestrate returns.
func (r *run) result() module.Result {
	var o outcome
	r.journal.read(outcomeNote, &o)
	var states any = value.ListOf(o.Faults)
	if len(o.Faults) == 0 {
		states = r.stepResults(o.Cut)
	}
	result := module.Result{Outputter: "highstate"}
	if o.Failed {
		result.Retcode = 1
	}
	if result.Value = value.NewDict(r.Machine.Config.ID, states); !r.Bare {
		result.Value = value.NewDict("data", result.Value, "outputter", result.Outputter, "retcode", result.Retcode)
	}
	return result
}

func (r *run) stepResults(cut string) *value.Dict {
	number := func(e value.Entry) int { return e.Value.(*value.Dict).Int("__run_num__") }
	entries := r.journal.below(resultNotes).Entries()
	states := value.DictWithRoom(len(entries))
	for _, e := range slices.SortedFunc(slices.Values(entries), func(a, b value.Entry) int { return number(a) - number(b) }) {
		states.Put(e.Key, value.Clone(e.Value))
	}
	if cut != "" {
		states.Set("no_|-end_|-end_|-None", value.NewDict("name", "Not Finished", "changes", value.NewDict(), "result", false,
			"comment", "The orchestration did not finish: "+cut, "__run_num__", len(entries), "__id__", "end"))
	}
	return states
}
