package live

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"natron/orchestrate"
)

const jid = "20270102120000000000"

func sceneOf(state orchestrate.State, stages ...orchestrate.Stage) *scene {
	step := &orchestrate.StepProgress{
		ID: "web", Function: "salt.rollout", State: orchestrate.Running, Wave: 2, Waves: 3,
		Minions: map[string]orchestrate.Stage{}, Failures: map[string]string{},
	}
	for i, stage := range stages {
		id := fmt.Sprint("web", i+1)
		if step.Minions[id] = stage; stage == orchestrate.StageFailed {
			step.Failures[id] = "health: bad\x1b[2J\nanswer"
		}
	}
	return &scene{Progress: orchestrate.Progress{JID: jid, SLS: "orch.web", State: state, Reason: "It was paused by root", Steps: []*orchestrate.StepProgress{step}}}
}

func TestFrame(t *testing.T) {
	s := sceneOf(orchestrate.Paused, orchestrate.StageSucceeded, orchestrate.StageFailed, orchestrate.StageHealth, orchestrate.StagePending)
	got := strings.Fields(paint(s.frame(46, 24), false, " | "))
	want := strings.Fields(`orch.web paused 0s ` + jid + ` | » web salt.rollout wave 2/3 |
		████████████████████▒▒▒▒▒▒▒▒▒▒░░░░░░░░░░ 2/4 | ✓ 1 succeeded ✗ 1 failed » 1 health | · 1 pending |
		web1 succeeded web2 failed | web3 health web4 pending | web2 health: bad?[2J answer | |
		It was paused by root: | salt-run rollout.resume ` + jid + ` | salt-run rollout.abort ` + jid + ` |`)
	if strings.Join(got, " ") != strings.Join(want, " ") {
		t.Errorf("got %s", strings.Join(got, " "))
	}
}

func TestFrameFitsAnyScreen(t *testing.T) {
	ended, atWork := stages()
	rapid.Check(t, func(t *rapid.T) {
		state := rapid.SampledFrom([]orchestrate.State{orchestrate.Running, orchestrate.Waiting, orchestrate.Failed}).Draw(t, "state")
		s := sceneOf(state, rapid.SliceOfN(rapid.SampledFrom(append(ended, atWork...)), 0, 600).Draw(t, "stages")...)
		for range rapid.IntRange(0, 40).Draw(t, "further steps") {
			s.Steps = append(s.Steps, s.Steps[0])
		}
		width, height := rapid.IntRange(1, 200).Draw(t, "width"), rapid.IntRange(1, 60).Draw(t, "height")
		lines := s.frame(width, height)
		if len(lines) > height {
			t.Fatalf("%d lines", len(lines))
		}
		for _, l := range lines {
			if text := paint([]line{l}, false, ""); l.width() > width || strings.ContainsAny(text, "\x1b\n") {
				t.Fatalf("%q", text)
			}
		}
	})
}
