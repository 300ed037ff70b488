package bus

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"syscall"
	"time"
)

const handshakeTimeout = 30 * time.Second

// ErrNoMaster says that no master is running on this machine.
var ErrNoMaster = errors.New("the master is not running")

// NotAccepted is the error for a minion that the gate turned away.
type NotAccepted struct{ Status Status }

func (e NotAccepted) Error() string {
	switch e.Status {
	case Pending:
		return "the master has not accepted this minion's key yet; run salt-key -a on it"
	case Denied:
		return "the master holds another key for this id; if this host was rebuilt, run salt-key -d on the master"
	case Rejected, Deleted:
		return fmt.Sprintf("the master has %s this minion's key", e.Status)
	case Duplicate:
		return "another minion with this id and key is connected to the master"
	case Full:
		return "the master has no room for another minion or pending key"
	case Invalid:
		return `the master refuses this id, which must be at most 255 bytes with no white space or any of / \ * ? [ ] ,`
	default:
		return fmt.Sprintf("the master answered %q", e.Status)
	}
}

// Dial connects a minion to a master's gate. While its key is pending it calls pending and waits, unless that is nil.
func Dial(ctx context.Context, address string, identity *tls.Config, hello Hello, pending func()) (*Client, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: handshakeTimeout}, Config: identity}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if err := WriteGreeting(conn, hello); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return enter(ctx, conn, pending)
}

// SocketPath is the master's unix socket.
func SocketPath(sockDir string) string { return filepath.Join(sockDir, "natron.sock") }

// DialLocal connects a command to the master on this machine, which knows it by its uid. It fails with [ErrNoMaster].
func DialLocal(ctx context.Context, sockDir string) (*Client, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", SocketPath(sockDir))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, fmt.Errorf("%w: nothing listens on %s", ErrNoMaster, SocketPath(sockDir))
	}
	if err != nil {
		return nil, err
	}
	return enter(ctx, conn, nil)
}

func enter(ctx context.Context, conn net.Conn, pending func()) (client *Client, err error) {
	hangUp := func() { _ = conn.Close() }
	defer context.AfterFunc(ctx, hangUp)()
	defer func() {
		if err != nil {
			hangUp()
		}
	}()
	reader := bufio.NewReaderSize(conn, 512)
	for deadline := time.Now().Add(handshakeTimeout); ; deadline = (time.Time{}) {
		var welcome Welcome
		if err := errors.Join(conn.SetReadDeadline(deadline), ReadGreeting(reader, &welcome)); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDisconnected, err)
		}
		switch {
		case welcome.Status == Accepted:
			return newClient(conn, reader, welcome)
		case welcome.Status != Pending || pending == nil:
			return nil, NotAccepted{welcome.Status}
		}
		pending()
	}
}
