package demo

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"natron/internal/atomicfile"
	"natron/internal/value"
	"natron/internal/work"
)

//go:embed tree
var tree embed.FS

const patience = time.Minute

// fleet is a master and its minions as real processes, with all their files in one folder.
type fleet struct {
	dir         string
	binary      string
	port        int
	consolePort int
	daemons     []*exec.Cmd
}

// newFleet copies the binary too, since `go run` removes its own.
func newFleet() (*fleet, error) {
	dir, err := os.MkdirTemp("", "natron-")
	if err != nil {
		return nil, err
	}
	f := &fleet{dir: dir, binary: filepath.Join(dir, "bin", "natron")}
	files, err := fs.Sub(tree, "tree")
	if err == nil {
		err = cmp.Or(os.CopyFS(dir, files), f.copyBinary())
	}
	return f, err
}

func (f *fleet) copyBinary() error {
	path, err := os.Executable()
	if err := cmp.Or(err, os.Mkdir(filepath.Dir(f.binary), 0o755)); err != nil || os.Link(path, f.binary) == nil {
		return err
	}
	own, err := os.Open(path)
	if err != nil {
		return err
	}
	defer own.Close()
	return atomicfile.WriteFrom(f.binary, own, atomicfile.Options{Perm: 0o755})
}

func freePorts(count int) (ports []int, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func writeConfig(dir, role string, options *value.Dict) error {
	text, err := value.DumpYAML(options.Set("root_dir", dir).Set("sock_dir", "/run"), value.YAMLOptions{})
	if err := cmp.Or(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, role), []byte(text), 0o644)
}

func (f *fleet) startMaster(ctx context.Context) error {
	ports, err := freePorts(3)
	if err != nil {
		return err
	}
	f.port, f.consolePort = ports[0], ports[2]
	base := func(name string) *value.Dict { return value.NewDict("base", []string{filepath.Join(f.dir, name)}) }
	err = writeConfig(f.dir, "master", value.NewDict(
		"id", "master", "interface", "127.0.0.1", "ret_port", f.port, "publish_port", ports[1], "file_roots", base("salt"), "pillar_roots", base("pillar"),
	).Update(consoleOptions(f.consolePort)))
	if err := cmp.Or(err, f.command(ctx, "link", filepath.Dir(f.binary)).Run(), f.start("salt-master", f.dir)); err != nil {
		return err
	}
	return until(ctx, "the master to start", func() bool { return f.command(ctx, "salt-run", "manage.present").Run() == nil })
}

func (f *fleet) minionDir(id string) string { return filepath.Join(f.dir, "minions", id) }

// shopFile is a file that the example tree manages on a minion.
func (f *fleet) shopFile(id, name string) string { return filepath.Join(f.minionDir(id), "shop", name) }

func (f *fleet) read(id, name string) string {
	text, _ := os.ReadFile(f.shopFile(id, name)) // one that is missing has the wrong content
	return string(text)
}

func (f *fleet) startMinion(id string) error {
	options := value.NewDict("id", id, "master", "127.0.0.1", "master_port", f.port, "grains", value.NewDict("shop_dir", f.shopFile(id, "")))
	return cmp.Or(writeConfig(f.minionDir(id), "minion", options), f.start("salt-minion", f.minionDir(id)))
}

func (f *fleet) start(program, dir string) error {
	log, err := os.Create(filepath.Join(dir, program+".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(f.binary, program, "-c", dir)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return err
	}
	f.daemons = append(f.daemons, cmd)
	return nil
}

func (f *fleet) command(ctx context.Context, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, f.binary, words...)
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "SALT_CONFIG_DIR="+f.dir)
	return cmd
}

// complaints is what the daemons have logged.
func (f *fleet) complaints() string {
	var all strings.Builder
	for _, cmd := range f.daemons {
		text, _ := os.ReadFile(filepath.Join(cmd.Args[3], cmd.Args[1]+".log")) // it adds to another error
		all.Write(text)
	}
	return all.String()
}

// remove ends the minions, then the master, and leaves nothing behind.
func (f *fleet) remove() error {
	for i := len(f.daemons) - 1; i >= 0; i-- {
		_ = f.daemons[i].Process.Signal(syscall.SIGTERM) // it may have ended already
		_ = f.daemons[i].Wait()
	}
	return os.RemoveAll(f.dir)
}

func until(ctx context.Context, what string, done func() bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errors.New("it took more than a minute"))
	defer cancel()
	for !done() {
		if err := work.Sleep(ctx, 10*time.Millisecond); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
	return nil
}
