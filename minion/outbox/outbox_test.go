package outbox

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"natron/bus"
	"natron/internal/value"
)

type failer interface{ Fatal(...any) }

func check(t failer, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func open(t failer, path string, maxBytes int64) *Outbox {
	o, err := Open(path, Limits{maxBytes, time.Hour}, slog.New(slog.DiscardHandler))
	check(t, err)
	return o
}

func entry(kind bus.EntryKind, jid, text string) bus.Entry {
	return bus.Entry{Kind: kind, Tag: "t", JID: jid, Data: value.NewDict("text", text)}
}

// deliver takes the next batch out, and returns its texts.
func deliver(t failer, o *Outbox) (texts []string, dropped int) {
	batch, err := o.Next(context.Background())
	check(t, err)
	for part, rest, err := bus.CutPart(batch.Parts); err == nil; part, rest, err = bus.CutPart(rest) {
		var e bus.Entry
		check(t, bus.Decode(part, &e))
		texts = append(texts, e.Data.Text("text"))
	}
	return texts, o.Done(batch)
}

func TestEverythingLeavesOnceAndInOrder(t *testing.T) {
	dir, count := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		count++
		path := filepath.Join(dir, fmt.Sprint(count))
		o := open(t, path, 1<<30)
		defer func() { check(t, o.Close()) }()
		var want, running, taken []string
		add := func(kind bus.EntryKind, jid, text string) {
			check(t, o.Add(entry(kind, jid, text)))
			want = append(want, text)
		}
		t.Repeat(map[string]func(*rapid.T){
			"event": func(t *rapid.T) {
				add(bus.EntryEvent, "", fmt.Sprint(len(want), strings.Repeat(".", rapid.SampledFrom([]int{0, 0, 150_000}).Draw(t, "size"))))
			},
			"begin": func(t *rapid.T) {
				jid := fmt.Sprintf("%020d", len(taken))
				if first, err := o.Take(jid, new(entry(bus.EntryReturn, jid, "interrupted "+jid))); !first {
					t.Fatal("a new job was refused: ", err)
				}
				running, taken = append(running, jid), append(taken, jid)
			},
			"end": func(*rapid.T) {
				if len(running) > 0 {
					add(bus.EntryReturn, running[0], "done "+running[0])
					running = running[1:]
				}
			},
			"deliver": func(t *rapid.T) {
				if len(want) > 0 {
					got, _ := deliver(t, o)
					if !slices.Equal(got, want[:min(len(got), len(want))]) {
						t.Fatalf("got %.30q, want %.30q", got, want)
					}
					want = want[len(got):]
				}
			},
			"compact": func(*rapid.T) { o.compact() },
			"die": func(t *rapid.T) {
				o.mu.Lock()
				_, err := o.journal.file.WriteAt(header(recordEntry, []byte("torn")), o.journal.size)
				check(t, err)
				check(t, o.journal.file.Close())
				o.journal.file = nil
				o.mu.Unlock()
				o = open(t, path, 1<<30)
				for _, jid := range running {
					want = append(want, "interrupted "+jid)
				}
				running = nil
			},
			"": func(t *rapid.T) {
				if o.Empty() != (len(want) == 0) {
					t.Fatalf("%d entries should be waiting", len(want))
				}
				for _, jid := range taken {
					if again, _ := o.Take(jid, nil); again {
						t.Fatalf("job %s would run twice", jid)
					}
				}
			},
		})
	})
}

func TestFullOutboxDropsBeaconsFirstAndCountsThem(t *testing.T) {
	o := open(t, "", 1000)
	for _, kind := range []bus.EntryKind{bus.EntryBeacon, bus.EntryEvent, bus.EntryBeacon, bus.EntryEvent, bus.EntryEvent} {
		check(t, o.Add(entry(kind, "", string(kind[:1])+strings.Repeat(".", 220))))
	}
	if err := o.Add(entry(bus.EntryEvent, "", strings.Repeat(".", 220))); err == nil {
		t.Error("an event was taken past the limit")
	}
	check(t, o.Add(entry(bus.EntryReturn, "1", "r"+strings.Repeat(".", 220))))
	texts, dropped := deliver(t, o)
	if got := fmt.Sprintf("%.1s", texts); got != "[e e e r]" || dropped != 3 {
		t.Errorf("delivered %s, and dropped %d", got, dropped)
	}
}

func FuzzLoad(f *testing.F) {
	encoded, err := entry(bus.EntryReturn, "1", "text").Encode()
	check(f, err)
	f.Add(byte(recordEntry), encoded, []byte("tail"))
	f.Add(byte(recordGone), []byte{200}, []byte{255, 255, 255, 255, 0, 0, 0, 0, 'E'})
	f.Fuzz(func(t *testing.T, kind byte, content, tail []byte) {
		path := filepath.Join(t.TempDir(), "outbox")
		check(t, os.WriteFile(path, slices.Concat(header(kind, content), content, tail), 0o600))
		o := open(t, path, 1<<20)
		check(t, o.Add(entry(bus.EntryEvent, "", "new")))
		check(t, o.Close())
		if again := open(t, path, 1<<20); again.Empty() || again.Close() != nil {
			t.Error("what was added after the damage is gone")
		}
	})
}
