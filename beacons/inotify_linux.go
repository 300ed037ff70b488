package beacons

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"natron/internal/work"
)

const (
	readSize = 16 << 10
	// heldReads is how many reads wait for a state run to end. Further changes wait in the kernel.
	heldReads = 4096
)

func watchFiles(ctx context.Context, r *Run, s *inotifySettings) error {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return fmt.Errorf("inotify cannot start (see fs.inotify.max_user_instances): %w", err)
	}
	queue := os.NewFile(uintptr(fd), "inotify")
	defer queue.Close()
	ctx, end := context.WithCancel(ctx)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer end()
	context.AfterFunc(ctx, func() { _ = queue.SetReadDeadline(time.Now()) })

	w, err := newWatcher(fd, r, s.paths)
	if err != nil {
		return err
	}
	r.Ready()
	// Reading goes on while events are held, so that new folders are watched at once.
	held := make(chan []Event, heldReads)
	sender.Go(func() { sendHeld(ctx, r, held, end) })
	for buffer := make([]byte, readSize); ; {
		err := w.read(queue, buffer)
		if s.Coalesce && err == nil && len(w.events) > 0 {
			err = w.gather(ctx, buffer, r.Interval)
		}
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if len(w.events) > 0 {
			select {
			case held <- w.events:
			case <-ctx.Done():
			}
			w.events = nil
		}
	}
}

func sendHeld(ctx context.Context, r *Run, held <-chan []Event, end func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case events := <-held:
			for range len(held) {
				events = append(events, <-held...)
			}
			if r.Emit(ctx, events) > 0 && r.Once {
				end()
			}
		}
	}
}

// read sleeps until the kernel has something to tell.
func (w *watcher) read(queue *os.File, buffer []byte) error {
	n, err := queue.Read(buffer)
	if err != nil {
		return err
	}
	return w.decode(buffer[:n])
}

// gather adds what happens within a window, and keeps the last of equal events.
func (w *watcher) gather(ctx context.Context, buffer []byte, window time.Duration) error {
	err := work.Sleep(ctx, window)
	for full := true; full && err == nil; {
		var n int
		if n, err = unix.Read(w.fd, buffer); err == nil {
			full, err = n > len(buffer)-unix.SizeofInotifyEvent-unix.NAME_MAX-1, w.decode(buffer[:n])
		}
	}
	places, kept := map[[3]string]int{}, w.events[:0]
	for _, e := range w.events {
		key := [3]string{e.Tag, e.Path, e.Data.Text("change")}
		if at, seen := places[key]; seen {
			kept[at] = e
		} else {
			places[key], kept = len(kept), append(kept, e)
		}
	}
	if w.events = kept; errors.Is(err, unix.EAGAIN) {
		return nil
	}
	return err
}

func (w *watcher) decode(records []byte) error {
	for len(records) >= unix.SizeofInotifyEvent {
		word := func(i int) uint32 { return binary.NativeEndian.Uint32(records[4*i:]) }
		end := unix.SizeofInotifyEvent + int(word(3))
		w.handle(int(int32(word(0))), mask(word(1)), string(bytes.TrimRight(records[unix.SizeofInotifyEvent:end], "\x00")))
		records = records[end:]
	}
	return w.settle()
}
