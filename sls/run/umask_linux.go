package run

import (
	"fmt"
	"runtime"
	"syscall"
)

// withUmask does work on a thread that has a umask of its own, so that other jobs keep theirs.
func withUmask(mask int, work func()) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // and never unlocked: the thread ends with the goroutine
		if err := syscall.Unshare(syscall.CLONE_FS); err != nil {
			done <- fmt.Errorf("cannot set the umask for one state: %w", err)
			return
		}
		syscall.Umask(mask)
		work()
		done <- nil
	}()
	return <-done
}
