package beacons

import (
	"context"

	"natron/internal/value"
	"natron/minion/host"
)

var (
	memusage  = Poll("memusage", pollMemory("memusage", "ps.virtual_memory"), "Report memory use at or above a limit.")
	swapusage = Poll("swapusage", pollMemory("swapusage", "ps.swap_memory"), "Report swap use at or above a limit.")
)

type memorySettings struct {
	Limit percent `arg:"percent,required" doc:"such as 63%"`
}

func pollMemory(key, function string) func(context.Context, *host.View, *memorySettings) ([]Event, error) {
	return func(ctx context.Context, v *host.View, s *memorySettings) ([]Event, error) {
		figures, err := callForDict(ctx, v, function)
		used, _ := value.Float(figures.Get("percent"))
		if err != nil || used < float64(s.Limit) {
			return nil, err
		}
		return []Event{{Data: value.NewDict(key, used), Condition: key}}, nil
	}
}
