package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"natron/bus"
	"natron/internal/value"
)

// stream reads server-sent events.
type stream struct {
	*site
	lines *bufio.Reader
}

func (s *site) follow(token, query string, headers ...string) stream {
	s.t.Helper()
	response := s.open(token, "GET /events"+query, "", headers...)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	if response.StatusCode != http.StatusOK {
		s.t.Fatal(response.Status)
	}
	return stream{s, bufio.NewReader(response.Body)}
}

// until returns the events up to the first with a tag, or up to the end of the stream.
func (s stream) until(tag string) (events []*value.Dict) {
	for id := ""; ; {
		line, err := s.lines.ReadString('\n')
		if err != nil {
			return events
		}
		switch field, text, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); field {
		case "id":
			id = text
		case "data":
			parsed, err := value.ParseJSON("", text)
			event, _ := parsed.(*value.Dict)
			if err != nil || event.Text("seq") != id {
				s.t.Errorf("event %s is %.200s: %v", id, text, err)
			}
			if events = append(events, event); event.Text("tag") == tag {
				return events
			}
		}
	}
}

func (s stream) expectTags(want ...string) []*value.Dict {
	s.t.Helper()
	events := s.until(want[len(want)-1])
	var got []string
	for _, e := range events {
		got = append(got, e.Text("tag"))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("got %.30q, want %.30q", got, want)
	}
	return events
}

func (s *site) hook(token, name string) string {
	s.t.Helper()
	s.expect(200, "true", token, "POST /hook/"+name, "")
	return "salt/netapi/hook/" + name
}

func TestEventsResume(t *testing.T) {
	t.Parallel()
	s := start(t, "", users)
	admin := s.login("admin")
	const hooks = "?tag=salt/netapi/*"
	a := s.hook(admin, "a")
	live := s.follow(admin, hooks)
	b, c := s.hook(admin, "b"), s.hook(admin, "c")
	first := live.expectTags(b, c)[0]
	if first.Text("from") != "admin" || !first.Has("time") || !first.Has("cause") {
		t.Errorf("the event is %s", value.Repr(first))
	}
	s.follow(admin, hooks+"&since=1h").expectTags(a, b, c)
	s.follow(admin, "?since=start&tag=*/c").expectTags(c)
	s.follow(admin, hooks+"&after=0").expectTags(a, b, c)
	s.follow(admin, hooks+"&since=1h", "Last-Event-ID", first.Text("seq")).expectTags(c)

	s.Stop("master")
	s.StartMaster()
	live.expectTags(s.hook(admin, "restarted"))
	s.hook(admin, "x%0Adata:%20forged")
	live.expectTags("salt/netapi/hook/x\ndata: forged")

	other := s.login("admin")
	s.expect(200, "cleared", admin, "POST /logout", "")
	s.hook(other, "after")
	if rest, err := io.ReadAll(live.lines); err != nil || strings.Contains(string(rest), "after") {
		t.Errorf("after the logout came %q, %v", rest, err)
	}
}

func TestEventsKeepToTheGrant(t *testing.T) {
	t.Parallel()
	s := start(t, "", users, "web1", "db1")
	admin := s.login("admin")
	webdev, dbadmin := s.follow(s.login("webdev"), ""), s.follow(s.login("dbadmin"), "")
	s.hook(admin, "hidden")
	s.expect(200, "hi", admin, "POST /", echo)
	s.Salt("web1", "test.echo", "hidden")
	s.Salt("web1", "event.send", "app/web")
	s.Await(0, "app/web", func(bus.Event) bool { return true })
	s.Salt("*", "test.echo", "ok")
	s.Salt("web1", "test.ping")
	s.Salt("db1", "event.send", "app/db")
	opened := s.Events("salt/job/*/new")
	both, ping := "salt/job/"+opened[2].Data.Text("jid"), opened[3].Data.Text("jid")
	webdev.expectTags(both+"/ret/web1", ping, "salt/job/"+ping+"/new", "salt/job/"+ping+"/publish", "salt/job/"+ping+"/ret/web1")
	seen := dbadmin.until("app/db")
	if seen[0].Text("tag") != both+"/ret/db1" || strings.Contains(value.Repr(value.ListOf(seen)), "web") {
		t.Errorf("dbadmin saw %s", value.Repr(value.ListOf(seen)))
	}
}

// The stalled stream is sent far more than all buffers on its way can hold, and is read only once the others are done.
func TestAStalledStreamDelaysNobody(t *testing.T) {
	s := start(t, "", users)
	admin := s.login("admin")
	stalled := s.follow(admin, "")
	streams := make([]stream, 499)
	for i := range streams {
		streams[i] = s.follow(admin, "?tag=*/small/*")
	}
	var all, small []string
	for range 24 {
		s.expect(200, "true", admin, "POST /hook/large", strings.Repeat("x", 1<<20), "Content-Type", "text/plain")
		all = append(all, "salt/netapi/hook/large")
	}
	var delays []time.Duration
	for i := range 20 {
		began, tag := time.Now(), s.hook(admin, fmt.Sprint("small/", i))
		var readers sync.WaitGroup
		for _, reader := range streams {
			readers.Go(func() { reader.expectTags(tag) })
		}
		readers.Wait()
		small, delays = append(small, tag), append(delays, time.Since(began))
	}
	slices.Sort(delays)
	t.Logf("from a hook's request until all 499 had its event: median %v, most %v", delays[len(delays)/2], delays[len(delays)-1])
	stalled.expectTags(append(all, small...)...)
}
