package live

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"natron/internal/output"
	"natron/orchestrate"
)

const indent = "  "

// scene is all that a frame shows.
type scene struct {
	orchestrate.Progress
	began, now time.Time
	lost       bool
}

// look is how a state or a stage is drawn. The marks differ too, for a terminal without colours.
type look struct {
	mark  string
	color output.Color
}

func lookOf[T orchestrate.State | orchestrate.Stage](name T) look {
	switch orchestrate.Stage(name) {
	case orchestrate.StagePending:
		return look{"·", output.DarkGray}
	case orchestrate.StageSkipped, orchestrate.StageUnreachable:
		return look{"-", output.DarkGray}
	case orchestrate.StageSucceeded:
		return look{"✓", output.Green}
	case orchestrate.StageFailed, orchestrate.StageRollbackFailed:
		return look{"✗", output.LightRed}
	case orchestrate.StageUnknown, orchestrate.Stage(orchestrate.Paused), orchestrate.Stage(orchestrate.Waiting):
		return look{"?", output.LightYellow}
	case orchestrate.StageRollingBack:
		return look{"«", output.LightYellow}
	case orchestrate.StageRolledBack:
		return look{"<", output.Yellow}
	}
	return look{"»", output.LightCyan}
}

// frame gives the rows first to what the user must do, then to the steps that matter now, then to the others.
func (s *scene) frame(width, height int) []line {
	title := line{colored(output.White, s.SLS), colored(lookOf(s.State).color, "  "+string(s.State)), plain("  " + s.now.Sub(s.began).Round(time.Second).String())}
	if withJID := append(slices.Clip(title), faint("  "+s.JID)); withJID.width() <= width {
		title = withJID
	}
	advice := s.advice(width)
	lines := slices.Concat([]line{title}, s.steps(width, height-1-len(advice)), advice)
	lines = lines[max(0, len(lines)-max(height, 1)):]
	for i := range lines {
		lines[i] = lines[i].cut(width)
	}
	return lines
}

// inFocus returns the steps whose minions are shown: those under way, or else the one that says most.
func (s *scene) inFocus() (numbers []int) {
	weight := func(step *orchestrate.StepProgress) []int { return []int{len(step.Failures), len(step.Minions)} }
	heaviest := -1
	for i, step := range s.Steps {
		if step.State == orchestrate.Running {
			numbers = append(numbers, i)
		} else if len(step.Minions) > 0 && (heaviest < 0 || slices.Compare(weight(step), weight(s.Steps[heaviest])) >= 0) {
			heaviest = i
		}
	}
	if len(numbers) == 0 && heaviest >= 0 && s.Ended() {
		return []int{heaviest}
	}
	return numbers
}

func (s *scene) steps(width, height int) (lines []line) {
	focus := s.inFocus()
	// With more steps than a third of the screen, those around the focus stand for the rest.
	count, first := min(len(s.Steps), max(height/3, 1)), 0
	if len(focus) > 0 {
		first = max(0, min(focus[0]-count/2, len(s.Steps)-count))
	} else if next := slices.IndexFunc(s.Steps, func(step *orchestrate.StepProgress) bool { return step.State != orchestrate.Succeeded }); next >= 0 {
		first = max(0, min(next-count/2, len(s.Steps)-count))
	}
	above, below := leftOut(s.Steps[:first], "earlier"), leftOut(s.Steps[first+count:], "later")
	focus = slices.DeleteFunc(focus, func(i int) bool { return i < first || i >= first+count })
	room := (height - count - len(above) - len(below)) / max(len(focus), 1)
	for i := first; i < first+count; i++ {
		focused := slices.Contains(focus, i)
		if lines = append(lines, heading(s.Steps[i], focused)); focused {
			lines = append(lines, details(s.Steps[i], width, room)...)
		}
	}
	return slices.Concat(above, lines, below)
}

func leftOut(steps []*orchestrate.StepProgress, which string) []line {
	failed := 0
	for _, step := range steps {
		if step.State == orchestrate.Failed {
			failed++
		}
	}
	l := line{faint(fmt.Sprintf("%s%d %s", indent, len(steps), which))}
	switch {
	case len(steps) == 0:
		return nil
	case failed > 0:
		l = append(l, colored(output.LightRed, fmt.Sprintf(", %d failed", failed)))
	}
	return []line{l}
}

func heading(step *orchestrate.StepProgress, focused bool) line {
	look := lookOf(step.State)
	l := line{colored(look.color, look.mark+" "), plain(step.ID), faint("  " + step.Function)}
	switch {
	case step.RollingBack && step.State == orchestrate.Running:
		l = append(l, colored(output.LightYellow, fmt.Sprintf("  undoing wave %d/%d", step.Wave, step.Waves)))
	case step.Waves > 0 && step.State == orchestrate.Running:
		l = append(l, plain(fmt.Sprintf("  wave %d/%d", step.Wave, step.Waves)))
	case step.Reason != "" && !focused:
		l = append(l, colored(output.Red, "  "+step.Reason))
	}
	return l
}

func words(color output.Color, text string, width int) []line {
	var items []line
	for word := range strings.FieldsSeq(text) {
		items = append(items, line{colored(color, word)})
	}
	return flow(items, " ", width)
}

// advice says why nothing is happening, or what came of it all, and what to type next.
func (s *scene) advice(width int) []line {
	say := func(text string, runners ...string) []line {
		lines := words(output.LightYellow, text, width)
		lines = append([]line{nil}, lines[:min(len(lines), 4)]...)
		for _, runner := range runners {
			command := line{plain(indent), plain("salt-run " + runner + " " + s.JID)}
			if command.width() > width { // a jid that is cut short is of no use
				lines, command = append(lines, line{plain(indent + "salt-run " + runner + " \\")}), line{plain(indent + indent + s.JID)}
			}
			lines = append(lines, command)
		}
		return lines
	}
	switch {
	case s.State == orchestrate.Succeeded && slices.ContainsFunc(s.Steps, func(step *orchestrate.StepProgress) bool { return len(step.Failures) > 0 }):
		return say("Some minions failed or were passed over, as the steps allow. They need looking at:", "rollout.status")
	case s.State == orchestrate.Succeeded:
		return nil
	case s.State == orchestrate.Failed:
		return say(s.aftermath()+" Put the cause right and run it again. For each minion's stage:", "rollout.status")
	case s.lost:
		return say("The master has gone. The orchestration goes on when it is back.")
	case s.State == orchestrate.Waiting:
		return say(s.Reason+":", "rollout.approve", "rollout.abort")
	case s.State == orchestrate.Paused:
		return say(s.Reason+":", "rollout.resume", "rollout.abort")
	}
	return nil
}

// aftermath says whether a failed orchestration has left the fleet mixed.
func (s *scene) aftermath() string {
	for _, step := range slices.Backward(s.Steps) {
		if counts := countStages(step); step.State == orchestrate.Failed && step.Waves > 0 {
			if kept := counts[orchestrate.StageSucceeded] + counts[orchestrate.StageFailed] + counts[orchestrate.StageRollbackFailed]; kept > 0 {
				return fmt.Sprintf("Not rolled back: %d of %d minions.", kept, len(step.Minions))
			}
			return "Every change was rolled back."
		}
	}
	return ""
}
