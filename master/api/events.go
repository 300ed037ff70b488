package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/work"
	"natron/runners"
)

const redialPause = 400 * time.Millisecond

func (x *exchange) eventsWanted() (bus.Events, error) {
	query := x.URL.Query()
	wanted := bus.Events{Token: cmp.Or(query.Get("token"), query.Get("salt_token"), x.token()), Globs: query["tag"]}
	// A browser that reconnects repeats the address, so the header comes first.
	if text := cmp.Or(x.Header.Get("Last-Event-ID"), query.Get("after")); text != "" {
		after, err := strconv.ParseUint(text, 10, 63)
		if wanted.After = &after; err != nil {
			return wanted, badRequest("Last-Event-ID and 'after' must be an event's sequence number")
		}
	} else if text := query.Get("since"); text != "" {
		var since runners.Since
		var given any = text
		if seconds, isNumber := module.ParseWord(text).(int); isNumber {
			given = seconds
		}
		if err := since.ParseArg(given); err != nil {
			return wanted, badRequest("'since' %w", err)
		}
		wanted.Since = int(max(since.UnixMilli(), 1))
	}
	return wanted, nil
}

// events ends when the token does, and waits for a master that has gone.
func (s *server) events(x *exchange) (any, error) {
	wanted, err := x.eventsWanted()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(x.Context())
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	control, begun := http.NewResponseController(x.w), false
	relay := func(batch bus.EventBatch) error {
		if batch.Last > 0 || wanted.Since == 0 {
			wanted.After = &batch.Last
		}
		text := cmp.Or(batch.Text, ":\n") // a comment keeps proxies from closing a quiet stream
		if !begun {
			x.w.Header().Set("Content-Type", "text/event-stream;charset=utf-8")
			x.w.Header().Set("X-Accel-Buffering", "no")
			text, begun = "retry: 400\n"+batch.Text, true
		}
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // if the connection has ended, the write says so
		_, err := io.WriteString(x.w, text)
		return cmp.Or(err, control.Flush())
	}
	for {
		err := watch(ctx, s, bus.VerbEvents, wanted, relay)
		if !begun {
			return nil, err
		}
		// A master that is stopping may end the call with any error, so only a refusal or the client ends the stream.
		if statusOf(err) == http.StatusUnauthorized || work.Sleep(ctx, redialPause) != nil {
			return nil, nil
		}
	}
}
