package runners

import (
	"context"

	"natron/internal/module"
	"natron/internal/value"
)

var event = module.New("event",
	Func("send", sendEvent, "Fire an event on the master, and return once it is stored.", `salt-run event.send app/deployed '{"version": 7}'`),
)

type sendArgs struct {
	Tag  string      `arg:"tag,required" doc:"the event's tag"`
	Data *value.Dict `arg:"data" doc:"its data"`
}

func sendEvent(ctx context.Context, m *Master, a sendArgs) (bool, error) {
	_, err := m.Store.Fire(ctx, a.Tag, a.Data.Copy())
	return err == nil, err
}
