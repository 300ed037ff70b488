//go:build unix

package python

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate makes the interpreter and its children one process group.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) } // it may have ended just now
