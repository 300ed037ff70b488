package orchestrate

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"natron/internal/module"
	"natron/internal/value"
)

func TestSizes(t *testing.T) {
	ids := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"}
	for _, c := range []struct {
		given any
		width int
		waves string
	}{
		{3, 3, "[['a', 'b', 'c'], ['d', 'e', 'f'], ['g', 'h', 'i'], ['j']]"},
		{"45%", 4, "[['a', 'b', 'c', 'd', 'e'], ['f', 'g', 'h', 'i', 'j']]"},
		{"%70", 7, "[['a', 'b', 'c', 'd', 'e', 'f', 'g'], ['h', 'i', 'j']]"},
		{"0.1%", 1, "[['a'], ['b'], ['c'], ['d'], ['e'], ['f'], ['g'], ['h'], ['i'], ['j']]"},
	} {
		var size Size
		if err := module.Convert(&size, c.given); err != nil {
			t.Fatal(err)
		}
		if width, waves := size.Width(len(ids)), value.Repr(value.From(divide(ids, []Size{size}))); width != c.width || waves != c.waves {
			t.Errorf("%v: a batch of %d, and the waves %s", c.given, width, waves)
		}
	}
	for _, bad := range []any{0, "0%", -1, 1.5, "NaN", "inf%", "many", "", true, value.NewList(1)} {
		if module.Convert(new(Size), bad) == nil {
			t.Errorf("%v was taken for a size", bad)
		}
	}
}

func TestScheduleKeepsItsLimits(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		s := schedule{width: rapid.IntRange(0, 4).Draw(r, "width"), rest: time.Duration(rapid.IntRange(0, 2).Draw(r, "rest"))}
		admissions := rapid.IntRange(0, 30).Draw(r, "admissions")
		waveOf, takes := map[string]int{}, map[string]time.Duration{}
		var all []string
		for wave, times := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, 5), 1, 6), 1, 4).Draw(r, "waves") {
			for _, took := range times {
				id := strconv.Itoa(len(all))
				all, waveOf[id], takes[id] = append(all, id), wave, time.Duration(took)
			}
			s.waves = append(s.waves, all[len(all)-len(times):])
		}
		var mu sync.Mutex
		var started, busy []string
		broken := false
		s.admit = func(context.Context, int) (bool, error) { admissions--; return admissions >= 0, nil }
		s.work = func(ctx context.Context, ids []string, ended func()) error {
			return each(ctx, ids, func(_ context.Context, id string) error {
				mu.Lock()
				started, busy = append(started, id), append(busy, id)
				broken = broken || s.width > 0 && len(busy) > s.width || waveOf[busy[0]] != waveOf[id]
				mu.Unlock()
				time.Sleep(takes[id])
				mu.Lock()
				busy = slices.DeleteFunc(busy, func(other string) bool { return other == id })
				mu.Unlock()
				ended()
				return nil
			})
		}
		var err error
		synctest.Test(t, func(t *testing.T) { err = s.run(t.Context()) })
		if admissions < 0 {
			all = all[:len(started)]
		}
		if err != nil || broken || len(busy) > 0 || !slices.Equal(slices.Sorted(slices.Values(started)), slices.Sorted(slices.Values(all))) {
			r.Fatalf("error %v, over its limits %t, started %v, still busy %v", err, broken, started, busy)
		}
	})
}

func TestOnlyPlainIDsAreFilledIn(t *testing.T) {
	for id, plain := range map[string]bool{"web-1.example.com": true, "größe_2": true, "a;b": false, "$(x)": false, "a b": false, "-rf": false, "~": false, "a'": false} {
		if plainID(id) != plain {
			t.Errorf("%q: plain is not %t", id, plain)
		}
	}
}
