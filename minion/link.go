package minion

import (
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/compile"
)

// maxCalls keeps thousands of jobs at once within what the master takes from one connection.
const maxCalls = 64

type linkOptions struct {
	Timeout time.Duration `arg:"request_channel_timeout" default:"60" doc:"how long a job waits for a master that is away"`
	Tries   int           `arg:"request_channel_tries" default:"3" doc:"how many times"`
}

// link is a machine's way to one master. Its calls wait for a connection, and those that only read are made
// again if it breaks.
type link struct {
	linkOptions
	// post hands over an entry for the master's log.
	post  func(ctx context.Context, entry bus.Entry) error
	turns chan struct{}

	mu        sync.Mutex
	client    *bus.Client
	refusal   error         // why there will be no other client
	connected chan struct{} // closed when either is next set
}

func newLink(m *host.Machine) (*link, error) {
	l := &link{turns: make(chan struct{}, maxCalls), connected: make(chan struct{})}
	m.Link = host.Link{Files: remoteFiles{link: l}, Pillar: l, Master: l}
	return l, m.Config.Decode(&l.linkOptions)
}

func (l *link) use(client *bus.Client, refusal error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.connected)
	l.client, l.refusal, l.connected = client, refusal, make(chan struct{})
}

func (l *link) isUp() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.client != nil && !l.client.IsClosed()
}

func (l *link) await(ctx context.Context) (*bus.Client, error) {
	for {
		l.mu.Lock()
		client, refusal, next := l.client, l.refusal, l.connected
		l.mu.Unlock()
		if refusal != nil || client != nil && !client.IsClosed() {
			return client, refusal
		}
		select {
		case <-next:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(l.Timeout * time.Duration(l.Tries)):
			return nil, errors.New("the master cannot be reached")
		}
	}
}

// once makes a call whose outcome is unknown if the connection breaks.
func (l *link) once(ctx context.Context, call func(*bus.Client) error) error {
	client, err := l.await(ctx)
	if err != nil {
		return err
	}
	select {
	case l.turns <- struct{}{}:
		defer func() { <-l.turns }()
		return call(client)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (l *link) retry(ctx context.Context, call func(*bus.Client) error) (err error) {
	for range max(l.Tries, 1) {
		if err = l.once(ctx, call); !errors.Is(err, bus.ErrDisconnected) {
			break
		}
	}
	return err
}

func (l *link) read(ctx context.Context, verb string, request, answer any) error {
	return l.retry(ctx, func(c *bus.Client) error { return c.Call(ctx, verb, request, answer) })
}

// Compile implements [host.PillarSource].
func (l *link) Compile(ctx context.Context, req host.PillarRequest) (pillar *value.Dict, err error) {
	request := bus.PillarRequest{Grains: req.Grains, SaltEnv: req.SaltEnv, PillarEnv: req.PillarEnv, Override: req.Override}
	err = l.read(ctx, bus.VerbPillar, request, &pillar)
	return pillar, err
}

// Request implements [host.Master].
func (l *link) Request(ctx context.Context, verb string, load *value.Dict) (answer any, err error) {
	attempt := l.once
	if verb == compile.MasterOptionsVerb {
		attempt = l.retry
	}
	err = attempt(ctx, func(c *bus.Client) error { return c.Call(ctx, verb, load, &answer) })
	return answer, err
}

type jidKey struct{}

// Send implements [host.Master]. The event names the job that sent it, by which the master knows its cause.
func (l *link) Send(ctx context.Context, tag string, data any) error {
	jid, _ := ctx.Value(jidKey{}).(string)
	return l.post(ctx, bus.Entry{Kind: bus.EntryEvent, Tag: tag, JID: jid, Data: eventLoad(tag, data)})
}

func eventLoad(tag string, data any) *value.Dict {
	return value.NewDict("tag", tag, "data", data, "cmd", "_minion_event", "pretag", nil, "ts", time.Now().Unix())
}

// deliver returns once the master has stored the entries, which are parts.
func deliver(ctx context.Context, client *bus.Client, parts []byte) error {
	clock := binary.AppendVarint(nil, time.Now().UnixMilli())
	return client.Call(ctx, bus.VerbOutbox, bus.Raw(append(clock, parts...)), nil)
}
