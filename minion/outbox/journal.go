package outbox

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"

	"natron/internal/atomicfile"
)

// The journal is a series of records: the content's length and checksum, four bytes each, then one of these
// bytes and the rest of the content.
const (
	recordEntry = 'E' // an entry to send
	recordBegun = 'B' // a job has begun: the entry to send if it never ends
	recordGone  = 'G' // the ids of entries that need no sending any more, each a part
	recordSeen  = 'S' // the jid of a job that has ended

	headerSize = 9
)

// span is where a record's content lies, without its first byte.
type span struct{ offset, size int64 }

// journal is an append-only file. The zero journal has none, and fails every write.
type journal struct {
	path string
	file *os.File
	size int64
}

var errNoFile = errors.New("the outbox has no file")

func header(kind byte, content []byte) []byte {
	sum := crc32.Update(crc32.ChecksumIEEE([]byte{kind}), crc32.IEEETable, content)
	return append(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(len(content))), sum), kind)
}

// open replays the records up to the first that is damaged, as the last may be after a power cut, and returns how
// many bytes it cut off from there.
func (j *journal) open(replay func(kind byte, content []byte, at span)) (cut int64, err error) {
	if j.file, err = os.OpenFile(j.path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
		return 0, err
	}
	info, err := j.file.Stat()
	if err != nil {
		return 0, err
	}
	reader, head := bufio.NewReader(j.file), make([]byte, headerSize)
	for j.size+headerSize <= info.Size() {
		if _, err := io.ReadFull(reader, head); err != nil {
			return 0, err
		}
		at := span{j.size + headerSize, int64(binary.BigEndian.Uint32(head))}
		if at.offset+at.size > info.Size() {
			break
		}
		content := make([]byte, at.size)
		if _, err := io.ReadFull(reader, content); err != nil {
			return 0, err
		}
		if !bytes.Equal(head, header(head[headerSize-1], content)) {
			break
		}
		replay(head[headerSize-1], content, at)
		j.size = at.offset + at.size
	}
	return info.Size() - j.size, j.file.Truncate(j.size)
}

// append leaves the journal as it was if it fails.
func (j *journal) append(kind byte, content []byte) (span, error) {
	if j.file == nil {
		return span{}, errNoFile
	}
	if _, err := j.file.WriteAt(append(header(kind, content), content...), j.size); err != nil {
		return span{}, errors.Join(err, j.file.Truncate(j.size))
	}
	at := span{j.size + headerSize, int64(len(content))}
	j.size = at.offset + at.size
	return at, nil
}

func (j *journal) read(at span) ([]byte, error) {
	content := make([]byte, at.size)
	_, err := j.file.ReadAt(content, at.offset)
	return content, err
}

// rewrite replaces the journal, atomically, with the records that write adds. They may be read from the old one.
func (j *journal) rewrite(write func(add func(kind byte, content []byte) span) error) error {
	var size int64
	from, to := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		out := bufio.NewWriter(to)
		err := write(func(kind byte, content []byte) span {
			_, _ = out.Write(header(kind, content)) // Flush reports the first failure
			_, _ = out.Write(content)
			size += headerSize + int64(len(content))
			return span{size - int64(len(content)), int64(len(content))}
		})
		to.CloseWithError(cmp.Or(err, out.Flush()))
	}()
	err := atomicfile.WriteFrom(j.path, from, atomicfile.Options{Perm: 0o600})
	from.CloseWithError(err)
	<-written
	if err != nil {
		return err
	}
	_ = j.file.Close() // it has been replaced
	j.size = size
	j.file, err = os.OpenFile(j.path, os.O_RDWR, 0)
	return err
}
