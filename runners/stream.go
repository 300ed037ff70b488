package runners

import (
	"context"
	"errors"
	"fmt"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
)

const redialPause = 250 * time.Millisecond

var stateEvent = module.New("state",
	Func("event", tail, "Print events as they are stored. It goes on across a restart of the master, and misses none.",
		"salt-run state.event 'salt/job/*' pretty=True").Alias("event_runner").Terminal(),
)

type tailArgs struct {
	TagMatch string `arg:"tagmatch" default:"*" doc:"a glob for the tags to show"`
	Count    int    `arg:"count" default:"-1" doc:"end after this many events"`
	Quiet    bool   `arg:"quiet" doc:"print nothing"`
	Pretty   bool   `arg:"pretty" doc:"indent the data, and sort its keys"`
}

func tail(ctx context.Context, m *Master, a tailArgs) (any, error) {
	if m.Terminal == nil {
		return nil, errors.New("state.event runs only from salt-run; in an orchestration, use salt.wait_for_event")
	}
	format := value.JSONOptions{ASCII: true}
	if a.Pretty {
		format.Indent, format.SortKeys = 4, true
	}
	query := bus.Query{Globs: []string{a.TagMatch}, Gap: func(first, last uint64) {
		fmt.Fprintf(m.Terminal.Stderr, "Events %d to %d left the log before they could be shown.\n", first, last)
	}}
	return nil, m.Terminal.Follow(ctx, query, true, func(e bus.Event) error {
		if !a.Quiet {
			line, err := value.AppendJSON([]byte(e.Tag+"\t"), e.Data, format)
			if err == nil {
				_, err = m.Terminal.Stdout.Write(append(line, '\n'))
			}
			if err != nil {
				return err
			}
		}
		if a.Count--; a.Count == 0 {
			return bus.ErrStop
		}
		return nil
	})
}

// Follow is [bus.Log.Follow] that waits for a master that has gone, and goes on where it was. With fromNow it
// begins at the end of the log.
func (t *Terminal) Follow(ctx context.Context, q bus.Query, fromNow bool, handle func(bus.Event) error) error {
	for first := true; ; first = false {
		err := t.followOnce(ctx, &q, fromNow && first, handle)
		if !errors.Is(err, bus.ErrDisconnected) && (first || !errors.Is(err, bus.ErrNoMaster)) {
			return err
		}
		if err := work.Sleep(ctx, redialPause); err != nil {
			return err
		}
	}
}

func (t *Terminal) followOnce(ctx context.Context, q *bus.Query, fromNow bool, handle func(bus.Event) error) error {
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
			return fmt.Errorf("finding the end of the log: %v", err)
		}
		q.After = span.Last
	}
	return log.Follow(ctx, *q, func(e bus.Event) error {
		q.After = e.Seq
		return handle(e)
	})
}
