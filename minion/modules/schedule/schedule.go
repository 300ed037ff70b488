// Package schedule manages the scheduled jobs of the running minion.
package schedule

import (
	"context"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/schedule"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/entries"
)

var table = entries.Table{Option: schedule.Option, File: "_schedule.conf"}

// Module lists the execution functions.
var Module = module.New(schedule.Option,
	managing("list", list, "List the scheduled jobs.", "salt '*' schedule.list").Harmless(),
	managing("is_enabled", isEnabled, "Describe one job, or tell whether the schedule is on.", "salt '*' schedule.is_enabled nightly").Harmless(),
	managing("job_status", jobStatus, "Describe one job, with its last and next runs.", "salt '*' schedule.job_status nightly").Harmless(),
	managing("show_next_fire_time", nextFireTime, "Tell when a job is next due.", "salt '*' schedule.show_next_fire_time nightly").Harmless(),
	managing("build_schedule_item", buildItem, "Return a job as schedule.add would store it.",
		"salt '*' schedule.build_schedule_item nightly function=state.apply hours=24").Harmless(),
	managing("add", add, "Schedule a job.", "salt '*' schedule.add nightly function=state.apply cron='0 3 * * *'"),
	managing("modify", modify, "Replace a job's settings.", "salt '*' schedule.modify nightly function=state.apply hours=12"),
	managing("delete", remove, "Take a job off the schedule.", "salt '*' schedule.delete nightly"),
	managing("purge", purge, "Take off every job that is not from the pillar.", "salt '*' schedule.purge"),
	managing("run_job", runJob, "Begin a scheduled job now.", "salt '*' schedule.run_job nightly"),
	managing("enable_job", switchJob(true), "Turn a job on.", "salt '*' schedule.enable_job nightly"),
	managing("disable_job", switchJob(false), "Turn a job off.", "salt '*' schedule.disable_job nightly"),
	managing("enable", switchAll(true), "Turn the schedule on.", "salt '*' schedule.enable"),
	managing("disable", switchAll(false), "Turn the schedule off.", "salt '*' schedule.disable"),
	managing("skip_job", skip, "Leave out one run of a job.", "salt '*' schedule.skip_job nightly 2027-01-31T03:00:00"),
	managing("postpone_job", postpone, "Move one run of a job.", "salt '*' schedule.postpone_job nightly 2027-01-31T03:00:00 2027-01-31T05:00:00"),
	managing("save", save, "Write the minion's own jobs to minion.d/_schedule.conf.", "salt '*' schedule.save"),
	managing("reload", reload, "Read the saved jobs again, and the pillar.", "salt '*' schedule.reload"),
	managing("copy", transfer(false), "Add a job to other minions, if the master's peer option allows it.", "salt web1 schedule.copy nightly web2"),
	managing("move", transfer(true), "Add a job to other minions, and delete it here.", "salt web1 schedule.move nightly web2"),
)

// managing needs no 'offline': with no minion running, the functions work on the saved file.
func managing[A, R any](name string, fn func(context.Context, *host.Host, A) (R, error), doc, example string) *module.Function {
	return module.Func(name, fn, doc, example).DaemonOnly().Ignoring("offline", "timeout")
}

// Whens returns the names for times that the pillar and the grains give.
func Whens(m *host.Machine) *value.Dict {
	grains, _ := m.SharedGrains() // without them, a job that uses a name is reported
	return grains.Dict("whens").Copy().Update(m.KnownPillar().Dict("whens"))
}

type listArgs struct {
	All      bool   `arg:"show_all" doc:"also list jobs whose names begin with two underscores"`
	Disabled bool   `arg:"show_disabled" default:"true" doc:"also list jobs that are off"`
	Where    string `arg:"where" doc:"only those from 'opts' or from 'pillar'"`
	YAML     bool   `arg:"return_yaml" default:"true" doc:"return YAML text"`
}

func list(ctx context.Context, h *host.Host, a listArgs) (any, error) {
	e, err := h.CurrentEntries(ctx, table.Option)
	if err != nil {
		return nil, err
	}
	var saved *value.Dict
	if a.YAML {
		if saved, err = table.Saved(h.View); err != nil {
			return nil, err
		}
	}
	listing := value.NewDict()
	for name, entry := range e.List(a.Where != "opts", a.Where != "pillar").All() {
		if job, ok := entry.(*value.Dict); ok && !schedule.IsSetting(name) {
			job = described(name, job)
			if strings.HasPrefix(name, "__") && !a.All || !isOn(job) && !a.Disabled {
				continue
			}
			if entry = job; a.YAML {
				job.Put("saved", saved.Has(name))
			}
		}
		listing.Put(name, entry)
	}
	return table.Show(listing, a.YAML)
}

// described is a job with its defaults filled in, and without the notes of single runs.
func described(name string, job *value.Dict) *value.Dict {
	shown := value.NewDict("name", name, "enabled", true, "maxrunning", 1, "jid_include", true)
	for key, setting := range job.All() {
		if setting != nil && !strings.HasSuffix(key, "_explicit") {
			shown.Put(key, setting)
		}
	}
	return shown
}

func isOn(job *value.Dict) bool {
	on := true
	_ = module.Convert(&on, job.Get("enabled")) // a malformed job is not on
	return on
}

// lookUp returns nil for a job that there is not.
func lookUp(ctx context.Context, h *host.Host, name string) (*value.Dict, error) {
	all, err := list(ctx, h, listArgs{All: true, Disabled: true})
	jobs, _ := all.(*value.Dict)
	return jobs.Dict(name), err
}

func isEnabled(ctx context.Context, h *host.Host, a struct {
	Name string `arg:"name" doc:"the job"`
}) (any, error) {
	if a.Name != "" {
		job, err := lookUp(ctx, h, a.Name)
		return job.Copy(), err
	}
	e, err := h.CurrentEntries(ctx, table.Option)
	if err != nil {
		return nil, err
	}
	on, given := e.List(true, true).Lookup("enabled")
	return !given || value.Truth(on), nil
}

type jobName struct {
	Name string `arg:"name,required" doc:"the job"`
}

type timeFormat struct {
	Format string `arg:"time_fmt" default:"%Y-%m-%dT%H:%M:%S" doc:"the form of times, as for strftime"`
}

type statusArgs struct {
	jobName
	timeFormat
}

func jobStatus(ctx context.Context, h *host.Host, a statusArgs) (*value.Dict, error) {
	job, err := lookUp(ctx, h, a.Name)
	if job == nil {
		return value.NewDict(), err
	}
	status, err := host.Part[schedule.Scheduler](h.Machine).Status(a.Name)
	if err != nil {
		job.Put("_error", err.Error())
	}
	if job.Put("_next_fire_time", nil); !status.Next.IsZero() {
		job.Put("_next_fire_time", schedule.FormatTime(status.Next, a.Format))
	}
	if !status.LastRun.IsZero() {
		job.Put("_last_run", schedule.FormatTime(status.LastRun, a.Format))
	}
	if status.SkipReason != "" {
		job.Set("_skipped", true).Set("_skip_reason", status.SkipReason)
	}
	return job, nil
}

func nextFireTime(ctx context.Context, h *host.Host, a statusArgs) (*value.Dict, error) {
	status, err := jobStatus(ctx, h, a)
	return value.NewDict("result", true, "next_fire_time", status.Get("_next_fire_time")), err
}

type runArgs struct {
	jobName
	Force bool `arg:"force" doc:"even if it is turned off"`
}

func runJob(ctx context.Context, h *host.Host, a runArgs) (*value.Dict, error) {
	job, err := lookUp(ctx, h, a.Name)
	if err != nil {
		return nil, err
	}
	if job != nil && !isOn(job) && !a.Force {
		return entries.Done("Job %s is disabled.", a.Name), nil
	}
	if err := host.Part[schedule.Scheduler](h.Machine).RunNow(a.Name); err != nil {
		return entries.Refusal(fmt.Errorf("job %s cannot run: %w", a.Name, err)), nil
	}
	return entries.Done("Job %s has begun.", a.Name), nil
}

func save(ctx context.Context, h *host.Host, a testArgs) (*value.Dict, error) {
	return mode{a, true}.edit(ctx, h, func(_, _ *value.Dict) (*value.Dict, error) {
		return entries.Done("The schedule is saved, but for the jobs from the pillar."), nil
	})
}

// reload reads minion.d/schedule.conf as Salt does, over what was saved.
func reload(ctx context.Context, h *host.Host, _ module.NoArgs) (*value.Dict, error) {
	saved, err := table.Saved(h.View)
	if err != nil {
		return nil, err
	}
	written, err := entries.Table{Option: table.Option, File: "schedule.conf"}.Saved(h.View)
	if err == nil {
		err = h.RefreshPillar(ctx)
	}
	if err != nil {
		return nil, err
	}
	return mode{}.edit(ctx, h, func(own, _ *value.Dict) (*value.Dict, error) {
		own.Update(saved).Update(written)
		return entries.Done("The schedule was read again."), nil
	})
}
