package master

import (
	"cmp"
	"context"
	"time"

	"natron/bus"
	"natron/master/keys"
	"natron/master/metrics"
	"natron/orchestrate"
)

type metricsOptions struct {
	Address string `arg:"metrics_address" doc:"where to serve /metrics and /healthz, such as 127.0.0.1:9506; nowhere by default"`
}

func (h *hub) wireMetrics(ctx context.Context) error {
	var o metricsOptions
	if err := h.Config.Decode(&o); err != nil || o.Address == "" {
		return err
	}
	span, err := h.Store.Span(ctx)
	traffic := &metrics.Traffic{}
	server := metrics.Server{
		Sources: []func(context.Context, *metrics.Page) error{h.minionMetrics, traffic.Report, h.logMetrics, h.reactorMetrics, h.rolloutMetrics},
		Health: func(ctx context.Context) error {
			_, err := h.Store.Span(ctx)
			return cmp.Or(err, h.Store.Room(0))
		},
	}
	h.parts = append(h.parts,
		func(ctx context.Context) error { return server.Run(ctx, o.Address) },
		func(ctx context.Context) error {
			if err := traffic.Follow(ctx, h.Store.Log, span.Last); ctx.Err() == nil {
				h.Log.Error("Events and jobs are no longer counted", "error", err)
			}
			return nil
		})
	return err
}

func (h *hub) minionMetrics(_ context.Context, p *metrics.Page) error {
	p.Family("minions_connected", "gauge", "Minions that are connected.").Sample(len(h.Minions.Connected()))
	p.Family("minion_keys", "gauge", "Minions' keys, by state.")
	for name, state := range map[string]keys.State{"accepted": keys.Accepted, "pending": keys.Pending, "rejected": keys.Rejected, "denied": keys.Denied} {
		ids, err := h.Keys.List(state)
		if err != nil {
			return err
		}
		p.Sample(len(ids), "state", name)
	}
	return nil
}

func (h *hub) logMetrics(ctx context.Context, p *metrics.Page) error {
	span, err := h.Store.Span(ctx)
	p.Family("log_bytes", "gauge", "Size of the event log, without the bodies above 512 KiB.").Sample(span.Bytes)
	p.Family("log_first_sequence", "gauge", "Number of the oldest event that is kept.").Sample(span.First)
	p.Family("log_last_sequence", "gauge", "Number of the newest event.").Sample(span.Last)
	return err
}

func (h *hub) reactorMetrics(ctx context.Context, p *metrics.Page) error {
	standing := h.Reactor.Standing()
	span, err := h.Store.Span(ctx)
	var behind uint64
	var waited time.Duration
	if standing.Reading && err == nil {
		err = h.Store.Scan(ctx, bus.Query{After: standing.Position}, func(next bus.Event) error {
			behind, waited = max(span.Last, next.Seq)-standing.Position, time.Since(next.Time)
			return bus.ErrStop
		})
	}
	p.Family("reactor_lag_events", "gauge", "Events that the reactor has yet to decide.").Sample(behind)
	p.Family("reactor_lag_seconds", "gauge", "Age of the oldest of them.").Sample(waited.Seconds())
	p.Family("reactor_dead_letters", "gauge", "Firings that failed or came too late.").Sample(standing.Dead)
	p.Family("reactor_outcomes_total", "counter", "What each rule has matched, suppressed, fired and failed.")
	for _, rule := range standing.Rules {
		for outcome, count := range map[string]int{"matched": rule.Matched, "suppressed": rule.Suppressed, "fired": rule.Fired, "failed": rule.Failed} {
			p.Sample(count, "rule", rule.Name, "outcome", outcome)
		}
	}
	p.Family("reactor_queued", "gauge", "Firings that wait for their turn.")
	open := 0
	for _, rule := range standing.Rules {
		if p.Sample(rule.Queued, "rule", rule.Name); rule.Breaker == "open" {
			open++
		}
	}
	p.Family("reactor_open_breakers", "gauge", "Rules whose breaker is open.").Sample(open)
	return err
}

func (h *hub) rolloutMetrics(ctx context.Context, p *metrics.Page) error {
	all, err := h.Orchestrations.List(ctx)
	counts := map[orchestrate.State]int{orchestrate.Running: 0, orchestrate.Paused: 0, orchestrate.Waiting: 0, orchestrate.Succeeded: 0, orchestrate.Failed: 0}
	for _, one := range all {
		counts[one.State]++
	}
	p.Family("rollouts", "gauge", "Orchestrations that are kept, by state.")
	for state, count := range counts {
		p.Sample(count, "state", string(state))
	}
	return err
}
