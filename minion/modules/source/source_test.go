package source

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"natron/internal/config"
	"natron/minion/host"
)

func testView(t *testing.T) *host.View {
	return (&host.Machine{Config: &config.Config{CacheDir: t.TempDir()}}).NewHost(host.Job{}).View
}

func TestDownloadsAreVerifiedAndNotRepeated(t *testing.T) {
	var bodies atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("ETag", `"1"`); r.Header.Get("If-None-Match") == `"1"` {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		bodies.Add(1)
		_, _ = io.WriteString(w, "a")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	location := strings.Replace(server.URL, "://", "://me:secret@", 1) + "/file"

	for _, opts := range []Options{{}, {InsecureTLS: true, NeedHash: true}, {InsecureTLS: true, Hash: strings.Repeat("0", 32)}} {
		if _, err := Read(t.Context(), testView(t), location, opts); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v", opts, err)
		}
	}
	for _, opts := range []Options{{Hash: "md5=0cc175b9c0f1b6a831c399e269772661"}, {Reuse: true}, {ETag: true}} {
		v := testView(t)
		opts.InsecureTLS = true
		bodies.Store(0)
		for range 2 {
			if text, err := Read(t.Context(), v, location, opts); text != "a" || err != nil || bodies.Load() != 1 {
				t.Errorf("%+v: got %q and %v after %d downloads", opts, text, err, bodies.Load())
			}
		}
	}
}

func TestFindSum(t *testing.T) {
	a, b, c := strings.Repeat("a", 32), strings.Repeat("b", 40), strings.Repeat("c", 64)
	text := a + "  not-app.tgz\r\n" + b + " *dist/app.tgz\r\nSHA256 (bsd.tgz) = " + c + "\n"
	for name, want := range map[string]Sum{"app.tgz": {"sha1", b}, "bsd.tgz": {"sha256", c}, "other": {"md5", a}} {
		if got := findSum(text, "", name); got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func FuzzCachePathStaysInTheCache(f *testing.F) {
	for _, seed := range []string{"salt://../x", "salt://a?saltenv=../..", "http://../../..", "https://h/%2e%2e/x?/../../../../.."} {
		f.Add(seed)
	}
	v := (&host.Machine{Config: &config.Config{CacheDir: "/cache"}}).NewHost(host.Job{}).View
	f.Fuzz(func(t *testing.T, location string) {
		file, err := New(t.Context(), v, location, Options{})
		if err != nil || !file.Served() && !file.Remote() {
			return
		}
		if path := file.CachePath(); !strings.HasPrefix(path, "/cache/files") && !strings.HasPrefix(path, "/cache/extrn_files") {
			t.Errorf("%s is cached at %s", location, path)
		}
	})
}
