// Package console is the page at /app. It is static files that use only the public API, so it has the same login
// and rules. It loads nothing from elsewhere, and puts data into the page only as text.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"strings"
)

//go:embed static
var static embed.FS

// Handler serves the page's files below /app.
func Handler() http.Handler {
	files, _ := fs.Sub(static, "static") // fails only for a bad name
	serve := http.StripPrefix("/app", http.FileServerFS(files))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/app/") {
			http.Redirect(w, r, "/app/", http.StatusFound)
			return
		}
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-cache")
		serve.ServeHTTP(w, r)
	})
}
