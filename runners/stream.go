package runners

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/output"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/internal/work"
	"natron/reactor/rules"
)

const (
	redialPause = 250 * time.Millisecond
	// grainsTime is how long a tail goes by the grains that it has asked for.
	grainsTime = 5 * time.Second
)

var stateEvent = module.New("state",
	Func("event", tail, "Print events, past or as they are stored. It goes on across a restart of the master, and misses none.",
		"salt-run state.event 'salt/job/*' pretty=True", `salt-run state.event since=1h follow=False where='minion == "web1"'`,
	).Alias("event_runner").Terminal(),
)

// Since is a time in the past: a duration ago, an RFC 3339 time, or start, which is the zero time.
type Since struct{ time.Time }

// ParseArg implements [module.Parser].
func (s *Since) ParseArg(v any) (err error) {
	var ago time.Duration
	if _, isBool := v.(bool); !isBool && module.Convert(&ago, v) == nil {
		s.Time = time.Now().Add(-ago)
	} else if s.Time, err = time.Parse(time.RFC3339Nano, value.Str(v)); err != nil && v != "start" {
		return errors.New("must be a duration such as 10m, a time such as 2027-01-02T15:04:05Z, or start")
	}
	return nil
}

type tailArgs struct {
	TagMatch string     `arg:"tagmatch" default:"*" doc:"a glob, or else a regular expression, for the tags to show"`
	Count    int        `arg:"count" default:"-1" doc:"end after this many events"`
	Quiet    bool       `arg:"quiet" doc:"print nothing"`
	SockDir  string     `arg:"sock_dir" doc:"not supported; name the master's config with -c"`
	Pretty   bool       `arg:"pretty" doc:"indent the data, and sort its keys"`
	Since    *Since     `arg:"since" doc:"begin a duration ago, at an RFC 3339 time, or at the start"`
	After    *uint64    `arg:"after" doc:"begin after this sequence number"`
	Follow   bool       `arg:"follow" default:"true" doc:"go on past the end of the log"`
	Where    rules.Expr `arg:"where" doc:"show only events for which this expression is true"`
	Format   string     `arg:"format" doc:"salt, jsonl or readable; the last is the default on a terminal"`
	Node     string     `arg:"node" default:"master" doc:"only master"`
}

func (a tailArgs) query(t *Terminal) (bus.Query, error) {
	q := bus.Query{Globs: []string{a.TagMatch}, Gap: func(first, last uint64) {
		fmt.Fprintf(t.Stderr, "Events %d to %d left the log before they could be shown.\n", first, last)
	}}
	switch {
	case a.Node != "master" || a.SockDir != "":
		return q, errors.New("natron does not support 'sock_dir', or a 'node' other than master; name the master's config with -c")
	case a.Since != nil && a.After != nil:
		return q, errors.New("give either since or after")
	case a.Since != nil:
		q.Since = a.Since.Time
	case a.After != nil:
		q.After = *a.After
	}
	if strings.ContainsAny(a.TagMatch, `|(^$+{\`) || strings.Contains(a.TagMatch, ".*") {
		if re, err := pattern.Regexp(a.TagMatch, 0); err == nil {
			q.Globs, q.Want = nil, func(tag string) bool {
				match, _ := re.FullMatch(tag) // one that runs out of time has not matched
				return match != nil || pattern.Glob(a.TagMatch, tag)
			}
		}
	}
	return q, nil
}

func tail(ctx context.Context, m *Master, a tailArgs) (any, error) {
	t := m.Terminal
	if t == nil {
		return nil, errors.New("state.event runs only from salt-run; in an orchestration, use salt.wait_for_event")
	}
	query, err := a.query(t)
	if err != nil {
		return nil, err
	}
	format, err := formatOf(a, t.Color)
	if err != nil {
		return nil, err
	}
	out, passes := bufio.NewWriterSize(t.Stdout, 64<<10), t.filter(ctx, a.Where)
	show := func(e bus.Event) (err error) {
		if e.Time.Before(query.Since) || !passes(&e) {
			return nil
		}
		if !a.Quiet {
			var line []byte
			if line, err = format(out.AvailableBuffer(), e); err == nil {
				_, err = out.Write(append(line, '\n'))
			}
		}
		if a.Count--; err == nil && a.Count == 0 {
			err = bus.ErrStop
		}
		if err == nil && a.Follow {
			err = out.Flush()
		}
		return err
	}
	if fromNow := a.Since == nil && a.After == nil; a.Follow {
		err = t.Follow(ctx, query, fromNow, show)
	} else {
		err = t.read(ctx, (*bus.Log).Scan, &query, fromNow, show)
	}
	return nil, cmp.Or(err, out.Flush())
}

// filter tells of each way in which the expression fails, once.
func (t *Terminal) filter(ctx context.Context, where rules.Expr) func(*bus.Event) bool {
	told, grains := map[string]bool{}, t.grains(ctx)
	return func(e *bus.Event) bool {
		if where.Expr == nil {
			return true
		}
		truth, err := where.Test(rules.Vars(e, grains))
		if err != nil && !told[err.Error()] && len(told) < 100 {
			told[err.Error()] = true
			fmt.Fprintln(t.Stderr, output.Defuse(fmt.Sprintf("Event %d (%s) is left out, as are others like it: %v", e.Seq, e.Tag, err)))
		}
		return truth
	}
}

func (t *Terminal) grains(ctx context.Context) func(id string) *value.Dict {
	known, since := map[string]*value.Dict{}, time.Now()
	return func(id string) *value.Dict {
		if time.Since(since) > grainsTime {
			known, since = map[string]*value.Dict{}, time.Now()
		}
		for known[id] == nil && ctx.Err() == nil {
			var grains *value.Dict
			client, err := t.Dial(ctx)
			if err == nil {
				err = client.Call(ctx, bus.VerbGrainsOf, value.NewDict("id", id), &grains)
				client.Close()
			}
			if errors.Is(err, bus.ErrNoMaster) || errors.Is(err, bus.ErrDisconnected) {
				_ = work.Sleep(ctx, redialPause) // the loop sees its end
				continue
			}
			if known[id] = grains.Copy(); err != nil {
				fmt.Fprintln(t.Stderr, output.Defuse(fmt.Sprintf("The grains of %s could not be read: %v", id, err)))
			}
		}
		return known[id]
	}
}

// Follow is [bus.Log.Follow] that waits for a master that has gone, and goes on where it was. With fromNow it
// begins at the end of the log.
func (t *Terminal) Follow(ctx context.Context, q bus.Query, fromNow bool, handle func(bus.Event) error) error {
	for first := true; ; first = false {
		err := t.read(ctx, (*bus.Log).Follow, &q, fromNow && first, handle)
		if !errors.Is(err, bus.ErrDisconnected) && (first || !errors.Is(err, bus.ErrNoMaster)) {
			return err
		}
		if err := work.Sleep(ctx, redialPause); err != nil {
			return err
		}
	}
}

type logReader func(*bus.Log, context.Context, bus.Query, func(bus.Event) error) error

// read uses one connection, and moves the query on as it goes.
func (t *Terminal) read(ctx context.Context, read logReader, q *bus.Query, fromNow bool, handle func(bus.Event) error) error {
	client, err := t.Dial(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	log, err := client.Log()
	if err != nil {
		return err
	}
	if fromNow {
		span, err := log.Span(ctx)
		if err != nil {
			return errors.New("finding the end of the log: " + err.Error()) // not to be retried: there is no place to go on from
		}
		q.After = span.Last
	}
	return read(log, ctx, *q, func(e bus.Event) error {
		q.After = e.Seq
		return handle(e)
	})
}
