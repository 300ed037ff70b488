package run

import (
	"fmt"
	"strings"
	"time"

	"natron/internal/value"
	"natron/sls/state"
)

// verdict is a state's result: True, None or False.
type verdict int8

const (
	succeeded verdict = iota
	pending
	failed
)

func (v verdict) value() any {
	if v == pending {
		return nil
	}
	return v == succeeded
}

// outcome is what came of calling a state, or of not calling it.
type outcome struct {
	result   verdict
	name     string // with its slot filled in
	comment  string
	changes  *value.Dict
	warnings []string
	extra    *value.Dict
	started  time.Time
	took     time.Duration
	notRun   bool // onchanges or onfail skipped it
	guarded  bool // onlyif, unless or creates skipped it
}

func failure(format string, args ...any) outcome {
	return outcome{result: failed, comment: fmt.Sprintf(format, args...)}
}

// take adds what a state's Apply or Rehearse returned.
func (o *outcome) take(done state.Outcome, err error) {
	o.comment, o.changes, o.extra = done.Comment, done.Changes, done.Extra
	if err == nil {
		return
	}
	o.result = failed
	switch problem := err.Error(); {
	case strings.Contains(problem, o.comment):
		o.comment = problem
	case !strings.Contains(o.comment, problem):
		o.comment += "\n" + problem
	}
}

// makeRecord lays the outcome out as Salt's result of a state.
func (n *node) makeRecord() *value.Dict {
	if n.started.IsZero() {
		n.started = time.Now()
	}
	if n.name == "" {
		n.name = n.Name
	}
	var sls any
	if n.SLS != "" {
		sls = n.SLS
	}
	record := value.DictWithRoom(10)
	record.Put("name", n.name)
	record.Set("changes", n.changes)
	record.Put("result", n.result.value())
	record.Put("comment", n.comment)
	if len(n.warnings) > 0 {
		record.Set("warnings", n.warnings)
	}
	record.Update(n.extra)
	record.Put("__sls__", sls)
	record.Put("__run_num__", n.number)
	record.Put("start_time", n.started.Format("15:04:05.000000"))
	record.Put("duration", float64(n.took.Microseconds())/1000)
	record.Put("__id__", n.ID)
	if n.notRun {
		record.Put("__state_ran__", false)
	}
	if n.guarded {
		record.Put("skip_watch", true)
	}
	if n.ended != nil {
		record.Put("__parallel__", true)
	}
	return record
}

// outcomeOf reads from a stored result what requisites depend on.
func outcomeOf(record *value.Dict) outcome {
	return outcome{result: verdictOf(record.Get("result")), changes: record.Dict("changes"), notRun: record.Get("__state_ran__") == false}
}

func verdictOf(result any) verdict {
	switch result {
	case true:
		return succeeded
	case false:
		return failed
	}
	return pending
}
