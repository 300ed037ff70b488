package master

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/lru"
	"natron/internal/module"
	"natron/internal/target"
	"natron/internal/value"
	"natron/master/access"
	"natron/master/auth"
	"natron/master/feed"
	"natron/master/jobs"
	"natron/runners"
)

// streamRecheck is how long an event stream goes by what it knows of its user's account.
const streamRecheck = 5 * time.Second

// external is what serves the users of external_auth.
type external struct {
	auth *auth.Service
	feed *feed.Feed
	// shownJobs saves each stream a look into the log for each event of a job.
	shownJobs *lru.Cache[string, jobs.Record]
}

func (h *hub) wireExternal(ctx context.Context) (err error) {
	if h.auth, err = auth.Open(ctx, h.Machine, h.Store); err != nil {
		return err
	}
	h.feed = &feed.Feed{Log: h.Store.Log, AppendJSON: runners.AppendJSONLine}
	h.shownJobs = &lru.Cache[string, jobs.Record]{Limit: 128}
	h.parts = append(h.parts, h.auth.Run)
	return nil
}

// sourced says where credentials came from. Only an operator, such as salt-api, is believed about that.
func sourced(from *server.Peer, given *bus.Credentials) (c bus.Credentials) {
	if given != nil {
		c = *given
	}
	if c.Source == "" || from.Role != server.Operator {
		c.Source = "local:" + from.Name
	}
	return c
}

func (h *hub) login(ctx context.Context, from *server.Peer, c bus.Credentials) (bus.Session, error) {
	return h.auth.Login(ctx, sourced(from, &c))
}

func (h *hub) session(ctx context.Context, _ *server.Peer, c bus.Credentials) (bus.Session, error) {
	return h.auth.Session(ctx, c.Token)
}

func (h *hub) logout(ctx context.Context, _ *server.Peer, c bus.Credentials) (any, error) {
	return nil, h.auth.Logout(ctx, c.Token)
}

func (h *hub) loginCode(ctx context.Context, _ *server.Peer, c bus.Credentials) (bus.LoginCode, error) {
	code, err := h.auth.MintCode(ctx, c.Eauth, c.Username)
	return bus.LoginCode{Code: code}, err
}

// blameCaller marks the errors that a better request would have avoided.
func blameCaller(err error) error {
	_, unknown := errors.AsType[*module.UnknownError](err)
	_, misused := errors.AsType[*module.ArgumentError](err)
	if _, wrong := errors.AsType[*module.FieldError](err); unknown || misused || wrong {
		return fmt.Errorf("%w: %w", bus.ErrBadRequest, err)
	}
	return err
}

func (h *hub) publishAs(ctx context.Context, from *server.Peer, p bus.Publish, answer *server.Answer) error {
	user, err := h.auth.Identify(ctx, sourced(from, p.As))
	if err != nil {
		return err
	}
	options := target.OptionsFrom(h.Config.Options)
	options.Delimiter, options.Literal = p.Delimiter, true
	if _, err := target.Compile(p.Target, p.TargetType, options); err != nil {
		return fmt.Errorf("%w: %w", bus.ErrBadRequest, err)
	}
	return blameCaller(h.publishFor(ctx, user.Name, &user.Grant, p, answer))
}

func (h *hub) runAs(ctx context.Context, from *server.Peer, req bus.Run, answer *server.Answer) error {
	user, err := h.auth.Identify(ctx, sourced(from, req.As))
	if err != nil {
		return err
	}
	kind, args := module.Runner, module.Unpack(req.Arg)
	if req.Wheel {
		kind = module.Wheel
	}
	if err := user.Grant.AllowCall(kind, req.Fun, args); err != nil {
		return err
	}
	if err := refuseToUsers(req.Fun, args); err != nil {
		return err
	}
	return blameCaller(h.runFor(ctx, user.Name, kind, req, answer))
}

// refuseToUsers holds what no grant allows: to forge the master's events, or to name its files.
func refuseToUsers(fun string, args module.Args) error {
	switch fun {
	case "event.send":
		tag := args.Named.Get("tag")
		if len(args.Positional) > 0 {
			tag = args.Positional[0]
		}
		if !strings.HasPrefix(value.Str(tag), bus.NetAPIPrefix) {
			return fmt.Errorf("%w: users of external_auth fire events only under %s", bus.ErrRefused, bus.NetAPIPrefix)
		}
	case "reactor.add", "reactor.test":
		const rulesPlace = 4
		if fun == "reactor.add" || args.Named.Has("rules") || len(args.Positional) > rulesPlace {
			return fmt.Errorf("%w: users of external_auth may not name files of the master to %s", bus.ErrRefused, fun)
		}
	}
	return nil
}

// hook answers once the event is stored.
func (h *hub) hook(ctx context.Context, from *server.Peer, req bus.Hook) (any, error) {
	event := bus.Event{Tag: strings.TrimSuffix(bus.NetAPIPrefix+"hook/"+req.Path, "/"), Data: req.Data.Copy(), From: bus.Sender{Kind: bus.FromUser}}
	if req.As != nil {
		user, err := h.auth.Identify(ctx, sourced(from, req.As))
		if err != nil {
			return nil, err
		}
		if event.From.Name = user.Name; len(user.Grant) == 0 {
			return nil, fmt.Errorf("%w: external_auth grants %s nothing", bus.ErrRefused, user.Name)
		}
	}
	if len(event.Tag) > bus.MaxTag {
		return nil, fmt.Errorf("%w: the tag is longer than %d bytes", bus.ErrBadRequest, bus.MaxTag)
	}
	_, err := h.Store.Append(ctx, event)
	return nil, err
}

func (h *hub) events(ctx context.Context, _ *server.Peer, req bus.Events, answer *server.Answer) error {
	current := h.auth.Watch(req.Token, streamRecheck)
	return h.feed.Serve(ctx, req, feed.Reader{
		Shows: func(e bus.Event) (bool, error) {
			user, err := current(ctx)
			view := access.View{Grant: user.Grant, Fleet: h.Minions, Job: h.shownJob}
			return err == nil && (view.ShowsAll() || view.Shows(ctx, e)), err
		},
		Send: func(batch bus.EventBatch) error {
			if _, err := current(ctx); err != nil {
				return err
			}
			return answer.Send(batch)
		},
	})
}

func (h *hub) shownJob(ctx context.Context, jid string) (jobs.Record, error) {
	return h.shownJobs.Get(jid, 1, func() (jobs.Record, error) { return h.Jobs.Lookup(ctx, jid) })
}
