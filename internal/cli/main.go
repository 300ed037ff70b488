// Package cli is the commands. Each one only parses its arguments, calls a part of natron and prints.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/pflag"
)

// Salt's exit statuses.
const (
	exitFailure     = 1
	exitNoMatch     = 2
	exitUsage       = 64
	exitInterrupted = 130
	exitNoFunction  = 255
)

type command struct {
	name    string
	usage   string
	summary string
	run     func(ctx context.Context, in *invocation) error
}

// commands lists Salt's commands, which are also names of the binary, and then natron's own verbs.
func commands() []command {
	return []command{
		{"salt", "[options] TARGET FUNCTION [ARGUMENTS]", "Run a function on minions.", runSalt},
		{"salt-api", "[options]", "Serve the master over HTTP.", runAPI},
		{"salt-cp", "[options] TARGET SOURCE... DEST", "Copy files to minions.", runCopy},
		{"salt-key", "[options]", "List, accept, reject and delete minions' keys.", runKey},
		{"salt-master", "[options]", "Run the master.", runMaster},
		{"salt-minion", "[options]", "Run the minion.", runMinion},
		{"salt-run", "[options] RUNNER [ARGUMENTS]", "Run a function on the master.", runRunner},
		{"salt-call", "[options] FUNCTION [ARGUMENTS]", "Run a function on this minion.", runCall},
		{"check", "[options] [PATH]", "Check the config and the SLS trees, without running anything.", runCheck},
		{"demo", "[--keep]", "Show a master and minions at work, in a temporary folder.", runDemo},
		{"link", "DIR", "Make the salt-* names in a folder, as links to this binary.", runLink},
		{"version", "", "Print the version.", runVersion},
	}
}

func (c command) isSalts() bool { return strings.HasPrefix(c.name, "salt") }

// Names lists the names that the binary answers to besides its own.
func Names() []string {
	var names []string
	for _, c := range commands() {
		if c.isSalts() {
			names = append(names, c.name)
		}
	}
	return names
}

// invocation is one run of a command.
type invocation struct {
	command
	args   []string
	flags  *pflag.FlagSet
	stdin  io.Reader
	stdout io.Writer
	stderr io.Writer
	// completing says that the shell only wants to know how the last argument may go on.
	completing bool
}

// exitError ends a command with a status. Its err, which may be nil, is printed.
type exitError struct {
	status int
	err    error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

// exit is the error of a command that has said all there is to say.
func exit(status int) error {
	if status == 0 {
		return nil
	}
	return exitError{status: status}
}

// Main runs the command that argv names, and returns its exit status.
func Main(argv []string) int {
	typed := typedWords()
	if len(typed) == 2 && !slices.Contains(Names(), filepath.Base(typed[0])) {
		for _, c := range commands() {
			printChoices(os.Stdout, []string{c.name}, typed[1])
		}
		return 0
	} else if len(typed) > 1 {
		argv = typed
	}
	name, args := strings.TrimSuffix(filepath.Base(argv[0]), ".exe"), argv[1:]
	if !slices.Contains(Names(), name) {
		if len(args) == 0 || args[0] == "-h" || args[0] == "--help" || args[0] == "help" {
			printCommands(os.Stdout)
			return 0
		}
		name, args = strings.TrimPrefix(args[0], "--"), args[1:]
	}
	i := slices.IndexFunc(commands(), func(c command) bool { return c.name == name })
	if i < 0 {
		fmt.Fprintf(os.Stderr, "natron: there is no command '%s'; see natron --help\n", name)
		return exitUsage
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal then ends the process at once.
	context.AfterFunc(ctx, stop)
	in := &invocation{command: commands()[i], args: args, flags: newFlags(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, completing: len(typed) > 1}
	return in.status(in.run(ctx, in))
}

// status is the one place where errors become messages and exit statuses.
func (in *invocation) status(err error) int {
	status := exitFailure
	if ending, ok := errors.AsType[exitError](err); ok {
		status, err = ending.status, ending.err
	} else if err == nil || errors.Is(err, errShown) {
		return 0
	} else if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	if err != nil {
		fmt.Fprintf(in.stderr, "%s: %v\n", in.title(), err)
	}
	return status
}

func (in *invocation) title() string {
	if in.isSalts() {
		return in.name
	}
	return "natron " + in.name
}

func printCommands(w io.Writer) {
	fmt.Fprint(w, "Usage: natron COMMAND [options]\n\nAn event-driven automation hub that takes Salt's place.\n\nCommands:\n")
	for _, c := range commands() {
		fmt.Fprintf(w, "  %-12s %s\n", c.name, c.summary)
	}
}
