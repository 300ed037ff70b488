package api_test

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"natron/bus"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
	"natron/master/api"
)

const users = `
netapi_enable_clients: [local, local_async, local_batch, local_subset, runner, runner_async, wheel]
sharedsecret: open-sesame
token_expire_user_override: {sharedsecret: [admin]}
external_auth:
  sharedsecret:
    admin: ['.*', '@runner', '@wheel']
    webdev: [{'web*': [test.ping, {test.echo: {args: ['ok.*']}}]}]
    dbadmin: [{'db*': ['.*']}]
  file:
    ^filename: '@DIR@/users'
    cy: ['@runner']
`

// site is a fleet with salt-api before it.
type site struct {
	*fleettest.Fleet
	t       testing.TB
	address string
	client  *http.Client
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// start takes further options for rest_cherrypy, and the master's own.
func start(t testing.TB, apiOptions, masterConfig string, ids ...string) *site {
	f := fleettest.New(t, masterConfig)
	ip, _, _ := net.SplitHostPort(f.Address)
	f.Write("etc/master.d/api.conf", fmt.Sprintf("metrics_address: %[1]s:19506\nrest_cherrypy: {host: %[1]s, port: 18000, disable_ssl: True, %[2]s}", ip, apiOptions))
	f.StartMaster()
	f.StartMinions(ids...)
	s := &site{f, t, ip + ":18000", &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended, cfg := make(chan struct{}), make(chan error, 1), f.Config
	go func() { ended <- api.Run(ctx, cfg, slog.New(slog.DiscardHandler), func() { close(ready) }) }()
	select {
	case err := <-ended:
		t.Fatal(err)
	case <-ready:
	}
	t.Cleanup(func() {
		s.client.CloseIdleConnections()
		cancel()
		must(t, <-ended)
	})
	return s
}

// open sends "METHOD PATH". A body that begins with a bracket is JSON, and any other a form.
func (s *site) open(token, route, body string, headers ...string) *http.Response {
	s.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.address+path, strings.NewReader(body))
	must(s.t, err)
	request.Header.Set("X-Auth-Token", token)
	if request.Header.Set("Content-Type", "application/x-www-form-urlencoded"); strings.IndexAny(body, "[{") == 0 {
		request.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.client.Do(request)
	must(s.t, err)
	return response
}

// expect checks an answer's status, and that its body holds a text.
func (s *site) expect(status int, want, token, route, body string, headers ...string) string {
	s.t.Helper()
	response := s.open(token, route, body, headers...)
	got, err := io.ReadAll(response.Body)
	must(s.t, err)
	must(s.t, response.Body.Close())
	if response.StatusCode != status || !strings.Contains(string(got), want) {
		s.t.Errorf("%s %.200s: got %d %.400s, want %d with %s", route, body, response.StatusCode, got, status, want)
	}
	return string(got)
}

func (s *site) loginWith(form string) string {
	s.t.Helper()
	answer, err := value.ParseJSON("", s.expect(200, `"token"`, "", "POST /login", form))
	must(s.t, err)
	token, _ := value.Traverse(answer, "return:0:token", ":")
	return value.Str(token)
}

func (s *site) login(user string) string {
	s.t.Helper()
	return s.loginWith("eauth=sharedsecret&password=open-sesame&username=" + user)
}

const echo = "client=runner&fun=test.arg&arg=hi"

func TestRequests(t *testing.T) {
	t.Parallel()
	s := start(t, "max_request_body_size: 2000", users, "web1", "db1")
	admin, webdev := s.login("admin"), s.login("webdev")
	for _, c := range []struct {
		status                   int
		want, token, route, body string
	}{
		{200, `"Welcome"`, "", "GET /", ""},
		{200, `"Please log in"`, "", "GET /login", ""},
		{200, `"user": "webdev"`, webdev, "GET /login/", ""},
		{200, `{"return": [{"web1": true}]}`, webdev, "POST /", "client=local&tgt=web*&fun=test.ping"},
		{200, `{"web1": "ok 1"}`, webdev, "POST /", "client=local_subset&subset=1&tgt=web*&fun=test.echo&arg=ok 1"},
		{200, `"args": ["1", 2], "kwargs": {"k": 3, "l": "4"}`, admin, "POST /", `{"client":"local","tgt":"db1","fun":"test.arg_clean","arg":["1",2,"k=3"],"kwarg":{"l":"4"}}`},
		{200, `{"test.ping": true, "test.echo": "x"}`, admin, "POST /", `{"client":"local","tgt":"db1","fun":["test.ping","test.echo"],"arg":[[],["x"]]}`},
		{200, `"gone": false`, admin, "POST /", `{"client":"local","tgt":["db1","gone"],"tgt_type":"list","fun":"test.ping"}`},
		{200, `[{"db1": true}, {"web1": true}]`, admin, "POST /", "client=local_batch&batch=1&tgt=*&fun=test.ping"},
		{202, `"href": "/jobs/2`, admin, "POST /minions", "tgt=db1&fun=test.ping"},
		{200, `"User": "webdev"`, admin, "GET /jobs", ""},
		{200, `{"args": [1], "kwargs": {"k": 2, "x": "3"}}, "success": true}, "tag": "salt/run/`, admin, "POST /", `{"client":"runner","fun":"test.arg","arg":["1","k=2"],"x":"3","full_return":true}`},
		{200, `"success": false`, admin, "POST /", "client=runner&fun=reactor.reset&name=none&full_return=True"},
		{200, `"kwargs": {}`, "", "POST /run", echo + "&eauth=sharedsecret&username=admin&password=open-sesame"},
		{200, `"args": ["hi"]`, "", "POST /run", echo + "&token=" + admin},
		{200, `"name": "admin"`, "", "POST /token", "eauth=sharedsecret&username=admin&password=open-sesame"},

		{401, "give a token", "", "POST /run", echo},
		{401, "no grant covers", webdev, "POST /", "client=local&tgt=*&fun=test.ping"},
		{401, "no grant covers", webdev, "POST /", "client=local_batch&tgt=*&fun=test.ping"},
		{401, "no grant covers", webdev, "POST /", "client=local&tgt=web1&fun=test.echo&arg=bad"},
		{401, "no grant covers", webdev, "GET /jobs", ""},
		{401, "no grant covers", webdev, "GET /minions", ""},
		{401, "no grant covers", webdev, "GET /keys", ""},
		{401, "grants nobody nothing", s.login("nobody"), "POST /hook/x", "a=1"},
		{401, "only under salt/netapi/", admin, "POST /", "client=runner&fun=event.send&tag=salt/auth"},
		{401, "may not name files", admin, "POST /", "client=runner&fun=reactor.test&tag=x&rules=/none"},

		{400, "netapi_enable_clients", admin, "POST /", "client=wheel_async&fun=key.list_all"},
		{400, `not \"ssh\"`, admin, "POST /", "client=ssh&tgt=*&fun=test.ping"},
		{400, `does not take \"ret\"`, admin, "POST /", "client=local&tgt=*&fun=test.ping&ret=mysql"},
		{400, "'tgt' is required", admin, "POST /", "client=local&fun=test.ping"},
		{400, "bad request", admin, "POST /", "client=local&tgt=(&tgt_type=pcre&fun=test.ping"},
		{400, "batch", admin, "POST /", "client=local_batch&batch=some&tgt=*&fun=test.ping"},
		{400, "no.such", admin, "POST /", "client=runner&fun=no.such"},
		{400, "jid", admin, "POST /", "client=runner&fun=jobs.lookup_jid"},
		{400, "not a job id", admin, "GET /jobs/7", ""},
		{400, "the JSON body", admin, "POST /", `[{`},
		{400, "list of mappings", admin, "POST /", `[1]`},
		{400, "empty", "", "POST /login", ""},
		{400, "%25", admin, "POST /", "batch=10%"},
		{400, "'since'", admin, "GET /events?since=soon", ""},
		{413, "max_request_body_size", admin, "POST /", strings.Repeat("a", 2001)},
	} {
		s.expect(c.status, c.want, c.token, c.route, c.body)
	}
	before := len(s.Events("salt/run/*/new"))
	s.expect(400, "client", admin, "POST /", `[{"client":"runner","fun":"test.arg"},{"client":"x"}]`)
	if len(s.Events("salt/run/*/new")) != before {
		t.Error("a request with a bad second chunk ran its first")
	}
	s.expect(200, "return:\n- args:", admin, "POST /", echo, "Accept", "application/json;q=0.5, application/x-yaml")
	nested := fmt.Sprintf("[&a [%s], &b [%s], [%s]]", strings.Repeat("x,", 30), strings.Repeat("*a,", 30), strings.Repeat("*b,", 30))
	s.expect(413, "aliases", "", "POST /login", nested, "Content-Type", "application/x-yaml")
	s.expect(406, "Accept", admin, "POST /", echo, "Accept", "text/csv")
}

func TestAnotherOriginChangesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, "webhook_disable_auth: True, cors_origin: 'https://ui.example'", users)
	response := s.open("", "POST /login", "eauth=sharedsecret&password=open-sesame&username=admin")
	must(t, response.Body.Close())
	cookie := response.Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("the cookie is %v", cookie)
	}
	jar := cookie.Name + "=" + cookie.Value
	for _, route := range []string{"POST /", "POST /hook", "POST /logout", "GET /keys"} {
		s.expect(403, "another origin", "", route, echo, "Cookie", jar, "Origin", "https://other.example")
		s.expect(403, "another origin", "", route, echo, "Cookie", jar, "Sec-Fetch-Site", "same-site")
	}
	if events := s.Events("salt/*"); len(events) > 0 {
		t.Errorf("the log has %v", events)
	}
	s.expect(200, "hi", "", "POST /", echo, "Cookie", jar, "Origin", "http://"+s.address)
	s.expect(200, "hi", "", "POST /", echo, "Cookie", jar, "Origin", "https://ui.example")
	if who := s.expect(200, "admin", "", "GET /login", "", "Cookie", jar); strings.Contains(who, cookie.Value) {
		t.Error("a script can read the cookie's token")
	}
}

func TestAddressRules(t *testing.T) {
	t.Parallel()
	s := start(t, "api_acl: {users: {admin: ['*'], '*': [192.0.2.1]}}", users)
	s.login("admin")
	for _, route := range []string{"POST /login", "POST /run", "POST /token"} {
		s.expect(401, "api_acl", "", route, echo+"&eauth=sharedsecret&password=open-sesame&username=webdev")
	}
	start(t, "authorized_ips: [192.0.2.1]", users).expect(403, "authorized_ips", "", "GET /", "")
}

func TestTokens(t *testing.T) {
	t.Parallel()
	s := start(t, "", users)
	s.Write("users", "\ufeffcy:first\r\n\r\n")
	admin, left, cy := s.login("admin"), s.login("admin"), s.loginWith("eauth=file&username=cy&password=first")
	brief := s.login("admin&token_expire=0.001")
	s.expect(200, "cleared", left, "POST /logout", "")
	s.Stop("master")
	s.expect(503, "master", admin, "POST /", echo)
	s.StartMaster()
	s.expect(200, "hi", admin, "POST /", echo)
	s.expect(200, "hi", cy, "POST /", echo)
	s.expect(401, "expired", left, "POST /", echo)
	s.expect(401, "expired", brief, "POST /", echo)
	s.Write("users", "cy:second\n")
	s.expect(401, "password has changed", cy, "POST /", echo)
	s.Write("users", "")
	s.expect(401, "gone or closed", cy, "POST /", echo)

	var minted bus.LoginCode
	must(t, s.Client().Call(t.Context(), bus.VerbLoginCode, bus.Credentials{Eauth: "sharedsecret", Username: "webdev"}, &minted))
	s.expect(200, `"user": "webdev"`, s.loginWith("eauth=once&password="+minted.Code), "GET /login", "")
	s.expect(401, "used", "", "POST /login", "eauth=once&password="+minted.Code)

	s.Stop("master")
	s.Write("etc/master.d/test.conf", strings.Replace(users, "'@runner', '@wheel'", "'@wheel'", 1))
	s.StartMaster()
	s.expect(401, "no grant covers", admin, "POST /", echo)
}

func TestNoSecretIsStored(t *testing.T) {
	t.Parallel()
	s := start(t, "", users)
	admin := s.login("admin")
	s.expect(200, "true", admin, "POST /hook/ci", "a=1", "Cookie", "session_id="+admin)
	s.expect(200, "hi", "", "POST /run", echo+"&eauth=sharedsecret&username=admin&password=open-sesame")
	s.expect(200, "PRIVATE KEY", admin, "POST /", "client=runner&fun=salt.cmd&arg=saltutil.wheel&arg=key.gen")
	s.expect(200, "not logged", admin, "POST /", "client=runner&fun=state.orchestrate_single&arg=salt.wheel&arg=key.gen")
	response := s.open(admin, "POST /keys", "mid=new1")
	files := tar.NewReader(response.Body)
	for _, name := range []string{"minion.pub", "minion.pem"} {
		if header, err := files.Next(); err != nil || header.Name != name {
			t.Fatal(header, err)
		}
	}
	must(t, response.Body.Close())
	s.expect(409, "force", admin, "POST /keys", "mid=new1")
	if hooks := s.Events("salt/netapi/hook/ci"); len(hooks) != 1 || hooks[0].From.Name != "admin" {
		t.Errorf("the hook's events are %v", hooks)
	}
	s.Stop("master")
	must(t, filepath.WalkDir(s.Config.DataDir(), func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		stored, err := os.ReadFile(path)
		for _, secret := range []string{admin, "open-sesame", "PRIVATE KEY"} {
			if strings.Contains(string(stored), secret) {
				t.Errorf("%s holds %s", path, secret)
			}
		}
		return err
	}))
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	s := start(t, "", "reactor: [{'app/*': ['@DIR@/note.sls']}]", "web1")
	s.Write("note.sls", "note: {runner.test.arg: []}")
	s.Salt("web1", "test.ping")
	s.Salt("web1", "no.such")
	_, err := s.Run("event.send", "app/x")
	must(t, err)
	s.address = strings.Replace(s.address, "18000", "19506", 1)
	for _, line := range []string{
		"natron_minions_connected 1", `natron_minion_keys{state="accepted"} 1`, "natron_jobs_total 2", `natron_job_returns_total{outcome="failed"} 1`,
		`natron_job_return_seconds_bucket{le="1800"} 2`, `natron_reactor_outcomes_total{rule="app/*",outcome="matched"} 1`,
		"natron_reactor_lag_events 0", `natron_rollouts{state="running"} 0`,
	} {
		for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
			page := s.expect(200, "natron_log_bytes", "", "GET /metrics", "")
			if strings.Contains(page, line+"\n") {
				break
			}
			if time.Now().After(deadline) {
				t.Fatalf("%s is not in\n%s", line, page)
			}
		}
	}
	s.expect(200, "ok", "", "GET /healthz", "")
}

func BenchmarkPing(b *testing.B) {
	s := start(b, "", users, "web1")
	admin := s.login("admin")
	b.SetParallelism(8)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			s.expect(200, "true", admin, "POST /", "client=local&tgt=web1&fun=test.ping")
		}
	})
}
