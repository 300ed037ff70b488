// Package demo shows natron at work: a real master and real minion processes, in a temporary folder and on
// loopback, driven by the same commands that an operator types. It checks all that it shows.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"natron/internal/output"
	"natron/minion/host"
)

// Options are the user's choices.
type Options struct {
	Keep  bool // leave the fleet running
	Color bool
}

type demo struct {
	*fleet
	*screen
	ids []string
}

// Run fails if a step did.
func Run(ctx context.Context, to io.Writer, o Options) error {
	f, err := newFleet()
	if f == nil {
		return err
	}
	d := &demo{f, &screen{to: to, style: output.Options{Color: o.Color}}, []string{"web1", "web2", "web3", "web4"}}
	if err == nil {
		err = d.show(ctx)
	}
	var console string
	if err == nil && o.Keep {
		console, err = f.startConsole(ctx)
	}
	if err != nil && ctx.Err() == nil {
		d.say(output.Red, "%s", f.complaints())
	}
	if err != nil || !o.Keep {
		return cmp.Or(err, f.remove())
	}
	d.sayHowToGoOn(console)
	return nil
}

func (d *demo) show(ctx context.Context) error {
	d.say(output.White, "A master and %d minions in %s. The lines behind │ are the event stream.", len(d.ids), d.dir)
	if err := d.startMaster(ctx); err != nil {
		return err
	}
	stop, err := d.startTail(ctx)
	if err != nil {
		return err
	}
	defer stop()
	for n, step := range d.steps() {
		d.say(output.LightCyan, "\n%d. %s", n+1, step.title)
		began := time.Now()
		verdict, err := step.run(ctx)
		took := time.Since(began).Round(time.Millisecond)
		if err := cmp.Or(err, d.catchUp(ctx)); err != nil {
			return fmt.Errorf("step %d failed: %w", n+1, err)
		}
		d.say(output.Green, "   ✓ %s (%s)", verdict, took)
	}
	return nil
}

func (d *demo) startTail(ctx context.Context) (stop func(), err error) {
	ctx, cancel := context.WithCancel(ctx)
	tail := d.command(ctx, "salt-run", "state.event", "since=start")
	stream, err := tail.StdoutPipe()
	if err := cmp.Or(err, tail.Start()); err != nil {
		cancel()
		return nil, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		d.follow(stream, d.dir)
	}()
	return func() {
		cancel()
		<-ended
		_ = tail.Wait() // it was killed
	}, nil
}

// catchUp returns once the stream has shown all that has been stored.
func (d *demo) catchUp(ctx context.Context) error {
	before := len(d.seen("demo/mark", ""))
	if err := d.command(ctx, "salt-run", "event.send", "demo/mark").Run(); err != nil {
		return err
	}
	return until(ctx, "the event stream", func() bool { return len(d.seen("demo/mark", "")) > before })
}

// typed runs a command as the operator would, and returns what it printed.
func (d *demo) typed(ctx context.Context, words ...string) (string, error) {
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = host.QuoteWord(word)
	}
	d.say(output.Yellow, "   $ %s", strings.Join(shown, " "))
	printed, err := d.command(ctx, words...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", words[0], err, printed)
	}
	return string(printed), err
}

func (d *demo) sayHowToGoOn(console string) {
	pids := ""
	for _, daemon := range d.daemons {
		pids += fmt.Sprint(" ", daemon.Process.Pid)
	}
	d.say(output.White, `
The fleet is still running. This address opens its console, and logs you in once:

    %[6]s

Try:

    export PATH=%[1]s%[3]c$PATH SALT_CONFIG_DIR=%[2]s
    salt '*' test.ping
    salt-run state.event since=start follow=False
    echo oops >%[4]s; sleep 1; cat %[4]s
    salt-run state.orchestrate orch.release pillar='{version: 4}'

Its states and pillar are in %[2]s/salt and %[2]s/pillar. To end it:

    kill%[5]s; sleep 1; rm -r %[2]s`, d.dir+"/bin", d.dir, os.PathListSeparator, d.shopFile("web1", "shop.conf"), pids, console)
}
