package e2e

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"

	"natron/bus"
	"natron/internal/e2e/fleettest"
	"natron/master/api"
)

// consoleFleet starts a master and its API, and returns the console's address.
func consoleFleet(t *testing.T) (*fleettest.Fleet, string) {
	f := fleettest.New(t, `
netapi_enable_clients: [runner, wheel]
sharedsecret: open sesame
external_auth: {sharedsecret: {operator: ['.*', '@runner', '@wheel']}}
reactor: ['shop/unhealthy': {name: restart-shop, sls: [salt://restart.sls], throttle: 5m}]`)
	ip, _, err := net.SplitHostPort(f.Address)
	must(t, err)
	f.Write("etc/master.d/api.conf", fmt.Sprintf("rest_cherrypy: {host: %s, port: 18000, disable_ssl: True}", ip))
	f.Write("salt/restart.sls", "restart: {local.cmd.run: [tgt: {{ data.id }}, arg: [exit 3]]}")
	f.Write("salt/release.sls", "{{ opts.root_dir }}/shop.conf: {file.managed: [contents: ['port 80', 'version {{ pillar.v }}']]}\nreload: test.nop")
	f.Write("salt/roll.sls", "shop: {salt.rollout: [tgt: '*', sls: release, pillar: {v: 2}, waves: [1, 25%], approve: {after: [2]}]}")
	f.StartMaster()
	ctx, stop := context.WithCancel(t.Context())
	ready := make(chan struct{})
	var serving sync.WaitGroup
	serving.Go(func() {
		isReady := sync.OnceFunc(func() { close(ready) })
		defer isReady()
		if err := api.Run(ctx, f.Config, slog.New(slog.DiscardHandler), isReady); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { stop(); serving.Wait() })
	<-ready
	return f, "http://" + ip + ":18000/app"
}

func TestConsoleInChromium(t *testing.T) {
	t.Parallel()
	f, address := consoleFleet(t)
	b := openBrowser(t)
	b.send("POST", "/url", object{"url": address})
	b.see("#login", "")
	b.press("operator" + keyTab + "wrong" + keyTab + "s" + keyTab + keyEnter)
	b.find("#login p:not(:empty)", "", "it.parentNode.password.focus()")
	b.picture("login")
	b.press("open sesame" + keyEnter)
	b.see("#link", "live")
	for n, none := range []string{"No events yet", "No orchestration", "No minion has", "No job has", "No firing has"} {
		b.press(fmt.Sprint(n + 1))
		b.see(".empty", none)
		b.picture(fmt.Sprint("empty-", n+1))
	}

	// An event arrives, its markup stays text, and it explains itself.
	f.StartMinions(fleettest.IDs(12)...)
	f.Salt("*", "state.apply", "release", "pillar={v: 1}")
	b.press("1")
	const markup = `<img src=x onerror="document.title='ran'">`
	f.Salt("web00003", "event.send", "shop/"+markup)
	f.Salt("web00003", "event.send", "shop/unhealthy", "note="+markup)
	b.see("td", "shop/"+markup)
	b.see("tr", "natron/reactor/dead")
	b.find("tr:has(td:nth-child(2) span)", "shop/unhealthyweb00003", "it.focus()")
	b.press(keyEnter)
	b.see("aside .tree", "restart-shop")
	b.see("aside pre", "<img src=x")
	b.picture("events")
	if b.run("return document.querySelector('img') || document.title") != "natron" {
		t.Error("markup from a minion became part of the page")
	}

	b.press(keyEsc + "2")
	must(t, f.Client().Call(t.Context(), bus.VerbRun, bus.Run{Fun: "state.orchestrate", Arg: []any{"roll"}, Async: true}, nil))
	b.see("h2", "waiting for approval")
	b.see("h3", "4 succeeded")
	b.picture("rollouts")
	b.click("button", "Approve")
	b.see("h3", "12 succeeded")

	b.click("#theme", "")
	b.press("4")
	b.click("tr", "state.sls")
	b.see("aside pre .good", "+version 2")
	b.picture("jobs")

	b.press(keyEsc + "5")
	b.see("tr", "Run again")
	b.picture("rules")

	f.Stop("web00005")
	f.Launch("new1")
	b.press("3")
	b.see("tr", "web00005● down")
	b.see("tr", "new1● pending")
	b.picture("minions")
	b.click("button", "Accept")
	b.see("tr", "new1● up")
}

func TestConsoleTakesAOneTimeCode(t *testing.T) {
	t.Parallel()
	f, address := consoleFleet(t)
	for n := range 10_000 {
		f.Write(fmt.Sprint("etc/salt/pki/master/minions/db", n), "")
	}
	var login bus.LoginCode
	must(t, f.Client().Call(t.Context(), bus.VerbLoginCode, bus.Credentials{Eauth: "sharedsecret", Username: "operator"}, &login))
	b := openBrowser(t)
	b.send("POST", "/url", object{"url": address + "/#code=" + login.Code})
	b.click("nav a", "Minions")
	b.see(".bar", "10,000 down")
	b.press("/db9999")
	b.see("tbody tr:only-child", "db9999")
	b.click("#logout", "operator")
	b.see("#login", "")
}
