package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func runLine(ctx context.Context, line string, c Command) (Output, error) {
	c.Argv = []string{"sh", "-c", line}
	return (&Machine{}).NewHost(Job{}).RunWith(ctx, c)
}

// alive does not count a zombie, which a container's init may never collect.
func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestCommandOptions(t *testing.T) {
	out, err := runLine(t.Context(), `umask; echo "$A" >&2; cat; exit 3`,
		Command{Umask: new(fs.FileMode(0o027)), Env: []string{"A=b"}, Stdin: "in", MergeStderr: true})
	if err != nil || out.Stdout != "0027\nb\nin" || out.Code != 3 {
		t.Errorf("got %+v, %v", out, err)
	}
	if _, err := (&Machine{}).NewHost(Job{}).Run(t.Context(), "no-such-program"); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestTimeoutKillsTheChildrenToo(t *testing.T) {
	out, err := runLine(t.Context(), "sleep 600 & echo $!; wait", Command{Timeout: time.Second})
	if !errors.Is(err, ErrTimeout) {
		t.Fatalf("got %+v, %v", out, err)
	}
	for child := number(strings.TrimSpace(out.Stdout)); alive(child); { // it would outlast the test's own limit
		time.Sleep(time.Millisecond)
	}
}

func TestADaemonIsNeitherAwaitedNorKilled(t *testing.T) {
	out, err := runLine(t.Context(), "sleep 600 & echo $!", Command{})
	daemon := number(strings.TrimSpace(out.Stdout))
	if err != nil || !alive(daemon) {
		t.Fatalf("got %+v, %v", out, err)
	}
	_ = syscall.Kill(daemon, syscall.SIGKILL)
}

func TestEndlessOutputIsStopped(t *testing.T) {
	if _, err := runLine(t.Context(), "exec cat /dev/zero", Command{}); !errors.Is(err, errTooMuchOutput) {
		t.Errorf("got %v", err)
	}
}

func TestAccounts(t *testing.T) {
	h := (&Machine{}).NewHost(Job{})
	byName, nameErr := h.User(t.Context(), "root")
	byID, idErr := h.UserByID(t.Context(), 0)
	if err := errors.Join(nameErr, idErr); err != nil || byName != byID || byName.UID != 0 {
		t.Errorf("got %+v and %+v, %v", byName, byID, err)
	}
	for _, name := range []string{"", "no such group", "--help"} {
		if _, err := h.Group(t.Context(), name); !errors.Is(err, ErrNotFound) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestMode(t *testing.T) {
	for given, want := range map[any]string{644: "0644", "0640": "0640", "0o600": "0600", 2775: "2775", 0: "0000", 999: "", "rwx": "", 17777: ""} {
		var mode Mode
		if err := mode.ParseArg(given); (err != nil) != (want == "") || err == nil && ModeText(mode.Perm) != want {
			t.Errorf("%v: got %v, %v; want %s", given, mode, err, strconv.Quote(want))
		}
	}
}

func FuzzQuotedWordsSplitBack(f *testing.F) {
	f.Add("plain", `it's "two" \words`)
	f.Add("", "#\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		if words, err := SplitWords(QuoteWord(a) + " " + QuoteWord(b)); err != nil || !slices.Equal(words, []string{a, b}) {
			t.Errorf("got %q, %v", words, err)
		}
	})
}
