package beacons

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"natron/internal/pattern"
	"natron/internal/value"
	"natron/minion/host"
)

var logFile = Watch("log", watchLog, "Report the new lines of a file that match a pattern.")

const (
	// longestLine is where a line is cut in two.
	longestLine = 1 << 20
	// linesAtOnce bounds the events of one poll. The rest of the file waits for the next.
	linesAtOnce = 20000
)

type logSettings struct {
	File string  `arg:"file,required" doc:"the file's path"`
	Tags mapping `arg:"tags" doc:"the ends of tags, each with the regex that a line must match from its start"`

	patterns []*logPattern
	open     *os.File
	offset   int64
}

type logPattern struct {
	Regexp string `arg:"regex,required"`

	tag string
	re  *pattern.RE
}

func (s *logSettings) prepare(d *definition) error {
	return bindEach(d, s.Tags.Dict, func(tag string, p *logPattern) (err error) {
		if p.Regexp != "" { // Salt passes over an empty one
			p.tag, s.patterns = tag, append(s.patterns, p)
			p.re, err = pattern.Regexp(p.Regexp, 0)
		}
		return err
	})
}

func watchLog(ctx context.Context, r *Run, s *logSettings) error {
	defer func() { _ = s.open.Close() }()
	if info, err := os.Stat(s.File); err == nil {
		s.offset = info.Size()
		s.open, _ = os.Open(s.File) // the first poll tries again, and reports it
	}
	return r.Poll(ctx, func(*host.View) ([]Event, error) { return s.poll() })
}

// poll reads a rotated file to its end, and then the new one from its start.
func (s *logSettings) poll() (events []Event, err error) {
	if s.open != nil {
		was, err := s.open.Stat()
		if err != nil {
			return nil, err
		}
		if was.Size() < s.offset {
			s.offset = 0
		}
		is, missing := os.Stat(s.File)
		if events, err = s.read(nil); err != nil || missing != nil || len(events) >= linesAtOnce || os.SameFile(was, is) {
			return events, errors.Join(err, missing)
		}
		_ = s.open.Close()
		s.offset = 0
	}
	if s.open, err = os.Open(s.File); err != nil {
		return events, err
	}
	return s.read(events)
}

// read leaves a last line that has no end yet for the next poll.
func (s *logSettings) read(events []Event) (_ []Event, failures error) {
	lines := bufio.NewScanner(io.NewSectionReader(s.open, s.offset, 1<<62))
	lines.Buffer(nil, longestLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 && len(data) < longestLine {
			return 0, nil, nil
		} else if end == 0 {
			end = len(data)
		}
		return end, data[:end], nil
	})
	for len(events) < linesAtOnce && lines.Scan() {
		s.offset += int64(len(lines.Bytes()))
		line := strings.ToValidUTF8(strings.TrimRight(lines.Text(), "\r\n"), "\uFFFD")
		for _, p := range s.patterns {
			found, err := p.re.Match(line)
			if err != nil {
				failures = errors.New("a line took too long to match '" + p.tag + "'")
			} else if found != nil {
				events = append(events, Event{Tag: p.tag, Data: value.NewDict("match", "yes", "raw", line, "error", "")})
			}
		}
	}
	return events, errors.Join(failures, lines.Err())
}
