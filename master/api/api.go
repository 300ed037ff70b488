// Package api is salt-api: the HTTP interface of Salt's rest_cherrypy.
//
// It keeps no session and decides no grant: each request's credentials go to the master, which does. It starts
// without a master, answers 503 while there is none, and its event streams go on where they were when one is back.
// A request that a browser makes for a page of another origin is refused, unless cors_origin lists that origin.
package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
)

const (
	section     = "rest_cherrypy"
	readTimeout = 30 * time.Second
	// writeTimeout is how long a client may leave an answer unread.
	writeTimeout = 2 * time.Minute
	drainTimeout = 5 * time.Second
)

type masterOptions struct {
	Section *value.Dict `arg:"rest_cherrypy" doc:"the options of salt-api"`
	Clients []string    `arg:"netapi_enable_clients" doc:"the clients that salt-api serves; none by default"`
}

type options struct {
	Host        string   `arg:"host" default:"0.0.0.0"`
	Port        int      `arg:"port,required"`
	DisableTLS  bool     `arg:"disable_ssl"`
	Certificate string   `arg:"ssl_crt"`
	Key         string   `arg:"ssl_key"`
	Chain       string   `arg:"ssl_chain"`
	MaxBody     int64    `arg:"max_request_body_size" default:"1048576"`
	Sessions    bool     `arg:"enable_sessions" default:"true"`
	HookPath    string   `arg:"webhook_url" default:"/hook"`
	OpenHook    bool     `arg:"webhook_disable_auth"`
	App         string   `arg:"app"`
	AppPath     string   `arg:"app_path" default:"/app"`
	Static      string   `arg:"static"`
	StaticPath  string   `arg:"static_path" default:"/static"`
	Favicon     string   `arg:"favicon"`
	Prefix      string   `arg:"root_prefix"`
	Addresses   []string `arg:"authorized_ips"`
	Origins     []string `arg:"cors_origin"`
	ACL         struct {
		Users *value.Dict `arg:"users"`
	} `arg:"api_acl"`
	Others *value.Dict `arg:",rest"`
}

// server is one salt-api.
type server struct {
	options
	clients []string
	log     *slog.Logger
	sockDir string
	// life ends when the server is told to stop.
	life context.Context

	mu     sync.Mutex
	client *bus.Client
}

func newServer(ctx context.Context, cfg *config.Config, log *slog.Logger) (*server, error) {
	var given masterOptions
	if err := cfg.Decode(&given); err != nil {
		return nil, err
	}
	if given.Section == nil {
		return nil, errors.New("the master's config has no rest_cherrypy, which names the port and the certificate")
	}
	s := &server{clients: given.Clients, log: log, sockDir: cfg.SockDir, life: ctx}
	if err := module.Bind(&s.options, given.Section); err != nil {
		return nil, cfg.ErrorAt(fmt.Errorf("%s: %w", section, err), section)
	}
	for name, v := range s.Others.All() {
		if value.Truth(v) && !slices.Contains([]string{"thread_pool", "queue_size", "socket_queue_size", "expire_responses"}, name) {
			log.Warn(cfg.ErrorAt(fmt.Errorf("natron does not support '%s' in %s; it has no effect", name, section), section, name).Error())
		}
	}
	return s, nil
}

// Run serves until ctx ends. It calls ready, which may be nil, once it takes connections.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, ready func()) error {
	s, err := newServer(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer s.hangUp()
	web := &http.Server{
		ReadHeaderTimeout: readTimeout, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: bus.MaxGreeting,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	if web.Handler, err = s.handler(); err == nil && !s.DisableTLS {
		web.TLSConfig, err = s.loadTLS()
	}
	if err != nil {
		return cfg.ErrorAt(fmt.Errorf("%s: %w", section, err), section)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(s.Host, strconv.Itoa(s.Port)))
	if err != nil {
		return fmt.Errorf("the port of %s: %w", section, err)
	}
	ended := make(chan error, 1)
	go func() {
		if s.DisableTLS {
			ended <- web.Serve(listener)
		} else {
			ended <- web.ServeTLS(listener, "", "")
		}
	}()
	if log.Info("The API is running", "address", listener.Addr()); ready != nil {
		ready()
	}
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if web.Shutdown(draining) != nil {
		return web.Close()
	}
	return nil
}

func (s *server) loadTLS() (*tls.Config, error) {
	if s.Certificate == "" || s.Key == "" {
		return nil, errors.New("set ssl_crt and ssl_key, or else disable_ssl")
	}
	var texts [3][]byte
	for i, path := range []string{s.Certificate, s.Chain, s.Key} {
		var err error
		if texts[i], err = os.ReadFile(path); err != nil && path != "" {
			return nil, err
		}
	}
	pair, err := tls.X509KeyPair(slices.Concat(texts[0], []byte("\n"), texts[1]), texts[2])
	return &tls.Config{Certificates: []tls.Certificate{pair}}, err
}

// master returns the one connection that all requests share.
func (s *server) master(ctx context.Context) (*bus.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client == nil || s.client.IsClosed() {
		client, err := bus.DialLocal(ctx, s.sockDir)
		if err != nil {
			return nil, err
		}
		if !client.Operator {
			client.Close()
			return nil, errors.New("salt-api must run as root, or as the master's own user")
		}
		s.client = client
	}
	return s.client, nil
}

func (s *server) hangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.client != nil {
		s.client.Close()
	}
}

func (s *server) call(ctx context.Context, verb string, request, answer any) error {
	client, err := s.master(ctx)
	if err != nil {
		return err
	}
	return client.Call(ctx, verb, request, answer)
}

// watch passes each message of a call's answer to handle.
func watch[T any](ctx context.Context, s *server, verb string, request any, handle func(T) error) error {
	client, err := s.master(ctx)
	if err != nil {
		return err
	}
	for message, err := range bus.Watch[T](ctx, client, verb, request) {
		if err == nil {
			err = handle(message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
