package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"natron/internal/cli"
)

func TestMain(m *testing.M) {
	commands := map[string]func(){}
	for _, name := range append(cli.Names(), "natron") {
		commands[name] = func() { os.Exit(cli.Main(os.Args)) }
	}
	testscript.Main(m, commands)
}

func TestScripts(t *testing.T) {
	topics, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	for _, topic := range topics {
		t.Run(topic.Name(), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{Dir: filepath.Join("testdata", topic.Name()), Setup: setUp, Cmds: fleetCommands()})
		})
	}
}

func setUp(env *testscript.Env) error {
	env.Values[fleetKey{}] = newFleet(env)
	return configure(env)
}

// configure uses only the env's folder and variables, so that a fixture can have it without a script.
func configure(env *testscript.Env) error {
	env.Setenv("SALT_CONFIG_DIR", filepath.Join(env.WorkDir, "etc"))
	// The race detector otherwise sleeps for a second as each command exits.
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	// Each script has a loopback address of its own, so that its ports are free.
	address := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(250), rand.N(250), 1+rand.N(250))
	env.Setenv("MASTER", address)
	shared := fmt.Sprintf("sock_dir: /s\nroot_dir: %[1]s/root\nfile_roots: {base: [%[1]s/salt]}\npillar_roots: {base: [%[1]s/pillar]}\n", env.WorkDir)
	master := fmt.Sprintf("interface: %s\nret_port: %d\npublish_port: %d\n", address, retPort, retPort-1)
	for name, text := range map[string]string{"minion": "id: box\n" + shared, "master": master + shared} {
		if err := writeIfMissing(filepath.Join(env.WorkDir, "etc", name), text); err != nil {
			return err
		}
	}
	return fillInWorkDir(env.WorkDir)
}

func writeIfMissing(path, text string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o644)
}

func fillInWorkDir(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, bytes.ReplaceAll(text, []byte("@WORK@"), []byte(dir)), 0o644)
	})
}
