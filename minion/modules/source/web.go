package source

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"natron/internal/value"
	"natron/minion/host"
)

// stallLimit is how long a server may send nothing.
const stallLimit = 2 * time.Minute

// Transport makes an HTTP transport with the minion's proxy_* and ca_bundle options. It keeps no connection open.
func Transport(v *host.View, insecure bool) (*http.Transport, error) {
	options := v.Config.Options
	transport := &http.Transport{
		Proxy: proxyOf(options), DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: insecure},
		DisableCompression: true, // or a .tar.gz that is labelled as gzip-encoded would arrive unpacked
	}
	return transport, Trust(transport, options.Text("ca_bundle"))
}

// Trust makes a transport from [Transport] trust only the certificates in a file, if one is named.
func Trust(transport *http.Transport, bundle string) error {
	if bundle == "" {
		return nil
	}
	pem, err := os.ReadFile(bundle)
	if err != nil {
		return fmt.Errorf("ca_bundle: %s", err.Error()) // not wrapped: it is not the source that is missing
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		return fmt.Errorf("ca_bundle: %s holds no certificate", bundle)
	}
	return nil
}

func proxyOf(options *value.Dict) func(*http.Request) (*url.URL, error) {
	if options.Text("proxy_host") == "" {
		return http.ProxyFromEnvironment
	}
	proxy := &url.URL{Scheme: "http", Host: net.JoinHostPort(options.Text("proxy_host"), options.Text("proxy_port"))}
	if name := options.Text("proxy_username"); name != "" {
		proxy.User = url.UserPassword(name, options.Text("proxy_password"))
	}
	return func(req *http.Request) (*url.URL, error) {
		if slices.Contains(value.Strings(options.Get("no_proxy")), req.URL.Hostname()) {
			return nil, nil
		}
		return proxy, nil
	}
}

// request hands a good answer to use, and gives up on a server that falls silent.
func (f *File) request(ctx context.Context, method, etag string, use func(*http.Response) error) error {
	transport, err := Transport(f.view, f.opts.InsecureTLS)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("the server sent nothing for %v", stallLimit)) })
	defer watchdog.Stop()
	req, err := http.NewRequestWithContext(ctx, method, f.web.String(), nil)
	if err != nil {
		return err
	}
	if etag != "" {
		req.Header.Set("If-None-Match", etag)
	}
	answer, err := (&http.Client{Transport: transport}).Do(req)
	if err != nil {
		return fmt.Errorf("cannot fetch %s: %w", f, errors.Unwrap(err))
	}
	defer answer.Body.Close()
	switch code := answer.StatusCode; {
	case code == http.StatusNotFound || code == http.StatusGone:
		return fmt.Errorf("source file %s %w (%s)", f, host.ErrNotFound, answer.Status)
	case code != http.StatusOK && (code != http.StatusNotModified || etag == ""):
		return fmt.Errorf("cannot fetch %s: the server answered %s", f, answer.Status)
	}
	answer.Body = watched{answer.Body, watchdog}
	return use(answer)
}

type watched struct {
	io.ReadCloser
	watchdog *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.watchdog.Reset(stallLimit)
	return w.ReadCloser.Read(p)
}

// head takes any failure for absence, since a list of URLs is a list of mirrors.
func (f *File) head(ctx context.Context) error {
	if f.request(ctx, http.MethodHead, "", func(*http.Response) error { return nil }) == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return host.ErrNotFound
}

func (f *File) download(ctx context.Context, path string) error {
	var etag []byte
	if _, err := os.Stat(path); err == nil && f.opts.ETag && f.Sum.Hex == "" {
		etag, _ = os.ReadFile(path + ".etag") // without one, the download is unconditional
	}
	return f.request(ctx, http.MethodGet, strings.TrimSpace(string(etag)), func(answer *http.Response) error {
		if answer.StatusCode == http.StatusNotModified {
			return nil
		}
		if err := store(path, f.verified(answer.Body)); err != nil || !f.opts.ETag {
			return err
		}
		return store(path+".etag", strings.NewReader(answer.Header.Get("ETag")))
	})
}
