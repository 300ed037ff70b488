package runners

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/work"
	"natron/orchestrate/live"
)

// pauseTimeout is how long Ctrl-C waits for the master to store the pause.
const pauseTimeout = 10 * time.Second

// Run calls a runner in the master. It tells begun the call's jid, and with an Async request returns no more than that.
func (t *Terminal) Run(ctx context.Context, request bus.Run, begun func(jid string)) (module.Result, error) {
	client, err := t.Dial(ctx)
	if err != nil {
		return module.Result{}, err
	}
	defer client.Close()
	for news, err := range bus.Watch[bus.RunProgress](ctx, client, request.Verb(), request) {
		if err != nil || news.Done {
			return module.Result{Value: news.Return, Retcode: news.Retcode, Outputter: news.Outputter}, err
		}
		if begun(news.JID); request.Async {
			return module.Result{}, nil
		}
	}
	return module.Result{}, bus.ErrDisconnected
}

func (t *Terminal) steering(fun, jid string) bus.Run {
	request := t.Request
	request.Fun, request.Arg = fun, []any{jid}
	return request
}

// masterGone takes every error for that but the master's own answer: one that dies in a handshake shows in many ways.
func masterGone(err error) bool {
	return err != nil && (!errors.As(err, new(*bus.RemoteError)) || errors.Is(err, bus.ErrStopped))
}

// watch has the master make the command's call, which starts an orchestration or follows that of jid, and waits for
// the result through any restart of the master.
func (t *Terminal) watch(ctx context.Context, jid string) (module.Result, error) {
	var view progressView
	result, err := t.Run(ctx, t.Request, func(own string) {
		if jid == "" {
			jid = own
		}
		view = t.showProgress(ctx, jid)
	})
	if view == nil {
		return result, err
	}
	if masterGone(err) && ctx.Err() == nil {
		result, err = t.rejoin(ctx, jid, view)
	}
	if t.Afterword = view.Close(err == nil); err != nil && ctx.Err() != nil {
		t.leave(ctx, jid)
		return result, context.Canceled
	}
	return result, err
}

func (t *Terminal) rejoin(ctx context.Context, jid string, view progressView) (result module.Result, err error) {
	request := t.steering("rollout.follow", jid)
	for err = bus.ErrDisconnected; masterGone(err) && ctx.Err() == nil; {
		view.Lost(true)
		_ = work.Sleep(ctx, redialPause) // the call sees why it ended early
		result, err = t.Run(ctx, request, func(string) { view.Lost(false) })
	}
	if errors.Is(err, bus.ErrNotFound) {
		err = errors.New("the master stopped before it had stored the orchestration, so no step was run")
	}
	return result, err
}

// leave pauses the orchestration if Ctrl-C was pressed, and says how to go on.
func (t *Terminal) leave(ctx context.Context, jid string) {
	if !strings.HasPrefix(context.Cause(ctx).Error(), os.Interrupt.String()) {
		fmt.Fprintf(t.Stderr, "The orchestration goes on. To watch it:\n\n    salt-run rollout.follow %s\n\n", jid)
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseTimeout)
	defer cancel()
	pause := t.steering("rollout.pause", jid)
	_, err := t.Run(ctx, pause, func(string) {})
	if errors.Is(err, bus.ErrNotFound) && work.Sleep(ctx, redialPause) == nil { // it may have been being stored
		_, err = t.Run(ctx, pause, func(string) {})
	}
	switch {
	case errors.Is(err, bus.ErrNotFound):
		fmt.Fprintln(t.Stderr, "\nThe orchestration had not started.")
	case err != nil:
		fmt.Fprintf(t.Stderr, "\nThe orchestration was NOT paused: %v\n\n    salt-run rollout.status %s\n\n", err, jid)
	default:
		fmt.Fprintf(t.Stderr, "\nThe orchestration is paused. Minions under way finish their turn, and no other starts.\n\n"+
			"    salt-run rollout.resume %[1]s\n    salt-run rollout.follow %[1]s\n    salt-run rollout.abort %[1]s\n\n", jid)
	}
}

// progressView tells the user how an orchestration is doing; see [live.View].
type progressView interface {
	Lost(lost bool)
	Close(ended bool) (summary string)
}

func (t *Terminal) showProgress(ctx context.Context, jid string) progressView {
	if t.Screen == nil {
		return &quietView{Terminal: t, jid: jid}
	}
	return live.Open(ctx, t.Screen, t.ScreenColor, jid, func(ctx context.Context, q bus.Query, handle func(bus.Event) error) error {
		return t.Follow(ctx, q, false, handle)
	})
}

// quietView is for a pipe, where the output is Salt's alone.
type quietView struct {
	*Terminal
	jid  string
	lost bool
}

func (v *quietView) Lost(lost bool) {
	if lost && !v.lost {
		fmt.Fprintf(v.Stderr, "The master has gone. The orchestration %s goes on when it is back; waiting for that.\n", v.jid)
	}
	v.lost = lost
}

func (*quietView) Close(bool) string { return "" }
