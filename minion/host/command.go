package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// Command is a program to run, with no shell.
type Command struct {
	Argv  []string
	Env   []string // NAME=value, on top of the minion's environment
	Dir   string
	Stdin string
}

// Output is what a program that ran left behind. A status other than 0 is no error in itself; see [Output.Err].
type Output struct {
	Program string
	Stdout  string
	Stderr  string
	Code    int
}

// Err is nil after status 0, and otherwise says what the program complained of.
func (o Output) Err() error {
	if o.Code == 0 {
		return nil
	}
	return fmt.Errorf("%s exited with status %d: %s", o.Program, o.Code, strings.TrimSpace(cmp.Or(o.Stderr, o.Stdout)))
}

// Probe runs a program that only reads. The error is for a program that could not be run at all.
func (v *View) Probe(ctx context.Context, argv ...string) (Output, error) {
	return v.ProbeWith(ctx, Command{Argv: argv})
}

// ProbeWith is [View.Probe] with more control.
func (v *View) ProbeWith(ctx context.Context, c Command) (Output, error) {
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	var stdout, stderr bytes.Buffer
	cmd.Env = append(append(os.Environ(), "LC_ALL=C"), c.Env...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Dir, strings.NewReader(c.Stdin), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		return Output{}, err
	}
	return Output{c.Argv[0], stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, ctx.Err()
}

// Run runs a program that may change the machine. The error is for a program that could not be run at all.
func (h *Host) Run(ctx context.Context, argv ...string) (Output, error) {
	return h.RunWith(ctx, Command{Argv: argv})
}

// RunWith is [Host.Run] with more control.
func (h *Host) RunWith(ctx context.Context, c Command) (Output, error) { return h.ProbeWith(ctx, c) }

// Must runs a program, and fails unless its status is 0.
func (h *Host) Must(ctx context.Context, argv ...string) error {
	out, err := h.Run(ctx, argv...)
	return cmp.Or(err, out.Err())
}
