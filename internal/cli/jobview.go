package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"natron/bus"
	"natron/internal/config"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/jobs"
)

const rule = "-------------------------------------------"

// jobView shows a job as its returns come.
type jobView struct {
	*printer
	static      bool
	verbose     bool
	showJID     bool
	summary     bool
	hideTimeout bool
	progress    bool

	jid       string
	waiting   map[string]string // the jid of each minion that has been started and has not ended
	ended     int
	batched   bool
	retcode   int // the highest
	targeted  int
	silent    []string
	failed    []string
	collected *value.Dict
	outputter string
}

func (in *invocation) jobViewFlags(out *printer) *jobView {
	v := &jobView{printer: out, waiting: map[string]string{}, collected: value.NewDict()}
	in.flags.BoolVarP(&v.static, "static", "s", false, "print all returns together, at the end")
	in.flags.BoolVarP(&v.verbose, "verbose", "v", false, "show the job id, and who is still running")
	in.flags.BoolVar(&v.showJID, "show-jid", false, "show the job id")
	in.flags.BoolVar(&v.summary, "summary", false, "end with counts of the minions")
	in.flags.BoolVar(&v.hideTimeout, "hide-timeout", false, "do not list the minions that did not return")
	in.flags.BoolVarP(&v.progress, "progress", "p", false, "show a bar of the minions that have ended, on standard error")
	in.flags.Bool("show-timeout", true, "list them; this is the default")
	return v
}

func (v *jobView) follow(ctx context.Context, cfg *config.Config, request bus.Publish) error {
	v.showJID = v.showJID || cfg.Options.Get("show_jid") == true
	v.summary = v.summary || cfg.Options.Get("cli_summary") == true
	v.hideTimeout = v.hideTimeout || cfg.Options.Get("show_timeout") == false
	err := publish(ctx, cfg, request, func(news bus.Progress) error {
		switch {
		case request.Preview:
			return v.print(value.ListOf(news.Minions), "", false)
		case news.Batched:
			v.beginBatch(news, request.BatchFrom > 0)
			return nil
		case request.Async && !v.batched:
			_, err := fmt.Fprintf(v.in.stdout, "Executed command with job ID: %s\n", news.JID)
			return err
		}
		v.clearProgress()
		defer v.drawProgress()
		return v.show(news)
	})
	v.endProgress()
	if v.static && v.collected.Len() > 0 {
		all := value.NewDict()
		for _, entry := range v.collected.Sorted() {
			all.Put(entry.Key, entry.Value)
		}
		err = cmp.Or(err, v.print(all, v.outputter, false))
	}
	if err != nil {
		v.explainLeaving()
		return err
	}
	if v.summary && v.targeted > 0 {
		v.printSummary()
	}
	if v.batched {
		return v.endBatch()
	}
	if len(v.silent)+len(v.failed) > 0 {
		return exit(exitFailure)
	}
	return nil
}

func (v *jobView) show(news bus.Progress) error {
	if news.JID != "" {
		v.begin(news)
	}
	if v.verbose {
		for _, id := range news.Running {
			fmt.Fprintf(v.in.stderr, "Execution is still running on %s\n", id)
		}
	}
	if news.Ending == nil {
		return nil
	}
	var ending jobs.Ending
	if err := module.BindKnown(&ending, news.Ending); err != nil {
		return err
	}
	return v.end(ending)
}

func (v *jobView) begin(news bus.Progress) {
	if v.jid = news.JID; !v.batched {
		v.targeted = len(news.Minions)
	} else if !v.static {
		fmt.Fprintf(v.in.stdout, "\nExecuting run on %s\n\n", value.Repr(value.ListOf(news.Minions)))
	}
	for _, id := range news.Minions {
		v.waiting[id] = news.JID
	}
	if v.verbose {
		fmt.Fprintf(v.in.stdout, "Executing job with jid %s\n%s\n\n", v.jid, rule)
	} else if v.showJID {
		fmt.Fprintf(v.in.stdout, "jid: %s\n", v.jid)
	}
}

func (v *jobView) end(e jobs.Ending) error {
	jid := cmp.Or(v.waiting[e.Minion], v.jid)
	delete(v.waiting, e.Minion)
	v.ended, v.retcode = v.ended+1, max(v.retcode, e.Retcode)
	if e.Fate != jobs.Returned {
		v.silent = append(v.silent, e.Minion)
		if e.Return, e.Outputter = e.Fate.Explain(jid), "no_return"; v.hideTimeout {
			return nil
		}
	} else if v.outputter = cmp.Or(v.outputter, e.Outputter); e.Failed() {
		v.failed = append(v.failed, e.Minion)
	}
	if v.static {
		v.collected.Put(e.Minion, e.Return)
		return nil
	}
	shown := value.NewDict()
	if v.batched && e.Fate == jobs.Returned {
		shown.Set("retcode", e.Retcode).Set("jid", jid)
	}
	return v.print(shown.Set(e.Minion, e.Return), e.Outputter, e.Failed())
}

// explainLeaving is for a command that ends before its job.
func (v *jobView) explainLeaving() {
	if jids := slices.Compact(slices.Sorted(maps.Values(v.waiting))); len(jids) > 0 {
		const lookup = "\n    salt-run jobs.lookup_jid "
		fmt.Fprintf(v.in.stderr, "The job goes on, and %d of its minions may still be running it. To see their returns later:\n%s\n\n",
			len(v.waiting), lookup+strings.Join(jids, lookup))
	}
	v.explainSkipped()
}

func (v *jobView) printSummary() {
	fmt.Fprintf(v.in.stdout, "\n\n%[1]s\nSummary\n%[1]s\n# of minions targeted: %d\n# of minions returned: %d\n"+
		"# of minions that did not return: %d\n# of minions with errors: %d\n",
		rule, v.targeted, v.ended-len(v.silent), len(v.silent), len(v.failed))
	if v.verbose && len(v.silent) > 0 {
		fmt.Fprintf(v.in.stdout, "Minions which did not return: %s\n", strings.Join(slices.Sorted(slices.Values(v.silent)), " "))
	}
	if v.verbose && len(v.failed) > 0 {
		fmt.Fprintf(v.in.stdout, "Minions with failures: %s\n", strings.Join(slices.Sorted(slices.Values(v.failed)), " "))
	}
	fmt.Fprintln(v.in.stdout, rule)
}
