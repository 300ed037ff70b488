// Package log lets templates write to the minion's log.
package log

import (
	"context"
	"log/slog"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// Module lists what package log offers.
var Module = module.New("log",
	at("debug", slog.LevelDebug),
	at("info", slog.LevelInfo),
	at("warning", slog.LevelWarn),
	at("error", slog.LevelError).Alias("exception"),
	at("critical", slog.LevelError+4),
)

type args struct {
	Message any `arg:"message,required" doc:"what to write"`
}

func at(name string, level slog.Level) *module.Function {
	write := func(ctx context.Context, h *host.Host, a args) (bool, error) {
		if h.Log.Enabled(ctx, level) {
			h.Log.Log(ctx, level, value.Str(a.Message))
		}
		return true, nil
	}
	return module.Func(name, write, "Log a message at the level "+name+".", "salt '*' log."+name+" 'a note'").Harmless()
}
