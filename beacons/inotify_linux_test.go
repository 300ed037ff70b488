package beacons

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"natron/minion/host"
)

// saw wants this change to be the next that is reported.
func (r *rig) saw(path, change string) {
	r.Helper()
	if got, want := r.next(), "{'path': '@/"+path+"', 'change': '"+change+"'}"; !strings.HasSuffix(got, want) {
		r.Fatalf("got %s, want %s", got, want)
	}
}

func (r *rig) mkdir(name string) { must(r.T, os.MkdirAll(filepath.Join(r.dir, name), 0o700)) }

func TestInotifyWatchesThePath(t *testing.T) {
	r := serve(t, t.TempDir(), "inotify: [{files: {'@/etc/app/conf': {mask: [modify]}}}]")
	const conf = "etc/app/conf"
	replace := func() {
		r.write("new", "x")
		r.move("new", conf)
	}
	edit := func() {
		r.Helper()
		r.write(conf, "x")
		r.saw(conf, "IN_MODIFY")
	}
	r.mkdir("etc/app")
	replace()
	r.saw(conf, "IN_CREATE")
	edit()
	replace()
	r.saw(conf, "IN_IGNORED")
	edit()

	r.move("etc", "old")
	r.saw(conf, "IN_IGNORED")
	r.write("old/app/conf", "no longer at the path")
	must(t, os.Symlink("old", filepath.Join(r.dir, "etc")))
	r.saw(conf, "IN_CREATE")
	edit()
	must(t, os.Remove(filepath.Join(r.dir, conf)))
	r.saw(conf, "IN_IGNORED")
}

func TestInotifyFollowsATree(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "tree/a/b"), 0o700))
	r := serve(t, dir, "inotify: [{files: {'@/tree': {mask: [close_write], recurse: true, auto_add: true, exclude: ['*.tmp']}}}]")
	r.write("tree/a/b/skipped.tmp", "")
	r.write("tree/a/b/one", "")
	r.saw("tree/a/b/one", "IN_CLOSE_WRITE")
	r.move("tree/a", "outside")
	r.write("outside/b/unseen", "")
	r.mkdir("tree/c/d")
	r.write("tree/c/d/quick", "") // perhaps before its folder is watched
	r.saw("tree/c/d/quick", "IN_CLOSE_WRITE")
}

func TestInotifyCoalesces(t *testing.T) {
	r := serve(t, t.TempDir(), "inotify: [{files: {'@': {mask: [close_write]}}}, {coalesce: true}, {interval: 0.5}]")
	for _, name := range []string{"a", "b", "a", "b", "a", "c"} {
		r.write(name, "x")
	}
	for _, name := range []string{"a", "b", "c"} {
		r.saw(name, "IN_CLOSE_WRITE")
	}
}

func TestInotifyReportsAnOverflow(t *testing.T) {
	text, err := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
	must(t, err)
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if limit > 100000 {
		t.Skip("the kernel's queue is too long to fill")
	}
	dir := t.TempDir()
	// While changes are gathered for coalesce, nothing reads the queue.
	r := serve(t, dir, "inotify: [{files: {'@': {mask: [attrib]}}}, {coalesce: true}, {interval: 1}]")
	r.write("a", "")
	r.write("b", "")
	for i, end := 0, time.Now().Add(30*time.Second); time.Now().Before(end); i++ {
		must(t, os.Chmod(filepath.Join(dir, "ab"[i%2:i%2+1]), 0o600))
		if len(r.events) > 0 && strings.Contains(<-r.events, "IN_Q_OVERFLOW") {
			return
		}
	}
	t.Fatal("no overflow was reported")
}

func TestOnlyWhatAStateRunMayHaveCausedIsDropped(t *testing.T) {
	r := serve(t, t.TempDir(), "inotify: [{files: {'@': {mask: [close_write]}}}, {disable_during_state_run: true}]")
	run := func(states func(context.Context)) {
		ctx, end, err := r.NewHost(host.Job{}).BeginStateRun(t.Context(), host.Queueing{Wait: true})
		must(t, err)
		states(ctx)
		if len(r.events) > 0 {
			t.Errorf("during the run came %s", <-r.events)
		}
		end()
	}
	for range 20 {
		run(func(ctx context.Context) {
			r.write("managed", "x")
			host.NoteChange(ctx, "file", filepath.Join(r.dir, "managed"))
			r.write("other", "x")
		})
		r.saw("other", "IN_CLOSE_WRITE")
		r.write("between", "x") // a reader that is a whole run behind may report that run's changes
		r.saw("between", "IN_CLOSE_WRITE")
		run(func(ctx context.Context) {
			r.write("by-a-command", "x")
			host.NoteChange(ctx, "cmd", "touch")
		})
		r.write("just-after", "x")
		r.saw("just-after", "IN_CLOSE_WRITE")
	}
}

func TestAFileThatAStateRunReplacedIsNotReported(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "mark"), nil, 0o600))
	r := serve(t, dir, "inotify: [{files: {'@/conf': {mask: [close_write]}, '@/mark': {mask: [close_write]}}}, {disable_during_state_run: true}]")
	replace := func() {
		r.write("new", "x")
		r.move("new", "conf")
	}
	for range 100 {
		ctx, end, err := r.NewHost(host.Job{}).BeginStateRun(t.Context(), host.Queueing{Wait: true})
		must(t, err)
		replace()
		host.NoteChange(ctx, "file", filepath.Join(dir, "conf"))
		end()
		r.write("mark", "x")
		r.saw("mark", "IN_CLOSE_WRITE")

		replace()
		r.saw("conf", "IN_IGNORED")
	}
}
