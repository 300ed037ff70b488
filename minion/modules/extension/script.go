package extension

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/work"
	"natron/minion/host"
)

// maxLine is the limit of one event.
const maxLine = 16 << 20

// script is the engine that makes an event of each line that a command prints.
type script struct {
	Command  string        `arg:"cmd,required" doc:"the command, which no shell reads"`
	Output   string        `arg:"output" default:"json" doc:"json or yaml"`
	Interval time.Duration `arg:"interval" default:"1" doc:"seconds between one run and the next"`
	OnChange bool          `arg:"onchange" doc:"skip an event whose data is that of the last with its tag"`

	host *host.Host
	fire Fire
	last map[string]*value.Dict
}

func runScript(ctx context.Context, h *host.Host, settings *value.Dict, fire Fire) error {
	s := &script{host: h, fire: fire, last: map[string]*value.Dict{}}
	if err := module.Bind(s, settings); err != nil {
		return err
	}
	if s.Output != "json" && s.Output != "yaml" {
		return fmt.Errorf("natron does not support the output '%s'; use json or yaml", s.Output)
	}
	argv, err := host.SplitWords(s.Command)
	for err == nil {
		var out host.Output
		if out, err = h.Stream(ctx, host.Command{Argv: argv, KeepLocale: true}, func(lines io.Reader) error { return s.read(ctx, lines) }); err != nil {
			break
		}
		if out.Code != 0 {
			h.Log.Error("The command of a script engine failed", "error", out.Err())
		}
		err = work.Sleep(ctx, s.Interval)
	}
	return err
}

func (s *script) read(ctx context.Context, printed io.Reader) error {
	lines := bufio.NewScanner(printed)
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		if line := value.TrimBOM(lines.Text()); strings.TrimSpace(line) != "" {
			if err := s.emit(ctx, line); err != nil && ctx.Err() == nil {
				s.host.Log.Error("A line of a script engine made no event", "line", number, "error", err)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.New("it printed a line of more than 16 MiB")
	}
	return lines.Err()
}

func (s *script) emit(ctx context.Context, line string) error {
	var parsed any
	var err error
	if s.Output == "json" {
		parsed, err = value.ParseJSON("output", line)
	} else {
		parsed, err = value.ParseYAML("output", line, false)
	}
	if fault, ok := errors.AsType[*value.SourceError](err); ok {
		return fault.Err // without the line, which may hold secrets
	}
	fields, _ := parsed.(*value.Dict)
	tag, data := fields.Text("tag"), fields.Dict("data").Copy()
	if err != nil || tag == "" || value.Truth(fields.Get("data")) && data.Len() == 0 {
		return errors.Join(err, errors.New("it must be a mapping with a tag, and data that is a mapping"))
	}
	if data.Len() > 0 && !data.Has("id") {
		data.Set("id", s.host.Config.ID)
	}
	if before, seen := s.last[tag]; seen && value.Equal(before, data) {
		return nil
	}
	if err = s.fire(ctx, tag, data.Copy()); err == nil && s.OnChange {
		s.last[tag] = data
	}
	return err
}
