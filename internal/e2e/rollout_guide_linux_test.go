package e2e

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"natron/bus"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
	"natron/internal/work"
)

// restartApp stands for the guide's app.sls: the server is really down for a while. The release "broken" serves errors.
const restartApp = `echo "$1 $2" >>/srv/releases
[ ! -e /run/$1.pid ] || { kill "$(cat /run/$1.pid)"; sleep 0.2; }
mkdir -p /srv/www/$2
[ $2 = broken ] || { echo ok >/srv/www/$2/health; echo $2 >/srv/www/$2/index.html; }
setsid /usr/bin/python3 -m http.server --bind $1 --directory /srv/www/$2$([ $2 != broken ] || echo /none) 8080 >/dev/null 2>&1 &
echo $! >/run/$1.pid
`

// TestRolloutGuide runs the files of docs/rollouts.md, with shorter times, on real servers behind HAProxy.
func TestRolloutGuide(t *testing.T) {
	for _, program := range []string{"haproxy", "socat", "curl", "/usr/bin/python3"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("this needs " + program)
		}
	}
	t.Parallel()
	guide, err := os.ReadFile("../../docs/rollouts.md")
	must(t, err)
	inSandbox(t, func(fs.FS) {
		f := setUpWebTier(t, string(guide))
		stop := keepRequesting(t)

		step := release(t, f, "v2", "v1")
		if step.Get("result") != true || releases(t) != "web1 v2,web2 v2,web3 v2,web4 v2" && releases(t) != "web1 v2,web3 v2,web2 v2,web4 v2" {
			t.Errorf("a good release went to %s: %s", releases(t), step.Text("comment"))
		}
		step = release(t, f, "broken", "v2")
		if step.Get("result") != false || releases(t) != "web1 broken,web1 v2" || value.Repr(step.Dict("changes").Get("rolled_back")) != "['web1']" {
			t.Errorf("a broken release went to %s: %s", releases(t), step.Text("comment"))
		}
		answers := stop()
		if t.Log(answers); len(answers) != 2 || answers["200 v1"] == 0 || answers["200 v2"] == 0 {
			t.Errorf("the site's answers were %v", answers)
		}
	})
}

func setUpWebTier(t *testing.T, guide string) *fleettest.Fleet {
	files := map[string]string{
		"/srv/restart":      restartApp,
		"/srv/salt/app.sls": "app: {cmd.run: [name: 'sh /srv/restart {{ grains.id }} {{ pillar.version }}']}",
		"/etc/hosts":        "127.0.0.1 localhost\n127.0.1.1 web1\n127.0.1.2 web2\n127.0.1.3 web3\n127.0.1.4 web4\n",
	}
	shorter := strings.NewReplacer("interval: 2s", "interval: 50ms", "hold: 30s", "hold: 200ms", "timeout: 2m", "timeout: 6s")
	for _, block := range regexp.MustCompile("(?s)```\\w+\n# (/\\S+)\n(.*?)```").FindAllStringSubmatch(guide, -1) {
		files[block[1]] = shorter.Replace(block[2])
	}
	for path, text := range files {
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	must(t, os.Setenv("no_proxy", "*")) // the sandbox has a process of its own
	f := fleettest.Start(t, "id: hub\nfile_roots: {base: [/srv/salt]}", "lb1", "web1", "web2", "web3", "web4")
	f.Salt("web*", "state.sls", "app", "pillar={version: v1}")
	for _, id := range []string{"web1", "web2", "web3", "web4"} {
		must(t, exec.Command("curl", "-fsS", "--retry", "30", "--retry-delay", "1", "--retry-connrefused", "http://"+id+":8080/health").Run())
	}
	must(t, exec.Command("haproxy", "-D", "-f", "/etc/haproxy/haproxy.cfg").Run())
	return f
}

// keepRequesting asks the site until stop is called, which returns how often each answer came.
func keepRequesting(t *testing.T) (stop func() map[string]int) {
	ctx, cancel := context.WithCancel(t.Context())
	answers := map[string]int{}
	var client sync.WaitGroup
	client.Go(func() {
		for work.Sleep(ctx, 2*time.Millisecond) == nil {
			response, err := http.Get("http://127.0.0.1/")
			if err != nil {
				answers[err.Error()]++
				continue
			}
			body, _ := io.ReadAll(response.Body) // one that is cut short is a wrong answer
			_ = response.Body.Close()
			answers[fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))]++
		}
	})
	return func() map[string]int {
		cancel()
		client.Wait()
		return answers
	}
}

// release runs the guide's rollout, approves it if it asks, and returns its step.
func release(t *testing.T, f *fleettest.Fleet, version, previous string) *value.Dict {
	must(t, os.WriteFile("/srv/releases", nil, 0o644))
	span, err := f.Log().Span(t.Context())
	must(t, err)
	var operator sync.WaitGroup
	defer operator.Wait()
	operator.Go(func() {
		f.Await(span.Last, "natron/rollout/*", func(e bus.Event) bool {
			if e.Data.Text("state") == "waiting" {
				if _, err := f.Run("rollout.approve", "jid='"+e.Data.Text("jid")+"'"); err != nil || releases(t) != "web1 "+version {
					t.Errorf("approving after %s: %v", releases(t), err)
				}
			}
			return strings.HasSuffix(e.Tag, "/done")
		})
	})
	result, err := f.Run("state.orchestrate", "orch.web", fmt.Sprintf("pillar={version: %s, previous: %s}", version, previous))
	must(t, err)
	return result.Value.(*value.Dict).Dict("data").Dict("hub").Dict("salt_|-web_|-web_|-rollout")
}

func releases(t *testing.T) string {
	text, err := os.ReadFile("/srv/releases")
	must(t, err)
	return strings.ReplaceAll(strings.TrimSpace(string(text)), "\n", ",")
}
