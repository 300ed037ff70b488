// Package classic serves unmodified Salt minions over ZeroMQ. It proves who is asking, and leaves the answer to
// the commands that it is given.
//
// No connection names its minion, so each request is proven alone: by the session key of its id, and by a
// signature of that id's accepted key. A peer that is slow, silent or hostile holds up nobody at another address,
// and takes bounded memory. Jobs go out in the order given, at most once, and are never replayed. Every accepted
// classic minion can read them all; the key that they are sealed with changes before the next job once one of its
// holders is no longer accepted. The keys, and each minion's address, survive a restart.
package classic

import (
	"cmp"
	"context"
	"crypto/rsa"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"natron/bus"
	"natron/bus/classic/crypt"
	"natron/bus/server"
	"natron/internal/config"
	"natron/internal/work"
)

// Options are those of the master's config that concern the bridge.
type Options struct {
	On             bool          `arg:"classic_minions" default:"true" doc:"serve Salt's own minions; False leaves publish_port closed"`
	Port           int           `arg:"publish_port" doc:"the port on which classic minions get jobs"`
	MinimumVersion int           `arg:"minimum_auth_version" default:"3" doc:"2 lets in Salt minions older than 3006.12 and 3007.4, which can return as one another"`
	RequireSigned  bool          `arg:"require_minion_sign_messages" doc:"refuse returns that do not prove their sender, as protocol 3 always does"`
	RequestTTL     time.Duration `arg:"request_server_ttl" doc:"refuse a classic minion's request that is older than this; 0 is any age"`
	Rotate         bool          `arg:"rotate_aes_key" default:"true" doc:"change the key of classic jobs when a minion that holds it is removed"`
	KeyLife        time.Duration `arg:"publish_session" default:"86400" doc:"how long the keys of classic minions last; 0 is for ever"`
	SignWith       string        `arg:"publish_signing_algorithm" default:"PKCS1v15-SHA1" doc:"how classic jobs are signed"`
	MaxMessage     int           `arg:"classic_max_message_size" default:"67108864" doc:"the size of the largest request from a classic minion"`
	MaxConnections int           `arg:"classic_max_connections" default:"65536" doc:"how many ZeroMQ connections may be open; one address may have a quarter"`
	VouchOptions
}

// Fleet is what the bridge asks the master about minions.
type Fleet interface {
	// Decide files a key that is offered, and reports the attempt. Nothing proves that the peer holds it.
	Decide(ctx context.Context, claim server.Claim) (bus.Status, error)
	// AcceptedKey returns nil for an id that has none.
	AcceptedKey(id string) (*rsa.PublicKey, error)
	// IsNative reports whether the id is known to be a natron minion's.
	IsNative(id string) bool
	// MaybeClassic counts the accepted ids that are not.
	MaybeClassic() int
}

// Bridge is the master's end of both ports.
type Bridge struct {
	Options
	fleet    Fleet
	commands map[string]Command
	log      *slog.Logger
	identity *identity
	signer   crypt.Signer

	roster    *roster
	addresses *addresses
	outbox    outbox
	signingIn *semaphore.Weighted
	warnings  *rate.Limiter
}

// New loads the bridge's state. It returns nil if the options turn the bridge off.
func New(ctx context.Context, cfg *config.Config, key *rsa.PrivateKey, store *bus.Store, fleet Fleet, commands []Command, log *slog.Logger) (b *Bridge, err error) {
	b = &Bridge{
		fleet: fleet, commands: map[string]Command{}, log: log, outbox: outbox{wake: make(chan struct{}, 1)},
		signingIn: semaphore.NewWeighted(maxSigningIn), warnings: rate.NewLimiter(5, 100),
	}
	if err := b.readOptions(cfg); err != nil || !b.On {
		return nil, err
	}
	for _, command := range commands {
		b.commands[command.Name] = command
	}
	if b.identity, err = loadIdentity(cfg, key, b.VouchOptions); err != nil {
		return nil, err
	}
	b.addresses = newAddresses(b.MaxConnections, b.MaxMessage)
	b.roster, err = openRoster(ctx, store, b)
	return b, err
}

func (b *Bridge) readOptions(cfg *config.Config) error {
	if err := cfg.Decode(&b.Options); err != nil || !b.On {
		return err
	}
	var known bool
	b.signer, known = crypt.SignerNamed(b.SignWith)
	switch {
	case !known:
		return cfg.ErrorAt(errors.New("'publish_signing_algorithm' must be PKCS1v15-SHA1 or PKCS1v15-SHA224"), "publish_signing_algorithm")
	case b.RequireSigned && b.MinimumVersion < provenVersion:
		return cfg.ErrorAt(errors.New("'require_minion_sign_messages' needs minimum_auth_version 3"), "require_minion_sign_messages")
	case b.MaxMessage < smallMessage:
		return cfg.ErrorAt(fmt.Errorf("'classic_max_message_size' must be at least %d", smallMessage), "classic_max_message_size")
	}
	return nil
}

// Run publishes jobs to the subscribers that connect to a listener, until ctx ends.
func (b *Bridge) Run(ctx context.Context, subscribers net.Listener) error {
	var running sync.WaitGroup
	running.Go(func() { b.publishQueued(ctx) })
	running.Go(func() {
		for ended := false; !ended; {
			ended = work.Sleep(ctx, saveInterval) != nil
			b.roster.save(ctx)
		}
	})
	server.Accept(ctx, subscribers, &running, b.log, b.serveSubscriber)
	running.Wait()
	return nil
}

// KeyChanged has the bridge look at a minion's key again, or at all keys if id is "".
func (b *Bridge) KeyChanged(id string) { b.roster.recheck(id) }

// Address returns where a minion last proved itself from, if a subscriber is connected from there.
func (b *Bridge) Address(id string) (string, bool) {
	ip := b.roster.record(id).Address
	return ip, ip != "" && b.addresses.subscribed(ip)
}

// warn logs what anyone who can connect may cause, and so at a bounded rate.
func (b *Bridge) warn(message, id, ip string, more ...any) {
	if b.warnings.Allow() {
		b.log.Warn(message, append([]any{"minion", fmt.Sprintf("%.255s", cmp.Or(id, "unknown")), "address", ip}, more...)...)
	}
}
