// Package fleettest runs a real master and any number of real minions inside a test's process, on loopback.
package fleettest

import (
	"context"
	"crypto/rsa"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"natron/bus"
	"natron/bus/pki"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master"
	"natron/master/jobs"
	"natron/minion"
)

// Port is the master's ret_port. Each fleet has a loopback address of its own.
const Port = 14506

const patience = 2 * time.Minute

// Fleet is a master with its minions. All of it ends with the test.
type Fleet struct {
	// Dir holds the master's config in etc, its trees in salt and pillar, and each minion's root in minions/ID.
	Dir     string
	Address string // with the port
	// MinionOptions are given to the minions that are started from now on.
	MinionOptions *value.Dict
	// Config is the running master's.
	Config *config.Config

	t       testing.TB
	mu      sync.Mutex
	running map[string]func()
	client  *bus.Client
}

// New writes a master's config, with these further lines of YAML, and starts nothing.
func New(t testing.TB, masterConfig string) *Fleet {
	dir, err := os.MkdirTemp("", "fleet") // a test's own folder is too long a path for a socket
	must(t, err)
	ip := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(250), rand.N(250), 1+rand.N(250))
	f := &Fleet{Dir: dir, Address: fmt.Sprint(ip, ":", Port), t: t, running: map[string]func(){}}
	t.Cleanup(func() {
		f.stopAll()
		must(t, os.RemoveAll(dir))
	})
	f.Write("etc/master", fmt.Sprintf("root_dir: %[1]s\nsock_dir: /s\ninterface: %[2]s\nret_port: %[3]d\npublish_port: %[4]d\n"+
		"file_roots: {base: [%[1]s/salt]}\npillar_roots: {base: [%[1]s/pillar]}\n", dir, ip, Port, Port-1))
	f.Write("etc/master.d/test.conf", masterConfig)
	return f
}

// Start is [New] with the master and these minions running.
func Start(t testing.TB, masterConfig string, ids ...string) *Fleet {
	f := New(t, masterConfig)
	f.StartMaster()
	f.StartMinions(ids...)
	return f
}

// IDs makes count ids that sort in order.
func IDs(count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprintf("web%05d", i)
	}
	return ids
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Write makes a file below Dir. The text @DIR@ in it stands for Dir.
func (f *Fleet) Write(path, text string) {
	path = filepath.Join(f.Dir, path)
	must(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(f.t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "@DIR@", f.Dir)), 0o600))
}

// keyPair is an RSA key with its files' text.
type keyPair struct {
	key     *rsa.PrivateKey
	private []byte
}

// Making a key takes longer than most tests, so there is one for each name in a process.
var keyPairs sync.Map

func (f *Fleet) keyPair(name string) keyPair {
	load, _ := keyPairs.LoadOrStore(name, sync.OnceValues(func() (pair keyPair, err error) {
		dir := filepath.Join(f.Dir, "keys")
		if pair.key, err = pki.LoadOrCreate(dir, name, pki.MinBits); err == nil {
			pair.private, err = os.ReadFile(filepath.Join(dir, name+".pem"))
		}
		return pair, err
	}))
	pair, err := load.(func() (keyPair, error))()
	must(f.t, err)
	return pair
}

// Key returns the key of a name. All minions that the fleet starts have that of "minion".
func (f *Fleet) Key(name string) *rsa.PrivateKey { return f.keyPair(name).key }

// Accept files a key as the accepted one of an id.
func (f *Fleet) Accept(id string, key *rsa.PrivateKey) {
	f.Write("etc/salt/pki/master/minions/"+id, string(pki.PublicPEM(&key.PublicKey)))
}

type daemonFunc func(context.Context, *config.Config, *slog.Logger, func()) error

// start returns once the daemon is ready.
func (f *Fleet) start(name string, cfg *config.Config, run daemonFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan struct{})
	log := slog.New(slog.NewTextHandler(f.t.Output(), &slog.HandlerOptions{Level: slog.LevelError})).With("daemon", name)
	go func() {
		defer close(ended)
		if err := run(ctx, cfg, log, sync.OnceFunc(func() { close(ready) })); err != nil {
			f.t.Errorf("%s: %v", name, err)
		}
	}()
	f.mu.Lock()
	f.running[name] = func() { cancel(); <-ended }
	f.mu.Unlock()
	select {
	case <-ready:
	case <-ended:
		f.t.FailNow()
	}
}

// StartMaster reads the config anew, and returns once the master takes connections.
func (f *Fleet) StartMaster() {
	f.Write("etc/salt/pki/master/master.pem", string(f.keyPair("master").private))
	var err error
	f.Config, err = config.Load(filepath.Join(f.Dir, "etc"), config.Master, nil)
	must(f.t, err)
	f.start("master", f.Config, master.Run)
}

// StartMinions accepts the minions' keys, starts them, and returns once each has fired its start event.
func (f *Fleet) StartMinions(ids ...string) {
	before, err := f.Log().Span(context.Background())
	must(f.t, err)
	waiting := map[string]bool{}
	for _, id := range ids {
		f.Accept(id, f.Key("minion"))
		f.Launch(id)
		waiting[id] = true
	}
	if len(ids) > 0 {
		f.Await(before.Last, "salt/minion/*/start", func(e bus.Event) bool {
			delete(waiting, e.From.Name)
			return len(waiting) == 0
		})
	}
}

// Launch starts a minion, and neither accepts its key nor waits for it.
func (f *Fleet) Launch(id string) {
	f.Write("minions/"+id+"/etc/salt/pki/minion/minion.pem", string(f.keyPair("minion").private))
	f.Write("minions/"+id+"/etc/salt/pki/minion/minion.pub", string(pki.PublicPEM(&f.Key("minion").PublicKey)))
	root := filepath.Join(f.Dir, "minions", id)
	options := value.NewDict("id", id, "master", f.Address, "root_dir", root, "sock_dir", "/s", "minion_id_caching", false, "acceptance_wait_time", 0.1)
	cfg, err := config.Load(root, config.Minion, options.Update(f.MinionOptions))
	must(f.t, err)
	f.start(id, cfg, minion.Run)
}

// Stop ends "master" or a minion as SIGTERM would.
func (f *Fleet) Stop(name string) {
	f.mu.Lock()
	stop := f.running[name]
	delete(f.running, name)
	f.mu.Unlock()
	stop()
}

func (f *Fleet) stopAll() {
	var minions sync.WaitGroup
	for name, stop := range f.running {
		if name != "master" {
			minions.Go(stop)
		}
	}
	minions.Wait()
	if stop := f.running["master"]; stop != nil {
		stop()
	}
}

// Client returns an operator's connection to the running master.
func (f *Fleet) Client() *bus.Client {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.client == nil || f.client.IsClosed() {
		var err error
		f.client, err = bus.DialLocal(context.Background(), f.Config.SockDir)
		must(f.t, err)
	}
	return f.client
}

// Log returns the running master's event log.
func (f *Fleet) Log() *bus.Log {
	log, err := f.Client().Log()
	must(f.t, err)
	return log
}

// Await passes the events after a sequence number that match a glob to done, until it returns true.
func (f *Fleet) Await(after uint64, glob string, done func(bus.Event) bool) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	must(f.t, f.Log().Follow(ctx, bus.Query{Globs: []string{glob}, After: after}, func(e bus.Event) error {
		if done(e) {
			return bus.ErrStop
		}
		return nil
	}))
}

// Events returns the stored events that match a glob.
func (f *Fleet) Events(glob string) (events []bus.Event) {
	must(f.t, f.Log().Scan(context.Background(), bus.Query{Globs: []string{glob}}, func(e bus.Event) error {
		events = append(events, e)
		return nil
	}))
	return events
}

// Salt runs a job as the salt command does, with the arguments as words, and returns each minion's ending.
func (f *Fleet) Salt(target, fun string, words ...string) map[string]jobs.Ending {
	f.t.Helper()
	request := bus.Publish{Target: target, Fun: fun, Arg: module.ParseWords(words, nil).Pack().Items}
	endings := map[string]jobs.Ending{}
	for news, err := range bus.Watch[bus.Progress](context.Background(), f.Client(), bus.VerbPublish, request) {
		must(f.t, err)
		if news.Ending != nil {
			var ending jobs.Ending
			must(f.t, module.BindKnown(&ending, news.Ending))
			endings[ending.Minion] = ending
		}
	}
	return endings
}

// Run calls a runner in the master, with the arguments as words.
func (f *Fleet) Run(fun string, words ...string) (module.Result, error) {
	request := bus.Run{Fun: fun, Arg: module.ParseWords(words, nil).Pack().Items}
	for news, err := range bus.Watch[bus.RunProgress](context.Background(), f.Client(), bus.VerbRun, request) {
		if err != nil || news.Done {
			return module.Result{Value: news.Return, Retcode: news.Retcode, Outputter: news.Outputter}, err
		}
	}
	return module.Result{}, bus.ErrDisconnected
}
