package returners

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"natron/internal/module"
	"natron/minion/host"
)

var redisModule = module.New("redis",
	define("redis", "returner", redisReturn, "Store the return under ret:JID, and its jid under MINION:FUNCTION."),
	define("redis", "save_load", redisLoad, "Store a job under load:JID."),
)

type redisOptions struct {
	Host     string `arg:"host" default:"salt"`
	Port     int    `arg:"port" default:"6379"`
	Socket   string `arg:"unix_socket_path"`
	Database int    `arg:"db"`
	Password string `arg:"password"`
	Cluster  bool   `arg:"cluster_mode"`
}

// store runs commands on v as JSON, which Redis keeps for as long as the job cache would.
func (o redisOptions) store(ctx context.Context, h *host.Host, v any, commands func(p redis.Pipeliner, text string, keep time.Duration)) error {
	if o.Cluster {
		return errors.New("natron does not support redis.cluster_mode")
	}
	keep, err := h.Config.KeepJobs()
	text, failure := toJSON(v)
	if err := cmp.Or(err, failure); err != nil {
		return err
	}
	options := &redis.Options{
		Addr: net.JoinHostPort(o.Host, strconv.Itoa(o.Port)), DB: o.Database, Password: o.Password,
		Protocol: 2, DisableIdentity: true, MaxRetries: -1, DialerRetries: 1, ContextTimeoutEnabled: true,
	}
	if o.Socket != "" {
		options.Network, options.Addr = "unix", o.Socket
	}
	client := redis.NewClient(options)
	defer client.Close()
	_, err = client.Pipelined(ctx, func(p redis.Pipeliner) error {
		commands(p, text, keep)
		return nil
	})
	return err
}

func redisReturn(ctx context.Context, h *host.Host, o redisOptions, a returnArgs) error {
	id, jid := a.Return.Text("id"), a.Return.Text("jid")
	return o.store(ctx, h, a.Return, func(p redis.Pipeliner, text string, keep time.Duration) {
		if p.HSet(ctx, "ret:"+jid, id, text); keep > 0 {
			p.Expire(ctx, "ret:"+jid, keep)
		}
		p.Set(ctx, id+":"+a.Return.Text("fun"), jid, 0)
		p.SAdd(ctx, "minions", id)
	})
}

func redisLoad(ctx context.Context, h *host.Host, o redisOptions, a loadArgs) error {
	return o.store(ctx, h, a.Load, func(p redis.Pipeliner, text string, keep time.Duration) { p.Set(ctx, "load:"+a.JID, text, keep) })
}
