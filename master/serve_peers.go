package master

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
	"natron/master/keys"
	"natron/master/minions"
)

// peerJob is the job that a minion asks for, to be checked against its grant.
func (h *hub) peerJob(id string, p bus.Publish) jobs.Request {
	allow := h.rules.Peer(id).AllowJobs(h.Minions)
	return jobs.Request{
		Target: minions.Target{Expr: p.Target, Type: p.TargetType, ExactPillar: true},
		Fun:    p.Fun, Arg: value.NewList(p.Arg...), User: "minion:" + id, Timeout: p.Timeout,
		Allow: func(ctx context.Context, req jobs.Request, ids []string) error {
			// Through publish.*, a minion could borrow another's grant.
			if slices.ContainsFunc(req.Calls(), func(c jobs.Call) bool { return strings.HasPrefix(c.Fun, "publish.") }) {
				return fmt.Errorf("%w: a minion cannot publish publish.*", bus.ErrRefused)
			}
			return allow(ctx, req, ids)
		},
	}
}

// peerPublish answers with the returns that came within the timeout.
func (h *hub) peerPublish(ctx context.Context, from *server.Peer, p bus.Publish) (endings []jobs.Ending, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(p.Timeout, time.Second))
	defer cancel()
	err = h.Jobs.Run(ctx, h.peerJob(from.Name, p), func(e jobs.Ending) error {
		if e.Fate == jobs.Returned {
			endings = append(endings, e)
		}
		return nil
	})
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, bus.ErrNoMatch) {
		err = nil
	}
	return endings, err
}

func (h *hub) peerRun(ctx context.Context, from *server.Peer, req bus.Run) (any, error) {
	args := module.Unpack(req.Arg)
	if err := h.rules.Peer(from.Name).AllowCall(module.Runner, req.Fun, args); err != nil {
		return nil, err
	}
	result, err := h.Call(ctx, module.Runner, req.Fun, args, "minion:"+from.Name)
	return result.Value, err
}

func (h *hub) revokeKey(ctx context.Context, from *server.Peer, _ module.NoArgs) (bool, error) {
	if h.Config.Options.Get("allow_minion_key_revoke") == false {
		return false, fmt.Errorf("%w: allow_minion_key_revoke is off", bus.ErrRefused)
	}
	changes, err := h.Keys.Apply(keys.Delete, []keys.Key{{State: keys.Accepted, ID: from.Name}})
	if err != nil {
		return false, err
	}
	return true, h.AnnounceKeys(context.WithoutCancel(ctx), changes)
}
