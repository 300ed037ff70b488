package output

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"natron/internal/module"
	"natron/internal/value"
)

// StateOptions are the options of the highstate outputter.
type StateOptions struct {
	Mode        string   `arg:"state_output" default:"full" doc:"full, terse, mixed, changes or filter; with _id, IDs stand for names"`
	Verbose     bool     `arg:"state_verbose" default:"true" doc:"show the states that changed nothing"`
	DiffOnly    bool     `arg:"state_output_diff" doc:"the opposite of state_verbose"`
	Profile     bool     `arg:"state_output_profile" default:"true" doc:"show times"`
	Percentages bool     `arg:"state_output_pct" doc:"show the shares of successes and failures"`
	Tabular     bool     `arg:"state_tabular" doc:"lay terse lines out in columns"`
	Compress    bool     `arg:"state_compress_ids" doc:"show the states that names made of one ID as one"`
	Terse       []string `arg:"state_output_terse,commas" doc:"under filter, the results that get a line"`
	Exclude     []string `arg:"state_output_exclude,commas" doc:"under filter, the results that are left out"`
}

// statePrinter lays out state runs.
type statePrinter struct {
	Options
	StateOptions
	byID bool
}

const changesIndent = 14

func highstate(data any, o Options) (string, error) {
	o.Failed = false // each state has a colour of its own
	p := statePrinter{Options: o}
	if err := module.BindKnown(&p.StateOptions, o.Config); err != nil {
		return "", fmt.Errorf("the option %w", err)
	}
	p.Mode, p.byID = strings.CutSuffix(strings.ToLower(p.Mode), "_id")
	return p.hosts(data), nil
}

// hosts takes the runs by minion, also inside the wrappers of a runner's or a stored job's return.
func (p *statePrinter) hosts(data any) string {
	runs, ok := data.(*value.Dict)
	if !ok {
		return Nested(data, 0, p.Options)
	}
	if runs.Len() == 1 {
		if job := runs.Dict(runs.Keys()[0]); job.Has("jid") && job.Has("fun") && job.Dict("return").Has("data") {
			runs = job.Dict("return")
		}
	}
	for _, wrapper := range []string{"return", "data"} {
		if inner := runs.Dict(wrapper); inner != nil && !isRun(inner) {
			runs = inner
		}
	}
	var blocks []string
	for id, run := range runs.All() {
		if _, isCode := run.(int); id != "retcode" || !isCode {
			block, _ := p.host(id, run)
			blocks = append(blocks, block)
		}
	}
	return strings.Join(blocks, "\n")
}

// isRun reports whether each value is the result of a state.
func isRun(states *value.Dict) bool {
	for _, e := range states.Entries() {
		if record, _ := e.Value.(*value.Dict); !record.Has("result") || !strings.Contains(value.Str(e.Key), "_|-") {
			return false
		}
	}
	return true
}

func (p *statePrinter) host(id string, run any) (text string, changed bool) {
	var lines []string
	color := Cyan
	switch states, isDict := run.(*value.Dict); {
	case isDict && isRun(states):
		lines, color, changed = p.states(id, states)
	case isDict:
		lines, changed = []string{strings.TrimRight(Nested(states, 4, p.Options), "\n")}, true
	case value.TypeName(run) == "list":
		color = LightRed
		lines = append(lines, "    "+p.Paint(color, "Data failed to compile:"))
		for _, message := range value.Strings(run) {
			lines = append(lines, p.Paint(color, "----------\n    "+message))
		}
	case run != nil:
		changed = true
		for line := range strings.Lines(value.Str(run)) {
			lines = append(lines, p.Paint(Green, "    "+strings.TrimRight(line, "\r\n")))
		}
	}
	return strings.Join(append([]string{p.Paint(color, id+":")}, lines...), "\n"), changed
}

// stateResult is one state's result, or several that are shown as one.
type stateResult struct {
	module, id, name, function string
	*value.Dict
	number int
	count  int
}

func resultsOf(states *value.Dict) []stateResult {
	results := make([]stateResult, 0, states.Len())
	for tag, record := range states.All() {
		parts := append(strings.Split(tag, "_|-"), "", "")
		last := max(len(parts)-3, 3)
		fields := record.(*value.Dict)
		results = append(results, stateResult{parts[0], parts[1], parts[2], parts[last], fields, fields.Int("__run_num__"), 1})
	}
	slices.SortStableFunc(results, func(a, b stateResult) int { return a.number - b.number })
	return results
}

func (p *statePrinter) states(id string, states *value.Dict) (lines []string, hostColor Color, changed bool) {
	results := resultsOf(states)
	if p.Compress {
		results = compressed(results)
	}
	var sum summary
	hostColor = Green
	for _, r := range results {
		changes, changed := p.changes(r)
		sum.count(r, changed)
		verdict, color := r.Get("result"), Green
		switch {
		case verdict == nil:
			color = LightYellow
		case !value.Truth(verdict):
			color = Red
		case changed:
			color = Cyan
		case p.DiffOnly || !p.Verbose:
			continue
		}
		if color == Red || color == LightYellow && hostColor != Red {
			hostColor = color
		}
		switch {
		case p.isTerse(verdict, changed):
			lines = append(lines, p.line(r, color))
		case p.Mode != "filter" || !slices.Contains(p.Exclude, value.Str(verdict)):
			lines = p.appendBlock(lines, r, color, changes)
			if r.Has("warnings") {
				sum.warnings++
			}
		}
	}
	return append(lines, p.summary(id, sum)...), hostColor, sum.changed > 0
}

func (p *statePrinter) isTerse(verdict any, changed bool) bool {
	switch p.Mode {
	case "filter":
		return slices.Contains(p.Terse, value.Str(verdict))
	case "mixed":
		return verdict != false
	case "changes":
		return verdict == true && !changed
	}
	return p.Mode == "terse"
}

// changes lays out a state's changes. Those of an orchestration's step hold whole runs, which may have changed nothing.
func (p *statePrinter) changes(r stateResult) (text string, changed bool) {
	changes := r.Dict.Dict("changes")
	switch {
	case !value.Truth(r.Get("changes")):
		return "", false
	case changes.Get("out") == "highstate" && changes.Dict("ret") != nil:
		var runs strings.Builder
		for id, run := range changes.Dict("ret").All() {
			block, hostChanged := p.host(id, run)
			runs.WriteString("\n" + indented(block))
			changed = changed || hostChanged
		}
		return runs.String(), changed
	case changes.Dict("return").Get("outputter") == "highstate":
		return "\n" + indented(p.hosts(changes)), true
	}
	return "\n" + strings.TrimRight(Nested(r.Get("changes"), changesIndent, p.Options), " \n"), true
}

func indented(text string) string {
	margin := strings.Repeat(" ", changesIndent)
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin)
}

func (p *statePrinter) appendBlock(lines []string, r stateResult, color Color, changes string) []string {
	field := func(label, text string) {
		lines = append(lines, "    "+p.Paint(color, label+": "+text))
	}
	lines = append(lines, p.Paint(color, "----------"))
	field("      ID", r.id)
	field("Function", r.module+"."+r.function)
	if r.name != r.id && !p.byID {
		field("    Name", r.name)
	}
	field("  Result", value.Str(r.Get("result")))
	field(" Comment", indented(strings.TrimSpace(value.Str(r.Get("comment"))))[changesIndent:])
	if p.Profile && r.Has("start_time") {
		field(" Started", r.Text("start_time"))
		field("Duration", r.Text("duration")+" ms")
	}
	lines = append(lines, p.Code(color)+"     Changes:   "+changes+p.Code(Reset))
	if r.Has("warnings") {
		words := strings.Fields(strings.Join(value.Strings(r.Get("warnings")), " "))
		lines = append(lines, "   "+p.Paint(LightRed, " Warnings: "+indented(wrapped(words, 80-changesIndent))[changesIndent:]))
	}
	return lines
}

func wrapped(words []string, width int) string {
	var text strings.Builder
	column := 0
	for _, word := range words {
		if column > 0 && column+1+len(word) > width {
			text.WriteByte('\n')
			column = 0
		} else if column > 0 {
			text.WriteByte(' ')
			column++
		}
		text.WriteString(word)
		column += len(word)
	}
	return text.String()
}

func (p *statePrinter) line(r stateResult, color Color) string {
	word, name, warnings := "Clean", r.name, ""
	switch verdict := r.Get("result"); {
	case verdict == false:
		word = "Failed"
	case verdict == nil:
		word = "Differs"
	case value.Truth(r.Get("changes")):
		word = "Changed"
	}
	if p.byID {
		name = r.id
	}
	if r.Has("warnings") {
		warnings = p.Paint(LightRed, "Warnings:\n"+strings.Join(value.Strings(r.Get("warnings")), "\n"))
	}
	timed, started, took := p.Profile && r.Has("start_time"), r.Text("start_time"), r.Text("duration")
	if p.Tabular {
		text := fmt.Sprintf("%10s.%-10s %-7s   Name: %s", r.module, r.function, word, name)
		if timed {
			text = fmt.Sprintf("%s [%7s ms] %s", started, took, text)
		}
		return strings.TrimPrefix(warnings+"\n", "\n") + p.Paint(color, text)
	}
	text := " Name: " + name + " - Function: " + r.module + "." + r.function + " - Result: " + word
	if timed {
		text += " - Started: " + started + " - Duration: " + took + " ms"
	}
	return warnings + " " + p.Paint(color, text)
}

// compressed joins the results that share module, ID, SLS and verdict.
func compressed(results []stateResult) []stateResult {
	groups := map[[4]string][]stateResult{}
	for _, r := range results {
		key := [4]string{r.module, r.id, r.Text("__sls__"), value.Str(r.Get("result"))}
		groups[key] = append(groups[key], r)
	}
	var joined []stateResult
	for group := range maps.Values(groups) {
		first := group[0]
		if len(group) > 1 {
			changes, took := value.NewDict(), 0.0
			for _, r := range group {
				if value.Truth(r.Get("changes")) {
					changes.Put(r.name, r.Get("changes"))
				}
				took += r.milliseconds()
			}
			first.Dict = first.Copy().Set("duration", math.Round(took*1000)/1000)
			if changes.Len() > 0 {
				first.Set("changes", value.NewDict(compressedChanges, changes))
			}
			first.name = strings.Join([]string{"state_compressed", first.Text("__sls__"), first.id, value.Str(first.Get("result"))}, "_")
			first.id, first.count = fmt.Sprintf("%s (%d)", first.id, len(group)), len(group)
		}
		joined = append(joined, first)
	}
	slices.SortFunc(joined, func(a, b stateResult) int { return a.number - b.number })
	return joined
}

const compressedChanges = "compressed changes"

func (r stateResult) milliseconds() float64 {
	took, ok := value.Float(r.Get("duration"))
	if !ok {
		took, _ = strconv.ParseFloat(strings.TrimSuffix(r.Text("duration"), " ms"), 64) // 0 if there is none
	}
	return took
}
