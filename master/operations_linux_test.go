package master_test

import (
	"crypto/rsa"
	"errors"
	"os"
	"runtime"
	"syscall"
	"testing"

	"natron/bus"
	"natron/bus/pki"
	"natron/bus/server"
	"natron/internal/e2e/fleettest"
	"natron/internal/value"
	"natron/master"
)

// Only these are open to a local user, and each then checks the user's grant.
var grantedVerbs = map[string]any{
	bus.VerbPublish: bus.Publish{Target: "*", Fun: "test.ping"},
	bus.VerbRun:     bus.Run{Fun: "test.arg"},
}

func TestEveryOperationRefusesEveryOtherRole(t *testing.T) {
	f := fleettest.Start(t, "", "web1")
	f.Accept("db1", f.Key("minion")) // once: writing it again would cut off the first connection
	minion := func(id string, hello bus.Hello) *bus.Client {
		identity, err := pki.MinionTLS(id, f.Key("minion"), func(*rsa.PublicKey) error { return nil })
		if err != nil {
			t.Fatal(err)
		}
		client, err := bus.Dial(t.Context(), f.Address, identity, hello, nil)
		if err != nil {
			t.Fatal(err)
		}
		return client
	}
	clients := map[server.Role]*bus.Client{
		server.Daemon: minion("db1", bus.Hello{Instance: "x"}), server.Caller: minion("db1", bus.Hello{}), server.Operator: f.Client(),
	}
	if user := dialAsAnotherUser(t, f); user != nil {
		clients[server.User] = user
		if _, err := user.Log(); !errors.Is(err, bus.ErrRefused) {
			t.Errorf("a user asking for the log got %v", err)
		}
	}
	for _, op := range append(master.Operations(), server.Operation{Verb: "unknown"}) {
		if op.Roles&server.Minion != 0 && op.Roles&^server.Minion != 0 {
			t.Errorf("%s serves both minions and users", op.Verb)
		}
		for role, client := range clients {
			request, granted := grantedVerbs[op.Verb]
			if !granted {
				request = value.NewDict()
			}
			if op.Roles&role != 0 && role != server.User {
				continue
			}
			if err := client.Call(t.Context(), op.Verb, request, nil); !errors.Is(err, bus.ErrRefused) {
				t.Errorf("%s as role %d: %v", op.Verb, role, err)
			}
		}
	}
}

// dialAsAnotherUser connects from a thread that has given up root, and that ends with its goroutine.
func dialAsAnotherUser(t *testing.T, f *fleettest.Fleet) *bus.Client {
	if os.Geteuid() != 0 {
		t.Log("the role of a local user is left out: becoming one needs root")
		return nil
	}
	if err := os.Chmod(f.Dir, 0o755); err != nil {
		t.Fatal(err)
	}
	const nobody, unchanged = 65534, ^uintptr(0)
	dialed := make(chan *bus.Client)
	go func() {
		runtime.LockOSThread()
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, unchanged, nobody, unchanged); errno != 0 {
			t.Error(errno)
		}
		client, err := bus.DialLocal(t.Context(), f.Config.SockDir)
		if err != nil {
			t.Error(err)
		}
		dialed <- client
	}()
	return <-dialed
}
