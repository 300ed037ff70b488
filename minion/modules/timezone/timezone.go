// Package timezone reads and sets the machine's time zone, and how its hardware clock is read.
package timezone

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"natron/internal/module"
	"natron/minion/host"
	"natron/minion/modules/internal/lines"
	"natron/minion/modules/internal/steps"
	"natron/minion/modules/internal/systemd"
	"natron/sls/state"
)

// Module lists what package timezone offers.
var Module = module.New("timezone",
	module.Func("get_zone", getZone, "Name the time zone.", "salt '*' timezone.get_zone").Harmless(),
	module.Func("get_zonecode", now("MST"), "Return the time zone's abbreviation.", "salt '*' timezone.get_zonecode").Harmless(),
	module.Func("get_offset", now("-0700"), "Return the offset from UTC.", "salt '*' timezone.get_offset").Harmless(),
	module.Func("zone_compare", zoneCompare, "Tell whether the machine keeps the time of a zone.", "salt '*' timezone.zone_compare Europe/Paris").Harmless(),
	module.Func("get_hwclock", getClock, "Tell whether the hardware clock keeps UTC or localtime.", "salt '*' timezone.get_hwclock").Harmless(),
	steps.Func("set_zone", zoneArg.set, "Set the time zone.", "salt '*' timezone.set_zone Europe/Paris"),
	steps.Func("set_hwclock", clockArg.set, "Say whether the hardware clock keeps UTC or localtime.", "salt '*' timezone.set_hwclock UTC"),
	state.Func("system", system, "Make sure that the machine has this time zone."),
)

const (
	localtime  = "/etc/localtime"
	debianName = "/etc/timezone"
	adjtime    = "/etc/adjtime"
	zoneDir    = "/usr/share/zoneinfo/"
)

func getZone(context.Context, *host.Host, module.NoArgs) (string, error) {
	target, _ := os.Readlink(localtime) // it may be a copy
	if _, name, ok := strings.Cut(target, "zoneinfo/"); ok {
		return name, nil
	}
	all, err := lines.Read(debianName)
	if len(all) > 0 {
		return strings.TrimSpace(all[0]), nil
	} else if !lines.Exists(localtime) {
		return "UTC", err
	}
	return "", errors.Join(err, errors.New(localtime+" is not a link to a zone, so the zone's name is not known"))
}

// now reads the zone anew, since a running process keeps the one that it started with.
func now(layout string) func(context.Context, *host.Host, module.NoArgs) (string, error) {
	return func(ctx context.Context, h *host.Host, none module.NoArgs) (string, error) {
		name, err := getZone(ctx, h, none)
		if err != nil {
			return "", err
		}
		zone, err := time.LoadLocation(name)
		if err != nil {
			return "", err
		}
		return time.Now().In(zone).Format(layout), nil
	}
}

type zoneArg struct {
	Name string `arg:"name,required,word" alias:"timezone" doc:"the zone, such as Europe/Paris"`
}

func (a zoneArg) rules() ([]byte, error) {
	data, err := os.ReadFile(zoneDir + a.Name)
	if err != nil || !filepath.IsLocal(a.Name) || !bytes.HasPrefix(data, []byte("TZif")) {
		return nil, fmt.Errorf("there is no zone '%s' in %s", a.Name, zoneDir)
	}
	return data, nil
}

// inUse compares the rules, so that another name for the same zone is no change.
func (a zoneArg) inUse() (bool, error) {
	want, err := a.rules()
	have, _ := os.ReadFile(localtime) // a missing file is one more way to differ
	return err == nil && bytes.Equal(have, want), err
}

func zoneCompare(_ context.Context, _ *host.Host, a zoneArg) (bool, error) { return a.inUse() }

func (a zoneArg) set() steps.Action {
	return func(ctx context.Context, h *host.Host) (err error) {
		if _, err = a.rules(); err != nil {
			return err
		}
		if systemd.Booted() {
			err = h.Must(ctx, "timedatectl", "set-timezone", a.Name)
		} else {
			err = h.Must(ctx, "ln", "-sfT", zoneDir+a.Name, localtime)
		}
		if err != nil || !lines.Exists(debianName) {
			return err
		}
		return lines.Write(debianName, a.Name+"\n")(ctx, h)
	}
}

// clock reads the third line of adjtime_config(5).
func clock() (string, error) {
	all, err := lines.Read(adjtime)
	if len(all) > 2 && strings.TrimSpace(all[2]) == "LOCAL" {
		return "localtime", err
	}
	return "UTC", err
}

func getClock(context.Context, *host.Host, module.NoArgs) (string, error) { return clock() }

type clockArg struct {
	Clock string `arg:"clock,required" doc:"UTC or localtime"`
}

func (a clockArg) set() steps.Action {
	word, ok := map[string]string{"utc": "UTC", "localtime": "LOCAL"}[strings.ToLower(a.Clock)]
	if !ok {
		return steps.Fail(errors.New("'clock' must be UTC or localtime"))
	} else if systemd.Booted() {
		return steps.Command("timedatectl", "set-local-rtc", fmt.Sprint(word == "LOCAL"))
	}
	return lines.Edit(adjtime, func(all []string) ([]string, error) {
		fresh := []string{"0.0 0 0.0", "0", word}
		copy(fresh[:2], all)
		return fresh, nil
	})
}

func system(_ context.Context, _ *host.View, a struct {
	zoneArg
	UTC bool `arg:"utc" default:"true" doc:"make the hardware clock keep UTC; False leaves it alone"`
}) (state.Plan, error) {
	var todo steps.List
	// A zone that is missing fails only the real run, as an earlier state may install it.
	if settled, _ := a.inUse(); !settled {
		todo.Add("The time zone", "set to "+a.Name, a.set()).Reports("timezone", a.Name)
	}
	kept, err := clock()
	if a.UTC && kept != "UTC" {
		todo.Add("The hardware clock", "set to keep UTC", clockArg{"UTC"}.set()).Reports("utc", true)
	}
	return todo.Plan("Timezone %s already set", a.Name), err
}
