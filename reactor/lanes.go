package reactor

import (
	"context"
	"sync"
	"time"
)

const (
	// How long a firing that has yet to start holds up those of other rules. Only a minion is promised order.
	minionPatience = 500 * time.Millisecond
	otherPatience  = 100 * time.Millisecond
	// maxWaiting is how many firings may wait in main lanes before the reading of the log does.
	maxWaiting = 4096
)

// lanes starts firings. Each sender has a main lane, in which they start in order. A rule that takes too long there
// is given a side lane, until it has caught up. Senders that are no minion share the name "".
type lanes struct {
	spawn func(func())
	room  chan struct{}

	mu      sync.Mutex
	byKey   map[laneKey]*lane
	waiting int
}

// laneKey has no rule for a main lane.
type laneKey struct{ sender, rule string }

type lane struct {
	tasks   []task
	workers int
}

type task struct {
	rule  string
	start func()
}

func (l *lanes) init(spawn func(func())) {
	l.spawn, l.room, l.byKey = spawn, make(chan struct{}, 1), map[laneKey]*lane{}
}

func (l *lanes) add(sender, rule string, start func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting++
	l.push(laneKey{sender: sender}, task{rule, start})
}

func (l *lanes) push(key laneKey, t task) {
	if l.byKey[key] == nil {
		l.byKey[key] = &lane{}
	}
	to := l.byKey[key]
	to.tasks = append(to.tasks, t)
	if to.workers == 0 || key.sender == "" && key.rule != "" && to.workers < maxRenders {
		to.workers++
		l.spawn(func() { l.work(key) })
	}
}

// next ends its caller's work in the lane if there is no task.
func (l *lanes) next(key laneKey) (task, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	from := l.byKey[key]
	for len(from.tasks) > 0 {
		t := from.tasks[0]
		from.tasks[0], from.tasks = task{}, from.tasks[1:]
		if key.rule != "" {
			return t, true
		}
		if l.waiting--; l.waiting == maxWaiting/2 {
			signal(l.room)
		}
		side := laneKey{key.sender, t.rule}
		if l.byKey[side] == nil {
			return t, true
		}
		l.push(side, t)
	}
	if from.workers--; from.workers == 0 {
		delete(l.byKey, key)
	}
	return task{}, false
}

func (l *lanes) work(key laneKey) {
	for t, found := l.next(key); found; t, found = l.next(key) {
		if key.rule == "" {
			key = l.startInMain(key, t)
		} else {
			t.start()
		}
	}
}

// startInMain returns the lane that its caller is in afterwards. If the task is slow, that is the rule's side lane,
// and another worker has taken over the main one.
func (l *lanes) startInMain(main laneKey, t task) laneKey {
	patience, side, moved := minionPatience, laneKey{main.sender, t.rule}, make(chan struct{})
	if main.sender == "" {
		patience = otherPatience
	}
	timer := time.AfterFunc(patience, func() {
		defer close(moved)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.byKey[side] = &lane{workers: 1}
		l.spawn(func() { l.work(main) })
	})
	if t.start(); timer.Stop() {
		return main
	}
	<-moved
	return side
}

// awaitRoom keeps a backlog in the log, where it costs no memory. Main lanes never stall, so neither does this.
func (l *lanes) awaitRoom(ctx context.Context) error {
	l.mu.Lock()
	full := l.waiting >= maxWaiting
	l.mu.Unlock()
	if full {
		select {
		case <-l.room:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
