package reactor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/reactor/rules"
)

// A trace says where it stops, and how to go on from there.
const (
	maxTraceLinks  = 30 // each way
	maxTraceEvents = 1000
)

// Node is an event of a trace, or what a rule made of the event above it.
type Node struct {
	Text    string   `value:"text"`
	Seq     uint64   `value:"seq,omitempty"`
	Tag     string   `value:"tag,omitempty"`
	Time    string   `value:"time,omitempty"`
	Rule    string   `value:"rule,omitempty"`
	Verdict []string `value:"verdict,omitempty"`
	Failed  bool     `value:"failed,omitempty"`
	Below   []*Node  `value:"below,omitempty"`
}

type tracer struct {
	log   *bus.Log
	notes notebook
	shown int
}

// Trace returns the chain of an event, a job or a call: what led to it, and all that it led to.
func (r *Reactor) Trace(ctx context.Context, what string) (*Node, error) {
	s, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	b, err := r.buckets()
	if err = cmp.Or(err, s.flush(ctx)); err != nil {
		return nil, err
	}
	t := &tracer{log: r.Store.Log, notes: notebook{b.notes, notes{}}}
	e, err := t.find(ctx, what)
	if err != nil {
		return nil, err
	}
	node, err := t.down(ctx, e, 0)
	for links := 0; err == nil; links++ {
		if node, e, err = t.intoJob(ctx, node, e); err != nil || e.Cause.Seq == 0 {
			break
		}
		if links == maxTraceLinks {
			return &Node{Text: fmt.Sprintf("… the chain began with #%d; trace #%d for more", e.Cause.Root, e.Cause.Seq), Below: []*Node{node}}, nil
		}
		node, e, err = t.up(ctx, node, e, links == 0)
	}
	return node, err
}

func (t *tracer) find(ctx context.Context, what string) (bus.Event, error) {
	if _, err := bus.ParseJID(what); err != nil {
		seq, err := strconv.ParseUint(what, 10, 64)
		if err != nil || seq == 0 {
			return bus.Event{}, fmt.Errorf("%.40q is neither an event's number nor a job id", what)
		}
		return t.log.Get(ctx, seq)
	}
	for _, family := range []string{"job", "run", "wheel"} {
		if e, err := t.log.Find(ctx, "salt/"+family+"/"+what+"/new"); !errors.Is(err, bus.ErrNotFound) {
			return e, err
		}
	}
	return bus.Event{}, fmt.Errorf("job %s: %w", what, bus.ErrNotFound)
}

// intoJob puts a return below its job.
func (t *tracer) intoJob(ctx context.Context, node *Node, e bus.Event) (*Node, bus.Event, error) {
	family, part := splitJobTag(e.Tag)
	if part != "ret" {
		return node, e, nil
	}
	opening, err := t.log.Find(ctx, family+"/new")
	if errors.Is(err, bus.ErrNotFound) {
		return node, e, nil
	}
	job := nodeOf(opening)
	job.Below = []*Node{node}
	return job, opening, err
}

// up puts an event's node below its cause's. With kin, what else the same action led to stands beside it.
func (t *tracer) up(ctx context.Context, node *Node, e bus.Event, kin bool) (*Node, bus.Event, error) {
	parent, err := t.log.Get(ctx, e.Cause.Seq)
	if errors.Is(err, bus.ErrNotFound) {
		return &Node{Text: fmt.Sprintf("#%d has left the log", e.Cause.Seq), Below: []*Node{node}}, bus.Event{}, nil
	}
	if err != nil {
		return nil, e, err
	}
	_, part := splitJobTag(e.Tag)
	placed := false
	above, err := t.withRules(ctx, parent, func(seq uint64) (*Node, error) {
		if seq == e.Seq {
			placed = true
			return node, nil
		}
		if !kin || part != "new" || seq < e.Seq {
			return nil, nil
		}
		return t.downFrom(ctx, seq, e.Cause.Key, 1)
	})
	if err == nil && !placed {
		above.Below = append(above.Below, node)
	}
	return above, parent, err
}

// downFrom gives no node for an event that has gone, or whose cause lacks the key, if one is given.
func (t *tracer) downFrom(ctx context.Context, seq uint64, key string, links int) (*Node, error) {
	if t.shown > maxTraceEvents {
		return nil, nil
	}
	e, err := t.log.Get(ctx, seq)
	if errors.Is(err, bus.ErrNotFound) || err == nil && key != "" && e.Cause.Key != key {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return t.down(ctx, e, links)
}

func (t *tracer) down(ctx context.Context, e bus.Event, links int) (*Node, error) {
	if t.shown++; links > maxTraceLinks || t.shown > maxTraceEvents {
		return &Node{Text: fmt.Sprintf("… the trace stops here; trace #%d for more", e.Seq), Seq: e.Seq}, nil
	}
	node, err := t.withRules(ctx, e, func(seq uint64) (*Node, error) { return t.downFrom(ctx, seq, "", links+1) })
	family, part := splitJobTag(e.Tag)
	if err != nil || part != "new" {
		return node, err
	}
	return node, t.log.Scan(ctx, bus.Query{Globs: []string{family + "/ret", family + "/ret/*"}, After: e.Seq}, func(returned bus.Event) error {
		child, err := t.down(ctx, returned, links)
		if node.Below = append(node.Below, child); t.shown > maxTraceEvents {
			return bus.ErrStop
		}
		return err
	})
}

// withRules makes an event's node, with one below it for each rule. For what those caused, it asks caused.
func (t *tracer) withRules(ctx context.Context, e bus.Event, caused func(seq uint64) (*Node, error)) (*Node, error) {
	notes, err := t.notes.about(ctx, e.Seq)
	if err != nil {
		return nil, err
	}
	node, byDigest := nodeOf(e), map[string]*Node{}
	for _, n := range notes {
		if n.Text == "" {
			continue
		}
		if byDigest[digest(n.Rule)] == nil {
			byDigest[digest(n.Rule)] = &Node{Rule: rules.NameOf(n.Rule)}
			node.Below = append(node.Below, byDigest[digest(n.Rule)])
		}
		byDigest[digest(n.Rule)].add(n)
	}
	for _, n := range slices.DeleteFunc(notes, func(n note) bool { return n.Text != "" }) {
		child, err := caused(n.With)
		if err != nil {
			return nil, err
		}
		if parent := cmp.Or(byDigest[n.Rule], node); child != nil {
			parent.Below = append(parent.Below, child)
		}
	}
	return node, nil
}

func (node *Node) add(n note) {
	text := rules.Verdict(n.Text).Explain()
	if n.With != 0 {
		text += fmt.Sprintf(" (#%d)", n.With)
	}
	node.Verdict = append(node.Verdict, text)
	node.Text = "rule " + node.Rule + ": " + strings.Join(node.Verdict, "; ")
}

func nodeOf(e bus.Event) *Node {
	node := &Node{Seq: e.Seq, Tag: e.Tag, Time: e.Time.UTC().Format(time.RFC3339Nano)}
	node.Text = fmt.Sprintf("#%d %s %s", e.Seq, e.Time.Local().Format("15:04:05.000"), e.Tag)
	switch _, part := splitJobTag(e.Tag); {
	case part == "new" && e.Data.Has("tgt"):
		node.Text += fmt.Sprintf("  %s on %.100s", e.Data.Text("fun"), value.Str(e.Data.Get("tgt")))
	case part == "new":
		node.Text += "  " + e.Data.Text("fun")
	case part == "ret" && jobs.EndingOf(e).Failed():
		node.Text, node.Failed = node.Text+"  failed", true
	case part == "ret":
		node.Text += "  succeeded"
	case e.From.Minion() != "":
		node.Text += "  from " + e.From.Minion()
	}
	return node
}
