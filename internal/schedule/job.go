package schedule

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"natron/internal/module"
	"natron/internal/value"
)

// Option is the name of the schedule in config and pillar.
const Option = "schedule"

// IsSetting reports whether a key of the schedule applies to all jobs, and so names none.
func IsSetting(key string) bool {
	return slices.Contains([]string{"enabled", "skip_function", "skip_during_range", "splay"}, key)
}

// IsInternal reports whether a job is one that Salt adds for its own use, and leaves behind in _schedule.conf.
func IsInternal(name string) bool {
	return name == "__mine_interval" || name == "__update_grains" || name == "__proxy_keepalive" || name == "__ping" ||
		strings.HasPrefix(name, "__master_")
}

// Job is one checked entry of the schedule.
type Job struct {
	Name           string      `arg:"name"`
	Function       string      `arg:"function,required" alias:"func,fun"`
	Args           []any       `arg:"args"`
	Keywords       *value.Dict `arg:"kwargs"`
	Metadata       *value.Dict `arg:"metadata"`
	ReturnJob      any         `arg:"return_job" default:"true"` // true, false, or Salt's "nocache"
	Returners      []string    `arg:"returner,commas"`
	ReturnConfig   string      `arg:"return_config"`
	ReturnKeywords *value.Dict `arg:"return_kwargs"`
	// Unknown holds the keys that have no effect.
	Unknown *value.Dict `arg:",rest"`

	timing
	gates
}

// timing says when a job is due.
type timing struct {
	Seconds    float64    `arg:"seconds"`
	Minutes    float64    `arg:"minutes"`
	Hours      float64    `arg:"hours"`
	Days       float64    `arg:"days"`
	When       []moment   `arg:"when"`
	Cron       crontab    `arg:"cron"`
	Once       string     `arg:"once"`
	OnceFormat string     `arg:"once_fmt" default:"%Y-%m-%dT%H:%M:%S"`
	Splay      splay      `arg:"splay"`
	RunOnStart bool       `arg:"run_on_start"`
	Extra      []explicit `arg:"run_explicit"`

	interval time.Duration
}

// gates say whether a job that is due runs.
type gates struct {
	Enabled      bool       `arg:"enabled" default:"true"`
	DryRun       bool       `arg:"dry_run"`
	MaxRunning   int        `arg:"maxrunning" default:"1"`
	Counted      bool       `arg:"jid_include" default:"true"`
	Range        *span      `arg:"range"`
	SkipRange    *span      `arg:"skip_during_range"`
	RunAfterSkip bool       `arg:"run_after_skip_range"`
	SkipFunction string     `arg:"skip_function"`
	Skipped      []explicit `arg:"skip_explicit"`
	Until        *moment    `arg:"until"`
	After        *moment    `arg:"after"`
}

// Arguments returns a copy of what the function is called with.
func (j *Job) Arguments() module.Args {
	return module.Args{Positional: value.Clone(value.NewList(j.Args...)).Items, Named: value.Clone(j.Keywords.Copy())}
}

// Parse checks one job of a schedule. Whens gives names to times, and may be nil.
func Parse(name string, schedule, whens *value.Dict) (*Job, error) {
	if schedule.Dict(name) == nil {
		return nil, errors.New("its settings must be a mapping")
	}
	fields := value.NewDict("name", name).Update(schedule.Pick("splay", "skip_during_range", "skip_function")).Update(schedule.Dict(name))
	if on, given := schedule.Lookup("enabled"); given && !value.Truth(on) {
		fields.Put("enabled", false)
	}
	if when := fields.Get("when"); when != nil {
		times := value.NewList()
		for _, item := range value.OneOrMany(when) {
			if named, ok := whens.Lookup(value.Str(item)); ok {
				item = named
			}
			times.Append(item)
		}
		fields.Put("when", times)
	}
	j := &Job{}
	if err := module.Bind(j, fields); err != nil {
		return nil, err
	}
	return j, errors.Join(j.check(), j.Range.check(), j.SkipRange.check())
}

func (t *timing) check() error {
	const shortest, longest = 0.001, 1e9
	seconds := t.Seconds + 60*(t.Minutes+60*(t.Hours+24*t.Days))
	if seconds != 0 && !(seconds >= shortest && seconds <= longest) {
		return errors.New("its interval must be between a millisecond and 30 years")
	}
	t.interval = time.Duration(seconds * float64(time.Second))
	kinds := []bool{t.interval > 0, len(t.When) > 0, t.Cron.Schedule != nil, t.Once != ""}
	if len(slices.DeleteFunc(kinds, func(given bool) bool { return !given })) > 1 {
		return errors.New("it may have only one of an interval, 'when', 'cron' and 'once'")
	}
	if t.Once == "" {
		return nil
	}
	at, err := ParseTime(t.Once, t.OnceFormat)
	t.When = []moment{{at: at}}
	return err
}

// next is the first time after last at which the job is due, before any splay; or zero.
func (t *timing) next(last time.Time) (first time.Time) {
	switch {
	case t.interval > 0:
		return last.Add(t.interval)
	case t.Cron.Schedule != nil:
		return t.Cron.Next(last)
	}
	for _, m := range t.When {
		first = earlier(first, m.next(last))
	}
	return first
}

// earlier takes zero for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Salt's words for why a job did not run, which schedule.job_status shows.
const (
	skipDisabled    = "disabled"
	skipUntil       = "until_passed"
	skipAfter       = "after_not_passed"
	skipOutOfRange  = "not_in_range"
	skipInSkipRange = "in_skip_range"
	skipExplicit    = "skip_explicit"
	skipMaxRunning  = "maxrunning"
	skipMissed      = "missed"
)

// objection is why the run that was planned for a time may not begin now, or "".
func (g *gates) objection(planned, now time.Time) string {
	switch {
	case g.Until != nil && !now.Before(g.Until.on(now)):
		return skipUntil
	case g.After != nil && !now.After(g.After.on(now)):
		return skipAfter
	case g.Range != nil && !g.Range.holds(now):
		return skipOutOfRange
	case g.SkipRange != nil && g.SkipRange.holds(now):
		return skipInSkipRange
	case slices.ContainsFunc(g.Skipped, func(e explicit) bool { return e.Unix() == planned.Unix() }):
		return skipExplicit
	}
	return ""
}

// splay is a random delay.
type splay struct{ least, most time.Duration }

// ParseArg implements [module.Parser].
func (s *splay) ParseArg(v any) error {
	var bounds struct {
		Start time.Duration `arg:"start,required"`
		End   time.Duration `arg:"end,required"`
	}
	var err error
	if d, ok := v.(*value.Dict); ok {
		err = module.Bind(&bounds, d)
	} else {
		err = module.Convert(&bounds.End, v)
	}
	if s.least, s.most = bounds.Start, bounds.End; err != nil || s.most < s.least {
		return errors.New("must be seconds, or a mapping with a start and an end that is not before it")
	}
	return nil
}

func (s splay) pick() time.Duration { return s.least + rand.N(s.most-s.least+1) }

type crontab struct{ cron.Schedule }

// ParseArg implements [module.Parser]. As in Salt, Sunday is also 7, and a sixth field is the second.
func (c *crontab) ParseArg(v any) (err error) {
	fields := strings.Fields(value.Str(v))
	if len(fields) == 0 || strings.Contains(fields[0], "=") || fields[0] == "@every" {
		return errors.New("must be the five fields of a crontab line")
	}
	if len(fields) >= 5 {
		days := strings.Split(fields[4], ",")
		for i, day := range days {
			if from, ok := strings.CutSuffix(day, "-7"); ok {
				days[i] = from + "-6,0"
			} else if day == "7" {
				days[i] = "0"
			}
		}
		fields[4] = strings.Join(days, ",")
		fields = slices.Concat(fields[5:], fields[:5])
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	if c.Schedule, err = parser.Parse(strings.Join(fields, " ")); err != nil {
		return fmt.Errorf("is not a crontab line: %w", err)
	}
	return nil
}

// Returning gives the fields of a job's load that say which returners get its return.
func (j *Job) Returning() *value.Dict {
	return value.NewDict("ret", j.Returners, "ret_config", j.ReturnConfig, "ret_kwargs", j.ReturnKeywords)
}
