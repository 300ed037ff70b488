package minion

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/minion/host"
)

// The control socket is how salt-call reaches the running daemon, for the functions marked OnDaemon.
// Its folder admits only the daemon's user. Each connection carries one call.

// refreshPatience is how long salt-call waits for a refresh in the daemon, whose master may be away. It goes on after.
const refreshPatience = 5 * time.Second

type controlRequest struct {
	JID string `arg:"jid"`
	Fun string `arg:"fun"`
	Arg []any  `arg:"arg"`
}

type controlAnswer struct {
	Return    any    `arg:"return"`
	Retcode   int    `arg:"retcode"`
	Outputter string `arg:"out"`
	Error     string `arg:"error"`
}

func controlPath(cfg *config.Config) string {
	return filepath.Join(cfg.SockDir, "control", "minion.sock")
}

func listenControl(path string) (net.Listener, error) {
	dir := filepath.Dir(path)
	if err := cmp.Or(os.MkdirAll(filepath.Dir(dir), 0o755), os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return net.Listen("unix", path)
}

func (d *daemon) serveControl(ctx context.Context) error {
	listener, err := listenControl(controlPath(d.Config))
	if err != nil {
		d.Log.Warn("salt-call will not be able to reach this daemon", "error", err)
		return nil
	}
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			_ = work.Sleep(ctx, shortPause) // out of descriptors, most likely
			continue
		}
		d.jobs.Go(ctx, func(ctx context.Context) {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			if err := d.answerControl(ctx, conn); err != nil {
				d.Log.Debug("A call from salt-call broke off", "error", err)
			}
		})
	}
}

func (d *daemon) answerControl(ctx context.Context, conn net.Conn) error {
	var req controlRequest
	if err := receiveControl(conn, &req); err != nil {
		return err
	}
	result, err := Execute(ctx, d.Machine, host.Job{JID: req.JID, Fun: req.Fun, Args: module.Unpack(req.Arg)})
	answer := controlAnswer{Return: result.Value, Retcode: result.Retcode, Outputter: result.Outputter}
	if err != nil {
		answer.Error = err.Error()
	}
	return sendControl(conn, answer)
}

// callDaemon fails with host.ErrNoDaemon if there is none to take the call.
func callDaemon(ctx context.Context, cfg *config.Config, job host.Job) (module.Result, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", controlPath(cfg))
	if err != nil {
		return module.Result{}, host.ErrNoDaemon
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer controlAnswer
	if err = sendControl(conn, controlRequest{job.JID, job.Fun, job.Args.Pack().Items}); err == nil {
		err = receiveControl(conn, &answer)
	}
	if answer.Error != "" {
		err = errors.New(answer.Error)
	}
	return module.Result{Value: answer.Return, Retcode: answer.Retcode, Outputter: answer.Outputter}, err
}

// besideDaemon lets the jobs of salt-call reach the daemon. Call passOn after the job: it repeats there the
// refreshes that the job made here, so that the daemon is not left with the old grains or pillar.
func besideDaemon(ctx context.Context, m *host.Machine) (passOn func()) {
	m.Daemon = func(ctx context.Context, job host.Job) (module.Result, error) { return callDaemon(ctx, m.Config, job) }
	refreshes := host.Part[host.Refreshes](m)
	pillar := refreshes.Next()
	return func() {
		args := module.Args{Named: value.NewDict("refresh_pillar", false)}
		select {
		case <-pillar:
			args.Named.Set("refresh_pillar", true)
		default:
			if !refreshes.Grains.Load() {
				return
			}
		}
		ctx, cancel := context.WithTimeout(ctx, refreshPatience)
		defer cancel()
		_, err := m.Daemon(ctx, host.Job{Fun: "saltutil.refresh_grains", Args: args})
		if err != nil && !errors.Is(err, host.ErrNoDaemon) && ctx.Err() == nil {
			m.Log.Warn("The running minion could not refresh its grains and pillar", "error", err)
		}
	}
}

func sendControl(conn net.Conn, message any) error {
	body, err := bus.Encode(message)
	if err == nil {
		_, err = conn.Write(body)
	}
	return cmp.Or(err, conn.(*net.UnixConn).CloseWrite())
}

func receiveControl(conn net.Conn, message any) error {
	body, err := io.ReadAll(conn)
	if err != nil {
		return err
	}
	return bus.Decode(body, message)
}
