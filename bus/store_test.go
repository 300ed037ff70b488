package bus_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"natron/bus"
	"natron/bus/server"
	"natron/internal/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, dir string, maxBytes int64) *server.Server {
	srv := must(server.Start(t.Context(), server.Options{Node: "test", DataDir: dir, MaxBytes: maxBytes, Log: slog.New(slog.DiscardHandler)}))
	t.Cleanup(srv.Close)
	return srv
}

func numbered(from, to int) (events []bus.Event) {
	for n := from; n < to; n++ {
		events = append(events, bus.Event{Tag: fmt.Sprint("n/", n), ID: fmt.Sprint(n), Data: value.NewDict("n", n)})
	}
	return events
}

func TestLogKeepsOrderAndDropsRepeatsAcrossARestart(t *testing.T) {
	dir := t.TempDir()
	srv := open(t, dir, 0)
	must(srv.Store.Append(t.Context(), numbered(0, 1200)...))
	srv.Close()
	store := open(t, dir, 0).Store
	receipts := must(store.Append(t.Context(), numbered(1190, 1210)...))
	if !receipts[0].Duplicate || receipts[0].Seq != 1191 || receipts[19] != (bus.Receipt{Seq: 1210}) {
		t.Errorf("receipts: %v", receipts)
	}
	for name, read := range map[string]func(context.Context, bus.Query, func(bus.Event) error) error{"scan": store.Scan, "follow": store.Follow} {
		next := 5
		err := read(t.Context(), bus.Query{Globs: []string{"n/*"}, After: 5}, func(e bus.Event) error {
			if e.Data.Int("n") != next || e.Seq != uint64(next+1) {
				return fmt.Errorf("event %d is %v", next, e)
			}
			if next++; next == 1210 {
				return bus.ErrStop
			}
			return nil
		})
		if err != nil || next != 1210 {
			t.Errorf("%s reached %d: %v", name, next, err)
		}
	}
}

func TestReaderIsToldWhatRetentionTook(t *testing.T) {
	store := open(t, t.TempDir(), 64<<10).Store
	must(store.Append(t.Context(), numbered(0, 1000)...))
	var gap [2]uint64
	var first uint64
	err := store.Follow(t.Context(), bus.Query{After: 10, Gap: func(a, b uint64) { gap = [2]uint64{a, b} }}, func(e bus.Event) error {
		first = e.Seq
		return bus.ErrStop
	})
	if err != nil || gap != [2]uint64{11, first - 1} {
		t.Errorf("the gap was %v, and the first event %d: %v", gap, first, err)
	}
}

func TestBucket(t *testing.T) {
	ctx := t.Context()
	bucket := must(open(t, t.TempDir(), 0).Store.Bucket(ctx, "test", 0))
	large := strings.Repeat("x", 3<<20)
	revision := must(bucket.Swap(ctx, "run/a b.c", large, 0))
	if _, err := bucket.Swap(ctx, "run/a b.c", 1, 0); !errors.Is(err, bus.ErrConflict) {
		t.Errorf("creating twice gave %v", err)
	}
	if v, _, err := bucket.Get(ctx, "run/a b.c"); v != large {
		t.Errorf("a large value did not come back: %v", err)
	}
	must(bucket.Swap(ctx, "run/a b.c", 2, revision))
	if _, err := bucket.Swap(ctx, "run/a b.c", 3, revision); !errors.Is(err, bus.ErrConflict) {
		t.Errorf("a stale revision gave %v", err)
	}
	must(0, errors.Join(bucket.Put(ctx, "runs", 4), bucket.Delete(ctx, "run")))
	var left []string
	must(0, bucket.Each(ctx, "", func(key string, v any) error {
		left = append(left, fmt.Sprint(key, "=", v))
		return nil
	}))
	if fmt.Sprint(left) != "[runs=4]" {
		t.Errorf("left: %v", left)
	}
}

func TestDataOfAnotherFormatIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "format"), []byte("99\n"), 0o600))
	if _, err := bus.ClaimDataDir(dir); err == nil || !strings.Contains(err.Error(), `format "99"`) {
		t.Errorf("got %v", err)
	}
}
