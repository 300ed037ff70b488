package api

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"

	"natron/master/api/console"
)

// handler is every address that is served. The configured ones may clash, which ServeMux reports by a panic.
func (s *server) handler() (_ http.Handler, err error) {
	defer func() {
		if clash := recover(); clash != nil {
			err = fmt.Errorf("webhook_url, app_path or static_path cannot be served: %v", clash)
		}
	}()
	origins := http.NewCrossOriginProtection()
	for _, origin := range s.Origins {
		if err := origins.AddTrustedOrigin(origin); err != nil {
			return nil, fmt.Errorf("cors_origin: %w", err)
		}
	}
	mux, hook := http.NewServeMux(), path.Join("/", s.HookPath)
	routes := map[string]endpoint{
		"GET /": s.welcome, "POST /": s.runLoggedIn, "POST /run": s.runWithCredentials, "POST /token": s.makeTokens,
		"GET /keys": s.listKeys, "GET /keys/{id}": s.listKeys, "POST /keys": s.makeKeys,
		"GET /events": s.events, "POST " + hook: s.hook,
	}
	if s.Sessions {
		routes["GET /login"], routes["POST /login"], routes["POST /logout"] = s.whoAmI, s.login, s.logout
		routes["GET /minions"], routes["GET /minions/{id}"], routes["POST /minions"] = s.listMinions, s.listMinions, s.startJobs
		routes["GET /jobs"], routes["GET /jobs/{jid}"] = s.listJobs, s.showJob
	}
	for route, serve := range routes {
		guarded := s.serve(origins, serve)
		// Clients differ on the last slash.
		if !strings.HasSuffix(route, "/") {
			mux.Handle(route, guarded)
		}
		mux.Handle(strings.TrimSuffix(route, "/")+"/{$}", guarded)
	}
	mux.Handle("POST "+hook+"/{path...}", s.serve(origins, s.hook))
	s.mountFiles(mux)
	if prefix := path.Join("/", s.Prefix); prefix != "/" {
		outer := http.NewServeMux()
		outer.Handle(prefix+"/", http.StripPrefix(prefix, mux))
		mux = outer
	}
	return s.admit(mux), nil
}

// mountFiles serves the console, or the page and the files that the config names. They hold no data.
func (s *server) mountFiles(mux *http.ServeMux) {
	app, page := "/app", console.Handler()
	if s.App != "" {
		app, page = path.Join("/", s.AppPath), oneFile(s.App)
	}
	mux.Handle("GET "+app, page)
	mux.Handle("GET "+app+"/", page)
	if s.Favicon != "" {
		mux.Handle("GET /favicon.ico", oneFile(s.Favicon))
	}
	if s.Static != "" {
		mux.HandleFunc("GET "+path.Join("/", s.StaticPath, "{file...}"), s.static)
	}
}

func oneFile(path string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) })
}

func (s *server) static(w http.ResponseWriter, r *http.Request) {
	if file, err := os.OpenInRoot(s.Static, r.PathValue("file")); err == nil {
		defer func() { _ = file.Close() }()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			http.ServeContent(w, r, info.Name(), info.ModTime(), file)
			return
		}
	}
	http.NotFound(w, r)
}

// admit applies authorized_ips and cors_origin.
func (s *server) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(s.Addresses) > 0 && !slices.Contains(s.Addresses, addressOf(r)) {
			http.Error(w, "authorized_ips does not list this address", http.StatusForbidden)
			return
		}
		header := w.Header()
		header.Set("X-Content-Type-Options", "nosniff")
		if origin := r.Header.Get("Origin"); origin != "" && slices.Contains(s.Origins, origin) {
			header.Set("Vary", "Origin")
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Allow-Credentials", "true")
			if r.Method == http.MethodOptions {
				header.Set("Access-Control-Allow-Methods", "GET, POST")
				header.Set("Access-Control-Allow-Headers", "Content-Type, X-Auth-Token, X-Requested-With, Last-Event-ID")
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

func addressOf(r *http.Request) string {
	address, _, _ := net.SplitHostPort(r.RemoteAddr) // net/http wrote it
	return address
}
