package returners

import (
	"cmp"
	"context"

	"natron/internal/atomicfile"
	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

var fileModule = module.New("rawfile_json",
	define("rawfile_json", "returner", func(_ context.Context, h *host.Host, o fileOptions, a returnArgs) error {
		return o.append(h, a.Return)
	}, "Add the return to a file, as a line of JSON."),
	define("rawfile_json", "event_return", func(_ context.Context, h *host.Host, o fileOptions, a eventsArgs) error {
		return o.append(h, a.Events...)
	}, "Add a line for each event."),
)

type fileOptions struct {
	Path string `arg:"filename"`
}

func (o fileOptions) append(h *host.Host, items ...*value.Dict) error {
	var lines []byte
	for _, item := range items {
		text, err := toJSON(item)
		if err != nil {
			return err
		}
		lines = append(append(lines, text...), '\n')
	}
	return atomicfile.Append(cmp.Or(o.Path, h.Config.Rooted("/var/log/salt/events")), lines, atomicfile.Options{Perm: 0o600})
}
