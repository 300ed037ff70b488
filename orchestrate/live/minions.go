package live

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"natron/internal/output"
	"natron/orchestrate"
)

const (
	widestBar    = 60
	mostFailures = 8
)

// stages lists them in the order in which the bar and the counts show them: the ended ones first.
func stages() (ended, atWork []orchestrate.Stage) {
	return []orchestrate.Stage{
			orchestrate.StageSucceeded, orchestrate.StageRolledBack, orchestrate.StageFailed, orchestrate.StageRollbackFailed, orchestrate.StageUnreachable,
		}, []orchestrate.Stage{
			orchestrate.StageUnknown, orchestrate.StageRollingBack, orchestrate.StageAfter, orchestrate.StageHealth, orchestrate.StageChange, orchestrate.StageBefore,
		}
}

func countStages(step *orchestrate.StepProgress) map[orchestrate.Stage]int {
	counts := map[orchestrate.Stage]int{}
	for _, stage := range step.Minions {
		counts[stage]++
	}
	return counts
}

// details draws a step's minions in at most so many rows.
func details(step *orchestrate.StepProgress, width, room int) []line {
	reason, _, _ := strings.Cut(step.Reason, "\n")
	lines := words(output.Red, reason, width)
	if lines = lines[:min(len(lines), 2)]; len(step.Minions) > 0 {
		counts := countStages(step)
		lines = slices.Concat(lines, []line{bar(counts, len(step.Minions), width)}, legend(counts, width))
		failed := failures(step, min(mostFailures, (room-len(lines)+1)/2))
		lines = slices.Concat(lines, hosts(step, width, room-len(lines)-len(failed)), failed)
	}
	return lines[:max(0, min(len(lines), room))]
}

func bar(counts map[orchestrate.Stage]int, total, width int) line {
	ended, atWork := stages()
	done := 0
	for _, stage := range ended {
		done += counts[stage]
	}
	cells := max(0, min(widestBar, width-len(fmt.Sprintf("%s %d/%[2]d", indent, total))))
	l, sum, filled := line{plain(indent)}, 0, 0
	for i, stage := range slices.Concat(ended, atWork) {
		cell := "█"
		if i >= len(ended) {
			cell = "▒"
		}
		// Even one failure among thousands gets a cell.
		sum += counts[stage]
		n := min(cells-filled, max(cells*sum/total-filled, min(counts[stage], 1)))
		l, filled = append(l, colored(lookOf(stage).color, strings.Repeat(cell, n))), filled+n
	}
	return append(l, faint(strings.Repeat("░", cells-filled)), plain(fmt.Sprintf(" %d/%d", done, total)))
}

func legend(counts map[orchestrate.Stage]int, width int) []line {
	ended, atWork := stages()
	var items []line
	for _, stage := range slices.Concat(ended, atWork, []orchestrate.Stage{orchestrate.StagePending, orchestrate.StageSkipped}) {
		if look := lookOf(stage); counts[stage] > 0 {
			items = append(items, line{colored(look.color, look.mark), plain(fmt.Sprintf(" %d %s", counts[stage], stage))})
		}
	}
	return flow(items, "  ", width)
}

// hosts names every minion with its stage if they fit. If not, each is one mark, and those at work are named.
func hosts(step *orchestrate.StepProgress, width, room int) []line {
	ids := slices.Sorted(maps.Keys(step.Minions))
	if all := named(step, ids[:min(len(ids), max(room*width, 0))], width); len(all) <= room {
		return all
	}
	var grid []line
	if perRow := width - len(indent); perRow > 0 && len(ids) <= perRow*room {
		for row := range slices.Chunk(ids, perRow) {
			l := line{plain(indent)}
			for _, id := range row {
				look := lookOf(step.Minions[id])
				l = append(l, span{look.color, look.mark})
			}
			grid = append(grid, l)
		}
	}
	_, atWork := stages()
	busy := named(step, slices.DeleteFunc(ids, func(id string) bool { return !slices.Contains(atWork, step.Minions[id]) }), width)
	if left := max(room-len(grid), 0); len(busy) > left && left > 0 {
		busy = append(busy[:left-1], line{faint(indent + "…")})
	} else if len(busy) > left {
		busy = nil
	}
	return append(grid, busy...)
}

// named sets minions in columns, which keep their places as the stages change.
func named(step *orchestrate.StepProgress, ids []string, width int) []line {
	longest, items := 0, make([]line, len(ids))
	for _, id := range ids {
		longest = max(longest, len(id))
	}
	const stageWidth = len(orchestrate.StageRollbackFailed)
	longest = max(1, min(longest, width-len(indent)-stageWidth-1))
	for i, id := range ids {
		stage := step.Minions[id]
		items[i] = append(line{plain(fmt.Sprintf("%-*s", longest, id))}.cut(longest), span{lookOf(stage).color, fmt.Sprintf(" %-*s", stageWidth, stage)})
	}
	return flow(items, " ", width)
}

func failures(step *orchestrate.StepProgress, room int) (lines []line) {
	for _, id := range slices.Sorted(maps.Keys(step.Failures)) {
		if left := len(step.Failures) - len(lines); len(lines) >= room-1 && left > 1 && len(lines) > 0 {
			return append(lines, line{colored(output.Red, fmt.Sprintf("%sand %d more", indent, left))})
		}
		lines = append(lines, line{colored(output.LightRed, indent+id), colored(output.Red, " "+step.Failures[id])})
	}
	return lines
}
