package zmtp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

// scripted is a peer that says its piece and hangs up.
type scripted struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func (s *scripted) Read(p []byte) (int, error)       { return s.says.Read(p) }
func (s *scripted) Write(p []byte) (int, error)      { return s.heard.Write(p) }
func (s *scripted) SetDeadline(time.Time) error      { return nil }
func (s *scripted) SetReadDeadline(time.Time) error  { return nil }
func (s *scripted) SetWriteDeadline(time.Time) error { return nil }

func greeting() string {
	return "\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f\x03\x01NULL" + strings.Repeat("\x00", 48)
}

func command(body string) string { return string(appendFrame(nil, flagCommand, []byte(body))) }

func handshake() string { return greeting() + command("\x05READY\x0bSocket-Type\x00\x00\x00\x03REQ") }

// receiveAll returns the messages before the first error.
func receiveAll(stream string, limit int) (messages [][][]byte, peer *scripted, err error) {
	peer = &scripted{says: strings.NewReader(stream)}
	conn, err := Open(peer, Router)
	for err == nil {
		var frames [][]byte
		if frames, err = conn.Receive(limit, nil); err == nil {
			messages = append(messages, frames)
		}
	}
	return messages, peer, err
}

func TestMessagesArriveWholeAndPingsAreAnswered(t *testing.T) {
	want := [][][]byte{{nil, []byte("short")}, {nil, bytes.Repeat([]byte("long"), 50_000)}}
	got, peer, err := receiveAll(handshake()+string(Message(want[0]...))+command("\x04PING\x00\x00context")+string(Message(want[1]...)), 1<<20)
	if !errors.Is(err, io.EOF) || !reflect.DeepEqual(got, want) {
		t.Errorf("%d messages, then %v", len(got), err)
	}
	if !strings.HasSuffix(peer.heard.String(), command("\x04PONGcontext")) {
		t.Errorf("the peer heard %q", peer.heard.String())
	}
}

func hostileStreams() map[string]string {
	return map[string]string{
		"no greeting":             "GET / HTTP/1.1\r\n\r\n" + strings.Repeat(" ", 64),
		"READY with no type":      greeting() + command("\x05READY"),
		"READY of unknown type":   greeting() + command("\x05READY\x0bSocket-Type\x00\x00\x00\x03XYZ"),
		"READY with a cut field":  greeting() + command("\x05READY\x0bSocket-Type\x7f\xff\xff\xffREQ"),
		"READY that claims 2^40":  greeting() + "\x06\x00\x00\x01\x00\x00\x00\x00\x00",
		"READY with more to come": greeting() + strings.Repeat("\x05\x00", 1000),
		"frame that claims 2^62":  handshake() + "\x02\x40\x00\x00\x00\x00\x00\x00\x00",
		"frame that claims 2^64":  handshake() + "\x02\xff\xff\xff\xff\xff\xff\xff\xff",
		"60 MiB that never come":  handshake() + "\x02\x00\x00\x00\x00\x03\xc0\x00\x00",
		"command that claims 1G":  handshake() + "\x06\x00\x00\x00\x00\x40\x00\x00\x00",
		"endless frames":          handshake() + strings.Repeat("\x01\x00", 100) + "\x00\x00",
		"large envelope":          handshake() + string(Message(make([]byte, 2000), nil)),
		"command within message":  handshake() + "\x01\x00" + command("\x04PING\x00\x00") + "\x00\x00",
	}
}

func TestHostileStreamsTakeNoMemory(t *testing.T) {
	for name, stream := range hostileStreams() {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		messages, _, err := receiveAll(stream, 64<<20)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; len(messages) > 0 || err == nil || taken > 256<<10 {
			t.Errorf("%s: %d messages, %d bytes taken, %v", name, len(messages), taken, err)
		}
	}
}

func FuzzGuard(f *testing.F) {
	f.Add(handshake() + string(Message(nil, []byte("body"))) + command("\x04PING\x00\x00"))
	for _, stream := range hostileStreams() {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		const limit = 300
		for _, stream := range []string{stream, greeting() + stream, handshake() + stream} {
			messages, _, _ := receiveAll(stream, limit)
			for _, frames := range messages {
				if size := len(bytes.Join(frames, nil)); size > limit || len(frames) > maxFrames {
					t.Fatalf("a message of %d frames and %d bytes", len(frames), size)
				}
			}
		}
	})
}
