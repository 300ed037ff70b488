package host

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"
)

// maxComplaint is how much of a streaming program's standard error is kept.
const maxComplaint = 4096

// Stream runs a program whose output is read as it comes, and so has no limit. If read fails, the program is killed.
// Of the command it uses what says who runs what, and where.
func (h *Host) Stream(ctx context.Context, c Command, read func(io.Reader) error) (Output, error) {
	cmd, err := h.prepare(ctx, c)
	if err != nil {
		return Output{}, err
	}
	var complaint head
	cmd.Stderr, cmd.WaitDelay = &complaint, lingerLimit
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return Output{}, err
	}
	defer context.AfterFunc(ctx, func() {
		killGroup(cmd.Process)
		time.AfterFunc(lingerLimit, func() { _ = stdout.Close() }) // a child outside the group may hold it
	})()
	if err = read(stdout); err != nil {
		killGroup(cmd.Process)
	}
	if waitErr := cmd.Wait(); cmd.ProcessState == nil {
		return Output{}, waitErr
	}
	out := Output{Program: c.Argv[0], PID: cmd.Process.Pid, Code: exitCode(cmd.ProcessState), Stderr: complaint.text.String()}
	return out, cmp.Or(context.Cause(ctx), err)
}

// head keeps the beginning of what is written to it.
type head struct{ text strings.Builder }

func (h *head) Write(p []byte) (int, error) {
	h.text.Write(p[:min(len(p), maxComplaint-h.text.Len())])
	return len(p), nil
}
