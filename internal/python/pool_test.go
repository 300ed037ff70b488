package python

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"natron/internal/value"
)

const sample = `
import os, sys, threading, time
from natron import link

def echo(value): return value
def pid(): return os.getpid()
def ask(verb): return link.ask(verb)
def noisy():
    print("out"); os.system("echo child"); return sys.stdin.read()
def leave(): sys.exit(3)
def crash(): os._exit(7)
def divide(): return 1 // 0
def endless():
    items = []; items.append(items); return items
def opaque(): return object()
def hang():
    link.ask("hanging", pid=os.getpid()); time.sleep(600)
def count():
    __context__["n"] = __context__.get("n", 0) + 1
    return __context__["n"]
def litter():
    os.chdir("/"); os.environ["LITTER"] = "yes"; os.umask(0o777)
def surroundings():
    mask = os.umask(0); os.umask(mask)
    return [os.getcwd(), os.environ.get("LITTER"), mask]
def catch():
    try: link.ask("divide")
    except ZeroDivisionError: return "caught"
def threads():
    waiter = threading.Thread(target=link.ask, args=("wait",)); waiter.start()
    link.ask("release"); waiter.join(); return True
`

type fixture struct {
	*Pool
	path  string
	verbs map[string]Handler
}

// newFixture runs the interpreter that NATRON_TEST_PYTHON names, so that old ones can be tried.
func newFixture(t testing.TB) *fixture {
	program := os.Getenv("NATRON_TEST_PYTHON")
	if program == "" {
		program = "python3"
	}
	if _, err := exec.LookPath(program); err != nil {
		t.Skip("this test needs python3")
	}
	f := &fixture{NewPool(program, slog.New(slog.DiscardHandler)), filepath.Join(t.TempDir(), "sample.py"), map[string]Handler{}}
	if err := os.WriteFile(f.path, []byte(sample), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(f.Close)
	return f
}

func (f *fixture) run(ctx context.Context, name string, args ...any) (any, error) {
	at := value.NewDict("folder", "modules", "path", f.path, "attribute", name)
	answer, err := f.Call(ctx, "calls.function", value.NewDict("at", at, "args", value.NewList(args...), "kwargs", value.NewDict(), "names", nil),
		func(ctx context.Context, verb string, args *value.Dict) (any, error) {
			if handle := f.verbs[verb]; handle != nil {
				return handle(ctx, verb, args)
			}
			return value.NewList(), nil
		})
	returned, _ := answer.(*value.Dict)
	return returned.Get("value"), err
}

func (f *fixture) must(ctx context.Context, t testing.TB, name string, args ...any) any {
	t.Helper()
	result, err := f.run(ctx, name, args...)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return result
}

func anyValue(depth int) *rapid.Generator[any] {
	keys := rapid.OneOf(rapid.String().AsAny(), rapid.Int().AsAny(), rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) any { return value.Bytes(b) }))
	scalars := rapid.OneOf(keys, rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Float64().AsAny(),
		rapid.Map(rapid.IntRange(0, 70_000), func(n int) any { return strings.Repeat("é", n) }))
	if depth == 0 {
		return scalars
	}
	return rapid.OneOf(scalars, rapid.Custom(func(t *rapid.T) any {
		items := rapid.SliceOfN(anyValue(depth-1), 0, 20).Draw(t, "items")
		if rapid.Bool().Draw(t, "list") {
			return value.NewList(items...)
		}
		d := value.NewDict()
		for _, item := range items {
			d.Put(keys.Draw(t, "key"), item)
		}
		return d
	}))
}

func TestValuesComeBackUnchanged(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(r *rapid.T) {
		sent := anyValue(2).Draw(r, "value")
		if got, err := f.run(t.Context(), "echo", sent); err != nil || value.Repr(got) != value.Repr(sent) {
			r.Fatalf("got %s, %v", value.Repr(got), err)
		}
	})
}

func TestAFaultFailsOnlyItsCall(t *testing.T) {
	f := newFixture(t)
	ctx, end := f.Begin(t.Context())
	defer end()
	for name, want := range map[string]string{
		"leave": "SystemExit: 3", "crash": "exit status 7", "divide": "sample.py, line 12: ZeroDivisionError",
		"endless": "contains itself", "opaque": "class object cannot be passed",
	} {
		if _, err := f.run(ctx, name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
		if got := f.must(ctx, t, "noisy"); got != "" {
			t.Errorf("after %s, standard input gave %q", name, got)
		}
	}
}

func TestJobsShareAProcessAndNothingElse(t *testing.T) {
	f := newFixture(t)
	pid, clean := f.must(t.Context(), t, "pid"), f.must(t.Context(), t, "surroundings")
	ctx, end := f.Begin(t.Context())
	f.must(ctx, t, "count")
	f.must(ctx, t, "litter")
	if n := f.must(ctx, t, "count"); n != 2 {
		t.Errorf("a job's second call counted %v", n)
	}
	end()
	for name, want := range map[string]any{"count": 1, "pid": pid, "surroundings": clean} {
		if got := f.must(t.Context(), t, name); !value.Equal(got, want) {
			t.Errorf("%s in a later job is %s, want %s", name, value.Repr(got), value.Repr(want))
		}
	}
	if f.Reload(); f.must(t.Context(), t, "pid") == pid {
		t.Error("a process outlived a reload")
	}
}

func TestHangingCallsKeepNoOneOutAndCanBeKilled(t *testing.T) {
	f := newFixture(t)
	hanging := make(chan any)
	f.verbs["hanging"] = func(_ context.Context, _ string, args *value.Dict) (any, error) {
		hanging <- args.Get("pid")
		return nil, nil
	}
	ctx, kill := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	var pids []any
	for range poolSize + 1 {
		calls.Go(func() {
			if _, err := f.run(ctx, "hang"); !errors.Is(err, context.Canceled) {
				t.Errorf("a killed call gave %v", err)
			}
		})
		pids = append(pids, <-hanging)
	}
	if value.Contains(pids, f.must(t.Context(), t, "pid")) {
		t.Error("a job was given another's process")
	}
	kill()
	calls.Wait()
	for _, pid := range pids {
		if _, err := os.Stat("/proc/" + value.Str(pid)); err == nil {
			t.Errorf("process %v is still there", pid)
		}
	}
}

func TestCallsNestAndThreadsAskAtOnce(t *testing.T) {
	f := newFixture(t)
	released := make(chan struct{})
	nested := func(ctx context.Context, verb string, _ *value.Dict) (any, error) { return f.run(ctx, verb) }
	f.verbs = map[string]Handler{
		"pid": nested, "divide": nested,
		"wait":    func(context.Context, string, *value.Dict) (any, error) { <-released; return nil, nil },
		"release": func(context.Context, string, *value.Dict) (any, error) { close(released); return nil, nil },
	}
	if outer, inner := f.must(t.Context(), t, "pid"), f.must(t.Context(), t, "ask", "pid"); outer != inner {
		t.Errorf("a nested call ran in %v, not in %v", inner, outer)
	}
	if got := f.must(t.Context(), t, "catch"); got != "caught" {
		t.Errorf("an exception that passed through Go gave %v", got)
	}
	f.must(t.Context(), t, "threads")
}

func TestAMissingOrBrokenInterpreterIsNamed(t *testing.T) {
	for program, want := range map[string]string{"no-such-python": "no-such-python is not installed", "false": "exit status 1"} {
		_, err := NewPool(program, slog.New(slog.DiscardHandler)).Call(t.Context(), "py.render", nil, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", program, err, want)
		}
	}
}

func BenchmarkWarmCall(b *testing.B) {
	f := newFixture(b)
	f.must(b.Context(), b, "pid")
	for b.Loop() {
		f.must(b.Context(), b, "echo", "text")
	}
}
