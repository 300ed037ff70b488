package classic

import (
	"context"
	"net"
	"slices"
	"sync"

	"natron/bus/classic/zmtp"
)

const (
	maxSubscription = 256
	maxTopics       = 8
	// A subscriber that is further behind is cut off, and dials again. All share the bytes of a job.
	maxQueued      = 10_000
	maxQueuedBytes = 64 << 20
)

// subscriber is one connection to publish_port.
type subscriber struct {
	conn *zmtp.Conn

	mu      sync.Mutex
	topics  []string
	queue   [][]byte
	bytes   int
	writing bool
	writer  sync.WaitGroup
	closed  bool
}

func (b *Bridge) serveSubscriber(_ context.Context, raw net.Conn) error {
	return b.serve(raw, zmtp.Pub, func(conn *zmtp.Conn, from *address) error {
		s := &subscriber{conn: conn}
		defer s.writer.Wait()
		defer s.close()
		defer b.addresses.setSubscribed(from, s, false)
		for {
			frames, err := conn.Receive(maxSubscription, nil)
			if err != nil {
				return err
			}
			b.addresses.setSubscribed(from, s, s.subscribe(frames[0]))
			b.outbox.signal()
		}
	})
}

// subscribe takes a message that adds or cancels a topic, and reports whether any is left.
func (s *subscriber) subscribe(message []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(message) > 0 && message[0] <= 1 {
		topic := string(message[1:])
		s.topics = slices.DeleteFunc(s.topics, func(other string) bool { return other == topic })
		if message[0] == 1 && len(s.topics) < maxTopics {
			s.topics = append(s.topics, topic)
		}
	}
	return len(s.topics) > 0
}

// offer queues a job in the form that the subscriptions call for, if any does. It never waits.
func (s *subscriber) offer(message []byte, isTarget func(topic string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	parts := [][]byte{message}
	if !slices.Contains(s.topics, "") {
		i := slices.IndexFunc(s.topics, isTarget)
		if i < 0 {
			return
		}
		parts = [][]byte{zmtp.Prefix([]byte(s.topics[i])), message}
	}
	if len(s.queue) >= maxQueued || s.bytes > maxQueuedBytes {
		s.cut()
	}
	if s.closed {
		return
	}
	s.queue, s.bytes = append(s.queue, parts...), s.bytes+len(message)
	if !s.writing {
		s.writing = true
		s.writer.Go(s.write)
	}
}

func (s *subscriber) write() {
	for batch := s.take(); batch != nil; batch = s.take() {
		if err := s.conn.Send(batch...); err != nil {
			s.close()
		}
	}
}

func (s *subscriber) take() (batch [][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch, s.queue, s.bytes = s.queue, nil, 0
	s.writing = batch != nil
	return batch
}

func (s *subscriber) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cut()
}

func (s *subscriber) cut() {
	s.closed, s.queue = true, nil
	_ = s.conn.Close() // it may be closed already
}
