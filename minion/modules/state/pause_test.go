package state

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"natron/minion/host"
	"natron/sls/compile"
)

func TestPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := new(host.Machine).NewHost(host.Job{})
		must := func(_ any, err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		before, done := host.Part[pauses](h.Machine).open("7")
		must(pause(t.Context(), h, pauseArgs{holdArgs{"7", "b"}, 0}))
		must(pause(t.Context(), h, pauseArgs{holdArgs{"7", "c"}, time.Minute}))
		must(softKill(t.Context(), h, holdArgs{"7", "d"}))
		passed := make(chan error, 4)
		go func() {
			for _, id := range []string{"a", "b", "c", "d"} {
				passed <- before(t.Context(), &compile.Chunk{ID: id})
			}
		}()
		if time.Sleep(time.Hour); len(passed) != 1 {
			t.Fatalf("%d states passed a pause before the second", len(passed))
		}
		must(resume(t.Context(), h, holdArgs{"7", "b"}))
		if err := errors.Join(<-passed, <-passed, <-passed); err != nil || !errors.Is(<-passed, errSoftKill) {
			t.Fatalf("the run was not resumed and then stopped: %v", err)
		}
		done()
		if _, err := resume(t.Context(), h, holdArgs{"7", everyID}); err == nil {
			t.Error("a run that has ended was resumed")
		}
	})
}
