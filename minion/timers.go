package minion

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/schedule"
	"natron/internal/value"
	"natron/internal/work"
	"natron/master/returners"
	"natron/minion/host"
	schedules "natron/minion/modules/schedule"
)

// timerOptions say what a minion does unasked.
type timerOptions struct {
	StartupDelay   time.Duration `arg:"random_startup_delay" doc:"wait up to so many seconds before starting"`
	StartupStates  string        `arg:"startup_states" doc:"highstate, sls or top: what to apply once the minion has started"`
	SLSList        any           `arg:"sls_list" doc:"the files for startup_states: sls"`
	TopFile        string        `arg:"top_file" doc:"the top file for startup_states: top"`
	GrainsMinutes  float64       `arg:"grains_refresh_every" doc:"minutes between looks for changed grains; never unless given"`
	Mine           bool          `arg:"mine_enabled" default:"true" doc:"run the mine_functions at the start and at each mine_interval"`
	MineMinutes    float64       `arg:"mine_interval" default:"60" doc:"minutes between updates of the mine"`
	MineReturns    bool          `arg:"mine_return_job" doc:"put those updates in the master's job cache"`
	ScheduleAtOnce bool          `arg:"scheduler_before_connect" doc:"run scheduled jobs before the minion has first reached its master"`
}

func minutes(count float64) time.Duration {
	const longest = 1e7
	return time.Duration(min(math.Abs(count), longest) * float64(time.Minute))
}

func (d *daemon) delayStartup(ctx context.Context) error {
	return work.Sleep(ctx, rand.N(d.timers.StartupDelay+1))
}

// afterStart makes a part of work that needs the master and the pillar.
func (d *daemon) afterStart(task func(context.Context)) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-ctx.Done():
		case <-d.started:
			task(ctx)
		}
		return nil
	}
}

// runOwn runs a job that the master did not send. A state run among them waits its turn if queued is set.
func (d *daemon) runOwn(ctx context.Context, fun string, args module.Args, more *value.Dict, queued bool) bus.Entry {
	load := value.NewDict("jid", d.jids.Next(), "fun", fun, "arg", args.Pack()).Update(more)
	entry := d.runJob(ctx, load, queued)
	entry.Kind, entry.JID = bus.EntryOwnJob, ""
	entry.Data.Update(more.Pick("schedule", "metadata"))
	returners.Send(ctx, d.Machine, load, entry.Data)
	return entry
}

func (d *daemon) runSchedule(ctx context.Context) error {
	scheduler := host.Part[schedule.Scheduler](d.Machine)
	d.Entries(schedule.Option).Follow(func(all *value.Dict) { scheduler.Use(all, schedules.Whens(d.Machine), d.Log) })
	run := func(ctx context.Context) { scheduler.Run(ctx, d.runScheduled) }
	if d.timers.ScheduleAtOnce {
		run(ctx)
		return nil
	}
	return d.afterStart(run)(ctx)
}

func (d *daemon) runScheduled(ctx context.Context, job *schedule.Job) {
	more := job.Returning().Set("schedule", job.Name)
	if job.Metadata != nil {
		now := time.Now()
		more.Put("metadata", job.Metadata.Copy().Update(value.NewDict(
			"_TOS", now.Format("-0700"), "_TS", now.Format(time.ANSIC), "_TT", now.UTC().Format("2006 January 02 Mon 15 01"),
		)))
	}
	entry := d.runOwn(ctx, job.Function, job.Arguments(), more, false)
	if value.Truth(job.ReturnJob) {
		d.post(entry)
	} else if entry.Data.Get("success") != true && ctx.Err() == nil {
		d.Log.Error("A scheduled job failed, and return_job keeps its return from the master", "job", job.Name)
	}
}

func (d *daemon) applyStartupStates(ctx context.Context) {
	fun, args := "state.highstate", module.Args{}
	switch d.timers.StartupStates {
	case "", "False":
		return
	case "sls":
		fun, args = "state.sls", module.Positional(d.timers.SLSList)
	case "top":
		fun, args = "state.top", module.Positional(d.timers.TopFile)
	}
	d.post(d.runOwn(ctx, fun, args, nil, true))
}

func (d *daemon) updateMine(ctx context.Context) {
	for d.timers.Mine {
		pause := minutes(d.timers.MineMinutes)
		entry := d.runOwn(ctx, "mine.update", module.Args{}, value.NewDict("schedule", "__mine_interval"), false)
		if entry.Data.Get("success") != true && ctx.Err() == nil {
			d.Log.Warn("The mine was not updated", "reason", entry.Data.Get("return"))
			pause = min(pause, pillarRetry)
		}
		if d.timers.MineReturns {
			d.post(entry)
		}
		if work.Sleep(ctx, max(pause, time.Second)) != nil {
			return
		}
	}
}

// watchGrains tells the master of grains that have changed, by asking for the pillar.
func (d *daemon) watchGrains(ctx context.Context) {
	told, _ := d.SharedGrains() // they were gathered at the start
	for d.timers.GrainsMinutes != 0 && work.Sleep(ctx, minutes(d.timers.GrainsMinutes)) == nil {
		h := d.NewHost(host.Job{})
		refreshErr := h.RefreshGrains()
		grains, err := d.SharedGrains()
		if err = errors.Join(refreshErr, err); err == nil && !value.Equal(grains, told) {
			err = h.RefreshPillar(ctx)
		}
		if err == nil {
			told = grains
		} else if ctx.Err() == nil {
			d.Log.Warn("The grains were not refreshed", "error", err)
		}
	}
}
