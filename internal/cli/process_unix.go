//go:build unix

package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"natron/internal/config"
	"natron/minion/host"
)

// childMark in the environment tells a daemon that it is the one in the background.
const childMark = "NATRON_BACKGROUND"

// startInBackground runs the same command again in a session of its own. Its standard error comes here until it
// has started, so that a daemon that cannot start says why, and fails this command.
func startInBackground(_ context.Context, in *invocation) error {
	binary, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: binary, Args: os.Args, Env: append(os.Environ(), childMark+"=1"), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	said, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	started, err := cmd.StdoutPipe()
	if err := cmp.Or(err, cmd.Start()); err != nil {
		return err
	}
	if _, err := io.Copy(in.stderr, said); err != nil {
		return err
	}
	if word, err := io.ReadAll(started); err != nil || len(word) > 0 {
		return err
	}
	_ = cmd.Wait() // it has said why
	return exit(max(cmd.ProcessState.ExitCode(), exitFailure))
}

// backgroundChild reports whether this process is such a daemon. It calls detach once it has started.
func backgroundChild() (detach func(), is bool) {
	is = os.Getenv(childMark) != ""
	_ = os.Unsetenv(childMark) // fails only for a bad name
	return func() {
		fmt.Println("started")
		if null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0); err == nil {
			_, _, _ = unix.Dup2(int(null.Fd()), 1), unix.Dup2(int(null.Fd()), 2), null.Close()
		}
	}, is
}

// becomeUser gives the daemon's folders to the user of the user option, and gives up root for that user.
func becomeUser(ctx context.Context, cfg *config.Config) error {
	name := cfg.Options.Text("user")
	if name == "root" || name == "" {
		return nil
	}
	here := (&host.Machine{Config: cfg}).NewHost(host.Job{})
	account, err := here.User(ctx, name)
	switch {
	case err != nil:
		return cfg.ErrorAt(fmt.Errorf("the user to run as: %w", err), "user")
	case account.UID == os.Geteuid():
		return nil
	case os.Geteuid() != 0:
		return cfg.ErrorAt(fmt.Errorf("only root can start a daemon that runs as %s", name), "user")
	}
	logFile := cfg.Options.Text("log_file")
	groups, err := here.GroupIDs(ctx, account)
	err = cmp.Or(err, appendToFile(logFile, ""))
	for _, dir := range []string{cfg.PKIDir, cfg.CacheDir, cfg.SockDir, cfg.DataDir()} {
		err = cmp.Or(err, giveFolder(dir, account.UID, account.GID))
	}
	// Other users reach the socket through this folder.
	if err := cmp.Or(err, os.Chmod(cfg.SockDir, 0o755), os.Lchown(logFile, account.UID, account.GID)); err != nil {
		return err
	}
	if err := errors.Join(syscall.Setgroups(groups), syscall.Setgid(account.GID), syscall.Setuid(account.UID)); err != nil {
		return err
	}
	return cmp.Or(os.Setenv("HOME", account.Home), os.Setenv("USER", name), os.Setenv("LOGNAME", name))
}

// giveFolder follows no link out of dir, since its new owner could have left one there.
func giveFolder(dir string, uid, gid int) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(root.FS(), ".", func(path string, _ fs.DirEntry, err error) error {
		return cmp.Or(err, root.Lchown(path, uid, gid))
	})
}
