package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"natron/internal/value"
)

// lingerLimit is how long output is awaited after a program's end, from children that still hold its pipes.
const lingerLimit = time.Second

var errTooMuchOutput = errors.New("it printed more than 128 MiB")

func startInBackground(cmd *exec.Cmd, c Command) (Output, error) {
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	if err := cmd.Start(); err != nil {
		return Output{}, err
	}
	out := Output{Program: c.Argv[0], PID: cmd.Process.Pid}
	go func() { _ = cmd.Wait() }() // leaves no zombie
	return out, nil
}

func runToEnd(ctx context.Context, cmd *exec.Cmd, c Command) (Output, error) {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	stdout, stderr := &capture{abort: abort}, &capture{abort: abort}
	var readers sync.WaitGroup
	if err := start(cmd, c, stdout, stderr, &readers); err != nil {
		return Output{}, err
	}
	if c.Timeout > 0 {
		timer := time.AfterFunc(c.Timeout, func() { abort(fmt.Errorf("%w after %v", ErrTimeout, c.Timeout)) })
		defer timer.Stop()
	}
	out := Output{Program: c.Argv[0], PID: cmd.Process.Pid}
	spare := context.AfterFunc(ctx, func() { killGroup(cmd.Process) })
	err := cmd.Wait()
	killed := !spare()
	if cmd.ProcessState == nil {
		return out, err
	}
	awaitReaders(&readers)
	out.Stdout, out.Stderr, out.Code = stdout.take(), stderr.take(), exitCode(cmd.ProcessState)
	if cause := context.Cause(ctx); killed || errors.Is(cause, errTooMuchOutput) {
		return out, fmt.Errorf("%s was stopped: %w", out.Program, cause)
	}
	return out, nil
}

// start gives the program pipes of our own. Those of os/exec would either be waited for as long as a daemon
// holds them, or be closed on that daemon, whose next line of output would kill it.
func start(cmd *exec.Cmd, c Command, stdout, stderr io.Writer, readers *sync.WaitGroup) error {
	outPipe, err := pipeTo(stdout, readers)
	if err != nil {
		return err
	}
	defer outPipe.Close()
	cmd.Stdout, cmd.Stderr = outPipe, outPipe
	if !c.MergeStderr {
		errPipe, err := pipeTo(stderr, readers)
		if err != nil {
			return err
		}
		defer errPipe.Close()
		cmd.Stderr = errPipe
	}
	if c.Stdin != "" {
		cmd.Stdin, cmd.WaitDelay = strings.NewReader(c.Stdin), lingerLimit
	}
	return cmd.Start()
}

func pipeTo(sink io.Writer, readers *sync.WaitGroup) (*os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	readers.Go(func() {
		defer r.Close()
		_, _ = io.Copy(sink, r) // neither a pipe nor a capture fails
	})
	return w, nil
}

func awaitReaders(readers *sync.WaitGroup) {
	done := make(chan struct{})
	go func() { readers.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(lingerLimit):
	}
}

// capture keeps output until it is taken, and drops what comes later.
type capture struct {
	abort func(error)
	mu    sync.Mutex
	text  strings.Builder
	taken bool
}

func (c *capture) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.taken:
	case c.text.Len()+len(p) > value.MaxText:
		c.abort(errTooMuchOutput)
	default:
		c.text.Write(p)
	}
	return len(p), nil
}

func (c *capture) take() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := c.text.String()
	c.text, c.taken = strings.Builder{}, true
	return text
}
