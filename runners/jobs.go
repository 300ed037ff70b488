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
	return describeJob(a.JID, record.Load).Set("jid", a.JID).Set("Minions", record.IDs).Set("Result", results), err
}

// storedJob gives nothing, and no error, for a job that the log does not have.
func (m *Master) storedJob(ctx context.Context, jid string) (jobs.Record, []jobs.Ending, error) {
	var endings []jobs.Ending
	err := m.Jobs.Returns(ctx, jid, func(e bus.Event) error {
		endings = append(endings, jobs.EndingOf(e))
		return nil
	})
	if err != nil {
		return jobs.Record{}, nil, err
	}
	record, err := m.Jobs.Lookup(ctx, jid)
	if errors.Is(err, bus.ErrNotFound) {
		err = nil
	}
	return record, endings, err
}

// describeJob is Salt's form of a job in listings.
func describeJob(jid string, load *value.Dict) *value.Dict {
	started, _ := bus.ParseJID(jid) // it has been looked up
	return value.NewDict(
		"Function", load.Get("fun"), "Arguments", value.OneOrMany(load.Get("arg")), "Target", load.Get("tgt"),
		"Target-type", load.Get("tgt_type"), "User", load.Get("user"), "StartTime", started.Format("2006, Jan 02 15:04:05.000000"),
	)
}
