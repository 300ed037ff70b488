package server

import (
	"cmp"
	"crypto/tls"
	"net"
	"sync"
)

const tlsRecordSize = 16 << 10

var corkBuffers = sync.Pool{New: func() any { return new([]byte) }}

// corkedConn lies under TLS, which writes each record of 16 KiB alone, and can send several in one system call.
type corkedConn struct {
	net.Conn
	mu   sync.Mutex
	held *[]byte // set while it is corked
}

func (c *corkedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return c.Conn.Write(p)
	}
	*c.held = append(*c.held, p...)
	return len(p), nil
}

func (c *corkedConn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = corkBuffers.Get().(*[]byte)
}

func (c *corkedConn) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.Conn.Write(*c.held)
	*c.held = (*c.held)[:0]
	corkBuffers.Put(c.held)
	c.held = nil
	return err
}

// bulkConn is TLS over a [corkedConn], for one writer.
type bulkConn struct {
	*tls.Conn
	records *corkedConn
}

func (c bulkConn) Write(p []byte) (int, error) {
	if len(p) <= tlsRecordSize {
		return c.Conn.Write(p)
	}
	c.records.cork()
	n, err := c.Conn.Write(p)
	return n, cmp.Or(err, c.records.uncork())
}
