package minion

import (
	"context"
	"errors"
	"slices"
	"time"

	"natron/bus"
	"natron/internal/module"
	"natron/internal/value"
	"natron/master/returners"
	"natron/minion/host"
)

// maxOffersAtOnce is how many jobs share one sync of the outbox.
const maxOffersAtOnce = 512

const (
	interruptedText = "The job was interrupted: the minion stopped while it ran. What it did is unknown."
	forgottenText   = "The job was offered again so late that the minion cannot tell whether it has run it. It was not run now."
)

// takeOffers starts each job once, and one that can change anything only after its jid is on disk.
func (d *daemon) takeOffers(ctx context.Context) error {
	for {
		var offers []bus.Offer
		select {
		case <-ctx.Done():
			return nil
		case offer := <-d.offers:
			offers = append(offers, offer)
		}
		for range len(d.offers) {
			offers = append(offers, <-d.offers)
		}
		offers = slices.DeleteFunc(offers, func(offer bus.Offer) bool { return !d.take(offer) })
		if slices.ContainsFunc(offers, func(offer bus.Offer) bool { return !d.harmless(offer.Load) }) {
			d.outbox.Sync()
		}
		for _, offer := range offers {
			d.start(ctx, offer)
		}
	}
}

func (d *daemon) harmless(load *value.Dict) bool {
	return !slices.ContainsFunc(value.Strings(load.Get("fun")), func(name string) bool {
		return !d.Functions.Harmless(name)
	})
}

// take reports whether the job is to run.
func (d *daemon) take(offer bus.Offer) bool {
	defer d.beats.offered(offer.Heartbeat)
	if offer.Resumed && d.outbox.MayHaveForgotten(offer.JID) {
		d.post(unfinished(offer.Load, forgottenText))
		return false
	}
	var interrupted *bus.Entry
	if !d.harmless(offer.Load) {
		interrupted = new(unfinished(offer.Load, interruptedText))
	}
	first, err := d.outbox.Take(offer.JID, interrupted)
	if err != nil {
		d.Log.Error("A job was not taken", "error", err)
	}
	return first
}

// start returns once the job's goroutine is running, so that jobs begin in the order of their offers.
func (d *daemon) start(ctx context.Context, offer bus.Offer) {
	begun := make(chan struct{})
	if d.jobs.Go(context.WithValue(ctx, jidKey{}, offer.JID), func(ctx context.Context) {
		close(begun)
		entry := d.runJob(ctx, offer.Load, offer.Reaction)
		d.post(entry)
		returners.Send(ctx, d.Machine, offer.Load, entry.Data)
	}) {
		<-begun
	}
}

// runJob runs the job that a load describes, and makes its return.
func (d *daemon) runJob(ctx context.Context, load *value.Dict, reaction bool) bus.Entry {
	jobCtx, end := host.Part[host.Jobs](d.Machine).Begin(ctx, load)
	defer end()
	d.Log.Info("A job begins", "jid", load.Text("jid"), "function", load.Text("fun"), "user", load.Text("user"))
	job := host.Job{JID: load.Text("jid"), Target: load.Get("tgt"), TargetType: load.Text("tgt_type"), User: load.Text("user"), Reaction: reaction}
	run := func(fun, arg any) module.Result {
		job.Fun, job.Args = value.Str(fun), module.Unpack(value.OneOrMany(value.Clone(arg)))
		result, err := Execute(jobCtx, d.Machine, job)
		if errors.Is(context.Cause(jobCtx), host.ErrKilled) {
			err = host.ErrKilled
		}
		return orError(result, err)
	}
	var entry bus.Entry
	if funs, several := value.Items(load.Get("fun")); several {
		entry = runEach(load, funs, run)
	} else {
		entry = returnOf(load, run(load.Get("fun"), load.Get("arg")))
	}
	if ctx.Err() != nil && entry.Data.Get("success") != true {
		return unfinished(load, interruptedText)
	}
	return entry
}

// runEach runs a job of several functions, whose return, retcode and success are each a dict by function.
func runEach(load *value.Dict, funs []any, run func(fun, arg any) module.Result) bus.Entry {
	returns, retcodes, successes := value.NewDict(), value.NewDict(), value.NewDict()
	args := append(slices.Clone(value.OneOrMany(load.Get("arg"))), make([]any, len(funs))...)
	for i, fun := range funs {
		result, name := run(fun, args[i]), value.Str(fun)
		returns.Put(name, result.Value)
		retcodes.Put(name, result.Retcode)
		successes.Put(name, result.Retcode == 0)
	}
	entry := returnOf(load, module.Result{Value: returns})
	entry.Data.Set("retcode", retcodes).Set("success", successes)
	return entry
}

func orError(result module.Result, err error) module.Result {
	if err == nil {
		return result
	}
	// Salt has no prefix for an unknown function, and scripts look for its words.
	if _, unknown := err.(*module.UnknownError); unknown { //nolint:errorlint // only the job's own function counts
		return module.Result{Value: err.Error(), Retcode: 1}
	}
	return module.Result{Value: "ERROR: " + err.Error(), Retcode: 1}
}

func returnOf(load *value.Dict, result module.Result) bus.Entry {
	data := value.NewDict("return", result.Value, "retcode", result.Retcode, "success", result.Retcode == 0,
		"fun", load.Get("fun"), "fun_args", load.Get("arg"), "ts", time.Now().Unix())
	data.Update(load.Pick("user", "metadata"))
	if result.Outputter != "" {
		data.Set("out", result.Outputter)
	}
	return bus.Entry{Kind: bus.EntryReturn, JID: load.Text("jid"), Data: data}
}

func unfinished(load *value.Dict, text string) bus.Entry {
	entry := returnOf(load, module.Result{Value: text, Retcode: 1})
	entry.Data.Set("interrupted", true)
	return entry
}

// post queues a return, or else one that says why it cannot be sent.
func (d *daemon) post(entry bus.Entry) {
	err := d.outbox.Add(entry)
	if err != nil {
		entry.Data.Set("return", "ERROR: the job ran, but its return cannot be sent: "+err.Error())
		entry.Data.Set("retcode", 1).Set("success", false).Set("fun_args", value.NewList())
		err = d.outbox.Add(entry)
	}
	if err != nil {
		d.Log.Error("A job's return is lost", "jid", entry.JID, "error", err)
	}
}
