package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"natron/internal/output"
	"natron/internal/value"
)

type step struct {
	title string
	run   func(context.Context) (verdict string, err error)
}

func (d *demo) steps() []step {
	return []step{
		{"Minions are configured as they start", d.configure},
		{"A beacon reports an edit, and the file is put back", d.repair},
		{"A release crosses the fleet, two minions at a time", d.release},
		{"A remedy is throttled, and explains itself", d.throttle},
		{"A bad release stops at its canary, and is rolled back", d.canary},
		{"The stream holds all of it, and can be read again", d.replay},
	}
}

func (d *demo) config(n int) string { return fmt.Sprintf("name %s\nport %d\n", d.ids[n], 8001+n) }

func (d *demo) configure(ctx context.Context) (string, error) {
	for _, id := range d.ids {
		if err := d.startMinion(id); err != nil {
			return "", err
		}
	}
	waiting := func(id string) bool { return len(d.seen("salt/job/*/ret/"+id, "state.apply")) == 0 }
	err := until(ctx, "the start reactions", func() bool { return !slices.ContainsFunc(d.ids, waiting) })
	for n, id := range d.ids {
		if err == nil && d.read(id, "shop.conf") != d.config(n) {
			err = fmt.Errorf("%s has the config %q", id, d.read(id, "shop.conf"))
		}
	}
	return "each has its own shop.conf, from one template and its pillar", err
}

func (d *demo) repair(ctx context.Context) (string, error) {
	d.say(output.Yellow, "   $ echo 'port 1' >minions/web1/shop/shop.conf")
	if err := os.WriteFile(d.shopFile("web1", "shop.conf"), []byte("port 1\n"), 0o644); err != nil {
		return "", err
	}
	return "shop.conf on web1 is as it was", until(ctx, "the repair", func() bool {
		return d.read("web1", "shop.conf") == d.config(0) && len(d.seen("salt/job/*/ret/web1", "state.apply")) > 1
	})
}

func (d *demo) allRun(version string) error {
	for _, id := range d.ids {
		if running := strings.TrimSpace(d.read(id, "version")); running != version {
			return fmt.Errorf("%s runs version %q, not %s", id, running, version)
		}
	}
	return nil
}

func (d *demo) release(ctx context.Context) (string, error) {
	before := len(d.seen("salt/job/*", ""))
	_, err := d.typed(ctx, "salt-run", "state.orchestrate", "orch.release", "pillar={version: 2}")
	if err := cmp.Or(err, d.allRun("2"), d.catchUp(ctx)); err != nil {
		return "", err
	}
	busy, most := 0, 0
	for _, e := range d.seen("salt/job/*", "")[before:] {
		if strings.HasSuffix(e.tag, "/new") {
			busy += len(value.Strings(e.data.Get("minions")))
		} else if strings.Contains(e.tag, "/ret/") {
			busy--
		}
		most = max(most, busy)
	}
	if most != 2 {
		return "", fmt.Errorf("%d minions were at work at once", most)
	}
	return "all run version 2, and no more than two were ever at work", nil
}

func (d *demo) throttle(ctx context.Context) (string, error) {
	for range 3 {
		if _, err := d.typed(ctx, "salt-call", "-c", "minions/web2", "event.send", "shop/unhealthy"); err != nil {
			return "", err
		}
	}
	var status *value.Dict
	err := until(ctx, "the remedy", func() bool {
		printed, _ := d.command(ctx, "salt-run", "--out=json", "reactor.status").Output() // it is asked again
		parsed, _ := value.ParseJSON("reactor.status", string(printed))
		rules, _ := parsed.(*value.Dict)
		status = rules.Dict("restart-shop")
		return status.Int("matched") == 3 && len(d.seen("salt/job/*/ret/web2", "cmd.run")) > 0
	})
	if err == nil && (status.Int("fired") != 1 || status.Int("suppressed") != 2) {
		err = fmt.Errorf("the rule's status is %s", value.Str(status))
	}
	if err != nil {
		return "", err
	}
	trace, err := d.typed(ctx, "salt-run", "reactor.trace", d.seen("salt/job/*/new", "cmd.run")[0].data.Text("jid"))
	for line := range strings.Lines(trace) {
		d.say(output.LightGray, "     %s", strings.TrimRight(line, "\n"))
	}
	if err == nil && !strings.Contains(trace, "restart-shop") {
		err = errors.New("the trace does not name the rule")
	}
	return "three reports, one restart", err
}

func (d *demo) canary(ctx context.Context) (string, error) {
	before := len(d.seen("salt/job/*/ret/*", ""))
	if _, err := d.typed(ctx, "salt-run", "state.orchestrate", "orch.canary", "pillar={version: 3-broken, previous: 2}"); err == nil {
		return "", errors.New("the bad release was reported as a success")
	}
	if err := cmp.Or(d.allRun("2"), d.catchUp(ctx)); err != nil {
		return "", err
	}
	returns := d.seen("salt/job/*/ret/*", "")[before:]
	if len(returns) == 0 || slices.ContainsFunc(returns, func(e event) bool { return e.data.Text("id") != "web1" }) {
		return "", errors.New("the release did not reach the canary, or did not stop there")
	}
	return "only web1 ever had it, and runs version 2 again", nil
}

func (d *demo) replay(ctx context.Context) (string, error) {
	printed, err := d.typed(ctx, "salt-run", "state.event", "salt/job/*/ret/*", "since=start", "follow=False")
	stored, live := strings.Count(printed, "\n"), len(d.seen("salt/job/*/ret/*", ""))
	if err == nil && stored != live {
		err = fmt.Errorf("the log has %d returns, and the stream showed %d", stored, live)
	}
	return fmt.Sprintf("the log has the same %d returns that the live stream showed", stored), err
}
