package beacons

import (
	"context"
	"errors"
	"math"
	"slices"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

var load = Poll("load", pollLoad, "Report the load averages when one is outside its range.")

type loadSettings struct {
	Averages struct {
		One     *bounds `arg:"1m"`
		Five    *bounds `arg:"5m"`
		Fifteen *bounds `arg:"15m"`
	} `arg:"averages,required" doc:"any of 1m, 5m and 15m, each with [LOW, HIGH]"`
}

type bounds struct{ low, high float64 }

// ParseArg implements [module.Parser].
func (b *bounds) ParseArg(v any) error {
	var pair []float64
	if module.Convert(&pair, v) != nil || len(pair) != 2 {
		return errors.New("must be two numbers, [LOW, HIGH]")
	}
	b.low, b.high = pair[0], pair[1]
	return nil
}

func periods() []string { return []string{"1m", "5m", "15m"} }

// fromLoadavg reads the form that tutorials teach, in which bare numbers are the upper bounds.
func fromLoadavg(settings any) any {
	items, isList := value.Items(settings)
	if !isList {
		return settings
	}
	averages := value.NewDict()
	items = slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		high, isNumber := value.Float(item)
		if isNumber = isNumber && averages.Len() < len(periods()); isNumber {
			averages.Put(periods()[averages.Len()], value.NewList(math.Inf(-1), high))
		}
		return isNumber
	})
	first := value.NewDict("beacon_module", "load")
	if averages.Len() > 0 {
		first.Put("averages", averages)
	}
	return value.NewList(append([]any{first}, items...)...)
}

func pollLoad(ctx context.Context, v *host.View, s *loadSettings) ([]Event, error) {
	figures, err := callForDict(ctx, v, "status.loadavg")
	e := Data()
	for i, b := range []*bounds{s.Averages.One, s.Averages.Five, s.Averages.Fifteen} {
		period := periods()[i]
		average, _ := value.Float(figures.Get(period[:len(period)-1] + "-min"))
		e.Data.Put(period, average)
		if b != nil && average < b.low {
			e.Condition += period + " low "
		} else if b != nil && average > b.high {
			e.Condition += period + " high "
		}
	}
	if err != nil || e.Condition == "" {
		return nil, err
	}
	return []Event{e}, nil
}
