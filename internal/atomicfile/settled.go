package atomicfile

import "time"

// Settled reports whether a file's time is old enough that any further change would give it another. Two changes
// within one tick of the file system's clock leave the same time, and some file systems count whole seconds.
func Settled(t time.Time) bool {
	tick := 50 * time.Millisecond
	if t.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return time.Since(t) > tick
}
