package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"natron/internal/config"
)

const (
	levelCritical = slog.LevelError + 4
	levelQuiet    = slog.LevelError + 8
)

// logLevel is one of Salt's level names.
type logLevel slog.Level

func (l *logLevel) ParseArg(v any) error {
	level, ok := map[any]slog.Level{
		"all": slog.LevelDebug - 4, "garbage": slog.LevelDebug - 4, "trace": slog.LevelDebug - 4, "debug": slog.LevelDebug,
		"profile": slog.LevelInfo, "info": slog.LevelInfo, "warn": slog.LevelWarn, "warning": slog.LevelWarn,
		"error": slog.LevelError, "critical": levelCritical, "quiet": levelQuiet,
	}[strings.ToLower(fmt.Sprint(v))]
	if !ok {
		return fmt.Errorf("must be quiet, critical, error, warning, info, debug or trace, not %v", v)
	}
	*l = logLevel(level)
	return nil
}

type logOptions struct {
	File      string    `arg:"log_file" doc:"the file to log to"`
	Level     logLevel  `arg:"log_level" doc:"what to log on standard error"`
	FileLevel *logLevel `arg:"log_level_logfile" doc:"what to log in the file; by default the same"`
}

// logger writes Salt's lines to standard error and to log_file.
func (in *invocation) logger(cfg *config.Config) (*slog.Logger, error) {
	var options logOptions
	if err := cfg.Decode(&options); err != nil {
		return nil, err
	}
	if strings.Contains(options.File, "://") {
		return nil, cfg.ErrorAt(fmt.Errorf("natron does not support a syslog address as 'log_file'"), "log_file")
	}
	return slog.New(&logHandler{
		console: in.stderr, consoleLevel: slog.Level(options.Level),
		file: options.File, fileLevel: slog.Level(*cmp.Or(options.FileLevel, &options.Level)),
	}), nil
}

// logToFileOnly is for what the command also prints as its own error.
func logToFileOnly(log *slog.Logger) *slog.Logger {
	handler := *log.Handler().(*logHandler)
	handler.consoleLevel = levelQuiet
	return slog.New(&handler)
}

type logHandler struct {
	console      io.Writer
	consoleLevel slog.Level
	file         string
	fileLevel    slog.Level
	attrs        []slog.Attr
}

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= min(h.consoleLevel, h.fileLevel)
}

func (h *logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	child := *h
	child.attrs = slices.Concat(h.attrs, attrs)
	return &child
}

func (h *logHandler) WithGroup(string) slog.Handler { return h }

func (h *logHandler) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	r.AddAttrs(h.attrs...)
	r.Attrs(func(a slog.Attr) bool {
		text += " " + a.Key + "=" + quoteIfNeeded(a.Value.String())
		return true
	})
	if r.Level >= h.consoleLevel {
		fmt.Fprintf(h.console, "[%-8s] %s\n", levelName(r.Level), text)
	}
	if r.Level < h.fileLevel {
		return nil
	}
	stamp := r.Time.Format("2006-01-02 15:04:05,000")
	return appendToFile(h.file, fmt.Sprintf("%s [natron][%-8s][%d] %s\n", stamp, levelName(r.Level), os.Getpid(), text))
}

// quoteIfNeeded keeps a peer's text from forging a line of the log.
func quoteIfNeeded(text string) string {
	if quoted := strconv.Quote(text); text == "" || len(quoted) != len(text)+2 || strings.Contains(text, " ") {
		return quoted
	}
	return text
}

func levelName(level slog.Level) string {
	switch {
	case level >= levelCritical:
		return "CRITICAL"
	case level == slog.LevelWarn:
		return "WARNING"
	case level < slog.LevelDebug:
		return "TRACE"
	}
	return level.String()
}

// appendToFile opens the file each time, so that logrotate needs to send no signal.
func appendToFile(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return cmp.Or(err, file.Close())
}
