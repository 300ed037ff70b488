package slsutil

import (
	"context"

	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/serial"
)

type formatArgs struct {
	Format string `arg:"serializer,required" doc:"the format, such as yaml or json"`
}

type serializeArgs struct {
	formatArgs
	Data    any         `arg:"obj,required" doc:"the data"`
	Options *value.Dict `arg:",rest" doc:"the format's options, such as indent"`
}

func serialize(_ context.Context, _ *host.Host, a serializeArgs) (string, error) {
	return serial.Write(a.Format, a.Data, a.Options)
}

type deserializeArgs struct {
	formatArgs
	Text string `arg:"stream_or_string,required" doc:"the text"`
}

func deserialize(_ context.Context, _ *host.Host, a deserializeArgs) (any, error) {
	return serial.Read(a.Format, "the text", a.Text)
}
