package files

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"natron/internal/atomicfile"
)

const maxHashes = 200_000

// hashCache knows a file again by its size and its change time, which no program can set back.
type hashCache struct {
	mu    sync.Mutex
	known map[string]*hashed
}

type hashed struct {
	size    int64
	changed time.Time
	sum     func() (string, error)
}

func (c *hashCache) sum(path string, info fs.FileInfo) (string, error) {
	changed := changeTime(info)
	if !atomicfile.Settled(changed) {
		return hashFile(path)
	}
	c.mu.Lock()
	h := c.known[path]
	if h == nil || h.size != info.Size() || !h.changed.Equal(changed) {
		if c.known == nil || len(c.known) >= maxHashes {
			c.known = map[string]*hashed{}
		}
		h = &hashed{info.Size(), changed, sync.OnceValues(func() (string, error) { return hashFile(path) })}
		c.known[path] = h
	}
	c.mu.Unlock()
	sum, err := h.sum()
	if err != nil {
		c.mu.Lock()
		delete(c.known, path)
		c.mu.Unlock()
	}
	return sum, err
}

var copyBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	buffer := copyBuffers.Get().(*[64 << 10]byte)
	defer copyBuffers.Put(buffer)
	hash := sha256.New()
	// Hiding the file's WriteTo makes the copy use the buffer.
	if _, err := io.CopyBuffer(hash, struct{ io.Reader }{file}, buffer[:]); err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}
