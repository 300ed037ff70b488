package runners

import (
	"context"
	"fmt"
	"slices"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/pattern"
	"natron/internal/value"
	"natron/master/jobs"
)

// moment is a time as people type it, in UTC like jids unless it says otherwise.
type moment struct{ time.Time }

func (t *moment) ParseArg(v any) (err error) {
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly, "2006, Jan 2 15:04:05", "2006, Jan 2 15:04"} {
		if t.Time, err = time.Parse(layout, value.Str(v)); err == nil {
			return nil
		}
	}
	return fmt.Errorf("must be a time such as '2027-01-02 15:04', not %q", value.Str(v))
}

type searchArgs struct {
	Metadata  *value.Dict `arg:"search_metadata" doc:"only jobs with one of these keys and values"`
	Functions []string    `arg:"search_function,commas" doc:"globs of function names"`
	Targets   []string    `arg:"search_target,commas" doc:"globs of targets"`
	Start     moment      `arg:"start_time" doc:"only jobs from this time on"`
	End       moment      `arg:"end_time" doc:"only jobs up to this time"`
}

func anyGlob(globs, texts []string) bool {
	return len(globs) == 0 || slices.ContainsFunc(globs, func(glob string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return pattern.Glob(glob, text) })
	})
}

func (a searchArgs) selects(job jobs.Record) bool {
	started, _ := bus.ParseJID(job.JID) // the master made it
	hasMetadata := slices.ContainsFunc(a.Metadata.Entries(), func(e value.Entry) bool {
		given, ok := job.Load.Dict("metadata").LookupKey(e.Key)
		return ok && value.Equal(given, e.Value)
	})
	return (a.Metadata.Len() == 0 || hasMetadata) && (a.End.IsZero() || !started.After(a.End.Time)) &&
		anyGlob(a.Functions, value.Strings(job.Load.Get("fun"))) && anyGlob(a.Targets, value.Strings(job.Load.Get("tgt")))
}

func listJobs(ctx context.Context, m *Master, a searchArgs) (*value.Dict, error) {
	found := value.NewDict()
	if !m.Jobs.Cache {
		return found, nil
	}
	return found, m.Jobs.List(ctx, a.Start.Time, func(job jobs.Record) error {
		if a.selects(job) {
			found.Put(job.JID, describeJob(job.JID, job.Load))
		}
		return nil
	})
}

func listJobsAndCalls(ctx context.Context, m *Master, a searchArgs) (*value.Dict, error) {
	found, err := listJobs(ctx, m, a)
	if err != nil || !m.Jobs.Cache {
		return found, err
	}
	err = m.Store.ScanSiblings(ctx, "salt/run", "new", bus.Query{Since: a.Start.Time}, func(e bus.Event) error {
		if call := (jobs.Record{JID: e.Data.Text("jid"), Load: m.callAsJob(e)}); call.JID != m.JID && a.selects(call) {
			found.Put(call.JID, describeJob(call.JID, call.Load))
		}
		return nil
	})
	inOrder := value.DictWithRoom(found.Len())
	for _, e := range found.Sorted() {
		inOrder.Put(e.Key, e.Value)
	}
	return inOrder, err
}

type recentArgs struct {
	Count int `arg:"count,required" doc:"how many"`
}

func recentJobs(ctx context.Context, m *Master, a recentArgs) (recent []any, err error) {
	all, err := listJobs(ctx, m, searchArgs{})
	for _, e := range all.Entries()[all.Len()-min(all.Len(), max(a.Count, 0)):] {
		recent = append(recent, e.Value.(*value.Dict).Set("JID", e.Key))
	}
	return recent, err
}

type lastArgs struct {
	Metadata  *value.Dict `arg:"metadata" doc:"only jobs with one of these keys and values"`
	Functions []string    `arg:"function,commas" doc:"globs of function names"`
	Targets   []string    `arg:"target,commas" doc:"globs of targets"`
}

func lastRun(ctx context.Context, m *Master, a lastArgs) (any, error) {
	all, err := listJobs(ctx, m, searchArgs{Metadata: a.Metadata, Functions: a.Functions, Targets: a.Targets})
	if err != nil || all.Len() == 0 {
		return false, err
	}
	return printJob(ctx, m, jidArgs{all.Keys()[all.Len()-1]})
}

// activeJobs asks the minions, since they also know of the jobs of the master's earlier life.
func activeJobs(ctx context.Context, m *Master, _ module.NoArgs) (*value.Dict, error) {
	active := value.NewDict()
	connected := TargetArgs{Target: value.ListOf(m.Minions.Connected()), Type: "list"}
	err := m.Ask(ctx, connected, "saltutil.running", module.Args{}, func(e jobs.Ending) error {
		for _, item := range value.OneOrMany(e.Return) {
			if load, ok := item.(*value.Dict); ok {
				jid := load.Text("jid")
				if !active.Has(jid) {
					active.Put(jid, describeJob(jid, load).Set("Running", value.NewList()).Set("Returned", value.NewList()))
				}
				active.Dict(jid).Get("Running").(*value.List).Append(value.NewDict(e.Minion, load.Get("pid")))
			}
		}
		return nil
	})
	for jid, job := range active.All() {
		_, endings, _ := m.storedJob(ctx, jid) // a job that a minion began itself is not stored yet
		for _, e := range endings {
			job.(*value.Dict).Get("Returned").(*value.List).Append(e.Minion)
		}
	}
	return active, err
}
