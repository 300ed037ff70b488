package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"natron/bus"
	"natron/internal/e2e/fleettest"
)

// smallDisk mounts a file system on dir, and returns functions that fill it to the last byte and empty it again.
func smallDisk(t *testing.T, dir string) (fill, free func()) {
	must(t, os.MkdirAll(dir, 0o755))
	must(t, unix.Mount("small", dir, "tmpfs", 0, "size=32m"))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	filler := filepath.Join(dir, "filler")
	fill = func() {
		if os.WriteFile(filler, make([]byte, 32<<20), 0o600) == nil {
			t.Fatal("the disk is not full")
		}
	}
	return fill, func() { must(t, os.Remove(filler)) }
}

func TestMasterWithAFullDisk(t *testing.T) {
	t.Parallel()
	inSandbox(t, func(fs.FS) {
		f := fleettest.New(t, "")
		fill, free := smallDisk(t, filepath.Join(f.Dir, "var/lib/salt"))
		f.StartMaster()
		f.StartMinions("web1")
		job := bus.Publish{Target: "web1", Fun: "cmd.run", Async: true, Arg: []any{"cd " + f.Dir + "; until test -e go; do sleep 0.02; done; echo kept; touch ended"}}
		must(t, f.Client().Call(t.Context(), bus.VerbPublish, job, nil))

		fill()
		f.Write("go", "")
		if err := f.Client().Call(t.Context(), bus.VerbPublish, job, nil); err == nil || !strings.Contains(err.Error(), "disk is full") {
			t.Errorf("a job gave %v", err)
		}
		if _, err := f.Run("event.send", "any"); err == nil || !strings.Contains(err.Error(), "disk is full") {
			t.Errorf("a runner gave %v", err)
		}
		time.Sleep(2 * time.Second) // for the return to be turned away, and the store to meet the full disk
		free()

		f.Await(0, "salt/job/*/ret/web1", func(e bus.Event) bool { return e.Data.Get("return") == "kept" })
		pingAll(t, f, 1)
	})
}

func TestMinionWithAFullDiskStillRunsJobs(t *testing.T) {
	t.Parallel()
	inSandbox(t, func(fs.FS) {
		f := fleettest.New(t, "")
		fill, _ := smallDisk(t, filepath.Join(f.Dir, "minions/web1/var"))
		f.StartMaster()
		f.StartMinions("web1")
		fill()
		text := strings.Repeat("x", 20_000)
		if ending := f.Salt("web1", "cmd.run", "echo "+text)["web1"]; ending.Return != text {
			t.Errorf("the job ended as %.200v", ending)
		}
	})
}
