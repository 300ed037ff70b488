package runners

import (
	"cmp"
	"context"
	"errors"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
)

var jobsModule = module.New("jobs",
	Func("lookup_jid", lookupJID, "Return what each minion returned for a job.", "salt-run jobs.lookup_jid 20270102120000000000").
		Refusing("ext_source").Ignoring("display_progress"),
	Func("list_job", listJob, "Describe a job, with its returns.", "salt-run jobs.list_job 20270102120000000000").
		Refusing("ext_source").Ignoring("display_progress"),
	Func("print_job", printJob, "The same, under the job's id.", "salt-run jobs.print_job 20270102120000000000").Refusing("ext_source"),
	Func("exit_success", exitSuccess, "Tell for each minion whether it returned a success.", "salt-run jobs.exit_success 20270102120000000000").
		Refusing("ext_source"),
	Func("list_jobs", listJobsAndCalls, "Describe the stored jobs and runner calls.", "salt-run jobs.list_jobs search_function='state.*'").
		Refusing("ext_source", "outputter").Ignoring("display_progress"),
	Func("list_jobs_filter", recentJobs, "Describe the latest jobs.", "salt-run jobs.list_jobs_filter 20").
		Refusing("ext_source", "outputter").Ignoring("display_progress", "filter_find_job"),
	Func("last_run", lastRun, "Describe the latest job that matches, with its returns.", "salt-run jobs.last_run function=state.apply").
		Refusing("ext_source", "outputter").Ignoring("display_progress"),
	Func("active", activeJobs, "Describe the jobs that minions are running.", "salt-run jobs.active").Ignoring("display_progress"),
)

type jidArgs struct {
	JID string `arg:"jid,required" doc:"the job's id"`
}

type lookupArgs struct {
	jidArgs
	Returned bool `arg:"returned" default:"true" doc:"include the minions that returned"`
	Missing  bool `arg:"missing" doc:"include those that did not"`
}

func lookupJID(ctx context.Context, m *Master, a lookupArgs) (module.Result, error) {
	record, endings, err := m.storedJob(ctx, a.JID)
	returns, outputter := value.NewDict(), ""
	answered := map[string]bool{}
	for _, e := range endings {
		if answered[e.Minion] = true; a.Returned {
			returns.Put(e.Minion, e.Return)
			outputter = cmp.Or(outputter, e.Outputter)
		}
	}
	for _, id := range record.IDs {
		if a.Missing && !answered[id] {
			returns.Put(id, "Minion did not return")
		}
	}
	return module.Result{Value: returns, Outputter: outputter}, err
}

func listJob(ctx context.Context, m *Master, a jidArgs) (*value.Dict, error) {
	record, endings, err := m.storedJob(ctx, a.JID)
	results := value.NewDict()
	for _, e := range endings {
		result := value.NewDict("return", e.Return, "retcode", e.Retcode, "success", !e.Failed())
		if e.Outputter != "" {
			result.Set("out", e.Outputter)
		}
		results.Put(e.Minion, result)
	}
	described := describeJob(a.JID, record.Load)
	if record.Load == nil && len(endings) == 0 {
		return described.Pick("StartTime").Set("jid", a.JID).Set("Result", results).Set("Error", "The job cache has no job with this jid"), err
	}
	return described.Set("jid", a.JID).Set("Minions", record.IDs).Set("Result", results), err
}

func printJob(ctx context.Context, m *Master, a jidArgs) (*value.Dict, error) {
	job, err := listJob(ctx, m, a)
	job.Delete("jid")
	return value.NewDict(a.JID, job), err
}

func exitSuccess(ctx context.Context, m *Master, a jidArgs) (*value.Dict, error) {
	record, endings, err := m.storedJob(ctx, a.JID)
	successes := value.NewDict()
	for _, id := range record.IDs {
		successes.Put(id, false)
	}
	for _, e := range endings {
		successes.Put(e.Minion, !e.Failed())
	}
	return successes, err
}

func (m *Master) callAsJob(opening bus.Event) *value.Dict {
	return opening.Data.Set("arg", opening.Data.Get("fun_args")).Set("tgt", m.Config.ID).Set("tgt_type", "list")
}

// storedCall is a runner's call as a job whose one minion is the master.
func (m *Master) storedCall(ctx context.Context, jid string) (jobs.Record, []jobs.Ending, error) {
	var record jobs.Record
	var endings []jobs.Ending
	err := m.Store.Scan(ctx, bus.Query{Globs: []string{"salt/run/" + jid + "/*"}}, func(e bus.Event) error {
		switch e.Tag {
		case "salt/run/" + jid + "/new":
			record.Load = m.callAsJob(e)
		case "salt/run/" + jid + "/ret":
			ending := jobs.EndingOf(e)
			ending.Minion, ending.Return = m.Config.ID, e.Data
			endings = append(endings, ending)
		}
		return nil
	})
	return record, endings, err
}

// storedJob gives nothing, and no error, for a job that the log does not have.
func (m *Master) storedJob(ctx context.Context, jid string) (jobs.Record, []jobs.Ending, error) {
	if !m.Jobs.Cache {
		return jobs.Record{}, nil, nil
	}
	var endings []jobs.Ending
	err := m.Jobs.Returns(ctx, jid, func(e bus.Event) error {
		endings = append(endings, jobs.EndingOf(e))
		return nil
	})
	if err != nil {
		return jobs.Record{}, nil, err
	}
	record, err := m.Jobs.Lookup(ctx, jid)
	if !errors.Is(err, bus.ErrNotFound) {
		return record, endings, err
	}
	if len(endings) > 0 {
		return record, endings, nil // it ran for longer than the log keeps its opening event
	}
	return m.storedCall(ctx, jid)
}

// describeJob is Salt's form of a job in listings.
func describeJob(jid string, load *value.Dict) *value.Dict {
	started, _ := bus.ParseJID(jid) // a minion's word for a bad one shows as the year 1
	described := value.NewDict(
		"Function", load.Get("fun"), "Arguments", value.OneOrMany(load.Get("arg")), "Target", load.Get("tgt"),
		"Target-type", load.Get("tgt_type"), "User", load.Get("user"), "StartTime", started.Format("2006, Jan 02 15:04:05.000000"),
	)
	if load.Has("metadata") {
		described.Set("Metadata", load.Get("metadata"))
	}
	return described
}
