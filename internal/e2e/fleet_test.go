package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"natron/bus"
	"natron/bus/pki"
	"natron/internal/value"
)

const (
	retPort  = 14506
	patience = time.Minute
)

type fleetKey struct{}

// fleet is the daemons of one script.
type fleet struct {
	env     *testscript.Env
	running map[string]*exec.Cmd
	logs    map[string]bool
}

func newFleet(env *testscript.Env) *fleet {
	f := &fleet{env: env, running: map[string]*exec.Cmd{}, logs: map[string]bool{}}
	env.Defer(func() {
		for name := range f.running {
			f.end(name, syscall.SIGKILL)
		}
		for path := range f.logs {
			text, _ := os.ReadFile(path)
			env.T().Log(filepath.Base(path), ":\n", string(text))
			if strings.Contains(string(text), "DATA RACE") || strings.Contains(string(text), "\ngoroutine ") {
				env.T().Fatal(filepath.Base(path), " shows a race or a crash")
			}
		}
	})
	return f
}

func fleetCommands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range map[string]func(*fleet, *testscript.TestScript, []string){
		"master": (*fleet).master, "minion": (*fleet).minions, "fleet": (*fleet).whole, "end": (*fleet).endCommand,
		"signal": (*fleet).signal, "eventually": (*fleet).eventually, "await": (*fleet).await, "events": (*fleet).events,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			run(ts.Value(fleetKey{}).(*fleet), ts, args)
		}
	}
	return commands
}

func (f *fleet) start(ts *testscript.TestScript, name, program string, args ...string) {
	path := ts.MkAbs(name + ".out")
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	ts.Check(err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr = f.env.Vars, f.env.WorkDir, log, log
	ts.Check(cmd.Start())
	f.running[name], f.logs[path] = cmd, true
}

func (f *fleet) end(name string, signal syscall.Signal) int {
	cmd := f.running[name]
	delete(f.running, name)
	_ = cmd.Process.Signal(signal) // it may have ended already
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

// Making an RSA key takes longer than most scripts, so all masters share one, and all minions another.
var sharedKeys sync.Map

func lendKey(ts *testscript.TestScript, root, role string) {
	path := filepath.Join(root, "etc/salt/pki", role, role+".pem")
	load, _ := sharedKeys.LoadOrStore(role, sync.OnceValues(func() ([]byte, error) {
		if _, err := pki.LoadOrCreate(filepath.Dir(path), role, pki.MinBits); err != nil {
			return nil, err
		}
		return os.ReadFile(path)
	}))
	text, err := load.(func() ([]byte, error))()
	ts.Check(err)
	ts.Check(writeIfMissing(path, string(text)))
}

func (f *fleet) master(ts *testscript.TestScript, _ []string) {
	lendKey(ts, ts.MkAbs("root"), "master")
	f.start(ts, "master", "salt-master")
	until(ts, "the master to start", func() bool {
		client, err := bus.DialLocal(context.Background(), ts.MkAbs("root/s"))
		if err == nil {
			client.Close()
		}
		return err == nil
	})
}

func (f *fleet) minions(ts *testscript.TestScript, ids []string) {
	for _, id := range ids {
		dir := ts.MkAbs("minions/" + id)
		lendKey(ts, dir+"/root", "minion")
		ts.Check(writeIfMissing(dir+"/minion", fmt.Sprintf("id: %s\nmaster: %s:%d\nroot_dir: %s/root\nsock_dir: /s\nacceptance_wait_time: 0.2\n",
			id, ts.Getenv("MASTER"), retPort, dir)))
		f.start(ts, id, "salt-minion", "-c", dir)
	}
}

func (f *fleet) whole(ts *testscript.TestScript, ids []string) {
	ts.Check(writeIfMissing(ts.MkAbs("etc/master.d/accept.conf"), "auto_accept: True\n"))
	f.master(ts, nil)
	f.minions(ts, ids)
	for _, id := range ids {
		until(ts, id+" to start", func() bool { return len(stored(ts, "salt/minion/"+id+"/start", "")) > 0 })
	}
}

func (f *fleet) daemon(ts *testscript.TestScript, args []string) *exec.Cmd {
	if len(args) == 0 || f.running[args[0]] == nil {
		ts.Fatalf("name a daemon that is running")
	}
	return f.running[args[0]]
}

func (f *fleet) endCommand(ts *testscript.TestScript, args []string) {
	if f.daemon(ts, args); len(args) > 1 {
		f.end(args[0], syscall.SIGKILL)
	} else if status := f.end(args[0], syscall.SIGTERM); status != 0 {
		ts.Fatalf("%s ended with status %d", args[0], status)
	}
}

func (f *fleet) signal(ts *testscript.TestScript, args []string) {
	ts.Check(exec.Command("sh", "-c", `kill -"$0" "$1"`, args[1], strconv.Itoa(f.daemon(ts, args).Process.Pid)).Run())
}

func until(ts *testscript.TestScript, what string, done func() bool) {
	for begun := time.Now(); !done(); time.Sleep(5*time.Millisecond + time.Since(begun)/20) {
		if time.Since(begun) > patience {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (f *fleet) eventually(ts *testscript.TestScript, args []string) {
	wanted := regexp.MustCompile("(?m)" + args[0])
	until(ts, strings.Join(args, " "), func() bool {
		return ts.Exec(args[1], args[2:]...) == nil && wanted.MatchString(ts.ReadFile("stdout"))
	})
}

func (f *fleet) await(ts *testscript.TestScript, args []string) {
	args = append(args, []string{"1", ""}[min(len(args)-1, 2):]...)
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	var lines []string
	until(ts, "events "+strings.Join(args, " "), func() bool {
		lines = stored(ts, args[0], args[2])
		return len(lines) >= count
	})
	fmt.Fprint(ts.Stdout(), strings.Join(lines, ""))
}

func (f *fleet) events(ts *testscript.TestScript, args []string) {
	fmt.Fprint(ts.Stdout(), strings.Join(stored(ts, args[0], ""), ""))
}

func stored(ts *testscript.TestScript, glob, expr string) (lines []string) {
	client, err := bus.DialLocal(context.Background(), ts.MkAbs("root/s"))
	ts.Check(err)
	defer client.Close()
	log, err := client.Log()
	ts.Check(err)
	wanted := regexp.MustCompile(expr)
	ts.Check(log.Scan(context.Background(), bus.Query{Globs: []string{glob}}, func(e bus.Event) error {
		data, err := value.AppendJSON(nil, e.Data, value.JSONOptions{})
		if wanted.Match(data) {
			lines = append(lines, e.Tag+"\t"+string(data)+"\n")
		}
		return err
	}))
	return lines
}
