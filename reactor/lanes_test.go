package reactor

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// starts runs tasks of the form {sender, rule, seconds} and returns "index@time" in the order in which they ended.
func starts(t *testing.T, tasks ...[3]string) (ended []string) {
	synctest.Test(t, func(t *testing.T) {
		var l lanes
		var all sync.WaitGroup
		var mu sync.Mutex
		l.init(all.Go)
		began := time.Now()
		for i, task := range tasks {
			takes, err := time.ParseDuration(task[2])
			if err != nil {
				t.Fatal(err)
			}
			l.add(task[0], task[1], func() {
				time.Sleep(takes)
				mu.Lock()
				defer mu.Unlock()
				ended = append(ended, fmt.Sprint(i, "@", time.Since(began)))
			})
		}
		if all.Wait(); len(l.byKey) > 0 || l.waiting > 0 {
			t.Errorf("lanes are left: %v", l.byKey)
		}
	})
	return ended
}

func TestLanes(t *testing.T) {
	for name, c := range map[string]struct {
		tasks [][3]string
		want  []string
	}{
		"one minion's start in order, another's beside them": {
			[][3]string{{"a", "x", "300ms"}, {"a", "y", "1ms"}, {"b", "x", "1ms"}}, []string{"2@1ms", "0@300ms", "1@301ms"},
		},
		"a slow rule keeps its own order, and is passed": {
			[][3]string{{"a", "x", "9s"}, {"a", "x", "1ms"}, {"a", "y", "1ms"}, {"a", "x", "2s"}, {"a", "y", "1ms"}},
			[]string{"2@501ms", "4@502ms", "0@9s", "1@9.001s", "3@11.001s"},
		},
		"the master's slow ones run side by side": {
			[][3]string{{"", "x", "9s"}, {"", "x", "5s"}, {"", "x", "6s"}}, []string{"1@5.1s", "2@6.1s", "0@9s"},
		},
	} {
		if got := starts(t, c.tasks...); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v; want %v", name, got, c.want)
		}
	}
}
