//go:build unix

package host

import (
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the program a session of its own, so that it is one process group and has no terminal to prompt on.
func isolate(cmd *exec.Cmd, who *identity, umask *fs.FileMode) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if who != nil && (who.user.UID != os.Geteuid() || who.groups[0] != os.Getegid()) {
		credential := &syscall.Credential{Uid: uint32(who.user.UID), Gid: uint32(who.groups[0])}
		for _, gid := range who.groups {
			credential.Groups = append(credential.Groups, uint32(gid))
		}
		cmd.SysProcAttr.Credential = credential
	}
	if umask != nil {
		// The umask belongs to the whole process, so only the child can set it.
		cmd.Args = append([]string{"sh", "-c", "umask " + ModeText(umask.Perm()) + ` && exec "$0" "$@"`, cmd.Path}, cmd.Args[1:]...)
		cmd.Path = "/bin/sh"
	}
	return nil
}

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) } // it may have ended just now

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return -int(status.Signal())
	}
	return state.ExitCode()
}

// OwnerOf returns the ids of a file's user and group.
func OwnerOf(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
