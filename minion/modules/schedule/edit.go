package schedule

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"natron/internal/module"
	"natron/internal/schedule"
	"natron/internal/value"
	"natron/minion/host"
	"natron/minion/modules/internal/entries"
)

type testArgs struct {
	Test bool `arg:"test" doc:"only say whether it would work"`
}

type mode struct {
	testArgs
	Persist bool `arg:"persist" default:"true" doc:"also write minion.d/_schedule.conf"`
}

func (m mode) edit(ctx context.Context, h *host.Host, edit entries.EditFunc) (*value.Dict, error) {
	answer, err := table.Edit(ctx, h, entries.Mode{Test: m.Test, Save: m.Persist}, edit)
	if err == nil && !answer.Has("changes") {
		answer.Put("changes", value.NewDict())
	}
	return answer, err
}

type nameArgs struct {
	jobName
	mode
}

func (a jobName) changed(change any, comment string) *value.Dict {
	return entries.Done(comment, a.Name).Set("changes", value.NewDict(a.Name, change))
}

// own returns a job that may be edited in place.
func (a jobName) own(own, pillar *value.Dict) (*value.Dict, error) {
	entry, err := entries.Own(own, pillar, a.Name)
	job, _ := entry.(*value.Dict)
	if err == nil && (job == nil || schedule.IsSetting(a.Name)) {
		err = fmt.Errorf("%s is not a job", a.Name)
	}
	return job, err
}

type jobArgs struct {
	nameArgs
	Args     any         `arg:"job_args" doc:"the function's arguments, a list"`
	Keywords *value.Dict `arg:"job_kwargs" doc:"the function's keywords"`
	Settings *value.Dict `arg:",rest" doc:"function, seconds, cron, when, splay and the other settings of a job"`
}

// build returns the job as it is stored.
func (a jobArgs) build(h *host.View) (*value.Dict, error) {
	job := described(a.Name, a.Settings)
	if _, isList := value.Items(a.Args); isList {
		job.Put("args", a.Args)
	} else if a.Args != nil {
		return nil, errors.New("'job_args' must be a list")
	}
	if a.Keywords != nil {
		job.Put("kwargs", a.Keywords)
	}
	if schedule.IsSetting(a.Name) || schedule.IsInternal(a.Name) {
		return nil, fmt.Errorf("a job cannot be called '%s'", a.Name)
	}
	parsed, err := schedule.Parse(a.Name, value.NewDict(a.Name, job), Whens(h.Machine))
	if err != nil {
		return nil, fmt.Errorf("job %s is not valid: %w", a.Name, err)
	}
	for _, key := range parsed.Unknown.Keys() {
		h.Log.Warn("A scheduled job has a setting without effect", "job", a.Name, "setting", key)
		job.Delete(key)
	}
	return job, nil
}

func buildItem(_ context.Context, h *host.Host, a jobArgs) (*value.Dict, error) {
	job, err := a.build(h.View)
	if err != nil {
		return entries.Refusal(err), nil
	}
	return job, nil
}

func add(ctx context.Context, h *host.Host, a jobArgs) (*value.Dict, error) {
	return a.edit(ctx, h, func(own, pillar *value.Dict) (*value.Dict, error) {
		if own.Has(a.Name) || pillar.Has(a.Name) {
			return nil, fmt.Errorf("job %s already exists in the schedule", a.Name)
		}
		job, err := a.build(h.View)
		own.Put(a.Name, job)
		return a.changed("added", "Added job: %s to schedule."), err
	})
}

func modify(ctx context.Context, h *host.Host, a jobArgs) (*value.Dict, error) {
	return a.edit(ctx, h, func(own, pillar *value.Dict) (*value.Dict, error) {
		current, err := a.own(own, pillar)
		if err != nil {
			return nil, err
		}
		a.Settings = current.Pick("function").Update(a.Settings)
		job, err := a.build(h.View)
		if current = described(a.Name, current); err != nil || value.Equal(job, current) {
			return entries.Done("Job %s has these settings already.", a.Name), err
		}
		own.Put(a.Name, job)
		return a.changed(value.NewDict("old", current, "new", value.Clone(job)), "Modified job: %s in schedule."), nil
	})
}

func remove(ctx context.Context, h *host.Host, a nameArgs) (*value.Dict, error) {
	return a.edit(ctx, h, func(own, pillar *value.Dict) (*value.Dict, error) {
		_, err := entries.Own(own, pillar, a.Name)
		own.Delete(a.Name)
		return a.changed("removed", "Deleted job: %s from schedule."), err
	})
}

func purge(ctx context.Context, h *host.Host, a mode) (*value.Dict, error) {
	return a.edit(ctx, h, func(own, _ *value.Dict) (*value.Dict, error) {
		changes := value.NewDict()
		for _, name := range own.Keys() {
			if !schedule.IsSetting(name) && !strings.HasPrefix(name, "__") {
				own.Delete(name)
				changes.Put(name, "removed")
			}
		}
		return entries.Done("Jobs deleted from the schedule: %d.", changes.Len()).Set("changes", changes), nil
	})
}

func switchJob(on bool) func(context.Context, *host.Host, nameArgs) (*value.Dict, error) {
	return func(ctx context.Context, h *host.Host, a nameArgs) (*value.Dict, error) {
		return a.edit(ctx, h, func(own, pillar *value.Dict) (*value.Dict, error) {
			job, err := a.own(own, pillar)
			if err == nil {
				job.Put("enabled", on)
			}
			return a.changed(entries.Switched(on), "Job %s is "+entries.Switched(on)+"."), err
		})
	}
}

func switchAll(on bool) func(context.Context, *host.Host, mode) (*value.Dict, error) {
	return func(ctx context.Context, h *host.Host, a mode) (*value.Dict, error) {
		return a.edit(ctx, h, func(own, _ *value.Dict) (*value.Dict, error) {
			own.Put("enabled", on)
			return jobName{table.Option}.changed(entries.Switched(on), "The %s is "+entries.Switched(on)+"."), nil
		})
	}
}

type runTime struct {
	jobName
	At string `arg:"current_time,required" doc:"when the run is due"`
}

type skipArgs struct {
	runTime
	timeFormat
	testArgs
}

func skip(ctx context.Context, h *host.Host, a skipArgs) (*value.Dict, error) {
	return a.note(ctx, h, "skipped", value.NewDict("skip_explicit", a.At))
}

type postponeArgs struct {
	runTime
	To string `arg:"new_time,required" doc:"when to run it instead"`
	timeFormat
	testArgs
}

func postpone(ctx context.Context, h *host.Host, a postponeArgs) (*value.Dict, error) {
	return skipArgs{a.runTime, a.timeFormat, a.testArgs}.note(ctx, h, "postponed", value.NewDict("skip_explicit", a.At, "run_explicit", a.To))
}

// note adds times to a job's lists of single runs. As in Salt, that is not saved.
func (a skipArgs) note(ctx context.Context, h *host.Host, doing string, times *value.Dict) (*value.Dict, error) {
	return mode{testArgs: a.testArgs}.edit(ctx, h, func(own, pillar *value.Dict) (*value.Dict, error) {
		job, err := a.own(own, pillar)
		if err != nil {
			return nil, err
		}
		for key, at := range times.All() {
			if _, err := schedule.ParseTime(value.Str(at), a.Format); err != nil {
				return nil, err
			}
			noted, _ := value.Items(job.Get(key))
			job.Put(key, value.NewList(append(noted, value.NewDict("time", at, "time_fmt", a.Format))...))
		}
		return entries.Done("One run of job %s is %s.", a.Name, doing), nil
	})
}

type transferArgs struct {
	jobName
	Target string `arg:"target,required" doc:"a glob of the other minions"`
	testArgs
}

func transfer(andDelete bool) func(context.Context, *host.Host, transferArgs) (*value.Dict, error) {
	return func(ctx context.Context, h *host.Host, a transferArgs) (*value.Dict, error) {
		job, err := lookUp(ctx, h, a.Name)
		if err != nil || job == nil {
			return entries.Refusal(fmt.Errorf("%s is not configured", a.Name)), err
		} else if a.Test {
			return entries.Done("Job %s would be added to %s.", a.Name, a.Target), nil
		}
		result, err := h.Call(ctx, "publish.publish", module.Positional(a.Target, "schedule.add", module.Args{Named: job}.Pack()))
		if err != nil {
			return nil, err
		}
		answers, _ := result.Value.(*value.Dict)
		if answers.Len() == 0 {
			return entries.Refusal(errors.New("no minion answered")), nil
		}
		for _, id := range answers.Keys() {
			if answers.Dict(id).Get("result") != true {
				return entries.Refusal(fmt.Errorf("%s did not take the job", id)).Set("minions", answers.Keys()), nil
			}
		}
		answer := entries.Done("Job %s was added to %s.", a.Name, a.Target)
		if andDelete {
			answer, err = remove(ctx, h, nameArgs{a.jobName, mode{Persist: true}})
		}
		return answer.Copy().Set("minions", answers.Keys()), err
	}
}
