package server

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	natsd "github.com/nats-io/nats-server/v2/server"
)

// dial opens a connection to NATS that will be user's, whatever its CONNECT says.
func (s *Server) dial(user *natsd.User) (net.Conn, error) {
	conn, err := s.nats.InProcessConn()
	if err != nil {
		return nil, err
	}
	// The server says nothing more until it has been answered, so the reader holds back nothing.
	line, err := bufio.NewReaderSize(conn, 1024).ReadBytes('\n')
	var info struct {
		ClientID uint64 `json:"client_id"`
	}
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(line, []byte("INFO ")), &info)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	s.passes.Store(info.ClientID, user)
	return &passedConn{replayConn{conn, line}, func() { s.passes.Delete(info.ClientID) }}, nil
}

// replayConn is a connection whose first bytes have been looked at already.
type replayConn struct {
	net.Conn
	first []byte
}

func (c *replayConn) Read(p []byte) (int, error) {
	if len(c.first) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.first)
	if c.first = c.first[n:]; len(c.first) == 0 {
		c.first = nil
	}
	return n, nil
}

type passedConn struct {
	replayConn
	dropPass func()
}

func (c *passedConn) Close() error {
	c.dropPass()
	return c.Conn.Close()
}

// passCheck admits the clients that dial has given a pass, each once.
type passCheck struct{ passes *sync.Map }

func (c passCheck) Check(client natsd.ClientAuthentication) bool {
	user, ok := c.passes.LoadAndDelete(client.GetID())
	if ok {
		client.RegisterUser(user.(*natsd.User))
	}
	return ok
}

// confined is a user who can only send calls and read the given subjects, of which there must be one:
// an empty list would allow everything.
func confined(account *natsd.Account, name, calls string, reads ...string) *natsd.User {
	return &natsd.User{Username: name, Account: account, Permissions: &natsd.Permissions{
		Publish:   &natsd.SubjectPermission{Allow: []string{calls}},
		Subscribe: &natsd.SubjectPermission{Allow: reads},
	}}
}

var burstBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// forward copies until either end fails. An idle connection holds only a small buffer.
func forward(to io.Writer, from io.Reader) {
	small := make([]byte, 1024)
	for n := 0; n >= 0; {
		if n = copyOnce(to, from, small); n == len(small) {
			large := burstBuffers.Get().(*[64 << 10]byte)
			for n >= len(small) {
				n = copyOnce(to, from, large[:])
			}
			burstBuffers.Put(large)
		}
	}
}

// copyOnce returns the number of bytes copied, or -1 after a failure.
func copyOnce(to io.Writer, from io.Reader, buffer []byte) int {
	n, err := from.Read(buffer)
	if _, failure := to.Write(buffer[:n]); err != nil || failure != nil {
		return -1
	}
	return n
}

// natsLog passes on the server's complaints. A fatal one would otherwise end the process.
type natsLog struct {
	*slog.Logger
	fatal atomic.Pointer[string]
}

func (l *natsLog) Noticef(string, ...any)         {}
func (l *natsLog) Debugf(string, ...any)          {}
func (l *natsLog) Tracef(string, ...any)          {}
func (l *natsLog) Warnf(format string, v ...any)  { l.Warn("NATS", "says", fmt.Sprintf(format, v...)) }
func (l *natsLog) Errorf(format string, v ...any) { l.Error("NATS", "says", fmt.Sprintf(format, v...)) }

func (l *natsLog) Fatalf(format string, v ...any) {
	l.fatal.Store(new(fmt.Sprintf(format, v...)))
	l.Errorf(format, v...)
}
