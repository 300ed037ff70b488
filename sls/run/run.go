// Package run works through compiled states: the one engine of minions, salt-call and orchestration.
//
// States run in the order given, except that a state's requisites run first. Resolving requisites takes time linear
// in the states and the requisites written. A state's error, bad argument or panic fails that state alone. No state
// is begun after the context ends or the journal fails, and [Chunks] returns only when every state begun has ended.
package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
)

// Salt's retcodes of a state run.
const (
	RetcodeCompile = 1
	RetcodeFailed  = 2
	RetcodePillar  = 5
)

// Journal is told of each state, those that a requisite skips included, though never of two at once. An error from
// it stops the run. A state that fails once the run's context has ended was cut short, and gets no End.
type Journal interface {
	Begin(ctx context.Context, c *compile.Chunk) error
	End(ctx context.Context, c *compile.Chunk, result *value.Dict) error
}

// Options steer one run.
type Options struct {
	Test     bool // plan, and change nothing
	Mock     bool // call no state at all
	Failhard bool // for states that do not say
	Events   bool // send an event after each state
	LockEnv  bool // a state's saltenv argument does not change where its files come from
	// OnlyID, if set, runs just the states of that ID, with their requisites.
	OnlyID string
	// Disabled holds globs of state functions that fail instead of running.
	Disabled []string
	Journal  Journal
	// Before, if set, may hold each state back. An error from it stops the run.
	Before func(context.Context, *compile.Chunk) error
	// Done holds results by tag, as the journal got them in an earlier run. Those states do not run again.
	Done *value.Dict
	// ReloadPillar serves reload_pillar. If it is nil, the host's pillar is refreshed.
	ReloadPillar func(context.Context) error
}

// Result is what a run did.
type Result struct {
	// States holds Salt's result of each state that had its turn, by tag, in the order of their turns.
	States *value.Dict
	// Retcode is 0, or [RetcodeFailed].
	Retcode int
}

// Chunks runs states. If it fails, the run was cut short, and the result holds what was done until then.
func Chunks(ctx context.Context, h *host.Host, chunks []compile.Chunk, o Options) (Result, error) {
	r := &runner{Options: o, host: h, total: len(chunks), index: NewIndex(chunks), groups: map[compile.Ref]*group{}}
	finishWrites := func() error { return nil }
	if o.Journal == nil { // what a journal stores as done must be on disk by then
		finishWrites = h.BatchWrites()
	}
	for _, e := range o.Done.Entries() {
		stored, _ := e.Value.(*value.Dict)
		r.nextNumber = max(r.nextNumber, stored.Int("__run_num__")+1)
	}
	r.nodes = r.newNodes(chunks)
	r.runAll(ctx, r.nodes)
	if o.OnlyID == "" {
		r.halted.Store(false) // as in Salt, what changed before a failhard still reaches its listeners
		r.runListeners(ctx)
	}
	if r.cutShort {
		r.err = cmp.Or(r.err, r.refusal, context.Cause(ctx))
	}
	r.err = errors.Join(r.err, finishWrites())
	return r.result(), r.err
}

type runner struct {
	Options
	host   *host.Host
	total  int
	index  *Index
	nodes  []*node
	groups map[compile.Ref]*group

	begun      []*node
	nextNumber int
	depth      int // of the states that wait for their requisites
	trialDepth int // the depth at which the innermost prereq trial began
	cutShort   bool
	refusal    error // of Before

	parallel sync.WaitGroup
	halted   atomic.Bool // by failhard or the journal
	mu       sync.Mutex  // for the journal and err
	err      error
}

// node is a state in the run.
type node struct {
	*compile.Chunk
	tag    string
	number int
	// prerequired are the states that name this one under prereq.
	prerequired []*node

	depth  int           // not 0 while it waits for its requisites
	heldBy *node         // a state whose prereq trial found that this one cannot run before it
	begun  bool          // it has had its turn
	ended  chan struct{} // of a parallel state; closed once the outcome is set
	outcome
	record *value.Dict

	trying bool
	trial  *outcome
}

func (r *runner) newNodes(chunks []compile.Chunk) []*node {
	storage, nodes := make([]node, len(chunks)), make([]*node, len(chunks))
	for i := range chunks {
		n := &storage[i]
		n.Chunk, n.tag, nodes[i] = &chunks[i], chunks[i].Tag(), n
		if stored := r.Done.Dict(n.tag); stored != nil {
			n.begun, n.number, n.record, n.outcome = true, stored.Int("__run_num__"), stored, outcomeOf(stored)
			r.begun = append(r.begun, n)
			r.checkFailhard(n)
		}
	}
	for _, n := range nodes {
		for _, ref := range compile.Refs(n.Args.Get("prerequired")) {
			for _, i := range r.index.Find(ref) {
				n.prerequired = append(n.prerequired, nodes[i])
			}
		}
	}
	// The compiler's prerequired gives Salt's order, but misses targets that are named by a glob or in names.
	for _, n := range nodes {
		for _, ref := range compile.Refs(n.Args.Get("prereq")) {
			for _, i := range r.index.Find(ref) {
				nodes[i].prerequired = append(nodes[i].prerequired, n)
			}
		}
	}
	return nodes
}

func (r *runner) runAll(ctx context.Context, nodes []*node) {
	for _, n := range nodes {
		if r.OnlyID == "" || n.ID == r.OnlyID {
			r.ensure(ctx, n)
		}
	}
	r.parallel.Wait()
	r.cutShort = r.cutShort || ctx.Err() != nil && slices.ContainsFunc(nodes, func(n *node) bool { return n.result == failed })
}

func (r *runner) stopped(ctx context.Context) bool {
	r.cutShort = r.cutShort || r.refusal != nil || ctx.Err() != nil
	return r.cutShort || r.halted.Load()
}

// begin gives a state its turn, unless the run has stopped.
func (r *runner) begin(ctx context.Context, n *node) bool {
	if r.Before != nil && !r.stopped(ctx) {
		r.refusal = r.Before(ctx, n.Chunk)
	}
	if r.stopped(ctx) || !r.tell(func(j Journal) error { return j.Begin(ctx, n.Chunk) }) {
		return false
	}
	n.begun, n.number = true, r.nextNumber
	r.begun, r.nextNumber = append(r.begun, n), r.nextNumber+1
	return true
}

// end records a state's outcome. Parallel states call it from their own goroutines.
func (r *runner) end(ctx context.Context, n *node, o outcome) {
	n.outcome = o
	n.record = n.makeRecord()
	r.checkFailhard(n)
	if ctx.Err() != nil && o.result == failed {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if len(o.changes.Entries()) > 0 && !r.Test {
		host.NoteChange(ctx, n.Module, o.name)
	}
	r.tell(func(j Journal) error { return j.End(ctx, n.Chunk, n.record) })
	r.announce(ctx, n)
}

func (r *runner) tell(news func(Journal) error) bool {
	if r.Journal == nil {
		return true
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		r.err = news(r.Journal)
	}
	if r.err != nil {
		r.halted.Store(true)
	}
	return r.err == nil
}

func (r *runner) checkFailhard(n *node) {
	failhard := r.Failhard
	if own, given := n.Args.Lookup("failhard"); given {
		failhard = value.Truth(own)
	}
	if failhard && n.result == failed && !r.Test {
		r.halted.Store(true)
	}
}

func (r *runner) announce(ctx context.Context, n *node) {
	fire := n.Args.Get("fire_event")
	if r.host.Master == nil || !r.Events && !value.Truth(fire) {
		return
	}
	jid, id := r.host.Job.JID, r.host.Config.ID
	data := value.NewDict("ret", n.record)
	tag := "salt/state_result/" + jid + "/" + id + "/"
	switch {
	case fire == true:
		tag += n.name
	case value.Truth(fire):
		tag += value.Str(fire)
	default:
		tag = "salt/job/" + jid + "/prog/" + id + "/" + strconv.Itoa(n.number)
		data.Set("len", r.total)
	}
	if err := r.host.Master.Send(ctx, tag, data); err != nil {
		r.host.Log.Error("a state's event was not sent", "id", n.ID, "error", err)
	}
}

func (r *runner) result() Result {
	slices.SortFunc(r.begun, func(a, b *node) int { return a.number - b.number })
	result := Result{States: value.DictWithRoom(len(r.begun))}
	forgiven := r.forgiven()
	for _, n := range r.begun {
		result.States.Put(n.tag, n.record)
		if n.result == failed && !forgiven[n] {
			result.Retcode = RetcodeFailed
		}
	}
	if r.err != nil {
		result.Retcode = RetcodeFailed
	}
	return result
}

// forgiven finds the states whose handlers say `onfail_stop: False`, and all succeeded.
func (r *runner) forgiven() map[*node]bool {
	forgiven := map[*node]bool{}
	for _, handler := range r.nodes {
		if handler.Args.Get("onfail_stop") != false {
			continue
		}
		for _, ref := range compile.Refs(handler.Args.Get("onfail")) {
			for _, n := range r.group(ref).members {
				soFar, seen := forgiven[n]
				forgiven[n] = (soFar || !seen) && handler.begun && handler.result == succeeded
			}
		}
	}
	return forgiven
}

// runListeners calls mod_watch, once each, for the states that listen to one that changed.
func (r *runner) runListeners(ctx context.Context) {
	var listeners []compile.Chunk
	seen := map[string]bool{}
	add := func(c compile.Chunk) {
		if tag := c.Tag(); !seen[tag] {
			seen[tag], listeners = true, append(listeners, c)
		}
	}
	var lost []compile.Ref
	for _, n := range r.nodes {
		for _, ref := range compile.Refs(n.Args.Get("listen")) {
			if g := r.group(ref); len(g.members) == 0 {
				lost = append(lost, ref)
			} else if len(g.realTally().changed) > 0 {
				add(listenerOf(n))
			}
		}
		if n.changes.Len() == 0 {
			continue
		}
		for _, ref := range compile.Refs(n.Args.Get("listen_in")) {
			if len(r.group(ref).members) == 0 {
				lost = append(lost, ref)
			}
			for _, target := range r.group(ref).members {
				add(listenerOf(target))
			}
		}
	}
	for _, ref := range lost {
		if ref.Key != "id" { // Salt passes over a bare name that matches nothing
			add(lostListener(ref))
		}
	}
	r.runAll(ctx, r.newNodes(listeners))
}

const (
	watchFunction = "mod_watch"
	listenError   = "Listen_Error"
)

// listenerOf is the state as Salt calls it at the end of a run, with its own function under sfun.
func listenerOf(n *node) compile.Chunk {
	c := *n.Chunk
	c.ID, c.Function, c.Args = "listener_"+n.ID, watchFunction, n.Args.Copy().Set("sfun", n.Function)
	c.Args.Delete("prerequired")
	for _, kind := range kinds() {
		c.Args.Delete(kind.key)
	}
	return c
}

func lostListener(ref compile.Ref) compile.Chunk {
	return compile.Chunk{
		Module: listenError, Function: listenError, ID: "listen_" + ref.Name, Name: "listen_" + ref.Key,
		Args: value.NewDict("comment", fmt.Sprintf("listen names '%s', which is not a state of this run", ref)),
	}
}
