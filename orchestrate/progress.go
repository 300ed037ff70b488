package orchestrate

import (
	"path"

	"natron/bus"
	"natron/internal/value"
)

// State is how an orchestration or one of its steps stands.
type State string

// The states. Only a step is Pending or Skipped, and only an orchestration Paused or Waiting.
const (
	Pending   State = "pending"
	Running   State = "running"
	Paused    State = "paused"
	Waiting   State = "waiting" // for approval
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Skipped   State = "skipped"
)

// Stage is how far a minion has come in a step.
type Stage string

// The stages.
const (
	StagePending        Stage = "pending"
	StageBefore         Stage = "before"
	StageChange         Stage = "change"
	StageHealth         Stage = "health"
	StageAfter          Stage = "after"
	StageUnknown        Stage = "unknown"
	StageSucceeded      Stage = "succeeded"
	StageFailed         Stage = "failed"
	StageUnreachable    Stage = "unreachable" // and passed over, as expect_minions allows
	StageSkipped        Stage = "skipped"
	StageRollingBack    Stage = "rolling back"
	StageRolledBack     Stage = "rolled back"
	StageRollbackFailed Stage = "rollback failed"
)

// The kinds of progress event, which end their tags.
const (
	kindStart   = "start"
	kindWave    = "wave"
	kindMinion  = "minion"
	kindPaused  = "paused"
	kindDone    = "done"
	kindStep    = "step"
	kindStop    = "stop"
	kindResumed = "resumed"
)

const (
	milestoneTags = "natron/rollout/"
	detailTags    = "natron/orchestration/"
)

func tagOf(jid, kind string) string {
	if kind == kindStep || kind == kindStop || kind == kindResumed {
		return detailTags + jid + "/" + kind
	}
	return milestoneTags + jid + "/" + kind
}

// ProgressQuery selects the events that make up an orchestration's [Progress].
func ProgressQuery(jid string) (bus.Query, error) {
	started, err := bus.ParseJID(jid)
	return bus.Query{Globs: []string{milestoneTags + jid + "/*", detailTags + jid + "/*"}, Since: started}, err
}

// Progress is the sum of an orchestration's events: what rollout.status returns, and what a terminal draws.
type Progress struct {
	JID    string          `value:"jid"`
	SLS    string          `value:"sls"`
	User   string          `value:"user"`
	State  State           `value:"state"`
	Reason string          `value:"reason,omitempty"`
	Steps  []*StepProgress `value:"steps"`
}

// StepProgress is one step's part of a [Progress].
type StepProgress struct {
	ID       string `value:"id"`
	Function string `value:"function"`
	State    State  `value:"state"`
	// Reason says why it failed, or why a rollout has stopped.
	Reason string `value:"reason,omitempty"`
	// Wave counts from 1, up to Waves and down again while RollingBack.
	Wave        int               `value:"wave,omitempty"`
	Waves       int               `value:"waves,omitempty"`
	RollingBack bool              `value:"rolling_back,omitempty"`
	Minions     map[string]Stage  `value:"minions,omitempty"`
	Failures    map[string]string `value:"failures,omitempty"`
	// WaveOf has each minion whose wave has begun.
	WaveOf map[string]int `value:"wave_of,omitempty"`
}

// Ended reports whether nothing more will happen.
func (p *Progress) Ended() bool { return p.State == Succeeded || p.State == Failed }

// Take adds an event that [ProgressQuery] selected.
func (p *Progress) Take(e bus.Event) { p.Apply(path.Base(e.Tag), e.Data) }

// Apply adds the data of one kind of event.
func (p *Progress) Apply(kind string, data *value.Dict) {
	switch number := data.Int("step"); {
	case kind == kindStart:
		p.start(data)
	case kind == kindPaused || kind == kindResumed || kind == kindDone:
		p.State, p.Reason = State(data.Text("state")), data.Text("reason")
		for _, step := range p.Steps {
			if step.State == Pending && p.Ended() {
				step.State = Skipped
			}
		}
	case number >= 0 && number < len(p.Steps):
		p.Steps[number].apply(kind, data)
	}
}

func (p *Progress) start(data *value.Dict) {
	p.JID, p.SLS, p.User, p.Steps = data.Text("jid"), data.Text("sls"), data.Text("user"), nil
	if p.State == "" {
		p.State = Running
	}
	for _, item := range value.OneOrMany(data.Get("steps")) {
		step, _ := item.(*value.Dict)
		p.Steps = append(p.Steps, &StepProgress{ID: step.Text("id"), Function: step.Text("function"), State: Pending})
	}
}

func (s *StepProgress) apply(kind string, data *value.Dict) {
	switch kind {
	case kindStep:
		s.State, s.Reason = State(data.Text("state")), data.Text("reason")
		for id, stage := range s.Minions {
			if stage == StagePending && s.State != Running {
				s.Minions[id] = StageSkipped
			}
		}
	case kindStop:
		s.Reason = data.Text("reason")
	case kindWave:
		s.Wave, s.Waves, s.RollingBack = data.Int("wave"), data.Int("waves"), data.Get("rollback") == true
		if s.WaveOf == nil {
			s.WaveOf = map[string]int{}
		}
		for _, id := range value.Strings(data.Get("minions")) {
			s.WaveOf[id] = s.Wave
		}
	case kindMinion:
		for _, id := range value.Strings(data.Get("minions")) {
			s.move(id, Stage(data.Text("stage")), data.Text("reason"))
		}
	}
}

func (s *StepProgress) move(id string, stage Stage, reason string) {
	if s.Minions == nil {
		s.Minions = map[string]Stage{}
	}
	if s.Minions[id] = stage; stage == StagePending {
		delete(s.Failures, id) // the step is being tried again
	}
	if reason != "" {
		if s.Failures == nil {
			s.Failures = map[string]string{}
		}
		s.Failures[id] = reason
	}
}
