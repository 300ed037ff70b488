package e2e

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// layersVariable tells the test binary that it is the first process of a sandbox, and where to build that.
const layersVariable = "NATRON_TEST_LAYERS"

// inSandbox runs body as root in a copy of the machine: an overlay on /, with its own mounts, processes and
// network. All of it ends with the test. Body is given the overlay's upper layer, which has all that was written.
//
// Namespaces are had only by a new process, so the test is started again inside them, and comes here a second time.
func inSandbox(t *testing.T, body func(written fs.FS)) {
	if layers := os.Getenv(layersVariable); layers != "" && os.Getpid() == 1 {
		body(enterSandbox(t, layers))
		return
	}
	if os.Geteuid() != 0 {
		t.Skip("this needs root, to make a throw-away copy of the machine")
	}
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^")+"$")
	cmd.Env = append(os.Environ(), layersVariable+"="+t.TempDir(), "TMPDIR="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Pdeathsig:  unix.SIGKILL,
	}
	output, err := cmd.CombinedOutput()
	switch {
	case errors.Is(err, unix.EPERM):
		t.Skip("this needs the right to make namespaces, which root lacks here")
	case err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()):
		t.Fatalf("in the sandbox: %v\n%s", err, output)
	}
}

func enterSandbox(t *testing.T, layers string) fs.FS {
	mount := func(source, target, kind string, flags uintptr, options string) {
		if _, err := os.Stat(target); err != nil {
			must(t, os.MkdirAll(target, 0o755))
		}
		if err := unix.Mount(source, target, kind, flags, options); err != nil {
			t.Fatalf("mounting %s: %v", target, err)
		}
	}
	root := filepath.Join(layers, "root")
	mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	mount("layers", layers, "tmpfs", 0, "")
	must(t, errors.Join(os.Mkdir(layers+"/upper", 0o755), os.Mkdir(layers+"/work", 0o755)))
	mount("copy", root, "overlay", 0, "lowerdir=/,upperdir="+layers+"/upper,workdir="+layers+"/work")
	// Of the kernel's settings only the network's belong to the sandbox, so only those can be written.
	mount("proc", layers+"/proc", "proc", 0, "")
	mount(layers+"/proc", root+"/proc", "", unix.MS_BIND, "")
	mount("", root+"/proc", "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
	mount(layers+"/proc/sys/net", root+"/proc/sys/net", "", unix.MS_BIND, "")
	for _, dir := range []string{"/run", "/dev", "/dev/shm", "/tmp"} {
		mount("tmpfs", root+dir, "tmpfs", 0, "")
	}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"} {
		must(t, os.WriteFile(root+device, nil, 0o666))
		mount(device, root+device, "", unix.MS_BIND, "")
	}
	for name, target := range map[string]string{"fd": "", "stdin": "/0", "stdout": "/1", "stderr": "/2"} {
		must(t, os.Symlink("/proc/self/fd"+target, root+"/dev/"+name))
	}
	mount(os.TempDir(), root+os.TempDir(), "", unix.MS_BIND, "") // it holds the salt-* commands
	upper, err := os.OpenRoot(layers + "/upper")
	must(t, err)
	must(t, errors.Join(unix.Chroot(root), os.Chdir("/"), raiseLoopback(), dropMachineRights()))
	must(t, errors.Join(os.Setenv("TMPDIR", "/tmp"), os.Setenv("HOME", "/root")))
	return upper.FS()
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP)
		err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
	}
	return errors.Join(err, unix.Close(socket))
}

// dropMachineRights keeps the programs that this goroutine starts from what no namespace contains.
func dropMachineRights() (err error) {
	runtime.LockOSThread()
	for _, right := range []uintptr{unix.CAP_SYS_BOOT, unix.CAP_SYS_TIME, unix.CAP_SYS_MODULE, unix.CAP_SYS_RAWIO, unix.CAP_MKNOD} {
		err = errors.Join(err, unix.Prctl(unix.PR_CAPBSET_DROP, right, 0, 0, 0))
	}
	return err
}
