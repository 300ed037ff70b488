package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"natron/internal/e2e/fleettest"
	"natron/internal/value"
)

// BenchmarkGitfs times a highstate with nothing to do, over a tree of 10,000 files that git has on 100 branches,
// against the same tree in file_roots.
func BenchmarkGitfs(b *testing.B) {
	roots := fleettest.New(b, "")
	top := "base:\n  '*':\n"
	for folder := range 100 {
		top += fmt.Sprintf("    - f%d\n", folder)
		roots.Write(fmt.Sprintf("salt/f%d/init.sls", folder), fmt.Sprintf(
			"{{ opts.root_dir }}/out/%[1]d:\n  file.recurse: [source: salt://f%[1]d/files]\n", folder))
		for file := range 99 {
			roots.Write(fmt.Sprintf("salt/f%d/files/%d", folder, file), fmt.Sprintln("the file", folder, file))
		}
	}
	roots.Write("salt/top.sls", top)
	script := `cd "$0" && git init -qb master && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm one &&
		git rm -q top.sls && for n in $(seq 99); do
			echo $n >f0/files/0 && git add f0 && git branch b$n $(git -c user.name=t -c user.email=t@example.com commit-tree -m $n -p HEAD $(git write-tree))
		done && git reset -q --hard`
	if printed, err := exec.Command("sh", "-c", script, roots.Dir+"/salt").CombinedOutput(); err != nil {
		b.Skipf("this needs git: %v: %s", err, printed)
	}
	git := fleettest.New(b, fmt.Sprintf("{fileserver_backend: [gitfs], gitfs_remotes: ['file://%s/salt']}", roots.Dir))
	var took [2]time.Duration
	apply := func() {
		for i, f := range []*fleettest.Fleet{roots, git} {
			began := time.Now()
			if ending := f.Salt("web1", "state.apply")["web1"]; ending.Failed() {
				b.Fatalf("%.500v", ending.Return)
			}
			took[i] += time.Since(began)
		}
	}
	for _, f := range []*fleettest.Fleet{roots, git} {
		f.StartMaster()
		f.StartMinions("web1")
	}
	apply()
	took = [2]time.Duration{}
	for b.Loop() {
		apply()
	}
	b.ReportMetric(float64(took[1])/float64(took[0]), "git/roots")
}

func TestGitfsOverHTTPSWithAPassword(t *testing.T) {
	t.Parallel()
	git, err := exec.LookPath("git")
	if err != nil {
		t.Skip("this needs git")
	}
	repos := t.TempDir()
	script := `cd "$0" && git init -qb master states && cd states && echo 'a: test.nop' >a.sls && git add -A &&
		git -c user.name=t -c user.email=t@example.com commit -qm one`
	must(t, exec.Command("sh", "-c", script, repos).Run())
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + repos, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "right" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	for settings, want := range map[string]string{
		"password: right, ssl_verify: False": "['a.sls']", "password: wrong, ssl_verify: False": "authentication", "password: right": "certificate",
	} {
		f := fleettest.Start(t, fmt.Sprintf("{fileserver_backend: [git], gitfs_remotes: ['%s/states': [user: u, %s]]}", server.URL, settings))
		listed, err := f.Run("fileserver.file_list")
		if got := fmt.Sprint(value.Str(listed.Value), err); !strings.Contains(got, want) || strings.Contains(got, "right") {
			t.Errorf("%s: %s", settings, got)
		}
	}
}
