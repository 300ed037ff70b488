// Package live draws an orchestration's progress on a terminal.
//
// It only reads events, so a slow or lost terminal changes nothing. No text from a minion reaches the terminal with
// its control characters, and a frame never exceeds the screen.
package live

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"natron/bus"
	"natron/orchestrate"
)

const (
	redrawEvery = 100 * time.Millisecond
	// lastEvents is how long the events may lag behind the result.
	lastEvents = 2 * time.Second

	// A line with wide characters is cut by the terminal, and does not wrap and so upset the count of rows.
	noWrap, wrap = "\x1b[?7l", "\x1b[?7h"
	clearLine    = "\x1b[K"
	clearBelow   = "\x1b[J"
)

// Follower is [bus.Log.Follow], or one that outlasts a restart of the master.
type Follower func(ctx context.Context, q bus.Query, handle func(bus.Event) error) error

// View is the part of a terminal that shows one orchestration.
type View struct {
	screen  *os.File
	color   bool
	stop    context.CancelFunc
	workers sync.WaitGroup
	read    chan struct{} // closed when no more events will come

	mu    sync.Mutex
	scene scene
	shown string
	drawn []int // the width of each line on the screen
}

// Open draws until [View.Close]. A user who may not read the log sees nothing.
func Open(ctx context.Context, screen *os.File, color bool, jid string, follow Follower) *View {
	v := &View{screen: screen, color: color, read: make(chan struct{})}
	ctx, v.stop = context.WithCancel(ctx)
	v.workers.Go(func() {
		defer close(v.read)
		if query, err := orchestrate.ProgressQuery(jid); err == nil {
			_ = follow(ctx, query, v.take) // the result comes another way, and with it any error that matters
		}
	})
	v.workers.Go(func() {
		ticker := time.NewTicker(redrawEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				v.redraw()
			}
		}
	})
	return v
}

func (v *View) take(e bus.Event) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.scene.began.IsZero() {
		v.scene.began = e.Time
	}
	if v.scene.Take(e); v.scene.Ended() {
		v.scene.now = e.Time
		return bus.ErrStop
	}
	return nil
}

// Lost shows, or stops showing, that the master has gone.
func (v *View) Lost(lost bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.scene.lost = lost
}

func (v *View) size() (width, height int) {
	width, height, err := term.GetSize(int(v.screen.Fd()))
	if err != nil || width == 0 {
		return 80, 24
	}
	return width, height
}

func (v *View) redraw() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.scene.JID == "" || v.scene.Ended() {
		return
	}
	width, height := v.size()
	v.scene.now = time.Now()
	v.replace(v.scene.frame(width-1, height-1), width)
}

// replace writes over the frame on the screen in one go, so that nothing flickers.
func (v *View) replace(lines []line, width int) {
	text, rows := paint(lines, v.color, clearLine+"\n"), 0
	if text == v.shown {
		return
	}
	for _, drawn := range v.drawn {
		rows += 1 + max(drawn-1, 0)/width // a terminal that was made narrower has wrapped them
	}
	v.shown, v.drawn = text, v.drawn[:0]
	for _, l := range lines {
		v.drawn = append(v.drawn, l.width())
	}
	fmt.Fprint(v.screen, "\r", strings.Repeat("\x1b[A", rows), noWrap, text, clearBelow, wrap)
}

// Close stops drawing. If the orchestration has ended, it clears the frame and returns a summary, which belongs
// below the result.
func (v *View) Close(ended bool) (summary string) {
	if ended {
		select {
		case <-v.read:
		case <-time.After(lastEvents):
		}
	}
	v.stop()
	v.workers.Wait()
	if !ended {
		return ""
	}
	width, height := v.size()
	if v.replace(nil, width); !v.scene.Ended() {
		return ""
	}
	return "\n" + paint(v.scene.frame(width-1, height-2), v.color, "\n")
}
