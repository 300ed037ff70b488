package jobs

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"natron/bus"
	"natron/internal/value"
	"natron/master/minions"
)

// Fate is how a job ended for one minion.
type Fate string

// The fates. A minion with which contact was lost may still return, and its return is then stored.
const (
	Returned      Fate = "returned"
	NeverReceived Fate = "never received"
	LostContact   Fate = "lost contact"
)

// Explain is what stands in for the return of a minion that gave none. Its first words are Salt's.
func (f Fate) Explain(jid string) string {
	if f == NeverReceived {
		return "Minion did not return. [Not connected]\nIt never received the job, and will not run it."
	}
	return "Minion did not return. [No response]\nContact with it was lost, and it may still be running the job. " +
		"If it returns later, this shows it:\n\nsalt-run jobs.lookup_jid " + jid
}

// Ending is one minion's part in a job.
type Ending struct {
	Minion    string `arg:"minion"`
	Fate      Fate   `arg:"fate"`
	Return    any    `arg:"return"`
	Retcode   int    `arg:"retcode"` // of several functions, the highest; 1 if the minion did not return
	Outputter string `arg:"out"`
	// Interrupted says that the minion stopped while it ran the job, so that what the job did is unknown.
	Interrupted bool `arg:"interrupted"`
	// Seq is the return's place in the log.
	Seq uint64 `arg:"seq"`
}

// Failed reports whether the minion did not return, or returned a failure.
func (e Ending) Failed() bool { return e.Retcode != 0 }

// EndingOf reads a return's event.
func EndingOf(event bus.Event) Ending {
	data := event.Data
	e := Ending{
		Minion: data.Text("id"), Fate: Returned, Return: data.Get("return"), Retcode: data.Int("retcode"),
		Outputter: data.Text("out"), Interrupted: data.Get("interrupted") == true, Seq: event.Seq,
	}
	for _, retcode := range data.Dict("retcode").All() {
		if n, ok := retcode.(int); ok && (e.Retcode == 0 || n > e.Retcode) {
			e.Retcode = n
		}
	}
	if e.Retcode == 0 && data.Get("success") == false {
		e.Retcode = 1
	}
	return e
}

// audience is whom a job was sent to, and why.
type audience struct {
	minions.Selection
	cause bus.Cause
}

// Job is a job that is being followed. One goroutine may wait for its endings.
type Job struct {
	JID string
	// Seq is the place of the job's salt/job/JID/new event, once it is stored.
	Seq uint64
	audience

	service  *Service
	offer    bus.Offer
	encoded  []byte // the offer as it is sent, which for a large one lacks the load
	timeout  time.Duration
	deadline time.Time
	stored   chan struct{}
	storeErr error
	changed  chan struct{}

	// The service's lock guards the rest.
	heard   map[string]time.Time // by minion that has not ended: when it last confirmed the job, or zero
	endings []Ending
	timer   *time.Timer
	silence
}

func (s *Service) newJob(req Request, load *value.Dict, to audience, resumed bool) (*Job, error) {
	j := &Job{
		JID: req.JID, audience: to, service: s, stored: make(chan struct{}), changed: make(chan struct{}, 1),
		heard: make(map[string]time.Time, len(to.IDs)), silence: silence{gather: cmp.Or(req.Gather, s.Gather)},
	}
	if req.Timeout == 0 {
		req.Timeout = s.Timeout
	}
	j.timeout = req.Timeout
	if j.deadline = time.Now().Add(req.Timeout); req.Patient && j.deadline.Before(s.graceUntil) {
		j.deadline = s.graceUntil
	}
	for _, id := range to.IDs {
		j.heard[id] = time.Time{}
	}
	for _, id := range to.Missing {
		j.endings = append(j.endings, Ending{Minion: id, Fate: NeverReceived, Retcode: 1})
	}
	j.offer = bus.Offer{JID: j.JID, Load: load, Deadline: int(j.deadline.UnixMilli()), Heartbeat: s.Heartbeat, Reaction: req.Reaction, Resumed: resumed}
	var err error
	if j.encoded, err = bus.Encode(j.offer); err == nil && len(j.encoded) > bus.InlineSize {
		reference := j.offer
		reference.Load = nil
		j.encoded, err = bus.Encode(reference)
	}
	return j, err
}

// Stored waits until the job is in the log. After an error no minion has heard of it.
func (j *Job) Stored() error {
	<-j.stored
	return j.storeErr
}

// Wait passes each target's ending to handle, as they come, and returns after the last. If it returns early, with
// the error of ctx or of handle, it can be called again for the rest.
func (j *Job) Wait(ctx context.Context, handle func(Ending) error) error {
	if err := j.Stored(); err != nil {
		return err
	}
	j.service.watch(j)
	for {
		ending, found, open := j.next()
		switch {
		case found:
			if err := handle(ending); err != nil {
				return err
			}
		case !open:
			return nil
		default:
			select {
			case <-j.changed:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
}

func (j *Job) next() (ending Ending, found, open bool) {
	j.service.mu.Lock()
	defer j.service.mu.Unlock()
	if found = len(j.endings) > 0; found {
		ending, j.endings[0], j.endings = j.endings[0], Ending{}, j.endings[1:]
	}
	return ending, found, len(j.heard) > 0
}

// Running lists the minions that have confirmed the job and not ended.
func (j *Job) Running() []string {
	j.service.mu.Lock()
	defer j.service.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(j.heard)), func(id string) bool { return j.heard[id].IsZero() })
}
