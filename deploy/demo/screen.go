package demo

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"natron/internal/output"
	"natron/internal/pattern"
	"natron/internal/value"
)

// screen keeps the steps' text and the event stream from mixing within a line.
type screen struct {
	to    io.Writer
	style output.Options

	mu     sync.Mutex
	events []event
}

type event struct {
	tag  string
	data *value.Dict
}

func (s *screen) say(color output.Color, format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintln(s.to, s.style.Paint(color, fmt.Sprintf(format, args...)))
}

// follow shows what salt-run state.event prints, a short line for each event that tells the story.
func (s *screen) follow(stream io.Reader, dir string) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		tag, text, _ := strings.Cut(lines.Text(), "\t")
		parsed, _ := value.ParseJSON(tag, text) // a line that is not JSON shows its tag alone
		data, _ := parsed.(*value.Dict)
		if detail, shown := describe(tag, data); shown {
			s.say(output.DarkGray, "      │ %-46s %s", strings.ReplaceAll(tag, dir, "…"), detail)
		}
		s.mu.Lock()
		s.events = append(s.events, event{tag, data})
		s.mu.Unlock()
	}
}

func describe(tag string, data *value.Dict) (detail string, shown bool) {
	switch is := func(glob string) bool { return pattern.Glob(glob, tag) }; {
	case is("salt/job/*/new"):
		return data.Text("fun") + " on " + strings.Join(value.Strings(data.Get("minions")), ", "), true
	case is("salt/job/*/ret/*"):
		return data.Text("fun") + " returned " + data.Text("retcode"), true
	case is("salt/beacon/*"):
		return data.Text("change"), true
	default:
		return "", is("salt/minion/*") || is("shop/*")
	}
}

// seen returns the events so far whose tag matches and, unless fun is empty, that are about that function.
func (s *screen) seen(glob, fun string) []event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.events), func(e event) bool {
		return !pattern.Glob(glob, e.tag) || fun != "" && e.data.Text("fun") != fun
	})
}
