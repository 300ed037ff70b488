package run

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"natron/internal/module"
	"natron/internal/value"
	"natron/sls/compile"
)

// isGlobal reports whether any state takes the argument.
func isGlobal(key string) bool {
	switch key {
	case "onlyif", "unless", "creates", "check_cmd", "cmd_opts_exclude", "retry", "parallel", "failhard", "fire_event",
		"order", "runas", "runas_password", "umask", "saltenv", "sfun", "beacon", "aggregate",
		"reload_modules", "force_reload_modules", "reload_grains", "reload_pillar":
		return true
	}
	return strings.HasPrefix(key, "__")
}

// conditionOptions are the arguments of a state that also apply to the commands of its onlyif and unless.
func conditionOptions() [8]string {
	return [...]string{"cwd", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"}
}

func takes(f *module.Function, name string) bool {
	return slices.ContainsFunc(f.Params(), func(p module.Param) bool {
		return p.Name == name || slices.Contains(p.Aliases, name)
	})
}

// Arguments returns a copy of what f is given of a state's arguments: none that the engine acts on, unless f has
// a parameter of that name.
func Arguments(f *module.Function, c *compile.Chunk) *value.Dict {
	args := value.DictWithRoom(c.Args.Len() + 1)
	if takes(f, "name") || takes(f, "") {
		args.Put("name", c.Name)
	}
	forConditions := conditionOptions()
	guarded := c.Args.Has("onlyif") || c.Args.Has("unless")
	for _, e := range c.Args.Entries() {
		key := value.Str(e.Key)
		ours := isGlobal(key) || guarded && slices.Contains(forConditions[:], key) && !takes(f, "")
		if !compile.IsRequisite(key) && (!ours || takes(f, key)) {
			args.Put(e.Key, value.Clone(e.Value))
		}
	}
	return args
}

// callOptions are the global arguments that have a type.
type callOptions struct {
	Retry         retry    `arg:"retry"`
	CheckCmd      []string `arg:"check_cmd"`
	RunAs         string   `arg:"runas"`
	Umask         *umask   `arg:"umask"`
	ReloadGrains  bool     `arg:"reload_grains"`
	ReloadPillar  bool     `arg:"reload_pillar"`
	ReloadModules bool     `arg:"reload_modules"`
	ForceReload   bool     `arg:"force_reload_modules"`
	Beacon        bool     `arg:"beacon"`
}

// optionsOf leaves out those that f takes itself.
func optionsOf(f *module.Function, args *value.Dict) (o callOptions, err error) {
	var given *value.Dict
	for _, key := range [...]string{"retry", "check_cmd", "runas", "umask", "reload_grains", "reload_pillar", "reload_modules", "force_reload_modules", "beacon"} {
		if v, ok := args.Lookup(key); ok && !takes(f, key) {
			given = given.Copy().Set(key, v)
		}
	}
	if given != nil {
		err = module.Bind(&o, given)
	}
	if err == nil && o.Beacon {
		err = errors.New("natron does not support the argument 'beacon'; configure the beacon itself")
	}
	if err != nil {
		return callOptions{}, &module.ArgumentError{Function: f.Name, Err: err}
	}
	return o, nil
}

// Vet checks a state's arguments without calling it. An argument that holds a slot is not known until then, so it
// reports nothing about a state that has one.
func Vet(f *module.Function, c *compile.Chunk) (warnings []string, err error) {
	if _, err := optionsOf(f, c.Args); err != nil {
		return nil, err
	}
	args, slotted := Arguments(f, c), false
	_ = replaceSlots(args, func(string) (any, error) { // never fails
		slotted = true
		return nil, nil
	})
	if slotted {
		return nil, nil
	}
	bound, err := f.Bind(module.Args{Named: args})
	return bound.Warnings, err
}

type retry struct {
	Attempts int           `arg:"attempts" default:"2"`
	Until    bool          `arg:"until" default:"true"`
	Interval time.Duration `arg:"interval" default:"30"`
	Splay    time.Duration `arg:"splay"`
	// Salt passes over other keys, and formulas have some.
	Other *value.Dict `arg:",rest"`
}

// ParseArg implements [module.Parser]. As in Salt, anything but False and a mapping asks for the defaults.
func (r *retry) ParseArg(v any) error {
	if v == false {
		return nil
	}
	fields, _ := v.(*value.Dict)
	if err := module.Bind(r, fields); err != nil {
		return fmt.Errorf("is wrong: %w", err)
	}
	return nil
}

type umask int

// ParseArg implements [module.Parser].
func (u *umask) ParseArg(v any) error {
	bits, err := strconv.ParseUint(value.Str(v), 8, 9)
	if err != nil {
		return module.WrongType("an octal mask such as 022", v)
	}
	*u = umask(bits)
	return nil
}
