package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// ErrTimeout says that a program was killed because its [Command] Timeout ran out.
var ErrTimeout = errors.New("timed out")

// systemPath is searched after PATH, which is short under cron and some init systems.
const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// Command is a program to run, with no shell. It gets a process group of its own, all of which is killed when the
// context ends or the time is up. What it leaves running after its own end is left alone, and is not waited for.
type Command struct {
	Argv  []string
	Env   []string // NAME=value, on top of the minion's environment
	Dir   string
	Stdin string

	// User and Group, by name or id, are whom to run as. Another user gets their own groups, and in place of the
	// minion's environment only their HOME, USER, LOGNAME and SHELL, with the minion's PATH and LANG.
	User, Group string
	Umask       *fs.FileMode
	Timeout     time.Duration // 0 for none
	CleanEnv    bool          // Env is the whole environment
	KeepLocale  bool          // do not set LC_ALL=C, which makes messages fit to parse
	MergeStderr bool          // standard error goes into Stdout, in the order written
	Background  bool          // return once it has started, with only its PID; it outlives the job
}

// Output is what a program that ran left behind. A status other than 0 is no error in itself; see [Output.Err].
type Output struct {
	Program string
	Stdout  string
	Stderr  string
	Code    int // minus the signal's number, if one ended it
	PID     int
}

// Err is nil after status 0, and otherwise says what the program complained of.
func (o Output) Err() error {
	if o.Code == 0 {
		return nil
	}
	return fmt.Errorf("%s exited with status %d: %s", o.Program, o.Code, strings.TrimSpace(cmp.Or(o.Stderr, o.Stdout)))
}

// Probe runs a program that only reads. The error is for a program that could not be run at all
// ([exec.ErrNotFound] if it is not installed), or that was killed: by the context, by [ErrTimeout], or for
// printing more than 128 MiB. What it printed until then comes with the error.
func (v *View) Probe(ctx context.Context, argv ...string) (Output, error) {
	return v.ProbeWith(ctx, Command{Argv: argv})
}

// ProbeWith is [View.Probe] with more control.
func (v *View) ProbeWith(ctx context.Context, c Command) (Output, error) {
	if err := ctx.Err(); err != nil {
		return Output{}, err
	}
	cmd, err := v.prepare(ctx, c)
	if err != nil {
		return Output{}, err
	}
	if c.Background {
		return startInBackground(cmd, c)
	}
	return runToEnd(ctx, cmd, c)
}

// Run runs a program that may change the machine. The error is that of [View.Probe].
func (h *Host) Run(ctx context.Context, argv ...string) (Output, error) {
	return h.RunWith(ctx, Command{Argv: argv})
}

// RunWith is [Host.Run] with more control.
func (h *Host) RunWith(ctx context.Context, c Command) (Output, error) {
	defer Memo[directoryAnswers](h.View).Clear()
	return h.ProbeWith(ctx, c)
}

// Must runs a program, and fails unless its status is 0.
func (h *Host) Must(ctx context.Context, argv ...string) error {
	out, err := h.Run(ctx, argv...)
	return cmp.Or(err, out.Err())
}

// Which returns the path of a program in PATH or the system's usual folders, or "" if it is not installed.
func Which(program string) string { return which(program, os.Getenv("PATH")) }

func which(program, path string) string {
	folders := append(filepath.SplitList(path), strings.Split(systemPath, ":")...)
	if filepath.Base(program) != program {
		found, _ := exec.LookPath(program) // "" says all that the error does
		return found
	}
	for _, folder := range folders {
		if !filepath.IsAbs(folder) {
			continue
		}
		if found, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			return found
		}
	}
	return ""
}

func (v *View) prepare(ctx context.Context, c Command) (*exec.Cmd, error) {
	if len(c.Argv) == 0 {
		return nil, errors.New("the command is empty")
	}
	if user, _ := ctx.Value(runAsKey{}).(string); user != "" {
		c.User, ctx = cmp.Or(c.User, user), RunAs(ctx, "") // looking the user up may itself run a program
	}
	who, err := v.identify(ctx, c.User, c.Group)
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: c.Argv[0], Args: c.Argv, Dir: c.Dir, Env: v.environment(c, who)}
	if filepath.Base(cmd.Path) == cmd.Path {
		if cmd.Path = which(cmd.Path, lastValue(cmd.Env, "PATH")); cmd.Path == "" {
			return nil, &exec.Error{Name: c.Argv[0], Err: exec.ErrNotFound}
		}
	}
	if c.Dir != "" {
		// A failed chdir would be reported as a missing program.
		if info, err := os.Stat(c.Dir); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("cannot run %s in %s: there is no such folder", c.Argv[0], c.Dir)
		}
	}
	return cmd, isolate(cmd, who, c.Umask)
}

type runAsKey struct{}

// RunAs names the user for the programs that are run under the context and name none: a state's runas.
func RunAs(ctx context.Context, user string) context.Context {
	return context.WithValue(ctx, runAsKey{}, user)
}

// identity is whom a program runs as, if not as the minion.
type identity struct {
	user   User
	groups []int // the primary one first
}

func (v *View) identify(ctx context.Context, userName, groupName string) (*identity, error) {
	if userName == "" && groupName == "" {
		return nil, nil
	}
	user, err := v.User(ctx, cmp.Or(userName, fmt.Sprint(os.Geteuid())))
	if err != nil {
		return nil, err
	}
	groups, err := v.GroupIDs(ctx, user)
	if err != nil {
		return nil, err
	}
	if groupName != "" {
		group, err := v.Group(ctx, groupName)
		if err != nil {
			return nil, err
		}
		groups = slices.Insert(groups, 0, group.GID)
	}
	return &identity{user, groups}, nil
}

func (v *View) environment(c Command, who *identity) []string {
	env := []string{} // not nil, which would stand for the minion's
	if !c.CleanEnv {
		if who == nil || who.user.UID == os.Geteuid() {
			// systemd would take a child's notices for the minion's.
			env = slices.DeleteFunc(slices.Clone(v.Environ()), func(pair string) bool { return strings.HasPrefix(pair, "NOTIFY_SOCKET=") })
		} else {
			env = append(env, "PATH="+cmp.Or(os.Getenv("PATH"), systemPath), "LANG="+cmp.Or(os.Getenv("LANG"), "C"))
		}
		if who != nil {
			env = append(env, "HOME="+who.user.Home, "USER="+who.user.Name, "LOGNAME="+who.user.Name, "SHELL="+who.user.Shell)
		}
		if !c.KeepLocale {
			env = append(env, "LC_ALL=C")
		}
	}
	return append(env, c.Env...)
}

func lastValue(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if key, text, _ := strings.Cut(pair, "="); strings.EqualFold(key, name) && (key == name || os.PathSeparator != '/') {
			return text
		}
	}
	return ""
}
