package ps

import (
	"os/exec"
	"slices"
	"testing"
)

func TestFindAndSignal(t *testing.T) {
	token := t.TempDir()
	child := exec.CommandContext(t.Context(), "sh", "-c", "echo; read line", token)
	if _, err := child.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	started, err := child.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := started.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	pid := child.Process.Pid

	found, err := pgrep(t.Context(), nil, pgrepArgs{selector: selector{Text: token}, fullArgs: fullArgs{true}})
	if pids, _ := found.([]int); err != nil || !slices.Equal(pids, []int{pid}) {
		t.Errorf("found %v, %v; want %d", found, err, pid)
	}
	if sent, err := (signalArgs{15}).send(pid); !sent || err != nil {
		t.Fatalf("sent: %v, %v", sent, err)
	}
	if err := child.Wait(); err == nil || err.Error() != "signal: terminated" {
		t.Errorf("the child ended with %v", err)
	}
}
