package host

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
)

func isolate(_ *exec.Cmd, who *identity, umask *fs.FileMode) error {
	if who != nil || umask != nil {
		return errors.New("runas, group and umask are not supported on Windows")
	}
	return nil
}

func killGroup(leader *os.Process) {
	if exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(leader.Pid)).Run() != nil {
		_ = leader.Kill() // it may have ended just now
	}
}

func exitCode(state *os.ProcessState) int { return state.ExitCode() }

// OwnerOf returns -1 twice: the owners of Windows files have no numbers.
func OwnerOf(fs.FileInfo) (uid, gid int) { return -1, -1 }
