package runners

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/internal/version"
	"natron/master/jobs"
	"natron/master/keys"
	"natron/master/minions"
)

var manage = module.New("manage",
	Func("status", status, "List the minions that answer and those that do not.", "salt-run manage.status").Ignoring("output"),
	Func("up", up, "List the minions that answer.", "salt-run manage.up"),
	Func("down", down, "List the minions that do not answer.", "salt-run manage.down"),
	Func("present", presence(true), "List the minions that are connected. It sends them nothing.", "salt-run manage.present").
		Alias("alived", "allowed", "joined", "list_state").Ignoring("show_ipv4"),
	Func("not_present", presence(false), "List the accepted minions that are not connected.", "salt-run manage.not_present").
		Alias("not_alived", "not_allowed", "not_joined", "list_not_state", "reaped").Ignoring("show_ipv4"),
	Func("versions", versions, "Group the minions by how their version compares with the master's, and list the classic ones.", "salt-run manage.versions"),
)

// TargetArgs choose the minions that a runner asks.
type TargetArgs struct {
	Target  any           `arg:"tgt" default:"*" doc:"the minions to ask"`
	Type    string        `arg:"tgt_type" default:"glob" doc:"how to read tgt"`
	Timeout time.Duration `arg:"timeout" doc:"how long to wait for each to take the job"`
	Gather  time.Duration `arg:"gather_job_timeout" doc:"how much longer to wait for a classic minion"`
}

// Ask runs a function on minions. A target that matches none is no error.
func (m *Master) Ask(ctx context.Context, a TargetArgs, fun string, args module.Args, handle func(jobs.Ending) error) error {
	err := m.Jobs.Run(ctx, jobs.Request{
		Target: minions.Target{Expr: a.Target, Type: a.Type}, Fun: fun, Arg: args.Pack(), User: m.User, Timeout: a.Timeout, Gather: a.Gather,
	}, handle)
	if errors.Is(err, bus.ErrNoMatch) {
		return nil
	}
	return err
}

type fleetStatus struct {
	Up   []string `value:"up"`
	Down []string `value:"down"`
}

func status(ctx context.Context, m *Master, a TargetArgs) (s fleetStatus, err error) {
	err = m.Ask(ctx, a, "test.ping", module.Args{}, func(e jobs.Ending) error {
		if e.Fate == jobs.Returned {
			s.Up = append(s.Up, e.Minion)
		} else {
			s.Down = append(s.Down, e.Minion)
		}
		return nil
	})
	slices.Sort(s.Up)
	slices.Sort(s.Down)
	return s, err
}

func up(ctx context.Context, m *Master, a TargetArgs) ([]string, error) {
	s, err := status(ctx, m, a)
	return s.Up, err
}

type downArgs struct {
	RemoveKeys bool `arg:"removekeys" doc:"delete their keys"`
	TargetArgs
}

func down(ctx context.Context, m *Master, a downArgs) ([]string, error) {
	s, err := status(ctx, m, a.TargetArgs)
	if err == nil && a.RemoveKeys {
		_, err = m.applyToKeys(ctx, keys.Delete, keys.Named(keys.Accepted, s.Down))
	}
	return s.Down, err
}

type presenceArgs struct {
	Subset []string `arg:"subset,commas" doc:"only among these ids"`
	ShowIP bool     `arg:"show_ip" doc:"give each minion's address too"`
}

func presence(connected bool) func(context.Context, *Master, presenceArgs) (any, error) {
	return func(_ context.Context, m *Master, a presenceArgs) (any, error) {
		accepted, err := m.Keys.Accepted()
		addresses := value.NewDict()
		for _, id := range accepted {
			if c, is := m.Minions.Connection(id); is == connected && (a.Subset == nil || slices.Contains(a.Subset, id)) {
				addresses.Put(id, c.Address)
			}
		}
		if a.ShowIP && connected {
			return addresses, err
		}
		return addresses.Keys(), err
	}
}

func versions(ctx context.Context, m *Master, _ module.NoArgs) (*value.Dict, error) {
	groups := map[string]map[string]any{}
	add := func(group string, e jobs.Ending) {
		if groups[group] == nil {
			groups[group] = map[string]any{}
		}
		groups[group][e.Minion] = e.Return
	}
	err := m.Ask(ctx, TargetArgs{Target: "*"}, "test.version", module.Args{}, func(e jobs.Ending) error {
		group := "Minion offline"
		if e.Fate == jobs.Returned {
			group = []string{"Minion requires update", "Up to date", "Minion newer than master"}[1+slices.Compare(numbers(value.Str(e.Return)), numbers(version.Salt))]
		} else {
			e.Return = false
		}
		add(group, e)
		if m.Minions.Kind(e.Minion) == minions.Classic {
			add("Classic", e)
		}
		return nil
	})
	return value.From(groups).(*value.Dict).Set("Master", version.Salt), err
}

func numbers(version string) (parts []int) {
	for word := range strings.FieldsFuncSeq(version, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(word) // too large a number counts as the largest
		parts = append(parts, n)
	}
	return parts
}
