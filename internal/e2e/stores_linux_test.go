package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"natron/internal/e2e/fleettest"
	"natron/internal/value"
)

// awaitOutput runs a program until it prints what is wanted.
func awaitOutput(t *testing.T, want string, argv ...string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(100 * time.Millisecond) {
		printed, err := exec.Command(argv[0], argv[1:]...).CombinedOutput()
		if err == nil && strings.TrimSpace(string(printed)) == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%v printed %q, not %q", argv, printed, want)
		}
	}
}

const saltTables = `create database salt character set utf8mb4; create user salt@'127.0.0.1' identified by 'salt';
grant all on salt.* to salt@'127.0.0.1'; use salt;
create table jids (jid varchar(255) unique, ` + "`load`" + ` mediumtext);
create table salt_returns (fun varchar(50), jid varchar(255), ` + "`return`" + ` mediumtext, id varchar(255), success varchar(10), full_ret mediumtext);
create table salt_events (id bigint auto_increment primary key, tag varchar(255), data mediumtext, master_id varchar(255))`

func TestReturnersFillRealStores(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"redis-server", "mariadbd"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("this needs %s", program)
		}
	}
	inSandbox(t, func(fs.FS) {
		f := fleettest.New(t, "{event_return: mysql, event_return_whitelist: [audit/*], master_job_cache: mysql, mysql: {host: 127.0.0.1}}")
		f.MinionOptions = value.NewDict("redis.host", "127.0.0.1")
		f.StartMaster()
		f.StartMinions("web1")
		awkward := "audit/'); drop table salt_events; --"
		for _, tag := range []string{awkward, "audit/" + strings.Repeat("long", 100), "audit/last"} {
			_, err := f.Run("event.send", tag)
			must(t, err)
		}
		f.Salt("web1", "test.echo", "kept")

		// The database starts only now, so the master has to catch up, past an event that does not fit.
		must(t, os.MkdirAll("/run/mysqld", 0o755))
		must(t, exec.Command("chown", "mysql", "/run/mysqld").Run())
		must(t, exec.Command("mariadbd", "--user=mysql", "--skip-name-resolve", "--innodb-use-native-aio=0").Start())
		must(t, exec.Command("redis-server", "--bind", "127.0.0.1", "--save", "").Start())
		awaitOutput(t, "", "mariadb", "-e", "do 1")
		awaitOutput(t, "", "mariadb", "-e", saltTables)
		awaitOutput(t, awkward+"\naudit/last", "mariadb", "-NBr", "salt", "-e", "select tag from salt_events order by id")
		awaitOutput(t, "web1\t\"kept\"\t1", "mariadb", "-NBr", "salt", "-e", "select id, `return`, success from salt_returns join jids using (jid)")

		awaitOutput(t, "PONG", "redis-cli", "ping")
		job := value.NewDict("tgt", "web1", "fun", "test.ping", "extra", value.NewDict("ret", "redis"))
		must(t, f.Client().Call(t.Context(), "publish", job, nil))
		awaitOutput(t, "web1", "redis-cli", "--raw", "smembers", "minions")
	})
}

func TestPillarFromAWebService(t *testing.T) {
	t.Parallel()
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("id") == "broken" {
			w.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprintf(w, `{"asked": %q}`, r.URL.RawQuery)
	}))
	defer service.Close()
	f := fleettest.Start(t, fmt.Sprintf("ext_pillar: [http_json: {url: '%s/?id=%%s&os=<os>', with_grains: True}]", service.URL))
	shown, err := f.Run("pillar.show_pillar", "web1", "os=a&admin=1")
	if got := value.Str(shown.Value); err != nil || got != "{'asked': 'id=web1&os=a%26admin%3D1'}" {
		t.Errorf("the pillar is %s: %v", got, err)
	}
	if _, err := f.Run("pillar.show_pillar", "broken", "os=a"); err == nil {
		t.Error("a service that failed gave a pillar")
	}
}
