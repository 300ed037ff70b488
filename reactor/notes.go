package reactor

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/klauspost/compress/s2"
	"github.com/vmihailenco/msgpack/v5"

	"natron/bus"
	"natron/internal/value"
	"natron/reactor/rules"
)

// blockSize is how many events' notes are filed together. A trace reads one block for an event, however long the log.
const blockSize = 4096

// note is one thing that a trace shows below an event.
type note struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // msgpack reads its tag

	Seq uint64
	// Rule is an ID, or in a note with no text the digest of one.
	Rule string
	// Text is a [rules.Verdict] or a sentence. A note with none says that the rule's firing caused the event With.
	Text string
	With uint64
}

// notes are those that have yet to be stored, by block.
type notes map[uint64][]note

func (s *session) note(n note) {
	if s.notes == nil {
		s.notes = notes{}
	}
	s.notes[n.Seq/blockSize] = append(s.notes[n.Seq/blockSize], n)
	s.touch()
}

// Decide implements [rules.Sink].
func (s *session) Decide(d rules.Decision) {
	s.note(note{Seq: d.Seq, Rule: d.Rule, Text: string(d.Verdict), With: d.With})
}

// noteCause indexes an event by its cause, unless a trace finds it by its job's or its call's id.
func (s *session) noteCause(e bus.Event) {
	if e.Cause.Seq == 0 {
		return
	}
	if _, part := splitJobTag(e.Tag); part == "" || part == "new" {
		rule, _, _ := strings.Cut(e.Cause.Key, "-")
		s.note(note{Seq: e.Cause.Seq, Rule: rule, With: e.Seq})
	}
}

// splitJobTag says which of the events of a job or a call has a tag: new, ret, or another that only repeats new.
// The family is the start of their tags.
func splitJobTag(tag string) (family, part string) {
	for _, prefix := range []string{"salt/job/", "salt/run/", "salt/wheel/"} {
		if rest, ok := strings.CutPrefix(tag, prefix); ok {
			jid, rest, _ := strings.Cut(rest, "/")
			if part, _, _ = strings.Cut(rest, "/"); part == "new" || part == "ret" || part == "publish" {
				return tag[:len(prefix)+len(jid)], part
			}
		}
	}
	if len(tag) == 20 && strings.Trim(tag, "0123456789") == "" {
		return "salt/job/" + tag, "publish"
	}
	return "", ""
}

func (n notes) store(ctx context.Context, bucket *bus.Bucket) error {
	for block, list := range n {
		packed, err := msgpack.Marshal(list)
		if err == nil {
			err = bucket.Put(ctx, fmt.Sprint(block, "/", rand.Text()[:12]), value.Bytes(s2.Encode(nil, packed)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// notebook reads stored notes, each block once.
type notebook struct {
	bucket *bus.Bucket
	blocks notes
}

// about returns the notes on an event, in order and each once.
func (b notebook) about(ctx context.Context, seq uint64) ([]note, error) {
	block := seq / blockSize
	if _, read := b.blocks[block]; !read {
		b.blocks[block] = nil
		if err := b.bucket.Each(ctx, fmt.Sprint(block), func(_ string, v any) error {
			stored, _ := v.(value.Bytes)
			var list []note
			packed, err := s2.Decode(nil, []byte(stored))
			if err == nil {
				err = msgpack.Unmarshal(packed, &list)
			}
			b.blocks[block] = append(b.blocks[block], list...)
			return err
		}); err != nil {
			return nil, err
		}
	}
	var found []note
	seen := map[note]bool{}
	for _, n := range b.blocks[block] {
		if n.Seq == seq && !seen[n] {
			found, seen[n] = append(found, n), true
		}
	}
	return found, nil
}
