package http

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
	"natron/sls/state"
)

func newHost() *host.Host {
	return (&host.Machine{Config: &config.Config{}, Functions: module.NewRegistry(Module)}).NewHost(host.Job{})
}

func arguments(t *testing.T, url, keywords string) module.Args {
	named, err := value.ParseYAML("test", keywords, false)
	if err != nil {
		t.Fatal(err)
	}
	return module.Args{Positional: []any{url}, Named: named.(*value.Dict)}
}

// handler fails the first two requests for /slow.
func handler() http.HandlerFunc {
	var slow atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, _, _ := r.BasicAuth()
		if r.URL.Path == "/missing" || r.URL.Path == "/slow" && slow.Add(1) < 3 {
			http.Error(w, "no", http.StatusNotFound)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, "%q", strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.URL.RawQuery, string(body), user, r.Header.Get("X-Key"))), " "))
	}
}

func TestQuery(t *testing.T) {
	server := httptest.NewServer(handler())
	defer server.Close()
	for _, c := range [][4]string{
		{"query", "/", "{}", `{'body': '"GET"'}`},
		{"query", "/?a=1", "{params: {b: [x y, 2]}, status: true, decode: true}", `'status': 200, 'dict': 'GET a=1&b=x+y&b=2'}`},
		{"query", "/", "{method: POST, data: {k: '&'}, username: al, header_list: ['X-Key: a:b'], text: true}", `'text': '"POST k=%26 al a:b"'}`},
		{"query", "/missing", "{}", `{'body': 'no\n', 'status': 404, 'error': 'HTTP 404: Not Found'}`},
		{"wait_for_successful_query", "/slow", "{request_interval: 0.001}", `{'body': '"GET"'}`},
	} {
		result, err := newHost().Call(t.Context(), "http."+c[0], arguments(t, server.URL+c[1], c[2]))
		if got := value.Repr(result.Value); err != nil || !strings.HasSuffix(got, c[3]) {
			t.Errorf("%s: got %s, %v", c, got, err)
		}
	}
}

func TestCertificatesAreChecked(t *testing.T) {
	server := httptest.NewUnstartedServer(handler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for keywords, fails := range map[string]bool{"{}": true, "verify_ssl: false": false, "ca_bundle: " + bundle: false} {
		result, err := newHost().Call(t.Context(), "http.query", arguments(t, server.URL+"?token=secret", keywords))
		if got := value.Repr(result.Value); err != nil || strings.Contains(got, "'error'") != fails || fails && strings.Contains(got, "secret") {
			t.Errorf("%s: got %s, %v", keywords, got, err)
		}
	}
}

func TestStates(t *testing.T) {
	server := httptest.NewServer(handler())
	defer server.Close()
	for _, c := range []struct {
		name, path, keywords string
		passes               bool
	}{
		{"query", "/", "{status: 200, match: GET}", true},
		{"query", "/", "{status: 200, match: PUT}", false},
		{"query", "/", "{status: '2..', status_type: pcre, match: 'G.T', match_type: pcre}", true},
		{"query", "/missing", "{status: [200, 404], status_type: list}", true},
		{"query", "/missing", "{status: 200}", false},
		{"wait_for_successful_query", "/slow", "{status: 200, request_interval: 0.001}", true},
		{"wait_for_successful_query", "/", "{status: 201, wait_for: 0.01}", false},
	} {
		h := newHost()
		bound, err := h.Functions.Find(module.State, "http."+c.name).Bind(arguments(t, server.URL+c.path, c.keywords))
		if err != nil {
			t.Fatal(err)
		}
		plan, err := bound.Invoke(t.Context(), h.View)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := plan.(state.Plan).Apply(t.Context(), h); (err == nil) != c.passes {
			t.Errorf("%v: got %v", c, err)
		}
	}
}
