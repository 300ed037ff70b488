package beacons

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parse(t *testing.T, text string) *value.Dict {
	t.Helper()
	data, err := value.ParseYAML("test", text, false)
	must(t, err)
	return data.(*value.Dict)
}

// rig is a machine whose beacons are running. Each event is a line: the end of its tag, and its data.
type rig struct {
	*testing.T
	*host.Machine
	dir    string
	events chan string
}

// serve replaces @ in the beacons by the rig's folder.
func serve(t *testing.T, dir, beacons string, more ...module.Module) *rig {
	options := value.NewDict(Option, parse(t, strings.ReplaceAll(beacons, "@", dir)))
	r := &rig{T: t, dir: dir, events: make(chan string, 1<<15), Machine: &host.Machine{
		Config: &config.Config{ID: "box", CacheDir: filepath.Join(t.TempDir(), "cache"), Options: options},
		Log:    slog.New(slog.DiscardHandler), Functions: module.NewRegistry(append(All(), more...)...),
	}}
	ended := make(chan error)
	go func() {
		ended <- Serve(t.Context(), r.Machine, func(tag string, data *value.Dict) error {
			data.Delete("id")
			tag = strings.NewReplacer("salt/beacon/box/", "", "salt/minion/box/", "").Replace(tag)
			r.events <- strings.ReplaceAll(tag+" "+value.Repr(data), dir, "@")
			return nil
		})
	}()
	t.Cleanup(func() { must(t, <-ended) })
	for !r.Entries(Option).Live() {
		time.Sleep(time.Millisecond)
	}
	return r
}

// after lets time pass in a synctest bubble, and compares the events of that time, sorted.
func (r *rig) after(d time.Duration, want ...string) {
	r.Helper()
	time.Sleep(d)
	synctest.Wait()
	var got []string
	for range len(r.events) {
		got = append(got, <-r.events)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.Fatalf("got %q, want %q", got, want)
	}
}

func (r *rig) next() string {
	r.Helper()
	select {
	case event := <-r.events:
		return event
	case <-time.After(30 * time.Second):
		r.Fatal("no event came")
		return ""
	}
}

func (r *rig) write(name, text string) {
	r.Helper()
	file, err := os.OpenFile(filepath.Join(r.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(r.T, err)
	_, err = file.WriteString(text)
	must(r.T, errors.Join(err, file.Close()))
}

func (r *rig) move(from, to string) {
	r.Helper()
	must(r.T, os.Rename(filepath.Join(r.dir, from), filepath.Join(r.dir, to)))
}

var counter = Poll("counter", func(_ context.Context, _ *host.View, s *struct{ polls int }) ([]Event, error) {
	s.polls++
	return []Event{Data("n", s.polls)}, nil
}, "Count polls.")

func TestBadBeaconsLeaveTheOthersRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bomb := Poll("bomb", func(context.Context, *host.View, *struct{}) ([]Event, error) { panic("boom") }, "Panic.")
		r := serve(t, "@", "{empty: , load: [{averages: {1m: [1]}}], bomb: [], counter: []}", counter, bomb)
		r.after(time.Second,
			"beacon_error/bomb {'beacon': 'bomb', 'error': 'the beacon failed unexpectedly: boom'}",
			"beacon_error/empty {'beacon': 'empty', 'error': 'its settings must be a list of mappings'}",
			`beacon_error/load {'beacon': 'load', 'error': "'averages' is wrong: '1m' must be two numbers, [LOW, HIGH]"}`,
			"counter/ {'n': 1}")
		r.after(3*time.Second, "counter/ {'n': 2}", "counter/ {'n': 3}", "counter/ {'n': 4}")
	})
}

func TestUnchangedBeaconsKeepTheirState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := serve(t, "@", "once: [{beacon_module: counter}, {run_once: true}]", counter)
		use := func(beacons string) { must(t, r.Entries(Option).UsePillar(parse(t, "beacons: "+beacons))) }
		use("{counter: [{interval: 10}], b: [{beacon_module: counter}, {interval: 10}]}")
		r.after(9*time.Second, "once/ {'n': 1}")
		r.after(time.Second, "b/ {'n': 1}", "counter/ {'n': 1}")
		use("{counter: [{interval: 10}], b: [{beacon_module: counter}, {interval: 7}]}")
		r.after(10*time.Second, "b/ {'n': 1}", "counter/ {'n': 2}")
		use("{enabled: false, counter: [{interval: 10}]}")
		r.after(time.Hour)
		if IsOn(r.Entries(Option).List(false, true).Get("once")) {
			t.Error("a beacon that has run once is still listed as on")
		}
	})
}

// answering is a module with one function, which returns what answer holds.
func answering(name, function string, answer *atomic.Value) module.Module {
	return module.New(name, module.Func(function, func(context.Context, *host.Host, struct {
		Name string `arg:"name"`
	}) (any, error) {
		return answer.Load(), nil
	}, "").Ignoring("refresh"))
}

func TestServiceReportsAChangeThatLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Value
		running.Store(true)
		r := serve(t, "@", "service: [{services: {shop: {onchangeonly: true, emitatstartup: false, delay: 5}}}]", answering("service", "status", &running))
		r.after(time.Minute)
		running.Store(false)
		r.after(5 * time.Second)
		r.after(time.Minute, "service/shop {'shop': {'running': False}, 'service_name': 'shop'}")
	})
}

func TestOnChangeOnlyReportsEachCrossing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var figures atomic.Value
		use := func(percent float64) { figures.Store(value.NewDict("percent", percent)) }
		use(80)
		r := serve(t, "@", "memusage: [{percent: 80%}, {onchangeonly: true}]", answering("ps", "virtual_memory", &figures))
		r.after(time.Minute, "memusage/ {'memusage': 80.0}")
		use(90)
		r.after(time.Minute)
		use(10)
		r.after(time.Minute)
		use(85)
		r.after(time.Minute, "memusage/ {'memusage': 85.0}")
	})
}

func TestLogFollowsRotationAndWaitsForWholeLines(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "log"), []byte("E old\n"), 0o600))
	r := serve(t, dir, "log: [{file: '@/log'}, {tags: {bad: {regex: 'E '}}}, {interval: 0.005}]")
	matched := func(raw string) {
		t.Helper()
		if got := r.next(); got != "log/bad {'match': 'yes', 'raw': '"+raw+"', 'error': ''}" {
			t.Fatalf("got %s, want %s", got, raw)
		}
	}
	r.write("log", "not E 0\nE 1\r\nE ")
	matched("E 1")
	must(t, os.Link(filepath.Join(dir, "log"), filepath.Join(dir, "log.1")))
	r.write("new", "E 3 is long\n")
	r.write("log", "2\n")
	r.move("new", "log")
	matched("E 2")
	matched("E 3 is long")
	must(t, os.WriteFile(filepath.Join(dir, "log"), []byte("E 4\n"), 0o600))
	matched("E 4")
}

func TestCheck(t *testing.T) {
	functions := module.NewRegistry(All()...)
	for text, want := range map[string]string{
		"loadavg: [1.0, 5.0]":                       "",
		"diskusage: [{percent: 80}, {interval: 5}]": "",
		"status: []":                 "",
		"nosuch: [{enabled: false}]": "",
		"nosuch: []":                 "there is no beacon 'nosuch'",
		"diskusage: [{/: full}]":     "'/' must be a percentage",
		"diskusage: []":              "needs a mount point",
		"memusage: [5]":              "list of mappings",
		"memusage: [{percent: 5}, {intervall: 5}]":           "'intervall' is not an argument",
		"inotify: [{files: [/etc]}]":                         "'files' must be a mapping",
		"inotify: [{files: {etc: {}}}]":                      "absolute",
		"inotify: [{files: {/etc: {mask: [changed]}}}]":      "'changed'",
		"inotify: [{files: {/etc: {recursive: true}}}]":      "'recursive' is not a setting of '/etc'",
		"log: [{file: /a}, {tags: {x: {regex: '('}}}]":       "'x'",
		"network_info: [{interfaces: {eth0: {bytes: 100}}}]": "no counter 'bytes'",
	} {
		for name, settings := range parse(t, text).All() {
			warnings, err := Check(t.Context(), functions, name, settings)
			if err != nil {
				warnings = append(warnings, err.Error())
			}
			if got := strings.Join(warnings, "\n"); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s: got %q, want %q", text, got, want)
			}
		}
	}
}

func TestPackageIsReportedWhenItsStatusChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var installed, latest atomic.Value
		use := func(have, offered string) {
			installed.Store(have)
			latest.Store(offered)
		}
		use("", "1")
		r := serve(t, "@", "pkg: [{pkgs: [vim]}]", answering("pkg", "version", &installed), answering("pkg", "latest_version", &latest))
		r.after(time.Minute)
		use("1", "")
		r.after(time.Minute, "pkg/ {'pkg': 'vim', 'version': '1', 'status': 'installed'}")
		use("1", "2")
		r.after(time.Minute, "pkg/ {'pkg': 'vim', 'version': '2', 'status': 'upgrade'}")
	})
}
