package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
)

func clientNames() []string {
	return []string{"local", "local_async", "local_batch", "local_subset", "runner", "runner_async", "wheel", "wheel_async"}
}

// action is a chunk that has been read. It gives one result, or with local_batch one for each minion.
type action func(context.Context) ([]any, error)

// execute reads all chunks before it runs any. With a nil session, each must carry credentials.
func (s *server) execute(x *exchange, session *bus.Credentials, chunks ...*value.Dict) (results []any, err error) {
	actions := make([]action, len(chunks))
	for i, chunk := range chunks {
		as := session
		if as == nil {
			if as, err = s.credentials(x, chunk); err != nil {
				return nil, err
			}
		}
		if actions[i], err = s.prepare(chunk, as); err != nil {
			return nil, statusError{http.StatusBadRequest, err}
		}
	}
	for i, act := range actions {
		more, err := act(x.Context())
		if err != nil && i > 0 {
			err = fmt.Errorf("chunk %d failed, after those before it had run: %w", i+1, err)
		}
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

func (s *server) prepare(chunk *value.Dict, as *bus.Credentials) (action, error) {
	client, fields := chunk.Text("client"), chunk.Copy()
	switch {
	case !slices.Contains(clientNames(), client):
		return nil, fmt.Errorf("'client' must be one of %s, not %.40q", strings.Join(clientNames(), ", "), client)
	case !slices.Contains(s.clients, client):
		return nil, fmt.Errorf("the client '%s' is disabled; add it to the master's option netapi_enable_clients", client)
	}
	// Credentials must not become arguments, which are logged.
	for _, name := range []string{"client", "token", "eauth", "username", "password", "token_expire"} {
		fields.Delete(name)
	}
	family, mode, _ := strings.Cut(client, "_")
	if family == "local" {
		return s.prepareJob(mode, fields, as)
	}
	return s.prepareCall(family, mode == "async", fields, as)
}

// arguments reads KEY=VALUE as a Salt minion would, so that the grant judges what will run. Other text stays text.
func arguments(given any, keywords *value.Dict) []any {
	args := module.Unpack(value.OneOrMany(given))
	items := args.Positional
	args.Positional, args.Named = nil, args.Named.Copy()
	for _, item := range items {
		word, _ := item.(string)
		if name, text, isKeyword := module.SplitKeyword(word); isKeyword {
			args.Named.Set(name, module.ParseWord(text))
		} else {
			args.Positional = append(args.Positional, item)
		}
	}
	args.Named.Update(keywords)
	return args.Pack().Items
}

type jobChunk struct {
	Target     any           `arg:"tgt,required"`
	TargetType string        `arg:"tgt_type" alias:"expr_form" default:"glob"`
	Delimiter  string        `arg:"delimiter"`
	Fun        any           `arg:"fun,required"`
	Arg        any           `arg:"arg"`
	Kwarg      *value.Dict   `arg:"kwarg"`
	Timeout    time.Duration `arg:"timeout"`
	Metadata   any           `arg:"metadata"`
	Full       bool          `arg:"full_return"`
	Batch      string        `arg:"batch" default:"10%"`
	BatchWait  time.Duration `arg:"batch_wait"`
	Failhard   bool          `arg:"failhard"`
	Subset     int           `arg:"subset" alias:"sub" default:"3"`
	Others     *value.Dict   `arg:",rest"`
}

func (c jobChunk) request(mode string) (bus.Publish, error) {
	p := bus.Publish{Target: c.Target, TargetType: c.TargetType, Delimiter: c.Delimiter, Fun: c.Fun, Timeout: c.Timeout, Async: mode == "async"}
	// These only tune how Salt's client waits and prints.
	idle := []string{"gather_job_timeout", "show_jid", "show_timeout", "expect_minions", "verbose", "progress", "listen"}
	for name, v := range c.Others.All() {
		if value.Truth(v) && !slices.Contains(idle, name) {
			return p, fmt.Errorf("the API does not take %.40q; a function's own keywords go in 'kwarg'", name)
		}
	}
	switch funs, several := value.Items(c.Fun); {
	case !several:
		p.Arg = arguments(c.Arg, c.Kwarg)
	case c.Kwarg.Len() > 0 || value.Truth(c.Arg) && len(value.OneOrMany(c.Arg)) != len(funs):
		return p, errors.New("several functions need one list each in 'arg', and no 'kwarg'")
	default:
		for _, given := range append(slices.Clone(value.OneOrMany(c.Arg)), make([]any, len(funs))...)[:len(funs)] {
			p.Arg = append(p.Arg, value.NewList(arguments(given, nil)...))
		}
	}
	if c.Metadata != nil {
		p.Extra = value.NewDict("metadata", c.Metadata)
	}
	switch {
	case mode == "batch" && c.Batch == "", mode == "subset" && c.Subset < 1:
		return p, fmt.Errorf("'%s' must be at least 1", mode)
	case mode == "batch":
		p.Batch, p.BatchWait, p.Failhard = c.Batch, c.BatchWait, c.Failhard
	case mode == "subset":
		p.Subset = c.Subset
	}
	return p, nil
}

// resultOf is False for a minion that did not return, as in Salt.
func (c jobChunk) resultOf(e jobs.Ending, jid string) any {
	switch {
	case e.Fate != jobs.Returned:
		return false
	case !c.Full:
		return e.Return
	}
	full := value.NewDict("ret", e.Return, "retcode", e.Retcode, "jid", jid)
	if e.Outputter != "" {
		full.Set("out", e.Outputter)
	}
	return full
}

func (s *server) prepareJob(mode string, fields *value.Dict, as *bus.Credentials) (action, error) {
	var chunk jobChunk
	if err := module.Bind(&chunk, fields); err != nil {
		return nil, err
	}
	chunk.Full = chunk.Full && mode != "batch" // Salt's batches give bare returns
	request, err := chunk.request(mode)
	request.As, err = as, cmp.Or(err, checkGrowth(value.NewList(request.Arg...), s.MaxBody))
	return func(ctx context.Context) (each []any, err error) {
		all, jids := value.NewDict(), map[string]string{}
		err = watch(ctx, s, bus.VerbPublishAs, request, func(news bus.Progress) error {
			if request.Async {
				all.Set("jid", news.JID).Set("minions", news.Minions)
			}
			for _, id := range news.Minions {
				jids[id] = news.JID
			}
			if news.Ending == nil {
				return nil
			}
			var e jobs.Ending
			err := module.BindKnown(&e, news.Ending)
			all.Put(e.Minion, chunk.resultOf(e, jids[e.Minion]))
			return err
		})
		if errors.Is(err, bus.ErrNoMatch) {
			err = nil
		}
		if mode != "batch" {
			return []any{all}, err
		}
		for id, result := range all.All() {
			each = append(each, value.NewDict(id, result))
		}
		return each, err
	}, err
}

type callChunk struct {
	Fun      string        `arg:"fun,required"`
	Arg      any           `arg:"arg"`
	Kwarg    *value.Dict   `arg:"kwarg"`
	Timeout  time.Duration `arg:"timeout"`
	Full     bool          `arg:"full_return"`
	Keywords *value.Dict   `arg:",rest"`
}

func (s *server) prepareCall(family string, async bool, fields *value.Dict, as *bus.Credentials) (action, error) {
	var chunk callChunk
	err := module.Bind(&chunk, fields)
	// Unlike a minion, Salt's master also reads positional text as on a command line.
	args := module.ParseItems(value.OneOrMany(chunk.Arg))
	args.Named.Update(chunk.Keywords).Update(chunk.Kwarg)
	request := bus.Run{Fun: chunk.Fun, Arg: args.Pack().Items, Async: async, Wheel: family == "wheel", As: as}
	err = cmp.Or(err, checkGrowth(value.NewList(request.Arg...), s.MaxBody))
	return func(ctx context.Context) ([]any, error) {
		if chunk.Timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, chunk.Timeout)
			defer cancel()
		}
		var call bus.RunProgress
		err := watch(ctx, s, bus.VerbRunAs, request, func(news bus.RunProgress) error {
			call = bus.RunProgress{JID: news.JID, User: cmp.Or(call.User, news.User), Return: news.Return, Retcode: news.Retcode}
			return nil
		})
		// As in Salt, a function that ran and failed is a result.
		if _, remote := errors.AsType[*bus.RemoteError](err); remote && call.JID != "" && statusOf(err) == http.StatusInternalServerError {
			call.Return, call.Retcode, err = fmt.Sprintf("Exception occurred in %s %s: %v", family, chunk.Fun, err), 1, nil
		}
		return []any{callResult(family, request, call, chunk.Full)}, err
	}, err
}

func callResult(family string, request bus.Run, call bus.RunProgress, full bool) any {
	tag := "salt/run/" + call.JID
	if request.Wheel {
		tag = "salt/wheel/" + call.JID
	}
	data := value.NewDict("fun", family+"."+request.Fun, "jid", call.JID, "user", call.User, "tag", tag,
		"_stamp", bus.Stamp(time.Now()), "return", call.Return, "success", call.Retcode == 0)
	switch {
	case request.Async:
		return data.Pick("tag", "jid")
	case request.Wheel:
		return value.NewDict("tag", tag, "data", data)
	case full:
		data.Delete("tag")
		return value.NewDict("data", data, "tag", tag+"/ret")
	}
	return call.Return
}
