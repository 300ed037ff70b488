// Package beacons watches a host and emits events.
//
// Each beacon runs in a goroutine of its own. One that is malformed, fails or panics is reported by name, and the
// others go on. A beacon whose settings are unchanged keeps its state when the config or the pillar changes. The
// events of one beacon are sent in order.
package beacons

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/minion/host"
)

// All lists the beacons. In the registry each is NAME.beacon, as in Salt.
func All() []module.Module {
	return []module.Module{
		certInfo, diskusage, inotify, load, logFile, memusage, networkInfo, pkg, ps, service, status, swapusage,
	}
}

const suffix = ".beacon"

// Available lists the names of a registry's beacons.
func Available(functions *module.Registry) []string {
	names := functions.Names(module.Beacon)
	for i, name := range names {
		names[i] = strings.TrimSuffix(name, suffix)
	}
	return names
}

// Event is what a beacon has seen.
type Event struct {
	Tag  string // follows salt/beacon/ID/NAME/
	Data *value.Dict
	// Condition tells what holds, without its figures, so that onchangeonly can tell whether it is new. If it is
	// empty, the whole event is compared.
	Condition string
	// Path and Since are for disable_during_state_run: the file concerned, and a time before the cause.
	Path  string
	Since time.Time
}

// Data makes an event from keys and values.
func Data(pairs ...any) Event { return Event{Data: value.NewDict(pairs...)} }

// watchFunc is a beacon with its settings. It runs until its context ends or it fails.
type watchFunc func(context.Context, *Run) error

// preparer is settings that need more than binding to be checked. Prepare does not look at the machine.
type preparer interface{ prepare(*definition) error }

// Watch makes a beacon that blocks, and reports through its [Run]. C holds its settings, and whatever it remembers.
func Watch[C any](name string, watch func(context.Context, *Run, *C) error, doc string) module.Module {
	check := func(_ context.Context, d *definition, settings C) (run watchFunc, err error) {
		if p, ok := any(&settings).(preparer); ok {
			err = p.prepare(d)
		}
		return func(ctx context.Context, r *Run) error { return watch(ctx, r, &settings) }, err
	}
	return module.New(name, module.Define(module.Beacon, suffix[1:], check, doc).Lenient(true))
}

// Poll makes a beacon that is asked at each interval. It may return events beside an error.
func Poll[C any](name string, poll func(context.Context, *host.View, *C) ([]Event, error), doc string) module.Module {
	return Watch(name, func(ctx context.Context, r *Run, settings *C) error {
		return r.Poll(ctx, func(v *host.View) ([]Event, error) { return poll(ctx, v, settings) })
	}, doc)
}

// Options are the settings that every beacon takes.
type Options struct {
	Module        string        `arg:"beacon_module" doc:"the beacon to run, if the name is another"`
	Enabled       bool          `arg:"enabled" default:"true" doc:"whether it runs"`
	Interval      time.Duration `arg:"interval" doc:"seconds between polls; loop_interval unless given"`
	Once          bool          `arg:"run_once" doc:"turn it off after one poll"`
	HoldForStates bool          `arg:"disable_during_state_run" doc:"report nothing while states run, nor what they caused"`
	OnChangeOnly  bool          `arg:"onchangeonly" doc:"report a condition only when it begins"`
	EmitAtStartup bool          `arg:"emitatstartup" default:"true" doc:"with onchangeonly, report what holds at the first poll"`
}

// definition is one checked entry of the beacons option.
type definition struct {
	Options
	Settings *value.Dict `arg:",rest"`

	written  any
	watch    watchFunc
	warnings []string
}

// Check says what is wrong with one beacon's settings. Warnings name the settings that have no effect.
func Check(ctx context.Context, functions *module.Registry, name string, settings any) (warnings []string, err error) {
	d, err := define(ctx, functions, name, settings)
	return d.warnings, err
}

func define(ctx context.Context, functions *module.Registry, name string, settings any) (*definition, error) {
	d := &definition{written: settings}
	if name == "loadavg" {
		settings = fromLoadavg(settings)
	}
	var fields *value.Dict
	if settings == nil || module.Convert(&fields, value.Clone(settings)) != nil {
		return d, errors.New("its settings must be a list of mappings")
	}
	if err := module.Bind(d, fields); err != nil || !d.Enabled {
		return d, err
	}
	if d.Module == "" {
		d.Module = name
	}
	f := functions.Find(module.Beacon, d.Module+suffix)
	if f == nil && functions.Claimed(module.Beacon, d.Module) {
		_, err := functions.Lookup(module.Beacon, d.Module+suffix)
		return d, err
	}
	if f == nil {
		return d, fmt.Errorf("there is no beacon '%s'; the beacons are %s", d.Module, strings.Join(Available(functions), ", "))
	}
	bound, err := f.Bind(module.Args{Named: d.Settings})
	if err != nil {
		return d, errors.Unwrap(err)
	}
	d.warnings = bound.Warnings
	prepared, err := bound.Invoke(ctx, d)
	d.watch, _ = prepared.(watchFunc)
	return d, err
}

// bindEach binds the settings of each thing that a beacon watches, in order.
func bindEach[T any](d *definition, things *value.Dict, add func(name string, settings *T) error) error {
	for name, given := range things.All() {
		var fields *value.Dict
		var settings T
		var err error
		if given != nil {
			err = module.Convert(&fields, given)
		}
		if err == nil {
			err = module.Bind(&settings, d.known(name, fields, module.ParamsOf[T]()))
		}
		if err == nil {
			err = add(name, &settings)
		}
		if err != nil {
			return fmt.Errorf("'%s': %w", name, err)
		}
	}
	return nil
}

// known leaves out, with a warning, the fields that Salt would ignore too.
func (d *definition) known(name string, fields *value.Dict, params []module.Param) *value.Dict {
	for _, key := range fields.Keys() {
		if !slices.ContainsFunc(params, func(p module.Param) bool { return p.Name == key || p.Rest }) {
			d.warnings = append(d.warnings, fmt.Sprintf("'%s' is not a setting of '%s', and was ignored", key, name))
			fields.Delete(key)
		}
	}
	return fields
}

// mapping is a dict that, unlike an argument of that type, cannot be given as a list.
type mapping struct{ *value.Dict }

// ParseArg implements [module.Parser].
func (m *mapping) ParseArg(v any) error {
	if m.Dict, _ = v.(*value.Dict); m.Dict == nil {
		return module.WrongType("a mapping", v)
	}
	return nil
}

// percent is written 80 or 80%.
type percent float64

// ParseArg implements [module.Parser].
func (p *percent) ParseArg(v any) error {
	if text, ok := v.(string); ok {
		v = strings.TrimSuffix(text, "%")
	}
	if module.Convert((*float64)(p), v) != nil {
		return module.WrongType("a percentage such as 80%", v)
	}
	return nil
}

// call runs an execution function, which beacons can know only by name.
func call(ctx context.Context, v *host.View, name string, args ...any) (any, error) {
	result, err := v.Call(ctx, name, module.Positional(args...))
	return result.Value, err
}

func callForDict(ctx context.Context, v *host.View, name string) (*value.Dict, error) {
	result, err := call(ctx, v, name)
	d, _ := result.(*value.Dict)
	return d, err
}
