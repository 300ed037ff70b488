package runners

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/python"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/minions"
	"natron/minion/host"
	"natron/minion/modules/extension"
)

// readAhead is how many events wait for a reader in Python. The rest wait in the log.
const readAhead = 64

// pythonServices is the master as salt.client, salt.runner and salt.utils.event see it during one call.
type pythonServices struct {
	Master
	lastReader atomic.Int64
	readers    sync.Map // *eventReader by number
}

// ServePython answers users' Python that runs on the master; see [extension.Set].
func (m *Master) ServePython(job host.Job) python.Handler {
	s := &pythonServices{Master: *m}
	s.JID, s.User = job.JID, cmp.Or(job.User, m.Config.Options.Text("user"))
	return s.serve
}

func (s *pythonServices) serve(ctx context.Context, verb string, args *value.Dict) (any, error) {
	switch verb {
	case "call":
		f, err := s.Machine.Functions.With(nil).Lookup(module.Runner, args.Text("name"))
		if err != nil {
			return nil, err
		}
		return extension.Returned(f.Call(ctx, &s.Master, extension.ArgsOf(args)))
	case "publish":
		return s.publish(ctx, args)
	case "fire":
		var a sendArgs
		if err := module.Bind(&a, args); err != nil {
			return nil, &module.ArgumentError{Function: "fire_event", Err: err}
		}
		return sendEvent(ctx, &s.Master, a)
	case "listen":
		return s.listen(ctx)
	case "next":
		return s.next(ctx, args)
	case "hang_up":
		if reader, ok := s.readers.LoadAndDelete(args.Int("reader")); ok {
			reader.(*eventReader).stop(nil)
		}
		return nil, nil
	}
	return nil, fmt.Errorf("the master has no service '%s'", verb)
}

func (s *pythonServices) publish(ctx context.Context, args *value.Dict) (any, error) {
	var a struct {
		executeArgs
		Wait      bool   `arg:"wait"`
		Returner  string `arg:"ret"`
		Metadata  any    `arg:"metadata"`
		Delimiter string `arg:"delimiter"`
		Expect    bool   `arg:"expect_minions"` // they are always reported
	}
	if err := module.Bind(&a, args); err != nil {
		return nil, &module.ArgumentError{Function: "LocalClient", Err: err}
	}
	call, extra := module.ParseItems(a.Arg), value.NewDict()
	call.Named.Update(a.Kwarg)
	for key, given := range value.NewDict("ret", a.Returner, "metadata", a.Metadata).All() {
		if value.Truth(given) {
			extra.Put(key, given)
		}
	}
	endings := value.NewDict()
	job, err := s.Jobs.Publish(ctx, jobs.Request{
		Target: minions.Target{Expr: a.Target, Type: a.Type, Delimiter: a.Delimiter},
		Fun:    a.Fun, Arg: call.Pack(), Extra: extra, User: s.User, Timeout: a.Timeout,
	})
	if errors.Is(err, bus.ErrNoMatch) {
		return value.NewDict("jid", 0, "minions", endings), nil
	} else if err != nil {
		return nil, err
	}
	if a.Wait {
		err = job.Wait(ctx, func(e jobs.Ending) error {
			if endings.Put(e.Minion, false); e.Fate == jobs.Returned {
				endings.Put(e.Minion, value.NewDict("ret", e.Return, "retcode", e.Retcode, "jid", job.JID))
			}
			return nil
		})
	}
	return value.NewDict("jid", job.JID, "minions", endings), err
}

type eventReader struct {
	events chan *value.Dict
	life   context.Context
	stop   context.CancelCauseFunc
}

// listen follows the log from its end, until Python hangs up or its call ends.
func (s *pythonServices) listen(ctx context.Context) (int, error) {
	span, err := s.Store.Span(ctx)
	if err != nil {
		return 0, err
	}
	r, number := &eventReader{events: make(chan *value.Dict, readAhead)}, int(s.lastReader.Add(1))
	r.life, r.stop = context.WithCancelCause(ctx)
	s.readers.Store(number, r)
	query := bus.Query{After: span.Last, Gap: func(first, last uint64) {
		s.Log.Warn("Events left the log before an extension read them", "first", first, "last", last, "reader", s.User)
	}}
	go func() {
		r.stop(s.Store.Follow(r.life, query, func(e bus.Event) error {
			select {
			case r.events <- value.NewDict("tag", e.Tag, "data", e.Data):
				return nil
			case <-r.life.Done():
				return bus.ErrStop
			}
		}))
	}()
	return number, nil
}

// next waits for a reader's events, and returns those that have come.
func (s *pythonServices) next(_ context.Context, args *value.Dict) (events []*value.Dict, err error) {
	var wait time.Duration
	found, ok := s.readers.Load(args.Int("reader"))
	if err := module.Convert(&wait, args.Get("wait")); err != nil || !ok {
		return nil, cmp.Or(err, errors.New("events can be read only during the call that began to listen"))
	}
	r := found.(*eventReader)
	if len(r.events) == 0 {
		select {
		case event := <-r.events:
			events = append(events, event)
		case <-time.After(wait):
		case <-r.life.Done():
			return nil, context.Cause(r.life)
		}
	}
	for range len(r.events) {
		events = append(events, <-r.events)
	}
	return events, nil
}
