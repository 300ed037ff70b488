package python

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

//go:embed src/boot.py src/natron/*.py src/salt/*.py src/salt/*/*.py src/salt/*/*/*.py
var source embed.FS

// loader runs the first frame. It first drops the working folder from the path, since that may be anyone's.
const loader = "import sys;sys.path[:]=filter(None,sys.path);import os;natron=open(os.dup(0),'rb');" +
	"exec(natron.read(int.from_bytes(natron.read(4),'big')))"

// grace is how long a process has to end by itself, and how long its last output is awaited.
const grace = 200 * time.Millisecond

// ErrNoPython is the cause of the error of a call on a machine that lacks the interpreter.
var ErrNoPython = errors.New("this needs Python 3.6 or later")

// process is one interpreter.
type process struct {
	cmd *exec.Cmd
	log *slog.Logger
	// life ends, with the reason as its cause, once the process has.
	life context.Context
	// spoiled says that a call changed what cannot be put back, such as the user id.
	spoiled atomic.Bool
	// lastWords is the last line that it printed before its first answer, which tells why it did not start.
	lastWords atomic.Pointer[string]
	answered  atomic.Bool

	writing  sync.Mutex
	requests *os.File
	greeted  bool

	lastID atomic.Int64
	calls  sync.Map // *call by id

	// These are guarded by the pool's lock. Lease changes only while no call is under way.
	own                      bool
	generation, users, lease int
	idleTimer                *time.Timer
}

func start(program string, log *slog.Logger) (*process, error) {
	cmd := exec.Command(program, "-B", "-c", loader)
	// systemd would take a child's notices for the daemon's.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "NOTIFY_SOCKET=") })
	isolate(cmd)
	stdin, requests, inErr := os.Pipe()
	answers, stdout, outErr := os.Pipe()
	printed, stderr, errErr := os.Pipe()
	defer closeAll(stdin, stdout, stderr)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	err := cmp.Or(inErr, outErr, errErr)
	if err == nil {
		// The caller's thread may have a state's umask, which a process that serves others must not inherit.
		started := make(chan error)
		go func() { started <- cmd.Start() }()
		err = <-started
	}
	if err != nil {
		closeAll(requests, answers, printed)
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w, and %s is not installed", ErrNoPython, program)
		}
		return nil, fmt.Errorf("cannot start %s: %w", program, err)
	}
	life, end := context.WithCancelCause(context.Background())
	p := &process{cmd: cmd, log: log, life: life, requests: requests}
	go func() { end(p.attend(answers, printed)) }()
	return p, nil
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // a pipe has nothing to flush
	}
}

// attend reads from the process until it ends, and says why it did.
func (p *process) attend(answers, printed *os.File) error {
	defer closeAll(p.requests, answers)
	broken, logged := make(chan error, 1), make(chan struct{})
	go func() {
		err := p.receive(bufio.NewReader(answers))
		if broken <- err; err != nil {
			killGroup(p.cmd.Process)
		}
	}()
	go func() { p.logOutput(printed); close(logged) }()
	_ = p.cmd.Wait() // the state says the same
	// Children that it left running may hold its pipes.
	patience, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	select {
	case <-logged:
	case <-patience.Done():
	}
	select {
	case err := <-broken:
		if err != nil {
			return fmt.Errorf("the Python process broke its protocol: %w", err)
		}
	case <-patience.Done():
	}
	if words := p.lastWords.Load(); words != nil && !p.answered.Load() {
		return fmt.Errorf("the Python process ended (%s): %s", p.cmd.ProcessState, *words)
	}
	return fmt.Errorf("the Python process ended (%s)", p.cmd.ProcessState)
}

func (p *process) logOutput(printed io.ReadCloser) {
	defer printed.Close()
	for lines := bufio.NewReader(printed); ; {
		line, _, err := lines.ReadLine() // a long one comes in pieces
		if err != nil {
			return
		}
		p.lastWords.Store(new(string(line)))
		p.log.Info("Python printed a line", "text", string(line))
	}
}

// dismiss ends a process that has no work. Daemons that it started are left alone.
func (p *process) dismiss() {
	closeAll(p.requests)
	timer := time.AfterFunc(grace, func() { _ = p.cmd.Process.Kill() }) // it may have ended just now
	context.AfterFunc(p.life, func() { timer.Stop() })
}

// greeting is the frames that a new process reads first: the code that imports the source, and the source.
func greeting() (frames []byte, err error) {
	var files []byte
	err = fs.WalkDir(source, "src", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := source.ReadFile(path)
		if path == "src/boot.py" {
			frames = appendFrame(nil, text)
		} else {
			files = fmt.Appendf(files, "%s\x00%s\x00", strings.TrimPrefix(path, "src/"), text)
		}
		return err
	})
	return appendFrame(frames, files), err
}
