package output

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"natron/internal/value"
)

// summary counts the states of one run.
type summary struct {
	succeeded, pending, failed, changed, warnings int
	// Times are in milliseconds. Of the parallel states, only the longest counts.
	inTurn, parallel float64
}

func (s *summary) count(r stateResult, changed bool) {
	switch verdict := r.Get("result"); {
	case verdict == nil:
		s.pending += r.count
	case value.Truth(verdict):
		s.succeeded += r.count
	default:
		s.failed += r.count
	}
	if changed {
		s.changed += max(1, r.Dict.Dict("changes").Dict(compressedChanges).Len())
	}
	if r.Has("__parallel__") {
		s.parallel = max(s.parallel, r.milliseconds())
	} else {
		s.inTurn += r.milliseconds()
	}
}

func (p *statePrinter) summary(id string, s summary) []string {
	total := s.succeeded + s.pending + s.failed
	width := len("Succeeded: ")
	if total > 0 {
		width += len(strconv.Itoa(max(s.succeeded, s.pending, s.failed, s.warnings)))
	}
	rule := strings.Repeat("-", width)
	count := func(color Color, label string, n any) string {
		return p.Paint(color, fmt.Sprintf("%s: %*s", label, width-len(label)-2, value.Str(n)))
	}
	failColor := Cyan
	if s.failed > 0 {
		failColor = Red
	}
	lines := []string{
		p.Paint(Cyan, "\nSummary for "+id+"\n"+rule),
		count(Green, "Succeeded", s.succeeded+s.pending) + p.changeCounts(s),
		count(failColor, "Failed", s.failed),
	}
	if p.Percentages && total > 0 {
		share := func(n int) float64 { return math.Round(float64(n)/float64(total)*10000) / 100 }
		lines = append(lines, count(Green, "Success %", share(total-s.failed)), count(failColor, "Failure %", share(s.failed)))
	}
	if s.warnings > 0 {
		lines = append(lines, count(LightRed, "Warnings", s.warnings))
	}
	lines = append(lines, p.Paint(Cyan, fmt.Sprintf("%s\nTotal states run: %*d", rule, width-7, total)))
	if !p.Profile {
		return lines
	}
	took, unit := s.inTurn+s.parallel, "ms"
	if took > 999 {
		took, unit = took/1000, "s"
	}
	return append(lines, p.Paint(Cyan, fmt.Sprintf("Total run time: %*.3f %s", width-5, took, unit)))
}

func (p *statePrinter) changeCounts(s summary) string {
	var counts []string
	if s.pending > 0 {
		counts = append(counts, p.Paint(LightYellow, "unchanged="+strconv.Itoa(s.pending)))
	}
	if s.changed > 0 {
		counts = append(counts, p.Paint(Green, "changed="+strconv.Itoa(s.changed)))
	}
	if counts == nil {
		return ""
	}
	return " (" + strings.Join(counts, ", ") + ")"
}
