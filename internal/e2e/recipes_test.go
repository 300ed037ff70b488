package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"natron/bus"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
)

// The rules and the file are those of the guide itself, with its ten minutes' wait cut short.
func TestRecipesOfTheGuide(t *testing.T) {
	t.Parallel()
	guide, err := os.ReadFile("../../docs/rules.md")
	must(t, err)
	config, page := "reactor:\n", ""
	for _, block := range strings.Split(string(guide), "```yaml\n")[1:] {
		block, _, _ = strings.Cut(block, "```")
		if rules, isConfig := strings.CutPrefix(block, "reactor:\n"); isConfig {
			config += strings.Replace(rules, "within: 10m", "within: 2s", 1)
		} else {
			page = block
		}
	}
	f := fleettest.New(t, config)
	f.Write("salt/reactor/page.sls", page)
	f.Write("salt/reactor/restart.sls", "restart:\n  local.test.echo:\n    - tgt: {{ data.id }}\n    - arg: [restarted]")
	f.StartMaster()
	f.MinionOptions = value.NewDict("grains", value.NewDict("rack", "a"))
	f.StartMinions("a1", "a2", "a3")
	for _, id := range []string{"a1", "a2", "a1", "a1", "a1", "a1"} {
		client, err := bus.Dial(t.Context(), f.Address, identity(t, id, f.Key("minion")), bus.Hello{}, nil)
		must(t, err)
		down := value.NewDict("service_name", "nginx", "nginx", value.NewDict("running", false))
		must(t, post(t.Context(), client, bus.Entry{Kind: bus.EntryBeacon, Tag: "salt/beacon/" + id + "/service/nginx", Data: down}))
		client.Close()
	}
	for _, id := range []string{"a1", "a2", "a3", "a1", "a2", "a3"} {
		f.Salt(id, "event.send", "link/down")
	}
	_, err = f.Run("event.send", "salt/cloud/lost/created", "{name: lost}")
	must(t, err)

	var pages []string
	f.Await(0, "page", func(e bus.Event) bool {
		pages = append(pages, e.Data.Text("about")+" "+e.Data.Text("hosts"))
		return e.Data.Text("about") == "salt/cloud/lost/created"
	})
	want := []string{"link/down ['a1', 'a2', 'a3']", "salt/beacon/a1/service/nginx ['a1', 'a1', 'a1', 'a1']", "salt/cloud/lost/created ['lost']"}
	if slices.Sort(pages); !slices.Equal(pages, want) {
		t.Errorf("the pages are %q; want %q", pages, want)
	}
	var restarted []string
	for _, e := range f.Events("salt/job/*/new") {
		if e.Cause.Seq != 0 {
			restarted = append(restarted, e.Data.Text("tgt"))
		}
	}
	if slices.Sort(restarted); !slices.Equal(restarted, []string{"a1", "a1", "a1", "a2"}) {
		t.Errorf("the restarts were on %v", restarted)
	}
}
