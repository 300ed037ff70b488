// Package metrics serves Prometheus's text format at /metrics, and a health check at /healthz.
//
// Neither asks for a login, so no sample names a minion, a user or a function. Prometheus's own library is not
// used: every command and minion would pay for its start.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

const scrapeTimeout = 10 * time.Second

// Page is one scrape.
type Page struct {
	text   []byte
	family string
}

// Family begins a metric. Its kind is gauge, counter or histogram.
func (p *Page) Family(name, kind, help string) *Page {
	p.family = "natron_" + name
	p.text = fmt.Appendf(p.text, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", p.family, help, kind)
	return p
}

// Sample adds a number to the last family, with labels as pairs of name and value.
func (p *Page) Sample(number any, labels ...string) *Page { return p.sample("", number, labels...) }

func (p *Page) sample(suffix string, number any, labels ...string) *Page {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var pairs []string
	for i := 0; i < len(labels); i += 2 {
		pairs = append(pairs, labels[i]+`="`+escape.Replace(labels[i+1])+`"`)
	}
	if len(pairs) > 0 {
		suffix += "{" + strings.Join(pairs, ",") + "}"
	}
	p.text = fmt.Appendf(p.text, "%s%s %v\n", p.family, suffix, number)
	return p
}

// Server answers scrapes and health checks.
type Server struct {
	// Sources each add their families to a page.
	Sources []func(context.Context, *Page) error
	Health  func(context.Context) error
}

// Run serves until ctx ends.
func (s Server) Run(ctx context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("metrics_address: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", answer(s.scrape))
	mux.Handle("GET /healthz", answer(func(ctx context.Context) ([]byte, error) { return []byte("ok\n"), s.Health(ctx) }))
	web := &http.Server{Handler: mux, ReadTimeout: scrapeTimeout, WriteTimeout: 2 * scrapeTimeout}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s Server) scrape(ctx context.Context) ([]byte, error) {
	var page Page
	for _, source := range s.Sources {
		if err := source(ctx, &page); err != nil {
			return nil, err
		}
	}
	return page.text, nil
}

func answer(produce func(context.Context) ([]byte, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), scrapeTimeout)
		defer cancel()
		text, err := produce(ctx)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		_, _ = w.Write(text) // a client that has gone cannot be told
	}
}
