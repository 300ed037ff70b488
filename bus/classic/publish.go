package classic

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"sync"
	"time"

	"natron/bus"
	"natron/bus/classic/crypt"
	"natron/bus/classic/zmtp"
	"natron/internal/value"
)

// redialTime is how long a Salt minion may take to find that the master is back.
const redialTime = 12 * time.Second

// Publication is a job on its way to publish_port.
type Publication struct {
	// Deadline is how long it may be held back, just after a start, for minions to connect again.
	Deadline time.Time
	// Prepare is called once, at its turn. It returns the job, which the bridge may change, and the ids that it is
	// for. With no ids, nothing is sent.
	Prepare func(Audience) (load *value.Dict, ids []string)
}

type outbox struct {
	wake chan struct{}

	mu    sync.Mutex
	queue []Publication
}

func (o *outbox) signal() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Publish queues a job. It never waits.
func (b *Bridge) Publish(p Publication) {
	b.outbox.mu.Lock()
	b.outbox.queue = append(b.outbox.queue, p)
	b.outbox.mu.Unlock()
	b.outbox.signal()
}

func (o *outbox) take() (queue []Publication) {
	o.mu.Lock()
	defer o.mu.Unlock()
	queue, o.queue = o.queue, nil
	return queue
}

// soonest returns the first deadline in the queue, or latest if that is sooner.
func (o *outbox) soonest(latest time.Time) time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, p := range o.queue {
		if p.Deadline.Before(latest) {
			latest = p.Deadline
		}
	}
	return latest
}

func (b *Bridge) publishQueued(ctx context.Context) {
	expected, backBy := b.fleet.MaybeClassic(), time.Now().Add(redialTime)
	b.roster.recheck("") // keys may have gone while the master was down
	var serial int64
	for ctx.Err() == nil {
		var due <-chan time.Time
		if expected > 0 && b.addresses.subscriberCount() >= expected {
			expected = 0
		}
		if wait := time.Until(b.outbox.soonest(backBy)); expected > 0 && wait > 0 {
			due = time.After(wait)
		} else {
			for _, p := range b.outbox.take() {
				if err := b.publish(ctx, p, &serial); err != nil && ctx.Err() == nil {
					b.log.Error("A job could not be sent to classic minions", "error", err)
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-b.outbox.wake:
		case <-due:
		}
	}
}

func (b *Bridge) publish(ctx context.Context, p Publication, serial *int64) error {
	key, err := b.roster.freshKey(ctx)
	if err != nil {
		return err
	}
	to := b.addresses.audience(b.roster)
	load, ids := p.Prepare(to)
	if len(ids) == 0 || to.Empty() {
		return nil
	}
	// A minion drops a job whose serial has not risen. Jids rise across a restart even if the clock is set back.
	began, _ := bus.ParseJID(load.Text("jid"))
	*serial = max(*serial+1, time.Now().UnixMicro(), began.UnixMicro())
	message, err := b.sealJob(key, load.Set("serial", int(*serial)))
	if err != nil {
		return err
	}
	topics := sync.OnceValue(func() map[string]bool { return topicsOf(ids) })
	isTarget := func(topic string) bool { return topics()[topic] }
	for _, s := range to.subscribers {
		s.offer(message, isTarget)
	}
	return nil
}

func (b *Bridge) sealJob(key *crypt.Key, load *value.Dict) ([]byte, error) {
	packed, err := value.Pack(load)
	if err != nil {
		return nil, err
	}
	sealed := key.Seal("", packed)
	signature, err := b.signer.Sign(b.identity.key, sealed)
	if err != nil {
		return nil, err
	}
	body, err := value.Pack(value.NewDict("enc", "aes", "load", value.Bytes(sealed), "sig", value.Bytes(signature), "sig_algo", b.SignWith))
	return zmtp.Message(body), err
}

// Topic is what a minion with zmq_filtering subscribes to.
func Topic(id string) string {
	digest := sha1.Sum([]byte(id))
	return hex.EncodeToString(digest[:])
}

func topicsOf(ids []string) map[string]bool {
	topics := make(map[string]bool, len(ids))
	for _, id := range ids {
		topics[Topic(id)] = true
	}
	return topics
}
